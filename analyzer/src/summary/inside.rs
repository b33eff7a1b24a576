//! Adds what the MPI library did inside the collectives of the files on which it took longest.

use std::collections::{BTreeMap, BTreeSet};

use super::rounds::Rounds;
use crate::case::Case;
use crate::drivers::Setup;
use crate::lists::Lists;
use crate::model::{
    Call, Event, FileId, Inside, Layer, MpiFile, Nanos, Op, ProcessId, Rank, Row, Run, Sample,
    Scope, Sink, seconds,
};
use crate::report::{Exchange, LibraryWork, Report};
use crate::source::{Part, Sources, Work};
use crate::text;

/// Each takes a pass over one rank's calls.
const MOST_FILES: usize = 8;
/// A function with fewer samples, or a smaller share of them, may be hottest by chance.
const LEAST_SAMPLES: u32 = 4;
const LEAST_SHARE: f64 = 0.1;
/// Fewer samples are not split into parts.
const LEAST_TO_SPLIT: usize = 10;
/// A part below this share of the whole is left out of the sentence.
const WORTH_SAYING: f64 = 0.02;

/// Adds to a report whose files are there.
pub fn add(report: &mut Report, case: &Case) {
    let run = case.run;
    // The sums are those of the whole run.
    if run.filter().is_active() {
        return;
    }
    let opens = run.mpi_files.iter().grouped(|open| case.path(open.file));
    let files = report.files.iter_mut();
    let slow =
        files.filter_map(|it| it.detail.as_mut()?.collectives.as_mut().zip(opens.get(&it.path)));
    let mut slow = slow.most_first(|it| it.0.split.library);
    for (all, opens) in slow.iter_mut().take(MOST_FILES) {
        all.inside = library_work(case, opens, &all.aggregators);
    }
    report.collectives.inside = match &slow[..] {
        [] => None,
        [(only, _)] => only.inside.clone(),
        // Together they may have the samples that none has alone.
        [(slowest, _), ..] => {
            let opens = Vec::from_iter(slow.iter().flat_map(|(_, opens)| opens.iter().copied()));
            library_work(case, &opens, &slowest.aggregators)
        }
    };
}

fn library_work(case: &Case, opens: &[&MpiFile], aggregators: &[u32]) -> Option<LibraryWork> {
    let (run, sources) = (case.run, case.sources);
    let (mut each, mut total) = (BTreeMap::<ProcessId, Inside>::new(), Inside::default());
    for (process, sums) in opens.iter().flat_map(|open| &open.inside) {
        each.entry(*process).or_default().add(sums);
        total.add(sums);
    }
    let worked =
        |sums: &Inside| sums.time.saturating_sub(sums.waiting).saturating_sub(sums.meeting);
    let busiest = each.into_iter().max_by_key(|(_, sums)| worked(sums));
    let process = busiest.map(|it| it.0).or_else(|| run.by_rank(Rank(*aggregators.first()?)))?;
    let files = BTreeSet::from_iter(opens.iter().map(|open| open.file));
    let setup = Setup::of_open(run, opens.first()?);
    let piece = opens.iter().flat_map(|open| &open.views).map(|view| view.piece).max();
    let rounds = Rounds::new(setup.ompio_buffer(), piece.filter(|&piece| piece > 0));
    let mut calls = Calls { files, rounds, ..Calls::default() };
    run.stream(process, &mut calls);
    let series = case.timeline.collectives.series.iter();
    let series = series.filter(|it| calls.has(it.call, run.file_of(it.object)));
    // All that the ranks bring goes through an aggregator.
    let brought = series.fold(0, |sum: u64, it| sum.saturating_add(it.all.bytes));
    let exchanges = busiest.is_none() && setup.is_ompio() && setup.merges_collectives();
    let derived = calls.rounds.count().filter(|_| exchanges && brought > 0).zip(Some(brought));
    let exchange = busiest.map(|(_, own)| {
        let parts = [own.posting, own.waiting, own.meeting, own.datatypes, calls.outside];
        let rest = parts.into_iter().fold(own.time, Nanos::saturating_sub);
        // A call in which ROMIO exchanges nothing has no sums.
        let is_covered =
            own.calls == calls.count || own.time.abs_diff(calls.time) < calls.time / 100;
        Exchange {
            rounds: Some(own.rounds).filter(|&rounds| rounds > 0),
            bytes_sent: total.bytes_sent,
            posting: seconds(own.posting),
            waiting: seconds(own.waiting),
            meeting: seconds(own.meeting),
            datatypes: seconds(own.datatypes),
            own_code: is_covered.then(|| seconds(rest)),
        }
    });
    let samples = samples_of_library(run, sources, process, calls.spans);
    let shares = if exchange.is_none() { shares(sources, &samples) } else { Vec::new() };
    let mut work = LibraryWork {
        rank: run.rank_of(run.process(process))?.0,
        seconds: seconds(busiest.map_or(calls.time, |(_, own)| own.time)),
        exchange,
        derived,
        shares: shares.iter().map(|&(part, share)| (part.key(), share)).collect(),
        hottest: hottest(sources, &samples),
        sentence: String::new(),
    };
    let first = opens.iter().find(|open| calls.used.contains(&open.file)).or(opens.first())?;
    let used = calls.used.iter().chain(calls.used.is_empty().then_some(&first.file));
    let paths = Vec::from_iter(used.map(|&it| run.file(it).path.to_string()));
    let files = text::family(&Vec::from_iter(paths.iter().map(|it| (&it[..], None))), "file");
    work.sentence = sentence(&work, &shares, &files);
    (work.exchange.is_some() || derived.is_some() || work.hottest.is_some() || !shares.is_empty())
        .then_some(work)
}

