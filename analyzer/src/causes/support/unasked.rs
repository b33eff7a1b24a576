//! The bytes that a library writes although the program never gave them.

use crate::advice::call_name;
use crate::case::storage::LARGE;
use crate::causes::prelude::*;
use crate::model::program::{Storage, volume};

/// netCDF's classic format has no hooks, so the stack tells when it fills, and ends its definitions.
const FILLING: &[&str] = &["fill_NC_var"];
const PREPARING: &[&str] = &["fill_NC_var", "nc_enddef", "nc__enddef", "NC3__enddef"];
/// Smaller requests are a library's metadata.
const METADATA: Bytes = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Reserved,
    Shifted,
    Filled,
}

/// A figure for calls that reserve space, that end definitions, that fill, and that may fill before
/// they write.
type ByCall = [f64; 4];

#[derive(Clone, Copy)]
pub struct Unasked {
    /// The reason for most of the bytes.
    pub why: Why,
    pub bytes: f64,
    /// All that was written.
    pub written: f64,
    /// The share of each kind of call's writes that is among `bytes`.
    sure: ByCall,
    /// The shares of bare reads, and of other bare calls, that were made in each kind of call.
    bare: [ByCall; 2],
}

/// Whether it is a file call with no hook above it.
fn is_bare(it: &Activity) -> bool {
    it.doing.kind.is_leaf() && it.doing.outer == it.doing.call
}

fn is_large_write(it: &Activity) -> bool {
    it.doing.kind == Kind::Request
        && it.doing.is_write()
        && it.amount.mean_size() as f64 >= LARGE / 2.0
}

/// Without MPI, HDF5 fills a contiguous dataset in its first write. Its sieve buffer also writes
/// more than it is given, but reads before each write.
fn filled_late(case: &Case, requests: &[&Activity]) -> f64 {
    let mut sums = BTreeMap::<_, [Amount; 2]>::new();
    for it in
        requests.iter().filter(|it| it.doing.outer == Call::H5Dwrite && it.doing.mpi_call.is_none())
    {
        if let Some(id) = it.doing.dataset.filter(|_| it.doing.is_read() || is_large_write(it)) {
            sums.entry(id).or_default()[usize::from(it.doing.is_write())] += it.amount;
        }
    }
    let filled = |(id, [read, written]): (_, [Amount; 2])| {
        let dataset = case.run.program.dataset(id);
        let size = volume(&dataset.shape).saturating_mul(dataset.element_size);
        let asked = case.analysis.datasets.get(&id)?.totals().bytes_written;
        let more = written.bytes.saturating_sub(asked).min(size);
        let fills = dataset.storage == Storage::Contiguous && more >= size / 2;
        (fills && read.calls < written.calls / 2).then_some(more as f64)
    };
    sums.into_iter().filter_map(filled).sum()
}

fn hooked(it: &Activity) -> ByCall {
    match it.doing.outer {
        Call::MpiFilePreallocate => [1.0, 0.0, 0.0, 0.0],
        Call::NcEnddef => [0.0, 1.0, 0.0, 0.0],
        Call::NcFill | Call::H5Dcreate | Call::H5DsetExtent => [0.0, 0.0, 1.0, 0.0],
        Call::H5Dwrite if is_large_write(it) => [0.0, 0.0, 0.0, 1.0],
        _ => [0.0; 4],
    }
}

/// The shares of some bare writes in each kind of call, by their time.
fn by_stacks(case: &Case, writes: &[(&Activity, f64)]) -> ByCall {
    let stacks = case.stacks(writes);
    let under = |functions: &[&str]| {
        let passing =
            stacks.iter().filter(|it| case.sources.passes(it.0, |name| functions.contains(&name)));
        share(passing.map(|it| it.1).sum(), stacks.iter().map(|it| it.1).sum())
    };
    let filling = under(FILLING);
    [0.0, (under(PREPARING) - filling).max(0.0), filling, 0.0]
}

