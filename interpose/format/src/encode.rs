//! Writes events as records, each holding only what differs from a prediction.
//!
//! ```text
//! 1gggggg d dddddddd   repeat   the last leaf again at its predicted offset; gap and duration
//! 00 fields            leaf     the flagged fields, gap (zigzag), duration
//! 01 fields            leave    the flagged fields, time since the last record (zigzag)
//! 01 fields, CALL set  enter    see below
//! ```
//!
//! A leave never names its call, so that bit tells an enter from it. An enter has no offset, bytes
//! or error: it uses the bytes bit for "the call follows", and the error bit makes it a context.

use crate::event::{Event, Scope, Ticks};
use crate::varint::{self, zigzag};
use crate::{Call, ObjectId, rarely};

/// No record is longer than this.
pub const MAX_RECORD: usize = 64;

/// Room for one record.
pub type RecordBuffer = [u8; MAX_RECORD];

pub(crate) mod tag {
    pub const REPEAT: u8 = 0x80;
    pub const SCOPE: u8 = 0x40;
    pub const CALL: u8 = 0x01;
    pub const OBJECT: u8 = 0x02;
    pub const OFFSET: u8 = 0x04;
    pub const BYTES: u8 = 0x08;
    pub const ERROR: u8 = 0x10;
    pub const AUX: u8 = 0x20;
    pub const ENTER: u8 = SCOPE | CALL;
    pub const ENTER_CALL: u8 = BYTES;
    pub const CONTEXT: u8 = ENTER | ERROR;
    pub const GAP_BITS: u32 = 6;
    pub const DURATION_BITS: u32 = 9;
}

/// What the next record of one kind is expected to hold. All zeros is the state after a context.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Prediction {
    pub call: Call,
    pub object: ObjectId,
    pub bytes: u64,
    pub aux: u64,
    pub offset: u64,
    /// Where the last access ended.
    end: u64,
    /// From the end of one access to the start of the next, so that strides are predicted too.
    skip: u64,
}

impl Prediction {
    #[inline(always)]
    pub fn advance(&mut self, offset: u64, bytes: u64) {
        self.bytes = bytes;
        if offset == Event::NO_OFFSET {
            self.offset = offset;
            return;
        }
        self.skip = offset.wrapping_sub(self.end);
        self.end = offset.wrapping_add(bytes);
        self.offset = self.end.wrapping_add(self.skip);
    }

    /// [`Self::advance`] for the access that was expected.
    #[inline(always)]
    fn came_true(&mut self, offset: u64, bytes: u64) {
        if offset != Event::NO_OFFSET {
            self.end = offset.wrapping_add(bytes);
            self.offset = self.end.wrapping_add(self.skip);
        }
    }

    #[inline(always)]
    fn has_outcome_of(&self, event: &Event) -> bool {
        event.bytes == self.bytes && event.offset == self.offset && event.error == 0
    }

    #[inline(always)]
    fn has_call_of(&self, scope: &Scope) -> bool {
        scope.call == self.call && scope.object == self.object && scope.aux == self.aux
    }

    /// Collectives count up; other scopes stay at zero.
    #[inline(always)]
    fn next_aux(aux: u64) -> u64 {
        aux.wrapping_add(u64::from(aux != 0))
    }

    #[inline(always)]
    pub fn entered(&mut self, scope: &Scope) {
        (self.call, self.object) = (scope.call, scope.object);
        self.aux = Self::next_aux(scope.aux);
    }
}

struct Cursor<'a> {
    out: &'a mut RecordBuffer,
    length: usize,
    tag: u8,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn new(out: &'a mut RecordBuffer, tag: u8) -> Self {
        Self { out, length: 1, tag }
    }

    #[inline(always)]
    fn put(&mut self, value: u64) {
        varint::write(value, |byte| {
            self.out[self.length % MAX_RECORD] = byte;
            self.length += 1;
        });
    }

    #[inline(always)]
    fn field(&mut self, flag: u8, differs: bool, value: u64) {
        if differs {
            self.tag |= flag;
            self.put(value);
        }
    }

    #[inline(always)]
    fn difference(&mut self, flag: u8, value: u64, expected: u64) {
        self.field(flag, value != expected, zigzag(value.wrapping_sub(expected)));
    }

    /// The fields that a leaf and a leave share.
    #[inline(always)]
    fn outcome(&mut self, event: &Event, object: ObjectId, aux: u64, expected: &mut Prediction) {
        self.field(tag::OBJECT, event.object != object, event.object.0.into());
        self.difference(tag::OFFSET, event.offset, expected.offset);
        self.field(tag::BYTES, event.bytes != expected.bytes, event.bytes);
        self.field(tag::ERROR, event.error != 0, event.error.into());
        self.difference(tag::AUX, event.aux, aux);
        expected.advance(event.offset, event.bytes);
    }

    #[inline(always)]
    fn finish(self) -> usize {
        self.out[0] = self.tag;
        self.length
    }
}

