//! Measures a run: its timeline, how its files were accessed, and its tables.
//!
//! One pass over all processes, in parallel, sums their calls, lays out their tracks and logs each
//! rank's part in each collective. Matching that log ties the tracks together. No pass holds the
//! events.

mod scan;

use rustc_hash::FxHashMap;

use self::scan::{Found, Scanner};
use crate::access::bursts::Burst;
use crate::access::extents::Extents;
use crate::access::stripes::Stripes;
use crate::access::versions::{Ties, Versions};
use crate::access::writers;
use crate::hang;
use crate::model::{Call, DatasetId, Run};
use crate::report::{Layer, Sizes, Writers};
use crate::source::Sources;
use crate::tables::heat::{Cells, merge_cells};
use crate::tables::lanes::Lanes;
use crate::tables::regions::Regions;
use crate::tables::sizes::SizeTables;
use crate::tables::totals::{FileTotals, ProcessTotals, Tally, Threads};
use crate::timeline::{Setting, Timeline};
use crate::work::{self, Progress};

/// Everything that was measured, within the run's filter.
#[derive(Default)]
pub struct Analysis {
    pub lanes: Lanes,
    /// By process.
    pub processes: Vec<ProcessTotals>,
    /// By file, helpers included.
    pub files: Vec<FileTotals>,
    /// Each kind of call that the ranks made.
    pub calls: Vec<(Call, Tally)>,
    /// The calls of all processes.
    pub call_count: u64,
    pub threads: Threads,
    pub cells: Cells,
    pub sizes: Vec<Sizes>,
    pub datasets: FxHashMap<DatasetId, Tally>,
    pub regions: Regions,
    /// In order of time.
    pub bursts: Vec<Burst>,
    pub stripes: Stripes,
    pub extents: Extents,
    /// These are of the whole run, whatever the filter.
    pub hang: hang::Explanation,
    pub timeline: Timeline,
    pub writers: Writers,
    pub versions: Versions,
}

impl Analysis {
    pub fn of(run: &Run, sources: &Sources, progress: &Progress) -> Self {
        let (lanes, hang) = (Lanes::of(run), hang::explain(run, sources));
        let (batches, ties, mut setting) = (lanes.batches(), Ties::of(run), Setting::of(run));
        setting.held.clone_from(&hang.held);
        let start = || Scanner::new(run, &lanes, &setting, &ties);
        let scanners = work::share(batches.len(), start, |scanner, at| {
            scanner.scan(&batches[at]);
            progress.step(50, batches.len());
        });
        let (mut found, collectors): (Vec<_>, Vec<_>) =
            scanners.into_iter().map(|it| ((it.found, it.sums), it.collector)).unzip();
        let tracks = found.iter_mut().flat_map(|it| std::mem::take(&mut it.0.tracks)).collect();
        let timeline = Timeline::of(&setting, tracks, collectors, sources, progress);
        let mut all = Self {
            lanes,
            hang,
            timeline,
            processes: vec![ProcessTotals::default(); run.processes.len()],
            files: vec![FileTotals::default(); run.files.len()],
            calls: Call::ALL.iter().map(|&call| (call, Tally::default())).collect(),
            ..Self::default()
        };
        let (mut sizes, mut writers) = (SizeTables::default(), writers::Parts::default());
        for (mut part, sums) in found {
            sizes.merge(std::mem::take(&mut part.sizes));
            writers.merge(std::mem::take(&mut part.writers));
            all.add(part, sums);
        }
        crate::tables::faults::draw(run, &all.lanes, &all.timeline, &mut all.cells);
        all.writers = writers.finish(run);
        all.extents.add_counters(run);
        all.extents.settle();
        all.versions.settle(run, &ties);
        all.sizes = sizes.finish(all.lanes.bands().len());
        all.calls.retain(|(_, tally)| !tally.is_idle());
        all.bursts.sort_unstable_by_key(|burst| (burst.span, burst.process));
        all
    }

    fn add(&mut self, mut part: Found, mut sums: Self) {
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
        for (ordinal, (ranks, effort)) in sums.threads {
            let (all_ranks, all_effort) = self.threads.entry(ordinal).or_default();
            *all_ranks += ranks;
            all_effort.merge(&effort);
        }
        sums.datasets.iter().for_each(|(id, it)| self.datasets.entry(*id).or_default().merge(it));
        self.regions.merge(sums.regions);
        self.stripes.merge(sums.stripes);
        self.extents.merge(sums.extents);
        self.versions.merge(sums.versions);
        self.call_count += sums.call_count;
        merge_cells(&mut self.cells, sums.cells);
        self.bursts.append(&mut sums.bursts);
    }
}
