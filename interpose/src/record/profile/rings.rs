//! Turns what a thread's rings hold into samples whose weights add up to its CPU time.
//!
//! Rings are emptied only in hooks, and a ring of stacks is full within a second. So a thread has
//! several, each slower than the last, and each takes over where the one before it filled up:
//!
//! ```text
//! call                                                                        call
//!  |||||||| full
//!  .   .   |   |   |   |   |   | full
//!  .               .               |               |               |
//! ```

use iotrace_format::profile::{Pace, Unsampled};

use crate::sys::file::Fd;
use crate::sys::perf::{Copied, Counted, Ring};
use crate::sys::{clock, usage};

/// Each ring's period as a multiple of the finest, and its size in KiB.
type Plan = &'static [(u64, usize)];

/// With the rings of faults, within the 516 KiB for each core that the kernel lets any user lock, so
/// that a rank takes nothing from `ulimit -l`, which the job's network may need.
const MAIN: Plan = &[(1, 64), (5, 128), (19, 128), (97, 64), (1499, 32)];
const LEAST: Plan = &[(1, 32), (7, 32), (53, 32)];
/// With half of this, few stacks get past the frames of `printf`.
const SAMPLE_SIZE: usize = 8 << 10;
/// All periods double when a thread has had these CPU times. Its first 250 samples already give a
/// share to 3%, and each further one holds up all ranks that wait for this one.
const SLOWER_AFTER_NS: [u64; 3] = [4_000_000_000, 8_000_000_000, 32_000_000_000];

fn finest_period(cpu: u64) -> u64 {
    Pace::FIRST_STEP << SLOWER_AFTER_NS.iter().filter(|&&after| cpu >= after).count()
}

pub struct Rings {
    thread: u32,
    rings: Vec<Ring>,
    /// The rings' count of CPU time, and the instant, up to which weights have been given out.
    covered: u64,
    covered_at: u64,
    /// The thread's own CPU clock when the rings were last emptied, and the part of its time
    /// before then that no weight stands for yet.
    cpu: u64,
    uncovered: u64,
}

/// When a sample was taken, by the monotonic clock, and its weight. It has no stack if the thread
/// was in the kernel, or had outlasted all rings.
pub type Keep<'k> = &'k mut dyn FnMut(u64, u64, Option<&Copied<'_>>);

impl Rings {
    pub fn open(thread: u32, is_main: bool, leader: Option<&Fd>) -> Result<Self, Unsampled> {
        let finest = finest_period(usage::cpu_ns(thread).unwrap_or(0));
        let open = |&(steps, size): &(u64, usize)| {
            let (period, size) = (steps * finest, size << 10);
            Ok(Ring::open((thread, leader), Counted::Nanoseconds, period, size, SAMPLE_SIZE)?.0)
        };
        for plan in [MAIN, LEAST].into_iter().skip(usize::from(!is_main)) {
            let rings = match plan.iter().map(open).collect() {
                Err(Unsampled::NoMemory) => continue,
                rings => rings?,
            };
            let (cpu, covered_at) = (usage::cpu_ns(thread).unwrap_or(0), clock::monotonic_ns());
            return Ok(Self { thread, rings, covered: 0, covered_at, cpu, uncovered: 0 });
        }
        Err(Unsampled::NoMemory)
    }

    /// Whether slower rings would do by now.
    pub fn are_outgrown(&self) -> bool {
        self.rings.first().is_some_and(|ring| ring.period < finest_period(self.cpu))
    }

    /// The CPU time since the rings were last emptied; `None` if the thread has ended.
    pub fn used(&self) -> Option<u64> {
        usage::cpu_ns(self.thread).map(|cpu| cpu.saturating_sub(self.cpu))
    }

    /// Empties the rings at `now`, after `used` more CPU time. The thread's last call began at
    /// `call`. With `is_last`, no weight is left for later samples to take.
    pub fn empty(&mut self, used: u64, [call, now]: [u64; 2], is_last: bool, keep: Keep<'_>) {
        let Self { rings, covered, covered_at, .. } = self;
        let (before, mut last, mut period) = (*covered, None, Pace::FIRST_STEP);
        let (mut filled, mut ends) = (0, Vec::with_capacity(rings.len()));
        for (finer, ring) in rings.iter().enumerate() {
            let waiting = ring.waiting();
            ends.push(waiting.end);
            if filled < finer {
                continue;
            }
            (filled, period) = (filled + usize::from(ring.is_full(&waiting)), ring.period);
            for sample in ring.samples(waiting) {
                let Some(gap @ 1..) = sample.count.checked_sub(*covered) else { continue };
                // The kernel takes no sample when the period ends in its own code.
                let missed = ((gap + period / 2) / period).saturating_sub(1);
                let weight = gap / (missed + 1);
                spread(gap - weight, missed, [*covered_at, sample.monotonic_ns], keep);
                keep(sample.monotonic_ns, weight, Some(&sample));
                (*covered, *covered_at, last) = (sample.count, sample.monotonic_ns, Some(sample));
            }
        }
        self.cpu += used;
        // A fresh sample shows that little is left, whatever the two clocks have drifted.
        let since_covered = now.saturating_sub(*covered_at);
        let mut rest = (self.uncovered + used).saturating_sub(*covered - before).min(since_covered);
        if filled > 0 || is_last {
            *covered += rest;
            // The code of the last sample most likely ran on, until the next call.
            if let Some(last) = last.filter(|_| filled > 0) {
                let until = if call > *covered_at { call } else { now };
                let weight = rest.min(period).min(until.saturating_sub(*covered_at));
                keep(covered_at.midpoint(until), weight, Some(&last));
                (rest, *covered_at) = (rest - weight, (*covered_at + weight).min(now));
            }
            spread(rest, rest.div_ceil(period), [*covered_at, now], keep);
            (rest, *covered_at) = (0, now);
        }
        self.uncovered = rest;
        rings.iter().zip(ends).for_each(|(ring, end)| ring.empty_until(end));
    }
}

/// Gives out a weight as samples with no stack, evenly between two instants.
fn spread(weight: u64, count: u64, [from, to]: [u64; 2], keep: Keep<'_>) {
    let apart = to.saturating_sub(from) / (count + 1);
    (1..=count).for_each(|nth| keep(from + nth * apart, weight / count, None));
}
