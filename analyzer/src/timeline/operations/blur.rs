//! Corrects the Python lines of samples, where a loop turns faster than the lines are looked at.
//!
//! ```text
//! the thread   |- compute -|- gzip -|write|- compute -|- gzip -|write|
//! looks                                ^                  ^              the line, every 10 ms
//! samples           ^                          ^               ^         the native code
//! ```
//!
//! A sample has the line of the nearest look, which may be any line of such a loop. But the looks
//! still give an operation's whole time, and the samples the time in each kind of code.

use rustc_hash::FxHashMap;

use super::Operations;
use crate::source::{Sources, Work};
use crate::timeline::activity::Activities;
use crate::timeline::setting::Setting;
use crate::timeline::track::Track;

/// An operation's samples outside calls on one thread, by their places in the track.
#[derive(Default)]
struct Sampled {
    /// The nanoseconds that the looks leave for them.
    room: f64,
    /// In compression, text or an I/O library, and in any other code.
    coding: Vec<usize>,
    other: Vec<usize>,
}

impl Operations {
    /// Gives each operation the coding that is like its own, and then other code, while it has room.
    pub fn sharpen(&self, track: &mut Track, setting: &Setting, sources: &Sources) {
        let mut all = self.rooms(track, setting);
        let work = |stack: usize| sources.cached_code(stack).work;
        let is_coding = |it| matches!(work(it), Work::Compression | Work::Text | Work::Library);
        let (mut loose, mut computing) = (Vec::new(), Vec::new());
        for (at, (sample, activity)) in track.samples.iter().enumerate() {
            let stack = sample.stack;
            let has_line = sources.python(stack).next().is_some() && !sources.is_import(stack);
            if *activity != Activities::COMPUTING || !has_line || sources.is_in_hook(stack) {
                continue;
            }
            match (self.at_work(stack).and_then(|it| all.get_mut(&it)), is_coding(stack)) {
                (Some(own), true) => own.coding.push(at),
                (Some(own), false) => own.other.push(at),
                (None, true) => loose.push(at),
                (None, false) => computing.push((at, stack)),
            }
        }
        let nearby = |at: usize| {
            let before = computing.partition_point(|it| it.0 < at).saturating_sub(1);
            computing.get(before).map(|it| it.1)
        };
        let mut all = Vec::from_iter(all);
        all.sort_by(|a, b| b.1.room.total_cmp(&a.1.room).then(a.0.cmp(&b.0)));
        for (_, Sampled { room, coding, other }) in all {
            let stacks = coding.iter().map(|&at| track.samples[at].0.stack);
            let stacks = FxHashMap::from_iter(stacks.map(|stack| (work(stack), stack)));
            let own = |stack| stacks.get(&work(stack)).copied();
            let like = Vec::from_iter(
                loose.extract_if(.., |at| own(track.samples[*at].0.stack).is_some()),
            );
            let room = room - weight(track, &coding);
            let left = room - weight(track, &like);
            relabel(track, &like, room, |_, stack| own(stack));
            relabel(track, &other, weight(track, &other) - left, |at, _| nearby(at));
        }
    }

    /// The time for which each operation's lines were seen, less that of its calls.
    fn rooms(&self, track: &Track, setting: &Setting) -> FxHashMap<u32, Sampled> {
        let mut all = FxHashMap::<u32, Sampled>::default();
        for stay in &track.lines {
            let Some(number) = self.at_work(stay.stack) else { continue };
            all.entry(number).or_default().room += stay.end.saturating_sub(stay.start) as f64;
        }
        // Samples in folded calls look like ones outside calls, and need room too.
        if setting.run.process(track.process).folded_calls > 0 {
            return all;
        }
        for (it, nanos) in track.activities.list.iter().zip(track.times()) {
            for (number, share) in self.of(&it.doing, &setting.families) {
                all.entry(number).and_modify(|own| own.room -= nanos * share);
            }
        }
        all
    }
}

fn weight(track: &Track, samples: &[usize]) -> f64 {
    samples.iter().map(|&at| track.samples[at].0.weight as f64).sum()
}

/// Gives `nanos` of some samples the stack that `new` finds for their place and their old one.
fn relabel(
    track: &mut Track,
    samples: &[usize],
    nanos: f64,
    new: impl Fn(usize, usize) -> Option<usize>,
) {
    let (share, mut owed) = (nanos / weight(track, samples).max(1.0), 0.0);
    for &at in samples {
        let sample = &mut track.samples[at].0;
        owed += share * sample.weight as f64;
        if 2.0 * owed > sample.weight as f64 {
            owed -= sample.weight as f64;
            sample.stack = new(at, sample.stack).unwrap_or(sample.stack);
        }
    }
}
