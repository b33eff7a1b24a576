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
use crate::{Call, ObjectId};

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

    /// From each expected offset to the next, if a long row of them can never overflow.
    #[inline(always)]
    pub fn plain_stride(&self) -> Option<u64> {
        let stride = self.bytes.wrapping_add(self.skip);
        match self.offset {
            _ if self.bytes >= 1 << 48 => None,
            Event::NO_OFFSET => Some(0),
            offset => (offset < 1 << 62 && stride < 1 << 48).then_some(stride),
        }
    }

    /// [`Self::advance`] for the access that was expected.
    #[inline(always)]
    pub fn came_true(&mut self, offset: u64, bytes: u64) {
        if offset != Event::NO_OFFSET {
            self.end = offset.wrapping_add(bytes);
            self.offset = self.end.wrapping_add(self.skip);
        }
    }

    /// Zero if the outcome is as expected.
    #[inline(always)]
    fn outcome_surprise(&self, event: &Event) -> u64 {
        (event.bytes ^ self.bytes) | (event.offset ^ self.offset) | u64::from(event.error)
    }

    /// Zero if the call is as expected.
    #[inline(always)]
    fn call_surprise(&self, scope: &Scope) -> u64 {
        let call = u32::from(scope.call.code() ^ self.call.code());
        u64::from(call | (scope.object.0 ^ self.object.0)) | (scope.aux ^ self.aux)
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
        if self.leaf_surprise(event) == 0 {
            return self.expected_leaf(out, event);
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
}

/// Records that hold nothing but times, in a few instructions. An `expected_` method writes the
/// same as its general twin, and may be called only if its `_surprise` is zero. A surprise is a
/// number, so that one branch decides on all its fields.
impl Encoder {
    #[inline(always)]
    pub fn leaf_surprise(&self, event: &Event) -> u64 {
        let gap = event.start.wrapping_sub(self.time);
        let duration = event.end.wrapping_sub(event.start);
        (gap >> tag::GAP_BITS | duration >> tag::DURATION_BITS)
            | self.leaf.call_surprise(&event.scope())
            | self.leaf.outcome_surprise(event)
    }

    #[inline(always)]
    pub fn expected_leaf(&mut self, out: &mut RecordBuffer, event: &Event) -> usize {
        let gap = event.start.wrapping_sub(self.time);
        let duration = event.end.wrapping_sub(event.start);
        self.time = event.end;
        self.leaf.came_true(event.offset, event.bytes);
        let both = 0x8000 | (gap << tag::DURATION_BITS | duration) as u16;
        [out[0], out[1]] = both.to_be_bytes();
        2
    }

    #[inline(always)]
    pub fn enter_surprise(&self, scope: &Scope) -> u64 {
        self.scope.call_surprise(scope) | self.time_surprise(scope.start)
    }

    #[inline(always)]
    pub fn expected_enter(&mut self, out: &mut RecordBuffer, scope: &Scope) -> usize {
        self.scope.aux = Prediction::next_aux(scope.aux);
        self.only_time(out, tag::ENTER, scope.start)
    }

    #[inline(always)]
    pub fn leave_surprise(&self, scope: &Scope, event: &Event) -> u64 {
        let corrected = u64::from(event.object.0 ^ scope.object.0) | (event.aux ^ scope.aux);
        corrected | self.scope.outcome_surprise(event) | self.time_surprise(event.end)
    }

    #[inline(always)]
    pub fn expected_leave(&mut self, out: &mut RecordBuffer, event: &Event) -> usize {
        self.scope.came_true(event.offset, event.bytes);
        self.only_time(out, tag::SCOPE, event.end)
    }

    /// Zero if the time since the last record takes one byte.
    #[inline(always)]
    fn time_surprise(&self, time: Ticks) -> u64 {
        time.wrapping_sub(self.time) >> 6
    }

    #[inline(always)]
    fn only_time(&mut self, out: &mut RecordBuffer, tag: u8, time: Ticks) -> usize {
        [out[0], out[1]] = [tag, (time.wrapping_sub(self.time) << 1) as u8];
        self.time = time;
        2
    }
}
