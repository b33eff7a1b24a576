//! Splits the time of HDF5 and PnetCDF calls into the library's own and that of the calls beneath.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analysis::Span;
use crate::analysis::calls::{Calls, direction_of, is_library};
use crate::analysis::keyed::Keyed;
use crate::analysis::totals::Tally;
use crate::analysis::usage::Amount;
use crate::model::program::{Dataset, Mode};
use crate::model::{
    Bytes, Call, DatasetId, Event, FileId, Layer, Nanos, Object, Op, Origin, ProcessId, Row, Run,
    Scope,
};
use crate::report::Direction;

/// Below this, HDF5's work on a chunk takes longer than moving its bytes.
const TINY_CHUNK: Bytes = 8 << 10;
/// Where a transfer has fewer chunks, larger ones would not spare the program any calls.
const CHUNKS_A_TRANSFER: u64 = 16;

/// The calls made directly inside some library calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beneath {
    /// Independent reads and writes.
    pub reads: Amount,
    pub writes: Amount,
    /// Time in collectives, which includes waiting for other ranks, and in all other calls.
    pub collective: Nanos,
    pub other: Nanos,
}

impl Beneath {
    fn add(&mut self, call: Call, amount: Amount) {
        match direction_of(call) {
            _ if call.is_span() => {}
            _ if call.is_collective() => self.collective += amount.nanos,
            Direction::Read => self.reads += amount,
            Direction::Write => self.writes += amount,
            Direction::Other => self.other += amount.nanos,
        }
    }

    pub fn add_share(&mut self, other: &Self, share: f64) {
        let part = |whole: u64| (whole as f64 * share).round() as u64;
        let amount = |it: Amount| Amount {
            calls: part(it.calls),
            bytes: part(it.bytes),
            nanos: part(it.nanos),
        };
        self.reads += amount(other.reads);
        self.writes += amount(other.writes);
        self.collective += part(other.collective);
        self.other += part(other.other);
    }

    pub fn independent(&self) -> Amount {
        [self.reads, self.writes].into_iter().sum()
    }

    pub fn nanos(&self) -> Nanos {
        self.independent().nanos + self.collective + self.other
    }
}

/// Some library calls of one process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub calls: Amount,
    pub beneath: Beneath,
    pub span: Span,
}

impl Spent {
    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.beneath.add_share(&other.beneath, 1.0);
        self.span.join(other.span);
    }

    /// The time in the library itself.
    pub fn own(&self) -> Nanos {
        self.calls.nanos.saturating_sub(self.beneath.nanos())
    }
}

/// Calls on datasets that share a fault, with the dataset that took longest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Suspects {
    pub spent: Spent,
    pub worst: Option<(Nanos, DatasetId)>,
    /// How many chunks the transfers' bytes fill.
    pub chunks: u64,
}

impl Suspects {
    fn add(&mut self, id: DatasetId, dataset: &Dataset, spent: &Spent) {
        self.spent.merge(spent);
        self.worst = self.worst.max(Some((spent.calls.nanos, id)));
        self.chunks += dataset.chunk_bytes().map_or(0, |size| spent.calls.bytes / size);
    }
}

/// What one process did to one file through HDF5.
#[derive(Clone, Debug, Default)]
pub struct Visit {
    pub process: ProcessId,
    pub file: FileId,
    pub all: Spent,
    /// Every call on datasets whose transfers each span many tiny chunks.
    pub tiny: Suspects,
    /// Transfers that fell back from collective to independent I/O.
    pub broken: Suspects,
    /// Calls that move no dataset's values: flushes and closes of the file, and the others.
    pub flushes: Spent,
    pub lookups: Spent,
}

/// What all processes did to one dataset.
#[derive(Clone, Debug, Default)]
pub struct DatasetTotals {
    pub tally: Tally,
    pub own: Nanos,
}

#[derive(Default)]
pub struct Libraries {
    pub datasets: FxHashMap<DatasetId, DatasetTotals>,
    /// In order of file.
    pub visits: Vec<Visit>,
}

impl Libraries {
    pub(super) fn merge(&mut self, mut other: Self) {
        for (id, more) in other.datasets {
            let sum = self.datasets.entry(id).or_default();
            sum.tally.merge(&more.tally);
            sum.own += more.own;
        }
        self.visits.append(&mut other.visits);
        self.visits.sort_unstable_by_key(|visit| (visit.file, visit.process));
    }

    /// The visits of one file after another.
    pub fn by_file(&self) -> impl Iterator<Item = &[Visit]> {
        self.visits.chunk_by(|a, b| a.file == b.file)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    file: Option<FileId>,
    object: Object,
    call: Call,
    /// `None` for folded calls, whose mode is gone.
    fell_back: Option<bool>,
}

/// The sums of one process.
#[derive(Default)]
pub(super) struct Scanner {
    /// For each thread, the library call that it is in and what that has made so far.
    open: Keyed<u32, (Scope, Beneath)>,
    sums: Keyed<Key, (Spent, Tally)>,
    /// What was made inside folded calls, which is known only by file and kind of call.
    folded: FxHashMap<(Option<FileId>, Call), Beneath>,
}

impl Scanner {
    pub fn child(&mut self, event: &Event, parent: &Scope) {
        let open = self.open.at(event.thread);
        if (open.0.call, open.0.start) != (parent.call, parent.start) {
            let (left, beneath) = std::mem::replace(open, (*parent, Beneath::default()));
            if left.call != Call::Unknown {
                self.folded.entry((left.file, left.call)).or_default().add_share(&beneath, 1.0);
            }
        }
        open.1.add(event.call, Amount { calls: 1, bytes: event.bytes, nanos: event.duration() });
    }

