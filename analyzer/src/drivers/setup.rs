//! What a file went through in one run, and with which hints and variables.

use iotrace_format::hint::CHOSE_ROMIO;

use super::keys::{ON, is_among};
use super::library::{self, Release, Vendor};
use crate::model::{self, FileId, MpiFile, Run, program::Storage};
use crate::report::Pairs;

/// The implementation of MPI-IO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Io {
    /// In MPICH and its derivatives, and as a choice in Open MPI.
    Romio(Driver),
    /// Open MPI's own.
    Ompio,
    Unknown,
}

/// ROMIO's code for one kind of file system. It need not be the one that the file is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Driver {
    /// `UFS` and `GPFS`, which know nothing of stripes.
    Plain,
    /// It locks every access, and always sieves.
    Nfs,
    Lustre,
    Other,
}

/// Up to this many ranks, OMPIO lets each rank do its own part of a collective call.
const FEW_RANKS: u32 = 2;

pub struct Setup<'a> {
    pub(super) run: &'a Run,
    pub(super) file: Option<FileId>,
    pub(super) vendor: Vendor,
    pub(super) release: Release,
    pub(super) io: Io,
    opens: Vec<&'a MpiFile>,
    /// Settings that the run did not have, to ask what they would change.
    further: &'a [(String, String)],
}

pub(super) fn value(pairs: &model::Pairs, name: &str) -> Option<String> {
    pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_string())
}

impl<'a> Setup<'a> {
    /// For one file, or with `None` for the job as a whole.
    pub fn of(run: &'a Run, file: Option<FileId>) -> Self {
        let opens = run.mpi_files.iter().filter(|open| file.is_none_or(|file| open.file == file));
        Self::new(run, file, opens.collect())
    }

    /// For one open of a file, in a time that does not grow with the run.
    pub fn of_open(run: &'a Run, open: &'a MpiFile) -> Self {
        Self::new(run, Some(open.file), vec![open])
    }

    fn new(run: &'a Run, file: Option<FileId>, opens: Vec<&'a MpiFile>) -> Self {
        let (vendor, release) = (Vendor::of(run), library::release(run));
        let mut setup = Self { run, file, vendor, release, io: Io::Unknown, opens, further: &[] };
        setup.io = setup.find_io();
        setup
    }

    /// As it would be with further settings.
    pub(super) fn after(self, further: &'a Pairs) -> Self {
        let setup = Self { further, ..self };
        Self { io: setup.find_io(), ..setup }
    }

    /// The same job and settings, for a file with these opens.
    pub(super) fn for_file(&self, file: FileId, opens: Vec<&'a MpiFile>) -> Self {
        let setup = Self { file: Some(file), opens, ..*self };
        Self { io: setup.find_io(), ..setup }
    }

