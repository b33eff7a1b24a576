//! Adds up lost time that is spread over ranks into one wall-clock figure.

use std::collections::BTreeMap;

use super::case::Case;
use crate::analysis::Span;
use crate::analysis::collective::file_of;
use crate::analysis::usage::Usage;
use crate::model::{CommId, FileId, Object, ProcessId};

/// A process with less than this share of the worst one's blame is not named.
const NAMED: f64 = 0.25;

#[derive(Default)]
pub struct Loss {
    processes: BTreeMap<ProcessId, f64>,
    groups: BTreeMap<CommId, (Object, f64)>,
    /// For each file, by the process that lost the time; `None` for a group.
    files: BTreeMap<(Option<FileId>, Option<ProcessId>), f64>,
    blame: BTreeMap<ProcessId, f64>,
    /// The collectives that show it best.
    pub worst: Option<(Object, f64)>,
    pub span: Span,
}

impl Loss {
    /// A process lost time through its own calls.
    pub fn add(&mut self, process: ProcessId, file: Option<FileId>, span: Span, seconds: f64) {
        if seconds > 0.0 {
            *self.processes.entry(process).or_default() += seconds;
            *self.files.entry((file, Some(process))).or_default() += seconds;
            self.blame(process, seconds);
            self.span.join(span);
        }
    }

    pub fn add_usage(&mut self, usage: &Usage, seconds: f64) {
        self.add(usage.process, usage.file, usage.span, seconds);
    }

    /// All ranks of a collective on `object` lost time.
    pub fn add_group(&mut self, case: &Case, object: Object, span: Span, seconds: f64) {
        let Some(group) = case.run.communicator_of(object).filter(|_| seconds > 0.0) else {
            return;
        };
        self.groups.entry(group).or_insert((object, 0.0)).1 += seconds;
        *self.files.entry((file_of(case.run, object), None)).or_default() += seconds;
        self.span.join(span);
        if self.worst.is_none_or(|worst| seconds > worst.1) {
            self.worst = Some((object, seconds));
        }
    }

    /// Names a process as a cause. If none is named, all that lost time are.
    pub fn blame(&mut self, process: ProcessId, weight: f64) {
        *self.blame.entry(process).or_default() += weight;
    }

    /// Names all that have been blamed so far, however little they lost.
    pub fn blame_equally(&mut self) {
        self.blame.values_mut().for_each(|weight| *weight = 1.0);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The most that one process lost, or several that ran one after another.
    pub fn seconds(&self, case: &Case) -> f64 {
        let mut lost = self.processes.clone();
        for &(object, seconds) in self.groups.values() {
            case.members(object).for_each(|member| *lost.entry(member).or_default() += seconds);
        }
        let life = |id| Span::new(case.run.process(id).start, case.run.process(id).known_until);
        let mut lost: Vec<_> = lost.into_iter().map(|(id, seconds)| (life(id), seconds)).collect();
        lost.sort_by_key(|(life, _)| life.end);
        // Weighted interval scheduling: `most[n]` is the answer for the first `n` to end.
        let mut most = vec![0.0_f64];
        for (at, (life, seconds)) in lost.iter().enumerate() {
            let before = lost[..at].partition_point(|(earlier, _)| earlier.end < life.start);
            most.push(most[at].max(most[before] + seconds));
        }
        self.groups.values().map(|group| group.1).fold(most[lost.len()], f64::max)
    }

    fn is_named(&self) -> impl Fn(ProcessId) -> bool {
        let most = self.blame.values().copied().fold(0.0, f64::max);
        move |process| self.blame.get(&process).is_some_and(|&weight| weight >= NAMED * most)
    }

    /// The items of the culprits alone, for a sentence that says what they did.
    pub fn of_culprits<T>(&self, items: Vec<(ProcessId, T)>) -> impl Iterator<Item = T> {
        let is_named = self.is_named();
        items.into_iter().filter(move |item| is_named(item.0)).map(|item| item.1)
    }

    /// The processes that cause it, in order.
    pub fn culprits(&self, case: &Case) -> Vec<ProcessId> {
        let is_named = self.is_named();
        let mut culprits = Vec::from_iter(self.blame.keys().copied().filter(|&id| is_named(id)));
        if culprits.is_empty() {
            culprits.extend(self.groups.values().flat_map(|group| case.members(group.0)));
            culprits.sort_unstable();
            culprits.dedup();
        }
        culprits
    }

    /// The culprits, at the start of a sentence.
    pub fn subject(&self, case: &Case) -> String {
        case.subject(&self.culprits(case))
    }

    /// What the culprits and the groups lost on each file.
    fn by_file(&self) -> BTreeMap<Option<FileId>, f64> {
        let (is_named, mut files) = (self.is_named(), BTreeMap::new());
        for (&(file, process), seconds) in &self.files {
            if process.is_none_or(&is_named) {
                *files.entry(file).or_default() += seconds;
            }
        }
        files
    }

    /// The file on which they lost most.
    pub fn file(&self) -> Option<FileId> {
        let files = self.by_file();
        let named = files.iter().rev().filter(|entry| entry.0.is_some());
        let (file, most) = named.max_by(|a, b| a.1.total_cmp(b.1))?;
        // What has no file may be communication, and then a file with a sliver of the loss misleads.
        let elsewhere = files.get(&None).filter(|_| self.processes.is_empty());
        file.filter(|_| elsewhere.is_none_or(|elsewhere| most >= elsewhere))
    }

    /// `out.dat`, `out.3 and 63 other files`.
    pub fn files(&self, case: &Case) -> String {
        case.names(self.file(), &self.by_file().into_keys().collect())
    }
}

/// The item with the most seconds so far.
pub struct Worst<T>(Option<(T, f64)>);

impl<T> Default for Worst<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Worst<T> {
    pub fn offer(&mut self, item: T, seconds: f64) {
        if seconds > self.0.as_ref().map_or(0.0, |worst| worst.1) {
            self.0 = Some((item, seconds));
        }
    }

    pub fn get(self) -> Option<T> {
        self.0.map(|worst| worst.0)
    }
}
