//! Runs work that a hung file system could block in a process of its own, so that waiting for it
//! can have a limit.
//!
//! A thread would not do: while one is stuck in the kernel, its process cannot end. The *runner*
//! shares our memory and nothing else. It has no descriptor of the program, sends no `SIGCHLD`, is
//! not seen by `wait`, and is killed when the thread that started it ends. It has no thread storage
//! of its own, so its work makes system calls past libc and records nothing.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::thread::{Timespec, UnshareFlags, futex};

use super::file::Fd;
use super::signals::Blocked;
use super::{arch, clock, environment, gate, stack, thread};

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

static FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// From now on errands run on the caller's thread, with no limit.
pub fn forbid() {
    FORBIDDEN.store(true, Relaxed);
}

type Work<R> = Box<dyn FnOnce(&Blocked) -> R + Send>;

struct Task<R> {
    /// The kernel clears this when the runner has left our memory.
    is_running: AtomicU32,
    employer: u32,
    work: Option<Work<R>>,
    result: Option<R>,
}

/// One that is dropped while it runs goes on, and its memory is never freed.
pub struct Errand<R> {
    task: NonNull<Task<R>>,
    runner: Option<(Pid, NonNull<u8>)>,
    started_ns: u64,
}

// SAFETY: any thread may wait for the runner, and the task is touched only after that.
unsafe impl<R: Send> Send for Errand<R> {}

extern "C" fn run<R>(task: *mut c_void) -> c_int {
    let task = task.cast::<Task<R>>();
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // SAFETY: until the runner has ended, the employer touches nothing but `is_running`.
    unsafe {
        let parent = rustix::process::getppid().map(|pid| pid.as_raw_pid() as u32);
        if parent == Some((*task).employer)
            && (leave_descriptors() || leave_descriptors_one_by_one().is_some())
        {
            (*task).result = (*task).work.take().map(|work| work(&Blocked::inherited()));
        } else {
            forbid();
        }
    }
    0
}

/// Gives the runner a table of descriptors of its own, which is empty.
fn leave_descriptors() -> bool {
    let arguments = [0, u32::MAX as usize, libc::CLOSE_RANGE_UNSHARE as usize, 0, 0];
    // SAFETY: the call touches no memory, and the shared table stays as it is.
    unsafe { arch::system_call(libc::SYS_close_range, arguments) == 0 }
}

/// For Linux before 5.9. Record locks belong to a table, so closing the copies drops none.
fn leave_descriptors_one_by_one() -> Option<()> {
    // SAFETY: the runner has no other thread, and uses none of the descriptors that it closes.
    unsafe {
        rustix::thread::unshare_unsafe(UnshareFlags::FILES).ok()?;
        // The table may be full.
        rustix::io::close(0);
        let flags = OFlags::RDONLY | OFlags::DIRECTORY;
        let list = Fd::new(|| rustix::fs::open(c"/proc/self/fd", flags, Mode::empty())).ok()?;
        let mut buffer = [MaybeUninit::uninit(); 2048];
        let mut entries = RawDir::new(&list, &mut buffer);
        while let Some(entry) = entries.next() {
            if let Some(fd @ 1..) = environment::number(entry.ok()?.file_name().to_bytes()) {
                rustix::io::close(fd);
            }
        }
    }
    Some(())
}

impl<R: Send> Errand<R> {
    /// Where no process can be started, [`Self::finish`] does the work.
    pub fn start(_signals: &Blocked, work: impl FnOnce(&Blocked) -> R + Send + 'static) -> Self {
        let (is_running, employer) = (AtomicU32::new(1), super::pid());
        let task = Task { is_running, employer, work: Some(Box::new(work)), result: None };
        let task = NonNull::from(Box::leak(Box::new(task)));
        Self { task, runner: Self::spawn(task, employer), started_ns: clock::monotonic_ns() }
    }

    fn spawn(task: NonNull<Task<R>>, employer: u32) -> Option<(Pid, NonNull<u8>)> {
        // Valgrind ends a program that makes any other `clone` than a thread's or a fork's.
        let preload = environment::get("LD_PRELOAD").unwrap_or_default();
        let is_valgrind = environment::contains(preload, "vgpreload");
        if FORBIDDEN.load(Relaxed) || is_valgrind || thread::current().is_vfork_child() {
            return None;
        }
        let flags =
            libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_CHILD_CLEARTID | libc::CLONE_UNTRACED;
        let stack = stack::take()?;
        gate::only_for(employer);
        // SAFETY: the stack and the task outlive the runner, which starts with signals blocked.
        let pid = super::keeping_errno(|| unsafe {
            let (top, cleared) =
                (stack.as_ptr().add(stack::SIZE), &raw mut (*task.as_ptr()).is_running);
            let (no_id, no_storage) = (null_mut::<c_int>(), null_mut::<c_void>());
            __clone(run::<R>, top, flags, task.as_ptr().cast(), no_id, no_storage, cleared)
        });
        if pid <= 0 {
            // SAFETY: nothing runs on it.
            unsafe { stack::give_back(stack) };
        }
        Some((Pid::from_raw(pid.max(0))?, stack))
    }

    pub fn age(&self) -> Duration {
        Duration::from_nanos(clock::monotonic_ns().saturating_sub(self.started_ns))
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

    /// The result; `None` if the runner has not ended, or was killed.
    pub fn finish(self, signals: &Blocked) -> Option<R> {
        self.wait(Duration::ZERO).then_some(())?;
        // SAFETY: the runner has ended, and the task came from a box.
        let task = unsafe { Box::from_raw(self.task.as_ptr()) };
        if let Some((pid, stack)) = self.runner {
            // One that was killed may still be closing a file that does not answer.
            let was_killed = task.work.is_none() && task.result.is_none();
            let options = libc::__WCLONE | if was_killed { libc::WNOHANG } else { 0 };
            let _ =
                rustix::process::waitpid(Some(pid), WaitOptions::from_bits_retain(options as u32));
            // SAFETY: nothing runs on it any more.
            unsafe { stack::give_back(stack) };
        }
        let Task { work, result, .. } = *task;
        result.or_else(|| Some(work?(signals)))
    }
}
