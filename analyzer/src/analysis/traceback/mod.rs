//! Traces each delay back to what the late rank did that a typical rank did not.
//!
//! ```text
//! typical   |== write ==|---- compute ----|....... waits .......|
//! last      |== write ==|==== write log.17 ====|---- compute ---|
//!           ^ the ranks were last level                         ^ the last entry
//! ```
//!
//! What the late rank did while the others waited can mislead: here it computed, as they had.

mod activity;
mod windows;

use std::collections::BTreeMap;

pub use activity::{Activity, Cause};

use self::activity::Profile;
use self::windows::{Arrivals, Windows};
use super::collective::{Collectives, Delay};
use super::work::{self, Progress};
use super::{Span, window};
use crate::model::{CommId, Nanos, ProcessId, Run};

/// Delays that together cost less than this share of the run are not worth another pass.
const NEGLIGIBLE: u64 = 1000;

/// Fills in the causes of the delays.
pub(super) fn trace(run: &Run, collectives: &mut Collectives, progress: &Progress) {
    let Collectives { delays, slowest, meetings, .. } = collectives;
    meetings
        .extend(delays.iter().filter_map(|d| Some((run.communicator_of(d.object)?, d.span.end))));
    meetings.sort_unstable();
    let mut late = Arrivals::default();
    delays.iter().for_each(|delay| late.entry(delay.object).or_default().push(delay.span.end));
    late.values_mut().for_each(|entries| entries.sort_unstable());
    let (mut ignored, allowance) = (0, window(run).length() / NEGLIGIBLE);
    while let Some(shortest) = delays.pop_if(|delay| ignored + delay.nanos < allowance) {
        ignored += shortest.nanos;
    }
    let close_ups = slowest.iter_mut().filter_map(|slow| slow.delay.as_mut());
    let delays: Vec<&mut Delay> = delays.iter_mut().chain(close_ups).collect();

    // The world has two entries at most: as MPI orders it, and as a program may have reordered it.
    let worlds =
        (0..run.communicators.len()).filter(|&at| run.communicators[at].size == run.world_size);
    let worlds: Vec<_> = worlds.take(2).map(CommId::at).collect();
    let mut wanted: BTreeMap<ProcessId, Vec<(Span, usize)>> = BTreeMap::new();
    for (at, delay) in delays.iter().enumerate() {
        let groups = worlds.iter().copied().chain(run.communicator_of(delay.object));
        let level =
            groups.map(|group| last_meeting(meetings, group, delay.span.start)).max().unwrap_or(0);
        wanted.entry(delay.last).or_default().push((Span::new(level, delay.span.end), 2 * at));
        wanted
            .entry(delay.typical)
            .or_default()
            .push((Span::new(level, delay.span.start), 2 * at + 1));
    }
    let wanted: Vec<_> = wanted.into_iter().collect();
    let found = work::share(wanted.len(), Vec::new, |found, at| {
        let (process, spans) = &wanted[at];
        found.extend(Windows::profile(run, &late, *process, spans));
        progress.step(10, wanted.len());
    });
    let mut profiles: Vec<Option<Profile>> = vec![None; 2 * delays.len()];
    for (at, profile) in found.into_iter().flatten() {
        profiles[at] = Some(profile);
    }
    for (delay, pair) in delays.into_iter().zip(profiles.chunks(2)) {
        if let [Some(last), Some(typical)] = pair {
            delay.causes = last.excess_over(typical);
        }
    }
}

fn last_meeting(meetings: &[(CommId, Nanos)], group: CommId, until: Nanos) -> Nanos {
    let before = &meetings[..meetings.partition_point(|&meeting| meeting <= (group, until))];
    before.last().filter(|meeting| meeting.0 == group).map_or(0, |meeting| meeting.1)
}
