//! Gives each further thread of a process a recorder of its own, and its share of the folded calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Recorder;
use crate::model::python::Stay;
use crate::model::standing::State;
use crate::model::{Call, Nanos, OTHER_THREADS, Process, Profile, Sample, Scheduled, Span};
use crate::timeline::activity::{Activities, Doing, Kind};
use crate::timeline::family::{self, Family};
use crate::timeline::track::{Ending, Load, Step, Track};

/// A program may start a thread for each task. The calls of any further ones have no track.
const MOST_THREADS: usize = 1024;
/// A thread has at least, and at most, this many steps.
const STEPS: (usize, usize) = (16, 2048);
/// A stay gives a sample for so many nanoseconds, and at most so many samples.
const LOOKS: (Nanos, u64) = (10_000_000, 16);

/// Where the kernel gives no samples, the looks at Python's lines stand in for them.
fn as_samples(stay: &Stay) -> impl Iterator<Item = Sample> {
    let length = stay.end.saturating_sub(stay.start);
    let count = (length / LOOKS.0).clamp(1, LOOKS.1);
    let (weight, &Stay { thread, stack, start, .. }) = (length / count, stay);
    (0..count).map(move |at| Sample { at: start + at * weight + weight / 2, thread, weight, stack })
}

/// Each thread's part of a profile, as a track that has no steps yet.
pub(super) fn split(profile: Profile, main: u32) -> FxHashMap<u32, Track> {
    let mut all = FxHashMap::<u32, Track>::default();
    for faults in profile.faults.iter().copied() {
        all.entry(faults.thread).or_default().faults.push(faults);
    }
    all.values_mut().for_each(|own| own.faults.sort_by_key(|it| it.end));
    let looks = profile.python.iter().filter(|_| profile.samples.is_empty()).flat_map(as_samples);
    for sample in looks.chain(profile.samples.iter().copied()) {
        all.entry(sample.thread).or_default().samples.push((sample, Activities::COMPUTING));
    }
    for stay in profile.python {
        all.entry(stay.thread).and_modify(|own| own.lines.push(stay));
    }
    for (thread, schedule) in profile.threads.into_iter().chain([(main, profile.schedule)]) {
        all.entry(thread).or_default().schedule = schedule;
    }
    all
}

/// A process that is killed or still runs has not counted its last stretch, but a look may have.
pub(super) fn add_last_look(threads: &mut FxHashMap<u32, Track>, process: &Process) {
    let Some(look) = &process.standing.look else { return };
    for task in look.tasks.iter().filter(|it| it.program.is_empty()) {
        let is_main_asleep = task.thread == process.pid && task.state != State::Running;
        let is_followed = process.is_measured && threads.contains_key(&task.thread);
        if !is_main_asleep && !is_followed {
            continue;
        }
        let schedule = &mut threads.entry(task.thread).or_default().schedule;
        let start = schedule.last().map_or(process.start, |last| last.end);
        let counted = schedule.iter().fold(0, |sum: Nanos, it| sum.saturating_add(it.running));
        if look.at > start {
            let running = task.ever_on_core.saturating_sub(counted).min(look.at - start);
            schedule.push(Scheduled { start, end: look.at, running, ..Scheduled::default() });
        }
    }
}

/// Where the long stretches of a schedule, and the long gaps in it, begin and end. Steps are cut
/// there, so that a long time with no call is not one blend. The last comes first.
pub(super) fn edges(schedule: &[Scheduled], life: Span, longest: Nanos) -> Vec<(Nanos, Ending)> {
    let inner = schedule.iter().flat_map(|it| [it.start, it.end]);
    let mut edges = Vec::from_iter([life.start].into_iter().chain(inner).chain([life.end]));
    edges.dedup();
    let is_beside_long =
        |three: &&[Nanos]| three.windows(2).any(|it| it[0].abs_diff(it[1]) >= longest);
    edges.windows(3).rev().filter(is_beside_long).map(|three| (three[1], Ending::Cut)).collect()
}

impl<'a> Recorder<'a> {
    /// Follows the threads that ran, the busiest first.
    pub(super) fn follow_threads(&mut self, mut threads: FxHashMap<u32, Track>) {
        self.track.unfollowed = threads.remove(&OTHER_THREADS).unwrap_or_default().schedule;
        let mut threads = Vec::from_iter(threads);
        let ran = |own: &Track| own.schedule.iter().map(|it| it.running).sum::<Nanos>();
        threads.sort_by_cached_key(|(id, own)| (std::cmp::Reverse(ran(own)), *id));
        let count = threads.len();
        for (id, own) in threads {
            if self.others.len() < MOST_THREADS {
                self.others.insert(id, self.for_thread(id, own, count));
            } else {
                self.track.unfollowed.extend(own.schedule);
            }
        }
    }

