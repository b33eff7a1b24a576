//! Hooks on streams. They count the bytes that the program handed over or consumed; libc's own
//! system calls beneath them reach no hook.

mod format;
mod plain;
mod state;
mod stream;

use std::ffi::c_int;

use iotrace_format::{Call, Event, ObjectId, Op};

use crate::files::buffered::{self, Counts};
use crate::files::{cursor, descriptors};
use crate::record;
use crate::sys::{self, clock};
use stream::{File, Stream};

pub fn prepare() {
    plain::prepare();
    format::prepare();
}

unsafe extern "C" {
    static stdin: *mut File;
    static stdout: *mut File;
}

/// Records a call on a stream. `outcome` gives its bytes, and whether it did all that was asked.
#[inline(always)]
unsafe fn on_stream<R: Copy>(
    kind: Call,
    file: *mut File,
    call: impl FnOnce() -> R,
    outcome: impl FnOnce(R) -> (usize, bool),
) -> R {
    // SAFETY: the program passes null or an open stream.
    let Some(stream) = (unsafe { Stream::traced(file) }) else { return call() };
    on_traced(kind, stream, call, outcome)
}

#[inline(always)]
fn on_traced<R: Copy>(
    kind: Call,
    stream: Stream,
    call: impl FnOnce() -> R,
    outcome: impl FnOnce(R) -> (usize, bool),
) -> R {
    cursor::lose(stream.fd);
    match kind {
        Call::Fscanf => {}
        Call::Fseek => state::forget(stream.fd),
        _ => state::forget_position(stream.fd),
    }
    let start = clock::now();
    let result = call();
    let event = Event::new(kind, stream.open.file(), start, clock::now());
    let (bytes, whole) = outcome(result);
    if let Some(counts) = Counts::of(stream.fd).filter(|counts| counts.are_kept_for(stream.fd))
        && stream.has_turned_over(kind.op(), bytes)
    {
        counts.record(event.start);
    }
    // A read that stops at the end of the file has not failed.
    let failed = !whole && bytes == 0 && (kind.op() != Op::Read || stream.has_failed());
    let error = if failed { sys::errno().max(1) as u32 } else { 0 };
    let unbuffered = kind.op() == Op::Write && bytes > 0 && stream.unflushed() == 0;
    record::leaf(Event {
        bytes: if kind.op() == Op::Read {
            state::fresh(stream.fd, bytes as u64)
        } else {
            bytes as u64
        },
        error,
        aux: u64::from(unbuffered) * Event::UNBUFFERED,
        ..event
    });
    result
}

/// Like [`on_stream`] for a call that asks for `bytes`, and may be only counted.
#[inline(always)]
unsafe fn on_buffer<R: Copy>(
    kind: Call,
    (file, bytes): (*mut File, usize),
    call: impl FnOnce() -> R,
    outcome: impl FnOnce(R) -> (usize, bool),
) -> R {
    let is_small = (1..buffered::SMALL).contains(&bytes);
    // SAFETY: the program passes null or an open stream.
    let served = is_small.then(|| unsafe { stream::buffering(file, kind.op(), bytes) }).flatten();
    let Some((fd, counts)) = served
        .and_then(|fd| Some((fd, Counts::of(fd)?)))
        .filter(|(_, counts)| counts.are_mine(file.addr()))
    else {
        // SAFETY: as above.
        return unsafe { timed(kind, file, served.is_some(), call, outcome) };
    };
    let result = call();
    match outcome(result) {
        (_, true) if kind.op() == Op::Write || !state::has_returned(fd) => {
            counts.add(kind, bytes as u64)
        }
        // With a constant, the size class is known when this is compiled.
        (_, true) if kind == Call::Fgetc => {
            state::fresh(fd, 1);
            counts.add(kind, 0);
        }
        (_, true) => counts.add(kind, state::fresh(fd, bytes as u64)),
        (moved, false) => fell_short(kind, counts.file(), moved),
    }
    result
}

/// This is out of line so that a call that is only counted has few registers to save.
#[inline(never)]
unsafe fn timed<R: Copy>(
    kind: Call,
    file: *mut File,
    could_be_counted: bool,
    call: impl FnOnce() -> R,
    outcome: impl FnOnce(R) -> (usize, bool),
) -> R {
    // SAFETY: the program passes null or an open stream.
    let Some(stream) = (unsafe { Stream::traced(file) }) else { return call() };
    if could_be_counted
        && stream.buffer_size() <= buffered::LARGEST_BUFFER
        && let Some(counts) = Counts::of(stream.fd)
    {
        counts.offer(file.addr(), stream.fd, stream.open.file());
    }
    on_traced(kind, stream, call, outcome)
}

/// Another thread used up the buffer first, and then the file ended or failed.
#[cold]
#[inline(never)]
fn fell_short(kind: Call, file: ObjectId, bytes: usize) {
    let failed = bytes == 0 && kind.op() == Op::Write;
    let (now, error) = (clock::now(), if failed { sys::errno().max(1) as u32 } else { 0 });
    record::leaf(Event { bytes: bytes as u64, error, ..Event::new(kind, file, now, now) });
}

/// The outcome of a call that returns a count, or a negative.
#[inline(always)]
fn counted(result: c_int) -> (usize, bool) {
    (result.max(0) as usize, result >= 0)
}

/// A new stream that is no file of the program's.
pub unsafe fn reused(file: *mut libc::FILE) -> *mut libc::FILE {
    // SAFETY: libc has just returned it.
    unsafe { stream::descriptor(file.cast()) }.into_iter().for_each(descriptors::forget);
    file
}
