//! Measures what the library adds to this process's calls.
//!
//! Work that varies, such as resolving a path or walking a stack, is timed as it is done. The
//! recording itself is too short for that, and is rehearsed: the same code runs a few dozen times
//! with no call in it. Counting is rehearsed again and again, since a core's speed for such short
//! work changes with what runs beside it.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use iotrace_format::encode::{Encoder, MAX_RECORD};
use iotrace_format::fact::{self, Fact, OverheadOf};
use iotrace_format::{Call, Event, ObjectId};

use super::session::{self, Session};
use crate::sys::clock;

const CODES: usize = 256;
/// The quickest of this many rehearsals holds, since any one may be interrupted or find the
/// caches cold.
const TAKES: usize = 3;
/// A process that is this young, in visits of 8 to 17 ms, has added too little to matter if it is
/// killed.
const FIRST_VISIT: u64 = 8;
/// A rehearsal takes as long as 3,000 counted calls, and follows this many.
const CALLS_PER_REHEARSAL: u64 = 1 << 20;

/// Times are in the counter's units. No addition is atomic, which would cost more than a lost one.
pub struct Overhead {
    /// For each kind of call, the time of the work that varies, and how many were only counted.
    kinds: [[AtomicU64; 2]; CODES],
    /// Thousandths of a unit for a call that is only counted: the mean of so many rehearsals.
    counting: AtomicU64,
    rehearsals: AtomicU64,
    all_counted: AtomicU64,
    visits: AtomicU64,
    /// The first call also starts the session, which is recorded as an event.
    has_begun: AtomicBool,
}

impl Default for Overhead {
    fn default() -> Self {
        Self {
            kinds: [const { [const { AtomicU64::new(0) }; 2] }; CODES],
            counting: AtomicU64::new(0),
            rehearsals: AtomicU64::new(0),
            all_counted: AtomicU64::new(0),
            visits: AtomicU64::new(0),
            has_begun: AtomicBool::new(false),
        }
    }
}

#[inline(always)]
fn add(sum: &AtomicU64, more: u64) -> u64 {
    let before = sum.load(Relaxed);
    sum.store(before.wrapping_add(more), Relaxed);
    before
}

/// The time since the counter reading `start` was spent for the sake of such a call.
#[inline]
pub fn since(call: Call, start: u64) {
    let Some(Session { overhead, .. }) = session::current() else { return };
    match overhead.kinds.get(usize::from(call.code())) {
        Some([time, _]) if overhead.has_begun.load(Relaxed) => {
            add(time, clock::now().saturating_sub(start));
        }
        _ => overhead.has_begun.store(true, Relaxed),
    }
}

/// This many more calls were counted and not timed, with `besides` like ones that no total has.
pub fn counted(call: Call, calls: u64, besides: u64) {
    let Some(session) = session::current() else { return };
    let kind = session.overhead.kinds.get(usize::from(call.code()));
    let each = session.overhead.counting.load(Relaxed);
    kind.inspect(|[time, _]| _ = add(time, besides.saturating_mul(each) / 1000));
    add(&session.overhead.all_counted, calls);
    // A killed process must not leave them to be taken for timed ones.
    if kind.is_some_and(|[_, counted]| add(counted, calls) == 0) {
        note(session, false);
    }
}

/// Thousandths of a unit for one round of `work`.
#[inline(always)]
fn rehearse(rounds: u64, mut work: impl FnMut()) -> u64 {
    let take = |_| {
        let start = clock::now();
        (0..rounds).for_each(|_| work());
        clock::now().saturating_sub(start)
    };
    (0..TAKES).map(take).min().unwrap_or(0).saturating_mul(1000) / rounds
}

/// `hooked` does what the hooks of two counted calls do, around `bare`. They run only when due.
#[inline(always)]
pub fn rehearse_counting(hooked: impl FnMut(), bare: impl FnMut()) {
    const ROUNDS: u64 = 256;
    let Some(Session { overhead, .. }) = session::current() else { return };
    if overhead.all_counted.load(Relaxed) / CALLS_PER_REHEARSAL >= overhead.rehearsals.load(Relaxed)
    {
        let each = rehearse(ROUNDS, hooked).saturating_sub(rehearse(ROUNDS, bare)) / 2;
        let (earlier, mean) = (add(&overhead.rehearsals, 1), overhead.counting.load(Relaxed));
        let sum = mean.saturating_mul(earlier).saturating_add(each);
        overhead.counting.store((sum / earlier.saturating_add(1)).max(1), Relaxed);
    }
}

fn rehearse_timing(session: &Session) -> u64 {
    let (mut encoder, mut out, mut offset) = (Encoder::default(), [0; MAX_RECORD], 0);
    rehearse(32, || {
        let event = Event::new(Call::Pwrite, ObjectId::FIRST, clock::now(), clock::now());
        offset += 64;
        let event = black_box(session.in_ticks(Event { offset, bytes: 64, ..event }));
        black_box(encoder.leaf(black_box(&mut out), &event));
    })
}

/// Notes the figures at ever longer intervals, so that a kill loses at most about half of them.
pub(super) fn visit(session: &'static Session) {
    let visits = add(&session.overhead.visits, 1);
    if visits >= FIRST_VISIT && visits.is_power_of_two() {
        note(session, false);
    }
}

/// `is_last` is for a process that may end.
#[cold]
#[inline(never)]
pub(super) fn note(session: &'static Session, is_last: bool) {
    let rate = clock::rate_since(&session.settings.loaded);
    let in_time = |units: u64| (units as f64 / rate) as u64;
    let kind = |(call, [time, counted]): (u16, &[AtomicU64; 2])| {
        let (nanos, counted) = (in_time(time.load(Relaxed)), counted.load(Relaxed));
        (nanos > 0 || counted > 0).then_some(OverheadOf { call, nanos, counted })
    };
    let overhead = fact::Overhead {
        age: clock::now().saturating_sub(session.settings.loaded.counter),
        is_last,
        timing: in_time(rehearse_timing(session)),
        counting: in_time(session.overhead.counting.load(Relaxed)),
        kinds: (0..).zip(&session.overhead.kinds).filter_map(kind).collect(),
    };
    super::fact(session, &Fact::Overhead(overhead));
}
