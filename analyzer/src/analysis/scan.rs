//! The first pass: one worker's sums over the processes that it is handed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Analysis;
use crate::access::bursts::Bursts;
use crate::access::extents::{self};
use crate::access::stripes::{self};
use crate::access::versions::{self, Ties};
use crate::access::{SMALL_REQUEST, writers};
use crate::keyed::Keyed;
use crate::model::{
    self, Call, Event, FileId, Nanos, Object, ProcessId, Repeats, Row, Run, Scope, Sink, Span,
};
use crate::report::{Direction, Layer};
use crate::tables::calls::{Calls, LAYERS};
use crate::tables::heat::Heat;
use crate::tables::lanes::{Batch, Lanes};
use crate::tables::regions::{self};
use crate::tables::sizes::SizeTables;
use crate::tables::streak::{self, Kind, SLOTS, Streak};
use crate::tables::totals::{Effort, ProcessTotals, Tally};
use crate::timeline::collective::Collector;
use crate::timeline::{Recorder, Setting, Track};

/// About how many bursts are kept for the whole run.
const BURSTS: usize = 1_000_000;
/// Threads of a process past this many are shown as one.
const THREADS: u32 = 256;

/// What a worker found, but for what has its final shape in an [`Analysis`].
#[derive(Default)]
pub struct Found {
    pub processes: Vec<(ProcessId, ProcessTotals)>,
    pub files: [Keyed<FileId, Tally>; LAYERS],
    /// For each file, the time in outermost calls and the ranks that used it.
    pub file_use: FxHashMap<FileId, (Nanos, u32)>,
    /// By the call's code; helpers are left out.
    pub calls: Vec<Tally>,
    pub sizes: SizeTables,
    pub tracks: Vec<Track>,
    pub writers: writers::Parts,
}

pub struct Scanner<'a> {
    run: &'a Run,
    lanes: &'a Lanes,
    pub found: Found,
    pub sums: Analysis,
    pub collector: Collector,
    kinds: Vec<Option<Kind>>,
    streaks: [Option<Streak>; SLOTS],
    /// These two only in runs that have any.
    regions: Option<regions::Scanner>,
    stripes: Option<stripes::Scanner>,
    setting: &'a Setting<'a>,
    recorder: Option<Recorder<'a>>,
    extents: extents::Scanner,
    versions: versions::Scanner<'a>,
    writers: writers::Scanner<'a>,
    heat: Heat,
    bursts: Bursts,
    /// The process's time in outermost calls on each file.
    used: Keyed<FileId, Nanos>,
    threads: Keyed<u32, Effort>,
    /// Each file with the lanes of this batch that used it, where a lane has several processes.
    users: FxHashSet<(FileId, usize)>,
    totals: ProcessTotals,
    /// The filter lets the process through, and narrows its calls.
    kept: bool,
    narrowed: bool,
    /// It is a rank or stands for ranks, so it counts toward the layers.
    counted: bool,
    /// Up to when its asynchronous requests have been charged.
    charged_until: Nanos,
}

impl<'a> Scanner<'a> {
    pub fn new(run: &'a Run, lanes: &'a Lanes, setting: &'a Setting<'a>, ties: &'a Ties) -> Self {
        let kinds = streak::kinds();
        let is_striped = run.files.iter().any(|file| stripes::unit(file, 0).is_some());
        Self {
            run,
            lanes,
            found: Found { calls: vec![Tally::default(); kinds.len()], ..Found::default() },
            sums: Analysis::default(),
            collector: Collector::default(),
            kinds,
            streaks: Default::default(),
            regions: (!run.program.regions.is_empty()).then(Default::default),
            stripes: is_striped.then(Default::default),
            setting,
            recorder: None,
            extents: extents::Scanner::default(),
            versions: versions::Scanner::new(run, ties),
            writers: writers::Scanner::new(run),
            heat: Heat::new(run),
            bursts: Bursts::new(run.allowance(BURSTS, 4..4096)),
            used: Keyed::default(),
            threads: Keyed::default(),
            users: FxHashSet::default(),
            totals: ProcessTotals::default(),
            kept: false,
            narrowed: run.filter().is_active(),
            counted: false,
            charged_until: 0,
        }
    }

    pub fn scan(&mut self, batch: &Batch) {
        for &process in &batch.processes {
            self.kept = self.run.keeps_process(process);
            self.counted = batch.row.is_some() || self.run.process(process).shared;
            self.charged_until = 0;
            self.collector.begin_process(self.run, process);
            self.recorder = Some(Recorder::new(self.setting, process));
            self.run.stream_unfiltered(process, self);
            self.end_process(process);
        }
        self.users.clear();
        self.found.sizes.end_row(batch.row);
        if let Some(row) = batch.row {
            self.heat.end_row(row, &mut self.sums.cells);
        }
    }

