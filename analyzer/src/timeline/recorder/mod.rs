//! Turns the calls of one process into its track, in the first pass and in bounded room.

mod classify;
mod cursor;
mod finish;
mod loads;
mod threads;

use rustc_hash::{FxHashMap, FxHashSet};

use self::classify::Signature;
use self::cursor::may_wait;
use super::activity::{Activities, Doing, Kind, SLOW_CALL};
use super::family::Family;
use super::setting::Setting;
use super::track::{Ending, Load, Parts, Sieve, Step, Track};
use crate::model::{
    Amount, Call, Event, Layer, Nanos, Object, Op, ProcessId, Repeats, Row, Scope, Sink, Span,
};

/// About how many steps are kept for the whole run.
const STEPS: usize = 600_000;
/// A parent has further steps for a child's start, its end, and the wait for it.
const STEPS_FOR_A_CHILD: usize = 4;
/// A process's life is cut into about this many stretches, where no wait cuts it.
const STRETCHES: u64 = 512;
/// A pause up to this long between two look-ups is the work of going on to the next path.
const SEARCH_STEP: Nanos = 50_000;

pub struct Recorder<'a> {
    setting: &'a Setting<'a>,
    track: Track,
    /// Those of the process's other threads, if this is the main one's.
    others: FxHashMap<u32, Recorder<'a>>,
    most_steps: usize,
    cursor: Nanos,
    /// The program's last call.
    previous: Call,
    /// The time between look-ups that was seen to be a search.
    searched: Nanos,
    sieve: Sieve,
    /// A stretch is cut once it is this long, which is next at `cut_at`.
    longest: Nanos,
    cut_at: Nanos,
    /// The time of each activity since the last step, and those that have any.
    pending: Vec<Nanos>,
    touched: Vec<u32>,
    /// The entry of the call that may wait, while the cursor is in one.
    entry: Option<Nanos>,
    inside: Parts,
    /// Where other processes and the kernel's long stretches begin and end, the next one last.
    marks: Vec<(Nanos, Ending)>,
    next_sample: usize,
    sample_at: Nanos,
    recent: Box<[(Signature, u32); 256]>,
    firsts: FxHashSet<(Call, Family)>,
    rows: Vec<Row>,
    loads: FxHashMap<(u32, Nanos, Option<Call>), Load>,
}

impl<'a> Recorder<'a> {
    pub fn new(setting: &'a Setting<'a>, id: ProcessId) -> Self {
        let (run, pid) = (setting.run, setting.run.process(id).pid);
        let mut threads = threads::split(run.profile(id), pid);
        threads::add_last_look(&mut threads, run.process(id));
        let own = Track { process: id, thread: pid, ..threads.remove(&pid).unwrap_or_default() };
        let children = setting.kin.children[id.index()].len();
        let most_steps = run.allowance(STEPS, 32..50_000) + STEPS_FOR_A_CHILD * children;
        let mut main = Self::of_thread(setting, own, most_steps);
        main.track.activities = Activities::new();
        main.marks.splice(..0, setting.kin.marks(run, id));
        main.marks.sort_by_key(|mark| std::cmp::Reverse(mark.0));
        main.follow_threads(threads);
        main
    }

    /// `track` names its process and thread, and has that thread's part of the profile.
    fn of_thread(setting: &'a Setting<'a>, mut track: Track, most_steps: usize) -> Self {
        let life = setting.run.process(track.process).life();
        let start = life.start;
        let longest = life.length() / STRETCHES.min(most_steps as u64 / 4) + 1;
        let marks = threads::edges(&track.schedule, life, longest);
        track.steps.push(Step {
            entry: start,
            end: start,
            ending: Ending::Birth,
            ..Step::default()
        });
        track.is_scheduled = !track.schedule.is_empty();
        track.samples.shrink_to_fit();
        Self {
            setting,
            sample_at: track.samples.first().map_or(Nanos::MAX, |it| it.0.at),
            track,
            others: FxHashMap::default(),
            most_steps,
            cursor: start,
            previous: Call::Unknown,
            searched: 0,
            sieve: Sieve::new(0),
            longest,
            cut_at: start + longest,
            pending: Vec::new(),
            touched: Vec::new(),
            entry: None,
            inside: Parts::default(),
            marks,
            next_sample: 0,
            recent: Box::new([((0, 0, Object::None, Object::None), 0); 256]),
            firsts: FxHashSet::default(),
            rows: Vec::new(),
            loads: FxHashMap::default(),
        }
    }

