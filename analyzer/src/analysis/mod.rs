//! Measures a run: exact totals, and the evidence that the rules weigh.
//!
//! One pass over all processes, in parallel, sums their calls, lays out their timelines and logs
//! each rank's part in each collective. The log is then matched across ranks, which ties the
//! timelines together. A second pass, over late ranks only, finds what they were doing. No pass
//! holds the events.

pub mod bursts;
pub mod calls;
pub mod collective;
pub mod counted;
pub mod details;
pub(crate) mod extents;
mod heat;
mod keyed;
pub mod lanes;
pub mod program;
mod ranges;
mod scan;
mod sizes;
mod span;
pub mod spotlight;
mod streak;
pub(crate) mod timeline;
pub mod totals;
pub mod traceback;
pub mod usage;
pub mod work;
mod writers;

pub use scan::Cells;
pub use span::Span;

use self::bursts::Burst;
use self::collective::Collectives;
use self::extents::Extents;
use self::lanes::Lanes;
use self::scan::{Found, Scanner};
use self::sizes::SizeTables;
use self::timeline::{Meetings, Setting, Timeline};
use self::totals::{FileTotals, ProcessTotals, Tally, Threads};
use self::usage::Usage;
use self::work::Progress;
use crate::model::{Call, FileId, ProcessId, Run};
use crate::report::{Layer, Sizes, Writers};

/// Everything that was measured, within the run's filter.
pub struct Analysis {
    pub lanes: Lanes,
    /// By [`ProcessId`].
    pub processes: Vec<ProcessTotals>,
    /// By [`FileId`], helpers included.
    pub files: Vec<FileTotals>,
    /// Each kind of call that the ranks made.
    pub calls: Vec<(Call, Tally)>,
    /// The calls of all processes.
    pub call_count: u64,
    pub threads: Threads,
    pub cells: Cells,
    pub sizes: Vec<Sizes>,
    /// In order of process.
    pub usages: Vec<Usage>,
    /// In order of time.
    pub bursts: Vec<Burst>,
    pub collectives: Collectives,
    pub program: program::Measures,
    pub(crate) extents: Extents,
    /// Of the whole run, whatever the filter.
    pub(crate) timeline: Timeline,
    pub(crate) writers: Writers,
}

impl Analysis {
    pub fn of(run: &Run, progress: &Progress) -> Self {
        let lanes = Lanes::of(run);
        let (batches, setting) = (lanes.batches(), Setting::of(run));
        let scanners = work::share(
            batches.len(),
            || Scanner::new(run, &lanes, &setting),
            |scanner, at| {
                scanner.scan(&batches[at]);
                progress.step(50, batches.len());
            },
        );
        let (mut found, collectors): (Vec<_>, Vec<_>) =
            scanners.into_iter().map(|scanner| (scanner.found, scanner.collector)).unzip();
        let mut tracks =
            Vec::from_iter(found.iter_mut().flat_map(|it| std::mem::take(&mut it.tracks)));
        tracks.sort_unstable_by_key(|track| track.process);
        let mut meetings = Meetings::of(run, &tracks);
        let mut collectives = Collectives::of(run, collectors, &mut meetings, progress);
        let timeline = Timeline::of(setting, tracks, meetings, &collectives);
        traceback::trace(run, &mut collectives, progress);
        Self { timeline, ..Self::merge(run, lanes, found, collectives) }
    }

    fn merge(run: &Run, lanes: Lanes, found: Vec<Found>, collectives: Collectives) -> Self {
        let mut all = Self {
            lanes,
            processes: vec![ProcessTotals::default(); run.processes.len()],
            files: vec![FileTotals::default(); run.files.len()],
            calls: Call::ALL.iter().map(|&call| (call, Tally::default())).collect(),
            call_count: 0,
            threads: Threads::new(),
            cells: Cells::new(),
            sizes: Vec::new(),
            usages: Vec::new(),
            bursts: Vec::new(),
            collectives,
            program: program::Measures::default(),
            extents: Extents::default(),
            timeline: Timeline::default(),
            writers: Writers::default(),
        };
        let (mut sizes, mut writers) = (SizeTables::default(), writers::Parts::default());
        for mut part in found {
            sizes.merge(std::mem::take(&mut part.sizes));
            writers.merge(std::mem::take(&mut part.writers));
            all.add(part);
        }
        all.writers = writers.finish(run);
        all.extents.add_counters(run);
        all.extents.settle();
        all.sizes = sizes.finish(all.lanes.bands().len());
        all.calls.retain(|(_, tally)| !tally.is_idle());
        all.usages.sort_unstable_by_key(|usage| (usage.process, usage.file, usage.route));
        all.bursts.sort_unstable_by_key(|burst| (burst.span, burst.process));
        all
    }

    fn add(&mut self, mut part: Found) {
        for (process, totals) in part.processes {
            self.processes[process.index()] = totals;
        }
        for (layer, files) in Layer::ALL.into_iter().zip(&mut part.files) {
            files.drain().for_each(|(file, tally)| self.files[file.index()].add(layer, &tally));
        }
        for (file, (nanos, ranks)) in part.file_use {
            self.files[file.index()].nanos += nanos;
            self.files[file.index()].ranks += ranks;
        }
        for (call, tally) in &mut self.calls {
            tally.merge(&part.calls[usize::from(call.code())]);
        }
        for (ordinal, (ranks, effort)) in part.threads {
            let (all_ranks, all_effort) = self.threads.entry(ordinal).or_default();
            *all_ranks += ranks;
            all_effort.merge(&effort);
        }
        self.program.merge(part.program);
        self.extents.merge(part.extents);
        self.call_count += part.call_count;
        merge_cells(&mut self.cells, part.cells);
        self.usages.append(&mut part.usages);
        self.bursts.append(&mut part.bursts);
    }

    /// The files that were used, most time first.
    pub fn files_by_time(&self) -> Vec<FileId> {
        let used = (0..self.files.len()).filter(|&at| !self.files[at].layers.is_empty());
        let mut files: Vec<_> = used.map(FileId::at).collect();
        files.sort_by_key(|file| std::cmp::Reverse(self.files[file.index()].nanos));
        files
    }

    /// The places in [`Self::usages`] of one process.
    pub fn usages_of(&self, process: ProcessId) -> std::ops::Range<usize> {
        let start = self.usages.partition_point(|usage| usage.process < process);
        start..self.usages.partition_point(|usage| usage.process <= process)
    }
}

/// The part of the run that is analyzed.
pub fn window(run: &Run) -> Span {
    Span::new(run.window().start, run.window().end)
}

fn merge_cells(all: &mut Cells, more: Cells) {
    for (map, mut cells) in more {
        let all = all.entry(map).or_default();
        all.append(&mut cells);
        all.sort_by_key(|cell| cell.row);
    }
}