/// One process's blocking collective reads and writes of some files.
#[derive(Default)]
struct Calls {
    files: BTreeSet<FileId>,
    /// Those of them on which it made any.
    used: BTreeSet<FileId>,
    count: u64,
    time: Nanos,
    /// Time in them that was not the library's: POSIX calls and the tracer's deliveries.
    outside: Nanos,
    /// The thread, start and end of those that were kept.
    spans: Vec<(u32, Nanos, Nanos)>,
    rounds: Rounds,
}

impl Calls {
    fn has(&self, call: Call, file: Option<FileId>) -> bool {
        let transfers = matches!(call.op(), Op::Read | Op::Write);
        call.is_collective()
            && !call.is_span()
            && transfers
            && file.is_some_and(|file| self.files.contains(&file))
    }

    fn add(&mut self, call: Call, file: Option<FileId>, is_inside: bool, count: u64, time: Nanos) {
        if self.has(call, file) {
            self.used.extend(file);
            (self.count, self.time) =
                (self.count.saturating_add(count), self.time.saturating_add(time));
        } else if is_inside && (call.layer() == Layer::Posix || call == Call::Delivery) {
            self.outside = self.outside.saturating_add(time);
        }
    }
}

impl Sink for Calls {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let is_inside = inside.last().is_some_and(|scope| self.has(scope.call, scope.file));
        self.add(event.call, event.file, is_inside, 1, event.duration());
        if self.has(event.call, event.file) {
            self.spans.push((event.thread, event.start, event.end));
            self.rounds.collective(event);
        } else if is_inside {
            self.rounds.beneath(event);
        }
    }

    fn row(&mut self, row: &Row) {
        let is_inside = row.parent.is_some_and(|parent| self.has(parent, row.file));
        self.rounds.is_partial |= self.has(row.call, row.file);
        self.add(row.call, row.file, is_inside, row.count, row.busy);
    }
}

