//! Communicators, and files as MPI opened them.

use iotrace_format::note::RankRun;

use super::{Bytes, CommId, FileId, Rank, Text};

/// Names with their values.
pub type Pairs = Vec<(Text, Text)>;

/// An ordered group of ranks. Duplicates of a communicator share one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Communicator {
    /// At least 1 and at most [`MAX_RANKS`](super::MAX_RANKS).
    pub size: u32,
    /// `size` ranks of the world, or none if they are not known.
    pub members: Vec<RankRun>,
}

impl Communicator {
    /// The ranks from 0 up to `size`.
    pub fn world(size: u32) -> Self {
        let all = RankRun { first: 0, count: size, stride: 1 };
        Self { size, members: vec![all] }
    }

    /// The members' world ranks, in order.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> + '_ {
        self.members.iter().flat_map(|run| {
            (0..run.count).map(|n| Rank(run.first.wrapping_add(n.wrapping_mul(run.stride as u32))))
        })
    }
}

/// One file on one communicator, over all the times that it was opened there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MpiFile {
    pub file: FileId,
    /// `None` if the note that names it was lost.
    pub communicator: Option<CommId>,
    /// Each distinct set.
    pub hints: Vec<Hints>,
    /// Each distinct shape, the most common first.
    pub views: Vec<View>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// What the program asked for.
    pub requested: Pairs,
    /// What the library says is in effect.
    pub effective: Pairs,
}

/// The shape of a file view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct View {
    /// Data in one tile of the file type.
    pub size: Bytes,
    /// From one tile to the next.
    pub extent: Bytes,
    /// The first contiguous piece; zero for a view with no gaps.
    pub piece: Bytes,
    /// The gap after that piece.
    pub gap: Bytes,
    /// How many processes set a view of this shape.
    pub processes: u32,
}
