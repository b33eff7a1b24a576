//! What ran, where, and how it ended.

use serde::{Serialize, Serializer};

use super::{Interval, Pairs, SourceLine, Work};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Job {
    /// The size of `MPI_COMM_WORLD`; 0 without MPI.
    pub ranks: u32,
    pub processes: u64,
    pub seconds: f64,
    /// Every process ended normally and no rank is missing.
    pub complete: bool,
    /// Some process is still alive, which is why the run is not complete.
    pub running: bool,
    /// Nothing saw the run end, so it took at least `seconds`.
    pub may_be_longer: bool,
    /// The trace or log as the user named it.
    pub source: String,
    /// This run's number as `--run` takes it, and how many runs the trace holds.
    pub run: usize,
    pub runs: usize,
    /// Of rank 0, or of the first process.
    pub command: Vec<String>,
    /// Seconds since 1970.
    pub started: Option<f64>,
    /// Cores that the ranks may use, over all hosts.
    pub cores: Option<u32>,
    /// Name and version, on one line.
    pub mpi_library: Option<String>,
    /// Every call counted, folded ones included.
    pub calls: u64,
    /// The input is a Darshan log, which does not count failed calls or time each kind of call.
    #[serde(skip)]
    pub from_log: bool,
    /// What the input has only as sums over all ranks, and so is in no rank's row.
    #[serde(skip)]
    pub shared: Work,
    /// The input holds totals and no single calls, so most causes cannot be seen.
    pub counters_only: bool,
    /// Ranks that did not end normally, grouped by where they stood.
    pub unfinished: Vec<Unfinished>,
    #[serde(skip)]
    pub hang: Option<Hang>,
    /// Ranks of the world that left no trace, in order.
    pub missing_ranks: Vec<u32>,
    /// How far clocks of different hosts may still disagree; `None` on one host.
    pub clock_uncertainty: Option<f64>,
    /// The MPI and I/O settings from the environment, by name.
    #[serde(serialize_with = "as_object")]
    pub settings: Pairs,
    /// The hints that iotrace was asked to add.
    #[serde(skip)]
    pub applied: Vec<Applied>,
    /// The filters in force, as options: `--ranks 0-3`.
    #[serde(skip)]
    pub filters: Vec<String>,
}

fn as_object<S: Serializer>(pairs: &Pairs, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

/// Ranks that were last seen in the same place.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Unfinished {
    pub ranks: Vec<u32>,
    /// The call that they had entered and not left; `None` if they were in no traced call.
    pub call: Option<String>,
    pub file: Option<String>,
    /// Ranks that never entered that collective call.
    pub never_arrived: Vec<u32>,
    /// The earliest instant at which the record of one of them ends.
    pub known_until: f64,
    /// The user's line that made the call.
    pub source: Option<SourceLine>,
    /// All this as a clause.
    pub summary: String,
}

/// Why a job has not ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hang {
    /// A circle of waits is proven.
    pub is_deadlock: bool,
    /// The time in which the job could not get on; `None` if it may just be slow, or was cut short.
    pub lost: Option<Interval>,
    /// These are as in a [finding](super::Finding).
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub ranks: Vec<u32>,
    pub file: Option<String>,
    pub stack: Vec<SourceLine>,
}

/// A hint that the user had iotrace add, and what became of it.
#[derive(Clone, Debug, Default, PartialEq, derive_more::Display)]
#[display("{}={value}", self.full_key())]
pub struct Applied {
    /// The names of the files that it is for; `None` for all.
    pub pattern: Option<String>,
    pub key: String,
    pub value: String,
    /// How many traced files got it; 0 for a variable.
    pub files: u64,
    /// Why it had no effect and what to use instead, in sentences; `None` if it took effect.
    pub no_effect: Option<String>,
    /// How it can damage this job's data, in sentences; `None` if the trace shows no way.
    pub risk: Option<String>,
    /// Where the library kept it back because it would have changed data, in a sentence.
    pub withheld: Option<String>,
}

impl Applied {
    /// With its pattern.
    pub(crate) fn full_key(&self) -> String {
        self.pattern.as_ref().map_or_else(|| self.key.clone(), |it| format!("{it}:{}", self.key))
    }

    pub fn warning(&self) -> Option<String> {
        let parts = [
            ("can damage data", &self.risk),
            ("had no effect", &self.no_effect),
            ("was not applied everywhere", &self.withheld),
        ];
        let (what, why) = parts.into_iter().find_map(|(what, why)| Some((what, why.as_ref()?)))?;
        Some(format!("The setting {self} {what}. {why}"))
    }
}
