//! The rule `hdf5-metadata-io`.

use super::support::loss::{Loss, Worst};
use super::support::{hdf5, words};
use super::{Case, Draft, Ledger};
use crate::analysis::program::libraries::{Beneath, Visit};
use crate::analysis::usage::Amount;
use crate::model::{Bytes, Call, Layer as Library, Op, seconds};
use crate::report::{Direction, Layer};
use crate::text;

rule! {
    /// Every rank reads or writes an HDF5 file's metadata by itself.
    ///
    /// Opening a file, a group, a dataset or an attribute reads its headers in pieces of about
    /// 512 bytes, and by default every rank reads the same ones. A flush writes them piece by piece.
    ///
    /// **Fires when** two or more ranks make independent requests below 16 KiB on one file inside
    /// HDF5 calls that move no dataset's values, 100 or more between them, and the loss is 20 ms
    /// or more.
    ///
    /// **Seconds** are the time of those requests, less one rank's share of the reads. That takes
    /// the ranks to be queueing for the same server.
    ///
    /// **To fix it**, set `H5Pset_all_coll_metadata_ops` and `H5Pset_coll_metadata_write` on the
    /// file access list. All ranks must then make the same metadata calls.
    "hdf5-metadata-io"
}

const MANY: u64 = 100;
const SMALL: Bytes = 16 << 10;
const FLOOR: f64 = 0.02;

fn requests(visit: &Visit, direction: Direction) -> Amount {
    let (lookups, flushes) = (visit.lookups.beneath, visit.flushes.beneath);
    // Writes elsewhere may be fill values.
    let amount = if direction == Direction::Read { lookups.reads } else { flushes.writes };
    if amount.mean_size() < SMALL { amount } else { Amount::default() }
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for visits in case.analysis.program.libraries.by_file() {
        let (file, is_explained) = (visits[0].file, ledger.libraries.contains(&visits[0].file));
        for direction in [Direction::Read, Direction::Write] {
            let is_rank = |visit: &&Visit| case.run.process(visit.process).rank.is_some();
            let busy = visits.iter().filter(is_rank).filter(|it| requests(it, direction).calls > 0);
            let (ranks, all) = (
                busy.clone().count(),
                busy.clone().map(|it| requests(it, direction)).sum::<Amount>(),
            );
            let is_write = direction == Direction::Write;
            // With collective reads one rank reads, and the others at most the superblock.
            let most = busy.clone().map(|it| requests(it, direction).calls).max().unwrap_or(0);
            let is_spread = ranks >= 2 && all.calls - most >= most / 2;
            if !is_spread
                || all.calls < MANY
                || is_write && (is_explained || case.mpi_files(Some(file)).is_empty())
            {
                continue;
            }
            let (saved, mut longest) =
                (if is_write { 1.0 } else { 1.0 - 1.0 / ranks as f64 }, 0.0_f64);
            for visit in busy {
                let lost = seconds(requests(visit, direction).nanos) * saved;
                let span = if is_write { visit.flushes.span } else { visit.lookups.span };
                loss.add(visit.process, Some(file), span, lost);
                worst.offer((visit, direction, ranks, all), lost);
                longest = longest.max(lost);
            }
            if longest >= FLOOR {
                hdf5::claim_beneath(ledger, visits, |visit| match requests(visit, direction) {
                    writes if is_write => Beneath { writes, ..Beneath::default() },
                    reads => Beneath { reads, ..Beneath::default() },
                });
            }
        }
    }
    let (visit, direction, ranks, all) = worst.get()?;
    let (own, way, file) = (requests(visit, direction), direction.name(), Some(visit.file));
    let sites = case.run.program.sites_of(file).iter().filter(|site| {
        let is_flush = matches!(site.call.op(), Op::Close | Op::Sync);
        let moves_values = matches!(site.call, Call::H5Dread | Call::H5Dwrite | Call::H5Dclose);
        site.call.layer() == Library::Hdf5
            && !moves_values
            && is_flush == (direction == Direction::Write)
    });
    Some(Draft {
        summary: format!(
            "{} made {} of about {} for the HDF5 metadata of {}.",
            text::plural(ranks as u64, "rank"),
            text::plural(all.calls, &format!("independent {way}")),
            text::bytes(all.mean_size()),
            case.name(file),
        ),
        evidence: vec![format!(
            "{} spent {} in {} of them, while it {}.",
            case.subject(&[visit.process]),
            words::time(own.nanos),
            text::count(own.calls),
            if direction == Direction::Read {
                "opened and looked up objects"
            } else {
                "flushed and closed the file"
            },
        )],
        advice: advice(direction, case.mpi_files(file).is_empty()).into(),
        layer: Some(Layer::Hdf5),
        source: case.sources.busiest(sites),
        floor: FLOOR,
        loss,
        ..Draft::default()
    })
}

fn advice(direction: Direction, is_serial: bool) -> &'static str {
    match direction {
        _ if is_serial => {
            "Let one rank read the metadata and broadcast it, or open the file with H5Pset_fapl_mpio and H5Pset_all_coll_metadata_ops(fapl, 1)."
        }
        Direction::Read => {
            "Call H5Pset_all_coll_metadata_ops(fapl, 1) before opening the file, so that one rank reads for all. All ranks must then open the same objects. HDF5 1.10.5 to 1.10.8 needs it on each dataset's and group's access list too."
        }
        _ => {
            "Call H5Pset_coll_metadata_write(fapl, 1) before opening the file, so that a flush is one collective write."
        }
    }
}
