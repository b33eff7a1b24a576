//! The counter that times calls, and its readings against the system's clocks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use iotrace_format::note::{Clock, Counter};

use super::arch;
use super::branch::rarely;

static CYCLES: AtomicBool = AtomicBool::new(false);

/// Picks the counter. Call this before the first reading that is kept.
pub fn choose() {
    CYCLES.store(arch::cycles_are_steady(), Relaxed);
}

#[inline(always)]
pub fn counter() -> Counter {
    if CYCLES.load(Relaxed) { Counter::Cycles } else { Counter::Monotonic }
}

#[inline(always)]
pub fn now() -> u64 {
    if CYCLES.load(Relaxed) {
        return arch::cycles();
    }
    rarely();
    monotonic_ns()
}

#[inline(never)]
pub fn monotonic_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The calling thread's time on a core. This is a system call.
pub fn on_core_ns() -> u64 {
    super::keeping_errno(|| read(libc::CLOCK_THREAD_CPUTIME_ID))
}

/// The monotonic clock as of the kernel's last tick, in a few nanoseconds.
#[inline(always)]
pub fn coarse_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_COARSE)
}

/// The monotonic clock's whole seconds, in a few nanoseconds and never with a system call.
pub fn coarse_seconds() -> u64 {
    coarse_ns() / 1_000_000_000
}

pub fn wall_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

#[inline(always)]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// The tightest of a few readings, since any one may be interrupted.
pub fn reading() -> Clock {
    let once = |_| {
        let before = now();
        let (monotonic_ns, wall_ns) = (monotonic_ns(), wall_ns());
        let width = now().saturating_sub(before);
        (width, Clock { counter: before + width / 2, monotonic_ns, wall_ns })
    };
    (0..3).map(once).min_by_key(|&(width, _)| width).unwrap_or_default().1
}

/// Counts per nanosecond since `earlier`, roughly.
pub fn rate_since(earlier: &Clock) -> f64 {
    let later = reading();
    let nanoseconds = later.monotonic_ns.saturating_sub(earlier.monotonic_ns).max(1);
    (later.counter.saturating_sub(earlier.counter) as f64 / nanoseconds as f64).clamp(0.001, 10.0)
}

/// Times a wait. It goes past libc, so an errand's runner can use it too.
#[derive(Clone, Copy)]
pub struct Stopwatch(Duration);

impl Stopwatch {
    pub fn start() -> Self {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        let arguments =
            [libc::CLOCK_MONOTONIC as usize, (&raw mut time).expose_provenance(), 0, 0, 0];
        // SAFETY: `time` is valid for writing.
        unsafe { arch::system_call(libc::SYS_clock_gettime, arguments) };
        Self(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    pub fn from_nanos(nanos: u64) -> Self {
        Self(Duration::from_nanos(nanos))
    }

    pub fn as_nanos(self) -> u64 {
        self.0.as_nanos() as u64
    }

    pub fn earlier_by(self, time: Duration) -> Self {
        Self(self.0.saturating_sub(time))
    }

    pub fn elapsed(self) -> Duration {
        Self::start().0.saturating_sub(self.0)
    }
}
