//! Calls that leave a mark on entry, so that a hung job shows where it stood and the calls made
//! inside are tied to them.
//!
//! The functions that hundreds of hooks share take scalars, which stay in registers.

use iotrace_format::{Call, Event, ObjectId, Scope};

use super::{Record, leaf, write};
use crate::process::{self, Session};
use crate::sys::{clock, thread};

/// A call in progress. If it is unwound through, it is recorded as cancelled.
#[must_use]
pub struct Entered {
    /// The call so far, with its start.
    pub event: Event,
    /// Set while the call is on the thread's stack.
    session: Option<&'static Session>,
}

#[inline(always)]
pub fn enter(call: Call, object: ObjectId, aux: u64) -> Entered {
    let start = clock::now();
    Entered::new(call, object, aux, start, push(call, object, aux, start))
}

#[inline(never)]
fn push(call: Call, object: ObjectId, aux: u64, start: u64) -> Option<&'static Session> {
    let session = process::session().filter(|_| thread::current().stack.has_room())?;
    write(session, Record::Enter(Scope { call, object, start: session.ticks(start), aux }));
    Some(session)
}

/// Like [`enter`] for a call that is polled: it is written only if something is recorded inside
/// it, or if it is ended by [`Entered::leave`] and not by [`Entered::leave_quietly`].
pub fn enter_quietly(call: Call, object: ObjectId, aux: u64) -> Entered {
    let (start, stack) = (clock::now(), &thread::current().stack);
    let session = process::session().filter(|_| stack.has_room()).inspect(|session| {
        stack.push_unwritten(Scope { call, object, start: session.ticks(start), aux });
    });
    Entered::new(call, object, aux, start, session)
}

#[inline(never)]
fn pop(
    session: &'static Session,
    object: ObjectId,
    offset: u64,
    bytes: u64,
    end: u64,
    aux: u64,
    error: u32,
) {
    // A forked child returns from calls that its parent entered.
    if process::session().is_some_and(|current| std::ptr::eq(current, session)) {
        let end = session.ticks(end);
        write(
            session,
            Record::Leave(Event { object, offset, bytes, end, aux, error, ..Event::default() }),
        );
    }
}

#[cold]
#[inline(never)]
fn too_deep(event: Event) {
    leaf(event);
}

impl Entered {
    #[inline(always)]
    fn new(
        call: Call,
        object: ObjectId,
        aux: u64,
        start: u64,
        session: Option<&'static Session>,
    ) -> Self {
        Self { event: Event { aux, ..Event::new(call, object, start, start) }, session }
    }

    /// The call as an event that ends now.
    #[inline(always)]
    pub fn until_now(&self) -> Event {
        Event { end: clock::now(), ..self.event }
    }

    #[inline(always)]
    pub fn leave(self, event: Event) {
        let session = self.session;
        std::mem::forget(self);
        finish(session, event);
    }

    pub fn leave_quietly(self) {
        if self.session.is_none() || thread::current().stack.pop_unwritten() {
            return std::mem::forget(self);
        }
        let event = self.until_now();
        self.leave(event);
    }
}

#[inline(always)]
fn finish(session: Option<&'static Session>, event: Event) {
    let Event { object, offset, bytes, end, aux, error, .. } = event;
    match session {
        Some(session) => pop(session, object, offset, bytes, end, aux, error),
        None => too_deep(super::writer::copied(&event)),
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        finish(self.session, Event { error: libc::ECANCELED as u32, ..self.until_now() });
    }
}
