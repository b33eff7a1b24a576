//! Reads iotrace's own traces.
//!
//! ```text
//! load (pieces, spools) -> frames -> index -> identity -> runs -> objects, overview -> clock, align
//!     -> build_run
//! ```
//!
//! Only the places of the frames stay in memory. `stream` reads them again on demand.

mod align;
mod append;
mod blocks;
mod build_run;
mod clock;
mod collect;
mod facts;
mod frames;
mod hosts;
mod identity;
mod index;
mod load;
mod look;
mod objects;
mod overview;
mod packed;
mod parents;
mod piece;
mod profile;
mod program;
mod python;
mod runs;
mod save_spools;
mod spools;
mod standing;
mod stream;
mod symbols;
mod this_host;
mod warnings;
mod watch;
mod worlds;

use std::path::Path;

pub use append::can_append;
use build_run::Runs;
pub use collect::{Collected, collect};
pub use objects::OTHER_FILES;
pub use piece::parts;
pub use save_spools::deliver_spools;
pub use spools::{open as open_spool, usual_folders as spool_folders};
pub use symbols::store_symbols;
pub use this_host::read_counter;
pub use watch::watch;

use super::Problem;
use crate::model::Run;

/// The most that a trace may hold. `docs/what-is-seen.md` lists these.
mod limits {
    pub const PROCESSES: u64 = 1 << 22;
    pub const FRAMES: u64 = 1 << 26;
    pub const FILES: u64 = 1 << 24;
    /// For a run's calls, bytes and nanoseconds in calls, so that no sum of them overflows.
    pub const TOTAL: u64 = 1 << 62;
}

pub fn open(path: &Path) -> Result<Runs, Problem> {
    let loaded = if super::gzip::is_packed(path) { packed::load(path) } else { load::load(path) };
    Runs::new(loaded?, path)
}

/// Every run of a trace from number `first` on, for the price of one search of the file.
pub fn open_each(
    path: &Path,
    first: usize,
) -> Result<impl ExactSizeIterator<Item = Result<Run, Problem>>, Problem> {
    let runs = open(path)?;
    Ok((first - 1..runs.all.len()).map(move |at| runs.build(at)))
}

pub fn from_bytes(bytes: Vec<u8>, run: Option<usize>) -> Result<Run, Problem> {
    let mut index = index::Index::default();
    index.add(piece::Piece::memory(bytes))?;
    Runs::new(load::Loaded::new(index)?, Path::new(""))?.choose(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A list for each would make a pass over a task farm's trace quadratic.
    #[test]
    fn the_runs_of_a_trace_share_one_list() {
        let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/causes/traces/four-runs.bin.gz");
        let runs = Vec::from_iter(open_each(Path::new(trace), 2).unwrap().map(Result::unwrap));
        assert_eq!(Vec::from_iter(runs.iter().map(|run| run.number)), [2, 3, 4]);
        assert!(runs.iter().all(|run| std::sync::Arc::ptr_eq(&run.runs, &runs[0].runs)));
    }
}
