//! Remembers which run left each file as it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::change::Change;
use super::disk::{Before, Stamp};
use super::hazard::Hazard;
use crate::tune::{Trial, show};

/// How the last run that changed a file left it.
#[derive(Default)]
struct Left {
    run: usize,
    stamp: Option<Stamp>,
    /// If it is a log that is let grow, the runs before that one whose lines it holds.
    earlier_runs: Vec<usize>,
    /// It was not there until a run made it.
    is_begun: bool,
    /// It was there before or after some run.
    is_expected: bool,
    /// A trace shows the job to change it. If none does, it may be somebody else's.
    is_traced: bool,
    is_cut_off: bool,
}

/// Each file that a run has changed.
#[derive(Default)]
pub struct Ledger(BTreeMap<PathBuf, Left>);

impl Ledger {
    pub fn add(&mut self, run: usize, path: &Path, change: &Change, is_at_risk: bool) {
        let was_there = matches!(change.before, Before::File(_) | Before::Older);
        let first = || Left { is_begun: !was_there, ..Left::default() };
        let left = self.0.entry(path.to_owned()).or_insert_with(first);
        match Hazard::shown(change) {
            Some(Hazard::Logged) if left.is_begun && !is_at_risk => {
                left.earlier_runs.extend((left.run > 0).then_some(left.run))
            }
            _ => left.earlier_runs.clear(),
        }
        (left.run, left.stamp) = (run, change.after);
        left.is_expected |= was_there || change.after.is_some();
        left.is_traced |= change.usage.is_some();
        left.is_cut_off = change.usage.is_some_and(|it| it.is_cut_off);
    }

    pub fn is_begun(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|it| it.is_begun)
    }

    pub fn is_log(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|it| !it.earlier_runs.is_empty())
    }

    /// A run wrote it, and nothing has renewed it since.
    pub fn is_as_left(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|it| it.stamp.is_some() && it.stamp == Stamp::of(path))
    }

    /// The job's files that are not known to be as a whole, good run leaves them.
    pub fn suspects(&self, trials: &[Trial]) -> Vec<PathBuf> {
        let is_good = |run| trials.iter().any(|it| it.number == run && !it.is_suspect);
        let last_good = trials.iter().rfind(|it| !it.is_suspect).map(|it| it.number);
        let is_suspect = |(path, left): &(&PathBuf, &Left)| match Stamp::of(path) {
            Some(_) => {
                left.is_cut_off
                    || !left.earlier_runs.iter().chain([&left.run]).all(|&run| is_good(run))
            }
            // `--prepare` has removed it, for a run that then did not make it.
            None if is_good(left.run) => left.stamp.is_some() && Some(left.run) == last_good,
            None => left.is_expected && Some(left.run) > last_good,
        };
        let files = self.0.iter().filter(|(_, left)| left.is_traced);
        files.filter(is_suspect).map(|(path, _)| path.clone()).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let logs = Vec::from_iter(self.0.keys().filter(|path| self.is_log(path)));
        if !logs.is_empty() {
            let logs = show::paths(logs);
            notes.push(format!(
                "Each run appended to {logs}, so that is not as one run leaves it. --prepare can remove or restore it."
            ));
        }
        let is_untraced = |it: &(&PathBuf, &Left)| !it.1.is_traced && it.1.run > 1;
        let untraced = Vec::from_iter(self.0.iter().filter(is_untraced).map(|it| it.0));
        if !untraced.is_empty() {
            notes.push(format!(
                "These changed during the search, and not by a call in the trace: {}. If an untraced program of the job writes them, they may hold the work of several runs or of a bad one.",
                show::paths(untraced)
            ));
        }
        notes
    }
}
