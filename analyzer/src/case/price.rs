//! Splits each activity's time into what is plain, what its way of working costs, and what is odd.
//!
//! Rules then only name these parts. Whatever is odd and has no name is `unexplained-io`.

use rustc_hash::FxHashMap;

use super::Case;
use super::library::Load;
use super::storage::LARGE;
use crate::model::{Layer, Op, fade, share};
use crate::timeline::{Activity, Family, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// What moving an activity's bytes takes anyway.
    Plain,
    /// What comes from the number of its calls, or from work that need not be done.
    Fixed,
    /// What it took beyond both.
    Odd,
}

/// Shares of an activity's time, by [`Pool`].
pub type Price = [f32; 3];

/// Calls of one kind begin to be a storm at the first count, and are one at the second.
const STORM: (f64, f64) = (10.0, 50.0);
/// Likewise for look-ups, of which any program makes dozens as it starts.
pub const LOOKUP_STORM: (f64, f64) = (50.0, 100.0);
/// And for syncs and for writes that sync, since each waits for the device.
const SYNC_STORM: (f64, f64) = (5.0, 10.0);
const FLAGGED_STORM: (f64, f64) = (1.0, 10.0);
/// With these bytes written for each, a sync is the price of a checkpoint.
const WORTH_A_SYNC: (f64, f64) = (2.0 * LARGE, 8.0 * LARGE);
/// With these bytes moved for each, a look-up is the price of a large file.
const WORTH_A_LOOKUP: (f64, f64) = (LARGE / 2.0, 2.0 * LARGE);
/// What is allowed is this many times what is usual.
const LEEWAY: f64 = 2.0;
/// A library's time begins to be odd at what is allowed, and is wholly so at this many times that.
const EXCESSIVE: (f64, f64) = (1.0, 2.5);
/// A library copies a byte in this many nanoseconds.
const COPY: f64 = 1.0;
/// The most nanoseconds that formatting or parsing takes for a call, and for a byte.
const FORMATTING: (f64, f64) = (2000.0, 100.0);
/// Likewise for any other call of a stream, with the writing of its buffer.
const STREAM_CALL: (f64, f64) = (500.0, 100.0);
/// A lock that nobody else holds is granted within these nanoseconds.
const UNCONTENDED: (f64, f64) = (5_000.0, 20_000.0);

/// What one process did in all, which tells whether a call is one of many.
#[derive(Default)]
struct Habits {
    /// Calls on one rank and their time, by kind, whether they write, and pace.
    calls: FxHashMap<(Kind, bool, u8), (f64, f64)>,
    families: FxHashMap<Family, Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    moved: f64,
    written: f64,
    /// What MPI-IO was given.
    brought: f64,
    lookups: f64,
    /// The reads and writes, and about how many files they were made on.
    requests: f64,
    files: f64,
    syncs: f64,
    write_backs: f64,
}

impl Habits {
    fn of(case: &Case, own: &[Activity]) -> Self {
        let mut habits = Self::default();
        for it in own {
            let (calls, bytes) = (it.amount.calls as f64, it.amount.bytes as f64);
            let sums = habits.families.entry(case.family_of(it)).or_default();
            match it.doing.kind {
                Kind::Request | Kind::Buffered | Kind::Text if it.doing.call.op() != Op::Flush => {
                    sums.moved += bytes;
                    sums.requests += calls;
                    sums.files += f64::from(it.files)
                        * f64::from(it.ranks())
                        * f64::from(u8::from(it.doing.pace == 0));
                    sums.written += if it.doing.is_write() { bytes } else { 0.0 };
                }
                Kind::Metadata if it.doing.call.op() != Op::Seek => sums.lookups += calls,
                Kind::WriteBack => {
                    sums.lookups += calls;
                    sums.write_backs += calls;
                }
                Kind::Sync => {
                    sums.syncs += calls;
                    // Only an `msync` has bytes, which no write has.
                    sums.written += bytes;
                }
                Kind::Exchange | Kind::Library | Kind::Unsplit
                    if it.doing.call.layer() == Layer::MpiIo =>
                {
                    sums.brought += bytes
                }
                _ => {}
            }
            let sum = habits.calls.entry(Self::class(it)).or_default();
            *sum = (sum.0 + calls / f64::from(it.ranks()), sum.1 + it.nanos);
        }
        habits
    }

    fn class(it: &Activity) -> (Kind, bool, u8) {
        match it.doing.kind {
            Kind::Sync => (Kind::Sync, false, 0),
            Kind::WriteBack => (Kind::Metadata, false, it.doing.pace),
            kind => (kind, it.doing.is_write() || it.doing.call.op() == Op::Seek, it.doing.pace),
        }
    }

