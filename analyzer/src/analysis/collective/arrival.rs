//! One rank's part in one collective, and the I/O that it did there.

use crate::analysis::Span;
use crate::model::{Bytes, Call, Nanos, Object, ProcessId};

/// A rank's I/O in one collective is kept in at most this many pieces.
const MAX_PIECES: usize = 24;

/// Names one collective on all its ranks.
pub type Key = (Object, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arrival {
    pub process: ProcessId,
    pub call: Call,
    /// The filter lets it through.
    pub kept: bool,
    pub span: Span,
    /// The time since the process left its previous collective.
    pub pause: Nanos,
    /// What the rank brought.
    pub bytes: Bytes,
}

/// What happened inside an [`Arrival`]. Most communication calls have none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inner<'a> {
    /// Between the start and the wait of a split or nonblocking call the rank was elsewhere.
    pub away: Span,
    /// Read and written at POSIX.
    pub bytes: Bytes,
    /// The part of the I/O time that went to locks, syncs and other calls that move no data.
    pub overhead: Nanos,
    /// In order, and disjoint.
    pub pieces: &'a [Piece],
}

impl Inner<'_> {
    pub fn busy(&self) -> Nanos {
        self.pieces.iter().map(|piece| piece.busy).sum()
    }

    /// The I/O time that falls in `span`.
    #[inline]
    pub fn busy_in(&self, span: Span) -> Nanos {
        self.pieces.iter().map(|piece| piece.busy_in(span)).sum()
    }
}

/// A stretch with I/O, which fills it unless it stands for many calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Piece {
    pub span: Span,
    pub busy: Nanos,
}

impl Piece {
    #[inline]
    pub fn is_solid(&self) -> bool {
        self.busy == self.span.length()
    }

    #[inline]
    pub fn busy_in(&self, span: Span) -> Nanos {
        let (overlap, length) = (self.span.overlap(span), self.span.length());
        if self.is_solid() || overlap == 0 {
            overlap
        } else {
            (u128::from(self.busy) * u128::from(overlap) / u128::from(length)) as Nanos
        }
    }
}

/// Gathers any number of calls into few pieces by closing the shortest gaps. Their sum stays exact.
#[derive(Default)]
pub struct Pieces {
    pub list: Vec<Piece>,
    /// Gaps up to this long are closed.
    closed: Nanos,
}

impl Pieces {
    #[inline]
    pub fn add(&mut self, piece: Piece) {
        self.push(piece);
        while self.list.len() > MAX_PIECES {
            self.closed = (self.closed * 2).max(256);
            std::mem::take(&mut self.list).into_iter().for_each(|piece| self.push(piece));
        }
    }

    #[inline]
    fn push(&mut self, mut piece: Piece) {
        while let Some(last) =
            self.list.pop_if(|last| piece.span.start <= last.span.end + self.closed)
        {
            piece.span.join(last.span);
            piece.busy += last.busy;
        }
        // Requests in flight together take their time once.
        piece.busy = piece.busy.min(piece.span.length());
        self.list.push(piece);
    }

    /// Drops what lies outside `span`.
    pub fn clip(&mut self, span: Span) {
        for piece in &mut self.list {
            *piece = Piece { busy: piece.busy_in(span), span: piece.span.within(span) };
        }
        self.list.retain(|piece| piece.busy > 0);
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.closed = 0;
    }
}
