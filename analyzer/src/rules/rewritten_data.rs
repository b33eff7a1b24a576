//! The rule `rewritten-data`.

use super::support::code::Interface;
use super::support::provisos::{self, BUFFERED, IF_MOVED, KEPT_OPEN, LARGER_BUFFER, SYNCS};
use super::support::repeats::{self, Repeat};
use super::support::{hdf5, larger, share, words};
use super::weigh::{Advice, Depth};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Doing, Kind};
use crate::drivers::Lever;
use crate::model::{Call, FileId, Op};
use crate::report::Layer;
use crate::source::Code;
use crate::text;

rule! {
    /// The same bytes are written more than once.
    ///
    /// Typical causes are fill values that the data then replaces, a netCDF header that grows and
    /// moves all data, a file written anew at each step, compressed chunks written in parts, and
    /// HDF5's sieve buffer, which rewrites the gaps of a selection.
    ///
    /// **Fires when** more bytes of a file are written than differ. What a library or other ranks
    /// repeat counts whole. A program's own passes count once there are more than two.
    /// A file that is removed in between is another file.
    ///
    /// **The cure** writes each byte once. Fill values go first, and with the repeated writes go
    /// the reads and the compression that they needed.
    ///
    /// **To fix it**, turn fill values off if every value is written, define everything before the
    /// first write, append in place of rewriting, or write whole chunks. The finding says which.
    "rewritten-data"
}

/// With this share of its bytes wasted, the repeats explain a file's other requests.
const NOTABLE: f64 = 0.25;

/// Whether the call writes before the program has given any values.
fn prepares(doing: &Doing) -> bool {
    matches!(doing.outer, Call::NcEnddef | Call::NcFill | Call::H5Dcreate | Call::H5DsetExtent)
}

