//! What the rules on small requests share: who makes many, what they cost, and who interleaves.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::ledger::{Ledger, Pool};
use super::loss::{Loss, Worst};
use super::verdict::Draft;
use super::{share, words};
use crate::analysis::Span;
use crate::analysis::calls::Route;
use crate::analysis::usage::{Flow, Usage};
use crate::model::{Bytes, FileId};
use crate::report::{Direction, Layer};
use crate::text;

/// Small requests of one process that make a storm.
pub const MANY: u64 = 50;
/// Below a disk sector, the number of calls is the problem whatever their pattern.
const SECTOR: Bytes = 512;
/// Smaller pieces of a view cost a library more to merge than merging saves.
const FINE_PIECE: Bytes = 4096;
/// Even where crowding made large requests slow, one takes less than its fixed cost to move this.
const ALWAYS_SMALL: f64 = 16384.0;
/// With no large requests to compare with, a request is taken to cost as much as moving this.
pub const FIXED_COST: f64 = 32768.0;

/// The small requests of a run in one direction.
pub struct Small<'a> {
    direction: Direction,
    large_rate: Option<f64>,
    /// Those of processes that make many.
    pub usages: Vec<(usize, &'a Usage)>,
    /// Files in which several ranks jump around the same range, outside collectives.
    interleaved: BTreeSet<FileId>,
}

impl<'a> Small<'a> {
    pub fn of(case: &Case<'a>, direction: Direction) -> Self {
        let calls = |usage: &Usage| usage.flow(direction).small.calls;
        let many = case
            .usages_by_process()
            .filter(|own| own.iter().map(|(_, usage)| calls(usage)).sum::<u64>() >= MANY);
        let usages: Vec<_> = many.flatten().filter(|(_, usage)| calls(usage) > 0).collect();
        let interleaved = interleaved(case, direction, &usages);
        Self { direction, large_rate: case.large_rate(direction), usages, interleaved }
    }

    pub fn is_interleaved(&self, usage: &Usage) -> bool {
        usage.route != Route::Collective
            && usage.file.is_some_and(|file| self.interleaved.contains(&file))
    }

    /// The program's own requests are large enough, and the pattern is all that is wrong.
    pub fn only_pattern_is_wrong(&self, usage: &Usage) -> bool {
        let flow = usage.flow(self.direction);
        self.is_interleaved(usage) && flow.small.mean_size().max(flow.mpi.mean_size()) >= SECTOR
    }

    /// Claims a usage's small requests, and returns the seconds that large ones would save.
    pub fn claim(&self, ledger: &mut Ledger, at: usize, usage: &Usage) -> f64 {
        let small = usage.flow(self.direction).small;
        let needed = match self.large_rate {
            Some(rate) => share(small.rate(), rate).min(small.mean_size() as f64 / ALWAYS_SMALL),
            None => share(small.mean_size() as f64, small.mean_size() as f64 + FIXED_COST),
        };
        let seeks = ledger.claim(at, Pool::Metadata, usage.seek_nanos);
        ledger.claim(at, Pool::of(self.direction), small.nanos) * (1.0 - needed) + seeks
    }
}

fn interleaved(case: &Case, direction: Direction, usages: &[(usize, &Usage)]) -> BTreeSet<FileId> {
    let mut extents: BTreeMap<FileId, Vec<Span>> = BTreeMap::new();
    for (_, usage) in usages {
        let flow = usage.flow(direction);
        let jumps = usage.route != Route::Collective && flow.jumps > flow.small.calls / 2;
        if let Some(file) =
            usage.file.filter(|_| jumps && case.run.process(usage.process).rank.is_some())
        {
            extents.entry(file).or_default().push(flow.extent);
        }
    }
    // A job that does its bulk through collectives has nothing to learn from being told to use them.
    let mut balance: BTreeMap<FileId, i128> = BTreeMap::new();
    for (_, usage) in case.usages() {
        let (Some(file), flow) = (usage.file, usage.flow(direction)) else { continue };
        let collective = usage.route == Route::Collective;
        *balance.entry(file).or_default() +=
            if collective { -i128::from(flow.mpi.bytes) } else { flow.small.bytes.into() };
    }
    extents.retain(|file, extents| {
        extents.sort_unstable();
        balance[file] > 0 && extents.windows(2).any(|pair| pair[1].start < pair[0].end)
    });
    extents.into_keys().collect()
}

