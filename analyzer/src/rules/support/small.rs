//! What the rules on small requests share: who interleaves, and what merging saves.

use std::collections::{BTreeMap, BTreeSet};

use super::blame::Storm;
use super::case::Case;
use super::{larger, merging, share, words};
use crate::analysis::Span;
use crate::analysis::calls::Route;
use crate::analysis::timeline::{Activity, Family, Kind};
use crate::analysis::usage::Amount;
use crate::model::{Bytes, Call, FileId, Op, ProcessId};
use crate::report::{self, Direction};
use crate::rules::weigh::{Cure, Pool, Saving, Story};
use crate::text;

/// Below a disk sector, the number of calls is the problem whatever their pattern.
const SECTOR: Bytes = 512;

/// The families of files in which several ranks jump around the same range, outside collectives.
pub fn interleaved(case: &Case, is_write: bool) -> BTreeSet<Family> {
    let direction = if is_write { Direction::Write } else { Direction::Read };
    let mut files: BTreeMap<FileId, (Vec<Span>, i128)> = BTreeMap::new();
    for (_, usage) in
        case.usages().filter(|(_, usage)| case.run.process(usage.process).rank.is_some())
    {
        let (Some(file), flow) = (usage.file, usage.flow(direction)) else { continue };
        let (extents, balance) = files.entry(file).or_default();
        // A job that does its bulk through collectives has nothing to learn from being told to.
        if usage.route == Route::Collective {
            *balance -= i128::from(flow.mpi.bytes);
        } else {
            *balance += i128::from(flow.small.bytes);
            extents.extend((flow.jumps > flow.small.calls / 2).then_some(flow.extent));
        }
    }
    files.retain(|_, (extents, balance)| {
        extents.sort_unstable();
        *balance > 0 && extents.windows(2).any(|pair| pair[1].start < pair[0].end)
    });
    files.into_keys().map(|file| case.timeline().families[file.index()]).collect()
}

/// What the calls at one layer moved in a file, on all ranks.
fn at_layer(case: &Case, file: Option<FileId>, layer: report::Layer, is_write: bool) -> Amount {
    let totals =
        file.map(|file| case.analysis.files[file.index()].layer(layer)).unwrap_or_default();
    let (calls, bytes) = if is_write {
        (totals.writes, totals.bytes_written)
    } else {
        (totals.reads, totals.bytes_read)
    };
    Amount { calls, bytes, nanos: 0 }
}

/// The program's own calls are large enough, and their pattern is all that is wrong.
pub fn only_pattern_is_wrong(case: &Case, interleaved: &BTreeSet<Family>, it: &Activity) -> bool {
    let above = at_layer(case, it.doing.file, report::Layer::MpiIo, it.doing.is_write());
    !it.doing.is_in_collective()
        && interleaved.contains(&case.family_of(it))
        && it.amount.mean_size().max(above.mean_size()) >= SECTOR
}

/// Merges the requests that are `wanted`. Their seeks go too, MPI's lock and unlock around
/// each, and the libraries' work on each.
/// `interleaved` has the files in which only MPI can merge them.
pub fn merge(
    case: &Case,
    interleaved: &[BTreeSet<Family>; 2],
    wanted: impl Fn(&Activity) -> bool,
) -> Cure {
    let mut cure = Cure::default();
    let mut merged: BTreeMap<(ProcessId, Family), BTreeMap<Call, f64>> = BTreeMap::new();
    let mut ways = BTreeMap::new();
    for (at, it) in case.of_kind(Kind::Request) {
        let fixed = f64::from(case.prices()[at][Pool::Fixed as usize]);
        if fixed > 0.0 && !case.is_synchronous(it) && wanted(it) {
            // Where MPI joins the pieces, its work on each takes the request's place.
            let is_piece = it.doing.mpi_call.is_some() && case.view(it.doing.file).is_some()
                || interleaved[usize::from(it.doing.is_write())].contains(&case.family_of(it));
            let key = (case.family_of(it), it.doing.mpi_call, it.doing.size_class, it.doing.pace);
            let saves = is_piece
                .then(|| {
                    *ways.entry(key).or_insert_with(|| merging::of(case, it).map(|it| it.saves))
                })
                .flatten();
            cure.cut(at, Pool::Fixed, saves.unwrap_or(1.0));
            // Beneath a view, the libraries above MPI still go through every piece.
            let served = it
                .doing
                .mpi_call
                .filter(|_| saves.is_some() && case.view(it.doing.file).is_some())
                .unwrap_or(it.doing.outer);
            let calls = merged.entry((it.process, case.family_of(it))).or_default();
            *calls.entry(served).or_default() += fixed * it.amount.calls as f64;
        }
    }
    for (at, it) in
        case.activities().filter(|(_, it)| !case.is_summed(it) || it.doing.kind == Kind::Metadata)
    {
        let Some(calls) = merged.get(&(it.process, case.family_of(it))) else { continue };
        let beneath = calls.get(&it.doing.outer).or(calls.get(&it.doing.call)).unwrap_or(&0.0);
        match it.doing.kind {
            Kind::Metadata if it.doing.call.op() == Op::Seek => cure.cut(at, Pool::Fixed, 1.0),
            // Waiting for another's lock is a cause of its own.
            Kind::Lock if it.doing.mpi_call.is_some() => {
                let beneath =
                    it.doing.mpi_call.and_then(|call| calls.get(&call)).unwrap_or(beneath);
                cure.cut(at, Pool::Plain, share(2.0 * beneath, it.amount.calls as f64))
            }
            Kind::Library => cure.cut_excess(at, share(*beneath, it.amount.calls as f64)),
            _ => {}
        }
    }
    cure
}

