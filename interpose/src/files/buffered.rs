//! Counts the small reads and writes that a stream's buffer serves. Such a call takes a few
//! nanoseconds, and reading the clock would take ten times as long.
//!
//! One thread owns a stream's counts and only ever adds to them, so it needs no atomic addition.
//! Any thread may record what has been added since the last time. That happens whenever the stream
//! goes to the kernel, so a killed process loses the calls of one buffer at most.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use iotrace_format::event::size_bucket;
use iotrace_format::fold::Sums;
use iotrace_format::{Call, Event, ObjectId, summed};

use crate::record;
use crate::sys::per_process::PerProcess;
use crate::sys::{clock, thread};

/// A call of this many bytes or more is always timed.
pub const SMALL: usize = 256;
/// With more, the calls between two refills could overflow a cell.
pub const LARGEST_BUFFER: usize = 1 << 30;
/// A stream's first small calls are timed, so that a short file has all its detail.
const TIMED_FIRST: u64 = 256;

const CLASSES: usize = size_bucket(SMALL as u64 - 1) as usize + 1;
/// Each kind of call, and its first cell. It has one for each size class.
const KINDS: [(Call, usize); 4] =
    [(Call::Fgetc, 0), (Call::Fputc, 2), (Call::Fread, 4), (Call::Fwrite, 4 + CLASSES)];
const CELLS: usize = 4 + 2 * CLASSES;
/// A cell has its calls above its bytes.
const ONE_CALL: u64 = 1 << 32;

/// The owner, the descriptor and its file, the small calls that were timed, the cells, and what
/// they held when they were last recorded.
type Words = [AtomicU64; 3 + 2 * CELLS];

large! {
    static STREAMS: PerProcess<[Words; 64]> = PerProcess::new();
}
/// Most processes count nothing, and are spared the page faults of looking.
static WAS_OFFERED: AtomicBool = AtomicBool::new(false);

/// The counts in the place of one descriptor. They may be those of another.
#[derive(Clone, Copy)]
pub struct Counts(&'static Words);

/// Stands for this thread's use of the stream at an address.
#[inline(always)]
fn user(stream: usize) -> u64 {
    (std::ptr::from_ref(thread::current()).addr() ^ stream.rotate_left(32)) as u64
}

impl Counts {
    #[inline(always)]
    pub fn of(fd: i32) -> Option<Self> {
        STREAMS.get(fd as usize % STREAMS.len()).map(Self)
    }

    #[inline(always)]
    pub fn are_mine(self, stream: usize) -> bool {
        let [owner, ..] = self.0;
        owner.load(Relaxed) == user(stream)
    }

    #[inline(always)]
    pub fn are_kept_for(self, fd: i32) -> bool {
        let [_, subject, ..] = self.0;
        subject.load(Relaxed) >> 32 == fd as u64 + 1
    }

    pub fn file(self) -> ObjectId {
        let [_, subject, ..] = self.0;
        ObjectId(subject.load(Relaxed) as u32)
    }

    /// For the owner. A rehearsal of it adds zero.
    #[inline(always)]
    pub fn add<const IS_REAL: bool>(self, kind: Call, bytes: u64) {
        let [_, _, _, cells @ ..] = self.0;
        let first = KINDS.iter().find(|(own, _)| *own == kind).map_or(0, |(_, first)| *first);
        if let Some(cell) = cells.get(first + usize::from(size_bucket(bytes))) {
            let more = if IS_REAL { ONE_CALL + bytes } else { 0 };
            cell.store(cell.load(Relaxed).wrapping_add(more), Relaxed);
        }
    }

    /// A call that could have been counted was timed. After enough of those, its thread takes the
    /// counts if they are free.
    pub fn offer(self, stream: usize, fd: i32, file: ObjectId) {
        let [owner, subject, timed, ..] = self.0;
        if subject.load(Relaxed) != 0 {
            return;
        }
        WAS_OFFERED.store(true, Relaxed);
        STREAMS.for_writing();
        timed.store(timed.load(Relaxed) + 1, Relaxed);
        let new = (fd as u64 + 1) << 32 | u64::from(file.0);
        if timed.load(Relaxed) < TIMED_FIRST {
            return;
        }
        // Once the process is ending, nobody would record them.
        if record::session::running().is_some()
            && !thread::current().is_vfork_child()
            && subject.compare_exchange(0, new, Relaxed, Relaxed).is_ok()
        {
            owner.store(user(stream), Relaxed);
        }
    }

    /// Records the calls since the last time, at the counter reading `now`.
    #[inline(never)]
    pub fn record(self, now: u64) {
        let [_, _, _, cells @ ..] = self.0;
        for (at, (cell, recorded)) in cells.iter().zip(cells.iter().skip(CELLS)).enumerate() {
            let (old, new) = (recorded.load(Relaxed), cell.load(Relaxed));
            if old != new
                && recorded.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
                && let Some(&(kind, _)) = KINDS.iter().rfind(|(_, first)| *first <= at)
            {
                let added = new.wrapping_sub(old);
                let (count, bytes) = (added / ONE_CALL, added % ONE_CALL);
                let sums = Sums { count, bytes, first: now, last: now, ..Sums::default() };
                // A byte that is not new came back through `ungetc`, whose hook cost as much again.
                record::overhead::counted(kind, count, if bytes == 0 { count } else { 0 });
                record::leaf(Event { object: self.file(), ..summed::pack(kind, &sums) });
            }
        }
    }

    fn release(self) {
        let [owner, subject, ..] = self.0;
        owner.store(0, Relaxed);
        self.record(clock::now());
        subject.store(0, Relaxed);
    }
}

/// The descriptor is about to be closed, or has come to mean something else.
#[inline(always)]
pub fn forget(fd: i32) {
    let counts = Counts::of(fd).filter(|_| WAS_OFFERED.load(Relaxed));
    let Some(counts @ Counts([_, _, timed, ..])) = counts else { return };
    if counts.are_kept_for(fd) {
        counts.release();
    }
    if timed.load(Relaxed) != 0 {
        timed.store(0, Relaxed);
    }
}

/// The process is ending.
pub fn release_all() {
    let all = STREAMS.iter().filter(|_| WAS_OFFERED.load(Relaxed)).map(Counts);
    all.filter(|counts| counts.file() != ObjectId::NONE).for_each(Counts::release);
}