    fn end_streak(&mut self, slot: usize) {
        if let Some(streak) = self.streaks[slot].take() {
            self.heat.add(&streak.in_column);
            self.add(&streak.all, streak.thread);
        }
    }

    #[inline(never)]
    fn begin_streak(&mut self, slot: usize, event: &Event, inside: &[Scope], nanos: Nanos) {
        self.end_streak(slot);
        let calls = Calls::of_event(event, inside).map(|calls| Calls { nanos, ..calls });
        let column_end = self.heat.column_end(event.start);
        self.streaks[slot] = calls.map(|calls| Streak::begin(event, inside, calls, column_end));
    }

    /// The time to charge for a call during which its thread was free.
    fn in_flight(&mut self, event: &Event, layer: Layer) -> Nanos {
        match layer {
            Layer::MpiIo => 0,
            // Requests in flight together take their time once.
            Layer::Posix => {
                let from = event.start.max(self.charged_until);
                self.charged_until = self.charged_until.max(event.end);
                Span::new(from, event.end).length()
            }
            _ => event.duration(),
        }
    }

    fn add(&mut self, calls: &Calls, thread: u32) {
        self.sums.call_count += calls.count;
        self.threads.at(thread).add(calls);
        if self.counted {
            self.found.calls[usize::from(calls.call.code())].add(calls);
            self.found.sizes.add(calls);
        }
        if calls.within != 0 {
            self.totals.add_nested(calls);
        }
        if let Some(file) = calls.file.filter(|_| calls.layer != Layer::Mpi) {
            self.found.files[calls.layer as usize].at(file).add(calls);
            *self.used.at(file) += if calls.within == 0 { calls.nanos } else { 0 };
        }
    }

    /// What its library does inside a call on a dataset is not counted again.
    #[inline(always)]
    fn add_to_dataset(
        &mut self,
        on: Object,
        parent: Option<Call>,
        calls: impl Fn() -> Option<Calls>,
    ) {
        if let Object::Dataset(id) = on
            && parent
                .is_none_or(|it| !matches!(it.layer(), model::Layer::Hdf5 | model::Layer::Pnetcdf))
            && let Some(calls) = calls()
        {
            self.sums.datasets.entry(id).or_default().add(&calls);
        }
    }

    fn end_process(&mut self, id: ProcessId) {
        let (run, process, lane) = (self.run, self.run.process(id), self.lanes.lane(id));
        self.collector.end_process();
        (0..SLOTS).for_each(|slot| self.end_streak(slot));
        Calls::never_ended(process)
            .filter(|it| self.kept && run.keeps_call(it.file, it.span.start))
            .for_each(|it| self.heat.add(&it));
        self.heat.end_process(lane.is_some());
        self.end_threads(process.pid, lane.is_some());

        let (found, sums) = (&mut self.found, &mut self.sums);
        found.tracks.extend(self.recorder.take().map(Recorder::finish));
        found.processes.push((id, std::mem::take(&mut self.totals)));
        sums.bursts.extend(self.bursts.end_process(id).filter(|_| process.rank.is_some()));
        self.extents.end_process(process.rank.is_some(), &mut sums.extents);
        self.versions.end_process(&mut sums.versions);
        self.writers.end_process(process, &mut found.writers);
        self.stripes.iter_mut().for_each(|it| it.end_process(run, id, &mut sums.stripes));
        let regions = self.regions.as_mut().map(std::mem::take);
        if let Some((regions, label)) = regions.zip(self.lanes.label(id)) {
            regions.finish(run, id, label, &mut sums.regions);
        }
        let is_alone = run.world_size > 0 && !run.is_torchrun;
        for (file, outer) in self.used.drain() {
            let (nanos, ranks) = found.file_use.entry(file).or_default();
            let is_new = lane.is_some_and(|lane| is_alone || self.users.insert((file, lane)));
            *nanos += outer;
            *ranks += if process.shared { run.world_size } else { u32::from(is_new) };
        }
    }

    fn end_threads(&mut self, pid: u32, is_lane: bool) {
        let mut threads: Vec<_> = self.threads.drain().collect();
        threads.iter().for_each(|(_, effort)| self.totals.effort.merge(effort));
        // Folded calls have no thread, and come as thread 0.
        threads.retain(|&(thread, _)| is_lane && thread != 0);
        threads.sort_unstable_by_key(|&(thread, _)| (thread != pid, thread));
        let first = u32::from(threads.first().is_some_and(|&(thread, _)| thread != pid));
        for (ordinal, (_, effort)) in (first..).zip(threads) {
            let (ranks, sum) = self.sums.threads.entry(ordinal.min(THREADS)).or_default();
            *ranks += u32::from(ordinal <= THREADS);
            sum.merge(&effort);
        }
    }

