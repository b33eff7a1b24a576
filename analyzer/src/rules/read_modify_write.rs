//! The rule `read-modify-write`.

use std::collections::BTreeMap;

use super::support::code::Interface;
use super::support::provisos::{GAPS, IF_MOVED, READERS};
use super::support::{fade, larger, merging, share, small, words};
use super::weigh::Advice;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Family, Kind};
use crate::analysis::usage::Amount;
use crate::drivers::Lever;
use crate::model::{Layer, Op};
use crate::text;

rule! {
    /// A write with gaps makes the MPI library read the file back.
    ///
    /// To write one large block in place of many pieces, the library first reads what lies in the
    /// gaps, and then writes that back too (data sieving). In an independent call it also locks
    /// the range.
    ///
    /// **Fires when** POSIX reads are made inside MPI-IO writes. In a Darshan log, POSIX must have
    /// read and written more than MPI-IO was asked to.
    ///
    /// **The cure** removes those reads and locks, and the gaps' share of the writes and of the
    /// library's work on its buffer.
    ///
    /// **To fix it**, leave no gaps: pack the data, or write the padding too if it holds no data.
    /// If the gaps are other ranks' data, write collectively. `romio_ds_write=disable` stops the
    /// sieving of independent writes, at the price of a request for each piece.
    "read-modify-write"
}

type Group<'a> = Vec<(usize, &'a Activity)>;

/// What went through MPI-IO to one family of files.
#[derive(Clone, Copy, Default)]
struct Writes {
    asked: u64,
    written: u64,
    /// The reads that may have been made for the writes, and what MPI-IO was asked to read there.
    read_back: Amount,
    asked_for: u64,
}

/// Collective and independent calls apart, but in a log, which cannot tell whose a request was.
fn key(case: &Case, it: &Activity) -> Option<(Family, bool)> {
    let call = it.doing.mpi_call?;
    let may_write =
        call.op() == Op::Write || call.is_pseudo() || case.is_summed(it) && call.op() == Op::Read;
    may_write.then(|| (case.family_of(it), call.is_collective() && !case.is_summed(it)))
}

fn groups<'a>(case: &Case<'a>) -> BTreeMap<(Family, bool), Group<'a>> {
    // The phases of a nonblocking call have no direction, so its reads are set against all.
    case.grouped(|it| {
        key(case, it).or_else(|| {
            it.doing.call.is_span().then(|| (case.family_of(it), it.doing.is_in_collective()))
        })
    })
}

fn writes(group: &Group) -> Writes {
    let mut sum = Writes::default();
    for (_, it) in group
        .iter()
        .filter(|(_, it)| matches!(it.doing.kind, Kind::Request | Kind::Exchange | Kind::Library))
    {
        match (it.doing.call.layer(), it.doing.call.op()) {
            (Layer::MpiIo, Op::Write) => sum.asked += it.amount.bytes,
            (Layer::MpiIo, Op::Read) => sum.asked_for += it.amount.bytes,
            (Layer::Posix, Op::Write) => sum.written += it.amount.bytes,
            (Layer::Posix, Op::Read) => sum.read_back += it.amount,
            _ => {}
        }
    }
    sum
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::of_cause();
    cure.is_counted = true;
    // The library also reads files that the program never wrote, such as that of a shared pointer.
    for (group, writes) in groups(case)
        .values()
        .map(|it| (it, writes(it)))
        .filter(|it| it.1.read_back.calls > 0 && it.1.asked > 0)
    {
        let waste = 1.0 - share(writes.asked as f64, writes.written as f64);
        let is_sure = if case.is_summed(group[0].1) || writes.asked_for > 0 {
            fade(waste, 0.02, 0.05)
        } else {
            1.0
        };
        let unasked = 1.0 - share(writes.asked_for as f64, writes.read_back.bytes as f64);
        for &(at, it) in group.iter().filter(|_| writes.written > 0) {
            let saved = match it.doing.kind {
                Kind::Request if it.doing.is_read() => unasked,
                Kind::Lock => 1.0,
                Kind::Request => waste,
                Kind::Exchange | Kind::Library if !case.is_summed(it) => waste,
                _ => 0.0,
            };
            cure.shorten(at, is_sure * saved);
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let requests = saving.only(|it| it.kind == Kind::Request);
    let worst = requests.worst()?;
    let (file, writes) = (worst.doing.file, writes(groups(case).get(&key(case, worst)?)?));
    let (reads, bytes) =
        (text::plural(writes.read_back.calls, "POSIX read"), text::bytes(writes.read_back.bytes));
    let mut evidence = vec![match case.is_summed(worst) {
        true => format!(
            "It got {reads} of {bytes} in all, while MPI-IO was asked to read {}. All are taken to be the MPI library's.",
            text::bytes(writes.asked_for)
        ),
        false => format!(
            "Inside MPI-IO writes, the library made {reads} of {bytes} in {}.",
            words::time(writes.read_back.nanos)
        ),
    }];
    evidence.extend(
        (writes.read_back.bytes == 0)
            .then(|| "The reads found no data, since they lay past the end of the file.".into()),
    );
    evidence.extend(case.view_evidence(file));
    let is_summed_up = |it: &&Activity| key(case, it) == key(case, worst);
    let files = requests.activities().filter(is_summed_up).map(|it| it.doing.file).collect();
    let (asked, written) = (text::bytes(writes.asked), text::bytes(writes.written));
    let times = Some(writes.written as f64 / writes.asked as f64).filter(|&times| times >= 1.1);
    let times = times.map(|times| format!(": {times:.1} times as much")).unwrap_or_default();
    Some(Story {
        summary: format!(
            "Writes with gaps made the MPI library read {} back, and write {written} to store {asked}{times}.",
            case.names(file, &files)
        ),
        evidence,
        file,
        advice: advice(case, worst),
        culprits: Some(requests.culprits()),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity) -> Advice {
    let file = it.doing.file;
    let is_shared = file.is_some_and(|file| case.analysis.files[file.index()].ranks > 1);
    let no_sieving = merging::without_sieve(case, it, true);
    match case.interface(it) {
        _ if is_shared && !small::uses_collectives(case, it, true) => {
            let write = case.activities().map(|it| it.1).find(|other| other.doing.file == file && other.doing.is_write());
            Advice::after(no_sieving, larger::use_collectives(case, write.unwrap_or(it)))
        }
        _ if !it.doing.is_in_collective() && !case.is_summed(it) => Advice::after(no_sieving, format!("Pack the data so that a write has no gaps. {READERS}")),
        Interface::Pnetcdf | Interface::Hdf5 | Interface::H5py | Interface::Netcdf => Advice::after(
            case.offer(file, Lever::NoAggregation { write: true }),
            format!("Leave no gaps in what one collective call writes: write neighbouring variables together, and every element of each. {GAPS}"),
        ),
        _ => format!("Leave no gaps in what one collective call writes: pack the data in the file, or write the padding too. {GAPS} {IF_MOVED}").into(),
    }
}
