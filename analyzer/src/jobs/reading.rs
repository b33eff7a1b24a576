//! Turns a trace, or the logs of one job, into rows. A worker does this.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::find::Source;
use super::store::key;
use super::worker::News;
use super::{Job, Skipped};
use crate::model::{Ending, Run};
use crate::read::{self, Problem, gzip};
use crate::text;

const DAMAGED: &str = "it is damaged or cut short, so its figures would be too low; \
                       `iotrace analyze` reports on what is left";

pub struct Reading<'a> {
    /// The most bytes that a job's files may have.
    pub largest: u64,
    pub tell: &'a mut dyn FnMut(News),
}

impl Reading<'_> {
    fn skip(&mut self, path: &Path, reason: impl ToString) {
        (self.tell)(News::Skipped(Skipped::new(path, reason)));
    }

    fn fail(&mut self, path: &Path, problem: &Problem) {
        if matches!(problem, Problem::Io(_) | Problem::Missing) {
            (self.tell)(News::MayChange);
        }
        self.skip(path, problem);
    }

    /// Skips the files if they are too large together.
    fn fits(&mut self, sources: &[&Source]) -> bool {
        let size = sources.iter().map(|source| source.size).fold(0, u64::saturating_add);
        let (has, limit) = (text::bytes(size), text::bytes(self.largest));
        let fits = size <= self.largest;
        for source in sources.iter().filter(|_| !fits) {
            let whose = if sources.len() > 1 { "the logs of its job have" } else { "it has" };
            let reason = format!("{whose} {has}, and the limit is {limit}; --max-size raises that");
            self.skip(source.path(), reason);
        }
        fits
    }

    fn add(&mut self, run: &Run, sources: &[&Path]) {
        let report = crate::summary::analyze_briefly(run);
        let is_running = run.processes.iter().any(|process| process.ending == Ending::Running);
        if is_running || run.failure().is_some() {
            (self.tell)(News::MayChange);
        }
        match run.failure() {
            Some(why) => self.skip(&run.path, why),
            None => (self.tell)(News::Job(Box::new(Job::new(run, &report, sources)))),
        }
    }

    pub fn trace(&mut self, source: &Source, first_run: usize) {
        let path = source.path();
        if !self.fits(&[source]) {
            return;
        }
        let mut runs = match read::open_each(path, first_run) {
            Ok(runs) => runs,
            Err(problem) => return self.fail(path, &problem),
        };
        let of = first_run - 1 + runs.len();
        for number in first_run..=of {
            if of > 1 {
                (self.tell)(News::Begins { run: number, of });
            }
            match runs.next() {
                Some(Ok(run)) if !is_damaged(&run) => self.add(&run, &[path]),
                Some(Err(problem)) => self.fail(path, &problem),
                _ if of > 1 => self.skip(path, format!("run {number}: {DAMAGED}")),
                _ => self.skip(path, DAMAGED),
            }
        }
    }

    pub fn logs(&mut self, logs: &[Source]) {
        let logs = Vec::from_iter(logs.iter().filter(|log| self.fits(&[log])));
        let logs = self.without_copies(logs);
        if !self.fits(&logs) {
            return;
        }
        let mut paths = Vec::from_iter(logs.iter().map(|log| log.path()));
        let mut opened = open_logs(&paths);
        if paths.len() > 1 && !opened.as_ref().is_ok_and(|run| !is_damaged(run)) {
            paths.retain(|path| self.whole(open_logs(&[path]), &[path]).is_some());
            opened = open_logs(&paths);
        }
        if let Some(run) = self.whole(opened, &paths) {
            self.add(&run, &paths);
        }
    }

    /// The run, unless its logs have to be skipped.
    fn whole(&mut self, opened: Result<Run, Problem>, paths: &[&Path]) -> Option<Run> {
        match opened {
            Ok(run) if !is_damaged(&run) => return Some(run),
            Ok(_) => paths.iter().for_each(|path| self.skip(path, DAMAGED)),
            Err(problem) => paths.iter().for_each(|path| self.fail(path, &problem)),
        }
        None
    }

    /// A copy would pass for another step of the job. It may be gzipped.
    fn without_copies<'a>(&mut self, mut logs: Vec<&'a Source>) -> Vec<&'a Source> {
        let (mut originals, is_alone) = (FxHashMap::default(), logs.len() == 1);
        let contents = |log: &Source| {
            let (file, mut bytes) = (gzip::open(log.path()).ok()?, Vec::new());
            file.take(gzip::limit(log.size)).read_to_end(&mut bytes).ok().map(|_| key(bytes))
        };
        logs.retain(|&log| {
            let contents = if is_alone { None } else { contents(log) };
            let original = contents.map_or(log, |it| *originals.entry(it).or_insert(log));
            if original.path() != log.path() {
                self.skip(log.path(), format!("it is a copy of {}", text::path(original.path())));
            }
            original.path() == log.path()
        });
        logs
    }
}

fn open_logs(paths: &[&Path]) -> Result<Run, Problem> {
    let paths = Vec::from_iter(paths.iter().map(PathBuf::from));
    read::open(&paths, &read::Options::default()).map_err(|error| error.problem)
}

fn is_damaged(run: &Run) -> bool {
    run.processes.iter().any(|process| process.damaged)
}
