//! The steps of one process, and the ways to move time between their parts.

use std::ops::Range;

use super::activity::{Activities, Kind};
use super::faults::Faulted;
use super::turns::Turns;
use crate::model::python::Stay;
use crate::model::{Call, Faults, Nanos, Object, ProcessId, RegionId, Sample, Scheduled, Span};

/// Packed, since a large run has millions.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub struct Part {
    pub activity: u32,
    pub nanos: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Parts(pub Vec<Part>);

impl Extend<Part> for Parts {
    fn extend<I: IntoIterator<Item = Part>>(&mut self, parts: I) {
        parts.into_iter().for_each(|part| self.add(part.activity, part.nanos));
    }
}

impl Parts {
    /// With room for `more`, since most steps gain a part or two later, and growing is slow.
    pub fn with_room(parts: impl ExactSizeIterator<Item = Part>, more: usize) -> Self {
        let mut all = Vec::with_capacity(parts.len() + more);
        all.extend(parts);
        Self(all)
    }

    pub fn add(&mut self, activity: u32, nanos: f64) {
        match self.0.iter_mut().find(|part| part.activity == activity) {
            Some(part) => part.nanos += nanos,
            None if nanos > 0.0 => {
                if self.0.len() == self.0.capacity() {
                    self.0.reserve_exact(1 + self.0.len() / 4);
                }
                self.0.push(Part { activity, nanos });
            }
            None => {}
        }
    }

    pub fn of(&self, activity: u32) -> f64 {
        self.sum(|at| at == activity)
    }

    pub fn sum(&self, counts: impl Fn(u32) -> bool) -> f64 {
        self.0.iter().filter(|part| counts(part.activity)).map(|part| part.nanos).sum()
    }

    pub fn scaled(&self, share: f64) -> impl Iterator<Item = Part> {
        self.0.iter().map(move |part| Part { nanos: part.nanos * share, ..*part })
    }

    /// Gives up to `nanos` of one activity's time to another, and returns how much that was.
    pub fn transfer(&mut self, from: u32, to: u32, nanos: f64) -> f64 {
        let Some(part) = self.0.iter_mut().find(|part| part.activity == from) else { return 0.0 };
        let taken = nanos.clamp(0.0, part.nanos.max(0.0));
        part.nanos -= taken;
        self.add(to, taken);
        taken
    }

    /// The time outside calls, on the core or off it.
    pub fn outside(&self) -> f64 {
        self.sum(|at| Activities::OUTSIDE.contains(&at))
    }

    /// Gives up to `nanos` of that time to the activity that `to` names for each kind of it.
    pub fn transfer_outside(&mut self, mut to: impl FnMut(u32) -> u32, nanos: f64) -> f64 {
        let mut left = nanos;
        for from in Activities::OUTSIDE {
            if left > 0.0 && self.of(from) > 0.0 {
                left -= self.transfer(from, to(from), left);
            }
        }
        nanos - left
    }

    /// Gives a share of the time of all `hosts` to one activity.
    pub fn yield_share(&mut self, hosts: &impl Fn(u32) -> bool, to: u32, share: f64) {
        self.yield_shares(to, |at| if hosts(at) { share } else { 0.0 });
    }

    /// The same, with a share of its own for each activity.
    pub fn yield_shares(&mut self, to: u32, share: impl Fn(u32) -> f64) {
        let mut taken = 0.0;
        for part in &mut self.0 {
            let share = share(part.activity);
            taken += part.nanos * share;
            part.nanos *= 1.0 - share;
        }
        self.add(to, taken);
    }

    /// Joins parts of the same activity.
    fn tidy(&mut self) {
        self.0.sort_unstable_by_key(|part| part.activity);
        self.0.dedup_by(|next, kept| {
            let is_same = next.activity == kept.activity;
            kept.nanos += if is_same { next.nanos } else { 0.0 };
            is_same
        });
    }
}

/// Why a step ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Only so that no stretch is very long.
    #[default]
    Cut,
    /// The process began. It is the first step, and has no length.
    Birth,
    Collective(Object, u64),
    /// The start or the wait of a split or nonblocking collective.
    Phase(Object, u64),
    /// `MPI_Init` or `MPI_Finalize`.
    World(Call),
    /// A message call, with its packed peers.
    Peers(u64, Option<u64>),
    /// A wait for the child with this process id, or for any if it is 0.
    Child(u32),
    /// This other process ended, for which this one may have been waiting.
    Outlived(ProcessId),
}

