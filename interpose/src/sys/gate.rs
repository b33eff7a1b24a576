//! Keeps the program's `dup2` and blind closes apart from the moments when we hold a descriptor.
//! Otherwise one thread could put its file on our number while another is appending to the trace.
//!
//! Such a call waits until we hold none. If a file system keeps us for longer than that is worth,
//! the call goes ahead, and we neither use nor close the numbers that it names again.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::{lock, thread};

/// Descriptors of ours that are open or about to be, and how many of them nobody waits for.
static OURS: AtomicU32 = AtomicU32::new(0);
static STUCK: AtomicU32 = AtomicU32::new(0);
/// Calls of the program that are under way.
static THEIRS: AtomicU32 = AtomicU32::new(0);

/// Counts the calls that went ahead, and has the last of them for each number.
static SERIAL: AtomicU32 = AtomicU32::new(0);
static TAKEN: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];
/// A bit for each number that is ours.
static HELD: AtomicU64 = AtomicU64::new(0);

/// The program's call may be the one that our own signal handler interrupted.
const WAIT_FOR_THEIRS: Duration = Duration::from_millis(50);
const WAIT_FOR_OURS: Duration = Duration::from_millis(250);

/// The last place stands for all higher numbers too.
fn place(number: u32) -> usize {
    (number as usize).min(TAKEN.len() - 1)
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
    serial: u32,
    _counted: Counted,
}

impl Pass {
    pub fn open<E>(open: impl FnOnce() -> Result<i32, E>) -> Result<Self, E> {
        let _counted = Counted::new(&OURS);
        lock::retry(WAIT_FOR_THEIRS, || (THEIRS.load(SeqCst) == 0).then_some(()));
        let (serial, number) = (SERIAL.load(SeqCst), open()?);
        HELD.fetch_or(1 << place(number as u32), SeqCst);
        Ok(Self { number, serial, _counted })
    }

    /// `None` once the number may be the program's.
    pub fn number(&self) -> Option<i32> {
        (TAKEN.get(place(self.number as u32))?.load(SeqCst) <= self.serial).then_some(self.number)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        HELD.fetch_and(!(1 << place(self.number as u32)), SeqCst);
    }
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
        give_up(place(*numbers.start())..=place(*numbers.end()));
    }
    call()
}

#[cold]
fn give_up(places: RangeInclusive<usize>) {
    let serial = SERIAL.fetch_add(1, SeqCst) + 1;
    TAKEN.get(places.clone()).into_iter().flatten().for_each(|it| it.store(serial, SeqCst));
    // A holder that has just asked for its number needs a moment to reach the kernel with it.
    let bits: u64 = places.map(|at| 1 << at).sum();
    lock::retry(WAIT_FOR_OURS, || (HELD.load(SeqCst) & bits == 0).then_some(()));
    HELD.fetch_and(!bits, SeqCst);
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
    [&OURS, &STUCK, &THEIRS].into_iter().for_each(|count| count.store(0, SeqCst));
    HELD.store(0, SeqCst);
}
