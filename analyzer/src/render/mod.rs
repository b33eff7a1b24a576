//! Shows a [`Report`](crate::report::Report) as terminal text, JSON, HTML or a picture.
//!
//! The private modules hold what the media share, so that each fact is worded once.

pub mod diff;
mod facts;
mod grid;
mod groups;
pub mod html;
pub(crate) mod jobs;
pub mod json;
mod known;
pub mod plot;
mod tables;
pub mod terminal;
mod ticks;

pub use grid::Measure;
