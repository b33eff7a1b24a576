//! The run itself: its facts, and the ways to look them up.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::{
    CommId, Communicator, File, FileId, Filter, Host, HostId, Layer, MpiFile, MpiFileId, Nanos,
    Object, Pairs, Process, ProcessId, Rank, Source, Text,
};

/// What kind of file a run was read from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Trace,
    Darshan,
}

/// What the input can tell. Its reader settles that, so nothing later asks what kind of file it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Knows {
    /// What a process did between its file calls: messages, waits for children, its start.
    pub between_calls: bool,
    /// Which calls were made inside which, and about when summed ones were made.
    pub nesting: bool,
    /// Which ranks share a host, and so a clock and a link.
    pub hosts: bool,
}

/// I/O that the job set up, and that no tracer of calls can see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unseen {
    IoUring,
    KernelAio,
    /// A process shut the library out with a seccomp filter.
    Filtered,
    /// The job started this statically linked program.
    StaticProgram(Text),
    /// Inlined `putc_unlocked` or `getc_unlocked`: the file's stdio counts are too low.
    InlineStdio(FileId),
    /// MPI calls were only forwarded, since the library's ABI is not known.
    UnknownMpi,
}

/// A hint that the user had the library add.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddedHint {
    pub hint: iotrace_format::hint::Hint,
    /// The files that got it; empty if none did.
    pub files: BTreeSet<FileId>,
}

/// A sentence on a problem met while reading. It may hold text from the job.
pub type Warning = String;

/// One of the runs in a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunSummary {
    /// From 1, in order of start: what `--run` takes.
    pub number: usize,
    /// Its `IOTRACE_RUN`.
    pub name: Option<Text>,
    /// Nanoseconds since 1970.
    pub started: u64,
    pub command: Vec<Text>,
    pub ranks: u32,
    pub processes: usize,
}

/// One job. It holds the facts, and streams the calls on demand.
#[derive(Default)]
pub struct Run {
    pub origin: Origin,
    pub knows: Knows,
    /// The file that it was read from.
    pub path: PathBuf,
    /// Its number among `runs`.
    pub number: usize,
    /// All runs in that file, this one included; may be empty if there is only one.
    pub runs: Arc<[RunSummary]>,
    /// The wall clock at instant 0, in nanoseconds since 1970.
    pub started: u64,
    /// No instant in the run is later.
    pub duration: Nanos,
    /// Rank 0's, or the first process's without MPI.
    pub command: Vec<Text>,
    /// The batch system's name for the job.
    pub job_id: Option<Text>,
    /// Whose job it was: the login name, and the user's number.
    pub user: Option<Text>,
    pub uid: Option<u32>,
    /// The size of `MPI_COMM_WORLD`, or the ranks of `torchrun`; 0 with neither.
    pub world_size: u32,
    /// Its ranks are those of `torchrun`, and the processes that a rank started count as that rank.
    pub is_torchrun: bool,
    /// The start of `MPI_Get_library_version`.
    pub mpi_library: Option<Text>,
    /// The allow-listed environment.
    pub settings: Pairs,
    /// In the order in which they were given.
    pub added_hints: Vec<AddedHint>,
    pub hosts: Vec<Host>,
    /// The ranks in order, then the others by start.
    pub processes: Vec<Process>,
    /// One for each path.
    pub files: Vec<File>,
    pub communicators: Vec<Communicator>,
    pub mpi_files: Vec<MpiFile>,
    /// How far instants on two hosts may be out against each other. It is 0 with one host, and
    /// `None` if nothing bounds it, so that the hosts' wall clocks had to be taken on trust.
    pub clock_uncertainty: Option<Nanos>,
    pub unseen: Vec<Unseen>,
    pub program: super::program::Program,
    pub counters: super::counters::Counters,
    /// Add to these with [`Run::warn`].
    warnings: Vec<Warning>,
    pub(super) filter: Filter,
    /// By file, whether the filter lets it through; `None` if it lets all.
    pub(super) kept_files: Option<Vec<bool>>,
    pub(super) source: Option<Box<dyn Source>>,
    pub(super) failure: OnceLock<String>,
    pub(super) streamed: AtomicU64,
}

impl Run {
    /// A run on one clock, from an input that tells all that a trace does.
    pub fn traced() -> Self {
        let knows = Knows { between_calls: true, nesting: true, hosts: true };
        Self { knows, number: 1, clock_uncertainty: Some(0), ..Self::default() }
    }
    pub fn warn(&mut self, warning: impl Into<Warning>) {
        self.warnings.push(warning.into());
    }

