//! Holds signals back while the library does more than append a record.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::null_mut;

/// While this lives no handler runs on the thread, so none can re-enter us or jump out with a
/// lock held.
pub struct Blocked(libc::sigset_t);

impl Blocked {
    pub fn new() -> Self {
        let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: both sets are valid for writing, and filled before they are read.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            // The kernel kills a thread that raises one of these while it is blocked.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGSYS, libc::SIGFPE, libc::SIGTRAP] {
                libc::sigdelset(all.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), old.as_mut_ptr());
            Self(old.assume_init())
        }
    }

    /// For a thread that was started with signals blocked, and ends that way.
    pub(super) fn inherited() -> ManuallyDrop<Self> {
        // SAFETY: zeros are the empty set.
        ManuallyDrop::new(Self(unsafe { std::mem::zeroed() }))
    }

    /// Whether a signal waits that the program is likely to care about.
    pub fn hold_one_back(&self) -> bool {
        let mut set = MaybeUninit::<libc::sigset_t>::zeroed();
        // SAFETY: the set is valid for writing, and starts with the bits of the 64 signals.
        let pending = unsafe {
            libc::sigpending(set.as_mut_ptr());
            set.as_ptr().cast::<u64>().read()
        };
        let idle = [libc::SIGCHLD, libc::SIGWINCH, libc::SIGURG].map(|signal| 1u64 << (signal - 1));
        pending & !idle.iter().sum::<u64>() != 0
    }

    /// Takes back a signal that a write of our own raised.
    pub fn discard(&self, signal: i32) {
        let (set, no_wait) = (1u64 << (signal - 1), libc::timespec { tv_sec: 0, tv_nsec: 0 });
        let [set, no_wait] =
            [(&raw const set).expose_provenance(), (&raw const no_wait).expose_provenance()];
        // SAFETY: the kernel only reads the two values.
        unsafe { super::arch::system_call(libc::SYS_rt_sigtimedwait, [set, 0, no_wait, 8, 0]) };
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `new` saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}
