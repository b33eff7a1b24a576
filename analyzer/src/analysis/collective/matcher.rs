//! Brings the arrivals at each collective together, and adds up what they show.

use rustc_hash::{FxHashMap, FxHashSet};

use super::arrival::{Arrival, Inner, Key, Piece};
use super::closeup::Slowest;
use super::cost::Cost;
use super::delay::{Delay, DelayMeter};
use super::log::Log;
use super::series::{Series, is_uneven};
use super::split::{Member, Splitter};
use crate::analysis::work;
use crate::model::{Call, CommId, Layer, Nanos, Object, ProcessId, Run};

/// Only a hostile trace puts more in one bucket; the excess counts as unmatched.
const MAX_ARRIVALS: usize = 5 << 20;
/// For all workers together. Further collectives count for the job, and for no file.
const MAX_SERIES: usize = 1 << 19;
/// Limits on evidence for one worker. Totals stay exact past them.
const MAX_MEETINGS: usize = 1 << 20;
const MAX_ROLES: usize = 1 << 21;
pub const MAX_DELAYS: usize = 50_000;

/// One worker's sums.
pub struct Matcher<'a> {
    run: &'a Run,
    splitter: Splitter,
    pub meter: DelayMeter,
    pub series: FxHashMap<(Object, Call), Box<Series>>,
    most_series: usize,
    pub delays: Vec<Delay>,
    /// Instants at which all ranks of a communicator were level.
    pub meetings: Vec<(CommId, Nanos)>,
    pub slowest: Slowest,
    pub aggregators: FxHashSet<(Object, ProcessId)>,
    /// By process, what it was last seen to aggregate for.
    aggregated: Vec<Object>,
    /// For ranks that brought far more than the others, those bytes.
    pub heavy: FxHashMap<(Object, ProcessId), u64>,
    /// By process, the time spent waiting for late ranks in file collectives.
    pub waited: Vec<Nanos>,
    pub intact: bool,
}

/// The arrivals of one bucket.
#[derive(Default)]
pub struct Table {
    /// Each with the number of its collective, and its place in `inners` if it has one.
    arrivals: Vec<(u32, u32, Arrival)>,
    inners: Vec<(Inner<'static>, std::ops::Range<usize>)>,
    pieces: Vec<Piece>,
    numbers: FxHashMap<Key, u32>,
    /// The numbers last seen, by the low bits of their place in the sequence.
    recent: [u32; 16],
    /// Each collective's key and its count of arrivals.
    keys: Vec<(Key, usize)>,
    order: Vec<u32>,
}

const NO_INNER: u32 = u32::MAX;

impl Table {
    #[inline]
    fn add(&mut self, key: Key, arrival: &Arrival, inner: &Inner) {
        let recent = &mut self.recent[key.1 as usize % 16];
        if self.keys.get(*recent as usize).is_none_or(|entry| entry.0 != key) {
            *recent = *self.numbers.entry(key).or_insert_with(|| {
                self.keys.push((key, 0));
                self.keys.len() as u32 - 1
            });
        }
        let number = *recent;
        self.keys[number as usize].1 += 1;
        let mut place = NO_INNER;
        if !inner.pieces.is_empty() || inner.bytes > 0 || inner.away.length() > 0 {
            place = self.inners.len() as u32;
            let from = self.pieces.len();
            self.pieces.extend_from_slice(inner.pieces);
            let Inner { away, bytes, overhead, .. } = *inner;
            self.inners
                .push((Inner { away, bytes, overhead, pieces: &[] }, from..self.pieces.len()));
        }
        self.arrivals.push((number, place, *arrival));
    }

