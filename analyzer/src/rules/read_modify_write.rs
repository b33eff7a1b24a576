//! The rule `read-modify-write`.

use std::collections::BTreeMap;

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::mpi::MpiIo;
use super::support::{share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::analysis::collective::file_of;
use crate::analysis::usage::Amount;
use crate::model::{Bytes, FileId, Op};
use crate::report::{Direction, Layer};
use crate::text;

rule! {
    /// A write with gaps makes the MPI library read the file back.
    ///
    /// To write one large block in place of many pieces, the library first reads what lies in the
    /// gaps, and then writes that back too (data sieving). In an independent call it also locks
    /// the range.
    ///
    /// **Fires when** POSIX reads are made inside MPI-IO writes.
    ///
    /// **Seconds** are the time of those reads and locks, and the gaps' share of the writes and of
    /// the library's work on its buffer.
    ///
    /// **To fix it**, leave no gaps: pack the data, or write the padding too. If the gaps are
    /// other ranks' data, write collectively. `romio_ds_write=disable` stops the sieving of
    /// independent writes, at the price of a request for each piece.
    "read-modify-write"
}

/// The writes to one file by one route.
#[derive(Clone, Copy, Default)]
struct Writes {
    asked: Bytes,
    written: Bytes,
    read_back: Amount,
}

impl Writes {
    /// The share of the bytes written that only filled gaps.
    fn waste(&self) -> f64 {
        share(self.written.saturating_sub(self.asked) as f64, self.written as f64)
    }
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let mut files: BTreeMap<(Option<FileId>, Route), Writes> = BTreeMap::new();
    for (_, usage) in case.usages().filter(|(_, usage)| usage.route != Route::Direct) {
        let (sum, flow) =
            (files.entry((usage.file, usage.route)).or_default(), usage.flow(Direction::Write));
        sum.asked += flow.mpi.bytes;
        sum.written += flow.all().bytes;
        sum.read_back += usage.read_back;
    }
    // The library also reads files that the program never wrote, such as that of a shared pointer.
    files.retain(|_, writes| writes.read_back.calls > 0 && writes.asked > 0);
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (at, usage) in case.usages().filter(|(_, usage)| usage.read_back.calls > 0) {
        let Some(&writes) = files.get(&(usage.file, usage.route)) else { continue };
        let wasted = |nanos: u64| (nanos as f64 * writes.waste()) as u64;
        let lost = ledger.claim_all(at, Pool::ReadBack)
            + ledger.claim_all(at, Pool::Lock)
            + ledger.claim(at, Pool::Write, wasted(usage.flow(Direction::Write).all().nanos))
            + ledger.claim(at, Pool::Library, wasted(usage.library_nanos()));
        loss.add_usage(usage, lost);
        worst.offer((usage, writes), lost);
    }
    let (usage, writes) = worst.get()?;
    for (at, series) in case.series().filter(|(_, series)| series.call.op() == Op::Write) {
        if let Some(writes) = files.get(&(file_of(case.run, series.object), Route::Collective)) {
            let lost = ledger.claim_rest(at, (series.all.rest as f64 * writes.waste()) as u64);
            loss.add_group(case, series.object, series.all.span, lost);
        }
    }
    let mut evidence = vec![format!(
        "Inside MPI-IO writes, the library made {} of {} in {}.",
        text::plural(writes.read_back.calls, "POSIX read"),
        text::bytes(writes.read_back.bytes),
        words::time(writes.read_back.nanos),
    )];
    evidence.extend(case.view_evidence(usage.file));
    let (asked, written) = (text::bytes(writes.asked), text::bytes(writes.written));
    Some(Draft {
        summary: format!(
            "Writes with gaps made the MPI library read {} back, and write {written} to store {asked}.",
            case.name(usage.file)
        ),
        evidence,
        advice: advice(case, usage.file, usage.route).to_owned(),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}

fn advice(case: &Case, file: Option<FileId>, route: Route) -> &'static str {
    let is_shared = file.is_some_and(|file| case.analysis.files[file.index()].ranks > 1);
    let uses_collectives = case.series().any(|(_, series)| {
        series.call.op() == Op::Write && file_of(case.run, series.object) == file
    });
    match (route, case.mpi_io(file)) {
        (Route::Independent, _) if is_shared && !uses_collectives => {
            "Write with MPI_File_write_all, so that the ranks' pieces fill each other's gaps. If gaps remain, pack the data."
        }
        (Route::Independent, MpiIo::Romio | MpiIo::Cray) => {
            "Pack the data so that a write has no gaps, or set the hint romio_ds_write=disable."
        }
        _ => {
            "Leave no gaps between the ranks' pieces: pack the data in the file, or write the padding too."
        }
    }
}
