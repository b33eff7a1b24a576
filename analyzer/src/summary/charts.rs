//! The heatmaps and the histograms of sizes, with a log's own where it lacks single calls.
//!
//! Darshan's heatmaps have bytes, and neither calls nor time. Its histograms have only counts.

use super::tallies::{shown, summed_layers};
use crate::case::Case;
use crate::model::counters::{Activity, SIZE_CLASSES};
use crate::model::seconds;
use crate::report::{
    Band, Cell, Direction, Heatmap, Load, SizeBucket, Sizes, Spotlight, Timeline, limits,
};

fn row(bands: &[Band], rank: u32) -> usize {
    bands.partition_point(|band| band.last < rank)
}

/// `maps` are those of the single calls, and stand for each layer that has all of its own.
pub fn timeline(case: &Case, maps: Vec<Heatmap>, spotlights: Vec<Spotlight>) -> Timeline {
    let (run, rows) = (case.run, case.analysis.lanes.bands());
    let interval = run.span().interval();
    let mut timeline = Timeline { interval, columns: limits::COLUMNS, rows, maps, spotlights };
    // Darshan's heatmaps sum all files.
    let usable = run.counters.activity.iter().filter(|_| run.filter().files.is_empty());
    for layer in summed_layers(run) {
        let own = usable.clone().filter(|activity| activity.layer == layer);
        let ranks = own.filter_map(|it| Some((case.analysis.lanes.label(it.process)?, it)));
        let (ranks, layer) = (Vec::from_iter(ranks), shown(layer));
        if !ranks.is_empty() {
            timeline.maps.retain(|map| map.layer != layer);
        }
        for direction in [Direction::Read, Direction::Write] {
            let cells = cells(&timeline, &ranks, direction);
            if !cells.is_empty() {
                timeline.maps.push(Heatmap { layer, direction, file: None, cells });
            }
        }
    }
    // The sort is stable, so the files stay in order of their time.
    timeline.maps.sort_by_key(|map| (map.file.is_some(), map.layer, map.direction));
    timeline
}

fn cells(timeline: &Timeline, ranks: &[(u32, &Activity)], direction: Direction) -> Vec<Cell> {
    let columns = timeline.columns;
    // The total and the peak of each cell.
    let (mut grid, mut own) =
        (vec![[0.0_f64; 2]; timeline.rows.len() * columns], vec![0.0; columns]);
    for &(rank, activity) in ranks {
        draw(timeline, activity, direction, &mut own);
        let row = &mut grid[row(&timeline.rows, rank) * columns..];
        for ([total, peak], bytes) in row.iter_mut().zip(own.iter_mut().map(std::mem::take)) {
            (*total, *peak) = (*total + bytes, peak.max(bytes));
        }
    }
    let cell = |(at, sums): (usize, [f64; 2])| {
        let [total, peak] = sums.map(|bytes| Load { bytes: bytes as f32, ..Load::default() });
        Cell { row: (at / columns) as u16, column: (at % columns) as u16, total, peak }
    };
    grid.into_iter().enumerate().filter(|(_, sums)| sums[0] > 0.0).map(cell).collect()
}

/// Shares each step's bytes among the columns that it covers.
fn draw(timeline: &Timeline, activity: &Activity, direction: Direction, out: &mut [f64]) {
    let scale = out.len() as f64 / timeline.interval.seconds().max(1e-9);
    let first = (seconds(activity.start) - timeline.interval.start) * scale;
    let (width, end) = (seconds(activity.step) * scale, out.len() as f64);
    for (step, bytes) in activity.bytes.iter().map(|both| both[direction as usize]).enumerate() {
        let from = first + step as f64 * width;
        // The last step reaches past the end of the run, where nothing happened.
        let to =
            if step + 1 == activity.bytes.len() { end.min(from + width) } else { from + width };
        if bytes > 0 && to > from.max(0.0) {
            spread(out, (from, to), bytes as f64);
        }
    }
}

/// Shares out `amount` evenly over a stretch of `columns`, which are each 1 wide.
pub fn spread(columns: &mut [f64], (from, to): (f64, f64), amount: f64) {
    let reached = columns.iter_mut().enumerate().take((to as usize).saturating_add(1));
    for (at, column) in reached.skip(from as usize) {
        let covered = to.min(at as f64 + 1.0) - from.max(at as f64);
        *column += if to > from { amount * covered / (to - from) } else { amount };
    }
}

/// `sizes` are those of the single calls, and stand for each layer that has all of its own.
pub fn sizes(case: &Case, mut sizes: Vec<Sizes>) -> Vec<Sizes> {
    let bands = &case.analysis.lanes.bands();
    for layer in summed_layers(case.run) {
        sizes.retain(|sizes| sizes.layer != shown(layer));
        for direction in [Direction::Read, Direction::Write] {
            let (mut all, mut rows) = ([0; 10], Some(vec![[0; 10]; bands.len()]));
            for tally in case.run.tallies().filter(|tally| tally.layer == layer) {
                let flow = if direction == Direction::Read { &tally.read } else { &tally.write };
                let add = |sums: &mut [u64; 10]| {
                    sums.iter_mut().zip(flow.sizes).for_each(|(sum, more)| *sum += more);
                };
                add(&mut all);
                match (&mut rows, case.analysis.lanes.label(tally.process)) {
                    (Some(rows), Some(rank)) => add(&mut rows[row(bands, rank)]),
                    _ if flow.calls > 0 => rows = None,
                    _ => {}
                }
            }
            if all != [0; 10] {
                let rows = rows.into_iter().flatten().map(buckets).collect();
                let (layer, buckets) = (shown(layer), buckets(all));
                sizes.push(Sizes { layer, direction, buckets, rows, ..Sizes::default() });
            }
        }
    }
    sizes.sort_by_key(|sizes| (sizes.layer, sizes.direction));
    sizes
}

fn buckets(counts: [u64; 10]) -> Vec<SizeBucket> {
    let used = SIZE_CLASSES.iter().zip(counts).filter(|(_, calls)| *calls > 0);
    used.map(|(class, calls)| SizeBucket { min: class.min, max: class.max, calls, bytes: None })
        .collect()
}
