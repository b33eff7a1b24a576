//! Warns of writes by two ranks to the same bytes, with nothing to order them.
//!
//! A write's *window* reaches from the rank's last call that could have waited for another rank
//! (a collective, message, lock, open and so on) to its next such call. If something orders two
//! writes, the first one's window has ended before the second one's begins.
//!
//! ```text
//!          ordered                                   not ordered
//! rank 0   (-- write --) send                        barrier (-- write ------) close
//! rank 1            receive... (-- write --)         barrier (------- write --) close
//! ```
//!
//! Two windows that begin at the same collective are not ordered, however far apart they lie in time.
//! What happens inside a collective is not seen, so nothing orders two writes in the same one.
//!
//! The lock that MPI takes around a sieve orders it only against writes that are locked too. Any
//! other may fall between the sieve's read and its write, and be undone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Analysis;
use crate::drivers::{Lever, Setup};
use crate::model::Span;
use crate::model::{
    Bytes, Call, Event, FileId, Layer, Nanos, Object, Op, ProcessId, Row, Run, Scope, Sink, seconds,
};
use crate::report::{self, OVERLAP};
use crate::tables::totals::FileTotals;
use crate::text;

/// Past the first two, ranks are looked at until they hold this many events. Overlaps come from a
/// program's logic, which neighbours share, so a large run does not pay for a further pass.
const EVENTS: u64 = 4_000_000;
/// Those ranks' first writes are kept, up to this many in all.
const WRITES: u64 = 400_000;
/// A rank's calls that may order writes count as one long call past this many.
const ORDERINGS: usize = 1 << 18;
/// Files past this many are only counted.
const NAMED: usize = 3;
/// Elsewhere one path may name another file on each host.
const SHARED: [&str; 11] = [
    "afs", "beegfs", "ceph", "cifs", "gpfs", "lustre", "nfs", "orangefs", "panfs", "smb2", "wekafs",
];

#[derive(Clone, Copy)]
struct Write {
    process: ProcessId,
    file: FileId,
    offset: Bytes,
    end: Bytes,
    at: Nanos,
    window: Span,
    /// From the read that it writes back, or else its own start, to its end.
    busy: Span,
    place: Option<Place>,
    lock: Lock,
    /// The MPI library had read the file in the same call.
    sieved: bool,
}

/// A point of the program that all ranks of a collective have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    In(Object, u64),
    After(Object, u64),
}

/// Who may have locked the range of a write.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lock {
    Nobody,
    Program,
    Mpi,
}

/// The first two writes that clash in a file, and how many pairs do.
struct Clash {
    pair: [Write; 2],
    count: u64,
}

pub fn warnings(run: &Run, analysis: &Analysis) -> Vec<String> {
    let has_writers =
        |file: &FileTotals| file.ranks > 1 && file.layer(report::Layer::Posix).writes > 1;
    let shared: Vec<bool> = analysis.files.iter().map(has_writers).collect();
    if !run.knows.between_calls || !shared.contains(&true) {
        return Vec::new();
    }
    let mut writes = gather(run, &shared);
    let place = |write: &Write| {
        let system = run.file(write.file).file_system.as_ref();
        let everywhere = system.is_some_and(|system| SHARED.contains(&&*system.name));
        (write.file, (!everywhere).then(|| run.process(write.process).host))
    };
    writes.par_sort_by_cached_key(|write| (place(write), write.window.start, write.lock, write.at));
    let files = writes.par_chunk_by_mut(|a, b| place(a) == place(b));
    let in_file = |writes: &mut [Write]| {
        clash(run, writes).or_else(|| {
            // A rank's own sieve hides its unlocked writes from one side, so look from the other too.
            writes.iter().find(|write| write.lock == Lock::Mpi)?;
            writes.sort_by_key(|write| (write.window.start, Reverse(write.lock), write.at));
            clash(run, writes)
        })
    };
    let mut clashes: Vec<Clash> = files.filter_map(in_file).collect();
    clashes.dedup_by_key(|clash| clash.pair[0].file);

    let mut all: Vec<_> =
        clashes.iter().take(NAMED).map(|clash| describe(run, analysis, clash)).collect();
    if let Some(more @ 1..) = clashes.len().checked_sub(NAMED) {
        all.push(format!("Writes overlap likewise in {}.", text::plural(more as u64, "more file")));
    }
    all
}

fn gather(run: &Run, shared: &[bool]) -> Vec<Write> {
    let (mut chosen, mut events) = (Vec::new(), 0);
    for id in run.process_ids().filter(|&id| run.keeps_process(id)) {
        let process = run.process(id);
        if run.rank_of(process).is_some() && (chosen.len() < 2 || events + process.events <= EVENTS)
        {
            chosen.push(id);
            events += process.events;
        }
    }
    let of_process = |&process: &ProcessId| {
        let share = run.process(process).events as f64 / events.max(1) as f64;
        let room = (share * WRITES as f64).ceil() as usize;
        let mut writer = Writer { run, shared, process, room, seen: Seen::default() };
        run.stream_unfiltered(process, &mut writer);
        writer.finish()
    };
    chosen.par_iter().flat_map_iter(of_process).collect()
}

