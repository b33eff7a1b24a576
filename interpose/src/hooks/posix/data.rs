//! Reads, writes, seeks and copies.

use std::ffi::{c_int, c_uint, c_void};

use iotrace_format::{Call, Event, ObjectId, Op};

use super::on_descriptor;
use crate::files::cursor::{self, Move};
use crate::files::descriptors::{self, Open, Peeked};
use crate::hooks::error_of;
use crate::record;
use crate::sys::branch::rarely;
use crate::sys::{arch, clock, thread};

type Buffer = *mut c_void;

hooks! {
    read | __read (fd: c_int, to: Buffer, size: usize) -> isize = |call| transfer(Call::Read, fd, None, call);
    __read_chk (fd: c_int, to: Buffer, size: usize, room: usize) -> isize = |call| transfer(Call::Read, fd, None, call);
    write | __write (fd: c_int, from: Buffer, size: usize) -> isize = |call| transfer(Call::Write, fd, None, call);
    pread | pread64 | __pread64 (fd: c_int, to: Buffer, size: usize, at: i64) -> isize
        = |call| transfer(Call::Pread, fd, Some(at), call);
    __pread_chk | __pread64_chk (fd: c_int, to: Buffer, size: usize, at: i64, room: usize) -> isize
        = |call| transfer(Call::Pread, fd, Some(at), call);
    pwrite | pwrite64 | __pwrite64 (fd: c_int, from: Buffer, size: usize, at: i64) -> isize
        = |call| transfer(Call::Pwrite, fd, Some(at), call);
    readv (fd: c_int, to: Buffer, count: c_int) -> isize = |call| transfer(Call::Readv, fd, None, call);
    writev (fd: c_int, from: Buffer, count: c_int) -> isize = |call| transfer(Call::Writev, fd, None, call);
    preadv | preadv64 (fd: c_int, to: Buffer, count: c_int, at: i64) -> isize
        = |call| transfer(Call::Preadv, fd, Some(at), call);
    pwritev | pwritev64 (fd: c_int, from: Buffer, count: c_int, at: i64) -> isize
        = |call| transfer(Call::Pwritev, fd, Some(at), call);
    preadv2 | preadv64v2 (fd: c_int, to: Buffer, count: c_int, at: i64, flags: c_int) -> isize
        = |call| transfer(Call::Preadv, fd, flagged(fd, at, 0), call);
    pwritev2 | pwritev64v2 (fd: c_int, from: Buffer, count: c_int, at: i64, flags: c_int) -> isize
        = |call| transfer(Call::Pwritev, fd, flagged(fd, at, flags), call);
    lseek | lseek64 | __lseek (fd: c_int, by: i64, whence: c_int) -> i64 = |call| seek(fd, call);
    sendfile | sendfile64 (to: c_int, from: c_int, at: *mut i64, size: usize) -> isize
        = |call| copy((from, at), (to, std::ptr::null_mut()), call);
    copy_file_range | splice (from: c_int, from_at: *mut i64, to: c_int, to_at: *mut i64, size: usize, flags: c_uint) -> isize
        = |call| copy((from, from_at), (to, to_at), call);
}

/// `at` is `None` for a call that uses and moves the descriptor's position.
///
/// Whatever comes before the real call holds that up, while what follows overlaps with the reading
/// of the clock. So the usual case asks as little as it can beforehand.
#[inline(always)]
pub fn transfer(kind: Call, fd: c_int, at: Option<i64>, call: impl FnOnce() -> isize) -> isize {
    let may_be_vfork_child = || thread::current().vfork_parent.get() != 0;
    match descriptors::peek(fd) {
        Peeked::Ignored => return call(),
        Peeked::Plain(open) if at.is_some() || !may_be_vfork_child() => {
            let (result, event) = timed(kind, fd, at, arch::cycles, call);
            // A failure's negative result is no size that could be expected.
            if record::expected_leaf(Event { object: open.file(), bytes: result as u64, ..event }) {
                return result;
            }
            return finish((kind, fd), open, event.offset, event.start, event.end, result);
        }
        _ => rarely(),
    }
    let Some(open) = descriptors::get(fd) else { return call() };
    let (result, event) = timed(kind, fd, at, clock::now, call);
    finish((kind, fd), open, event.offset, event.start, event.end, result)
}

