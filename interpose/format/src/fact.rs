//! Facts: the notes that came after format version 1 was released.
//!
//! A fact stands among the notes as a note of kind [`KIND`], which an older reader skips. Variants
//! are part of the format: append new ones, and never change the fields of one that was released.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, note, python, secrets, standing};

/// Past every kind of [`note::Note`].
const KIND: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fact {
    /// A descriptor of the file had these bits of [`usage`].
    Used { file: ObjectId, usage: u8 },
    /// The Lustre storage targets that hold the file, in the order of its stripes.
    Targets { file: ObjectId, targets: Vec<u32> },
    /// HDF5's chunk cache for a dataset that was read or written.
    ChunkCache { dataset: ObjectId, bytes: u64 },
    /// HDF5's sieve buffer for a file whose driver uses one.
    SieveBuffer { file: ObjectId, bytes: u64 },
    /// A file got these of the user's [hints](crate::hint); with no file, they were asked for.
    Hints { file: ObjectId, hints: Vec<note::Text> },
    /// A batch of [`profile`](crate::profile) records.
    Profile(Vec<u8>),
    /// Why the process has no samples, unless it has some after all.
    Unsampled(crate::profile::Unsampled),
    /// The highest sums hold.
    Site(Site),
    /// An MPI file was opened with these bits of [`OPEN_MODES`]. From rank 0 of its communicator.
    OpenMode { mpi_file: ObjectId, mode: u16 },
    /// The pieces in one tile of a view, whose note has the usual piece and gap.
    Pieces { view: note::View, count: u64, smallest: u64, largest: u64 },
    /// More of the process's collectives on an MPI file; the sums add up.
    Inside { mpi_file: ObjectId, sums: Inside },
    /// A file or a dataset turned out to have this name, in place of that in its note.
    Named { object: ObjectId, name: note::Text },
    /// The process exited with this status, which is not 0.
    Failed { status: u8 },
    /// The file had this size when it was opened.
    Size { file: ObjectId, bytes: u64 },
    /// A file was renamed so, once or more. Unlike the events, this outlasts a fold.
    Renamed { from: ObjectId, to: ObjectId },
    /// The one with the greatest age holds.
    Overhead(Overhead),
    /// What the process itself found out about its Python.
    Python(python::Record),
    /// What `iotrace run` saw of a process's Python threads from the counter reading `start` on.
    /// It is in frames of its own kind, and has ids of its own.
    Watched { start: u64, records: Vec<python::Record> },
    /// MPI was started for the use of one thread alone.
    OneMpiThread,
    /// The latest for each thread and call holds.
    Mark(standing::Mark),
    /// What may be under way while the process is in another call: a message of up to this many
    /// bytes, if there was a large one, and a receive that did not block.
    Posted { largest: u64, receives: bool },
    /// The latest holds.
    Look(standing::Look),
    /// Something that was waiting for the process saw it dead at this counter. The earliest holds.
    Gone { counter: u64 },
    /// A read or write had its data in pieces. The first of each call and class of sizes is noted.
    MemoryType { mpi_file: ObjectId, call: u16, buffer: Buffer },
    /// The process's first read, or first write, of part of a dataset.
    Selection { dataset: ObjectId, is_write: bool, selection: crate::dataset::Selection },
}

/// How the data of one MPI-IO call lay in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    pub bytes: u64,
    pub pieces: u64,
    /// The usual piece.
    pub piece: u64,
}

/// The bits of [`Fact::OpenMode`], from the lowest, as in the standard ABI of MPI 5.
pub const OPEN_MODES: [&str; 9] = [
    "MPI_MODE_APPEND",
    "MPI_MODE_CREATE",
    "MPI_MODE_DELETE_ON_CLOSE",
    "MPI_MODE_EXCL",
    "MPI_MODE_RDONLY",
    "MPI_MODE_RDWR",
    "MPI_MODE_SEQUENTIAL",
    "MPI_MODE_UNIQUE_OPEN",
    "MPI_MODE_WRONLY",
];

/// What ROMIO did inside some of a process's blocking collective reads and writes.
///
/// Times are nanoseconds. What the four parts leave of `time` is POSIX calls and ROMIO's own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inside {
    /// The collectives that are summed, and their whole time.
    pub calls: u64,
    pub time: u64,
    /// Rounds of exchange, each of which fills the aggregators' buffers once. A driver that does
    /// not begin them with `MPI_Alltoall` shows none.
    pub rounds: u64,
    /// Data, and lists of offsets, sent to any rank, the process itself included.
    pub bytes_sent: u64,
    /// Starting sends and receives.
    pub posting: u64,
    /// Waiting for them to complete, which includes waiting for the other rank to come to them.
    pub waiting: u64,
    /// In ROMIO's own collectives, where a rank waits for one that is late, or busy with a round.
    pub meeting: u64,
    /// Making, committing and freeing datatypes. Frees past the first few are estimated.
    pub datatypes: u64,
}

impl Inside {
    pub fn add(&mut self, more: &Self) {
        let Self { calls, time, rounds, bytes_sent, posting, waiting, meeting, datatypes } = self;
        for (sum, more) in [
            (calls, more.calls),
            (time, more.time),
            (rounds, more.rounds),
            (bytes_sent, more.bytes_sent),
            (posting, more.posting),
            (waiting, more.waiting),
            (meeting, more.meeting),
            (datatypes, more.datatypes),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

/// The outermost calls with one code on one object that were made from a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub stack: ObjectId,
    pub object: ObjectId,
    pub call: u16,
    pub samples: u64,
    /// An estimate of the time in all such calls.
    pub nanos: u64,
}

/// What the library has added to the process's calls so far, deliveries aside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overhead {
    /// The counts since the library was loaded.
    pub age: u64,
    /// The process is about to end.
    pub is_last: bool,
    /// Picoseconds for a call that is timed and recorded, and for one that is only counted.
    pub timing: u64,
    pub counting: u64,
    pub kinds: Vec<OverheadOf>,
}

/// The further time for all calls with one code, and how many of them were only counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverheadOf {
    pub call: u16,
    pub nanos: u64,
    pub counted: u64,
}

/// The bits of [`Fact::Used`]. The flags of `open` have other values on each architecture.
pub mod usage {
    pub const SYNC: u8 = 1;
    /// `O_DSYNC` without `O_SYNC`.
    pub const DATA_SYNC: u8 = 2;
    pub const DIRECT: u8 = 4;
    pub const TRUNCATE: u8 = 8;
    pub const MAPPED: u8 = 16;
    /// Mapped so that stores change the file.
    pub const MAPPED_TO_WRITE: u8 = 32;
}

impl Fact {
    /// The fact as it stands in a block, with its secrets masked; `None` past [`note::MAX_NOTE`].
    pub fn encode(&self) -> Option<Vec<u8>> {
        note::pack(&(KIND, secrets::notes::fact(self).as_ref().unwrap_or(self)))
    }
}

/// The facts of a block of notes that this release knows, with their secrets masked.
pub fn decode(block: &[u8]) -> impl Iterator<Item = Fact> {
    let is_fact = |body: &&[u8]| note::unpack::<u32>(body) == Ok(KIND);
    let bodies = note::bodies(block).flatten().filter(is_fact);
    let facts = bodies.filter_map(|body| Some(note::unpack::<(u32, Fact)>(body).ok()?.1));
    facts.map(|fact| secrets::notes::fact(&fact).unwrap_or(fact))
}
