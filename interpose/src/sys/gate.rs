//! Keeps the program's `dup2` and blind closes apart from the moments when we hold a descriptor.
//! Otherwise one thread could put its file on our number while another is appending to the trace.
//!
//! Such a call waits until we hold none. If a file system keeps us for longer than that is worth,
//! the call goes ahead, and a descriptor of ours that it names is neither used nor closed again.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::clock::Stopwatch;
use super::{lock, thread};

/// Descriptors of ours that are open or about to be, and how many of them nobody waits for.
static OURS: AtomicU32 = AtomicU32::new(0);
static STUCK: AtomicU32 = AtomicU32::new(0);
/// Calls of the program that are under way.
static THEIRS: AtomicU32 = AtomicU32::new(0);

/// Each is `FREE`, `GIVEN_UP`, or the number of one of our descriptors plus one.
static HELD: [AtomicU32; 32] = [const { AtomicU32::new(FREE) }; 32];
const FREE: u32 = 0;
const GIVEN_UP: u32 = u32::MAX;
/// When a call that went ahead last named a number, by the number's last bits. An open of ours
/// that ends just then may have had its number taken before we could know it.
static NAMED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// The program's call may be the one that our own signal handler interrupted.
const WAIT_FOR_THEIRS: Duration = Duration::from_millis(50);
const WAIT_FOR_OURS: Duration = Duration::from_millis(250);

fn named(number: u32) -> Option<&'static AtomicU64> {
    NAMED.get(number as usize % NAMED.len())
}

/// Counts itself in `OURS` or `THEIRS` until it is dropped.
struct Counted(&'static AtomicU32);

impl Counted {
    fn new(count: &'static AtomicU32) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let _ = self.0.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        STUCK.fetch_min(OURS.load(SeqCst), SeqCst);
    }
}

/// To be kept for as long as its descriptor is open.
pub struct Pass {
    number: i32,
    held: Option<&'static AtomicU32>,
    _counted: Counted,
}

impl Pass {
    pub fn open<E>(open: impl FnOnce() -> Result<i32, E>) -> Result<Self, E> {
        let _counted = Counted::new(&OURS);
        lock::retry(WAIT_FOR_THEIRS, || (THEIRS.load(SeqCst) == 0).then_some(()));
        let number = open()?;
        let claim =
            |it: &&AtomicU32| it.compare_exchange(FREE, number as u32 + 1, SeqCst, SeqCst).is_ok();
        let held = HELD.iter().find(claim);
        if STUCK.load(SeqCst) > 0
            && let Some(when) = named(number as u32)
            && Stopwatch::from_nanos(when.load(SeqCst)).elapsed() < WAIT_FOR_OURS
        {
            held.inspect(|held| held.store(GIVEN_UP, SeqCst));
        }
        Ok(Self { number, held, _counted })
    }

    /// `None` once the number may be the program's.
    pub fn number(&self) -> Option<i32> {
        self.held.is_none_or(|held| held.load(SeqCst) != GIVEN_UP).then_some(self.number)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.held.inspect(|held| held.store(FREE, SeqCst));
    }
}

/// Whether a descriptor is ours just now.
#[inline(always)]
pub fn holds(number: i32) -> bool {
    #[cold]
    fn search(number: u32) -> bool {
        HELD.iter().any(|held| held.load(SeqCst) == number.wrapping_add(1))
    }
    OURS.load(Relaxed) > 0 && search(number as u32)
}

/// Runs a call that may replace or close `numbers`, which the program need not have opened.
pub fn for_program<R>(numbers: RangeInclusive<u32>, call: impl FnOnce() -> R) -> R {
    // A `vfork` child has a table of its own.
    if thread::current().is_vfork_child() {
        return call();
    }
    let attempt =
        || Some(Counted::new(&THEIRS)).filter(|_| OURS.load(SeqCst) <= STUCK.load(SeqCst));
    let _counted = lock::retry(WAIT_FOR_OURS, attempt).unwrap_or_else(|| {
        STUCK.store(OURS.load(SeqCst), SeqCst);
        Counted::new(&THEIRS)
    });
    if STUCK.load(SeqCst) > 0 {
        give_up(numbers);
    }
    call()
}

#[cold]
fn give_up(numbers: RangeInclusive<u32>) {
    let now = Stopwatch::start().as_nanos();
    numbers.clone().take(NAMED.len()).filter_map(named).for_each(|when| when.store(now, SeqCst));
    let is_named = |held: u32| held != FREE && held != GIVEN_UP && numbers.contains(&(held - 1));
    for held in &HELD {
        if held.fetch_update(SeqCst, SeqCst, |it| is_named(it).then_some(GIVEN_UP)).is_ok() {
            // A holder that has just asked for its number needs a moment to reach the kernel with it.
            lock::retry(WAIT_FOR_OURS, || (held.load(SeqCst) != GIVEN_UP).then_some(()));
        }
    }
}

/// Runs a `dup2`. The kernel refuses a number that it has set aside for an open of ours which
/// hangs, and to wait for that open is better than to fail.
pub fn for_replacing(number: i32, call: impl Fn() -> i32) -> i32 {
    loop {
        let result = for_program(number as u32..=number as u32, &call);
        if result != -1 || super::errno() != libc::EBUSY || STUCK.load(SeqCst) == 0 {
            return result;
        }
        lock::retry(WAIT_FOR_OURS, || (STUCK.load(SeqCst) == 0).then_some(()));
    }
}

/// The threads that held passes do not exist in a forked child.
pub fn reset() {
    if OURS.load(SeqCst) > 0 {
        HELD.iter().for_each(|held| held.store(FREE, SeqCst));
    }
    [&OURS, &STUCK, &THEIRS].into_iter().for_each(|count| count.store(0, SeqCst));
}
