//! The hook of a small call that a stream's buffer serves, and the measure of what that hook costs.

use std::ffi::c_int;
use std::hint::black_box;

use iotrace_format::{Call, Event, Op};

use super::stream::{self, File, Stream};
use super::{on_traced, state};
use crate::files::buffered::{self, Counts};
use crate::files::descriptors;
use crate::record;
use crate::sys::{self, clock};

unsafe extern "C" {
    fn ferror_unlocked(file: *mut File) -> c_int;
}

/// Records a call that asks for `count` items of `size` bytes. `done` gives the items that it moved.
///
/// `call` is handed the three arguments back. A closure that held them would be built in memory
/// for every call, and the program pays for each instruction here.
#[inline(always)]
pub unsafe fn on_items<R: Copy>(
    kind: Call,
    asked: (usize, usize, *mut File),
    call: impl FnOnce(usize, usize, *mut File) -> R,
    done: impl FnOnce(R) -> usize,
) -> R {
    // SAFETY: the program passes null or an open stream.
    unsafe { hook::<true, R>(kind, asked, call, done) }
}

#[inline(always)]
pub unsafe fn on_byte(kind: Call, file: *mut File, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the program passes null or an open stream.
    unsafe { on_items(kind, (1, 1, file), |_, _, _| call(), one_item) }
}

#[inline(always)]
fn one_item(result: c_int) -> usize {
    usize::from(result >= 0)
}

/// Unless it `IS_REAL`, this does the same work and records nothing.
#[inline(always)]
unsafe fn hook<const IS_REAL: bool, R: Copy>(
    kind: Call,
    (size, count, file): (usize, usize, *mut File),
    call: impl FnOnce(usize, usize, *mut File) -> R,
    done: impl FnOnce(R) -> usize,
) -> R {
    // It wraps in libc too.
    let bytes = size.wrapping_mul(count);
    // SAFETY: the caller's.
    let Some((fd, counts)) = (unsafe { own_counts(file, kind.op(), bytes) }) else {
        if !IS_REAL {
            return call(size, count, file);
        }
        // SAFETY: as above.
        return unsafe { timed(kind, size, count, file, call, done) };
    };
    let (fd, bytes) = (if IS_REAL { fd } else { black_box(state::SPARE) }, bytes as u64);
    let result = call(size, count, file);
    let done = done(result);
    if done != count {
        fell_short(kind, counts, done.wrapping_mul(size) as u64);
    } else if kind.op() == Op::Write || !state::has_returned(fd) {
        counts.add::<IS_REAL>(kind, bytes);
    } else if kind == Call::Fgetc {
        // With a constant, the size class is known when this is compiled.
        state::fresh(fd, 1);
        counts.add::<IS_REAL>(kind, 0);
    } else {
        counts.add::<IS_REAL>(kind, state::fresh(fd, bytes));
    }
    result
}

/// The stream's descriptor, if the call is small and its buffer can serve it.
#[inline(always)]
unsafe fn served(file: *mut File, op: Op, bytes: usize) -> Option<c_int> {
    // SAFETY: the caller's.
    (1..buffered::SMALL).contains(&bytes).then(|| unsafe { stream::buffering(file, op, bytes) })?
}

/// The descriptor and its counts, if the call is [`served`] and they are this thread's.
#[inline(always)]
unsafe fn own_counts(file: *mut File, op: Op, bytes: usize) -> Option<(c_int, Counts)> {
    // SAFETY: the caller's.
    let fd = unsafe { served(file, op, bytes) }?;
    Counts::of(fd).filter(|counts| counts.are_mine(file.addr())).map(|counts| (fd, counts))
}

/// This is out of line so that a call that is only counted has few registers to save.
#[inline(never)]
unsafe fn timed<R: Copy>(
    kind: Call,
    size: usize,
    count: usize,
    file: *mut File,
    call: impl FnOnce(usize, usize, *mut File) -> R,
    done: impl FnOnce(R) -> usize,
) -> R {
    let call = || call(size, count, file);
    // SAFETY: the program passes null or an open stream.
    let Some(stream) = (unsafe { Stream::traced(file) }) else { return call() };
    // SAFETY: as above.
    if unsafe { served(file, kind.op(), size.wrapping_mul(count)) }.is_some()
        && stream.buffer_size() <= buffered::LARGEST_BUFFER
        && let Some(counts) = Counts::of(stream.fd)
    {
        counts.offer(file.addr(), stream.fd, stream.open.file());
    }
    let result = on_traced(kind, stream, call, |result| {
        let done = done(result);
        (done.saturating_mul(size), done == count || size == 0)
    });
    // SAFETY: as above.
    unsafe {
        if own_counts(file, kind.op(), 1).is_some() {
            rehearse(kind, file);
        }
    }
    result
}

/// Another thread used up the buffer first, and then the file ended or failed.
#[cold]
#[inline(never)]
fn fell_short(kind: Call, counts: Counts, bytes: u64) {
    let failed = bytes == 0 && kind.op() == Op::Write;
    let (now, error) = (clock::now(), if failed { sys::errno().max(1) as u32 } else { 0 });
    record::leaf(Event { bytes, error, ..Event::new(kind, counts.file(), now, now) });
}

/// Measures the cost of counting such a call, on a stream that is about to count one.
///
/// The hook's own code runs, around a function of libc that only looks at the stream and never
/// fails. A byte is read as C++ reads it, with one given back before it.
#[cold]
#[inline(never)]
unsafe fn rehearse(kind: Call, file: *mut File) {
    type Real = unsafe extern "C" fn(*mut File) -> c_int;
    type Hook = fn(usize, usize, *mut File) -> c_int;
    #[inline(always)]
    fn real(_: usize, _: usize, file: *mut File) -> c_int {
        // SAFETY: the stream is open for as long as the hooked call lasts.
        unsafe { black_box::<Real>(ferror_unlocked)(file) }
    }
    #[inline(always)]
    fn hooked(kind: Call, asked: (usize, usize, *mut File)) -> c_int {
        // SAFETY: as above.
        unsafe { hook::<false, _>(kind, asked, real, one_item) }
    }
    let give_back = |_, _, file| {
        let result = real(1, 1, file);
        // SAFETY: as above.
        if unsafe { stream::descriptor(file) }.is_some_and(|fd| !descriptors::is_ignored(fd)) {
            state::return_byte(black_box(state::SPARE));
        }
        result
    };
    let hook: Hook = match kind {
        Call::Fgetc => |_, _, file| hooked(Call::Fgetc, (1, 1, file)),
        Call::Fputc => |_, _, file| hooked(Call::Fputc, (1, 1, file)),
        Call::Fread => |size, count, file| hooked(Call::Fread, (size, count, file)),
        _ => |size, count, file| hooked(Call::Fwrite, (size, count, file)),
    };
    let hooks = black_box([if kind == Call::Fgetc { give_back } else { hook }, hook]);
    record::overhead::rehearse_counting(
        || hooks.iter().for_each(|hook| _ = hook(1, 1, file)),
        || hooks.iter().for_each(|_| _ = real(1, 1, file)),
    );
    state::forget(state::SPARE);
}
