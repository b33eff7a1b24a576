//! What each setting can do to a job's data, and what in a trace rules that out.
//!
//! Findings, the trials of `tune` and the warnings on the user's own hints all ask here. A setting
//! is judged on every file that it reaches, and together with the job's other settings.

use iotrace_format::file_system::LOCAL;
use iotrace_format::hint::{self, Hint};

use super::keys::{self, NO_ROMIO_SIEVE, OFF, OMPIO_SIEVE, ON, is_among};
use super::library::Vendor;
use super::setup::{Driver, Io, Setup};
use crate::lists::Lists;
use crate::model::{AddedHint, FileId, Run, program::Dataset};
use crate::report::{Pairs, Writers, Written};
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Risk {
    /// ROMIO writes pieces with gaps by reading their whole range and writing it back. It locks
    /// the range, but a write without such a view takes no lock, and is undone.
    Sieve,
    /// The same, for collective calls alone.
    SieveInCollectives,
    /// ROMIO's aggregators write back the holes in their ranges with no lock. Only the ranks that
    /// are in the call keep out of the way.
    Holes,
    /// OMPIO's aggregators write back holes too, and nothing keeps even its own next call away.
    OmpioSieve,
    /// ROMIO's exchange returns when all ranks' data is written, and programs come to rely on that.
    EarlyRead,
    /// The exchange of a collective read begins when all ranks have come, and so have written.
    EarlyJointRead { in_ompio: bool },
    /// ROMIO takes what stands before a colon for the name of a file system, and the open fails.
    Colon,
    /// A chunk that leaves the cache half written goes through its filter again.
    LossyFilter,
    /// HDF5 writes a whole buffer back, with what another process has written there since.
    Buffer,
    /// No trace rules it out, so it is never offered.
    Always(&'static str),
}

use Risk::*;

const ANY: &[&str] = &[];
const AUTOMATIC: &[&str] = &["automatic"];

/// Keys, their values, and what those risk. What is not here moves the same bytes in another way.
#[rustfmt::skip]
const RISKS: &[(&[&str], &[&str], &[Risk])] = &[
    (&["romio_cb_write"], OFF, &[SieveInCollectives, EarlyRead]),
    (&["romio_cb_read"], OFF, &[EarlyJointRead { in_ompio: false }]),
    (&["OMPI_MCA_fcoll"], &["individual"], &[EarlyJointRead { in_ompio: true }]),
    (&["romio_cb_write"], AUTOMATIC, &[SieveInCollectives, Holes]),
    (&["romio_cb_write", "romio_no_indep_rw", "romio_cb_pfr", "romio_lustre_ds_in_coll"], ON, &[Holes]),
    (&["romio_ds_write"], ON, &[Sieve]),
    (&["romio_ds_write"], AUTOMATIC, &[Sieve]),
    (&["ind_wr_buffer_size"], ANY, &[Sieve]),
    (&["romio_lustre_coll_threshold"], ANY, &[SieveInCollectives, Holes]),
    (&["cb_nodes", "cb_buffer_size", "striping_unit"], ANY, &[Holes, OmpioSieve]),
    (&["cb_config_list", "romio_lustre_co_ratio", "romio_min_fdomain_size", "cray_cb_nodes_multiplier"], ANY, &[Holes]),
    (&["I_MPI_FILESYSTEM_CB_NODES", "I_MPI_FILESYSTEM_CB_CONFIG_LIST"], ANY, &[Holes]),
    // Intel's driver for NFS locks every write, and its others do not.
    (&["I_MPI_FILESYSTEM", "I_MPI_EXTRA_FILESYSTEM"], ON, &[Sieve]),
    (&["I_MPI_FILESYSTEM_FORCE", "ROMIO_FSTYPE_FORCE"], ANY, &[Sieve]),
    (&["OMPI_MCA_io", "OMPI_MCA_io_ompio_priority", "OMPI_MCA_io_romio321_priority", "OMPI_MCA_io_romio341_priority"], ANY, &[Sieve, Holes, Colon, OmpioSieve]),
    (&["nc_driver"], &["mpiio"], &[Sieve, OmpioSieve]),
    (&["OMPI_MCA_fcoll", "OMPI_MCA_io_ompio_num_aggregators", "OMPI_MCA_io_ompio_bytes_per_agg"], ANY, &[OmpioSieve]),
    (&["striping_factor", "stripe_width", "stripe_size", "OMPI_MCA_fs_lustre_stripe_width"], ANY, &[OmpioSieve]),
    (&["collective_buffering"], ON, &[OmpioSieve]),
    (&[hint::CHUNK_CACHE], ANY, &[LossyFilter, Buffer]),
    (&[hint::SIEVE_BUFFER], ANY, &[Buffer]),
    (&[OMPIO_SIEVE], ON, &[Always("OMPIO's aggregators then write back bytes that are not theirs, which can undo other writes.")]),
    (&["OMPI_MCA_fs_ufs_lock_algorithm"], &["1"], &[Always("OMPIO then takes no locks, and on NFS ranks undo each other's writes.")]),
    (&["HDF5_USE_FILE_LOCKING"], OFF, &[Always("Nothing then keeps a second process from opening a file that is being written.")]),
    (&["cray_cb_write_lock_mode"], &["1"], &[Always("All ranks then share one lock. That is safe only if every access is a collective write, which is not so under HDF5 or netCDF.")]),
    (&["cray_cb_write_lock_mode"], &["2"], &[Always("It changes the locking. That is safe only on Lustre, for a file that is written in collective calls, and if your site's manual advises it.")]),
    (&["nc_in_place_swap"], ON, &[Always("PnetCDF then swaps the bytes in the program's own buffer while it writes. That is safe only if nothing else uses the buffer meanwhile.")]),
];

/// What whoever takes up an offer of this key should know.
const REMARKS: [(&str, &str); 2] = [
    ("OMPI_MCA_coll", "Sums over ranks may then differ in their last digits."),
    (
        "cray_cb_nodes_multiplier",
        "Sites often add cray_cb_write_lock_mode=2. That changes the locking: use it only on Lustre, \
         for a file that is written in collective calls, and if your site's manual advises it.",
    ),
];

/// File systems of several hosts on which a lock holds against them all.
const SURE_LOCKS: [&str; 2] = ["ceph", "gpfs"];

/// Why a setting is not shown to be safe. It displays as sentences.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(super) enum Doubt {
    /// It is safe if this clause holds, which the user can know and the trace cannot.
    #[display("It is safe only if {_0}.")]
    Unless(&'static str),
    /// In sentences.
    Unsafe(String),
}

fn risks_of(key: &str, value: &str) -> impl Iterator<Item = Risk> {
    let fits = move |values: &[&str]| values.is_empty() || is_among(values, value);
    let rows = RISKS.iter().filter(move |row| row.0.contains(&key) && fits(row.1));
    rows.flat_map(|row| row.2).copied()
}

/// With those of the hints in a library's own list.
fn all_risks(key: &str, value: &str) -> Vec<Risk> {
    let listed = keys::listed(key, value).flat_map(|(key, value)| risks_of(key, value));
    risks_of(key, value).chain(listed).collect()
}

/// The warning on a hint that is not safe whatever the job does.
pub(crate) fn known_beforehand(hint: &Hint) -> Option<String> {
    all_risks(&hint.key, &hint.value).into_iter().find_map(|risk| match risk {
        Always(why) => Some(why.into()),
        _ => None,
    })
}

/// Whether only a trace can tell if a hint is safe.
pub(crate) fn needs_check(hint: &Hint) -> bool {
    !all_risks(&hint.key, &hint.value).is_empty() && known_beforehand(hint).is_none()
}

/// The warning on a hint that the job ran with. Such a run shows what was really written back.
pub(super) fn in_run(run: &Run, writers: &Writers, added: &AddedHint) -> Option<String> {
    let Hint { key, value, pattern } = &added.hint;
    let risks = all_risks(key, value);
    let is_reached = |risk: Risk, file: FileId, written: &Written| {
        (pattern.is_none() || added.files.contains(&file))
            && (written.was_sieved || matches!(risk, EarlyRead | EarlyJointRead { .. } | Buffer))
    };
    let on_files = || doubts(run, writers, &Pairs::new(), &risks, is_reached).into_iter().max();
    known_beforehand(&added.hint).or_else(|| Some(on_files()?.to_string()))
}

/// Adds the setting that makes the others safe, where one does and takes nothing from their cure.
pub(super) fn guard(run: &Run, settings: &mut Pairs) {
    let is_needed =
        settings.iter().any(|(key, value)| risks_of(key, value).any(|it| it == OmpioSieve))
            && Setup::of(run, None).after(settings).ompio_may_sieve();
    settings.extend(is_needed.then(|| (OMPIO_SIEVE.into(), "0".into())));
}

/// What stands against a further run with these settings, the gravest last.
pub(super) fn against(run: &Run, writers: &Writers, settings: &Pairs) -> Vec<Doubt> {
    let risks = Vec::from_iter(settings.iter().flat_map(|(key, value)| all_risks(key, value)));
    let mut all = doubts(run, writers, settings, &risks, |_, _, _| true);
    all.sort();
    all.dedup();
    all
}

/// The gravest of those doubts, in sentences, for settings that the user chose.
pub(crate) fn objection(run: &Run, writers: &Writers, settings: &Pairs) -> Option<String> {
    let bare = |(key, value): &(String, String)| {
        (key.rsplit(':').next().unwrap_or(key).to_owned(), value.clone())
    };
    Some(against(run, writers, &settings.iter().map(bare).collect()).pop()?.to_string())
}

pub(super) fn remarks(settings: &Pairs) -> impl Iterator<Item = &str> {
    REMARKS.iter().filter(|row| settings.iter().any(|(key, _)| key == row.0)).map(|row| row.1)
}

/// The datasets that were written through a filter that may be lossy, each with its name.
pub(super) fn lossy_written<'a>(
    run: &'a Run,
    writers: &Writers,
) -> impl Iterator<Item = (&'a Dataset, String)> {
    let written = writers.datasets.iter().map(|&id| run.program.dataset(id));
    written.filter_map(|dataset| Some((dataset, dataset.lossy_filter()?)))
}