    pub fn call(&mut self, event: &Event) {
        let open = self.open.at(event.thread);
        let is_same = (open.0.call, open.0.start) == (event.call, event.start);
        let beneath = if is_same { std::mem::take(open).1 } else { Beneath::default() };
        let fell_back = Some(Mode(event.aux).fell_back());
        let key = Key { file: event.file, object: event.object, call: event.call, fell_back };
        self.add(key, Calls::of_event(event, &[]), beneath);
    }

    pub fn row(&mut self, row: &Row) {
        if let Some(parent) = row.parent.filter(|parent| is_library(parent.layer())) {
            let amount = Amount { calls: row.count, bytes: row.bytes, nanos: row.busy };
            self.folded.entry((row.file, parent)).or_default().add(row.call, amount);
        } else if is_library(row.call.layer()) {
            let key = Key { file: row.file, object: row.object, call: row.call, fell_back: None };
            self.add(key, Calls::of_row(row), Beneath::default());
        }
    }

    fn add(&mut self, key: Key, calls: Option<Calls>, beneath: Beneath) {
        let (Some(calls), (spent, tally)) = (calls, self.sums.at(key)) else { return };
        let amount = Amount { calls: calls.count, bytes: calls.moved(), nanos: calls.nanos };
        spent.merge(&Spent { calls: amount, beneath, span: calls.span });
        tally.add(&calls);
    }

    /// The sums in order of key, with what was folded shared out by time.
    fn settle(mut self, folded: Span) -> Vec<(Key, (Spent, Tally))> {
        for (_, (left, beneath)) in self.open.drain() {
            self.folded.entry((left.file, left.call)).or_default().add_share(&beneath, 1.0);
        }
        let mut sums = Vec::from_iter(self.sums.drain());
        sums.sort_unstable_by_key(|&(key, _)| key);
        // Communication inside a call has no file.
        let pools = |key: &Key| [(key.file, key.call), (None, key.call)];
        // A call that was kept may have had the calls inside it folded.
        let weight = |spent: &Spent| if spent.span.overlap(folded) > 0 { spent.own() } else { 0 };
        let mut wholes: FxHashMap<_, Nanos> = FxHashMap::default();
        for (key, (spent, _)) in &sums {
            pools(key)
                .into_iter()
                .for_each(|pool| *wholes.entry(pool).or_default() += weight(spent));
        }
        for (key, (spent, _)) in &mut sums {
            let weight = weight(spent) as f64;
            for (pool, beneath) in
                pools(key).iter().filter_map(|at| Some((at, self.folded.get(at)?)))
            {
                spent.beneath.add_share(beneath, weight / wholes[pool].max(1) as f64);
            }
        }
        sums
    }

    pub fn finish(self, run: &Run, process: ProcessId, into: &mut Libraries) {
        if run.origin != Origin::Trace {
            return;
        }
        let mut visits: BTreeMap<FileId, Visit> = BTreeMap::new();
        let (first, last) = run.process(process).folded_span.unwrap_or_default();
        for same in self.settle(Span::new(first, last)).chunk_by(|a, b| a.0.object == b.0.object) {
            if let Object::Dataset(id) = same[0].0.object {
                let totals = into.datasets.entry(id).or_default();
                for (_, (spent, tally)) in same {
                    totals.tally.merge(tally);
                    totals.own += spent.own();
                }
            }
            if let Some(file) = same[0].0.file.filter(|_| same[0].0.call.layer() == Layer::Hdf5) {
                let new = || Visit { process, file, ..Visit::default() };
                visits.entry(file).or_insert_with(new).add(run, same);
            }
        }
        let mut visits = Vec::from_iter(visits.into_values());
        visits.sort_by_key(|visit| Reverse(visit.all.calls.nanos));
        into.visits.extend(visits.into_iter().take(super::files_kept(run)));
    }
}

impl Visit {
    /// Takes in all calls on one object.
    fn add(&mut self, run: &Run, sums: &[(Key, (Spent, Tally))]) {
        let dataset = match sums[0].0.object {
            Object::Dataset(id) => Some((id, run.program.dataset(id))),
            _ => None,
        };
        let (mut all, mut transfers) = (Spent::default(), Amount::default());
        for (key, (spent, _)) in sums {
            all.merge(spent);
            match (key.call, key.call.op()) {
                (Call::H5Dread | Call::H5Dwrite, _) => transfers += spent.calls,
                // Closing a dataset writes the values that were cached.
                (Call::H5DreadChunk | Call::H5DwriteChunk | Call::H5Dclose | Call::H5Dflush, _) => {
                }
                (_, Op::Close | Op::Sync) => self.flushes.merge(spent),
                _ => self.lookups.merge(spent),
            }
            if let (Some((id, dataset)), Call::H5Dread | Call::H5Dwrite) = (dataset, key.call) {
                let always =
                    || !dataset.modes.is_empty() && dataset.modes.iter().all(|it| it.fell_back());
                if key.fell_back.unwrap_or_else(always) {
                    self.broken.add(id, dataset, spent);
                }
            }
        }
        self.all.merge(&all);
        if let Some((id, dataset)) = dataset
            && let Some(size) = dataset.chunk_bytes().filter(|&size| size < TINY_CHUNK)
            && transfers.mean_size() / size >= CHUNKS_A_TRANSFER
        {
            self.tiny.add(id, dataset, &all);
        }
    }
}