/// Whether a library reads a file only to write it again, as when a header grows.
pub fn moves_data_around(case: &Case, file: FileId, own: &[(usize, &Activity)]) -> bool {
    let totals = case.analysis.files[file.index()].layer(Layer::Posix);
    totals.bytes_read > 0
        && totals.bytes_read / 2 <= totals.bytes_written
        && repeats::of(case, file, true, own)
            .is_some_and(|it| it.asked == 0.0 && 1.0 - 1.0 / it.by_library > NOTABLE)
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    cure.is_counted = true;
    for (file, own) in repeats::by_file(case) {
        let Some(repeat) = repeats::of(case, file, true, &own) else { continue };
        let written = |counts: fn(&Doing) -> bool| {
            let writes = own.iter().map(|it| it.1).filter(|it| {
                it.doing.kind == Kind::Request && it.doing.is_write() && counts(&it.doing)
            });
            writes.map(|it| it.amount.bytes as f64).sum::<f64>()
        };
        let early = share(written(prepares), written(|_| true));
        let (of_early, of_others) =
            (share(repeat.waste(), early), share(repeat.waste() - early, 1.0 - early));
        let reads_too = moves_data_around(case, file, &own);
        for &(at, it) in
            own.iter().filter(|(_, it)| !matches!(it.doing.kind, Kind::PeerIo | Kind::Sync))
        {
            match it.doing.outer.op() {
                _ if prepares(&it.doing) => cure.shorten(at, of_early),
                Op::Write | Op::Flush => cure.shorten(at, of_others),
                Op::Read | Op::Seek if reads_too => cure.shorten(at, of_others),
                _ if it.doing.is_write() => cure.shorten(at, of_others),
                // A file that is written anew is emptied each time, or takes the old one's place.
                Op::Open | Op::Close | Op::Resize | Op::Namespace
                    if repeat.by_program > repeat.by_library =>
                {
                    cure.shorten(at, of_others)
                }
                _ => {}
            }
        }
        if repeat.waste() > NOTABLE
            && (repeat.by_library > repeat.by_program || case.run.file(file).opened.truncate)
        {
            cure.depth = Depth::Cause;
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let file = named.file()?;
    let on_file = named.only(|it| it.file == Some(file));
    // The surplus bytes are with the call that wrote most, which need not be the slowest.
    let writing = on_file.only(|it| it.is_write() || prepares(it));
    let written = |call| writing.only(|it| it.outer == call && it.kind.is_leaf()).amount().bytes;
    let outer = writing.by(|it| it.doing.outer).into_keys().max_by_key(|&call| written(call))?;
    let worst = on_file.activities().find(|it| it.doing.outer == outer)?;
    let all = repeats::by_file(case).remove(&file)?;
    let repeat = repeats::of(case, file, true, &all)?;
    let (name, amounts) = (case.name(Some(file)), repeat.amounts());
    let own = named.of_worst_process();
    let mut evidence = vec![format!(
        "{} spent {} on bytes that were written again, {}.",
        own.subject(case),
        words::time(own.nanos() as u64),
        words::when(own.span())
    )];
    let reads = on_file.only(|it| it.kind == Kind::Request && it.is_read()).amount();
    evidence.extend(
        (reads.bytes > 0)
            .then(|| format!("For that it also read {} back.", text::bytes(reads.bytes))),
    );
    evidence.extend(repeat.caveat());
    let defining = defining_call(case, worst, &on_file, &repeat);
    let reads_back = reads.bytes as f64 > repeat.moved / 4.0;
    let how = how(case, worst, &on_file, &repeat, defining.is_some(), reads_back);
    let call = defining.unwrap_or_else(|| case.program_call(worst));
    let (how, advice) = advice(case, worst, how);
    Some(Story {
        summary: match repeat.by_library > repeat.by_program.max(repeat.by_ranks) {
            true => {
                format!("{call} wrote the same bytes of {name} more than once{how}: {amounts}.")
            }
            false => format!(
                "{} wrote the same bytes of {name} more than once{how}, in {call}: {amounts}.",
                named.subject(case)
            ),
        },
        evidence,
        advice,
        culprits: Some(named.only(|it| it.kind != Kind::Exchange).culprits()),
        ..Story::default()
    })
}

/// How bytes came to be written again.
#[derive(Clone, Copy)]
enum How {
    ByRanks,
    ByProgram,
    Filled,
    HeaderGrew,
    /// One of those two, in a run too short for its stacks to tell which.
    SecondPass,
    /// A library wrote a whole block or chunk for a part of it.
    InBlocks,
    /// It did so each time that the file or the dataset was closed.
    AtEachClose,
    /// HDF5 wrote its headers and indexes anew.
    Metadata,
}

/// The call that ends netCDF's define mode, if it made a good part of the repeats.
fn defining_call(case: &Case, it: &Activity, saving: &Saving, repeat: &Repeat) -> Option<String> {
    if it.doing.is_under_library() {
        return (it.doing.outer == Call::NcEnddef).then(|| case.program_call(it));
    }
    let defines = |code: &Code| code.entry.clone().filter(|entry| entry.contains("enddef"));
    let (call, share) = case.commonest(&case.stacks(saving), defines)?;
    (share > NOTABLE * repeat.waste()).then_some(call)
}

fn how(
    case: &Case,
    it: &Activity,
    saving: &Saving,
    repeat: &Repeat,
    defines: bool,
    reads_back: bool,
) -> How {
    let stacks = case.stacks(saving);
    let writes = saving.only(|it| it.kind == Kind::Request && it.is_write());
    let is_twice = repeat.times() < 2.5;
    let has_hooks = it.doing.is_under_library();
    // Fill values are one more pass at most. netCDF reads them back, as it does whatever it changes.
    let fills = is_twice && stacks.iter().any(|it| case.sources.passes(it.0, &["fill_NC_var"]));
    let may_fill = prepares(&it.doing) || is_twice && it.doing.outer.op() == Op::Write;
    let is_hdf5 = it.doing.outer.layer() == crate::model::Layer::Hdf5;
    let closes_dataset = it.doing.outer == Call::H5Dclose;
    // Some releases of h5py close datasets through a call that has no hook.
    let at_close = closes_dataset
        || it.doing.outer.op() == Op::Close
        || writes.heaviest(|it| it.doing.is_under_library()) == Some(false);
    // One close writes each cached byte once, so more passes than fill values explain are more closes.
    let closes_often = case.is_reopened(it) || closes_dataset && !is_twice;
    match () {
        () if repeat.by_ranks > repeat.by_library.max(repeat.by_program) => How::ByRanks,
        () if repeat.by_program > repeat.by_library => How::ByProgram,
        () if defines && reads_back && !fills => How::HeaderGrew,
        () if fills || defines => How::Filled,
        () if has_hooks && at_close && closes_often => How::AtEachClose,
        () if has_hooks && may_fill && !reads_back && repeat.inflated == 0.0 => How::Filled,
        () if is_hdf5 && !hdf5::moves_values(it.doing.outer) => How::Metadata,
        () if !has_hooks && is_twice && case.interface(it) == Interface::Netcdf => How::SecondPass,
        () => How::InBlocks,
    }
}

/// That as a clause, and what to do.
fn advice(case: &Case, it: &Activity, how: How) -> (&'static str, Advice) {
    const FILL: &str = ", first with fill values";
    const CLOSES: &str = ", as each close writes a whole buffer out";
    const BLOCKS: &str = ", as it rewrites the gaps between the pieces too";
    let (file, dataset) = (it.doing.file, it.doing.dataset.map(|id| case.run.program.dataset(id)));
    let is_safe = "if the program writes every value";
    match (how, case.interface(it), dataset) {
        (How::ByRanks, ..) => ("", "Several ranks write the same range. Let one of them write it, if all write the same values.".into()),
        (How::ByProgram, ..) => ("", "Append what is new in place of writing the file anew, if its old part never changes. Or write it less often, if a crash may lose that much more work and no reader waits for it.".into()),
        (How::HeaderGrew, interface, _) => (
            ", as its header grew",
            format!(
                "Define all variables and attributes before the first enddef, or leave room in the header with {}__enddef.",
                if interface == Interface::Pnetcdf { "ncmpi" } else { "nc" }
            ).into(),
        ),
        (How::SecondPass, ..) => ("", format!("Fill values do that: turn them off with nc_set_fill(ncid, NC_NOFILL, &old), {is_safe}. So does a header that grows: define everything before the first enddef.").into()),
        (How::Filled, Interface::Pnetcdf, _) => (FILL, format!("Turn fill values off with ncmpi_set_fill(ncid, NC_NOFILL, &old), {is_safe}.").into()),
        (How::Filled, Interface::Netcdf, _) => (FILL, format!("Turn fill values off with nc_set_fill(ncid, NC_NOFILL, &old), {is_safe}.").into()),
        (How::Filled, Interface::H5py, _) => (FILL, format!("Create the dataset with fill_time=\"never\" and no fillvalue, {is_safe}.").into()),
        (How::Filled, Interface::Hdf5, _) => (FILL, format!("Turn fill values off with H5Pset_fill_time(dcpl, H5D_FILL_TIME_NEVER), {is_safe}.").into()),
        (How::AtEachClose, Interface::H5py, _) => (CLOSES, format!("Each f[name] opens and closes the dataset. Keep it in a variable between the writes, and keep the file open. {KEPT_OPEN}").into()),
        (How::AtEachClose, ..) => (CLOSES, format!("Keep the file and its datasets open between the writes. {KEPT_OPEN}").into()),
        (How::Metadata, ..) => (", as HDF5 updates its metadata", format!("Keep fewer and larger datasets and attributes, and flush the file less often. {SYNCS} {IF_MOVED}").into()),
        // Since 1.15 PnetCDF's own driver sieves.
        (_, Interface::Pnetcdf, _) => (BLOCKS, Advice::after(
            case.offer(file, Lever::OtherDriver).filter(|_| it.doing.mpi_call.is_none()),
            larger::larger_pieces(case, it),
        )),
        (_, Interface::Netcdf, None) => (BLOCKS, format!("Write along each variable's last dimension, or gather a whole record in memory and write it in one call. {BUFFERED}").into()),
        (.., Some(dataset)) if dataset.chunk.is_empty() => (
            ", as the sieve buffer rewrites the gaps of each selection",
            Advice::after(
                hdf5::sieve_for(dataset).and_then(|bytes| case.offer(file, Lever::SieveBuffer(bytes))).filter(|_| it.doing.mpi_call.is_none()),
                "Give the dataset chunks in the shape of what one call writes, or write along its last dimension.",
            ),
        ),
        (.., Some(dataset)) => (
            ", as each call writes only part of a chunk",
            Advice::after(
                hdf5::cache_for(dataset).and_then(|bytes| case.offer(file, Lever::ChunkCache(bytes))),
                format!("Write whole chunks, give the chunks the shape of one call, or raise the chunk cache so that it holds those in use.{}{}", provisos::lossy_in(case, file), if it.doing.mpi_call.is_none() { format!(" {LARGER_BUFFER}") } else { String::new() }),
            ),
        ),
        _ => ("", format!("Call {} less often, with all of a block at once. {}", case.program_call(it), provisos::fewer(&it.doing)).into()),
    }
}
