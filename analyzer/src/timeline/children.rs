//! Ties parents to the children that they start and wait for.

use super::activity::{Activities, Activity, Doing, Kind};
use super::gates::{Gates, Point};
use super::kin::LENDERS;
use super::meetings::Member;
use super::setting::Setting;
use super::track::{Ending, Part, Parts, Track};
use crate::model::{Nanos, ProcessId, Run, Span};

impl Gates {
    /// Starts each process from its parent, and lets parents wait for their children. Returns the
    /// idle time of parents that waited for none in particular.
    pub fn tie_processes(&mut self, setting: &Setting, tracks: &mut [Track]) -> Vec<Idle> {
        let (run, kin) = (setting.run, &setting.kin);
        self.finishers = kin.finishers(run);
        let mut idle = Vec::new();
        for id in run.process_ids() {
            self.tie_birth(setting, tracks, id);
            self.tie_daemon(setting, tracks, id);
            let alive = kin.waits_during(run, id);
            // The end of its last wait for a message from its children. Those that had started by
            // then work at its pace, so only its recorded waits for them count, and not their ends.
            let mut served = None;
            for at in 1..tracks[id.index()].steps.len() {
                let (track, member) = (&tracks[id.index()], (id.0, at as u32));
                let (step, stretch) = (&track.steps[at], track.stretch(at));
                let outside = step.before.outside();
                let from = alive.partition_point(|life| life.end <= stretch.start);
                let alive = alive[from..].iter().take_while(|life| life.start < stretch.end);
                let is_free = |start: Nanos| served.is_none_or(|served| start > served);
                let alive = alive.filter(|life| kin.is_bystander(id) || is_free(life.start));
                let overlap = alive.map(|life| life.overlap(stretch)).sum::<Nanos>() as f64;
                let is_rank = run.process(id).rank.is_some();
                let asleep = outside - step.before.of(Activities::COMPUTING);
                let asleep = track.is_scheduled.then_some(asleep);
                let mut slept = match asleep {
                    _ if !run.knows.between_calls => {
                        // Between a log's calls anything may have happened, unless a rank was waited for.
                        if self.of_step[self.number(member)].is_some() { 0.0 } else { outside }
                    }
                    _ if kin.is_bystander(id) => outside.min(overlap),
                    Some(asleep) => asleep.min(overlap),
                    None if is_rank => 0.0,
                    None => outside.min(overlap),
                };
                let ended = |child: ProcessId| Point::at(&tracks[child.index()], Nanos::MAX);
                let mut borrows = !kin.is_bystander(id) && run.knows.between_calls;
                let (mut points, mut in_call) = (Vec::new(), None);
                match step.ending {
                    Ending::Child(_) if is_rank && step.inside.of(Activities::WAITING) == 0.0 => {}
                    Ending::Child(pid) => {
                        let child = kin.awaited(run, id, pid, step.call());
                        let is_free = |&child: &ProcessId| is_free(run.process(child).start);
                        match child.filter(|child| kin.is_bystander(id) || is_free(child)) {
                            Some(child) => points.push(ended(child)),
                            None => in_call = Some(step.call()),
                        }
                        served = if pid == 0 && child.is_none() { Some(step.end) } else { served };
                    }
                    Ending::Outlived(child) if slept > stretch.length() as f64 / 2.0 => {
                        let child_start = run.process(child).start;
                        if !borrows || stretch.start <= child_start.midpoint(stretch.end) {
                            points.push(ended(child));
                            borrows = false;
                        }
                    }
                    _ => {}
                }
                if slept > 0.0 && borrows {
                    let is_chosen = 2.0 * step.before.of(Activities::SLEEP) > slept;
                    let rest = if is_chosen { Activities::SLEEP } else { unexplained(run, id) };
                    idle.push(Idle { member, span: stretch, nanos: slept, in_call: false, rest });
                } else if !is_rank && kin.has_company[id.index()] {
                    // One of several children that sleeps is waiting for its input, as in a pipe.
                    slept = slept.max(asleep.unwrap_or(0.0));
                }
                if let Some(span) = in_call.filter(|_| !kin.is_bystander(id)) {
                    let (nanos, rest) = (span.length() as f64, unexplained(run, id));
                    idle.push(Idle { member, span, nanos, in_call: true, rest });
                }
                if !points.is_empty() {
                    self.open_at(member, points);
                }
                tracks[id.index()].steps[at]
                    .before
                    .transfer_outside(|_| Activities::WAITING, slept);
            }
        }
        idle
    }

