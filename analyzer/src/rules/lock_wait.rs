//! The rule `lock-wait`.

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::mpi::MpiIo;
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::analysis::usage::Usage;
use crate::model::Nanos;
use crate::report::Layer;
use crate::text;

rule! {
    /// Processes wait for file locks.
    ///
    /// The locks may be the program's own (`fcntl`, `flock`) or the MPI library's, which takes
    /// them in atomic mode, for shared file pointers, for data sieving and on NFS.
    ///
    /// **Fires when** lock calls take over 10 microseconds on average, which one that is granted at
    /// once by the local kernel does not, and the loss is 20 ms or more.
    ///
    /// **Seconds** are the time in the lock calls of the process that waited longest.
    ///
    /// **To fix it**, give each rank a range or a file of its own, and drop the lock or lock only
    /// that range. Under MPI-IO use explicit offsets, and leave atomic mode off.
    "lock-wait"
}

const UNCONTENDED: Nanos = 10_000;
const FLOOR: f64 = 0.02;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (at, usage) in case.usages() {
        if usage.locks.nanos / usage.locks.calls.max(1) > UNCONTENDED {
            let lost = ledger.claim_all(at, Pool::Lock);
            loss.add_usage(usage, lost);
            worst.offer(usage, lost);
        }
    }
    let usage = worst.get()?;
    let taker = if usage.route == Route::Direct { "outside MPI-IO" } else { "by the MPI library" };
    Some(Draft {
        summary: format!("{} waited for locks on {}.", loss.subject(case), loss.files(case)),
        evidence: vec![format!(
            "{} spent {} in {}, made {taker}.",
            case.subject(&[usage.process]),
            words::time(usage.locks.nanos),
            text::plural(usage.locks.calls, "lock call"),
        )],
        advice: advice(case, usage),
        layer: Some(Layer::Posix),
        floor: FLOOR,
        loss,
        ..Draft::default()
    })
}

fn advice(case: &Case, usage: &Usage) -> String {
    let sieves = case.view(usage.file).is_some() && usage.route == Route::Independent;
    match case.mpi_io(usage.file) {
        _ if usage.route == Route::Direct => {
            "Give each process a range or a file of its own, and lock only that, or nothing."
        }
        _ if case.file_system(usage.file) == "nfs" => {
            "MPI libraries lock around every access on NFS. Put the file on a parallel file system."
        }
        MpiIo::Romio | MpiIo::Cray if sieves => {
            "ROMIO locks the whole range of a write with gaps. Set the hint romio_ds_write=disable."
        }
        _ => "Use explicit offsets in place of the shared file pointer, and leave atomic mode (MPI_File_set_atomicity) off.",
    }
    .to_owned()
}
