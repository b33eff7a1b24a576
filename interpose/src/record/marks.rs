//! Shows in the spool which message call a thread is in, so that a hung job tells where it stood.
//!
//! Most of these calls never become records, so a mark is one word that the next call overwrites.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use iotrace_format::Call;
use iotrace_format::spool::{self, MARK_WORDS, MARKS};

use super::session::{self, Session};
use super::thread;
use crate::sys;

large! {
    /// For threads that find no mark in the spool. Nothing reads them.
    static SPARES: [[AtomicU64; MARK_WORDS]; MARKS] =
        [const { [const { AtomicU64::new(0) }; MARK_WORDS] }; MARKS];
}

/// All zeros is a thread that has no mark yet.
pub struct Own {
    /// The address of the session whose spool has the mark, which a `fork` changes.
    session: Cell<usize>,
    word: Cell<Option<&'static AtomicU64>>,
}

/// The thread's mark, which is wiped when this is dropped.
pub struct Mark(&'static AtomicU64);

#[inline(always)]
fn address(session: &Session) -> usize {
    std::ptr::from_ref(session).addr()
}

impl Mark {
    #[inline(always)]
    pub fn own() -> Self {
        let own = &thread::current().mark;
        let is_current = own.session.get() == session::current().map_or(0, address);
        Self(own.word.get().filter(|_| is_current).unwrap_or_else(claim))
    }

    /// `start` is a counter reading.
    #[inline(always)]
    pub fn enter(&self, call: Call, start: u64) {
        self.0.store(spool::marked_call(call, start), Relaxed);
    }
}

impl Drop for Mark {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Relaxed);
    }
}

/// An unused mark, or else that of a thread which has ended.
#[cold]
#[inline(never)]
#[allow(clippy::indexing_slicing, reason = "the index is a remainder")]
fn claim() -> &'static AtomicU64 {
    let (own, tid, session) = (&thread::current().mark, sys::tid(), session::current());
    let in_spool = session.and_then(|session| {
        let (marks, me) = (session.spool.marks(), spool::mark_owner(tid, session.tick_shift));
        let take = |owner: &AtomicU64, from| owner.compare_exchange(from, me, Relaxed, Relaxed);
        let abandoned = |[owner, ..]: &&[AtomicU64; MARK_WORDS]| {
            let last = owner.load(Relaxed);
            !sys::exists(last as u32) && take(owner, last).is_ok()
        };
        let unused = marks.iter().find(|[owner, ..]| take(owner, 0).is_ok());
        unused.or_else(|| marks.iter().find(abandoned))
    });
    let [_, word, ..] = in_spool.unwrap_or(&SPARES[tid as usize % MARKS]);
    own.session.set(session.map_or(0, address));
    own.word.set(Some(word));
    word
}
