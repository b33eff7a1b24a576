//! Hooks on streams. They count the bytes that the program handed over or consumed; libc's own
//! system calls beneath them reach no hook.

mod format;
mod place;
mod plain;
mod state;
mod stream;

use std::ffi::c_int;
use std::hint::black_box;

use iotrace_format::{Call, Event, ObjectId, Op};

use crate::files::buffered::{self, Counts};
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
    fn ferror_unlocked(file: *mut File) -> c_int;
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

/// Like [`on_stream`] for a call that asks for `bytes`, and may be only counted.
#[inline(always)]
unsafe fn on_buffer<R: Copy>(
    kind: Call,
    (file, bytes): (*mut File, usize),
    call: impl FnOnce() -> R,
    outcome: impl FnOnce(R) -> (usize, bool),
) -> R {
    // SAFETY: the program passes null or an open stream.
    let served = unsafe { served(file, kind.op(), bytes) };
    let Some((fd, counts)) = served.and_then(|fd| own_counts(file, fd)) else {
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

/// The stream's descriptor, if the call is small and its buffer can serve it.
#[inline(always)]
unsafe fn served(file: *mut File, op: Op, bytes: usize) -> Option<c_int> {
    // SAFETY: the caller's.
    (1..buffered::SMALL).contains(&bytes).then(|| unsafe { stream::buffering(file, op, bytes) })?
}

#[inline(always)]
fn own_counts(file: *mut File, fd: c_int) -> Option<(c_int, Counts)> {
    Counts::of(fd).filter(|counts| counts.are_mine(file.addr())).map(|counts| (fd, counts))
}

/// Measures the cost of counting a call, on a stream that is about to count one.
///
/// A hook's cost is mostly that of standing between two other modules, so a function of libc that
/// only looks at the stream takes the call's place. A read is rehearsed as C++ makes it, with a
/// byte given back before it.
#[cold]
#[inline(never)]
unsafe fn rehearse(file: *mut File, op: Op) {
    type Real = unsafe extern "C" fn(*mut File) -> c_int;
    type Hook = fn(*mut File, Op) -> c_int;
    #[inline(always)]
    fn real(file: *mut File) -> c_int {
        // SAFETY: the stream is open for as long as the hooked call lasts.
        unsafe { black_box::<Real>(ferror_unlocked)(file) }
    }
    let count = |file: *mut File, op: Op| {
        // SAFETY: as above.
        let own = unsafe { served(file, op, 1) }.and_then(|fd| own_counts(file, fd));
        let Some((_, counts)) = own else { return 0 };
        let (result, spare) = (real(file), black_box(state::SPARE));
        let has_returned = op == Op::Read && state::has_returned(spare);
        counts.rehearse(if has_returned { state::fresh(spare, 1) } else { 1 });
        result
    };
    let give_back = |file: *mut File, _: Op| {
        let result = real(file);
        // SAFETY: as above.
        if unsafe { stream::descriptor(file) }.is_some_and(|fd| !descriptors::is_ignored(fd)) {
            state::return_byte(black_box(state::SPARE));
        }
        result
    };
    let hooks: [Hook; 2] = black_box([if op == Op::Read { give_back } else { count }, count]);
    record::overhead::rehearse_counting(
        || hooks.iter().for_each(|hook| _ = hook(file, op)),
        || hooks.iter().for_each(|_| _ = real(file)),
    );
    state::forget(state::SPARE);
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
    let result = on_traced(kind, stream, call, outcome);
    // SAFETY: as above.
    unsafe {
        if served(file, kind.op(), 1).and_then(|fd| own_counts(file, fd)).is_some() {
            rehearse(file, kind.op());
        }
    }
    result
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