    #[inline(always)]
    fn keeps(&self, file: Option<FileId>, start: Nanos) -> bool {
        !self.narrowed || (self.kept && self.run.keeps_call(file, start))
    }
}

impl Sink for Scanner<'_> {
    #[inline]
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let kept = self.keeps(event.file, event.start);
        if !inside.is_empty() || event.call.is_collective() {
            self.collector.event(event, inside, kept);
        }
        self.regions.iter_mut().for_each(|regions| regions.event(event));
        self.versions.event(event);
        self.writers.event(event, inside);
        if let Some(recorder) = &mut self.recorder {
            recorder.add(event, inside, kept);
        }
        let Some(kind) = self.kinds[usize::from(event.call.code())].filter(|_| kept) else {
            if event.call == Call::WaitChild && kept {
                self.totals.in_children += event.duration();
            }
            return;
        };
        self.extents.event(event, inside);
        let parent = inside.last().map(|scope| scope.call);
        self.add_to_dataset(event.object, parent, || Calls::of_event(event, &[]));
        self.stripes.iter_mut().for_each(|stripes| stripes.event(self.run, event));
        let nanos = if kind.is_span { self.in_flight(event, kind.layer) } else { event.duration() };
        match &mut self.streaks[kind.slot] {
            Some(streak) if streak.takes(event, inside) => {
                streak.add(event, u64::from(!kind.is_pseudo), nanos, &mut self.heat);
            }
            _ => self.begin_streak(kind.slot, event, inside, nanos),
        }
        let moves_data = kind.direction != Direction::Other && event.error == 0;
        if moves_data && self.counted && !kind.is_pseudo {
            self.found.sizes.add_latency(kind.layer, kind.direction, event.duration(), 1);
        }
        if matches!(kind.layer, Layer::Posix | Layer::Stdio)
            && !inside.iter().any(|scope| scope.call.is_collective())
        {
            let bytes = if moves_data { event.bytes } else { 0 };
            self.bursts.add(event.file, event.span(), bytes);
        }
    }

    fn repeats(&mut self, mut repeats: Repeats) {
        let kind = self.kinds[usize::from(repeats.like.call.code())].filter(|_| !self.narrowed);
        let Some(kind) = kind else {
            return repeats.for_each(|event| self.event(&event, &[]));
        };
        // The first opens a streak and a burst, which the others join.
        repeats.next().into_iter().for_each(|first| self.event(&first, &[]));
        if let Some(regions) = &mut self.regions {
            repeats.for_each(|event| regions.event(&event));
        }
        if let Some(stripes) = self.stripes.as_mut().filter(|_| repeats.like.bytes >= SMALL_REQUEST)
        {
            repeats.for_each(|event| stripes.event(self.run, &event));
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.repeats(repeats));
        self.extents.repeats(repeats);
        self.versions.repeats(repeats);
        self.writers.repeats(repeats);
        self.streaks[kind.slot].iter_mut().for_each(|it| it.repeats(repeats, &mut self.heat));
        if self.counted {
            self.found.sizes.add_latencies(kind.layer, kind.direction, repeats);
        }
        self.bursts.repeats(repeats);
    }

    fn row(&mut self, row: &Row) {
        self.recorder.iter_mut().for_each(|recorder| recorder.row(row));
        self.versions.row(row);
        self.writers.row(row);
        self.regions.iter_mut().for_each(|regions| regions.row(row));
        if row.call == Call::WaitChild && self.keeps(None, row.first) {
            self.totals.in_children += row.busy;
        }
        if let Some(calls) = Calls::of_row(row).filter(|_| self.keeps(row.file, row.first)) {
            self.collector.row(row);
            self.extents.row(row);
            self.add_to_dataset(row.object, row.parent, || Some(calls));
            self.stripes.iter_mut().for_each(|stripes| stripes.row(self.run, row));
            self.heat.add(&calls);
            self.add(&calls, 0);
            // A trace keeps its long calls, which alone would make every percentile too high.
            let is_timed = self.run.knows.nesting && row.busy > 0 && calls.count > 0;
            if is_timed && self.counted && !row.failed && calls.direction != Direction::Other {
                let mean = row.busy / calls.count;
                self.found.sizes.add_latency(calls.layer, calls.direction, mean, calls.count);
            }
        }
    }
}
