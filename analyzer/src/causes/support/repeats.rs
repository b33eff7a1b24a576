//! How many times over each file's bytes were moved, and by whose doing.

use crate::access::versions::Carried;
use crate::causes::prelude::*;
use crate::model::Span;
use crate::report::Layer;
use crate::text;

/// A program's own second pass may be a check, or an update. From the second count on it is waste.
const PASSES: (f64, f64) = (2.0, 3.0);
/// Offsets must be known for this share of the bytes, which then stand for all.
const KNOWN: f64 = 0.02;
/// With offsets for less than this share, the figures are called an estimate.
const NEARLY_ALL: f64 = 0.9;
/// With this share of its bytes wasted, the repeats explain a file's other requests.
pub const NOTABLE: f64 = 0.25;
/// Smaller requests beneath a chunked dataset are its index.
const INDEX_NODE: u64 = 4096;

pub const BY_RANKS: &str = "by-ranks";
pub const BY_LIBRARY: &str = "by-library";
pub const BY_PROGRAM: &str = "by-program";

/// The reads or the writes of one file.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub moved: f64,
    /// What the program asked of HDF5 or PnetCDF, or else to be read by MPI-IO; zero without those.
    pub asked: f64,
    /// The size of the compressed chunks that moved, once they are inflated.
    pub inflated: f64,
    /// How many times over: through a library, through several ranks, and by the program's choice.
    pub by_library: f64,
    pub by_ranks: f64,
    pub by_program: f64,
    /// Not all calls have offsets, so the figures come from those that have.
    pub is_estimate: bool,
    /// The program's repeats are those of files that took each other's place.
    pub carried: Option<Carried>,
}

impl Repeat {
    pub fn times(&self) -> f64 {
        self.by_library * self.by_ranks * self.by_program
    }

    /// Whose doing most of it is, as the table of advice knows that.
    pub fn cause(&self) -> &'static str {
        match () {
            () if self.by_ranks >= self.by_library.max(self.by_program) => BY_RANKS,
            () if self.by_library > self.by_program => BY_LIBRARY,
            () => BY_PROGRAM,
        }
    }

    /// What an operation's work is taken to go with.
    pub fn work(&self) -> Goes {
        if self.cause() == BY_LIBRARY { Goes::OnlyCoding } else { Goes::WithBytes }
    }

    /// The share of the bytes that need not have moved.
    pub fn waste(&self) -> f64 {
        let program = 1.0 - fade(self.by_program, PASSES) * (1.0 - 1.0 / self.by_program);
        1.0 - program / self.by_library / self.by_ranks
    }

    /// `1.8 GiB for 60 MiB of different bytes: 30x over`, or with what the program asked for.
    pub fn amounts(&self) -> String {
        let (moved, times) = (text::bytes(self.moved as u64), text::ratio(self.times()));
        if self.asked > 0.0 && self.by_library > self.by_ranks * self.by_program {
            let moved = match self.inflated > self.moved {
                true => {
                    format!("{} of chunks ({moved} compressed)", text::bytes(self.inflated as u64))
                }
                false => moved,
            };
            return format!(
                "{moved} where the program asked for {}",
                text::bytes(self.asked as u64)
            );
        }
        format!(
            "{moved} for {}{} of different bytes: {times} over",
            if self.is_estimate { "about " } else { "" },
            text::bytes((self.moved / self.times()) as u64)
        )
    }

    pub fn caveat(&self) -> Option<String> {
        self.is_estimate.then(|| {
            "Not every call's offset is known, so how often the bytes moved is an estimate."
                .to_owned()
        })
    }
}

/// The activities on each file, with those on its temporary names.
pub fn by_file<'a>(case: &Case<'a>) -> impl Iterator<Item = Vec<&'a Activity>> + use<'a> {
    let file = |it: &Activity| it.doing.file.filter(|&file| case.is_one_file(file));
    case.grouped(|it| file(it).filter(|_| it.doing.is_io()).map(|it| case.lasting(it)))
        .into_values()
}

fn bytes_at(case: &Case, file: FileId, is_write: bool, layer: Layer) -> f64 {
    let totals = case.analysis.files[file.index()].layer(layer);
    (if is_write { totals.bytes_written } else { totals.bytes_read }) as f64
}

fn moved(case: &Case, file: FileId, is_write: bool) -> f64 {
    [Layer::Posix, Layer::Stdio].map(|layer| bytes_at(case, file, is_write, layer)).iter().sum()
}

/// Of a file's names, the one under which most was written, or read. It stands for the others.
pub fn busiest_name(case: &Case, is_write: bool, own: &[&Activity]) -> Option<FileId> {
    let names = own.iter().filter_map(|it| it.doing.file);
    names.max_by_key(|&file| moved(case, file, is_write) as u64)
}

/// No more different bytes can be read than the file has, whatever is known of their offsets.
fn most_different(case: &Case, file: FileId) -> Option<f64> {
    let extents = &case.analysis.extents;
    let placed = extents.all.get(&(file, true)).map_or(0.0, |it| it.moved);
    let appended = (moved(case, file, true) - placed).max(0.0);
    (case.run.file(file).size > 0).then(|| extents.size(case.run, file) as f64 + appended)
}

