//! Reads traces and explains where the I/O time went.

pub mod analysis;
pub mod cli;
pub mod export;
mod launch;
pub mod model;
pub mod read;

pub mod render;
pub mod report;
pub mod rules;
pub mod source;
mod summary;
pub mod text;

pub use summary::{Options, analyze, analyze_with};
