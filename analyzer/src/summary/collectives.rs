//! The split of collective time for the job, each file and the slowest calls, also in words.

use std::collections::{BTreeMap, BTreeSet};

use crate::case::Case;
use crate::model::{Call, FileId, Layer, Nanos, Object, ProcessId, seconds};
use crate::report::{CloseUp, Collectives, FileCollectives};
use crate::text;
use crate::timeline::collective::{Parts, Series, Slow};
use crate::timeline::{Delay, Doing, Kind};

/// A part below this share of the whole is left out of a sentence.
const WORTH_SAYING: f64 = 0.1;
/// With these shares of the lateness, one rank has most of it, and all of it.
const MOST: f64 = 0.6;
const ALL: f64 = 1.0 - WORTH_SAYING;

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
        let delays =
            self.objects.iter().flat_map(|&it| case.timeline.delays((it, 0)..=(it, u64::MAX)));
        let delays = Vec::from_iter(delays);
        (total > 0)
            .then(|| sentence(case, &format!("{subject} on {on}"), &self.parts, ranks, &delays))
    }
}

pub fn overall(case: &Case) -> Collectives {
    let all = &case.timeline.collectives;
    let series: Vec<_> =
        all.series.iter().filter(|series| series.call.layer() == Layer::MpiIo).collect();
    let sum = Sum::of(case, &series);
    let files: BTreeSet<_> =
        sum.objects.iter().filter_map(|&object| case.run.file_of(object)).collect();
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
    let (file, cost) = (case.run.file_of(slow.key.0), &slow.cost);
    let subject = format!("{} on {}", slow.call.name(), case.name(file));
    let delays = Vec::from_iter(case.timeline.delays(slow.key..=slow.key));
    CloseUp {
        call: slow.call.name().to_owned(),
        file: file.map(|file| case.path(file)).unwrap_or_default(),
        interval: cost.span.interval(),
        ranks: cost.ranks,
        aggregators: cost.writers,
        split: cost.parts.split(),
        sentence: sentence(case, &subject, &cost.parts, cost.shown as usize, &delays),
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
        let (who, lag) = who_was_late(case, delays);
        words += &format!(" Of the rest, {} went to waiting for {who}.", time(parts.late));
        // A finding gives only this figure, and would seem to contradict the whole.
        if lag > 0.0 && lag < ALL * seconds(parts.late) / ranks.max(1) as f64 {
            words += &format!(" That rank lagged the typical one by {}.", text::seconds(lag));
        }
    }
    let others = [
        ("Waiting for other ranks' I/O", parts.peer_io),
        ("The MPI library's own work", parts.library),
        ("Calls that could not be matched across ranks", parts.unattributed),
    ];
    for (what, nanos) in others.into_iter().filter(|it| matters(it.1)) {
        words += &format!(" {what} took {}.", time(nanos));
    }
    words
}

/// `rank 17 (node042), which was writing log.17`, with how far it lagged the typical rank in all.
fn who_was_late(case: &Case, delays: &[&Delay]) -> (String, f64) {
    let mut lags = BTreeMap::<ProcessId, f64>::new();
    delays.iter().for_each(|it| *lags.entry(it.last).or_default() += seconds(it.lag.length()));
    let Some((&last, &lag)) = lags.iter().max_by(|a, b| a.1.total_cmp(b.1)) else {
        return ("the others to arrive".to_owned(), 0.0);
    };
    let who = match lag / lags.values().sum::<f64>() {
        ..MOST => return (format!("late ranks, most for {}", case.who(&[last])), lag),
        MOST..ALL => format!("late ranks, mostly {}", case.who(&[last])),
        _ => case.who(&[last]),
    };
    let held_by = case.timeline.held_by(delays.iter().copied().filter(|it| it.last == last));
    (who + &held_by.map(|it| format!(", which was {}", doing(case, &it))).unwrap_or_default(), lag)
}

/// What follows "was": `writing log.17`.
fn doing(case: &Case, doing: &Doing) -> String {
    let (name, call, on) = (case.name(doing.file), doing.outer.name(), case.on(doing.file));
    match doing.kind {
        Kind::Waiting if doing.call.is_collective() => {
            format!("waiting for another rank in an earlier collective{on}")
        }
        Kind::Waiting if doing.call.is_waiting() => format!("itself waiting in {call}"),
        _ if doing.is_in_collective() || doing.call.is_collective() => {
            match doing.outer.is_pseudo() {
                true => "still in an earlier collective".to_owned(),
                false => format!("still in an earlier {call}{on}"),
            }
        }
        Kind::Request | Kind::Buffered if doing.is_read() => format!("reading {name}"),
        Kind::Request | Kind::Buffered => format!("writing {name}"),
        Kind::Sync => format!("syncing {name}"),
        Kind::Lock => format!("waiting for a lock on {name}"),
        Kind::Metadata => format!("in metadata calls ({} of {name})", doing.call.name()),
        Kind::Compression => "compressing data".to_owned(),
        Kind::Text => "formatting or parsing text".to_owned(),
        Kind::Startup => "still starting up".to_owned(),
        Kind::NoCore => "waiting for a core".to_owned(),
        Kind::Tracer => "held up by iotrace itself".to_owned(),
        _ if doing.outer != Call::Unknown => format!("in {call}{on}"),
        _ => "computing, or in calls that are not traced".to_owned(),
    }
}
