//! The rule `lock-wait`.

use super::support::provisos::{ATOMIC, IF_MOVED, READERS};
use super::support::{larger, merging, words};
use super::weigh::{Advice, Pool};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::drivers::{Lever, Setup, Vendor};
use crate::model::Layer;
use crate::text;

rule! {
    /// Processes wait for file locks.
    ///
    /// The locks may be the program's own (`fcntl`, `flock`) or the MPI library's, which takes
    /// them in atomic mode, for shared file pointers, for data sieving and on NFS.
    ///
    /// **Fires when** lock calls take over 5 to 20 microseconds on average, which one that is
    /// granted at once by the local kernel does not.
    ///
    /// **The cure** removes the time in those calls.
    ///
    /// **To fix it**, give each rank a range or a file of its own, and lock only that range. Under
    /// MPI-IO use explicit offsets, and leave atomic mode off unless ranks use the same bytes at
    /// once.
    "lock-wait"
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    case.of_kind(Kind::Lock).for_each(|(at, _)| cure.cut(at, Pool::Fixed, 1.0));
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let (named, worst) = (saving.of_culprits(), saving.worst()?);
    let own = saving.of_worst_process().with_like_calls(case);
    Some(Story {
        summary: format!("{} waited for locks on {}.", named.subject(case), named.files(case)),
        evidence: vec![format!(
            "{} spent {} in {}, made {}.",
            own.subject(case),
            words::time(own.amount().nanos),
            text::plural(own.amount().calls, "lock call"),
            if worst.doing.mpi_call.is_some() { "by the MPI library" } else { "outside MPI-IO" },
        )],
        advice: advice(case, worst),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity) -> Advice {
    let file = it.doing.file;
    let is_alone = !it.doing.is_in_collective() || !Setup::of(case.run, file).merges_collectives();
    let sieves = case.view(file).is_some() && is_alone;
    match it.doing.mpi_call {
        None if it.doing.outer.layer() == Layer::Hdf5 => format!("HDF5 locks a file at each open. Give each process a file of its own, or keep the file open if no other process needs it meanwhile. {IF_MOVED}").into(),
        None => format!("Give each process a range or a file of its own, and lock only that. Keep the lock wherever two processes use the same bytes. {IF_MOVED}").into(),
        Some(_) if case.file_system(file) == "nfs" => "MPI libraries lock around every access on NFS. Put the file on a parallel file system.".into(),
        Some(_) if sieves => Advice::after(
            merging::without_sieve(case, it, true),
            format!(
                "MPI locks the whole range of a write with gaps. Pack the data. {READERS}{}",
                match it.doing.is_in_collective() {
                    true => String::new(),
                    false => format!(" Or write collectively. {}", larger::as_collective(case, it, true)),
                }
            ),
        ),
        Some(_) => Advice::after(
            case.offer(file, Lever::OtherDriver).filter(|_| Vendor::of(case.run) == Vendor::Intel),
            format!("Use explicit offsets in place of the shared file pointer, and leave atomic mode (MPI_File_set_atomicity) off. {ATOMIC}"),
        ),
    }
}