impl Ending {
    /// Steps are thinned out in each class apart, so that all ranks keep the same collectives.
    /// Those of no class always stay.
    #[inline(always)]
    fn class(self) -> Option<usize> {
        match self {
            Self::Birth | Self::World(_) => None,
            Self::Cut => Some(0),
            Self::Collective(..) | Self::Phase(..) => Some(1),
            Self::Peers(..) | Self::Child(_) | Self::Outlived(_) => Some(2),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    /// When its call began, and ended. It starts where the step before ended.
    pub entry: Nanos,
    pub end: Nanos,
    pub ending: Ending,
    pub before: Parts,
    pub inside: Parts,
    /// The activity of the call itself.
    pub own: u32,
    /// The share of `inside` that is done before the gate.
    pub lead: f32,
    /// How long the call waited at its gate.
    pub waited: Nanos,
}

impl Step {
    pub fn call(&self) -> Span {
        Span::new(self.entry, self.end)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.before.0.iter().chain(&self.inside.0)
    }
}

/// Calls that have no place of their own: folded ones, and requests in flight.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub activity: u32,
    pub span: Span,
    pub nanos: f64,
    /// The call that they were made in.
    pub parent: Option<Call>,
    /// They ran beside the main thread, and cost time only where that waited.
    pub beside: bool,
}

/// Keeps the first step of each class that ends in each cell of time. Ranks leave a collective
/// together, so they agree on which that is, and a step longer than a cell always stays.
#[derive(Clone, Copy, Default)]
pub struct Sieve {
    /// A cell is 2 to this power nanoseconds long.
    pub grain: u32,
    cells: [Option<Nanos>; 3],
}

impl Sieve {
    pub fn new(grain: u32) -> Self {
        Self { grain, ..Self::default() }
    }

    #[inline(always)]
    pub fn keeps(&mut self, ending: Ending, end: Nanos) -> bool {
        let cell = Some(end >> self.grain);
        ending.class().is_none_or(|class| std::mem::replace(&mut self.cells[class], cell) != cell)
    }
}

#[derive(Default)]
pub struct Track {
    pub process: ProcessId,
    pub(super) thread: u32,
    /// The tracks of the process's other threads, until they have lent it their work.
    pub(super) threads: Vec<Track>,
    /// The CPU time of its threads that have none.
    pub(super) unfollowed: Vec<Scheduled>,
    /// The kernel told when its main thread was on a core.
    pub(super) is_scheduled: bool,
    pub turns: Vec<Turns>,
    /// The thread's page faults as they were recorded, in order of their ends.
    pub(super) faults: Vec<Faults>,
    /// Those of all threads, with their time.
    pub faulted: Vec<Faulted>,
    pub(super) activities: Activities,
    /// From a [`Ending::Birth`] to a [`Ending::Cut`].
    pub(super) steps: Vec<Step>,
    /// Each after those that enclose it.
    pub(super) loads: Vec<Load>,
    /// The thread's, each with the activity in which it fell.
    pub(super) samples: Vec<(Sample, u32)>,
    pub(super) schedule: Vec<Scheduled>,
    /// Where in Python the thread was seen.
    pub(super) lines: Vec<Stay>,
    /// Its long stretches outside calls, each with the call before and the call after.
    pub pauses: Vec<(Span, Call, Call)>,
    /// Its first stays in regions, each with its time in file calls.
    pub stays: Vec<(RegionId, Span, Nanos)>,
    /// Where its activities begin among the run's, once they are handed over.
    pub(super) first_activity: u32,
}

impl Track {
    pub(super) fn start_of(&self, step: usize) -> Nanos {
        self.steps[step.saturating_sub(1)].end
    }

    pub(super) fn stretch(&self, step: usize) -> Span {
        Span::new(self.start_of(step), self.steps[step].entry)
    }

    /// The step that holds an instant, its end included.
    pub(super) fn step_at(&self, time: Nanos) -> usize {
        self.steps.partition_point(|step| step.end < time).min(self.steps.len() - 1)
    }

    pub(super) fn steps_in(&self, span: Span) -> Range<usize> {
        self.step_at(span.start)..self.step_at(span.end.max(span.start)) + 1
    }

    /// Joins the steps that a sieve of this grain drops to those after them. Returns the sieve,
    /// and the parts at the end that no step has taken.
    pub(super) fn thin(&mut self, grain: u32) -> (Sieve, Parts) {
        let (mut sieve, mut carried) = (Sieve::new(grain), Parts::default());
        self.steps.retain_mut(|step| {
            let stays = sieve.keeps(step.ending, step.end);
            if !stays {
                carried.0.append(&mut step.before.0);
                carried.0.append(&mut step.inside.0);
            } else if !carried.0.is_empty() {
                carried.0.append(&mut step.before.0);
                carried.tidy();
                step.before = Parts::with_room(carried.0.drain(..), 2);
            }
            stays
        });
        carried.tidy();
        (sieve, carried)
    }

    pub(super) fn renumber(&mut self, place: &dyn Fn(u32) -> u32) {
        self.threads.iter_mut().for_each(|thread| thread.renumber(place));
        for step in &mut self.steps {
            for parts in [&mut step.before, &mut step.inside] {
                parts.0.iter_mut().for_each(|part| part.activity = place(part.activity));
                parts.tidy();
            }
            step.own = place(step.own);
        }
        self.loads.iter_mut().for_each(|load| load.activity = place(load.activity));
        self.samples.iter_mut().for_each(|sample| sample.1 = place(sample.1));
    }