/// The cure for small writes, and for small reads.
pub fn storm(case: &Case, is_write: bool) -> Cure {
    let mut both = [BTreeSet::new(), BTreeSet::new()];
    both[usize::from(is_write)] = interleaved(case, is_write);
    merge(case, &both, |it| {
        it.doing.is_write() == is_write
            && !only_pattern_is_wrong(case, &both[usize::from(is_write)], it)
    })
}

pub fn requests<'a>(case: &'a Case, saving: &Saving<'a>) -> Storm<'a> {
    Storm::of(case, &saving.only(|it| it.kind == Kind::Request))
}

pub fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let storm = requests(case, saving);
    let requests = &storm.calls;
    let (worst, own) = (requests.worst()?, requests.of_worst_process());
    let (is_write, amount, file) = (worst.doing.is_write(), own.amount(), worst.doing.file);
    let (way, to) = (words::way(is_write), if is_write { "to" } else { "from" });
    let mut evidence = vec![format!(
        "{} spent {} in {} {to} {}, {}: {} each, at {}.",
        own.subject(case),
        words::time(amount.nanos),
        text::plural(amount.calls, &format!("small {way}")),
        own.files(case),
        words::when(own.span()),
        words::time(amount.nanos / amount.calls.max(1)),
        text::rate(amount.rate()),
    )];
    let large = case.storage().pace(case, worst);
    evidence.extend(
        large.map(|pace| format!("Large {way}s in this run reached {}.", text::rate(1e9 / pace))),
    );
    let (above, beneath) =
        (program_calls(case, worst), at_layer(case, file, report::Layer::Posix, is_write));
    if above.calls > 0 && beneath.calls > 2 * above.calls && worst.doing.outer != worst.doing.call {
        let (calls, size) = (text::plural(above.calls, "call"), text::bytes(above.mean_size()));
        evidence.push(format!("The libraries made them out of the program's {calls} of {size}."));
    }
    let is_interleaved = !worst.doing.is_in_collective()
        && interleaved(case, is_write).contains(&case.family_of(worst));
    evidence.extend(is_interleaved.then(|| {
        "The ranks' requests interleave in the file, so no rank can join its own.".into()
    }));
    let is_direct = file.is_some_and(|file| case.run.file(file).opened.direct);
    let mut advice = larger::advice(case, worst, is_interleaved);
    if is_direct {
        evidence.push(
            "The file was opened with O_DIRECT, so each request waits for the device.".into(),
        );
        advice.change += " Or open the file without O_DIRECT, so that the cache joins them, and sync it where it must be on the device.";
    }
    Some(Story {
        summary: format!(
            "{} made {} of {} {to} {}.",
            storm.subject(case),
            text::plural(requests.amount().calls, way),
            requests.size(),
            requests.files(case),
        ),
        evidence,
        advice,
        culprits: Some(storm.culprits.clone()),
        ..Story::default()
    })
}

/// The reads or writes that the program itself made on an activity's file.
pub fn program_calls(case: &Case, it: &Activity) -> Amount {
    if it.doing.outer.op() == Op::Other {
        // A wait carries what was posted before it.
        let layer = crate::analysis::calls::layer_of(it.doing.outer).unwrap_or_default();
        return at_layer(case, it.doing.file, layer, it.doing.is_write());
    }
    let is_own = |other: &&Activity| {
        (other.doing.call, other.doing.file) == (it.doing.outer, it.doing.file)
            && !matches!(other.doing.kind, Kind::PeerIo | Kind::Compression)
    };
    case.activities().map(|it| it.1).filter(is_own).map(|other| other.amount).sum()
}

/// Whether the program already reads or writes the file, as an activity does, through collectives.
pub fn uses_collectives(case: &Case, it: &Activity, is_write: bool) -> bool {
    let is_like = |other: &Activity| {
        other.doing.file == it.doing.file
            && other.doing.is_write() == is_write
            && other.amount.bytes > 0
    };
    let counted = |tally: &crate::model::counters::Tally| {
        if is_write { tally.write.collective } else { tally.read.collective }
    };
    case.activities().any(|(_, other)| other.doing.is_in_collective() && is_like(other))
        || case
            .run
            .counters
            .tallies
            .iter()
            .any(|tally| Some(tally.file) == it.doing.file && counted(tally) > 0)
}
