//! What one change saved, and where: the evidence from which its finding is told.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::case::words::time;
use crate::case::{Case, Names, Used};
use crate::model::{Amount, FileId, ProcessId, Span, Vote};
use crate::text;
use crate::timeline::{Activity, Doing, Family, Sampled};

/// A process or a file with less than this share of the worst one's loss, or calls, is not named.
const NAMED: f64 = 0.25;
/// Two times that differ by less than this share read as the same.
const SAME: f64 = 0.1;

/// Every question has an answer, also of a part that is empty, so that telling cannot fail.
#[derive(Clone)]
pub struct Saving<'a> {
    pub case: &'a Case<'a>,
    /// What the run gains.
    pub seconds: f64,
    /// Most of it rests on counting calls or bytes, and not on comparing times.
    pub is_counted: bool,
    /// Operations' work goes with its calls. Only the calls tell of the cause.
    pub has_work: bool,
    /// The activity that saves most, within the program's call in which most is saved, since a call
    /// on many datasets is many small activities. An empty part has that of the whole.
    pub worst: &'a Activity,
    /// Each activity with the nanoseconds that it saves, the most first.
    pub saved: Vec<(&'a Activity, f64)>,
}

impl<'a> Saving<'a> {
    fn part(&self, wanted: impl Fn(&'a Activity) -> bool) -> Self {
        let saved = self.saved.iter().copied().filter(|it| wanted(it.0)).collect();
        let part = Self { saved, ..*self };
        let is_call = |it: &(&Activity, f64)| !self.has_work || it.0.doing.operation.is_none();
        let calls = Self { saved: part.saved.iter().copied().filter(is_call).collect(), ..*self };
        let outer = calls.heaviest(|it| it.doing.outer);
        let worst = calls.activities().find(|it| it.doing.outer == outer);
        Self { worst: worst.unwrap_or(self.worst), ..part }
    }

    /// The part in some kinds of activity.
    pub fn only(&self, wanted: impl Fn(&Doing) -> bool) -> Self {
        self.part(|it| wanted(&it.doing))
    }

    /// The same, or all if that is empty.
    pub fn preferring(&self, wanted: impl Fn(&Doing) -> bool) -> Self {
        Some(self.only(wanted)).filter(|it| !it.saved.is_empty()).unwrap_or_else(|| self.clone())
    }

    pub fn of_families(&self, wanted: impl Fn(Family) -> bool) -> Self {
        self.part(|it| wanted(self.case.family_of(it)))
    }

    /// The part with the value of `key` on which most is saved.
    pub fn like_most<K: Ord>(&self, key: impl Fn(&'a Activity) -> K) -> Self {
        let most = self.heaviest(&key);
        self.part(|it| key(it) == most)
    }

    /// The part in the processes that lost most. Sentences count what those did, and no more.
    pub fn of_culprits(&self) -> Self {
        let culprits = self.culprits();
        self.part(|it| culprits.binary_search(&it.process).is_ok())
    }

    pub fn of_worst_process(&self) -> Self {
        self.like_most(|it| it.process)
    }

    /// With further activities, which save nothing.
    pub fn with(mut self, more: impl Iterator<Item = &'a Activity>) -> Self {
        let known = FxHashSet::from_iter(self.activities().map(|it| it.place));
        self.saved.extend(more.filter(|it| !known.contains(&it.place)).map(|it| (it, 0.0)));
        self
    }

    /// With the calls that differ only in being slow or first, or in their dataset, so that counts
    /// are whole.
    pub fn with_like_calls(self) -> Self {
        let class = |it: &Activity| {
            (it.process, Doing { pace: 0, first: false, dataset: None, ..it.doing })
        };
        let (classes, all) =
            (FxHashSet::from_iter(self.activities().map(class)), self.case.activities());
        self.with(all.filter(|it| classes.contains(&class(it))))
    }

    /// All calls of a storm. Like calls take very different times when they queue, so the processes
    /// that made about as many as those that lost most are as guilty.
    pub fn storm(&self) -> Self {
        let (case, named) = (self.case, self.of_culprits().with_like_calls());
        let class = |it: &Activity| {
            (case.family_of(it), it.doing.kind, it.doing.call, it.doing.outer, it.doing.size_class)
        };
        let classes = FxHashSet::from_iter(named.activities().map(class));
        let like = case.activities().filter(|it| classes.contains(&class(it)));
        let mut counts = FxHashMap::<ProcessId, f64>::default();
        like.clone()
            .for_each(|it| *counts.entry(it.process).or_default() += it.amount.calls as f64);
        let first = named.processes();
        let most = first.iter().filter_map(|id| counts.get(id)).copied().fold(0.0, f64::max);
        let is_further = |id| first.binary_search(&id).is_err() && counts[&id] >= NAMED * most;
        named.with(like.filter(|it| is_further(it.process)))
    }

    pub fn activities(&self) -> impl Iterator<Item = &'a Activity> + Clone {
        self.saved.iter().map(|it| it.0)
    }

    /// The nanoseconds saved in all its activities, on the critical path or not.
    pub fn nanos(&self) -> f64 {
        self.saved.iter().map(|it| it.1).sum()
    }

    /// The whole time of those activities.
    pub fn took(&self) -> f64 {
        self.activities().map(|it| it.nanos).sum()
    }

    /// The nanoseconds saved for each value of `key`, the most first.
    pub fn ranked<K: Ord>(&self, key: impl Fn(&'a Activity) -> K) -> Vec<(K, f64)> {
        let mut sums = BTreeMap::<K, f64>::new();
        self.saved.iter().for_each(|it| *sums.entry(key(it.0)).or_default() += it.1);
        let mut sums = Vec::from_iter(sums);
        sums.sort_by(|a, b| b.1.total_cmp(&a.1));
        sums
    }

    pub fn heaviest<K: Ord>(&self, key: impl Fn(&'a Activity) -> K) -> K {
        self.ranked(&key).into_iter().next().map_or_else(|| key(self.worst), |it| it.0)
    }

    /// In order.
    pub fn processes(&self) -> Vec<ProcessId> {
        Vec::from_iter(BTreeSet::from_iter(self.activities().map(|it| it.process)))
    }

    /// The processes that lost most, in order.
    pub fn culprits(&self) -> Vec<ProcessId> {
        let sums = self.ranked(|it| it.process);
        let named = sums.iter().filter(|it| it.1 >= NAMED * sums[0].1).map(|it| it.0);
        Vec::from_iter(BTreeSet::from_iter(named))
    }

    /// Its processes, at the start of a sentence.
    pub fn subject(&self) -> String {
        self.case.subject(&self.processes())
    }

    pub fn amount(&self) -> Amount {
        self.activities().map(|it| it.amount).sum()
    }

    pub fn samples(&self) -> Vec<Sampled> {
        self.activities().flat_map(|it| it.samples.iter().copied()).collect()
    }

    /// The size of the calls: `64 B` if all have one, else `mostly 64 B` or `about 70 B`.
    pub fn size(&self) -> String {
        let mut usual = Vote::default();
        self.activities().for_each(|it| usual.add(it.usual.leader, it.usual.lead));
        match self.amount() {
            all if usual.lead >= all.calls.max(1) => text::bytes(usual.leader),
            all if usual.lead > all.calls / 2 => format!("mostly {}", text::bytes(usual.leader)),
            all => format!("about {}", text::bytes(all.mean_size())),
        }
    }

    pub fn span(&self) -> Span {
        let mut span = Span::default();
        self.activities().for_each(|it| span.join(it.span));
        span
    }

    /// The file on which most is saved, unless far more is saved on none.
    pub fn file(&self) -> Option<FileId> {
        let on_files = self.only(|it| it.file.is_some());
        on_files.heaviest(|it| it.doing.file).filter(|_| on_files.nanos() >= NAMED * self.nanos())
    }

    pub fn names(&self) -> Names {
        let way = |it: &Activity| self.case.operation(it)?.is_write();
        self.case.names_of(self.file(), &self.used(way))
    }

    /// Samples know no file, so an operation's work is on those that it moved in some `way`.
    pub fn used(&self, way: impl Fn(&Activity) -> Option<bool>) -> Vec<Used> {
        let (mut used, mut operations) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for &(it, saved) in &self.saved {
            match it.doing.operation.and_then(|number| Some((number, way(it)?))) {
                Some(key) => _ = operations.entry(key).or_default().insert(it.process),
                None => used.extend(Used::of(it, saved)),
            }
        }
        for ((number, is_write), processes) in operations {
            used.extend(self.case.moved_by(number, is_write, |it| processes.contains(&it)));
        }
        used
    }

    /// `out.dat`, `64 files of 1 MiB in run/ (out.*)`.
    pub fn files(&self) -> String {
        self.names().words
    }

    /// ` on out.dat`, or nothing.
    pub fn on_files(&self) -> String {
        self.file().map(|_| format!(" on {}", self.files())).unwrap_or_default()
    }

    /// The part on other files than those of `part`.
    pub fn beside(&self, part: &Self) -> Self {
        let known = part.lasting_files();
        self.only(|it| it.file.is_some_and(|it| !known.contains(&self.case.lasting(it))))
    }

    pub fn lasting_files(&self) -> BTreeSet<FileId> {
        self.activities().filter_map(|it| Some(self.case.lasting(it.doing.file?))).collect()
    }

    /// `Rank 3 spent 2 s in 400 of them`, of the process that lost most.
    pub fn spent_in_them(&self) -> String {
        let own = self.of_worst_process();
        let Amount { calls, nanos, .. } = own.amount();
        format!("{} spent {} in {} of them", own.subject(), time(nanos as f64), text::count(calls))
    }

    /// How long the process that lost most spent on all of it, and why the run's loss differs from
    /// that, if it does.
    pub fn spent(&self) -> String {
        let own = self.of_worst_process();
        let (nanos, lost) = (own.nanos(), self.seconds * 1e9);
        let who = if own.worst.ranks() > 1 { "The slowest rank".to_owned() } else { own.subject() };
        let why = match () {
            () if (nanos - lost).abs() < SAME * lost => {
                return format!("{who} spent about that long on it.");
            }
            () if nanos < lost => "more, since it waits for the others' shares too",
            () => "less, since some of it passes beside other work",
        };
        format!("{who} spent {} on it. The run loses {why}.", time(nanos))
    }

    /// A sentence on the program's call that the worst activity was made in, if that is another.
    pub fn made_inside(&self) -> Option<String> {
        let Doing { outer, call, summed, .. } = self.worst.doing;
        let name = || crate::advice::call_name(self.case, self.worst);
        (outer != call && !summed).then(|| format!("The calls were made inside {}.", name()))
    }
}
