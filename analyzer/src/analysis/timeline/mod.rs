//! Each process's time as a row of steps, tied to other processes wherever it waited for them.
//!
//! ```text
//! rank 0   |-- before --|...... waits ......|- inside -|-- before --|
//!                                           ^ gate
//! rank 1   |------------ before ------------|- inside -|-- before --|
//!          \____________________ a step ______________/
//! ```
//!
//! A step is a stretch of work, and then a call that may wait. Both are made of parts, each some
//! time in one [`Activity`]. Waiting has no length of its own: the call goes on once every point
//! of its gate is reached. So [`replay`] can tell how long the run takes if activities shrink.

mod activity;
mod children;
mod collectives;
mod family;
mod gates;
mod kin;
mod lateness;
mod messages;
mod no_core;
mod peers;
mod recorder;
pub mod replay;
mod samples;
mod setting;
mod summed;
mod track;

use std::ops::Range;

use rayon::prelude::*;

pub use self::activity::{Activity, Doing, Kind};
pub use self::collectives::{Meetings, Met};
pub use self::family::Family;
use self::gates::Gates;
pub use self::lateness::Late;
pub use self::recorder::Recorder;
pub use self::setting::Setting;
pub use self::track::Track;
use super::collective::Collectives;
use crate::model::{ProcessId, Run};
use crate::source::Sources;

/// A stack that was sampled during an activity, with the nanoseconds that it stands for.
pub type Sampled = (usize, f64);

#[derive(Default)]
pub struct Timeline {
    /// In order of process.
    pub activities: Vec<Activity>,
    /// By file, a number that files of like names share.
    pub families: Vec<Family>,
    /// The file calls for which ranks were late because they computed for longer.
    pub late: Vec<Late>,
    tracks: Vec<Track>,
    gates: Gates,
    peers: peers::Peers,
}

impl Timeline {
    /// `tracks` has one for each process, in order.
    pub fn of(
        setting: Setting,
        mut tracks: Vec<Track>,
        meetings: Meetings,
        collectives: &Collectives,
    ) -> Self {
        let (run, sources) = (setting.run, Sources::new(&setting.run.program));
        let mut gates = Gates::new(&tracks);
        meetings.tie(&mut tracks, &mut gates);
        tracks.par_iter_mut().for_each(|track| {
            track.place_loads();
            no_core::take_from_work(track);
            samples::apply(track, &setting, &sources);
        });
        meetings.split(run, &mut tracks, collectives);
        summed::share_waits(&setting, &mut tracks);
        gates.tie_messages(run, &mut tracks);
        if !no_core::is_crowded(run) {
            tracks.par_iter_mut().for_each(no_core::take_from_mpi);
        }
        children::own_untraced_waits(&setting, &mut tracks);
        let late = lateness::mark(run, &mut tracks, &meetings);
        drop(meetings);
        let idle = gates.tie_processes(&setting, &mut tracks);

        let activities = gather_activities(&mut tracks);
        children::lend_to_idle_parents(&setting, &mut tracks, &activities, idle);
        gates.put_in_order(&tracks);
        let peers = peers::Peers::of(&activities, &setting.families);
        Self { activities, families: setting.families, late, tracks, gates, peers }
    }

    /// The places in [`Self::activities`] of one process.
    pub fn of_process(&self, process: ProcessId) -> Range<usize> {
        let start = self.activities.partition_point(|it| it.process < process);
        start..self.activities.partition_point(|it| it.process <= process)
    }

    pub fn family(&self, doing: &Doing) -> Family {
        family::of(&self.families, doing)
    }

    /// Whether any process of the run was sampled.
    pub fn is_sampled(&self) -> bool {
        self.activities.iter().any(|activity| !activity.samples.is_empty())
    }
}

fn gather_activities(tracks: &mut [Track]) -> Vec<Activity> {
    let mut count = 0;
    let firsts = Vec::from_iter(tracks.iter().map(|track| {
        let next = count + track.activities.list.len();
        std::mem::replace(&mut count, next) as u32
    }));
    tracks.par_iter_mut().zip(firsts).for_each(|(track, first)| track.settle(first));
    let mut all = Vec::with_capacity(count);
    tracks.iter_mut().for_each(|track| all.extend(std::mem::take(&mut track.activities).list));
    all
}

/// How many of something each process may keep, so that the run keeps about `total`.
fn allowance(run: &Run, total: usize, limits: Range<usize>) -> usize {
    (total / run.processes.len().max(1)).clamp(limits.start, limits.end)
}