/// How many small requests `flows` have, and their commonest size if there is one, else the mean.
pub fn count_and_size<'a>(flows: impl Iterator<Item = &'a Flow>) -> (u64, String) {
    let mut all = Flow::default();
    flows.for_each(|flow| all.merge(flow));
    let size = if all.usual.lead > all.small.calls / 2 {
        text::bytes(all.usual.leader)
    } else {
        format!("about {}", text::bytes(all.small.mean_size()))
    };
    (all.small.calls, size)
}

/// The rule for small writes, and for small reads.
pub fn storm(case: &Case, ledger: &mut Ledger, direction: Direction) -> Option<Draft> {
    let small = Small::of(case, direction);
    let (mut loss, mut worst, mut flows) = (Loss::default(), Worst::default(), Vec::new());
    for &(at, usage) in small.usages.iter().filter(|(_, usage)| !small.only_pattern_is_wrong(usage))
    {
        let flow = usage.flow(direction);
        let calls_above: u64 = usage.flows.iter().map(|flow| flow.mpi.calls).sum();
        // Fewer calls also save the library's work on each.
        let library = usage.library_nanos() as f64
            * share(flow.mpi.calls.min(flow.small.calls) as f64, calls_above as f64);
        let lost = small.claim(ledger, at, usage) + ledger.claim(at, Pool::Library, library as u64);
        loss.add(usage.process, usage.file, flow.small_span, lost);
        worst.offer(usage, lost);
        flows.extend((lost > 0.0).then_some((usage.process, flow)));
    }
    let worst = worst.get()?;
    let (flow, way) = (worst.flow(direction), direction.name());
    let (who, files) = (loss.subject(case), loss.files(case));
    let (calls, size) = count_and_size(loss.of_culprits(flows));
    let to = if direction == Direction::Read { "from" } else { "to" };
    let mut evidence = vec![format!(
        "{} spent {} in {} {to} {}, {}: {} each, at {}.",
        case.subject(&[worst.process]),
        words::time(flow.small.nanos),
        text::plural(flow.small.calls, &format!("small {way}")),
        case.name(worst.file),
        words::when(flow.small_span),
        words::time(flow.small.nanos / flow.small.calls),
        text::rate(flow.small.rate()),
    )];
    evidence.extend(
        small
            .large_rate
            .map(|rate| format!("Large {way}s in this run reached {}.", text::rate(rate))),
    );
    if flow.mpi.calls > 0 && flow.small.calls > 2 * flow.mpi.calls {
        let (above, size) =
            (text::plural(flow.mpi.calls, "MPI-IO call"), text::bytes(flow.mpi.mean_size()));
        evidence.push(format!("The MPI library made them out of {above} of {size}."));
    }
    if small.is_interleaved(worst) {
        evidence.push(
            "The ranks' requests interleave in the file, so no rank can join its own.".into(),
        );
    }
    Some(Draft {
        summary: format!("{who} made {} of {size} {to} {files}.", text::plural(calls, way)),
        evidence,
        advice: advice(case, &small, worst),
        layer: Some(if flow.flushes > flow.small.calls / 2 { Layer::Stdio } else { Layer::Posix }),
        loss,
        ..Draft::default()
    })
}

fn advice(case: &Case, small: &Small, usage: &Usage) -> String {
    let (flow, way) = (usage.flow(small.direction), small.direction.name());
    if flow.flushes > flow.small.calls / 2 {
        "Let the stream buffer: drop the fflush (or std::endl) after each record, or give an unbuffered stream a buffer with setvbuf.".into()
    } else if usage.route == Route::Collective
        && case.view(usage.file).is_some_and(|view| view.piece < FINE_PIECE)
    {
        // Forcing aggregation would only move the cost of each piece into the library.
        "The file view cuts the collective calls into these pieces. Lay the file out so that a rank's pieces are 64 KiB or more.".into()
    } else if usage.route == Route::Collective && flow.small.calls > flow.mpi.calls {
        format!(
            "The collective calls did not merge the ranks' pieces: {}.",
            case.how_to_aggregate(usage.file, way)
        )
    } else if small.is_interleaved(usage) {
        use_collectives(way)
    } else if flow.mpi.calls > 0 && flow.small.calls > 2 * flow.mpi.calls {
        "Each call is cut up by the file view. Lay the file out so that a rank's data is contiguous.".into()
    } else if small.direction == Direction::Read {
        "Read 1 MiB or more at a time and take the records from memory.".into()
    } else {
        "Gather the records in memory and write 1 MiB or more at a time.".into()
    }
}

pub fn use_collectives(way: &str) -> String {
    format!(
        "Describe all of a rank's pieces with MPI_File_set_view and {way} them in one MPI_File_{way}_all, so that the library merges them."
    )
}
