//! Reads a block of records back into events. A block needs no other block to be read.

use crate::encode::{Prediction, tag};
use crate::event::{Event, MAX_DEPTH, Scope, Ticks};
use crate::varint::{self, unzigzag};
use crate::{Call, Malformed, ObjectId};

/// Receives what a block holds.
pub trait Visitor {
    /// A call finished. `inside` lists the calls open around it, outermost first, so a call comes
    /// after those made inside it. `event.end` is never before `event.start`.
    fn event(&mut self, thread: u32, event: &Event, inside: &[Scope]);

    /// At `time` the thread was inside `open`. Of all that a process says about one thread, the
    /// latest holds (the later block on a tie): calls still open then never finished.
    fn stands(&mut self, _thread: u32, _time: Ticks, _open: &[Scope]) {}

    /// Stands for several calls of [`Self::event`], so that a visitor may sum them at once.
    #[doc(hidden)]
    #[inline(always)]
    fn repeats(&mut self, thread: u32, repeats: &Repeats, inside: &[Scope]) {
        repeats.events().for_each(|event| self.event(thread, &event, inside));
    }
}

/// Calls in a row that differ only in their times and, by a fixed stride, in their offsets.
#[doc(hidden)]
pub struct Repeats<'a> {
    /// The first of them.
    pub first: Event,
    /// Zero if they have no offsets. No offset overflows.
    pub stride: u64,
    /// Each start and end, of one or more. No call starts before the last has ended.
    pub times: &'a [(Ticks, Ticks)],
}

impl Repeats<'_> {
    const MOST: usize = 128;

    #[inline(always)]
    pub fn events(&self) -> impl Iterator<Item = Event> {
        (0..).zip(self.times).map(|(at, &(start, end))| {
            let offset = self.first.offset + at * self.stride;
            Event { offset, start, end, ..self.first }
        })
    }
}

impl<F: FnMut(u32, &Event, &[Scope])> Visitor for F {
    #[inline(always)]
    fn event(&mut self, thread: u32, event: &Event, inside: &[Scope]) {
        self(thread, event, inside);
    }
}

/// Visits every record of `block`, up to the first that is malformed.
#[inline]
pub fn decode(mut block: &[u8], visitor: &mut impl Visitor) -> Result<(), Malformed> {
    let (input, times) = (&mut block, &mut [(0, 0); Repeats::MOST]);
    while !input.is_empty() {
        if varint::byte(input)? != tag::CONTEXT {
            return Err(Malformed);
        }
        let thread = varint::read_u32(input)?;
        let time = varint::read(input)?;
        segment(input, thread, time, times, visitor)?;
    }
    Ok(())
}

/// Reads up to the next context record.
#[inline]
fn segment(
    input: &mut &[u8],
    thread: u32,
    mut time: Ticks,
    times: &mut [(Ticks, Ticks); Repeats::MOST],
    visitor: &mut impl Visitor,
) -> Result<(), Malformed> {
    let (mut leaf, mut scoped) = (Prediction::default(), Prediction::default());
    let (mut open, mut depth) = ([Scope::default(); MAX_DEPTH], 0);
    let mut latest = time;
    while input.first().is_some_and(|&tag| tag != tag::CONTEXT) {
        if is_repeat(input[0])
            && let Some(stride) = leaf.plain_stride()
            && let times @ [(start, end), ..] = repeated_times(input, time, times)
        {
            let Prediction { call, object, offset, bytes, aux, .. } = leaf;
            let (start, end) = (*start, *end);
            let first = Event { call, object, offset, bytes, start, end, error: 0, aux };
            leaf.came_true(offset + (times.len() as u64 - 1) * stride, bytes);
            time = times[times.len() - 1].1;
            latest = latest.max(time);
            visitor.repeats(thread, &Repeats { first, stride, times }, &open[..depth]);
            continue;
        }
        let tag = varint::byte(input)?;
        let event = if tag & tag::REPEAT != 0 {
            let both = u64::from(u16::from_be_bytes([tag & 0x7f, varint::byte(input)?]));
            let start = time.wrapping_add(both >> tag::DURATION_BITS);
            let end = start.saturating_add(both % (1 << tag::DURATION_BITS));
            let Prediction { call, object, offset, bytes, aux, .. } = leaf;
            leaf.advance(offset, bytes);
            time = end;
            Event { call, object, offset, bytes, start, end, error: 0, aux }
        } else if tag & tag::SCOPE == 0 {
            let call = call(input, tag & tag::CALL, leaf.call)?;
            let known = Scope { call, object: leaf.object, start: 0, aux: leaf.aux };
            let mut event = outcome(input, tag, &known, &mut leaf)?;
            (leaf.call, leaf.object, leaf.aux) = (call, event.object, event.aux);
            event.start = plus(input, time)?;
            event.end = event.start.saturating_add(varint::read(input)?);
            time = event.end;
            event
        } else if tag & tag::CALL == 0 {
            depth = usize::checked_sub(depth, 1).ok_or(Malformed)?;
            let mut event = outcome(input, tag, &open[depth], &mut scoped)?;
            time = plus(input, time)?;
            event.end = time.max(event.start);
            event
        } else {
            if tag & (tag::OFFSET | tag::ERROR) != 0 {
                return Err(Malformed);
            }
            let scope = Scope {
                call: call(input, tag & tag::ENTER_CALL, scoped.call)?,
                object: object(input, tag, scoped.object)?,
                aux: corrected(input, tag & tag::AUX, scoped.aux)?,
                start: plus(input, time)?,
            };
            scoped.entered(&scope);
            *open.get_mut(depth).ok_or(Malformed)? = scope;
            depth += 1;
            time = scope.start;
            latest = latest.max(time);
            continue;
        };
        latest = latest.max(time);
        visitor.event(thread, &event, &open[..depth]);
    }
    visitor.stands(thread, latest, &open[..depth]);
    Ok(())
}

