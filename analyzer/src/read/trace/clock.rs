//! Maps a host's counter to time.

use iotrace_format::note::{Clock, Counter};

use crate::model::{MAX_NANOS, Nanos};

/// Readings closer together than this would add more noise to the rate than they take out.
const KNOT_SPACING: u64 = 10_000_000_000;
/// A rate needs two readings at least this far apart.
const SHORTEST_BASE: u64 = 10_000;
/// Nanoseconds for each count, from 10 GHz to 1 MHz.
const REAL_RATES: std::ops::Range<f64> = 0.1..1000.0;

/// A function of the counter, straight between its knots, and of `slope` outside them.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    /// By counter, none twice. With none, the function is zero.
    pub knots: Vec<(u64, f64)>,
    pub slope: f64,
}

/// `a - b`, exact for counters that are near each other.
fn minus(a: u64, b: u64) -> f64 {
    (i128::from(a) - i128::from(b)) as f64
}

impl Curve {
    pub fn at(&self, counter: u64) -> f64 {
        let after = self.knots.partition_point(|&(at, _)| at <= counter);
        let Some(&(x, y)) = self.knots.get(after.saturating_sub(1)) else { return 0.0 };
        let slope = match self.knots.get(after) {
            Some(&(next_x, next_y)) if after > 0 => (next_y - y) / minus(next_x, x),
            _ => self.slope,
        };
        y + slope * minus(counter, x)
    }
}

/// The clock readings of one host.
#[derive(Default)]
pub struct Readings {
    pub own: Vec<Clock>,
    /// Taken by whoever delivered a spool. They lengthen the base of a killed job, but a sleep, a
    /// container or an emulator may lie between them and the job.
    pub collected: Vec<Clock>,
}

impl Readings {
    /// In order, without the collected ones that disagree with the job's own.
    fn credible(self) -> Vec<Clock> {
        let Self { own: mut all, mut collected } = self;
        all.sort_by_key(|clock| clock.counter);
        let (Some(first), Some(last)) = (all.first(), all.last()) else { return all };
        let base = minus(last.monotonic_ns, first.monotonic_ns);
        let rate = |to: &Clock| {
            minus(to.monotonic_ns, first.monotonic_ns) / minus(to.counter, first.counter)
        };
        collected.retain(|clock| {
            if base < SHORTEST_BASE as f64 {
                return REAL_RATES.contains(&rate(clock));
            }
            (rate(clock) / rate(last) - 1.0).abs() < 1e-3 + SHORTEST_BASE as f64 / base
        });
        all.extend(collected);
        all.sort_by_key(|clock| clock.counter);
        all
    }
}

/// A host's own idea of the time, in nanoseconds after the wall-clock instant `epoch`.
///
/// It runs at the rate of the monotonic clock, since the wall clock may step. The second value is
/// false if the rate of a cycle counter could not be measured, and is left at zero.
pub fn host_time(counter: Counter, readings: Readings, epoch: u64) -> (Curve, bool) {
    let readings = readings.credible();
    let (Some(&first), Some(&last)) = (readings.first(), readings.last()) else {
        return (Curve::default(), false);
    };
    let since_first = |clock: &Clock| minus(clock.monotonic_ns, first.monotonic_ns);
    let mut starts =
        Vec::from_iter(readings.iter().map(|c| minus(c.wall_ns, epoch) - since_first(c)));
    let start = median(&mut starts);

    let mut knots = vec![(first.counter, start)];
    if counter == Counter::Monotonic {
        return (Curve { knots, slope: 1.0 }, true);
    }
    if since_first(&last) < SHORTEST_BASE as f64 || last.counter == first.counter {
        return (Curve { knots, slope: 0.0 }, false);
    }
    let mut previous = first;
    for clock in readings {
        let apart = |from: &Clock, to: &Clock| {
            to.counter > from.counter
                && minus(to.monotonic_ns, from.monotonic_ns) >= KNOT_SPACING as f64
        };
        if apart(&previous, &clock) && apart(&clock, &last) {
            knots.push((clock.counter, start + since_first(&clock)));
            previous = clock;
        }
    }
    knots.push((last.counter, start + since_first(&last)));
    (Curve { knots, slope: since_first(&last) / minus(last.counter, first.counter) }, true)
}

/// `values` must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The final map from one host's counter to the run's instants. It never runs backwards.
#[derive(Debug)]
pub struct Timeline {
    /// They cover every counter value, in order.
    segments: Vec<Segment>,
}

/// A straight stretch of a [`Timeline`], in fixed point, as it is applied to every event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    from: u64,
    length: u64,
    base: Nanos,
    /// Nanoseconds for each count, times 2^48.
    rate: u64,
}

impl Segment {
    const SHIFT: u32 = 48;

    #[inline(always)]
    pub fn at(&self, counter: u64) -> Option<Nanos> {
        let within = counter.wrapping_sub(self.from);
        (within < self.length).then(|| self.base + self.scale(within))
    }

    /// [`Self::at`] for a counter that is known to lie within it.
    #[inline(always)]
    pub fn within(&self, counter: u64) -> Nanos {
        self.base + self.scale(counter - self.from)
    }

    #[inline(always)]
    fn scale(&self, counts: u64) -> Nanos {
        ((u128::from(counts) * u128::from(self.rate)) >> Self::SHIFT) as Nanos
    }
}

impl Timeline {
    /// Follows `time` through `counters`, which are in order, and stands still outside them.
    pub fn new(counters: &[u64], time: impl Fn(u64) -> f64) -> Self {
        let (mut segments, mut last) = (Vec::new(), None::<(u64, Nanos)>);
        for &counter in counters {
            let instant = (time(counter).round() as Nanos).min(MAX_NANOS);
            let (from, base) = last.unwrap_or((0, instant));
            let (length, rise) = (counter - from, instant.saturating_sub(base));
            if length > 0 {
                let rate = (u128::from(rise) << Segment::SHIFT) / u128::from(length);
                let rate = rate.try_into().unwrap_or(u64::MAX);
                segments.push(Segment { from, length, base, rate });
            }
            last = Some((counter, base + rise));
        }
        let (from, base) = last.unwrap_or_default();
        segments.push(Segment { from, length: u64::MAX - from, base, rate: 0 });
        Self { segments }
    }

    pub fn segment(&self, counter: u64) -> Segment {
        self.segments[self.segments.partition_point(|segment| segment.from <= counter) - 1]
    }

    pub fn at(&self, counter: u64) -> Nanos {
        let segment = self.segment(counter);
        segment.at(counter).unwrap_or(segment.base)
    }

    /// The most nanoseconds that one count stands for anywhere.
    pub fn steepest(&self) -> f64 {
        let rate = self.segments.iter().map(|segment| segment.rate).max();
        rate.unwrap_or(0) as f64 / (1u64 << Segment::SHIFT) as f64
    }
}
