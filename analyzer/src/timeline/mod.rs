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
pub mod collective;
mod family;
mod faults;
mod gates;
mod inferred;
mod kin;
mod lateness;
mod meetings;
mod messages;
mod no_core;
mod off_core;
mod operations;
mod overhead;
mod peers;
mod recorder;
pub mod replay;
mod samples;
mod seeks;
mod setting;
mod summed;
mod threads;
mod track;
mod turns;
mod write_back;

use rayon::prelude::*;

pub use self::activity::{Activity, Doing, Kind};
use self::collective::{Collectives, Collector};
pub use self::family::Family;
pub use self::faults::{COUNTED, Faulted};
use self::gates::Gates;
pub use self::lateness::{Delay, Late};
use self::meetings::Meetings;
pub use self::operations::{Operation, Operations, SMALL_CALL, Use, Volume};
pub use self::recorder::Recorder;
pub use self::samples::SLOWEST_CODING;
pub use self::setting::Setting;
pub use self::track::Track;
pub use self::turns::Turns;
use crate::model::{ProcessId, Run};
use crate::source::Sources;
use crate::work::Progress;

/// A stack that was sampled during an activity, with the nanoseconds that it stands for.
pub type Sampled = (usize, f64);

#[derive(Default)]
pub struct Timeline {
    /// In order of process.
    pub activities: Vec<Activity>,
    /// By file, a number that files of like names share.
    pub families: Vec<Family>,
    pub collectives: Collectives,
    pub operations: Operations,
    /// Some process has samples of its native code.
    pub is_sampled: bool,
    /// In order of key.
    delays: Vec<Delay>,
    /// The file calls for which ranks were late because they computed for longer.
    pub late: Vec<Late>,
    /// The kernel told when any process was on a core. If not, computing is all time between calls.
    pub is_scheduled: bool,
    /// By process.
    pub tracks: Vec<Track>,
    gates: Gates,
    peers: peers::Peers,
}

impl Timeline {
    /// Matches the collectives, and ties together the `tracks`, of which each process has one.
    pub fn of(
        setting: &Setting,
        mut tracks: Vec<Track>,
        collectors: Vec<Collector>,
        sources: &Sources,
        progress: &Progress,
    ) -> Self {
        let run = setting.run;
        tracks.sort_unstable_by_key(|track| track.process);
        let mut meetings = Meetings::of(run, &tracks);
        let (collectives, met) = Collectives::of(run, collectors, &meetings.wanted, progress);
        met.into_iter().for_each(|(place, met)| meetings.all[place].met = Some(met));
        let mut gates = Gates::new(&tracks);
        meetings.tie(&mut tracks, &mut gates);
        let operations = Operations::find(setting, &tracks, sources);
        let moved = moved(run, &tracks);
        tracks.par_iter_mut().for_each(|track| {
            measure(track, setting);
            if let Some(overhead) = &run.process(track.process).overhead {
                overhead::take(track, overhead, sources);
            }
            track.for_each_thread(|thread| {
                samples::apply(thread, setting, sources, &operations, moved)
            });
            track.turns = turns::find(track, setting);
            threads::lend(track);
        });
        meetings.split(run, &mut tracks, &collectives);
        summed::share_waits(setting, &mut tracks);
        gates.tie_messages(run, &mut tracks);
        if !no_core::is_crowded(run) {
            tracks.par_iter_mut().for_each(no_core::take_from_mpi);
        }
        children::own_untraced_waits(setting, &mut tracks);
        let (delays, late) = lateness::mark(run, &mut tracks, &meetings);
        drop(meetings);
        let idle = gates.tie_processes(setting, &mut tracks);
        if !run.knows.between_calls {
            inferred::find_locks(run, &mut tracks);
            inferred::tie_pauses(run, &tracks, &mut gates);
        }

        let mut activities = gather_activities(&mut tracks);
        summed::describe_crowds(run, &mut activities);
        children::lend_to_idle_parents(setting, &mut tracks, &activities, idle);
        gates.put_in_order(&tracks);
        let peers = peers::Peers::of(&activities, &setting.families);
        let is_native = |it: &Sampled| !run.program.stacks[it.0].native.is_empty();
        Self {
            is_sampled: activities.iter().flat_map(|it| &it.samples).any(is_native),
            activities,
            families: setting.families.clone(),
            collectives,
            operations,
            delays,
            late,
            is_scheduled: tracks.iter().any(|track| track.is_scheduled),
            tracks,
            gates,
            peers,
        }
    }

    pub fn of_process(&self, process: ProcessId) -> &[Activity] {
        let start = self.activities.partition_point(|it| it.process < process);
        &self.activities[start..self.activities.partition_point(|it| it.process <= process)]
    }

    pub fn family(&self, doing: &Doing) -> Family {
        family::of(&self.families, doing)
    }

    /// The operations that an activity is part of, each with its share of it.
    pub fn operations_of(&self, it: &Activity) -> impl Iterator<Item = (u32, f64)> {
        self.operations.of(&it.doing, &self.families)
    }

    /// What an operation did with files in one process.
    pub fn use_by(&self, operation: u32, process: ProcessId) -> Use {
        let mut uses = self.operations.uses(self.of_process(process), &self.families);
        uses.remove(&operation).unwrap_or_default()
    }

    /// The nanoseconds that a process spent in I/O that passes the filter, or waiting for its threads'.
    pub fn io_of(&self, process: ProcessId) -> f64 {
        let is_io = |at: u32| {
            let doing = &self.activities[at as usize].doing;
            doing.is_io() && !doing.dropped
        };
        let steps = self.tracks[process.index()].steps.iter();
        steps.map(|step| step.before.sum(is_io) + step.inside.sum(is_io)).sum()
    }
}

/// The bytes that the run read and wrote. A mapped file may have been read whole.
fn moved(run: &Run, tracks: &[Track]) -> [f64; 2] {
    let mut all = Volume::default();
    tracks.iter().flat_map(|it| &it.activities.list).for_each(|it| all.add(Volume::of(it), 1.0));
    let mapped = run.files.iter().filter(|it| it.mapped).map(|it| it.size as f64);
    [all.bytes[0] + mapped.sum::<f64>(), all.bytes[1]]
}

/// Splits each thread's time outside its recorded calls by what the kernel counted.
fn measure(track: &mut Track, setting: &Setting) {
    let has_company = !track.threads.is_empty() || !track.unfollowed.is_empty();
    track.for_each_thread(|thread| {
        thread.place_loads();
        off_core::apply(thread, setting, has_company);
    });
    faults::weigh(&mut track.faulted);
}

/// The page faults of one process that pass the filter, without a timeline of the whole run.
pub fn page_faults(setting: &Setting, process: ProcessId) -> Vec<Faulted> {
    let (run, profile) = (setting.run, setting.run.profile(process));
    let mut stretches = profile.threads.iter().flat_map(|it| &it.1).chain(&profile.schedule);
    if !run.keeps_process(process) || stretches.all(|it| it.major_faults == 0) {
        return Vec::new();
    }
    let mut recorder = Recorder::new(setting, process);
    run.stream_unfiltered(process, &mut recorder);
    let mut track = recorder.finish();
    measure(&mut track, setting);
    track.faulted.into_iter().filter(|it| it.is_shown(run)).collect()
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
