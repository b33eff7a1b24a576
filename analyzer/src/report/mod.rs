//! The one value that every renderer sees, so that terminal, HTML and JSON cannot disagree.
//!
//! It is plain data. Instants are seconds from the start of the run, durations are seconds, and
//! sizes are bytes. Text from the job has been through [`crate::text::decode`] and may still hold
//! control characters: each renderer makes it safe for its own medium.
//!
//! A type that derives `Serialize` stands in the JSON as it is, so the names of its fields are part of
//! the interface in `docs/json.md`.
//!
//! A few small rows grow with the job: one for each file, rank and host. Everything else is
//! bounded by [`limits`].

mod account;
mod between_calls;
mod charts;
mod collectives;
mod files;
mod findings;
mod job;
mod layers;
mod operations;
mod program;
mod ranks;
mod writers;

use serde::Serialize;

pub use account::*;
pub use between_calls::*;
pub use charts::*;
pub use collectives::*;
pub use files::*;
pub use findings::*;
pub use job::*;
pub use layers::*;
pub use operations::*;
pub use program::*;
pub use ranks::*;
pub use writers::Writers;
pub(crate) use writers::Written;

use crate::model::{Span, seconds};

/// How much detail a report holds at most.
pub mod limits {
    /// Rows of a heatmap or a close-up. With more ranks, neighbours share a row.
    pub const ROWS: usize = 256;
    /// Time columns of a heatmap.
    pub const COLUMNS: usize = 480;
    /// Files with heatmaps and accesses of their own: those that findings name, then by time.
    pub const DETAILED_FILES: usize = 8;
    /// Accesses kept for one file's offset plot.
    pub const ACCESSES: usize = 2000;
    /// Blamed ranks that get a heatmap row of their own.
    pub const SPOTLIGHTS: usize = 3;
    /// Steps of the critical path.
    pub const PATH_STEPS: usize = 1000;
    /// Mapped files with most time in page faults.
    pub const MAPPED_FILES: usize = 1000;
    /// Functions with most sampled time.
    pub const FUNCTIONS: usize = 100;
    /// Operations with most time.
    pub const OPERATIONS: usize = 50;
    /// The files that a step read, and those that it wrote.
    pub const STEP_FILES: usize = 20;
    /// Collectives shown up close.
    pub const CLOSE_UPS: usize = 10;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub job: Job,
    pub account: Account,
    /// Most seconds first.
    pub operations: Vec<Operation>,
    /// In order of time; empty unless the job ran several commands.
    pub steps: Vec<Step>,
    /// Most seconds lost first.
    pub findings: Vec<Finding>,
    /// Busy layers, and idle ones that say why they are idle; the topmost first.
    pub layers: Vec<LayerSummary>,
    /// MPI-IO time against the POSIX time beneath it, and likewise for the layers above.
    pub nestings: Vec<Nesting>,
    /// One row for each kind of call, most time first.
    pub calls: Vec<CallSummary>,
    pub collectives: Collectives,
    pub timeline: Timeline,
    /// One for each layer and direction that moved data.
    pub sizes: Vec<Sizes>,
    /// Every file, most time first.
    pub files: Vec<FileSummary>,
    /// Every traced rank in order; without MPI, every process, numbered from 0.
    pub ranks: Vec<RankSummary>,
    pub hosts: Vec<HostSummary>,
    /// Processes of an MPI run that are not ranks, one row for each program, most time first.
    pub helpers: Vec<HelperSummary>,
    /// Threads of the same ordinal summed over ranks; empty if every rank has one thread.
    pub threads: Vec<ThreadSummary>,
    /// HDF5 datasets and PnetCDF variables, most time first.
    pub datasets: Vec<Dataset>,
    /// The tree of regions, each parent before its children.
    pub regions: Vec<Region>,
    /// Mapped files and libraries, most time first; at most [`limits::MAPPED_FILES`].
    pub page_faults: Vec<PageFaults>,
    /// Where the samples fell, most time first.
    pub functions: Vec<HotFunction>,
    /// What is damaged, missing or folded, and why: one sentence each.
    pub warnings: Vec<String>,
    /// Worth knowing but no defect, such as ranks that share a core: one sentence each.
    pub notes: Vec<String>,
    /// For judging further settings; no renderer shows it.
    #[doc(hidden)]
    pub writers: Writers,
    /// Likewise, with the longest wait first.
    #[doc(hidden)]
    pub cold: Vec<ColdInput>,
}

/// How a warning of overlapping writes begins, and one of collectives that do not match.
pub(crate) const OVERLAP: &str = "Writes to ";
pub(crate) const MISMATCH: &str = "The ranks' collective calls on ";

pub(crate) fn is_on_data(warning: &str) -> bool {
    warning.starts_with(OVERLAP) || warning.starts_with(MISMATCH)
}

/// How the warning that the input came from the cache ends.
pub(crate) const WHEN_COLD: &str = "a run that finds the cache cold may be slower.";

impl Report {
    /// The warnings that the job may have damaged its own data.
    pub(crate) fn data_warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().filter(|warning| is_on_data(warning))
    }

    pub fn layer(&self, layer: Layer) -> Option<&LayerSummary> {
        self.layers.iter().find(|summary| summary.layer == layer)
    }

    pub fn worst_severity(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }
}

/// Names with their values.
pub type Pairs = Vec<(String, String)>;

/// A stretch of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Interval {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub(crate) fn interval(self) -> Interval {
        Interval { start: seconds(self.start.min(self.end)), end: seconds(self.end) }
    }
}

impl Interval {
    pub fn seconds(self) -> f64 {
        self.end - self.start
    }
}

/// How a figure varies over the ranks, idle ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// The rank that has `max`, if the input tells.
    pub max_rank: Option<u32>,
}

impl Spread {
    /// The spread of `(rank, value)` pairs. Of equal maxima the first is named.
    pub fn of(values: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let (mut spread, mut count) = (Self::default(), 0.0);
        for (rank, value) in values {
            if count == 0.0 || value < spread.min {
                spread.min = value;
            }
            if count == 0.0 || value > spread.max {
                (spread.max, spread.max_rank) = (value, Some(rank));
            }
            count += 1.0;
            spread.mean += (value - spread.mean) / count;
        }
        spread
    }
}