    pub(crate) fn reword_warnings(&mut self, reword: impl Fn(&str) -> Warning) {
        self.warnings.iter_mut().for_each(|warning| *warning = reword(warning));
    }

    /// Problems met while reading. Ask after streaming, which can add one.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let all = self.warnings.iter().chain(self.failure.get());
        all.map(String::as_str)
    }

    /// The rank that people know a process by: without MPI, the one that its launcher gave it.
    pub fn rank_of(&self, process: &Process) -> Option<Rank> {
        let launched = process.launch_rank.filter(|_| self.world_size == 0 || self.is_torchrun);
        process.rank.or(launched)
    }

    /// Every process, whatever the filter.
    pub fn process_ids(&self) -> impl DoubleEndedIterator<Item = ProcessId> + use<> {
        (0..self.processes.len()).map(ProcessId::at)
    }

    /// The ranks of the world of which nothing is known.
    pub fn missing_ranks(&self) -> Vec<Rank> {
        let ranks = (0..self.world_size).map(Rank);
        ranks.filter(|&rank| self.by_rank(rank).is_none()).collect()
    }

    pub fn by_rank(&self, rank: Rank) -> Option<ProcessId> {
        let key = |process: &Process| process.rank.map_or(u32::MAX, |rank| rank.0);
        let found = self.processes.binary_search_by_key(&rank.0, key);
        found.ok().map(ProcessId::at)
    }

    /// Every rank is there, and every process ended normally and is whole.
    pub fn is_complete(&self) -> bool {
        let whole = |process: &Process| process.ending.is_normal() && !process.damaged;
        self.processes.iter().all(whole) && self.missing_ranks().is_empty()
    }

    /// A number that processes with one clock share.
    pub fn clock_of(&self, process: ProcessId) -> u32 {
        if self.knows.hosts { self.process(process).host.0 } else { process.0 }
    }

    /// The file behind an object.
    pub fn file_of(&self, object: Object) -> Option<FileId> {
        match object {
            Object::File(file) => Some(file),
            Object::MpiFile(id) => Some(self.mpi_file(id).file),
            Object::Dataset(id) => Some(self.program.dataset(id).file),
            _ => None,
        }
    }

    /// The tallies that pass the filter. None pass a window of time, since they cannot be cut.
    pub(crate) fn tallies(&self) -> impl Iterator<Item = &super::counters::Tally> + Clone {
        let whole = self.filter.from.is_none() && self.filter.to.is_none();
        let all = self.counters.tallies.iter();
        all.filter(move |it| whole && self.keeps_file(it.file) && self.keeps_process(it.process))
    }

    /// The ranks whose POSIX records of a file are lost, if that can be told.
    pub(crate) fn unrecorded(&self, file: FileId) -> Option<Vec<ProcessId>> {
        let is_known =
            self.counters.incomplete.contains(&Layer::Posix) && self.filter.ranks.is_none();
        let records = is_known
            .then(|| self.tallies().filter(|it| (it.file, it.layer) == (file, Layer::Posix)))?;
        let recorded = BTreeSet::from_iter(records.map(|it| it.process));
        let is_lost = |id: &ProcessId| self.process(*id).rank.is_some() && !recorded.contains(id);
        let has_sums = recorded.iter().any(|&id| self.process(id).shared);
        (!has_sums).then(|| self.process_ids().filter(is_lost).collect())
    }

    /// How many of something each process may keep, so that the run keeps about `total`.
    pub(crate) fn allowance(&self, total: usize, limits: std::ops::Range<usize>) -> usize {
        (total / self.processes.len().max(1)).clamp(limits.start, limits.end)
    }

    pub fn process(&self, id: ProcessId) -> &Process {
        &self.processes[id.index()]
    }

    pub fn host(&self, id: HostId) -> &Host {
        &self.hosts[id.index()]
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id.index()]
    }

    /// The file's name, and those that renames gave to it in turn. Of several, the first is taken.
    pub fn later_names(&self, id: FileId) -> impl Iterator<Item = FileId> {
        // Names that are swapped go round in a circle.
        const MOST: usize = 8;
        std::iter::successors(Some(id), |&id| self.file(id).renamed_to.first().copied()).take(MOST)
    }

    pub fn mpi_file(&self, id: MpiFileId) -> &MpiFile {
        &self.mpi_files[id.index()]
    }

    pub fn communicator(&self, id: CommId) -> &Communicator {
        &self.communicators[id.index()]
    }

    /// The ranks that take part in a collective on `object`.
    pub fn communicator_of(&self, object: Object) -> Option<CommId> {
        match object {
            Object::Communicator(id) => Some(id),
            Object::MpiFile(id) => self.mpi_file(id).communicator,
            _ => None,
        }
    }
}
