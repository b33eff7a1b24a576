//! What each rank, host, thread and helper program did.

use serde::Serialize;

/// The work of a rank or a group. Times are summed over its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Work {
    /// File calls of every layer.
    pub calls: u64,
    /// What reached the file system: POSIX and stdio.
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// Time in outermost file calls.
    pub io_seconds: f64,
    pub mpiio_seconds: f64,
    pub posix_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RankSummary {
    pub rank: u32,
    /// An index into [`super::Report::hosts`].
    pub host: Option<usize>,
    /// Without MPI, the program's name, since "rank 3" would mean nothing.
    pub program: Option<String>,
    pub work: Work,
    /// Its time in all that the account calls I/O, formatting and page faults too; `None` for a log.
    pub io: Option<f64>,
    /// Time in file collectives spent waiting for a late rank.
    pub waited_seconds: f64,
    /// Time in messages and collectives that are not file calls, and in waits for child processes.
    pub communication_seconds: f64,
    pub child_seconds: f64,
    pub ended: bool,
    /// The instant at which its record ends.
    pub known_until: f64,
    pub core: super::CoreTime,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostSummary {
    pub name: String,
    pub ranks: u32,
    pub cores: Option<u32>,
    #[serde(flatten)]
    pub work: Work,
}

/// All processes of one program, such as a compiler or a shell.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HelperSummary {
    pub program: String,
    pub processes: u64,
    #[serde(flatten)]
    pub work: Work,
}

/// The n-th thread of every rank that has one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ThreadSummary {
    /// 0 is the main thread.
    #[serde(rename = "thread")]
    pub ordinal: u32,
    pub ranks: u32,
    #[serde(flatten)]
    pub work: Work,
}
