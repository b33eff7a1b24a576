//! The rule `hdf5-metadata-io`.

use super::support::code::Interface;
use super::support::price::STORM;
use super::support::provisos::{IF_MOVED, SYNCS, UNCHANGED};
use super::support::{effective_count, fade, hdf5, words};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{Bytes, Layer, Op};
use crate::text;

rule! {
    /// Every rank reads or writes an HDF5 file's metadata by itself.
    ///
    /// Opening a file, a group, a dataset or an attribute reads its headers in pieces of about
    /// 512 bytes, and by default every rank reads the same ones. A flush writes them piece by piece.
    ///
    /// **Fires when** two or more ranks make independent requests below 16 KiB on one file inside
    /// HDF5 calls that move no dataset's values, 50 to 100 or more between them.
    ///
    /// **The cure** leaves one rank's share of the reads, and merges the writes. That takes the
    /// ranks to be queueing for the same server.
    ///
    /// **To fix it**, set `H5Pset_all_coll_metadata_ops` and `H5Pset_coll_metadata_write` on the
    /// file access list. All ranks must then make the same metadata calls.
    "hdf5-metadata-io"
}

const SMALL: Bytes = 16 << 10;

fn is_metadata(case: &Case, it: &Activity) -> bool {
    let doing = &it.doing;
    // Writes elsewhere may be fill values.
    let is_flush = matches!(doing.outer.op(), Op::Close | Op::Sync) && doing.mpi_call.is_some();
    (doing.kind, doing.outer.layer()) == (Kind::Request, Layer::Hdf5)
        && !hdf5::moves_values(doing.outer)
        && !doing.is_in_collective()
        && doing.is_write() == is_flush
        && it.amount.mean_size() < SMALL
        && case.run.process(it.process).rank.is_some()
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::of_cause();
    (cure.settles, cure.is_counted) = (true, true);
    for ((_, is_write), own) in
        case.grouped(|it| is_metadata(case, it).then(|| (it.doing.file, it.doing.is_write())))
    {
        let by_rank = own.chunk_by(|a, b| a.1.process == b.1.process);
        let counts = by_rank.map(|own| own.iter().map(|it| it.1.amount.calls as f64).sum::<f64>());
        // With collective reads one rank reads, and the others at most the superblock.
        let ranks = effective_count(counts.clone());
        let weight = fade(counts.sum(), STORM.1, 2.0 * STORM.1) * fade(ranks, 1.3, 1.7);
        own.iter().for_each(|&(at, _)| {
            cure.shorten(at, weight * if is_write { 0.9 } else { 1.0 - 1.0 / ranks })
        });
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let worst = saving.worst()?;
    let (file, is_write) = (worst.doing.file, worst.doing.is_write());
    let like = saving.only(|it| it.file == file && it.is_write() == is_write);
    let own = like.of_worst_process();
    Some(Story {
        summary: format!(
            "{} made {} of {} for the HDF5 metadata of {}.",
            text::plural(like.by(|it| it.process).len() as u64, "rank"),
            text::plural(like.amount().calls, &format!("independent {}", words::way(is_write))),
            like.size(),
            case.name(file),
        ),
        evidence: vec![format!(
            "{} spent {} in {} of them, while it {}.",
            own.subject(case),
            words::time(own.amount().nanos),
            text::count(own.amount().calls),
            if is_write { "flushed and closed the file" } else { "opened and looked up objects" },
        )],
        advice: match case.interface(worst) {
            Interface::H5py | Interface::Netcdf if is_write => format!("Keep fewer objects in the file, and flush it less often. {SYNCS} {IF_MOVED}"),
            Interface::H5py | Interface::Netcdf => format!("Let one rank read the names and attributes, and broadcast them. {UNCHANGED}"),
            _ if worst.doing.mpi_call.is_none() => "Let one rank read the metadata and broadcast it, or open the file with H5Pset_fapl_mpio and H5Pset_all_coll_metadata_ops(fapl, 1). All ranks must then open the same objects.".into(),
            _ if is_write => "Call H5Pset_coll_metadata_write(fapl, 1) before opening the file, so that a flush is one collective write.".into(),
            _ => "Call H5Pset_all_coll_metadata_ops(fapl, 1) before opening the file, so that one rank reads for all. All ranks must then open the same objects. HDF5 1.10.5 to 1.10.8 needs it on each dataset's and group's access list too.".into(),
        }
        .into(),
        ..Story::default()
    })
}