/// The state of one block being written. Each method returns the length of its record.
///
/// All zero bytes are a valid `Encoder`, so it can live in fresh thread-local storage.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Encoder {
    time: Ticks,
    leaf: Prediction,
    scope: Prediction,
}

impl Encoder {
    /// Starts afresh, for `thread` and with no call open. Every block begins with this.
    pub fn context(&mut self, out: &mut RecordBuffer, thread: u32, time: Ticks) -> usize {
        *self = Self { time, ..Self::default() };
        let mut cursor = Cursor::new(out, tag::CONTEXT);
        cursor.put(thread.into());
        cursor.put(time);
        cursor.finish()
    }

    /// A whole call with nothing recorded inside it.
    #[inline(always)]
    pub fn leaf(&mut self, out: &mut RecordBuffer, event: &Event) -> usize {
        if let Some(length) = self.expected_leaf(out, event) {
            return length;
        }
        let gap = event.start.wrapping_sub(self.time);
        let duration = event.end.saturating_sub(event.start);
        self.time = event.start.wrapping_add(duration);
        let expected = &mut self.leaf;
        let mut cursor = Cursor::new(out, 0);
        cursor.field(tag::CALL, event.call != expected.call, event.call.code().into());
        cursor.outcome(event, expected.object, expected.aux, expected);
        (expected.call, expected.object, expected.aux) = (event.call, event.object, event.aux);
        cursor.put(zigzag(gap));
        cursor.put(duration);
        cursor.finish()
    }

    /// Opens a call, which encloses all records up to its leave.
    #[inline(always)]
    pub fn enter(&mut self, out: &mut RecordBuffer, scope: &Scope) -> usize {
        let expected = &mut self.scope;
        let mut cursor = Cursor::new(out, tag::ENTER);
        cursor.field(tag::ENTER_CALL, scope.call != expected.call, scope.call.code().into());
        cursor.field(tag::OBJECT, scope.object != expected.object, scope.object.0.into());
        cursor.difference(tag::AUX, scope.aux, expected.aux);
        expected.entered(scope);
        cursor.put(zigzag(scope.start.wrapping_sub(self.time)));
        self.time = scope.start;
        cursor.finish()
    }

    /// Closes the innermost open call, `scope`. The event may correct its object and `aux`.
    #[inline(always)]
    pub fn leave(&mut self, out: &mut RecordBuffer, scope: &Scope, event: &Event) -> usize {
        let mut cursor = Cursor::new(out, tag::SCOPE);
        cursor.outcome(event, scope.object, scope.aux, &mut self.scope);
        cursor.put(zigzag(event.end.wrapping_sub(self.time)));
        self.time = event.end;
        cursor.finish()
    }

    /// [`Self::leaf`] in a few instructions, or nothing unless the event is as predicted and brief.
    #[inline(always)]
    pub fn expected_leaf(&mut self, out: &mut RecordBuffer, event: &Event) -> Option<usize> {
        let gap = event.start.wrapping_sub(self.time);
        let duration = event.end.wrapping_sub(event.start);
        let fits = (gap >> tag::GAP_BITS | duration >> tag::DURATION_BITS) == 0;
        if !(fits && self.leaf.has_call_of(&event.scope()) && self.leaf.has_outcome_of(event)) {
            return None;
        }
        self.time = event.end;
        self.leaf.came_true(event.offset, event.bytes);
        let both = 0x8000 | (gap << tag::DURATION_BITS | duration) as u16;
        [out[0], out[1]] = both.to_be_bytes();
        Some(2)
    }

    /// The same for [`Self::enter`].
    #[inline(always)]
    pub fn expected_enter(&mut self, out: &mut RecordBuffer, scope: &Scope) -> Option<usize> {
        self.scope.has_call_of(scope).then_some(())?;
        let length = self.only_time(out, tag::ENTER, scope.start)?;
        self.scope.aux = Prediction::next_aux(scope.aux);
        Some(length)
    }

    /// The same for [`Self::leave`].
    #[inline(always)]
    pub fn expected_leave(
        &mut self,
        out: &mut RecordBuffer,
        scope: &Scope,
        event: &Event,
    ) -> Option<usize> {
        let is_unchanged = event.object == scope.object && event.aux == scope.aux;
        (is_unchanged && self.scope.has_outcome_of(event)).then_some(())?;
        let length = self.only_time(out, tag::SCOPE, event.end)?;
        self.scope.came_true(event.offset, event.bytes);
        Some(length)
    }

    /// A record with no field, if its time is at most two bytes after the last.
    #[inline(always)]
    fn only_time(&mut self, out: &mut RecordBuffer, tag: u8, time: Ticks) -> Option<usize> {
        let since = time.wrapping_sub(self.time);
        let (length, low) = if since < 1 << 6 {
            (2, zigzag(since) as u8)
        } else {
            rarely();
            (since < 1 << 13).then_some(())?;
            out[2] = (zigzag(since) >> 7) as u8;
            (3, zigzag(since) as u8 | 0x80)
        };
        [out[0], out[1]] = [tag, low];
        self.time = time;
        Some(length)
    }
}
