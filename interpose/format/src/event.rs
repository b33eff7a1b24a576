//! One recorded call, and the small types that it is made of.

use serde::{Deserialize, Serialize};

use crate::Call;

/// Calls nested deeper than this are not recorded as enclosing calls.
pub const MAX_DEPTH: usize = 8;

/// An instant: the process's counter shifted right by its `tick_shift`.
pub type Ticks = u64;

/// What a call acted on. A note of the same process defines it; all kinds share one numbering.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ObjectId(pub u32);

impl ObjectId {
    /// The call has no object.
    pub const NONE: Self = Self(0);
    /// Stands for every object past [`Self::LIMIT`].
    pub const OVERFLOW: Self = Self(1);
    /// The first id that a note may define.
    pub const FIRST: Self = Self(2);
    /// Ids stay below this.
    pub const LIMIT: u32 = 1 << 18;
}

/// A finished call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub call: Call,
    pub object: ObjectId,
    /// The position in the file in bytes, or [`Self::NO_OFFSET`].
    pub offset: u64,
    /// Bytes really moved. A truncate, allocate or map has its length here, a flush the bytes that
    /// it passed on, and a communication call the bytes that this rank brought.
    pub bytes: u64,
    pub start: Ticks,
    pub end: Ticks,
    /// Zero on success, else `errno` or the library's error code.
    pub error: u32,
    /// For a collective, its place in the order of its object's collectives, which is the same on
    /// every rank: see [`sequence`]. For a stdio write, [`Self::UNBUFFERED`] or zero. For `open` and
    /// `fopen`, [`Self::TRUNCATES`] and [`Self::APPENDS`]. For a rename, the id of the new name.
    pub aux: u64,
}

impl Event {
    /// The offset is unknown, or the call has none.
    pub const NO_OFFSET: u64 = u64::MAX;
    /// The stream held nothing back after this write, so it went to the kernel.
    pub const UNBUFFERED: u64 = 1;
    /// The open had `O_TRUNC`.
    pub const TRUNCATES: u64 = 2;
    /// The open had `O_APPEND`.
    pub const APPENDS: u64 = 4;

    /// A successful call on `object` with no offset and no bytes.
    #[inline(always)]
    pub const fn new(call: Call, object: ObjectId, start: Ticks, end: Ticks) -> Self {
        Self { call, object, offset: Self::NO_OFFSET, bytes: 0, start, end, error: 0, aux: 0 }
    }

    #[inline(always)]
    pub fn known_offset(&self) -> Option<u64> {
        (self.offset != Self::NO_OFFSET).then_some(self.offset)
    }

    /// What was known of this call on entry.
    #[inline(always)]
    pub fn scope(&self) -> Scope {
        Scope { call: self.call, object: self.object, start: self.start, aux: self.aux }
    }
}

/// A call that was entered and not yet left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub call: Call,
    pub object: ObjectId,
    pub start: Ticks,
    pub aux: u64,
}

/// The `aux` of the `call`-th collective on the `open`-th open of an MPI file, both from 1: the
/// open itself is call 1. A communication call has `open` 0, and counts over its communicator.
#[inline(always)]
pub const fn sequence(open: u32, call: u64) -> u64 {
    ((open as u64) << 40).wrapping_add(call)
}

/// The size class that folded rows keep: 0 for no bytes, else `k` for `2^(k-1) <= bytes < 2^k`.
#[inline(always)]
pub const fn size_bucket(bytes: u64) -> u8 {
    (u64::BITS - bytes.leading_zeros()) as u8
}

/// The bits of one peer, which hold its world rank plus 1.
const PEER_BITS: u32 = 21;

/// The `aux` and `offset` of a message call that may have waited for these ranks of the world.
/// With none, or more than six, the peers are unknown.
pub fn pack_peers(peers: &[u32]) -> (u64, u64) {
    let word = |ranks: &[u32]| {
        ranks.iter().fold(0, |word, &rank| word << PEER_BITS | (u64::from(rank) + 1))
    };
    match peers.len() {
        1..=3 => (word(peers), Event::NO_OFFSET),
        4..=6 => (word(&peers[..3]), word(&peers[3..])),
        _ => (0, Event::NO_OFFSET),
    }
}

/// The ranks that [`pack_peers`] was given, in no order.
pub fn unpack_peers(aux: u64, offset: Option<u64>) -> impl Iterator<Item = u32> {
    let fields =
        |word: u64| [0, 1, 2].map(|at| (word >> (at * PEER_BITS)) as u32 & ((1 << PEER_BITS) - 1));
    [aux, offset.unwrap_or(0)].into_iter().flat_map(fields).filter_map(|field| field.checked_sub(1))
}