/// The samples in MPI's code during the calls.
fn samples_of_library(
    run: &Run,
    sources: &Sources,
    process: ProcessId,
    mut spans: Vec<(u32, Nanos, Nanos)>,
) -> Vec<Sample> {
    spans.sort_unstable();
    let mut samples = run.profile(process).samples;
    samples.retain(|sample| {
        let after = spans
            .partition_point(|&(thread, start, _)| (thread, start) <= (sample.thread, sample.at));
        let call = spans[..after].last();
        call.is_some_and(|&(thread, _, end)| thread == sample.thread && sample.at <= end)
            && sources.cached_code(sample.stack).work == Work::Mpi
    });
    samples
}

fn weight(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.weight as f64).sum::<f64>().max(1.0)
}

fn hottest(sources: &Sources, samples: &[Sample]) -> Option<(String, f64)> {
    let mut functions = BTreeMap::<&str, (Nanos, u32)>::new();
    for sample in samples {
        // In a stripped library the only name may be that of the call itself.
        let name = sources.cached_code(sample.stack).function.as_deref();
        if let Some(name) = name.filter(|name| !name.contains("MPI_File_")) {
            let (weight, count) = functions.entry(name).or_default();
            (*weight, *count) = (weight.saturating_add(sample.weight), *count + 1);
        }
    }
    let (name, (own, count)) = functions.into_iter().max_by_key(|&(_, (weight, _))| weight)?;
    let share = own as f64 / weight(samples);
    (count >= LEAST_SAMPLES && share >= LEAST_SHARE).then(|| (name.to_owned(), share))
}

/// Empty unless the samples are OMPIO's, and enough.
fn shares(sources: &Sources, samples: &[Sample]) -> Vec<(Part, f64)> {
    let (mut parts, mut count, whole) = (BTreeMap::<Part, f64>::new(), 0, weight(samples));
    for sample in samples {
        if let Some(part) = sources.part_of_ompio(sample.stack) {
            *parts.entry(part).or_default() += sample.weight as f64 / whole;
            count += 1;
        }
    }
    parts.into_iter().filter(|_| count >= LEAST_TO_SPLIT).collect()
}

/// The parts that are worth saying, the largest first.
fn listed(parts: &[(Part, f64)], whole: f64, amount: fn(f64) -> String) -> Option<String> {
    let parts = parts.iter().filter(|it| it.1 > WORTH_SAYING * whole).most_first(|it| it.1);
    let said = parts.iter().map(|(part, it)| format!("{} {}", amount(*it), part.words()));
    (!parts.is_empty()).then(|| Vec::from_iter(said).join(", "))
}

fn sentence(work: &LibraryWork, shares: &[(Part, f64)], file: &str) -> String {
    let time = text::seconds(work.seconds);
    let mut words =
        format!("Rank {} spent {time} in collective reads and writes of {file}.", work.rank);
    if let Some(exchange) = work.exchange {
        let parts = [
            (Part::OwnCode, exchange.own_code.unwrap_or(0.0)),
            (Part::Datatypes, exchange.datatypes),
            (Part::Posting, exchange.posting),
            (Part::Waiting, exchange.waiting),
            (Part::Meeting, exchange.meeting),
        ];
        if let Some(parts) = listed(&parts, work.seconds, text::seconds) {
            words += &format!(" Of that, ROMIO spent {parts}.");
        }
        if exchange.bytes_sent > 0 {
            let rounds = exchange.rounds.map(|it| format!(" in {}", text::plural(it, "round")));
            let (bytes, rounds) = (text::bytes(exchange.bytes_sent), rounds.unwrap_or_default());
            words += &format!(" The ranks exchanged {bytes}{rounds}.");
        }
    }
    if let Some((rounds, bytes)) = work.derived {
        let (bytes, rounds) = (text::bytes(bytes), text::plural(rounds, "round"));
        words += &format!(
            " As derived from its POSIX calls, the ranks exchanged about {bytes} in {rounds}."
        );
    }
    if let Some(parts) = listed(shares, 1.0, text::percent) {
        words += &format!(" Going by samples, OMPIO spent {parts}.");
    }
    if let Some((function, share)) = &work.hottest {
        words += &format!(
            " The library's hottest function was {function}, with {} of its samples.",
            text::percent(*share)
        );
    }
    words
}
