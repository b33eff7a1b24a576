//! One run, whatever it was read from: its facts in memory, and its calls as a stream.

pub mod counters;
mod event;
mod file;
mod filter;
mod ids;
mod mpi;
mod process;
mod profile;
pub mod program;
pub mod python;
mod repeats;
mod run;
pub mod selection;
mod source;
mod span;
pub mod standing;
mod stream;
mod sums;

pub use event::{Event, Object, Row, Scope, SizeRange};
pub use file::{Component, File, FileSystem, Interface, OpenFlags};
pub use filter::{Filter, FilterError, PathPattern, RankSet, parse_seconds};
pub use ids::{
    Bytes, CommId, DatasetId, FileId, HostId, MpiFileId, Nanos, ProcessId, Rank, RegionId, Text,
    seconds,
};
pub use iotrace_format::fact::{Overhead, OverheadOf};
pub use iotrace_format::{Call, Layer, Op};
pub use mpi::{Buffer, Communicator, Hints, Inside, MpiFile, OpenMode, Pairs, Pieces, View};
pub use process::{Ending, Host, OpenCall, Process};
pub use profile::{FAULT_AROUND, Faults, OTHER_THREADS, Profile, Sample, Scheduled, Unsampled};
pub(crate) use repeats::{Repeats, is_transfer};
pub use run::{AddedHint, Knows, Origin, Run, RunSummary, Unseen, Warning};
pub use source::{Recorded, Sink, Source};
pub(crate) use span::Span;
pub(crate) use sums::{Amount, Vote, effective_count, fade, share};

/// No run has more ranks than this.
pub const MAX_RANKS: u32 = 1 << 20;
/// No instant lies later in a run than this, about 417 days.
pub const MAX_NANOS: Nanos = 1 << 55;
