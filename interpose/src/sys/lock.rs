//! A lock that can only be tried, and waiting that always has a limit.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::thread::{Timespec, nanosleep};

use super::clock::Stopwatch;
use super::signals::Blocked;

/// How long a thread waits for another before it gives up on its record.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Repeats `attempt` until it gives a value or `limit` has passed.
pub fn retry<R>(limit: Duration, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
    let (mut started, mut slept) = (None, Duration::ZERO);
    loop {
        if let Some(result) = attempt() {
            return Some(result);
        }
        // A seccomp filter may refuse us the clock.
        let waited = started.get_or_insert_with(Stopwatch::start).elapsed().max(slept);
        if waited >= limit {
            // The time may have passed since the last try, while this thread was not running.
            return attempt();
        }
        let pause = (waited / 4).clamp(Duration::from_micros(1), Duration::from_millis(2));
        let _ = nanosleep(&Timespec { tv_sec: 0, tv_nsec: pause.as_nanos() as i64 });
        slept += pause;
    }
}

#[derive(Default)]
pub struct TryLock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for TryLock<T> {}

pub struct Guard<'a, T>(&'a TryLock<T>);

impl<T> TryLock<T> {
    pub fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Blocked signals guarantee that the holder is never the thread that waits.
    pub fn try_lock<'a>(&'a self, _signals: &'a Blocked) -> Option<Guard<'a, T>> {
        self.try_lock_interruptibly()
    }

    /// For a lock that nobody waits for, and that can be done without: a signal handler may find
    /// it held by its own thread, or jump out and leave it held.
    pub fn try_lock_interruptibly(&self) -> Option<Guard<'_, T>> {
        (!self.held.swap(true, Ordering::Acquire)).then(|| Guard(self))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.held.store(false, Ordering::Release);
    }
}
