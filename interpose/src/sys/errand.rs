//! Runs work that a hung file system could block on a thread of its own, so that waiting for it can
//! have a limit.
//!
//! The *runner* is a bare thread: glibc's would call `malloc`, and make the program's stdio take
//! locks from then on. It has no thread storage of its own, so its work makes system calls past
//! libc and records nothing. It shares the job's table of descriptors, and so holds no copy of any.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rustix::thread::{Timespec, futex, sched_yield};

use super::clock::Stopwatch;
use super::lock::{self, PATIENCE};
use super::signals::Blocked;
use super::stack::Stack;
use super::{spare_thread, thread};

unsafe extern "C" {
    /// `clone`, by a name that sanitizers do not take for a `fork`.
    fn __clone(
        run: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut u8,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
}

const AS_A_THREAD: c_int = libc::CLONE_VM
    | libc::CLONE_FS
    | libc::CLONE_FILES
    | libc::CLONE_SIGHAND
    | libc::CLONE_THREAD
    | libc::CLONE_SYSVSEM
    | libc::CLONE_CHILD_CLEARTID;

/// The newest runner, until it is seen to have ended.
static NEWEST: AtomicU32 = AtomicU32::new(0);

type Work<R> = Box<dyn FnOnce(&Blocked) -> R + Send>;

struct Task<R> {
    /// The kernel clears this when the runner has left its stack.
    is_running: AtomicU32,
    work: Option<Work<R>>,
    result: Option<R>,
}

/// One that is dropped while it runs goes on, and its memory is never freed.
pub struct Errand<R> {
    task: NonNull<Task<R>>,
    runner: Option<(u32, ManuallyDrop<Stack>)>,
    pub started: Stopwatch,
}

// SAFETY: any thread may wait for the runner, and the task is touched only after that.
unsafe impl<R: Send> Send for Errand<R> {}

extern "C" fn run<R>(task: *mut c_void) -> c_int {
    let task = task.cast::<Task<R>>();
    // SAFETY: until the runner has ended, others touch nothing but `is_running`.
    unsafe { (*task).result = (*task).work.take().map(|work| work(&Blocked::inherited())) };
    0
}

impl<R: Send> Errand<R> {
    /// Where a thread could harm the job, [`Self::finish`] does the work, with no limit.
    pub fn start(_signals: &Blocked, work: impl FnOnce(&Blocked) -> R + Send + 'static) -> Self {
        let task = Task { is_running: AtomicU32::new(1), work: Some(Box::new(work)), result: None };
        let task = NonNull::from(Box::leak(Box::new(task)));
        Self { task, runner: Self::spawn(task), started: Stopwatch::start() }
    }

    fn spawn(task: NonNull<Task<R>>) -> Option<(u32, ManuallyDrop<Stack>)> {
        (!thread::current().is_vfork_child() && spare_thread::is_harmless()).then_some(())?;
        let stack = Stack::take()?;
        // SAFETY: the stack and the task outlive the runner, which starts with signals blocked.
        let id = super::keeping_errno(|| unsafe {
            let (task, cleared) = (task.as_ptr(), &raw mut (*task.as_ptr()).is_running);
            let (no_id, no_storage) = (null_mut::<c_int>(), null_mut::<c_void>());
            __clone(run::<R>, stack.top(), AS_A_THREAD, task.cast(), no_id, no_storage, cleared)
        });
        let id = u32::try_from(id).ok()?;
        NEWEST.store(id, Relaxed);
        Some((id, ManuallyDrop::new(stack)))
    }

    /// Waits for at most `limit`, and says whether the runner has ended.
    pub fn wait(&self, limit: Duration) -> bool {
        // SAFETY: the task lives until `finish`.
        let is_running = unsafe { &(*self.task.as_ptr()).is_running };
        let has_ended = || self.runner.is_none() || is_running.load(Acquire) == 0;
        if !has_ended() && !limit.is_zero() {
            let limit = Timespec::try_from(limit).unwrap_or_default();
            let _ = futex::wait(is_running, futex::Flags::empty(), 1, Some(&limit));
        }
        has_ended()
    }

    /// The result; `None` if the runner has not ended.
    pub fn finish(self, signals: &Blocked) -> Option<R> {
        self.wait(Duration::ZERO).then_some(())?;
        if let Some((id, stack)) = self.runner {
            drop(ManuallyDrop::into_inner(stack));
            // For a moment more the kernel counts it among the job's threads.
            let waiting = Stopwatch::start();
            while super::is_own_thread(id) && waiting.elapsed() < PATIENCE {
                sched_yield();
            }
            let _ = NEWEST.compare_exchange(id, 0, Relaxed, Relaxed);
        }
        // SAFETY: the runner has ended, and the task came from a box.
        let Task { work, result, .. } = *unsafe { Box::from_raw(self.task.as_ptr()) };
        result.or_else(|| Some(work?(signals)))
    }
}

/// Waits for a runner to end, before a call that the kernel refuses to a process with threads. To
/// wait is better than to fail, so this has no limit.
pub fn await_runner() {
    if let id @ 1.. = NEWEST.swap(0, Relaxed) {
        lock::retry(Duration::MAX, || (!super::is_own_thread(id)).then_some(()));
    }
}