    /// How many calls are like those of an activity. In any storm a few calls are slow by chance,
    /// and they count with it unless they outweigh it.
    fn count(&self, it: &Activity) -> f64 {
        let (kind, is_write, pace) = Self::class(it);
        let [quick, own] = [0, pace]
            .map(|pace| self.calls.get(&(kind, is_write, pace)).copied().unwrap_or_default());
        if pace > 0 && own.1 <= quick.1 { own.0 + quick.0 } else { own.0 }
    }
}

pub fn all(case: &Case) -> Vec<Price> {
    let mut prices = Vec::new();
    for own in case.timeline.activities.chunk_by(|a, b| a.process == b.process) {
        let habits = Habits::of(case, own);
        prices.extend(own.iter().map(|it| {
            let (fixed, odd) = if it.nanos > 0.0 { split(case, &habits, it) } else { (0.0, 0.0) };
            let (fixed, odd) = (share(fixed, 1.0), share(odd, 1.0) * (1.0 - share(fixed, 1.0)));
            [1.0 - fixed - odd, fixed, odd]
                .map(|share| if share.is_nan() { 0.0 } else { share as f32 })
        }));
    }
    prices
}

/// The share of a sync's time that it would take with nothing new to write.
fn sync_share(bytes: f64) -> f64 {
    LARGE / (LARGE + bytes) * (1.0 - fade(bytes, WORTH_A_SYNC))
}

/// The fixed share of an activity, and the odd share of the rest.
fn split(case: &Case, habits: &Habits, it: &Activity) -> (f64, f64) {
    let (storage, doing, sums) = (case.storage(), &it.doing, habits.families[&case.family_of(it)]);
    let (calls, bytes, nanos) =
        (it.amount.calls.max(1) as f64, it.amount.bytes as f64, it.amount.nanos as f64);
    let (count, op) = (habits.count(it), doing.call.op());
    let storm = fade(count, STORM);
    let with_odd =
        |fixed: f64, bytes: f64| (fixed, storage.odd_share(case, it, bytes, nanos * (1.0 - fixed)));
    match doing.kind {
        Kind::Request if doing.failed => with_odd(0.0, 0.0),
        Kind::Request if case.is_synchronous(it) => {
            with_odd(fade(count, FLAGGED_STORM) * sync_share(bytes / calls), bytes)
        }
        Kind::Buffered => {
            let most = calls * STREAM_CALL.0 + bytes * STREAM_CALL.1;
            with_odd(storm * storage.fixed_share(case, it).min(most / nanos), bytes)
        }
        Kind::Request => {
            // Requests merge only within a file.
            let merging =
                1.0 - share(sums.files, sums.requests) * share(sums.lookups, sums.requests);
            with_odd(
                storm * merging * storage.fixed_share(case, it),
                if bytes > 0.0 { bytes } else { sums.moved },
            )
        }
        Kind::Sync => with_odd(
            fade(count, SYNC_STORM)
                * (1.0 - 1.0 / count)
                * sync_share(sums.written / sums.syncs.max(1.0)),
            sums.written,
        ),
        Kind::Lock => (fade(nanos / calls, UNCONTENDED), 0.0),
        Kind::Metadata if op == Op::Seek => with_odd(storm, 0.0),
        Kind::Metadata | Kind::WriteBack => {
            let is_worth_it = fade(sums.moved / sums.lookups.max(1.0), WORTH_A_LOOKUP);
            let fixed = match doing.kind {
                Kind::WriteBack => {
                    storage.guess(case, it, sums.written / sums.write_backs.max(1.0))
                }
                _ => 1.0,
            };
            // Any close may write what was cached.
            with_odd(
                fade(count, LOOKUP_STORM) * (1.0 - is_worth_it) * fixed,
                if op == Op::Close { sums.written } else { 0.0 },
            )
        }
        Kind::Compression => (1.0, 0.0),
        Kind::Text if doing.stack.is_some() => (1.0, 0.0),
        Kind::Text => with_odd(
            share((nanos - bytes * COPY).min(calls * FORMATTING.0 + bytes * FORMATTING.1), nanos),
            bytes,
        ),
        Kind::Unsplit => (0.0, 1.0),
        Kind::Library | Kind::Exchange => {
            let load = Load::of(case, it, sums.brought);
            let odd = match doing.kind {
                Kind::Exchange => beyond(it.nanos, load.allowed()),
                _ if doing.call.is_pseudo() => storage.odd_share(case, it, sums.brought, it.nanos),
                _ => beyond(it.nanos, LEEWAY * COPY * bytes),
            };
            let walking = case.walk(it).map(|walk| walk.weight * load.walking(case, it, walk));
            (0.0, odd.max(walking.unwrap_or(0.0)))
        }
        _ => (0.0, 0.0),
    }
}

/// The share of `nanos` beyond the usual, given what is `allowed`.
fn beyond(nanos: f64, allowed: f64) -> f64 {
    fade(nanos / allowed.max(1.0), EXCESSIVE) * (1.0 - allowed / LEEWAY / nanos)
}
