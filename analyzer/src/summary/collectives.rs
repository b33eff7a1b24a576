//! The split of collective time for the job, each file and the slowest calls, also in words.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::collective::{Delay, Parts, Series, Slow, file_of};
use crate::model::{Call, FileId, Layer, Nanos, Object, ProcessId, seconds};
use crate::report::{CloseUp, Collectives, FileCollectives};
use crate::rules::Case;
use crate::text;

/// A part below this share of the whole is left out of a sentence.
const WORTH_SAYING: f64 = 0.1;

/// The sums of several series.
#[derive(Default)]
struct Sum {
    count: u64,
    parts: Parts,
    /// The time in each kind of call.
    calls: BTreeMap<Call, Nanos>,
    objects: BTreeSet<Object>,
}

impl Sum {
    fn of(case: &Case, series: &[&Series]) -> Self {
        let mut sum = Self::default();
        for own in series {
            let size = case.group_size(own.object).unwrap_or(case.run.world_size).max(1);
            sum.count += own.all.count + own.unmatched.div_ceil(size.into());
            sum.parts += own.parts;
            *sum.calls.entry(own.call).or_default() += own.parts.total();
            sum.objects.insert(own.object);
        }
        sum
    }

    /// Such as `MPI_File_write_all on out.dat took 41.2 s a rank, of which ...`.
    fn sentence(&self, case: &Case, on: &str, ranks: usize) -> Option<String> {
        let (&call, &nanos) = self.calls.iter().max_by_key(|entry| entry.1)?;
        let total = self.parts.total();
        let subject = if nanos as f64 >= 0.99 * total as f64 && !call.is_pseudo() {
            call.name()
        } else {
            "Collective calls"
        };
        let delays: Vec<_> =
            self.objects.iter().flat_map(|&object| case.delays_of(object)).collect();
        (total > 0)
            .then(|| sentence(case, &format!("{subject} on {on}"), &self.parts, ranks, &delays))
    }
}

pub fn overall(case: &Case) -> Collectives {
    let all = &case.analysis.collectives;
    let series: Vec<_> =
        all.series.iter().filter(|series| series.call.layer() == Layer::MpiIo).collect();
    let sum = Sum::of(case, &series);
    let files: BTreeSet<_> =
        sum.objects.iter().filter_map(|&object| file_of(case.run, object)).collect();
    let on = match files.first() {
        _ if sum.objects.contains(&Object::None) => "many files".to_owned(),
        Some(&file) if files.len() == 1 => case.name(Some(file)),
        _ => text::plural(files.len() as u64, "file"),
    };
    Collectives {
        count: sum.count,
        split: sum.parts.split(),
        sentence: sum.sentence(case, &on, case.analysis.lanes.labels.len()),
        slowest: all.slowest.iter().map(|slow| close_up(case, slow)).collect(),
        inside: None,
    }
}

pub fn of_file(case: &Case, file: FileId, series: &[&Series]) -> FileCollectives {
    let sum = Sum::of(case, series);
    let aggregators = sum.objects.iter().flat_map(|&object| case.aggregators(object));
    let aggregators: BTreeSet<ProcessId> = aggregators.copied().collect();
    let ranks = case.analysis.files[file.index()].ranks.min(case.run.world_size);
    let busy: Nanos = series.iter().map(|series| series.writer_io).sum();
    let covered: Nanos = series.iter().map(|series| series.covered).sum();
    FileCollectives {
        count: sum.count,
        split: sum.parts.split(),
        sentence: sum.sentence(case, &case.name(Some(file)), ranks as usize),
        ranks,
        aggregators: case.ranks(aggregators.iter().copied()),
        aggregator_hosts: case.host_names(aggregators),
        concurrency: (covered > 0).then(|| (busy as f64 / covered as f64).max(1.0)),
        inside: None,
    }
}

fn close_up(case: &Case, slow: &Slow) -> CloseUp {
    let (file, cost) = (file_of(case.run, slow.key.0), &slow.cost);
    let subject = format!("{} on {}", slow.call.name(), case.name(file));
    CloseUp {
        call: slow.call.name().to_owned(),
        file: file.map(|file| case.path(file)).unwrap_or_default(),
        interval: cost.span.interval(),
        ranks: cost.ranks,
        aggregators: slow.aggregators,
        split: cost.parts.split(),
        sentence: sentence(
            case,
            &subject,
            &cost.parts,
            cost.shown as usize,
            &Vec::from_iter(&slow.delay),
        ),
        last_to_arrive: case.ranks([slow.last]).pop().filter(|_| cost.ranks > 1),
        rows: slow.rows.clone(),
    }
}

/// Times are means over the ranks, so that the parts add up to the whole.
fn sentence(case: &Case, subject: &str, parts: &Parts, ranks: usize, delays: &[&Delay]) -> String {
    let time = |nanos: Nanos| text::seconds(seconds(nanos) / ranks.max(1) as f64);
    let matters = |nanos: Nanos| nanos > 0 && nanos as f64 >= WORTH_SAYING * parts.total() as f64;
    let each = if ranks > 1 { " on the average rank" } else { "" };
    let mut words = format!("{subject} took {}{each}", time(parts.total()));
    if parts.unattributed == parts.total() {
        return words
            + ". That time cannot be split, since not every rank's single calls are known.";
    }
    words += &format!(", of which {} was POSIX.", time(parts.own_io));
    if matters(parts.late) {
        let who = case.who_was_late(delays);
        words += &format!(" Of the rest, {} went to waiting for {who}.", time(parts.late));
        // A finding gives only this figure, and would seem to contradict the whole.
        let waited = seconds(parts.late) / ranks.max(1) as f64;
        if let Some(lag) = worst_lag(delays).filter(|&lag| lag < 0.9 * waited) {
            words += &format!(" That rank lagged the typical one by {}.", text::seconds(lag));
        }
    }
    if matters(parts.peer_io) {
        words += &format!(" Waiting for other ranks' I/O took {}.", time(parts.peer_io));
    }
    if matters(parts.library) {
        words += &format!(" The MPI library's own work took {}.", time(parts.library));
    }
    if matters(parts.unattributed) {
        words += &format!(
            " Calls that could not be matched across ranks took {}.",
            time(parts.unattributed)
        );
    }
    words
}

/// How far the rank that delayed the others most was behind the typical one, over all calls.
fn worst_lag(delays: &[&Delay]) -> Option<f64> {
    let mut by_rank = BTreeMap::<ProcessId, f64>::new();
    delays.iter().for_each(|it| *by_rank.entry(it.last).or_default() += seconds(it.nanos));
    by_rank.into_values().max_by(f64::total_cmp)
}