    /// Gives `nanos` to an activity, taken evenly from what `hosts` have within `span`.
    pub(super) fn carve(&mut self, span: Span, nanos: f64, to: u32, hosts: impl Fn(u32) -> bool) {
        if nanos <= 0.0 {
            return;
        }
        let span = Span::new(span.start, span.end.max(span.start.saturating_add(1)));
        let mut shares = Vec::new();
        let mut room = 0.0;
        for at in self.steps_in(span) {
            let step = &self.steps[at];
            let both = [self.stretch(at), step.call()].map(|half| half.share_in(span));
            room += both[0] * step.before.sum(&hosts) + both[1] * step.inside.sum(&hosts);
            shares.push((at, both));
        }
        for (at, [before, inside]) in shares.into_iter().filter(|_| room > 0.0) {
            let step = &mut self.steps[at];
            step.before.yield_share(&hosts, to, (before * nanos / room).min(1.0));
            step.inside.yield_share(&hosts, to, (inside * nanos / room).min(1.0));
        }
    }

    pub(super) fn place_loads(&mut self) {
        let activities = std::mem::take(&mut self.activities);
        for load in Vec::from_iter(self.loads.extract_if(.., |load| !load.beside)) {
            let file = activities[load.activity].doing.file;
            let is_host = |at: u32| {
                let Some(parent) = load.parent else { return at == Activities::COMPUTING };
                let host = &activities[at];
                let is_on_file = file.is_none() || host.doing.file == file || host.files > 1;
                host.doing.call == parent && at != load.activity && is_on_file
            };
            self.carve(load.span, load.nanos, load.activity, is_host);
        }
        self.activities = activities;
    }

    /// The kernel's stretches that overlap `span`, each with the share of it that does.
    pub(super) fn stretches_in(&self, span: Span) -> impl Iterator<Item = (&Scheduled, f64)> {
        let from = self.schedule.partition_point(|it| it.end <= span.start);
        let begun = self.schedule[from..].iter().take_while(move |it| it.start < span.end);
        begun.map(move |it| (it, Span::new(it.start, it.end).share_in(span)))
    }

    /// The shares of `span` that the thread ran and had no core.
    pub(super) fn scheduled(&self, span: Span) -> (f64, f64) {
        let length = span.length().max(1) as f64;
        let share = |of: fn(&Scheduled) -> Nanos| {
            self.stretches_in(span).map(|(it, share)| of(it) as f64 * share / length).sum()
        };
        (share(|it| it.running), share(|it| it.delayed))
    }

    /// The parts that lie in `span`, waiting too, if each step's are spread evenly.
    pub(super) fn parts_in(&self, span: Span) -> impl Iterator<Item = Part> {
        self.spread(span, |step| step.entry)
    }

    /// The parts of its work that lie in `span`, if each step's are spread evenly.
    pub(super) fn work_in(&self, span: Span) -> impl Iterator<Item = Part> {
        self.spread(span, |step| step.entry + step.waited)
    }

    fn spread(&self, span: Span, start: fn(&Step) -> Nanos) -> impl Iterator<Item = Part> {
        self.steps_in(span).flat_map(move |at| {
            let step = &self.steps[at];
            let call = Span::new(start(step), step.end);
            let before = step.before.scaled(self.stretch(at).share_in(span));
            before.chain(step.inside.scaled(call.share_in(span)))
        })
    }

    /// The time that each activity has in the steps.
    pub(super) fn times(&self) -> Vec<f64> {
        let mut times = vec![0.0; self.activities.list.len()];
        for part in self.steps.iter().flat_map(Step::parts) {
            times[part.activity as usize] += part.nanos;
        }
        times
    }

    /// Gives its activities their final time, and numbers them from `first`, as the run does.
    pub(super) fn settle(&mut self, first: u32) {
        let times = self.times();
        for ((activity, placed), place) in self.activities.list.iter_mut().zip(times).zip(first..) {
            (activity.process, activity.place) = (self.process, place);
            activity.nanos = match activity.doing.kind {
                kind if kind.is_leaf() => activity.nanos,
                Kind::Waiting => 0.0,
                _ => placed,
            };
        }
        for step in &mut self.steps {
            for parts in [&mut step.before, &mut step.inside] {
                parts.0.retain(|part| part.activity != Activities::WAITING && part.nanos > 0.0);
                parts.0.iter_mut().for_each(|part| part.activity += first);
            }
            step.own += first;
        }
        (self.first_activity, self.samples, self.schedule) = (first, Vec::new(), Vec::new());
        (self.faults, self.unfollowed, self.lines) = Default::default();
    }
}
