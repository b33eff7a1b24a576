//! Finds the settings under which a job runs fastest, by trying the most promising ones.
//!
//! ```text
//! unchanged | trial, trial, ... | unchanged, leader, unchanged, leader
//!  diagnose   each diagnosed      confirm, with the runs that are left
//! ```
//!
//! `search` chooses each run from the `candidates` and the user's `wishes`, and `job` makes it with
//! the `cache` as it was at first. `usage` reads its trace, from
//! which `files` tells whether another run is safe. `review` decides by the `work` done and the
//! `outputs` left whether a trial counts, and `judge` whether it is faster.

mod cache;
mod candidates;
mod conclusion;
mod files;
mod job;
mod judge;
mod outputs;
mod review;
mod search;
pub mod show;
mod usage;
pub mod wishes;
mod work;

use std::path::PathBuf;

pub use job::Job;

use crate::report::Pairs;

/// One run of the job.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// From 1.
    pub number: usize,
    /// Sorted by key; empty for the unchanged job.
    pub settings: Pairs,
    /// From the command's start to its end, less the tracer's share; `None` if it did not finish.
    pub seconds: Option<f64>,
    pub io_seconds: Option<f64>,
    pub rejected: Option<Rejection>,
    /// The files that it left are not known to be those of a whole, good run.
    pub is_suspect: bool,
    pub trace: PathBuf,
    pub log: PathBuf,
    /// What to put into a job script to get these settings.
    pub lines: Vec<String>,
}

/// Why a trial does not count.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub flaw: Flaw,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Or it did less than the unchanged job.
    Failed,
    TooLong,
    OtherOutputs,
    NoEffect,
}

#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub trials: Vec<Trial>,
    pub best: Option<Best>,
    /// The result in sentences.
    pub conclusion: String,
    /// What was compared, and what else the runs did.
    pub notes: Vec<String>,
    /// Those that are not known to be as a whole, good run leaves them.
    pub suspect_files: Vec<PathBuf>,
    pub stopped: Option<Stop>,
}

#[derive(Clone, Debug)]
pub struct Best {
    /// Its first run.
    pub trial: Trial,
    pub seconds: f64,
    pub unchanged_seconds: f64,
}

impl Best {
    pub fn speedup(&self) -> f64 {
        self.unchanged_seconds / self.seconds
    }
}

/// Why the search ended before its time.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Stop {
    #[display("interrupted")]
    Interrupted,
    Failed(String),
    /// Another run would not start from the same `files`.
    #[display("to go on, --prepare must put back {}", show::paths(files))]
    Unsafe {
        files: Vec<PathBuf>,
        explanation: String,
    },
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}
