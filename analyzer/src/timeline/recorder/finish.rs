//! Ends a track once its last call is in, and brings it down to its share of the room.

use super::Recorder;
use crate::model::{Nanos, Span};
use crate::timeline::activity::{Activities, Doing, Kind};
use crate::timeline::track::{Step, Track};
use crate::timeline::{seeks, write_back};

/// About how many activities are kept for the whole run.
const ACTIVITIES: usize = 500_000;

impl Recorder<'_> {
    pub(super) fn reach_the_end(&mut self) {
        self.abandon_call();
        let process = self.setting.run.process(self.track.process);
        // A call that never returned has no cost that a cure could weigh.
        let stuck = process.open_calls.iter().filter(|open| open.thread == self.track.thread);
        let stuck = stuck.filter_map(|open| Some(open.stack.first()?.start)).min();
        let is_main = self.track.thread == process.pid;
        let held = self.setting.held.get(&self.track.process).copied().filter(|_| is_main);
        let works_until = stuck.into_iter().chain(held).fold(process.known_until, Nanos::min);
        self.spend(Activities::COMPUTING, works_until);
        if let Some(since) = held {
            self.spend(Activities::WAITING, since.min(process.known_until));
            let hang = self.place(Doing::of_kind(Kind::Hang));
            self.spend(hang, process.known_until);
        }
        self.spend(Activities::WAITING, process.known_until);
    }

    pub(super) fn end_steps(&mut self) {
        let mut loads = Vec::from_iter(self.loads.drain());
        loads.sort_unstable_by_key(|entry| entry.0);
        self.track.loads.extend(loads.into_iter().map(|entry| entry.1));

        // Each load adds a part to every step that it spans.
        let added = |track: &Track| {
            track.loads.iter().map(|it| track.steps_in(it.span).len()).sum::<usize>()
        };
        while added(&self.track) > 4 * (self.most_steps + self.track.loads.len())
            && self.sieve.grain < 62
        {
            self.thin();
        }
        self.push_last(Step { entry: self.cursor, ..Step::default() });
    }

    pub fn finish(mut self) -> Track {
        let (run, process) = (self.setting.run, self.setting.run.process(self.track.process));
        self.reach_the_end();
        self.take_rows();
        self.end_threads();
        self.end_steps();
        let mut track = self.track;
        for at in Activities::OUTSIDE {
            track.activities[at].span = Span::new(process.start, self.cursor);
        }
        track.activities.list.iter_mut().for_each(|it| it.nanos += it.amount.nanos as f64);
        seeks::mark(&mut track.activities);
        write_back::mark(&mut track.activities, run);
        let most = run.allowance(ACTIVITIES, 24..4096);
        if track.activities.list.len() > most {
            let moved = track.activities.condense(most, &self.setting.families);
            track.renumber(&|at| moved[at as usize]);
        }
        track.steps.shrink_to_fit();
        track.activities.list.shrink_to(track.activities.list.len() + Activities::GAINED_LATER);
        track
    }
}
