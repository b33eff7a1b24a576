//! Gives the tracer the time that it measured itself to add to a process's calls.

use rustc_hash::FxHashMap;

use super::activity::{Activities, Doing, Kind};
use super::track::{Step, Track};
use crate::model::{Call, Overhead};
use crate::source::{Sources, Work};

/// A call's own time gives up no more than this share, since most of it is the real call's.
const MOST_OF_A_CALL: f64 = 0.5;
/// What the library measured counts as much as this many samples. So one that falls into a hook by
/// chance changes little, and a dozen decide.
const WORTH_IN_SAMPLES: f64 = 2.0;

/// The cost of like calls is spread as their time is. It comes out of the time between the calls,
/// and in a tight loop, where that is too little, out of the calls themselves.
pub fn take(track: &mut Track, overhead: &Overhead, sources: &Sources) {
    // A call that stalls costs the tracer no more than another, so slow ones are summed apart.
    let like = |doing: &Doing| (doing.call, doing.pace);
    let mut sums: FxHashMap<(Call, u8), (f64, f64)> = FxHashMap::default();
    let mut counts: FxHashMap<Call, u64> = FxHashMap::default();
    let mut placed = vec![0.0; track.activities.list.len()];
    track.for_each_thread(|it| placed.iter_mut().zip(it.times()).for_each(|it| *it.0 += it.1));
    for (it, placed) in track.activities.list.iter().zip(placed) {
        let (calls, nanos) = sums.entry(like(&it.doing)).or_default();
        *calls += it.amount.calls as f64;
        // Not every thread has a track.
        *nanos += if it.doing.kind.is_leaf() { it.nanos } else { placed };
        *counts.entry(it.doing.call).or_default() += it.amount.calls;
    }
    sums.retain(|(call, _), (calls, _)| *calls > 0.0 && !call.is_pseudo());
    let cost = |call: Call, calls: f64| calls * added(overhead, call, counts[&call]);
    let raised = raised(track, sources, sums.iter().map(|(key, it)| cost(key.0, it.0)).sum());
    let tracer = track.activities.place(Doing::of_kind(Kind::Tracer));
    let share = |doing: &Doing| {
        let sum = sums.get(&like(doing));
        sum.map_or(0.0, |&(calls, nanos)| raised * cost(doing.call, calls) / nanos.max(1.0))
    };
    let shares = Vec::from_iter(track.activities.list.iter().map(|it| share(&it.doing)));
    track.for_each_thread(|thread| take_from(&mut thread.steps, &shares, tracer));
    track.activities.forget_places();
}

/// The factor by which samples in the library's own code show `measured` to be too low. A rehearsed
/// hook runs faster than one amid the program's code. They cannot show it to be too high, since
/// they miss what the library asks of the kernel.
fn raised(track: &mut Track, sources: &Sources, measured: f64) -> f64 {
    let (mut count, mut nanos) = (0.0, 0.0_f64);
    track.for_each_thread(|thread| {
        for (sample, at) in &thread.samples {
            let is_recorded = thread.activities[*at].doing.kind == Kind::Tracer;
            if !is_recorded && sources.cached_code(sample.stack).work == Work::Tracer {
                (count, nanos) = (count + 1.0, nanos + sample.weight as f64);
            }
        }
    });
    let expected = count * measured / nanos.max(1.0);
    ((count + WORTH_IN_SAMPLES) / (expected + WORTH_IN_SAMPLES)).max(1.0)
}

/// The mean nanoseconds that were added to a `call`, if the process made this many in all.
fn added(overhead: &Overhead, call: Call, calls: u64) -> f64 {
    let own = overhead.kinds.iter().find(|it| it.call == call.code());
    let counted = match own.map_or(0, |it| it.counted) {
        // A killed process went on counting after its last figures.
        1.. if !overhead.is_last => 1.0,
        counted => (counted as f64 / calls as f64).min(1.0),
    };
    let picos = counted * overhead.counting as f64 + (1.0 - counted) * overhead.timing as f64;
    picos / 1e3 + own.map_or(0, |it| it.nanos) as f64 / calls as f64
}

fn take_from(steps: &mut [Step], shares: &[f64], tracer: u32) {
    for step in steps {
        let added: f64 = step.parts().map(|part| part.nanos * shares[part.activity as usize]).sum();
        let left = added - step.before.transfer(Activities::COMPUTING, tracer, added);
        if left > 0.0 {
            let share = |at| (shares[at as usize] * left / added).min(MOST_OF_A_CALL);
            step.before.yield_shares(tracer, share);
        }
    }
}