    /// A child that slept until its parent had ended was there to serve it, as Python's resource
    /// tracker is. It ends last, but the run is as long as the parent made it.
    fn tie_daemon(&mut self, setting: &Setting, tracks: &mut [Track], id: ProcessId) -> Option<()> {
        let (run, parent) = (setting.run, setting.kin.outlived(setting.run, id)?);
        let end = Point::at(&tracks[parent.index()], Nanos::MAX);
        let track = &mut tracks[id.index()];
        let last = track.steps.iter().position(|it| it.ending == Ending::Outlived(parent))?;
        // Only a launcher goes unmeasured beside a parent that is not. A lone rank starts its own.
        let is_launcher = run.process(parent).is_measured && !run.process(id).is_measured;
        let is_idle = |at| at == Activities::BLOCKED || is_launcher && at == Activities::COMPUTING;
        if track.steps[last].before.sum(is_idle) > track.stretch(last).length() as f64 / 2.0 {
            for step in &mut track.steps[..=last] {
                step.before.yield_share(&is_idle, Activities::WAITING, 1.0);
            }
            self.open_at((id.0, last as u32), [end]);
        }
        Some(())
    }

    fn tie_birth(&mut self, setting: &Setting, tracks: &mut [Track], id: ProcessId) {
        let (run, start) = (setting.run, setting.run.process(id).start);
        let (mut since, mut is_after_a_gap) = (0, false);
        if let Some(parent) = setting.kin.starters[id.index()] {
            let track = &tracks[parent.index()];
            // A log's sums over all ranks come before each rank's own.
            let time = if run.process(parent).shared { Nanos::MAX } else { start };
            since = time.min(track.steps[track.step_at(time).max(1)].entry);
            self.open_at((id.0, 0), [Point::at(track, time)]);
            // Between two commands, a shell that is not in the trace may have done anything.
            let (earlier, own) = (run.process(parent), run.process(id));
            is_after_a_gap = earlier.life().end <= start && earlier.pid != own.pid;
        }
        if run.knows.between_calls && start > since {
            let track = &mut tracks[id.index()];
            let kind = if is_after_a_gap { Kind::Blocked } else { Kind::Startup };
            let before = track.activities.place(Doing::of_kind(kind));
            track.steps[0].inside.add(before, (start - since) as f64);
            track.activities.forget_places();
        }
    }
}

/// A child that used no file is not in the trace, so a rank's wait for it is the rank's own time.
pub fn own_untraced_waits(setting: &Setting, tracks: &mut [Track]) {
    let run = setting.run;
    for track in tracks.iter_mut().filter(|track| run.process(track.process).rank.is_some()) {
        let own = unexplained(run, track.process);
        let children = setting.kin.children[track.process.index()].iter();
        let (mut children, mut lived_until) = (children.map(|&id| run.process(id)).peekable(), 0);
        for step in track.steps.iter_mut().filter(|it| matches!(it.ending, Ending::Child(_))) {
            while let Some(child) = children.next_if(|child| child.start <= step.end) {
                lived_until = lived_until.max(child.known_until);
            }
            if lived_until <= step.entry {
                step.inside.transfer(Activities::WAITING, own, f64::MAX);
            }
        }
    }
}

/// What a wait is that nothing in the trace explains. An old trace cannot tell it from computing.
fn unexplained(run: &Run, process: ProcessId) -> u32 {
    if run.process(process).is_measured { Activities::BLOCKED } else { Activities::COMPUTING }
}

/// Time in which a parent slept while its children worked.
pub struct Idle {
    member: Member,
    span: Span,
    nanos: f64,
    in_call: bool,
    /// The activity of the time that their work does not fill.
    rest: u32,
}

/// Fills a parent's idle time with what its children did meanwhile, as when a loader's workers
/// read its data. The longest-lived come last, so that a child has been filled before it lends.
pub fn lend_to_idle_parents(
    setting: &Setting,
    tracks: &mut [Track],
    activities: &[Activity],
    mut idle: Vec<Idle>,
) {
    let run = setting.run;
    idle.sort_by_key(|it| std::cmp::Reverse(run.process(ProcessId(it.member.0)).start));
    for Idle { member: (process, at), span, nanos, in_call, rest } in idle {
        let children = &setting.kin.children[process as usize];
        let born = children.partition_point(|&child| run.process(child).start < span.end);
        let mut work = Parts::default();
        let is_work = |part: &Part| {
            !matches!(activities[part.activity as usize].doing.kind, Kind::Startup | Kind::Blocked)
        };
        for child in children[..born].iter().rev().take(LENDERS) {
            work.extend(tracks[child.index()].work_in(span).filter(is_work));
        }
        let (total, track) = (work.sum(|_| true), &mut tracks[process as usize]);
        let step = &mut track.steps[at as usize];
        let parts = if in_call { &mut step.inside } else { &mut step.before };
        let share = (nanos / total.max(1.0)).min(1.0);
        parts.extend(work.scaled(share));
        parts.add(track.first_activity + rest, nanos - total);
    }
}
