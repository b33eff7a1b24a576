//! The options that choose a run and narrow it.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::{progress, whole_number};
use crate::model::{Filter, Nanos, PathPattern, RankSet, Run, parse_seconds};
use crate::read::{self, Problem};
use crate::report::Report;
use crate::summary;

#[derive(clap::Args)]
pub struct Input {
    /// A trace, or one or more Darshan logs of one job
    #[arg(value_name = "TRACE", default_value = "trace.bin")]
    pub paths: Vec<PathBuf>,
    /// Which run of the trace, counted from 1 [default: the latest]
    #[arg(long, value_name = "N", value_parser = whole_number, help_heading = "Filters")]
    run: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

/// An input for a result that may go to others.
#[derive(clap::Args)]
pub struct Shareable {
    /// Replace paths, hosts, arguments and the user, so that the result can be shared
    #[arg(long, alias = "anonymise")]
    anonymize: bool,
    #[command(flatten)]
    pub input: Input,
}

impl Shareable {
    pub fn open(&self) -> Result<Run> {
        let mut run = self.input.open()?;
        if self.anonymize {
            crate::anonymize::anonymize(&mut run, &self.input.paths);
        }
        Ok(run)
    }
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only calls on files that match, such as '*.h5'; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Filters")]
    file: Vec<PathPattern>,
    /// Only these ranks, such as 0-3,8
    #[arg(long, alias = "rank", value_name = "LIST", help_heading = "Filters")]
    #[arg(allow_hyphen_values = true)]
    ranks: Option<RankSet>,
    /// Only calls that began at or after this time in the run, such as 1.5 or 200ms
    #[arg(long, value_name = "S", value_parser = parse_seconds, help_heading = "Filters")]
    #[arg(allow_hyphen_values = true)]
    from: Option<Nanos>,
    /// Only calls that began before this time
    #[arg(long, value_name = "S", value_parser = parse_seconds, help_heading = "Filters")]
    #[arg(allow_hyphen_values = true)]
    to: Option<Nanos>,
}

impl Input {
    pub fn open(&self) -> Result<Run> {
        self.filters.open(&self.paths, self.run)
    }
}

impl Filters {
    pub fn open(&self, paths: &[PathBuf], run: Option<usize>) -> Result<Run> {
        let (from, to) = (self.from, self.to);
        ensure!(from.zip(to).is_none_or(|(from, to)| from < to), "--from must lie before --to");
        let filter = Filter { files: self.file.clone(), ranks: self.ranks.clone(), from, to };
        let options = read::Options { run, filter };
        let opened = progress::show("Reading", || None, || read::open(paths, &options));
        opened.map_err(|error| self.with_cause(error))
    }

    /// A filter's value that the shell made into several words leaves the rest as names of traces.
    fn with_cause(&self, error: read::Error) -> anyhow::Error {
        let path = error.path.to_string_lossy();
        match error.problem {
            Problem::Missing | Problem::Several
                if self.ranks.is_some() && path.parse::<RankSet>().is_ok() =>
            {
                anyhow!("{path} was taken for a trace; write --ranks without spaces, like 0-3,8")
            }
            Problem::Foreign | Problem::Several if !self.file.is_empty() => {
                anyhow!("{error}. If {path} was meant for --file, quote the glob, as in '*.h5'")
            }
            _ => error.into(),
        }
    }
}

/// `details` are the heatmaps and offsets of single files, which cost another pass over the calls.
pub fn report(run: &Run, details: bool) -> Report {
    let share = parking_lot::Mutex::new(0.0);
    let advance = |done: u64, total: u64| *share.lock() = done as f64 / total.max(1) as f64;
    let options = summary::Options { details, progress: Some(&advance) };
    progress::show("Analyzing", || Some(*share.lock()), || summary::analyze_with(run, &options))
}
