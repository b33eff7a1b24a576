//! Reads traces and explains where the I/O time went.

mod access;
mod advice;
mod analysis;
mod anonymize;
mod case;
mod causes;
mod cli;
mod drivers;
pub mod export;
mod hang;
mod jobs;
mod keyed;
mod launch;
mod lists;
pub mod model;
pub mod read;
mod render;
pub mod report;
mod source;
mod summary;
mod tables;
pub mod text;
mod threads;
mod timeline;
mod tune;
mod verdict;
mod work;

pub use summary::{Options, analyze, analyze_with};

/// For this workspace's own commands, tests and fuzzers. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::causes::manual as rules_manual;
    pub use crate::cli::*;
    pub use crate::render::*;
    pub use crate::verdict::{Tone, Verdict};
}
