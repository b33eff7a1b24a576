//! What one cure saved, and where: the evidence from which its finding is told.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::{Cure, Pool};
use crate::analysis::Span;
use crate::analysis::timeline::{Activity, Doing};
use crate::analysis::usage::{Amount, Vote};
use crate::model::{FileId, ProcessId};
use crate::rules::Case;
use crate::rules::support::price::Price;
use crate::text;

/// A process with less than this share of the worst one's loss is not named.
const NAMED: f64 = 0.25;

#[derive(Clone, Default)]
pub struct Saving<'a> {
    /// What the run gains.
    pub seconds: f64,
    /// The seconds saved in all activities, on the critical path or not.
    pub on_all_ranks: f64,
    /// Most of it rests on counting calls or bytes, and not on comparing times.
    pub is_counted: bool,
    /// Each activity with the nanoseconds that it saves, the most first.
    pub saved: Vec<(&'a Activity, f64)>,
}

impl<'a> Saving<'a> {
    pub(super) fn of(case: &Case<'a>, cure: &Cure, prices: &[Price]) -> Self {
        let (mut saved, mut counted) = (Vec::new(), 0.0);
        for (&at, keep) in &cure.keeps {
            let activity = &case.timeline().activities[at];
            let pools: [f64; 3] = std::array::from_fn(|pool| {
                activity.nanos * f64::from(prices[at][pool] * (1.0 - keep[pool]))
            });
            let nanos: f64 = pools.iter().sum();
            counted += if cure.is_counted { nanos } else { pools[Pool::Fixed as usize] };
            saved.extend((nanos > 0.0).then_some((activity, nanos)));
        }
        saved.sort_by(|a, b| b.1.total_cmp(&a.1));
        let all: f64 = saved.iter().map(|it| it.1).sum();
        Self { seconds: 0.0, on_all_ranks: all / 1e9, is_counted: counted >= all / 2.0, saved }
    }

    /// The part in some kinds of activity.
    pub fn only(&self, wanted: impl Fn(&Doing) -> bool) -> Self {
        let saved = self.saved.iter().copied().filter(|it| wanted(&it.0.doing)).collect();
        Self { saved, ..*self }
    }

    /// The part in the processes that lost most. Sentences count what those did, and no more.
    pub fn of_culprits(&self) -> Self {
        let culprits = self.culprits();
        let is_named = |it: &(&Activity, f64)| culprits.binary_search(&it.0.process).is_ok();
        Self { saved: self.saved.iter().copied().filter(is_named).collect(), ..*self }
    }

    /// The part in the process that lost most.
    pub fn of_worst_process(&self) -> Self {
        let worst = self.heaviest(|it| it.process);
        Self {
            saved: self.saved.iter().copied().filter(|it| Some(it.0.process) == worst).collect(),
            ..*self
        }
    }

    /// With the calls that differ only in being slow or first, or in their dataset, so that counts
    /// are whole.
    pub fn with_like_calls<'b>(&self, case: &'b Case) -> Saving<'b>
    where
        'a: 'b,
    {
        let class = |it: &Activity| {
            (it.process, Doing { pace: 0, first: false, dataset: None, ..it.doing })
        };
        let classes = FxHashSet::from_iter(self.activities().map(class));
        let known = FxHashSet::from_iter(self.activities().map(|it| (it.process, it.doing)));
        let like = case
            .activities()
            .map(|it| it.1)
            .filter(|it| classes.contains(&class(it)) && !known.contains(&(it.process, it.doing)));
        Saving {
            saved: self.saved.iter().copied().chain(like.map(|it| (it, 0.0))).collect(),
            ..*self
        }
    }

    pub fn activities(&self) -> impl Iterator<Item = &'a Activity> + Clone {
        self.saved.iter().map(|it| it.0)
    }

    /// The activity that saves most, within the program's call in which most is saved. A call on
    /// many datasets is many small activities.
    pub fn worst(&self) -> Option<&'a Activity> {
        let outer = self.heaviest(|it| it.doing.outer)?;
        self.activities().find(|it| it.doing.outer == outer)
    }

    pub fn nanos(&self) -> f64 {
        self.saved.iter().map(|it| it.1).sum()
    }

    /// The nanoseconds saved for each value of `key`.
    pub fn by<K: Ord>(&self, key: impl Fn(&'a Activity) -> K) -> BTreeMap<K, f64> {
        let mut sums = BTreeMap::new();
        self.saved.iter().for_each(|it| *sums.entry(key(it.0)).or_default() += it.1);
        sums
    }

    /// The value of `key` with most saved; of equals, the first.
    pub fn heaviest<K: Ord>(&self, key: impl Fn(&'a Activity) -> K) -> Option<K> {
        self.by(key).into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
    }

    /// The processes that lost most, in order.
    pub fn culprits(&self) -> Vec<ProcessId> {
        let sums = self.by(|it| it.process);
        let most = sums.values().copied().fold(0.0, f64::max);
        sums.into_iter().filter(|it| it.1 >= NAMED * most).map(|it| it.0).collect()
    }

    /// The culprits, at the start of a sentence.
    pub fn subject(&self, case: &Case) -> String {
        case.subject(&self.culprits())
    }

    pub fn amount(&self) -> Amount {
        self.activities().map(|it| it.amount).sum()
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

    /// The file on which most is saved, unless more is saved on none.
    pub fn file(&self) -> Option<FileId> {
        let on_files = self.only(|it| it.file.is_some());
        on_files.heaviest(|it| it.doing.file).filter(|_| on_files.nanos() >= self.nanos() / 4.0)?
    }

    /// `out.dat`, `out.3 and 63 other files`.
    pub fn files(&self, case: &Case) -> String {
        let mut files =
            BTreeSet::from_iter(self.activities().filter_map(|it| it.doing.file).map(Some));
        if self.activities().any(|it| it.files > 1) {
            files.insert(None);
        }
        case.names(self.file(), &files)
    }
}