    /// `kept` says that the filter lets the call through.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, inside: &[Scope], kept: bool) {
        let (call, is_own) = (event.call, self.is_own(event));
        if !is_own && self.on_thread(event.thread, |other| other.add(event, inside, kept)) {
            return;
        }
        let is_summary =
            call.layer() == Layer::Tracer && call != Call::Delivery && !call.is_waiting();
        if let Object::Region(id) = event.object
            && self.track.stays.len() < self.most_steps
        {
            self.track.stays.push((id, event.span(), event.bytes));
        }
        if is_summary || inside.iter().any(|scope| scope.call.layer() == Layer::Mpi) {
            return;
        }
        let at = self.activity_of(event, inside, kept);
        self.count(at, event, 1, event.duration(), event.span());
        if call == Call::Delivery && is_own {
            // It may be recorded before the call that it followed.
            return self.add_load(at, event, inside.last().map(|parent| parent.call), false);
        }
        if !is_own || call.is_span() && inside.is_empty() {
            return self.add_load(at, event, None, true);
        }
        if call.is_span() && call.layer() != Layer::Posix {
            return;
        }
        let (next, start) = inside.first().map_or((call, event.start), |it| (it.call, it.start));
        if start > self.cursor && self.entry.is_none() {
            self.pause(next, Span::new(self.cursor, start), kept);
        }
        self.previous = next;
        // Up to its start the time was that of the calls around it. A request that was in flight
        // before the call which saw it end has held the thread only in that call.
        let start = inside.last().map_or(event.start, |it| it.start.max(event.start));
        if start > self.cursor || self.entry.is_none() && !inside.is_empty() {
            match inside {
                [] if self.entry.is_none() => self.spend(Activities::COMPUTING, start),
                _ => self.approach(start, inside, kept),
            }
        }
        if may_wait(call) && !inside.iter().any(|scope| may_wait(scope.call)) {
            self.end_call(at, event);
        } else {
            self.spend(at, event.end);
        }
    }

    /// Notes what the calls on both sides tell of the time between them.
    #[inline(always)]
    fn pause(&mut self, next: Call, span: Span, kept: bool) {
        if next.op() == Op::Stat && self.previous.op() == Op::Stat && span.length() <= SEARCH_STEP {
            let search = self.place(Doing { dropped: !kept, ..Doing::of_kind(Kind::Search) });
            self.track.activities[search].span.join(span);
            self.searched += span.length();
            self.spend(search, span.end);
        } else if span.length() >= self.longest && self.previous != Call::Unknown {
            self.track.pauses.push((span, self.previous, next));
        }
    }

    /// A log has no threads.
    #[inline(always)]
    fn is_own(&self, event: &Event) -> bool {
        event.thread == self.track.thread || self.track.thread == 0
    }
}

/// As a sink it takes every call to pass the filter.
impl Sink for Recorder<'_> {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        self.add(event, inside, true);
    }

    /// Takes at once the calls among which nothing else happens.
    fn repeats(&mut self, mut repeats: Repeats) {
        let like = Event { end: repeats.like.start, ..*repeats.like };
        let is_own = self.is_own(&like);
        if !is_own && self.on_thread(like.thread, |other| other.repeats(repeats)) {
            return;
        }
        loop {
            let mark = self.marks.last().map_or(Nanos::MAX, |mark| mark.0);
            let until = self.cut_at.min(self.sample_at).min(mark);
            let (cursor, is_free) = (self.cursor, is_own && self.entry.is_none());
            let is_plain = |Span { start, end }| {
                is_free && start >= cursor && end < until && end - start < SLOW_CALL
            };
            if let Some((Amount { calls, nanos, .. }, span)) = repeats.sum_while(is_plain) {
                let at = self.activity_of(&like, &[], true);
                self.count(at, &like, calls, nanos, span);
                self.hold(Activities::COMPUTING, span.end - cursor - nanos);
                self.hold(at, nanos);
                self.cursor = span.end;
            }
            let Some(event) = repeats.next() else { return };
            self.add(&event, &[], true);
        }
    }

    fn row(&mut self, row: &Row) {
        let is_summary = row.call.layer() == Layer::Tracer && row.call != Call::Delivery;
        if !is_summary && row.parent.is_none_or(|parent| parent.layer() != Layer::Mpi) {
            self.rows.push(*row);
        }
    }
}
