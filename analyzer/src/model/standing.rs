//! What is known of a process that did not end, beyond the calls that it was in.

pub use iotrace_format::standing::State;

use super::{Bytes, Call, CommId, FileId, Nanos, Rank, Text};

/// A shorter wait is what any job shows at any instant.
pub const STANDSTILL: Nanos = 1_000_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Its spool was read. Otherwise it may have gone on after the last that the trace has.
    pub is_known: bool,
    /// Something saw it die, which was at `known_until` or shortly before.
    pub was_seen_to_end: bool,
    /// No thread but one may call MPI.
    pub has_one_mpi_thread: bool,
    /// Its largest message, if that had more than a MiB.
    pub largest_sent: Bytes,
    /// It has made a receive that does not block.
    pub posts_receives: bool,
    /// One for each of the process's `open_calls`.
    pub waits: Vec<Wait>,
    pub look: Option<Look>,
}

/// More about the calls that a thread is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// When the thread was last seen to do anything else.
    pub since: Nanos,
    /// For a loop of tests or probes, the last one.
    pub polled: Option<Nanos>,
    /// Of the outermost call: a place in [`Program::stacks`](super::program::Program::stacks).
    pub stack: Option<usize>,
    /// What a message call is on, and whom it waits for.
    pub communicator: Option<CommId>,
    pub peer: Option<Rank>,
    /// It does nothing but that.
    pub receives: bool,
    pub sends: bool,
}

/// The last stretch of time in which the process was looked at from outside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Look {
    pub from: Nanos,
    pub at: Nanos,
    pub tasks: Vec<Task>,
}

/// One of its threads, or a descendant that is not traced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    pub thread: u32,
    /// Empty for a thread.
    pub program: Text,
    /// Within the look and since its start, to a hundredth of a second.
    pub on_core: Nanos,
    pub ever_on_core: Nanos,
    /// At the end of the look, and since when at least.
    pub state: State,
    pub since: Nanos,
    /// The system call that it sleeps in.
    pub call: Option<Call>,
    pub file: Option<FileId>,
}
