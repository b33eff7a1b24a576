//! Exact totals, histograms and heatmaps, as the report shows them.

pub mod calls;
pub mod counted;
pub mod details;
pub mod faults;
pub mod heat;
pub mod lanes;
pub mod regions;
pub mod sizes;
pub mod streak;
pub mod totals;
