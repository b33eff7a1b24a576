//! Hooks on streams. They count the bytes that the program handed over or consumed; libc's own
//! system calls beneath them reach no hook.

mod counting;
mod format;
mod place;
mod plain;
mod state;
mod stream;

use std::ffi::c_int;

use iotrace_format::{Call, Event, Op};

use crate::files::buffered::Counts;
use crate::files::descriptors;
use crate::record;
use crate::sys::{self, clock};
use place::Place;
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
    let place = Place::of(stream);
    match kind {
        Call::Fscanf => {}
        Call::Fseek => state::forget(stream.fd),
        _ => state::forget_position(stream.fd),
    }
    let start = clock::now();
    let result = call();
    let event = Event::new(kind, stream.open.file(), start, clock::now());
    let (bytes, whole) = outcome(result);
    let offset =
        if kind == Call::Fseek { place.sought(whole) } else { place.moved(bytes as u64, whole) };
    if let Some(counts) = Counts::of(stream.fd).filter(|counts| counts.are_kept_for(stream.fd))
        && stream.has_turned_over(kind.op(), bytes)
    {
        counts.record(event.start);
    }
    // A read that stops at the end of the file has not failed.
    let failed = !whole && bytes == 0 && (kind.op() != Op::Read || stream.has_failed());
    let error = if failed { sys::errno().max(1) as u32 } else { 0 };
    let unbuffered = kind.op() == Op::Write && bytes > 0 && stream.unflushed() == 0;
    let bytes = bytes as u64;
    let fresh = if kind.op() == Op::Read { state::fresh(stream.fd, bytes) } else { bytes };
    record::leaf(Event {
        offset: offset.saturating_add(bytes - fresh),
        bytes: fresh,
        error,
        aux: u64::from(unbuffered) * Event::UNBUFFERED,
        ..event
    });
    result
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
