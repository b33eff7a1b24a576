//! Hooks on streams. They count the bytes that the program handed over or consumed; libc's own
//! system calls beneath them reach no hook.

mod format;
mod plain;
mod state;
mod stream;

use std::ffi::c_int;

use iotrace_format::{Call, Event, Op};

use crate::files::{cursor, descriptors};
use crate::record;
use crate::sys::symbols::Symbol;
use crate::sys::{self, clock};
use stream::{File, Stream};

pub static TABLES: [&[&[&Symbol]]; 2] = [plain::SYMBOLS, format::SYMBOLS];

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