/// The first doubt on each risk, or its first that is grave.
fn doubts(
    run: &Run,
    writers: &Writers,
    further: &Pairs,
    risks: &[Risk],
    is_reached: impl Fn(Risk, FileId, &Written) -> bool,
) -> Vec<Doubt> {
    if risks.is_empty() {
        return Vec::new();
    }
    let opens = run.mpi_files.iter().grouped(|open| open.file);
    let job = Setup::of(run, None).after(further);
    let on_unseen = |risk| job.doubt(risk, None).filter(|_| writers.is_partial);
    let on_files = |risk: Risk| {
        let mut found = None;
        let concerned = writers.files.iter().filter(|(_, written)| risk.concerns(written));
        for (&file, written) in concerned.filter(|it| is_reached(risk, *it.0, it.1)) {
            let opens = opens.get(&file).cloned().unwrap_or_default();
            match job.for_file(file, opens).doubt(risk, Some(written)) {
                grave @ Some(Doubt::Unsafe(_)) => return grave,
                doubt => found = found.or(doubt),
            }
        }
        found.max(on_unseen(risk))
    };
    let of_risk = |&risk: &Risk| match risk {
        Always(why) => Some(Doubt::Unsafe(why.into())),
        Colon => job.colon(opens.keys().copied()),
        LossyFilter => job.lossy(writers).or_else(|| on_unseen(risk)),
        _ => on_files(risk),
    };
    risks.iter().filter_map(of_risk).collect()
}