/// Whether a record holds nothing but times.
#[inline(always)]
fn is_repeat(tag: u8) -> bool {
    tag & tag::REPEAT != 0 || tag == 0
}

/// Reads such records for as long as their times are short and go forward.
#[inline(never)]
fn repeated_times<'a>(
    input: &mut &[u8],
    mut time: Ticks,
    times: &'a mut [(Ticks, Ticks); Repeats::MOST],
) -> &'a [(Ticks, Ticks)] {
    let (mut rest, mut count) = (*input, 0);
    while count < times.len() && time < 1 << 62 {
        let (gap, duration);
        (gap, duration, rest) = match *rest {
            [tag @ tag::REPEAT..=0xff, low, ref rest @ ..] => {
                let both = u64::from(u16::from_be_bytes([tag & 0x7f, low]));
                (both >> tag::DURATION_BITS, both % (1 << tag::DURATION_BITS), rest)
            }
            [0, ref rest @ ..] => {
                let Some((gap, rest)) = varint::short(rest).filter(|it| it.0 % 2 == 0) else {
                    break;
                };
                let Some((duration, rest)) = varint::short(rest) else { break };
                (gap / 2, duration, rest)
            }
            _ => break,
        };
        times[count] = (time + gap, time + gap + duration);
        (time, count) = (time + gap + duration, count + 1);
    }
    *input = rest;
    &times[..count]
}

#[inline(always)]
fn outcome(
    input: &mut &[u8],
    tag: u8,
    known: &Scope,
    expected: &mut Prediction,
) -> Result<Event, Malformed> {
    let event = Event {
        object: object(input, tag, known.object)?,
        offset: corrected(input, tag & tag::OFFSET, expected.offset)?,
        bytes: if tag & tag::BYTES == 0 { expected.bytes } else { varint::read(input)? },
        error: if tag & tag::ERROR == 0 { 0 } else { varint::read_u32(input)? },
        aux: corrected(input, tag & tag::AUX, known.aux)?,
        call: known.call,
        start: known.start,
        end: known.start,
    };
    expected.advance(event.offset, event.bytes);
    Ok(event)
}

#[inline(always)]
fn call(input: &mut &[u8], flag: u8, expected: Call) -> Result<Call, Malformed> {
    Ok(if flag == 0 { expected } else { Call::from_code(varint::read(input)?) })
}

#[inline(always)]
fn object(input: &mut &[u8], tag: u8, expected: ObjectId) -> Result<ObjectId, Malformed> {
    Ok(if tag & tag::OBJECT == 0 { expected } else { ObjectId(varint::read_u32(input)?) })
}

#[inline(always)]
fn corrected(input: &mut &[u8], flag: u8, expected: u64) -> Result<u64, Malformed> {
    if flag == 0 { Ok(expected) } else { plus(input, expected) }
}

#[inline(always)]
fn plus(input: &mut &[u8], base: u64) -> Result<u64, Malformed> {
    Ok(base.wrapping_add(unzigzag(varint::read(input)?)))
}
