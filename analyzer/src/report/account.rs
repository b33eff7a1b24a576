//! Where every second of the run went, along its critical path.

use serde::Serialize;

use super::Interval;

/// Wall-clock seconds. The five groups add up to the length of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Account {
    pub io: f64,
    pub computing: f64,
    pub communication: f64,
    pub tracer: f64,
    /// Otherwise that has only the writing of the trace, and not what each call cost.
    #[serde(skip)]
    pub is_tracer_measured: bool,
    pub unknown: f64,
    /// The same seconds in finer parts, the longest first.
    pub parts: Vec<AccountPart>,
    /// The I/O that is left once every finding is cured.
    pub transfer: Option<Transfer>,
    /// What is left then of the libraries' own time in file calls, which is no transfer.
    pub library: f64,
    /// What is left then of the program's own work in operations.
    #[serde(skip)]
    pub own_work: f64,
    /// The I/O that went to causes which are each too small to be a finding.
    pub unlisted: f64,
    /// The critical path in order of time, in at most [`super::limits::PATH_STEPS`] steps.
    #[serde(skip)]
    pub path: Vec<PathStep>,
    /// The path's seconds of I/O in each of many equal slices of the run; empty without a path.
    #[serde(skip)]
    pub path_io: Vec<f64>,
    /// Why `io` may be too low, each as a clause: "the job used mmap".
    pub unseen: Vec<String>,
    /// Seconds by which two runs of this job may differ by chance.
    pub noise: f64,
}

impl Account {
    pub fn groups(&self) -> [(Group, f64); 5] {
        [
            (Group::Io, self.io),
            (Group::Computing, self.computing),
            (Group::Communication, self.communication),
            (Group::Tracer, self.tracer),
            (Group::Unknown, self.unknown),
        ]
    }

    pub fn seconds(&self) -> f64 {
        self.groups().iter().map(|(_, seconds)| seconds).sum()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    Io,
    Computing,
    Communication,
    Tracer,
    #[default]
    Unknown,
}

impl Group {
    /// The name in JSON.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Io => "io",
            Self::Computing => "computing",
            Self::Communication => "communication",
            Self::Tracer => "tracer",
            Self::Unknown => "unknown",
        }
    }

    /// The name for people.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Io => "I/O",
            group => group.key(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AccountPart {
    /// The name in JSON, such as `text_formatting`.
    #[serde(rename = "name")]
    pub key: &'static str,
    pub group: Group,
    /// The name for people.
    #[serde(skip)]
    pub title: &'static str,
    pub seconds: f64,
}

/// Reads and writes that took no longer than their storage needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer {
    pub seconds: f64,
    /// What all processes read and wrote in that time.
    pub bytes: u64,
}

/// A stretch in which one rank set the pace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PathStep {
    /// As in the heatmap's rows; `None` for a process that has no row.
    pub rank: Option<u32>,
    #[serde(flatten)]
    pub interval: Interval,
    /// The group with most of its time.
    pub group: Group,
}
