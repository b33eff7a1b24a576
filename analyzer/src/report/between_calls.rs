//! What happened between calls: the code that ran, and what was read by page faults.

use serde::Serialize;

use super::SourceLine;

/// The sampled CPU time with one kind of work, function and entry, over all processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HotFunction {
    /// `None` if the code has no name, or is not known.
    pub function: Option<String>,
    /// `program`, `compression`, `text`, `library`, `mpi`, `tracer` or `kernel`.
    pub work: &'static str,
    pub library: Option<String>,
    /// The library function that the program called.
    pub entry: Option<String>,
    pub seconds: f64,
    /// The rank with most of those seconds, and how many it has.
    pub max_rank: Option<u32>,
    pub max_seconds: f64,
}

/// A rank's time on a core and waiting for one. `None` is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CoreTime {
    /// The weight of its samples, over all sampled threads.
    pub sampled: Option<f64>,
    /// Of its main thread.
    pub running: Option<f64>,
    pub delayed: Option<f64>,
}

/// The major page faults of all processes and threads on one mapped file or library.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PageFaults {
    /// `None` for those whose file is not known.
    pub path: Option<String>,
    pub seconds: f64,
    pub faults: u64,
    /// `None` where the kernel keeps no count, as on FUSE.
    pub bytes_fetched: Option<u64>,
    /// The program's line that touched the file most, if the faults were sampled.
    pub source: Option<SourceLine>,
}

/// Like files that the job only read, and had to fetch from storage.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct ColdInput {
    pub paths: Vec<std::path::PathBuf>,
    /// For a hint on them.
    pub pattern: String,
    /// The longest that a process waited for them, and the size of those that it read.
    pub seconds: f64,
    pub size: u64,
    pub is_mapped: bool,
    /// It made many requests to each.
    pub is_in_pieces: bool,
}
