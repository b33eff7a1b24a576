//! Hooks on the waits for what child processes send, such as a `DataLoader`'s next batch.
//!
//! ```text
//! main thread    poll(pipes) ........................ returns      the usual way
//!
//! main thread    sem_clockwait ........................ returns    through a relaying thread,
//! other thread       poll(pipes) ....... returns, posts            as with `pin_memory`
//! ```
//!
//! Only a process that has started a child looks at these calls, and only at the long ones.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use iotrace_format::{Call, Event, ObjectId};
use libc::{nfds_t, pollfd};
use rustix::fs::FileType;

use crate::record;
use crate::sys::{self, clock, file, thread};
use crate::{lifecycle, process};

/// Between 65 and 130 µs. The system calls that follow a longer wait are a small part of it.
const SHORTEST_TICKS: u64 = 4096;
/// More descriptors than this are an event loop's.
const MOST_PIPES: nfds_t = 64;

/// The counter when a thread other than the main one last ended a wait on pipes.
static RELAYED: AtomicU64 = AtomicU64::new(0);

type Any = *mut c_void;

hooks! {
    poll (all: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int = |call| polled(all, count, timeout, call);
    sem_timedwait (semaphore: Any, until: Any) -> c_int = |call| locked(call);
    sem_clockwait (semaphore: Any, clock: c_int, until: Any) -> c_int = |call| locked(call);
}

/// Makes the call, and tells `after` of its result and times if it may have been a wait for a child.
fn timed(call: impl FnOnce() -> c_int, after: impl FnOnce(c_int, Event)) -> c_int {
    if !lifecycle::has_had_children() {
        return call();
    }
    let start = clock::now();
    let result = call();
    let end = clock::now();
    if process::session().is_some_and(|it| it.ticks(end.saturating_sub(start)) >= SHORTEST_TICKS)
        && !thread::current().is_vfork_child()
    {
        let wait = Event::new(Call::WaitChild, ObjectId::NONE, start, end);
        sys::keeping_errno(|| after(result, wait));
    }
    result
}

/// # Safety
/// `call` polls the `count` entries at `all`.
unsafe fn polled(
    all: *mut pollfd,
    count: nfds_t,
    timeout: c_int,
    call: impl FnOnce() -> c_int,
) -> c_int {
    if timeout == 0 || !(1..=MOST_PIPES).contains(&count) {
        return call();
    }
    timed(call, |result, wait| {
        // SAFETY: the call succeeded, so the kernel has read and written all the entries.
        let all = || unsafe { std::slice::from_raw_parts(all, count as usize) };
        match result >= 0 && all().iter().all(is_pipe_from_child) {
            true if is_main_thread() => record::leaf(wait),
            true => RELAYED.store(wait.end, Relaxed),
            false => {}
        }
    })
}

fn locked(call: impl FnOnce() -> c_int) -> c_int {
    timed(call, |_, wait| {
        if RELAYED.load(Relaxed) > wait.start && is_main_thread() {
            record::leaf(wait);
        }
    })
}

/// Standard input is a pipe from elsewhere.
fn is_pipe_from_child(entry: &pollfd) -> bool {
    let status = file::borrow(entry.fd).filter(|_| entry.fd != 0).map(rustix::fs::fstat);
    entry.events & libc::POLLOUT == 0
        && matches!(status, Some(Ok(status)) if FileType::from_raw_mode(status.st_mode).is_fifo())
}

fn is_main_thread() -> bool {
    sys::tid() == sys::pid()
}