impl Risk {
    /// Whether a file that is written so can come to harm under some driver.
    fn concerns(self, it: &Written) -> bool {
        match self {
            Sieve => it.with_gaps,
            SieveInCollectives => it.with_gaps && it.collectively,
            Holes => it.collectively && it.beside_collectives,
            OmpioSieve => it.collectively && it.by_several,
            EarlyRead => it.by_several && it.is_read_at_once,
            EarlyJointRead { .. } => it.is_read_jointly_at_once,
            Buffer => it.by_several,
            Colon | LossyFilter | Always(_) => false,
        }
    }
}

impl Setup<'_> {
    /// On a file that `risk` concerns, or with no file on those that the trace lacks.
    fn doubt(&self, risk: Risk, written: Option<&Written>) -> Option<Doubt> {
        match (risk, self.file.map(|file| self.name_of(file))) {
            (Sieve | SieveInCollectives, _) if !self.romio_may_sieve() => None,
            (Sieve | SieveInCollectives, None) => Some(Doubt::Unsafe(format!(
                "MPI may write back the gaps of a rank's view (data sieving) over other writes. The trace \
                 is not whole, so it cannot rule that out. Check the files, and add --hint {NO_ROMIO_SIEVE}."
            ))),
            (Sieve | SieveInCollectives, Some(name)) => self.doubt_on_sieve(&name, written?),
            (Holes, _) if self.is_ompio() || self.is_off("romio_cb_write") => None,
            (Holes, None) => Some(Doubt::Unless(
                "no process writes a file while others are in a collective write to it",
            )),
            (Holes, Some(name)) => Some(Doubt::Unsafe(format!(
                "MPI's aggregators write back the holes between the pieces of {name} with no lock, and \
                 other writes to it may go on meanwhile. Check the file, and run without the setting."
            ))),
            (OmpioSieve, name)
                if self.io == Io::Unknown || name.is_none() && self.ompio_may_sieve() =>
            {
                Some(Doubt::Unless(
                    "under Open MPI you also export OMPI_MCA_fbtl_posix_write_datasieving=0",
                ))
            }
            (OmpioSieve, Some(name)) if self.ompio_may_sieve() => Some(Doubt::Unsafe(format!(
                "OMPIO's aggregators write back the holes between the pieces of {name}, which can undo \
                 other writes. Check the file, and add --hint {OMPIO_SIEVE}=0."
            ))),
            (EarlyRead, _) if !self.is_ompio() => Some(Doubt::Unless(
                "a barrier comes between a collective write and a read of what other ranks wrote in it",
            )),
            (EarlyJointRead { in_ompio }, _) if in_ompio == self.is_ompio() => Some(Doubt::Unless(
                "a barrier comes between a write and a collective read of it by other ranks",
            )),
            (LossyFilter, _) => Some(Doubt::Unless("no dataset is written through a lossy filter")),
            (Buffer, name) if name.is_none() || !self.uses_mpi_io() => {
                Some(Doubt::Unless("no two processes have one HDF5 file open for writing at once"))
            }
            _ => None,
        }
    }

    fn doubt_on_sieve(&self, name: &str, written: &Written) -> Option<Doubt> {
        // Older ROMIOs take no lock for a write that fits into one piece of its view.
        let locks_pieces =
            matches!(self.vendor, Vendor::OpenMpi | Vendor::Mpich) && self.release[0] >= 4;
        let system = self.file_system();
        let locks_hold = LOCAL.contains(&system)
            || SURE_LOCKS.contains(&system)
            || !written.from_several_hosts && (system.is_empty() || written.takes_locks.is_some());
        if written.plainly_in_gaps
            || written.by_several && written.in_single_pieces && !locks_pieces
        {
            Some(Doubt::Unsafe(format!(
                "MPI writes back the gaps of a rank's view of {name} (data sieving), and other writes \
                 that take no lock may lie in them. Check the file, and add --hint {NO_ROMIO_SIEVE}."
            )))
        } else if written.takes_locks == Some(false) {
            Some(Doubt::Unsafe(format!("It needs locks, which the file system of {name} refused.")))
        } else {
            (!locks_hold).then_some(Doubt::Unless(
                "the file system's locks hold across hosts, as Lustre's do when it is mounted with flock and not localflock",
            ))
        }
    }

    fn romio_may_sieve(&self) -> bool {
        !self.is_ompio() && (!self.is_off("romio_ds_write") || self.io == Io::Romio(Driver::Nfs))
    }

    pub fn ompio_may_sieve(&self) -> bool {
        self.is_ompio()
            && self.release >= [4, 1, 0]
            && self.variable("OMPI_MCA_fcoll").is_none_or(|way| way != "individual")
            && !self.variable(OMPIO_SIEVE).is_some_and(|value| is_among(OFF, &value))
    }

    /// A job that has run with ROMIO has shown that its files open.
    fn colon(&self, mut files: impl Iterator<Item = FileId>) -> Option<Doubt> {
        let is_new = !self.is_ompio() && Setup::of(self.run, None).is_ompio();
        let file =
            files.find(|&file| is_new && self.run.file(file).path.as_bytes().contains(&b':'))?;
        Some(Doubt::Unsafe(format!("ROMIO cannot open {}.", self.name_of(file))))
    }

    /// The library keeps the cache from such a dataset where it can, so in a run that had the hint
    /// only one that has got it counts.
    fn lossy(&self, writers: &Writers) -> Option<Doubt> {
        let gets_it =
            |it: &Dataset| self.further(hint::CHUNK_CACHE).is_some() || self.got_cache(it);
        let (dataset, filter) = lossy_written(self.run, writers).find(|it| gets_it(it.0))?;
        Some(Doubt::Unsafe(format!(
            "Dataset {} in {} has the filter {filter}, so its stored values can depend on the size of the cache.",
            dataset.title(),
            self.name_of(dataset.file),
        )))
    }

    /// Whether a dataset has the chunk cache that the user asked for.
    pub(super) fn got_cache(&self, dataset: &Dataset) -> bool {
        let setup = self.for_file(dataset.file, Vec::new());
        let asked = setup.added(hint::CHUNK_CACHE).and_then(|bytes| bytes.parse().ok());
        asked.is_some() && dataset.chunk_cache == asked
    }

    pub(super) fn name_of(&self, file: FileId) -> String {
        text::base_name(&self.run.file(file).path.to_string()).to_owned()
    }
}
