//! Turns a file into a [`Run`], whatever state it is in.

pub(crate) mod darshan;
mod error;
pub(crate) mod gzip;
mod trace;

use std::path::PathBuf;

pub use darshan::Problem as LogProblem;
pub use error::{Error, Problem};
pub use trace::{Collected, collect};
pub(crate) use trace::{OTHER_FILES, can_append, deliver_spools, open_each, parts, store_symbols};
pub(crate) use trace::{open_spool, read_counter, spool_folders, watch};

use crate::model::{Filter, Run};
use crate::text;

/// What to read of a trace.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A run's number, from 1. The default is the latest job.
    pub run: Option<usize>,
    pub filter: Filter,
}

/// Opens a trace, with its other hosts' parts and the spools on this host, or the Darshan logs of
/// one job. Either may be gzipped.
///
/// Damage gives a run with warnings. Spools of dead processes are moved into the trace.
pub fn open(paths: &[PathBuf], options: &Options) -> Result<Run, Error> {
    crate::threads::start();
    if paths.iter().any(|path| darshan::is_log(path)) {
        return narrow_log(darshan::open(paths)?, options);
    }
    let [path] = paths else {
        let path = paths.get(1).cloned().unwrap_or_default();
        return Err(Problem::Several.at(&path));
    };
    let run = trace::open(path).and_then(|runs| runs.choose(options.run));
    narrow(run.map_err(|problem| problem.at(path))?, &options.filter)
}

/// Opens a trace or a log that is held in memory. It touches no file.
pub fn from_bytes(bytes: Vec<u8>, options: &Options) -> Result<Run, Error> {
    crate::threads::start();
    let name = PathBuf::from("<memory>");
    if darshan::sniff(&bytes) {
        return narrow_log(darshan::parse(&[(&name, bytes)])?, options);
    }
    let run = trace::from_bytes(bytes, options.run).map_err(|problem| problem.at(&name))?;
    narrow(run, &options.filter)
}

fn narrow_log(mut run: Run, options: &Options) -> Result<Run, Error> {
    if let Some(asked) = options.run.filter(|&asked| asked != 1) {
        return Err(Problem::NoSuchRun { asked, runs: 1 }.at(&run.path));
    }
    if options.filter.ranks.is_some() && run.processes.iter().any(|process| process.shared) {
        run.warn("--ranks leaves out the records in which Darshan summed all ranks.");
    }
    narrow(run, &options.filter)
}

/// Applies the filter, and says so if a part of it can match nothing.
fn narrow(mut run: Run, filter: &Filter) -> Result<Run, Error> {
    if filter.to.is_some_and(|to| to <= filter.from.unwrap_or(0)) {
        return Err(Problem::BackwardWindow.at(&run.path));
    }
    run.set_filter(filter.clone());
    for pattern in &filter.files {
        if !run.files.iter().any(|file| pattern.matches(&file.path)) {
            run.warn(format!("No file in this run matches --file '{pattern}'."));
        }
    }
    if let Some(ranks) = &filter.ranks
        && !run.process_ids().any(|process| run.keeps_process(process))
    {
        let known = match run.world_size {
            0 => "this run has no MPI ranks".to_owned(),
            size => format!("this run has ranks 0 to {}", size - 1),
        };
        run.warn(format!("No process matches --ranks {ranks}: {known}."));
    }
    if filter.from.is_some_and(|from| from > run.duration) {
        let length = text::seconds(crate::model::seconds(run.duration));
        run.warn(format!("--from is after the end of this run, which took {length}."));
    }
    let mut folded = run.processes.iter().filter_map(|process| process.folded_span);
    let cuts = |(first, last)| {
        [filter.from, filter.to].iter().flatten().any(|at| (first..last).contains(at))
    };
    if folded.any(cuts) {
        run.warn(
            "--from or --to cuts through calls that are known only as sums. \
             Each sum counts whole if its first call is inside, and otherwise not at all.",
        );
    }
    Ok(run)
}