/// Any call that does not repeat the last. Its event must stay in registers: to build it in memory
/// and copy it stalls the processor for as long as the rest takes.
#[inline(never)]
fn finish(
    (kind, fd): (Call, c_int),
    open: Open,
    at: u64,
    start: u64,
    end: u64,
    result: isize,
) -> isize {
    let error = error_of(result as i64);
    let open = if thread::current().is_vfork_child() { descriptors::get(fd) } else { Some(open) };
    let Some(open) = open else { return result };
    let is_known = at as i64 >= 0 && !(open.appends() && kind.op() == Op::Write);
    let offset = if is_known { at } else { Event::NO_OFFSET };
    let event = Event::new(kind, open.file(), start, end);
    let event = Event { offset, bytes: result.max(0) as u64, error, ..event };
    if !record::quick_leaf(event) {
        rarely();
        record::any_leaf(&record::copied(&event));
    }
    result
}

/// The call's result, and its event with the times and the offset. A negative `at` is unknown.
#[inline(always)]
fn timed(
    kind: Call,
    fd: c_int,
    at: Option<i64>,
    now: impl Fn() -> u64,
    call: impl FnOnce() -> isize,
) -> (isize, Event) {
    let moving = if at.is_none() { Some(Move::begin(fd)) } else { None };
    let start = now();
    let result = call();
    let event = Event::new(kind, ObjectId::NONE, start, now());
    let offset = match moving {
        Some(moving) => moving.end(|from| from.wrapping_add(result.max(0) as u64)),
        None => at.unwrap_or(-1) as u64,
    };
    (result, Event { offset, ..event })
}

/// Where `preadv2` and `pwritev2` act: -1 is the descriptor's position, and a negative is unknown.
pub fn flagged(fd: c_int, at: i64, flags: c_int) -> Option<i64> {
    if flags & libc::RWF_APPEND != 0 {
        cursor::lose(fd);
        return Some(-1);
    }
    (at != -1).then_some(at)
}

pub fn seek(fd: c_int, call: impl FnOnce() -> i64) -> i64 {
    let moved = || {
        let moving = Move::begin(fd);
        let result = call();
        moving.end(|from| u64::try_from(result).unwrap_or(from));
        result
    };
    on_descriptor(Call::Lseek, fd, moved, |result, event| Event {
        offset: u64::try_from(result).unwrap_or(Event::NO_OFFSET),
        ..event
    })
}

/// A copy is a read of one file and a write of the other. Where both are traced the write has the
/// time, so that it is not counted twice.
pub unsafe fn copy(
    from: (c_int, *mut i64),
    to: (c_int, *mut i64),
    call: impl FnOnce() -> isize,
) -> isize {
    let sides = [(Call::CopyFrom, from), (Call::CopyTo, to)].map(|(kind, (fd, at))| {
        Some((kind, descriptors::get(fd)?, at, at.is_null().then(|| Move::begin(fd))))
    });
    let start = clock::now();
    let result = call();
    let (end, bytes, error) = (clock::now(), result.max(0) as u64, error_of(result as i64));
    let both = sides.iter().all(Option::is_some);
    for (kind, open, at, moving) in sides.into_iter().flatten() {
        let offset = match moving {
            Some(moving) => moving.end(|from| from.wrapping_add(bytes)),
            // SAFETY: the kernel has just stored the new offset there.
            None if error == 0 => (unsafe { *at } as u64).wrapping_sub(bytes),
            None => Event::NO_OFFSET,
        };
        let end = if both && kind == Call::CopyFrom { start } else { end };
        record::leaf(Event { offset, bytes, error, ..Event::new(kind, open.file(), start, end) });
    }
    result
}
