//! Draws page faults into the heatmap of POSIX reads.

use super::calls::Calls;
use super::heat::{Cells, Heat};
use super::lanes::Lanes;
use crate::model::{Call, Run};
use crate::report::{Direction, Layer};
use crate::timeline::{Faulted, Timeline};

pub fn draw(run: &Run, lanes: &Lanes, timeline: &Timeline, cells: &mut Cells) {
    if timeline.tracks.iter().all(|track| track.faulted.is_empty()) {
        return;
    }
    let (mut heat, mut new) = (Heat::new(run), Cells::new());
    for batch in lanes.batches() {
        let Some(row) = batch.row else { continue };
        for &process in batch.processes.iter().filter(|&&id| run.keeps_process(id)) {
            let all = timeline.tracks[process.index()].faulted.iter();
            all.filter(|it| it.is_shown(run)).for_each(|it| heat.add(&calls(it)));
            heat.end_process(lanes.lane(process).is_some());
        }
        heat.end_row(row, &mut new);
    }
    for (map, mut new) in new {
        let reads = cells.entry(map).or_default();
        reads.append(&mut new);
        reads.sort_by_key(|cell| (cell.row, cell.column));
        reads.dedup_by(|next, kept| {
            let is_same = (next.row, next.column) == (kept.row, kept.column);
            // Where ranks share a row, the two peaks are taken to be one rank's.
            if is_same {
                kept.total += next.total;
                kept.peak += next.peak;
            }
            is_same
        });
    }
}

fn calls(faulted: &Faulted) -> Calls {
    let Faulted { file, span, count, fetched, nanos, .. } = *faulted;
    let (call, layer, direction) = (Call::PageFaults, Layer::Posix, Direction::Read);
    let (bytes, failed, single, within) = (fetched.unwrap_or(0), false, true, 0);
    Calls { call, layer, direction, file, count, failed, bytes, nanos, span, single, within }
}