/// Compares each write with the one before it on the same bytes. They come in order of window.
fn clash(run: &Run, writes: &[Write]) -> Option<Clash> {
    let mut latest: BTreeMap<Bytes, (Bytes, &Write)> = BTreeMap::new();
    let mut found: Option<Clash> = None;
    for write in writes {
        while let Some((&start, &(end, before))) = latest.range(..write.end).next_back()
            && end > write.offset
        {
            if are_unordered(run, before, write) {
                found.get_or_insert(Clash { pair: [*before, *write], count: 0 }).count += 1;
            }
            latest.remove(&start);
            let outside = [(start, write.offset), (write.end, end)];
            let outside = outside.into_iter().filter(|(from, to)| from < to);
            latest.extend(outside.map(|(from, to)| (from, (to, before))));
        }
        latest.insert(write.offset, (write.end, write));
    }
    found
}

fn are_unordered(run: &Run, a: &Write, b: &Write) -> bool {
    let (one, other) = (run.process(a.process), run.process(b.process));
    let doubt = if one.host == other.host { Some(0) } else { run.clock_uncertainty };
    let meet = |a: Span, b: Span| {
        doubt.is_some_and(|doubt| {
            a.end > b.start.saturating_add(doubt) && b.end > a.start.saturating_add(doubt)
        })
    };
    run.rank_of(one) != run.rank_of(other)
        && match (a.lock.min(b.lock), a.lock.max(b.lock)) {
            // They can meet only where locks do not hold across hosts.
            (Lock::Program | Lock::Mpi, Lock::Mpi) => meet(a.busy, b.busy),
            _ => meet(a.window, b.window) || a.place.is_some() && a.place == b.place,
        }
}

fn describe(run: &Run, analysis: &Analysis, Clash { pair: [a, b], count }: &Clash) -> String {
    let mut ranks = [a, b].map(|it| run.rank_of(run.process(it.process)).map_or(0, |rank| rank.0));
    ranks.sort_unstable();
    let ([one, other], path) = (ranks, &run.file(a.file).path);
    let offset = a.offset.max(b.offset);
    let (length, offset) = (text::bytes(a.end.min(b.end) - offset), text::count(offset));
    let at = text::instant(seconds(a.at.max(b.at)));
    let times = match count {
        1 => String::new(),
        _ => format!(" at least {} times", text::count(*count)),
    };
    let setup = Setup::of(run, Some(a.file));
    let (alone, no_sieving) =
        (Lever::NoAggregation { write: true }, Lever::NoSieving { write: true });
    // ROMIO's aggregators take no lock, and write holes back whatever its hint on sieving says.
    let by_aggregator =
        |it: &Write| it.sieved && it.lock != Lock::Mpi && matches!(it.place, Some(Place::In(..)));
    let cures: &[&[Lever]] = match !setup.is_ompio() && (by_aggregator(a) || by_aggregator(b)) {
        true => &[&[alone, no_sieving], &[alone]],
        false => &[&[no_sieving]],
    };
    let offer = cures.iter().find_map(|levers| setup.offer(levers, &analysis.writers));
    let advice = match (a.sieved || b.sieved).then_some(offer) {
        Some(offer) => format!(
            "The MPI library read the bytes around its own and wrote them back (data sieving), \
             which can undo the other rank's write. Check the file, and {}",
            offer.map_or("put a barrier between the two writes.".into(), |offer| {
                format!("turn that off: {offer}")
            })
        ),
        None => "Unless both wrote the same values, what the file holds there is left to chance. \
                 Give each rank bytes of its own, or order the writes."
            .into(),
    };
    format!(
        "{OVERLAP}{path} overlap{times}, and no call in the trace orders them: at {at}, \
         ranks {one} and {other} both wrote {length} at offset {offset}. {advice}"
    )
}

/// Picks out one rank's writes to shared files, and the calls that may order them.
struct Writer<'a> {
    run: &'a Run,
    shared: &'a [bool],
    process: ProcessId,
    room: usize,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    writes: Vec<Write>,
    /// Each with the place that follows it, if it is a collective.
    orderings: Vec<(Span, Option<Place>)>,
    /// The position of an inherited descriptor is shared with other processes, so it is not known.
    opened: FxHashSet<FileId>,
    /// When MPI last locked each file that it was writing.
    mpi_locks: FxHashMap<FileId, Nanos>,
    /// The files on which the program has taken a record lock.
    own_locks: FxHashSet<FileId>,
    last_read: Nanos,
    /// From when on it took locks that are known only as sums.
    summed_locks: Span,
}

/// Whether another rank can tell that this call was made, or be waited for in it.
fn may_order(call: Call) -> bool {
    let by_file = matches!(call.op(), Op::Open | Op::Close | Op::Stat | Op::Lock | Op::Namespace);
    by_file || call.layer() == Layer::Mpi || call.is_collective() || call.is_waiting()
}