    fn for_thread(&self, thread: u32, own: Track, among: usize) -> Self {
        let most_steps = (self.most_steps / among.max(1)).clamp(STEPS.0, STEPS.1);
        Self::of_thread(
            self.setting,
            Track { process: self.track.process, thread, ..own },
            most_steps,
        )
    }

    /// Runs `work` on the recorder of another thread, unless there are too many.
    #[inline(never)]
    pub(super) fn on_thread(&mut self, thread: u32, work: impl FnOnce(&mut Self)) -> bool {
        if !self.others.contains_key(&thread) && self.others.len() < MOST_THREADS {
            let new = self.for_thread(thread, Track::default(), self.others.len() + 1);
            self.others.insert(thread, new);
        }
        let Some(other) = self.others.get_mut(&thread) else { return false };
        std::mem::swap(&mut self.track.activities, &mut other.track.activities);
        work(other);
        std::mem::swap(&mut self.track.activities, &mut other.track.activities);
        true
    }

    /// Ends the other threads' tracks, and hands them to the main one.
    pub(super) fn end_threads(&mut self) {
        let mut others = Vec::from_iter(self.others.drain().map(|entry| entry.1));
        others.sort_by_key(|it| it.track.thread);
        others.iter_mut().for_each(Self::reach_the_end);
        if !others.is_empty() && !self.track.loads.is_empty() {
            self.share_rows(&mut others);
        }
        for mut other in others {
            other.end_steps();
            self.track.loads.extend(other.track.loads.extract_if(.., |load| load.beside));
            self.track.stays.append(&mut other.track.stays);
            self.track.threads.push(other.track);
        }
    }

    /// A row does not say which thread made its calls. It goes to those that ran meanwhile and are
    /// known to make the most alike calls, by the CPU time that they had for such calls.
    fn share_rows(&mut self, others: &mut [Self]) {
        let (rows, activities) = (std::mem::take(&mut self.track.loads), &self.track.activities);
        let likeness = |doing: &Doing| {
            let family = family::of(&self.setting.families, doing);
            [(doing.outer, family), (doing.outer, Family::None), (Call::Unknown, Family::None)]
        };
        let made = |recorder: &Self| {
            let parts = recorder.track.steps.iter().flat_map(Step::parts);
            let places = parts.map(|part| part.activity).chain(recorder.touched.iter().copied());
            let calls = FxHashSet::from_iter(places).into_iter().map(|at| &activities[at].doing);
            FxHashSet::from_iter(calls.filter(|it| it.call != Call::Unknown).flat_map(likeness))
        };
        let all =
            Vec::from_iter([&*self].into_iter().chain(&*others).map(|it| (&it.track, made(it))));
        let mut loads = vec![Vec::new(); all.len()];
        for row in rows {
            let doing = &activities[row.activity].doing;
            let weights = |like: Option<&(Call, Family)>| {
                let weight = |(track, made): &(&Track, FxHashSet<_>)| {
                    let makes_such = like.is_none_or(|like| made.contains(like));
                    if makes_such { ran(track, row.span, doing) } else { 0.0 }
                };
                let weights = Vec::from_iter(all.iter().map(weight));
                weights.iter().any(|&it| it > 0.0).then_some(weights)
            };
            let likeness = likeness(doing);
            let weights = likeness.iter().map(Some).chain([None]).find_map(weights);
            let weights = weights.filter(|_| !row.beside).unwrap_or(vec![1.0]);
            let total: f64 = weights.iter().sum();
            for (own, weight) in loads.iter_mut().zip(weights).filter(|it| it.1 > 0.0) {
                own.push(Load { nanos: row.nanos * weight / total, ..row });
            }
        }
        let tracks = [&mut self.track].into_iter().chain(others.iter_mut().map(|it| &mut it.track));
        tracks.zip(loads).for_each(|(track, loads)| track.loads = loads);
    }
}

/// The share of a span that a thread had for calls of one kind. System time is counted in ticks,
/// and may be nothing in a short stretch, so a little of the other time counts too.
fn ran(track: &Track, span: Span, doing: &Doing) -> f64 {
    const OTHER_TIME: f64 = 0.05;
    let is_in_kernel = doing.kind.is_leaf() && doing.kind != Kind::Buffered;
    let cpu = |it: &Scheduled| match is_in_kernel {
        true => it.system as f64 + OTHER_TIME * it.running as f64,
        false => it.running as f64,
    };
    let span = Span::new(span.start, span.end.max(span.start.saturating_add(1)));
    track.stretches_in(span).map(|(stretch, share)| cpu(stretch) * share).sum()
}