    /// Visits each collective, and leaves the table empty.
    fn drain(&mut self, mut visit: impl FnMut(Key, &[Member])) {
        let mut end = 0;
        for (_, count) in &mut self.keys {
            end += std::mem::replace(count, end);
        }
        self.order.resize(end, 0);
        for (at, &(number, ..)) in (0..).zip(&self.arrivals) {
            let next = &mut self.keys[number as usize].1;
            self.order[*next] = at;
            *next += 1;
        }
        let inners = self.inners.drain(..);
        let inners: Vec<_> =
            inners.map(|(inner, range)| Inner { pieces: &self.pieces[range], ..inner }).collect();
        let (none, mut members, mut start) = (Inner::default(), Vec::new(), 0);
        for &(key, end) in &self.keys {
            members.clear();
            members.extend(self.order[start..end].iter().map(|&at| {
                let (_, place, arrival) = &self.arrivals[at as usize];
                Member { arrival, inner: inners.get(*place as usize).unwrap_or(&none) }
            }));
            visit(key, &members);
            start = end;
        }
        self.arrivals.clear();
        self.pieces.clear();
        self.numbers.clear();
        self.keys.clear();
    }
}

impl<'a> Matcher<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            splitter: Splitter::new(run),
            meter: DelayMeter::new(run.processes.len()),
            series: FxHashMap::default(),
            most_series: MAX_SERIES / work::workers(),
            delays: Vec::new(),
            meetings: Vec::new(),
            slowest: Slowest::default(),
            aggregators: FxHashSet::default(),
            aggregated: vec![Object::None; run.processes.len()],
            heavy: FxHashMap::default(),
            waited: vec![0; run.processes.len()],
            intact: true,
        }
    }

    pub fn match_bucket(&mut self, table: &mut Table, logs: &[Log], bucket: usize) {
        for log in logs {
            let whole = log.read(bucket, |key, arrival, inner| {
                if table.arrivals.len().max(table.pieces.len() / 4) < MAX_ARRIVALS {
                    table.add(key, arrival, inner);
                } else {
                    self.unmatched(key.0, &[Member { arrival, inner }]);
                }
            });
            self.intact &= whole;
        }
        table.drain(|key, members| self.collective(key, members));
    }

    pub fn series(&mut self, object: Object, call: Call) -> &mut Series {
        let is_full = self.series.len() >= self.most_series;
        let object = if is_full && !self.series.contains_key(&(object, call)) {
            Object::None
        } else {
            object
        };
        let new = || Box::new(Series { object, call, ..Series::default() });
        self.series.entry((object, call)).or_insert_with(new)
    }

    fn unmatched(&mut self, object: Object, members: &[Member]) {
        for member in members.iter().filter(|member| member.arrival.kept) {
            let series = self.series(object, member.arrival.call);
            series.parts.unattributed += member.present();
            series.unmatched += 1;
        }
    }

    fn collective(&mut self, key: Key, members: &[Member]) {
        let (run, object, call) = (self.run, key.0, members[0].arrival.call);
        // A process's arrivals come together, so a repeated one is next to its twin.
        let agree = |pair: &[Member]| {
            pair[1].arrival.call == call && pair[0].arrival.process != pair[1].arrival.process
        };
        let is_whole = |id: &CommId| {
            run.communicator(*id).size as usize == members.len() && members.windows(2).all(agree)
        };
        let communicator = run.communicator_of(object).filter(is_whole);
        let Some(communicator) = communicator.filter(|_| self.splitter.split(run, members)) else {
            return self.unmatched(object, members);
        };
        if self.splitter.synchronized && members.len() > 1 && self.meetings.len() < MAX_MEETINGS {
            self.meetings.push((communicator, members[self.splitter.last].arrival.span.start));
        }
        if !members.iter().any(|member| member.arrival.kept) {
            return;
        }
        let cost = Cost::of(members, &self.splitter);
        let delay = self.meter.measure(object, members, &self.splitter, &cost);
        self.series(object, call).add(&cost, delay.as_ref().map_or(0, |delay| delay.nanos));
        if call.layer() == Layer::MpiIo {
            self.note_roles(object, members, &cost);
            self.slowest.offer(run, key, members, &self.splitter, &cost, delay.as_ref());
        }
        self.delays.extend(delay);
        if self.delays.len() >= 2 * MAX_DELAYS {
            keep_longest(&mut self.delays);
        }
    }

    fn note_roles(&mut self, object: Object, members: &[Member], cost: &Cost) {
        let heavy = is_uneven(cost).then(|| cost.most_bytes.midpoint(cost.mean_bytes()));
        for (Member { arrival, inner }, share) in members.iter().zip(&self.splitter.shares) {
            if arrival.kept {
                self.waited[arrival.process.index()] += share.parts.late;
            }
            let known = &mut self.aggregated[arrival.process.index()];
            if inner.bytes > 0 && *known != object && self.aggregators.len() < MAX_ROLES {
                *known = object;
                self.aggregators.insert((object, arrival.process));
            }
            if heavy.is_some_and(|heavy| arrival.bytes > heavy) && self.heavy.len() < MAX_ROLES {
                *self.heavy.entry((object, arrival.process)).or_default() += arrival.bytes;
            }
        }
    }
}

pub fn keep_longest(delays: &mut Vec<Delay>) {
    delays.sort_unstable_by_key(|delay| (std::cmp::Reverse(delay.nanos), delay.span, delay.last));
    delays.truncate(MAX_DELAYS);
}
