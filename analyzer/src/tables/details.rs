//! A further pass for a few files: their own heatmaps, and offset against time.

use super::calls::Calls;
use super::heat::{Cells, Heat, merge_cells};
use super::lanes::{Batch, Lanes};
use super::totals::FileTotals;
use crate::model::{Event, FileId, Row, Run, Scope, Sink};
use crate::report::{Access, Direction, Layer, limits};
use crate::work::{self, Progress};

/// What is shown of one file in detail.
#[derive(Default)]
pub struct Detail {
    pub file: FileId,
    pub cells: Cells,
    pub accesses: Vec<Access>,
}

struct Watched {
    detail: Detail,
    heat: Heat,
    /// An access is kept if its hash is at most this.
    threshold: u64,
}

struct Watcher {
    files: Vec<Watched>,
    rank: u32,
}

pub fn gather(
    run: &Run,
    lanes: &Lanes,
    all: &[FileTotals],
    files: &[FileId],
    progress: &Progress,
) -> Vec<Detail> {
    let watch = |&file: &FileId| {
        let posix = all[file.index()].layer(Layer::Posix);
        // A little under the limit on average, so that the sample seldom has to be cut short.
        let share = 0.9 * limits::ACCESSES as f64 / (posix.reads + posix.writes).max(1) as f64;
        let threshold = (share * u64::MAX as f64) as u64;
        Watched { detail: Detail { file, ..Detail::default() }, heat: Heat::new(run), threshold }
    };
    let batches = lanes.batches();
    let start = || Watcher { files: files.iter().map(watch).collect(), rank: 0 };
    let watchers = work::share(batches.len(), start, |watcher, at| {
        watcher.watch(run, lanes, &batches[at]);
        progress.step(20, batches.len());
    });
    let mut details =
        Vec::from_iter(files.iter().map(|&file| Detail { file, ..Detail::default() }));
    for watcher in watchers {
        for (all, Watched { detail, .. }) in details.iter_mut().zip(watcher.files) {
            all.accesses.extend(detail.accesses);
            merge_cells(&mut all.cells, detail.cells);
        }
    }
    for Detail { accesses, .. } in &mut details {
        accesses.sort_by(|a, b| {
            a.interval.start.total_cmp(&b.interval.start).then(a.rank.cmp(&b.rank))
        });
        accesses.truncate(limits::ACCESSES);
    }
    details
}

impl Watcher {
    fn watch(&mut self, run: &Run, lanes: &Lanes, batch: &Batch) {
        let Some(row) = batch.row else { return };
        for &process in &batch.processes {
            self.rank = lanes.label(process).unwrap_or(0);
            run.stream(process, self);
            for watched in &mut self.files {
                watched.heat.end_process(true);
            }
        }
        for Watched { heat, detail, .. } in &mut self.files {
            heat.end_row(row, &mut detail.cells);
        }
    }

    #[inline(always)]
    fn add(&mut self, calls: &Calls, offset: Option<u64>) {
        let found = self.files.iter_mut().find(|watched| Some(watched.detail.file) == calls.file);
        let Some(watched) = found else { return };
        watched.heat.add(calls);
        let (Some(offset), Layer::Posix) = (offset, calls.layer) else { return };
        // A hash, unlike every n-th call, cannot fall in step with a pattern of the program.
        let hash = (calls.span.start ^ offset.rotate_left(17)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let accesses = &mut watched.detail.accesses;
        let wanted = calls.direction != Direction::Other && !calls.failed;
        if wanted && hash <= watched.threshold && accesses.len() < limits::ACCESSES {
            let (Calls { direction, bytes, .. }, interval) = (*calls, calls.span.interval());
            accesses.push(Access { rank: self.rank, direction, interval, offset, bytes });
        }
    }
}

impl Sink for Watcher {
    #[inline]
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        if self.files.iter().any(|watched| Some(watched.detail.file) == event.file) {
            Calls::of_event(event, inside).iter().for_each(|calls| self.add(calls, event.offset));
        }
    }

    fn row(&mut self, row: &Row) {
        Calls::of_row(row).iter().for_each(|calls| self.add(calls, None));
    }
}
