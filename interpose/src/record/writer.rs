//! Appends records to a block of the spool.

use std::sync::atomic::Ordering::Relaxed;

use iotrace_format::encode::{Encoder, MAX_RECORD};
use iotrace_format::event::MAX_DEPTH;
use iotrace_format::frame::Kind;
use iotrace_format::{Call, Event, Layer, Scope, Ticks};

use super::Stack;
use super::session::Session;
use crate::spool::Block;
use crate::sys;
use crate::sys::branch::all_clear;

/// A context, every open call, and the record itself.
const RESTART_SIZE: usize = (MAX_DEPTH + 2) * MAX_RECORD;

#[derive(Clone, Copy)]
pub enum Record {
    Leaf(Event),
    Enter(Scope),
    /// Ends the innermost open call, whose start it keeps.
    Leave(Event),
}

/// A copy for a slow path. Passing the original would keep it in memory on the fast path too.
#[inline(always)]
pub fn copied(event: &Event) -> Event {
    let Event { call, object, offset, bytes, start, end, error, aux } = *event;
    Event { call, object, offset, bytes, start, end, error, aux }
}

impl Record {
    /// See [`copied`].
    #[inline(always)]
    pub fn copied(&self) -> Self {
        match *self {
            Self::Leaf(ref event) => Self::Leaf(copied(event)),
            Self::Enter(Scope { call, object, start, aux }) => {
                Self::Enter(Scope { call, object, start, aux })
            }
            Self::Leave(ref event) => Self::Leave(copied(event)),
        }
    }

    #[inline(always)]
    pub fn time(&self) -> Ticks {
        match self {
            Self::Leaf(event) | Self::Leave(event) => event.end,
            Self::Enter(scope) => scope.start,
        }
    }

    /// Keeps the stack right although the record is lost.
    pub fn skip(&self, stack: &Stack) {
        match self {
            Self::Leaf(_) => return,
            Self::Enter(scope) => stack.push(*scope),
            Self::Leave(_) => _ = stack.pop(),
        }
        stack.mark_unwritten();
    }
}

/// All zeros is a writer with no block.
#[derive(Default)]
#[repr(C)]
pub struct Writer {
    /// The address of the session that the block belongs to, which a `fork` changes.
    session: usize,
    /// A copy of the session's.
    tick_shift: u8,
    communication: u32,
    block: Block,
    encoder: Encoder,
    /// The end of the delivery period that the block was opened in.
    period: Ticks,
}

impl Writer {
    #[inline(always)]
    pub fn is_of(&self, session: &Session) -> bool {
        self.session == std::ptr::from_ref(session).addr()
    }

    #[inline(always)]
    pub fn period(&self) -> Ticks {
        self.period
    }

    #[inline(always)]
    pub fn in_ticks(&self, record: Record) -> Record {
        let ticks = |counter: u64| counter.wrapping_shr(self.tick_shift.into());
        let both =
            |event: Event| Event { start: ticks(event.start), end: ticks(event.end), ..event };
        match record {
            Record::Leaf(event) => Record::Leaf(both(event)),
            Record::Enter(scope) => Record::Enter(Scope { start: ticks(scope.start), ..scope }),
            Record::Leave(event) => Record::Leave(both(event)),
        }
    }

    #[inline(always)]
    pub fn is_current(&self, session: &Session, time: Ticks) -> bool {
        self.is_of(session) && time < self.period && self.period == session.due.load(Relaxed)
    }

    pub fn has_block(&self) -> bool {
        self.block.is_open()
    }

    /// Appends to a block that has the stack's calls open. `None` if it is full.
    #[inline(always)]
    pub fn append(&mut self, record: &Record, stack: &Stack) -> Option<()> {
        let (block, encoder) = (&mut self.block, &mut self.encoder);
        // With the choice inside one closure, the compiler keeps the record in memory.
        let length = match *record {
            Record::Leaf(event) => block.put(
                #[inline(always)]
                |out| Some(encoder.leaf(out, &event)),
            ),
            Record::Enter(scope) => block.put(
                #[inline(always)]
                |out| {
                    stack.push(scope);
                    Some(encoder.enter(out, &scope))
                },
            ),
            Record::Leave(event) => block.put(
                #[inline(always)]
                |out| Some(stack.pop().map_or(0, |scope| encoder.leave(out, &scope, &event))),
            ),
        };
        self.charge(record, length?);
        Some(())
    }

    /// Like [`Self::append`], but only for a record that is as predicted.
    #[inline(always)]
    pub fn append_expected(&mut self, record: &Record, stack: &Stack) -> Option<()> {
        let encoder = &mut self.encoder;
        let expected = |surprise| all_clear(surprise).then_some(());
        let length = self.block.put(
            #[inline(always)]
            |out| match record {
                Record::Leaf(event) => {
                    expected(encoder.leaf_surprise(event))?;
                    Some(encoder.expected_leaf(out, event))
                }
                Record::Enter(scope) => {
                    stack.has_room().then_some(())?;
                    expected(encoder.enter_surprise(scope))?;
                    stack.push(*scope);
                    Some(encoder.expected_enter(out, scope))
                }
                Record::Leave(event) => {
                    expected(encoder.leave_surprise(&stack.innermost()?, event))?;
                    stack.pop();
                    Some(encoder.expected_leave(out, event))
                }
            },
        );
        self.charge(record, length?);
        Some(())
    }

    /// Communication has a budget of its own.
    #[inline(always)]
    fn charge(&mut self, record: &Record, length: usize) {
        let (Record::Enter(Scope { call, .. })
        | Record::Leave(Event { call, .. })
        | Record::Leaf(Event { call, .. })) = *record;
        if call.layer() == Layer::Mpi || call == Call::Summed {
            self.communication += length as u32;
        }
    }

    /// Appends after a context of its own, in a new block if there is none. `owner` is the thread
    /// that keeps the block, or zero.
    pub fn append_afresh(
        &mut self,
        session: &Session,
        owner: u32,
        record: &Record,
        stack: &Stack,
    ) -> Option<()> {
        if !self.has_block() {
            let period = session.due.load(Relaxed);
            let block = session.spool.claim(Kind::Events, owner, period)?;
            *self = Self {
                session: std::ptr::from_ref(session).addr(),
                tick_shift: session.tick_shift,
                period,
                block,
                ..Self::default()
            };
        }
        let thread = if owner == 0 { sys::tid() } else { owner };
        self.block.put(|out| Some(self.encoder.context(out, thread, record.time())))?;
        for scope in stack.rewrite() {
            self.block.put(|out| Some(self.encoder.enter(out, &scope)))?;
        }
        self.append(record, stack)
    }

    /// Gives up a block that is full, of a past period, or the parent process's.
    pub fn retire_unless_fit(&mut self, session: &Session, time: Ticks) {
        if !self.is_current(session, time)
            || !session.spool.make_room(&mut self.block, RESTART_SIZE)
        {
            self.retire(session);
        }
    }

    pub fn retire(&mut self, session: &Session) {
        let old = std::mem::take(self);
        if old.is_of(session) {
            session.spool.seal(old.block, old.communication);
        }
    }
}
