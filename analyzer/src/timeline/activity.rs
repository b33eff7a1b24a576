//! The things that a process can spend time on. Cures are stated in these.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Sampled;
use super::family::{self, Family};
use crate::model::{
    Amount, Bytes, Call, DatasetId, FileId, Layer, Nanos, Object, Op, ProcessId, Scope, Span, Vote,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// On a core, in no traced call. Where the kernel's counts are missing, any time between calls.
    #[default]
    Computing,
    /// Computing beyond the other ranks' mean, for which a file call then waited.
    Surplus,
    /// The program's work from one look-up of a path to the next, as in a search of many folders.
    Search,
    /// For another process. It takes no time in a replay.
    Waiting,
    /// For something that never came.
    Hang,
    /// In `sleep` and its kin.
    Sleep,
    /// Off the core for a reason that is not known, or not measured at all.
    Blocked,
    /// In OpenMP's own code, which keeps the core while it waits for another thread.
    Spinning,
    /// Ready to run, with no core to run on.
    NoCore,
    Tracer,
    /// Starting a process, `MPI_Init` and `MPI_Finalize`.
    Startup,
    Messages,
    /// The MPI library's own work in a collective, for a file or not.
    Exchange,
    /// In a file collective, while other ranks do its I/O.
    PeerIo,
    /// Reads and writes that reach the file system.
    Request,
    /// Page faults that waited for storage.
    PageFaults,
    /// Calls that mostly stop at a stream's buffer.
    Buffered,
    /// Closes that send what was written to a server.
    WriteBack,
    Sync,
    Lock,
    Metadata,
    /// An I/O library's own work outside MPI's collectives.
    Library,
    /// Time in MPI-IO or above, of which counters cannot tell what it went to.
    Unsplit,
    Compression,
    /// Printing numbers as text, or parsing them.
    Text,
    /// The program's other work in an operation.
    Operation,
}

impl Kind {
    /// The time is that of calls with nothing beneath them.
    pub fn is_leaf(self) -> bool {
        use Kind::*;
        matches!(self, Request | Buffered | WriteBack | Sync | Lock | Metadata)
    }
}

/// A stream passes a call of this size straight on.
pub(super) const STREAM_BUFFER: Bytes = 4096;
/// Calls are told apart by their length from here on, so that a stall stands out from a storm.
pub const SLOW_CALL: Nanos = 1 << 22;

/// What sets one activity of a process apart from its others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Doing {
    pub kind: Kind,
    pub call: Call,
    /// The program's own call: the outermost, which may be `call`.
    pub outer: Call,
    /// The MPI-IO call that this is, or is made in.
    pub mpi_call: Option<Call>,
    pub object: Object,
    pub file: Option<FileId>,
    pub dataset: Option<DatasetId>,
    /// Each class holds sizes four times those of the one before, and likewise each pace.
    pub size_class: u8,
    pub pace: u8,
    /// The process's first collective of its kind.
    pub first: bool,
    pub failed: bool,
    /// A late rank's surplus was time off the core.
    pub asleep: bool,
    /// Only counters tell of it: its calls have no order, and what they were made in is inferred.
    pub summed: bool,
    /// The filter drops it, so it is on the timeline but no cure touches it.
    pub dropped: bool,
    /// For time that only samples tell of, the stack that stands for it.
    pub stack: Option<u32>,
    /// And the operation that it is part of.
    pub operation: Option<u32>,
}

#[inline(always)]
pub fn size_class(bytes: Bytes) -> u8 {
    (u64::BITS + 1 - bytes.leading_zeros()) as u8 / 2
}

#[inline(always)]
pub fn pace(nanos: Nanos) -> u8 {
    size_class(nanos / SLOW_CALL)
}