impl Unasked {
    /// `own` has one file's activities, of whose bytes the share `repeated` was written again.
    pub fn of(case: &Case, own: &[&Activity], repeated: f64) -> Option<Self> {
        let requests = || own.iter().copied().filter(|it| it.doing.kind == Kind::Request);
        let sum = |is_write: bool, weight: &dyn Fn(&Activity) -> f64| -> f64 {
            let like = requests().filter(|it| it.doing.is_write() == is_write);
            like.map(|it| weight(it) * it.amount.bytes as f64).sum()
        };
        let written = Some(sum(true, &|_| 1.0)).filter(|&bytes| bytes > 0.0)?;
        let is_looked_up = |it: &&Activity| {
            is_bare(it) && it.doing.is_write() && (written >= LARGE || repeated > 0.0)
        };
        let bare = Vec::from_iter(requests().filter(is_looked_up).map(|it| (it, it.nanos)));
        let bare = by_stacks(case, &bare);
        let shares = |it: &Activity| if is_bare(it) { bare } else { hooked(it) };
        let all: ByCall = std::array::from_fn(|at| sum(true, &|it| shares(it)[at]));
        // Ending the definitions reads only what it moves. What else it writes is header and fill.
        let read = sum(false, &|it| if is_bare(it) { 1.0 } else { hooked(it)[1] });
        let shifted = all[1].min(read);
        let rest = all[1] + all[2] - shifted;

        let is_bulk = |it: &Activity| it.amount.mean_size() >= METADATA;
        let bulk = sum(true, &|it| if is_bulk(it) { shares(it)[1] + shares(it)[2] } else { 0.0 });
        let datasets = BTreeSet::from_iter(own.iter().filter_map(|it| it.doing.dataset));
        let datasets = datasets.into_iter().map(|id| case.run.program.dataset(id));
        let values: f64 =
            datasets.map(|it| volume(&it.shape) as f64 * it.element_size as f64).sum();
        // Each byte is filled once. HDF5 writes its index in the same call, but shows all datasets.
        let is_hdf5 = own.iter().any(|it| it.doing.outer.layer() == Layer::Hdf5);
        let bulk = (bulk - shifted).min((1.0 - repeated) * written);
        let bulk = if is_hdf5 { bulk.min(values) } else { bulk };
        // Fill values are known by being about as many as the values, or by being written over.
        let filled = match bulk >= LARGE && 2.0 * bulk >= values {
            true => bulk,
            false => rest.min(repeated * written - shifted).max(0.0),
        };
        let late = filled_late(case, &Vec::from_iter(requests()));

        let whys = [(Why::Reserved, all[0]), (Why::Shifted, shifted), (Why::Filled, filled + late)];
        let (why, _) =
            whys.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|it| it.1 > 0.0)?;
        let (bytes, fills) = (all[0] + shifted + filled + late, share(filled, rest));
        let sure =
            [1.0, share(shifted + fills * (all[1] - shifted), all[1]), fills, share(late, all[3])];
        // netCDF reads each block that it changes, and for a move that block's source too.
        let for_writes = share(2.0 * (all[1] + all[2]), read * (bare[1] + bare[2]));
        Some(Self { why, bytes, written, sure, bare: [bare.map(|it| it * for_writes), bare] })
    }

    /// The share of an activity that goes with those bytes.
    pub fn share_of(&self, it: &Activity) -> f64 {
        let shares = match it.doing.kind {
            _ if !is_bare(it) => hooked(it),
            Kind::Request => self.bare[usize::from(it.doing.is_write())],
            _ if it.doing.call.op() == Op::Seek => self.bare[0],
            _ => return 0.0,
        };
        // Beyond a nanosecond for each of them, a library's time is its work on the definitions.
        let most = if it.doing.kind == Kind::Library { share(self.bytes, it.nanos) } else { 1.0 };
        most.min(shares.into_iter().zip(self.sure).map(|it| it.0 * it.1).sum())
    }

    pub fn tell<'a>(&self, case: &Case, saving: &Saving<'a>) -> Story<'a> {
        let mut part = saving.clone();
        part.saved.retain(|it| self.share_of(it.0) > 0.0);
        let writes = part.preferring(|it| it.kind == Kind::Request && it.is_write());
        let (worst, own) = (writes.worst, part.of_worst_process());
        let mut stacks = case.stacks(&writes.saved);
        stacks.retain(|it| {
            !is_bare(worst) || case.sources.passes(it.0, |name| PREPARING.contains(&name))
        });
        let entry = case.commonest(&stacks, |code| code.entry.clone());
        let entry = entry.filter(|_| is_bare(worst));
        let call = entry.map_or_else(|| call_name(case, worst), |it| it.0);
        let about = if is_bare(worst) { "about " } else { "" };
        let (name, amount) =
            (case.name(worst.doing.file), format!("{about}{}", bytes(self.bytes as u64)));
        let summary = match self.why {
            Why::Reserved => format!("{call} wrote {amount} of {name} only to reserve the space."),
            Why::Shifted => format!(
                "{call} moved {amount} of the data in {name}, to make room for new definitions."
            ),
            Why::Filled => format!("{call} wrote {amount} of fill values to {name}."),
        };
        Story::new(worst, summary)
            .and(format!(
                "{} spent {} on it, {}.",
                own.subject(),
                time(own.nanos()),
                when(own.span())
            ))
            .and(format!(
                "The program did not ask for these bytes. The file got {} in all.",
                bytes(self.written as u64)
            ))
            .on_writes()
            .on_file(worst.doing.file)
            .blaming(writes.culprits())
            .pointing_at(stacks)
            .fact("reserved", self.why == Why::Reserved)
            .fact("header", self.why == Why::Shifted)
            .fact("filled", self.why == Why::Filled)
    }
}
