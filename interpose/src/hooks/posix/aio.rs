//! Asynchronous requests, each recorded as one span from submission to its first sign of completion.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iotrace_format::{Call, Event};

use crate::files::descriptors;
use crate::hooks::sanitizers::disguised;
use crate::sys::table::Table;
use crate::sys::{self, clock};
use crate::{process, record};

/// glibc's `struct aiocb`, whose outcome fields the `libc` crate keeps private.
#[repr(C)]
struct Control {
    fd: c_int,
    operation: c_int,
    priority: c_int,
    buffer: *mut c_void,
    size: usize,
    signal: libc::sigevent,
    queue: [usize; 2],
    error: c_int,
    result: isize,
    offset: i64,
}

const _: () =
    assert!(std::mem::offset_of!(Control, offset) == std::mem::offset_of!(libc::aiocb, aio_offset));

type Request = *const Control;

#[derive(Clone, Copy)]
struct Pending {
    event: Event,
    /// A forked child inherits the table, but no requests.
    pid: u32,
}

static PENDING: Table<Pending, 16384> = Table::new();
/// Most processes submit nothing, and are spared the page fault of looking.
static HAS_SUBMITTED: AtomicBool = AtomicBool::new(false);

hooks! {
    aio_read | aio_read64 (request: Request) -> c_int = |call| submit(Call::AioRead, request, call);
    aio_write | aio_write64 (request: Request) -> c_int = |call| submit(Call::AioWrite, request, call);
    aio_fsync | aio_fsync64 (operation: c_int, request: Request) -> c_int = |call| submit(Call::AioFsync, request, call);
    lio_listio | lio_listio64 (mode: c_int, list: *const Request, count: c_int, signal: *mut c_void) -> c_int
        = |call| submit_list(mode, requests(list, count), call);
    aio_error | aio_error64 (request: Request) -> c_int = |call| then_check(&[request], call);
    aio_return | aio_return64 (request: Request) -> isize = |call| then_check(&[request], call);
    aio_suspend | aio_suspend64 (list: *const Request, count: c_int, limit: *const c_void) -> c_int
        = |call| then_check(requests(list, count), call);
}

unsafe fn requests<'a>(list: *const Request, count: c_int) -> &'a [Request] {
    if list.is_null() {
        &[]
    } else {
        // SAFETY: the program passes `count` pointers.
        unsafe { std::slice::from_raw_parts(list, count.max(0) as usize) }
    }
}

/// Comes before the submission, since a completion handler may ask for the outcome at once.
unsafe fn expect(kind: Call, request: Request) {
    // SAFETY: the program passes a valid request.
    let Some(control) = (unsafe { request.as_ref() }) else { return };
    let (Some(open), Some(session)) = (descriptors::get(control.fd), process::session()) else {
        return;
    };
    PENDING.take(disguised(request)).into_iter().for_each(abandon);
    let placed = kind == Call::AioRead || kind == Call::AioWrite && !open.appends();
    let offset = u64::try_from(control.offset).ok().filter(|_| placed).unwrap_or(Event::NO_OFFSET);
    let event = Event { offset, ..Event::new(kind, open.file(), clock::now(), 0) };
    HAS_SUBMITTED.store(true, Relaxed);
    if !PENDING.insert(disguised(request), Pending { event, pid: session.pid }) {
        record::lose_call();
    }
}

unsafe fn submit(kind: Call, request: Request, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the program's request.
    unsafe { expect(kind, request) };
    let result = call();
    if result != 0 {
        finish(request, sys::errno(), 0);
    }
    result
}

unsafe fn submit_list(mode: c_int, list: &[Request], call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: each is null or valid, and stays so until a call that waits has returned.
    unsafe {
        for &request in list {
            match request.as_ref().map(|control| control.operation) {
                Some(libc::LIO_READ) => expect(Call::AioRead, request),
                Some(libc::LIO_WRITE) => expect(Call::AioWrite, request),
                _ => {}
            }
        }
        then_check(if mode == libc::LIO_WAIT { list } else { &[] }, call)
    }
}

unsafe fn then_check<R>(list: &[Request], call: impl FnOnce() -> R) -> R {
    let result = call();
    for &request in list.iter().filter(|request| !request.is_null() && !PENDING.is_empty()) {
        // SAFETY: the request is valid. glibc's helper thread stores the error after the result.
        let (error, moved) = unsafe {
            let error = (&raw const (*request).error).read_volatile();
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            (error, (&raw const (*request).result).read_volatile())
        };
        if error != libc::EINPROGRESS {
            finish(request, error, moved.max(0) as u64);
        }
    }
    result
}

fn finish(request: Request, error: c_int, bytes: u64) {
    if let Some(pending) = PENDING.take(disguised(request)) {
        record::leaf(Event { end: clock::now(), bytes, error: error as u32, ..pending.event });
    }
}

/// The program never asked how the request ended, and its memory may be gone.
fn abandon(pending: Pending) {
    if process::session().is_some_and(|session| session.pid == pending.pid) {
        record::leaf(Event {
            end: pending.event.start,
            error: libc::EINPROGRESS as u32,
            ..pending.event
        });
    }
}

pub fn abandon_all() {
    if HAS_SUBMITTED.load(Relaxed) {
        PENDING.drain().for_each(abandon);
    }
}