impl Doing {
    pub fn of_kind(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// A call of `bytes` that took `nanos`, made inside `scopes`.
    pub fn of_call(
        own: &Scope,
        scopes: &[Scope],
        bytes: Bytes,
        nanos: Nanos,
        unbuffered: bool,
    ) -> Self {
        let all = || scopes.iter().chain([own]).filter(|it| it.call.layer() != Layer::Tracer);
        let kind = kind_of(own.call, bytes, unbuffered);
        if matches!(kind, Kind::Tracer | Kind::Waiting) {
            return Self::of_kind(kind);
        }
        let has_size = kind.is_leaf() && matches!(own.call.op(), Op::Read | Op::Write | Op::Flush);
        Self {
            kind,
            call: own.call,
            outer: all().next().map_or(own.call, |outer| outer.call),
            mpi_call: all().map(|it| it.call).find(|call| call.layer() == Layer::MpiIo),
            object: own.object,
            file: own.file.or_else(|| all().find_map(|it| it.file)),
            dataset: all().find_map(|it| it.object.dataset()),
            size_class: if has_size || kind == Kind::Exchange { size_class(bytes) } else { 0 },
            pace: if kind.is_leaf() { pace(nanos) } else { 0 },
            ..Self::default()
        }
    }

    /// The same call, as another kind of time.
    pub fn as_kind(&self, kind: Kind) -> Self {
        Self { kind, ..*self }
    }

    /// Whether it is I/O, or work that an I/O library does.
    pub fn is_io(&self) -> bool {
        match self.kind {
            Kind::Exchange | Kind::Messages => self.outer.layer() != Layer::Mpi,
            Kind::PeerIo | Kind::Library | Kind::Unsplit | Kind::Operation => true,
            Kind::Compression | Kind::Text | Kind::Search | Kind::PageFaults => true,
            kind => kind.is_leaf(),
        }
    }

    /// A flush counts as a write, as does a close that writes back.
    pub fn is_write(&self) -> bool {
        matches!(self.call.op(), Op::Write | Op::Flush) || self.kind == Kind::WriteBack
    }

    pub fn is_read(&self) -> bool {
        self.call.op() == Op::Read || self.call == Call::Prefetch
    }

    pub fn is_in_collective(&self) -> bool {
        self.mpi_call.is_some_and(Call::is_collective)
    }

    /// Whether HDF5 makes it for a call that neither moves a dataset's values nor may write those
    /// that were cached.
    pub fn is_for_hdf5_metadata(&self) -> bool {
        use Call::*;
        let moves_values = [H5Dread, H5Dwrite, H5DreadChunk, H5DwriteChunk, H5Dclose, H5Dflush];
        self.outer.layer() == Layer::Hdf5 && !moves_values.contains(&self.outer) && !self.summed
    }

    /// Whether it is a barrier or a fence.
    pub fn only_synchronizes(&self) -> bool {
        matches!(self.call, Call::MpiBarrier | Call::MpiWinFence)
    }

    /// Whether it is made on behalf of HDF5 or PnetCDF.
    pub fn is_under_library(&self) -> bool {
        matches!(self.outer.layer(), Layer::Hdf5 | Layer::Pnetcdf)
    }
}

fn kind_of(call: Call, bytes: Bytes, unbuffered: bool) -> Kind {
    match (call.layer(), call.op()) {
        (Layer::Tracer, _) if call.is_waiting() => Kind::Waiting,
        (Layer::Tracer, _) => Kind::Tracer,
        _ if call.is_collective() => Kind::Exchange,
        (Layer::Mpi, _) if matches!(call, Call::MpiInit | Call::MpiFinalize) => Kind::Startup,
        (Layer::Mpi, _) => Kind::Messages,
        (Layer::MpiIo | Layer::Hdf5 | Layer::Pnetcdf, _) => Kind::Library,
        _ if matches!(call, Call::Fprintf | Call::Fscanf) && !unbuffered => Kind::Text,
        (Layer::Stdio, Op::Read | Op::Write) if !unbuffered && bytes < STREAM_BUFFER => {
            Kind::Buffered
        }
        (Layer::Stdio, Op::Flush) if bytes == 0 => Kind::Buffered,
        (_, Op::Read | Op::Write | Op::Flush) => Kind::Request,
        _ if call == Call::Prefetch => Kind::Request,
        (_, Op::Sync) => Kind::Sync,
        (_, Op::Lock) => Kind::Lock,
        _ => Kind::Metadata,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Among those of the whole timeline.
    pub place: u32,
    pub process: ProcessId,
    pub doing: Doing,
    /// The calls as recorded, with all that was made inside them.
    pub amount: Amount,
    /// Its own time on one rank.
    pub nanos: f64,
    pub span: Span,
    /// How many files it stands for. Of several, `doing` names the one with most time.
    pub files: u32,
    /// The commonest size, if most calls have one.
    pub usual: Vote<Bytes>,
    pub samples: Vec<Sampled>,
    pub crowd: Option<Box<Crowd>>,
}

/// What is known of the ranks behind an activity that sums the calls of all.
#[derive(Clone, Debug, Default)]
pub struct Crowd {
    pub ranks: u32,
    /// How many of them moved its bytes, and the one that moved them all if there is one.
    pub movers: Option<(u32, Option<ProcessId>)>,
    /// The slowest one, with its reads and writes and the mean of the others'.
    pub slowest: Option<(ProcessId, Amount, Amount)>,
}

impl Activity {
    /// How many ranks' calls it sums.
    pub fn ranks(&self) -> u32 {
        self.crowd.as_ref().map_or(1, |crowd| crowd.ranks)
    }

    fn merge(&mut self, other: &mut Self) {
        self.amount += other.amount;
        self.nanos += other.nanos;
        self.span.join(other.span);
        // Activities on two datasets may share their file.
        self.files += other.files.saturating_sub(u32::from(other.doing.file == self.doing.file));
        self.usual.add(other.usual.leader, other.usual.lead);
        self.samples.append(&mut other.samples);
    }
}

/// The activities of one process.
#[derive(Default)]
pub struct Activities {
    pub list: Vec<Activity>,
    /// Built again when it is next needed, since few processes need it for long.
    places: FxHashMap<Doing, u32>,
}

impl Activities {
    pub const COMPUTING: u32 = 0;
    pub const WAITING: u32 = 1;
    pub const SLEEP: u32 = 2;
    pub const BLOCKED: u32 = 3;
    /// The kinds at those places.
    const FIXED: [Kind; 4] = [Kind::Computing, Kind::Waiting, Kind::Sleep, Kind::Blocked];
    /// What a process does outside calls for reasons of its own, the last resort last.
    pub const OUTSIDE: [u32; 3] = [Self::BLOCKED, Self::SLEEP, Self::COMPUTING];
    /// Most tracks gain about this many once they are recorded.
    pub const GAINED_LATER: usize = 4;

    pub fn new() -> Self {
        let mut new = Self::default();
        for kind in Self::FIXED {
            new.place(Doing::of_kind(kind));
        }
        new
    }

    pub fn place(&mut self, doing: Doing) -> u32 {
        if self.places.is_empty() {
            self.places.extend(self.list.iter().map(|it| it.doing).zip(0..));
        }
        *self.places.entry(doing).or_insert_with(|| {
            if self.list.len() == self.list.capacity() {
                self.list.reserve_exact(4 + self.list.len() / 2);
            }
            let files = doing.file.is_some().into();
            self.list.push(Activity { doing, files, ..Activity::default() });
            self.list.len() as u32 - 1
        })
    }

    /// The activity that takes over some of the time of the one at `from`, as another kind.
    pub fn derive(&mut self, from: u32, kind: Kind) -> u32 {
        let Activity { doing, amount, span, files, .. } = self[from];
        let at = self.place(doing.as_kind(kind));
        (self[at].amount, self[at].span, self[at].files) = (amount, span, files);
        at
    }

    pub fn forget_places(&mut self) {
        self.places = FxHashMap::default();
    }

    /// Keeps about `most`, by joining the lesser ones over files of like names, or over all files.
    /// Returns each one's new place.
    pub fn condense(&mut self, most: usize, families: &[Family]) -> Vec<u32> {
        self.forget_places();
        let mut moved = Vec::from_iter(0..self.list.len() as u32);
        let mut order = moved[Self::FIXED.len()..].to_vec();
        order.sort_by_key(|&at| Reverse(self[at].amount.nanos));
        let mut old = self.list.split_off(Self::FIXED.len());
        let mut joined = FxHashMap::default();
        for at in order {
            let activity = &mut old[at as usize - Self::FIXED.len()];
            let common =
                Doing { file: None, object: Object::None, dataset: None, ..activity.doing };
            let family = family::of(families, &activity.doing);
            let has_room = self.list.len() < most || joined.contains_key(&(common, family));
            let key = (common, if has_room { family } else { Family::None });
            moved[at as usize] = match joined.get(&key).filter(|_| self.list.len() >= most / 2) {
                Some(&place) => {
                    self.list[place as usize].merge(activity);
                    place
                }
                None => {
                    // The weightiest stay alone, so that their figures are those of one file.
                    if self.list.len() >= most / 2 {
                        joined.insert(key, self.list.len() as u32);
                    }
                    self.list.push(std::mem::take(activity));
                    self.list.len() as u32 - 1
                }
            };
        }
        moved
    }
}

impl std::ops::Index<u32> for Activities {
    type Output = Activity;

    #[inline(always)]
    fn index(&self, at: u32) -> &Activity {
        &self.list[at as usize]
    }
}

impl std::ops::IndexMut<u32> for Activities {
    #[inline(always)]
    fn index_mut(&mut self, at: u32) -> &mut Activity {
        &mut self.list[at as usize]
    }
}
