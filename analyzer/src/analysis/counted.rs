//! Groups a Darshan log's tallies by file, and works out what they tell of single ranks.

use std::collections::BTreeMap;

use super::Span;
use crate::model::counters::{Flow, Tally};
use crate::model::{Bytes, FileId, Layer, ProcessId, Run, seconds};
use crate::report::Direction;

/// A rank with less than this share of the busiest one's bytes only dabbled, as with a header.
const DABBLED: u64 = 100;

/// The tallies that pass the filter. None pass a window of time, since they cannot be cut.
pub fn kept(run: &Run) -> impl Iterator<Item = &Tally> + Clone {
    let whole = run.filter().from.is_none() && run.filter().to.is_none();
    let passes = move |tally: &&Tally| {
        whole && run.keeps_file(tally.file) && run.keeps_process(tally.process)
    };
    run.counters.tallies.iter().filter(passes)
}

pub fn flow(tally: &Tally, direction: Direction) -> &Flow {
    if direction == Direction::Read { &tally.read } else { &tally.write }
}

pub fn span(flow: &Flow) -> Span {
    Span::new(flow.span.start, flow.span.end)
}

/// The seconds that a flow took on the rank that spent longest on the file.
///
/// A shared tally has only that rank's whole time and bytes. Its share of the flow is its share of
/// all the time, or of all the bytes where the others' time went into opens.
pub fn longest(tally: &Tally, flow: &Flow) -> f64 {
    let Some(slowest) = tally.shared.as_ref().and_then(|shared| shared.slowest) else {
        return seconds(flow.busy) / f64::from(tally.ranks());
    };
    let share = |part: u64, whole: u64| (part as f64 / whole.max(1) as f64).min(1.0);
    let at_most = share(slowest.busy, tally.read.busy + tally.write.busy);
    let by_bytes = share(slowest.bytes, tally.bytes()).min(at_most);
    seconds(flow.busy) * share(slowest.busy, tally.busy()).max(by_bytes)
}

/// The flows of several tallies together.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub calls: u64,
    pub collective: u64,
    pub bytes: Bytes,
    /// See [`longest`].
    pub longest: f64,
    pub span: Span,
}

pub fn total(tallies: &[&Tally], direction: Direction) -> Total {
    let mut sum = Total::default();
    for (tally, flow) in tallies.iter().map(|tally| (tally, flow(tally, direction))) {
        if flow.calls > 0 {
            (sum.calls, sum.bytes) = (sum.calls + flow.calls, sum.bytes + flow.bytes);
            sum.collective += flow.collective;
            sum.longest = sum.longest.max(longest(tally, flow));
            sum.span.join(span(flow));
        }
    }
    sum
}

/// The ranks that moved a file's data at one layer.
pub struct Movers {
    pub count: u32,
    /// All of them, or none if `count` is worked out from how the ranks' bytes vary.
    pub named: Vec<ProcessId>,
    /// The bytes a second of the one that took longest.
    pub rate: f64,
}

pub fn movers(run: &Run, tallies: &[&Tally]) -> Option<Movers> {
    let most = tallies.iter().map(|tally| tally.bytes()).max().filter(|&most| most > 0)?;
    let busy = Vec::from_iter(tallies.iter().filter(|tally| tally.bytes() > most / DABBLED));
    if busy.iter().all(|tally| tally.shared.is_none()) {
        let slowest = busy.iter().max_by_key(|tally| tally.busy())?;
        let named = Vec::from_iter(busy.iter().map(|tally| tally.process));
        let rate = slowest.bytes() as f64 / seconds(slowest.busy().max(1));
        return Some(Movers { count: named.len() as u32, named, rate });
    }
    let [tally] = busy[..] else { return None };
    let shared = tally.shared.as_ref()?;
    let slowest = shared.slowest.filter(|slowest| slowest.bytes > 0)?;
    // With k ranks of equal shares and the rest idle, this gives k.
    let (ranks, bytes) = (f64::from(tally.ranks()), most as f64);
    let squares = ranks * shared.bytes_variance + bytes * bytes / ranks;
    let count = (bytes * bytes / squares.max((slowest.bytes as f64).powi(2))).round().max(1.0);
    let alone = run.by_rank(slowest.rank).filter(|_| slowest.bytes >= most - most / DABBLED);
    let rate = slowest.bytes as f64 / seconds(slowest.busy.max(1));
    Some(Movers { count: count as u32, named: alone.into_iter().collect(), rate })
}

/// The tallies of one file.
#[derive(Default)]
pub struct Layers<'a> {
    pub posix: Vec<&'a Tally>,
    pub mpiio: Vec<&'a Tally>,
}

impl Layers<'_> {
    /// Whether the POSIX records can account for what MPI-IO moved. Either may have lost some.
    pub fn is_whole(&self, run: &Run) -> bool {
        let bytes = |tallies: &[&Tally]| tallies.iter().map(|tally| tally.bytes()).sum::<u64>();
        let (above, beneath) = (bytes(&self.mpiio), bytes(&self.posix));
        let shared = self.mpiio.iter().all(|tally| tally.shared.is_some());
        run.filter().ranks.is_none()
            && (shared || !run.counters.incomplete.contains(&Layer::MpiIo))
            && above > 0
            && beneath >= above - above / 10
    }

    /// How many ranks made MPI-IO calls on it.
    pub fn ranks(&self) -> u32 {
        self.mpiio.iter().map(|tally| tally.ranks()).fold(0, u32::saturating_add)
    }

    pub fn has_collectives(&self) -> bool {
        let together = |it: &&Tally| it.read.collective + it.write.collective > 0;
        self.mpiio.iter().any(|tally| together(tally) && tally.collective_opens > 0)
    }
}

/// The files of which some reads or writes are known only by counters.
pub fn files(run: &Run) -> BTreeMap<FileId, Layers<'_>> {
    let mut files: BTreeMap<FileId, Layers> = BTreeMap::new();
    for tally in kept(run).filter(|tally| run.counters.is_summed(tally.file)) {
        match tally.layer {
            Layer::Posix => files.entry(tally.file).or_default().posix.push(tally),
            Layer::MpiIo => files.entry(tally.file).or_default().mpiio.push(tally),
            _ => {}
        }
    }
    files
}