/// How many times over the processes read `size` bytes between them, if none did so more than once.
fn passes_of_processes<'a>(own: impl Iterator<Item = &'a Activity>, size: f64) -> f64 {
    let mut read = BTreeMap::new();
    let is_bare = |it: &&Activity| it.doing.kind.is_leaf() || it.doing.kind == Kind::Text;
    for it in own.filter(is_bare).filter(|it| it.doing.call.op() == Op::Read) {
        *read.entry(it.process).or_insert(0.0) +=
            it.amount.bytes as f64 / f64::from(it.files.max(1));
    }
    read.into_values().map(|bytes: f64| (bytes / size).min(1.0)).sum()
}

/// `own` has the file's activities. `None` if no byte moved twice.
pub fn of(case: &Case, is_write: bool, own: &[&Activity]) -> Option<Repeat> {
    let file = busiest_name(case, is_write, own)?;
    let own = || own.iter().copied().filter(|it| it.doing.file == Some(file));
    let (bytes, moved) =
        (|layer| bytes_at(case, file, is_write, layer), moved(case, file, is_write));
    let asked = match bytes(Layer::Hdf5) + bytes(Layer::Pnetcdf) {
        0.0 if !is_write => bytes(Layer::MpiIo),
        asked => asked,
    };
    let extent =
        case.analysis.extents.all.get(&(file, is_write)).filter(|it| it.moved > KNOWN * moved);
    let (mut times, mut by_ranks) = extent.map_or((1.0, 1.0), |it| {
        (it.moved / it.different().max(1.0), it.each / it.different().max(1.0))
    });
    if let Some(most) = most_different(case, file).filter(|_| !is_write) {
        times = times.max(moved / most);
        if extent.is_none() {
            by_ranks = passes_of_processes(own(), most);
        }
    }
    let requests =
        || own().filter(|it| it.doing.kind == Kind::Request && it.doing.is_write() == is_write);
    // What MPI-IO adds to a write, and what it reads for one, is read-modify-write.
    let for_writes =
        requests().filter(|it| it.doing.mpi_call.is_some_and(|it| it.op() == Op::Write));
    let given = match is_write {
        true if bytes(Layer::MpiIo) > 0.0 => bytes(Layer::MpiIo).min(moved),
        true => moved,
        false => (moved - for_writes.map(|it| it.amount.bytes as f64).sum::<f64>()).max(0.0),
    };
    let (mut span, op) = (Span::default(), if is_write { Op::Write } else { Op::Read });
    own().filter(|it| it.doing.call.op() == op).for_each(|it| span.join(it.span));
    let versions = &case.analysis.versions;
    let files = versions.met(file, is_write, span) + case.run.file(file).unseen_removals as f64;
    times = (times * given / moved.max(1.0) / files).max(1.0);
    if extent.is_some_and(|it| it.is_bound) || !case.analysis.lanes.are_ranks {
        by_ranks = 1.0;
    }
    let by_ranks = by_ranks.clamp(1.0, times);
    let busiest = requests().max_by_key(|it| it.amount.bytes);
    let (inflated, whole) = chunks(case, requests());
    let by_library = match busiest {
        _ if asked > 0.0 => {
            (given / asked).clamp(1.0, times / by_ranks).max(inflated / asked.max(whole))
        }
        Some(busiest) if times > 1.0 && case.library_above(busiest).is_some() => times / by_ranks,
        _ => 1.0,
    };
    let carried = versions.carried(file).filter(|_| is_write);
    let by_program = (times / by_ranks / by_library).max(1.0) * carried.map_or(1.0, |it| it.times);
    let is_estimate =
        carried.is_none() && extent.is_none_or(|it| it.is_bound || it.moved < NEARLY_ALL * moved);
    let moved = carried.map_or(given, |it| it.written);
    Some(Repeat { moved, asked, inflated, by_library, by_ranks, by_program, is_estimate, carried })
        .filter(|it| it.waste() > 0.0)
}

/// Whether a file is read only to be written again, as when a header grows or a chunk is replaced.
pub fn moves_data_around(case: &Case, own: &[&Activity]) -> bool {
    let is_read_as_much = |file| {
        let [read, written] = [false, true].map(|way| bytes_at(case, file, way, Layer::Posix));
        read > 0.0 && read / 2.0 <= written
    };
    of(case, true, own).is_some_and(|it| {
        it.carried.is_some_and(|it| it.is_read_back)
            || it.asked == 0.0
                && 1.0 - 1.0 / it.by_library > NOTABLE
                && busiest_name(case, true, own).is_some_and(is_read_as_much)
    })
}

/// A compressed chunk moves whole, and perhaps to a new place, so its passes show only in counts.
/// Returns the inflated size of all that moved, and of as many different ones as there can be.
fn chunks<'a>(case: &Case, requests: impl Iterator<Item = &'a Activity>) -> (f64, f64) {
    let mut counts = BTreeMap::new();
    for it in requests.filter(|it| it.amount.mean_size() >= INDEX_NODE) {
        let Some(id) = it.doing.dataset else { continue };
        let count = counts.entry(id).or_insert(0.0);
        if it.doing.mpi_call.is_none() {
            *count += it.amount.calls as f64;
        } else if let Some(fit) = case.fit(id, true).filter(|_| it.doing.is_write()) {
            // MPI-IO joins the chunks, but no cache holds one from call to call.
            *count = fit.calls * fit.first.chunks() as f64;
        }
    }
    let (mut inflated, mut whole) = (0.0, 0.0);
    for (id, count) in counts {
        let dataset = case.run.program.dataset(id);
        if let Some((size, chunks)) =
            dataset.chunk_bytes().zip(dataset.chunks()).filter(|_| !dataset.filters.is_empty())
        {
            inflated += count * size as f64;
            whole += count.min(chunks as f64) * size as f64;
        }
    }
    (inflated, whole)
}
