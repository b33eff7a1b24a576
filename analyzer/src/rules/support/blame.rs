//! Who and what a finding names, beyond the activities on which it saves most.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::case::Case;
use crate::analysis::Span;
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{FileId, ProcessId};
use crate::rules::weigh::Saving;
use crate::text;

/// A process with less than this share of the busiest one's calls is not named.
const NAMED: u64 = 4;
/// Neither formatting nor compressing takes longer for each byte that reaches the file.
const SLOWEST: f64 = 10_000.0;

/// To follow a sentence on samples, where [`files_served`] has named the file.
pub const INFERRED: &str = " They name no file, so it is the one that the nearest code used.";

/// A storm: the processes that made it, and all their calls in it.
pub struct Storm<'a> {
    pub culprits: Vec<ProcessId>,
    pub calls: Saving<'a>,
}

impl<'a> Storm<'a> {
    /// Like calls take very different times when they queue, so the processes that made about as
    /// many as those that lost most are as guilty.
    pub fn of(case: &'a Case, saving: &Saving<'a>) -> Self {
        let named = saving.of_culprits().with_like_calls(case);
        let class = |it: &Activity| {
            (case.family_of(it), it.doing.kind, it.doing.call, it.doing.outer, it.doing.size_class)
        };
        let classes = FxHashSet::from_iter(named.activities().map(class));
        let like = || case.activities().map(|it| it.1).filter(|it| classes.contains(&class(it)));
        let mut counts = FxHashMap::<ProcessId, u64>::default();
        like().for_each(|it| *counts.entry(it.process).or_default() += it.amount.calls);
        let (first, mut calls) = (named.culprits(), named);
        let most = first.iter().filter_map(|id| counts.get(id)).copied().max().unwrap_or(0);
        let is_further =
            |id| first.binary_search(&id).is_err() && counts[&id] >= most.div_ceil(NAMED);
        calls.saved.extend(like().filter(|it| is_further(it.process)).map(|it| (it, 0.0)));
        let culprits = BTreeSet::from_iter(calls.activities().map(|it| it.process));
        Self { culprits: culprits.into_iter().collect(), calls }
    }

    pub fn subject(&self, case: &Case) -> String {
        case.subject(&self.culprits)
    }
}

/// How long the process that lost most spent on all that a cure saves, and why the run's loss
/// differs from that, if it does.
pub fn spent(case: &Case, saving: &Saving) -> String {
    let own = saving.of_worst_process();
    let (nanos, lost) = (own.nanos(), saving.seconds * 1e9);
    let who = match own.worst().is_some_and(|it| case.stands_for(it) > 1) {
        true => "The slowest rank".to_owned(),
        false => own.subject(case),
    };
    let time = text::seconds(nanos / 1e9);
    let why = match () {
        () if (nanos - lost).abs() < lost / 10.0 => "",
        () if nanos < lost => {
            " The run loses more, since the ranks wait for each other's share too."
        }
        () => " The run loses less, since some of it passes beside other work.",
    };
    format!("{who} spent {time} on it.{why}")
}

/// The files that the data of some sampled work went to or came from, as `out.3 and 2 other files`,
/// with the largest. Samples know no file, so they are those that the nearest code moved meanwhile.
pub fn files_served(case: &Case, work: &Saving, is_write: bool) -> Option<(String, FileId)> {
    let samples = work.activities().flat_map(|it| &it.samples);
    let stacks = &case.run.program.stacks;
    let frames = FxHashSet::from_iter(&stacks[samples.max_by(|a, b| a.1.total_cmp(&b.1))?.0]);
    let moves = |it: &Activity| {
        matches!(it.doing.kind, Kind::Request | Kind::Buffered | Kind::Text)
            && if is_write { it.doing.is_write() } else { it.doing.is_read() }
            && it.doing.file.is_some()
    };
    let (span, nanos) = (work.span(), work.of_worst_process().nanos());
    // Output may follow its formatting, and input come before its parsing, but not by long.
    let near = match is_write {
        true => Span::new(span.start, span.end.saturating_add(nanos as u64)),
        false => Span::new(span.start.saturating_sub(nanos as u64), span.end),
    };
    let is_timely = |it: &Activity| it.span.start <= near.end && near.start <= it.span.end;
    let groups = case.grouped(|it| (moves(it) && is_timely(it)).then(|| case.family_of(it)));
    let weighed = groups.into_values().filter_map(|group| {
        let mut files = BTreeMap::<FileId, u64>::new();
        for (_, it) in &group {
            *files.entry(it.doing.file?).or_default() += it.amount.bytes;
        }
        let bytes = Some(files.values().sum::<u64>()).filter(|&it| it as f64 * SLOWEST >= nanos)?;
        let largest = *files.iter().rev().max_by_key(|it| it.1)?.0;
        let sites = case.run.program.sites_of(Some(largest)).iter();
        let shared =
            sites.map(|site| stacks[site.stack].iter().filter(|it| frames.contains(it)).count());
        // An interpreter's frames are the same whatever its program does.
        let nearness = shared.max().filter(|_| !case.is_python(group[0].1));
        let mut all = BTreeSet::from_iter(files.into_keys().map(Some));
        all.extend(group.iter().any(|it| it.1.files > 1).then_some(None));
        Some((nearness, bytes, largest, all))
    });
    let (_, _, largest, all) = weighed.max()?;
    Some((case.names(Some(largest), &all), largest))
}