/// HDF5 and PnetCDF write metadata and fill values in calls that have none of the program's data.
fn is_libraries_own(scope: &Scope) -> bool {
    matches!(scope.call.layer(), Layer::Hdf5 | Layer::Pnetcdf)
        && scope.call.op() != Op::Write
        && !matches!(scope.call, Call::NcWait | Call::NcWaitAll)
}

impl Seen {
    fn order(&mut self, span: Span, after: Option<Place>) {
        match self.orderings.get_mut(ORDERINGS) {
            Some((rest, place)) => {
                rest.join(span);
                *place = None;
            }
            None => self.orderings.push((span, after)),
        }
    }
}

impl Sink for Writer<'_> {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let (seen, time) = (&mut self.seen, Span::new(event.start, event.end));
        let mpi = inside.iter().rfind(|scope| scope.call.layer() == Layer::MpiIo);
        let locked = event.file.filter(|_| event.call == Call::RecordLock);
        if let Some(file) = locked.filter(|&file| mpi.is_some_and(|it| it.file == Some(file))) {
            seen.mpi_locks.insert(file, event.start);
        } else if may_order(event.call) {
            seen.own_locks.extend(locked);
            let is_meeting = event.call.is_collective()
                && event.aux != 0
                && !event.call.is_span()
                && !event.call.is_pseudo();
            seen.order(time, is_meeting.then_some(Place::After(event.object, event.aux)));
        }
        let Some(file) = event.file.filter(|file| self.shared[file.index()]) else { return };
        match (event.call.layer(), event.call.op(), event.offset) {
            (Layer::Posix, Op::Open, _) => drop(seen.opened.insert(file)),
            (Layer::Posix, Op::Read, _) => seen.last_read = event.start,
            (Layer::Posix, Op::Write, Some(offset)) if event.error == 0 && event.bytes > 0 => {
                let by_position = matches!(event.call, Call::Write | Call::Writev | Call::CopyTo);
                if seen.writes.len() == self.room
                    || (by_position && !seen.opened.contains(&file))
                    || inside.iter().any(is_libraries_own)
                    || !self.run.keeps_call(Some(file), event.start)
                {
                    return;
                }
                let in_call = |at: &Nanos| mpi.is_some_and(|scope| *at >= scope.start);
                let read = Some(seen.last_read).filter(in_call);
                let lock = match seen.mpi_locks.get(&file) {
                    Some(at) if in_call(at) => Lock::Mpi,
                    _ if seen.own_locks.contains(&file) => Lock::Program,
                    _ => Lock::Nobody,
                };
                let collective = mpi.filter(|scope| scope.call.is_collective());
                // A call that never returned, or that was summed, is in no event of its own.
                if let Some(collective) = collective {
                    seen.order(Span::new(collective.start, event.end), None);
                }
                seen.writes.push(Write {
                    process: self.process,
                    file,
                    offset,
                    end: offset.saturating_add(event.bytes),
                    at: event.start,
                    window: time,
                    busy: Span::new(read.unwrap_or(event.start), event.end),
                    place: collective.map(|scope| Place::In(scope.object, scope.aux)),
                    lock,
                    sieved: read.is_some(),
                });
            }
            _ => {}
        }
    }

    fn row(&mut self, row: &Row) {
        if may_order(row.call) {
            self.seen.order(Span::new(row.first, row.last), None);
        }
        if row.call.op() == Op::Lock {
            self.seen.summed_locks.join(Span::new(row.first, row.last));
        }
    }
}

impl Writer<'_> {
    /// Its writes, each with its window.
    fn finish(self) -> Vec<Write> {
        let Seen { mut writes, mut orderings, summed_locks, .. } = self.seen;
        let process = self.run.process(self.process);
        // Without MPI, processes meet in ways that are not traced.
        if process.rank.is_none() || process.lacks_calls() {
            orderings.push((Span::new(0, Nanos::MAX), None));
        }
        orderings.sort_unstable_by_key(|it| it.0);
        orderings.dedup_by(|later, earlier| {
            let touch = later.0.start <= earlier.0.end;
            // The call that ends last decides what follows.
            if touch && later.0.end > earlier.0.end {
                (earlier.0.end, earlier.1) = (later.0.end, later.1);
            }
            touch
        });
        for write in &mut writes {
            let own = write.window;
            let before =
                orderings[..orderings.partition_point(|it| it.0.start <= own.start)].last();
            let after = orderings.get(orderings.partition_point(|it| it.0.end < own.end));
            let from = before.map_or(process.start, |call| call.0.end);
            let to = after.map_or(process.known_until, |call| call.0.start);
            write.window = Span::new(from.min(write.busy.start), to.max(own.end));
            let follows = before.filter(|call| call.0.end <= own.start).and_then(|call| call.1);
            write.place = write.place.or(follows);
            if summed_locks.start <= own.end {
                write.lock = Lock::Mpi;
            }
        }
        writes.retain(|write| write.offset < write.end);
        writes
    }
}