    pub(super) fn further(&self, key: &str) -> Option<&'a str> {
        self.further.iter().rfind(|pair| pair.0 == key).map(|pair| &*pair.1)
    }

    fn find_io(&self) -> Io {
        // A library may echo hints that it does not know, so only one that was not asked for tells.
        let reports_romio =
            ["romio_ds_read", "romio_cb_read", "romio_no_indep_rw"].iter().any(|key| {
                self.reported(key).is_some()
                    && self.requested(key).is_none()
                    && self.added(key).is_none()
            });
        // Open MPI may have been told in a file of parameters, and never passes on what ROMIO says.
        let reports_romio = reports_romio || self.reported(CHOSE_ROMIO).is_some();
        let chosen = self.variable("OMPI_MCA_io").unwrap_or_default();
        let chose_romio = match chosen.strip_prefix('^') {
            Some(excluded) => excluded.contains("ompio"),
            None => chosen.contains("romio") && !chosen.contains("ompio"),
        };
        match self.vendor {
            Vendor::OpenMpi if !reports_romio && !chose_romio => Io::Ompio,
            Vendor::Unknown if !reports_romio => Io::Unknown,
            _ => Io::Romio(self.find_driver()),
        }
    }

    fn find_driver(&self) -> Driver {
        let named = self.reported("romio_filesystem_type").map(|name| name.to_lowercase());
        // Cray's has one name on every file system, and Intel's would choose anew.
        let named = named
            .filter(|name| !name.starts_with("cray") && self.further("I_MPI_FILESYSTEM").is_none());
        let is_on = |name| self.variable(name).is_some_and(|it| is_among(ON, &it));
        let name = match &named {
            Some(name) => name.split(':').next().unwrap_or_default(),
            None if self.vendor == Vendor::Intel
                && !is_on("I_MPI_FILESYSTEM")
                && !is_on("I_MPI_EXTRA_FILESYSTEM") =>
            {
                "nfs"
            }
            None => self.file_system(),
        };
        match name {
            "nfs" => Driver::Nfs,
            "lustre" => Driver::Lustre,
            "ufs" | "gpfs" => Driver::Plain,
            _ if named.is_none() => Driver::Plain,
            _ => Driver::Other,
        }
    }

    pub fn is_ompio(&self) -> bool {
        self.io == Io::Ompio
    }

    /// As the subject of a sentence.
    pub(super) fn driver_name(&self) -> &'static str {
        match self.io {
            Io::Ompio => "Open MPI's OMPIO",
            Io::Romio(Driver::Nfs) => "ROMIO's NFS driver",
            Io::Romio(Driver::Lustre) => "ROMIO's Lustre driver",
            Io::Romio(_) => "ROMIO's driver for this file",
            Io::Unknown => "This MPI",
        }
    }

    /// False for a Darshan log, whose offers are those of ROMIO, the most common.
    pub fn merges_collectives(&self) -> bool {
        if self.io != Io::Ompio {
            return self
                .hint("romio_cb_write")
                .is_none_or(|way| !way.eq_ignore_ascii_case("disable"));
        }
        let chosen = self.variable("OMPI_MCA_fcoll").unwrap_or_default();
        let may_go_alone = match chosen.strip_prefix('^') {
            Some(excluded) => !excluded.contains("individual"),
            None => chosen.is_empty() || chosen.contains("individual"),
        };
        chosen != "individual" && !(may_go_alone && self.ranks() <= FEW_RANKS)
    }

    /// Whether it does so because the user turned that on for this run.
    pub fn was_told_to_merge(&self) -> bool {
        let is_added = |key| self.added(key).is_some_and(|way| way.eq_ignore_ascii_case("enable"));
        match self.io {
            Io::Ompio => self.variable("OMPI_MCA_fcoll").is_some() && self.merges_collectives(),
            _ => is_added("romio_cb_write") || is_added("romio_cb_read"),
        }
    }

    /// A variable of the job's environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.further(name).map(Into::into).or_else(|| value(&self.run.settings, name))
    }

    /// The value of a hint that is in effect.
    pub fn hint(&self, key: &str) -> Option<String> {
        self.corrected(key, self.reported(key)?)
    }

    /// The value that the program asked for.
    pub fn requested(&self, key: &str) -> Option<String> {
        self.hints().find_map(|hints| value(&hints.requested, key))
    }

    /// The value that the user had iotrace add.
    pub fn added(&self, key: &str) -> Option<&'a str> {
        let is_here = |added: &&model::AddedHint| {
            let got_it = |file| added.files.contains(&file) || added.hint.pattern.is_none();
            added.hint.key == key && self.file.is_none_or(got_it)
        };
        self.run.added_hints.iter().rfind(is_here).map(|added| &*added.hint.value)
    }

    /// Whether one of ROMIO's switches is at `disable` in every open.
    pub(super) fn is_off(&self, key: &str) -> bool {
        let is_off = |way: &str| way.eq_ignore_ascii_case("disable");
        let says_so = |hints: &model::Hints| {
            let way = value(&hints.effective, key).or_else(|| value(&hints.requested, key));
            way.is_some_and(|way| is_off(&way))
        };
        match self.further(key).or(self.added_to_all(key)) {
            Some(way) => is_off(way),
            None => self.hints().next().is_some() && self.hints().all(says_so),
        }
    }

    /// Like [`Self::added`], but for the job as a whole only a hint that has no pattern counts.
    fn added_to_all(&self, key: &str) -> Option<&'a str> {
        let mut same = self.run.added_hints.iter().filter(|added| added.hint.key == key);
        self.added(key).filter(|_| self.file.is_some() || same.all(|it| it.hint.pattern.is_none()))
    }

    fn reported(&self, key: &str) -> Option<String> {
        self.hints().find_map(|hints| value(&hints.effective, key))
    }

    fn hints(&self) -> impl Iterator<Item = &model::Hints> {
        self.opens.iter().flat_map(|open| &open.hints)
    }

    /// What is really in effect when the library reports this. Open MPI echoes whatever it is given.
    pub fn corrected(&self, key: &str, reported: String) -> Option<String> {
        if !self.mpi_reads(key) {
            return None;
        }
        let is_echo = self.vendor == Vendor::OpenMpi && key == "cb_nodes";
        let Some(asked) = reported.parse::<u32>().ok().filter(|_| is_echo) else {
            return Some(reported);
        };
        let list = self.reported("cb_config_list").unwrap_or_else(|| "*:1".into());
        let on_each_host = list.strip_prefix("*:").and_then(|count| count.parse::<u32>().ok());
        let most = on_each_host
            .filter(|_| !self.is_ompio())
            .map_or(u32::MAX, |count| count.saturating_mul(self.run.hosts.len().max(1) as u32));
        Some(asked.min(most).min(self.ranks()).to_string())
    }

    pub(super) fn uses_mpi_io(&self) -> bool {
        !self.opens.is_empty()
    }

    /// How many ranks opened the file together.
    pub fn ranks(&self) -> u32 {
        let groups = self.opens.iter().filter_map(|open| open.communicator);
        groups.map(|id| self.run.communicator(id).size).max().unwrap_or(self.run.world_size)
    }

    /// How many hosts have ranks, if every rank's host is known.
    pub fn hosts(&self) -> Option<u32> {
        let ranks = self.run.processes.iter().filter(|process| process.rank.is_some());
        let hosts = std::collections::BTreeSet::from_iter(ranks.map(|process| process.host));
        let are_named = hosts.iter().all(|&host| !self.run.host(host).name.is_empty());
        Some(hosts.len() as u32).filter(|&count| count > 0 && are_named)
    }

    fn main_file(&self) -> Option<&'a model::File> {
        Some(self.run.file(self.file.or_else(|| Some(self.opens.first()?.file))?))
    }

    /// Empty if it is not known.
    pub(super) fn file_system(&self) -> &'a str {
        self.main_file().and_then(|file| file.file_system.as_ref()).map_or("", |it| &it.name)
    }

    /// The widest part of the file's layout.
    pub(super) fn stripes(&self) -> Option<&'a model::Component> {
        let chosen = self.main_file()?.layout.iter().filter(|part| part.count().is_some());
        chosen.max_by_key(|part| part.stripe_count)
    }

    pub(super) fn datasets(&self) -> impl Iterator<Item = &'a model::program::Dataset> {
        let file = self.file;
        self.run.program.datasets.iter().filter(move |it| file.is_none_or(|file| it.file == file))
    }

    pub fn uses_pnetcdf(&self) -> bool {
        self.datasets().any(|it| matches!(it.storage, Storage::Fixed | Storage::Record))
    }

    pub fn uses_hdf5(&self) -> bool {
        let has_buffer = self.file.is_some_and(|file| self.run.file(file).sieve_buffer.is_some());
        has_buffer
            || self.datasets().any(|it| !matches!(it.storage, Storage::Fixed | Storage::Record))
    }

    /// Since 1.15, PnetCDF's default is a driver of its own, GIO, which makes no MPI-IO call.
    pub(super) fn uses_gio(&self) -> bool {
        !self.uses_mpi_io() && self.uses_pnetcdf()
    }
}
