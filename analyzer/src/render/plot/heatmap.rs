//! Draws stacked heatmaps with one colour scale.

use super::scene::{Anchor, Area, Color, FAINT, INK, MARGIN, MUTED, Scene, TEXT};
use super::{Error, Options};
use crate::render::grid::{self, Grid, Selection};
use crate::render::{Measure, facts, ticks};
use crate::report::{Report, limits};
use crate::text::{bytes, seconds};

/// The light theme's ramp in `web/theme.css`.
const RAMP: [Color; 5] =
    [[165, 219, 183], [91, 192, 192], [36, 150, 193], [33, 96, 169], [27, 42, 120]];
const SHADES: usize = 32;
const LEFT: f64 = 84.0;
const RIGHT: f64 = 32.0;

pub fn by_time(scene: &mut Scene, report: &Report, options: &Options) -> Result<(), Error> {
    let timeline = &report.timeline;
    let measure = options.measure.unwrap_or_else(|| Measure::best_for(timeline));
    let direction = options.direction;
    let wanted =
        if options.layers.is_empty() { grid::main_layers(report) } else { grid::layers(timeline) };
    let wanted = wanted.into_iter().filter(|&it| options.wants(it, direction.unwrap_or_default()));
    let select = |layer| Selection { layer, direction, measure, stride: 1 };
    let mut maps =
        Vec::from_iter(wanted.map(|it| (it, grid::peaks(timeline, select(it), limits::ROWS))));
    maps.retain(|(_, grid)| grid::largest([grid]) > 0.0);
    let step = timeline.interval.seconds() / timeline.columns as f64;
    let mut scale = Scale::new(maps.iter().map(|(_, grid)| grid), measure)?;
    if measure == Measure::Time {
        scale.high = scale.high.min(step);
    }
    let calls = direction.map_or("calls".into(), |direction| format!("{}s", direction.name()));
    for (layer, grid) in &maps {
        let area = panel(scene, report, &format!("{} {calls}", layer.title()), grid, &scale);
        for (instant, label) in ticks::time(timeline.interval, area.width as usize / 90) {
            let share = (instant - timeline.interval.start) / timeline.interval.seconds();
            scene.tick(label, (area.x + share * area.width, area.y + area.height));
        }
    }
    axis_title(scene, "time from the start of the run");
    let whose = grid::whose(report, &timeline.rows);
    legend(scene, &scale, &format!("{} of {whose} in {}", measure.title(), seconds(step)));
    Ok(())
}

pub fn by_size(scene: &mut Scene, report: &Report, options: &Options) -> Result<(), Error> {
    let measure = options.measure.unwrap_or(Measure::Calls);
    let wanted = report.sizes.iter().filter(|it| options.wants(it.layer, it.direction));
    let mut maps: Vec<_> =
        wanted.map(|it| (it, grid::by_size(it, measure, limits::ROWS))).collect();
    maps.retain(|(_, grid)| grid::largest([grid]) > 0.0);
    let scale = Scale::new(maps.iter().map(|(_, grid)| grid), measure)?;
    for (sizes, grid) in &maps {
        let area = panel(scene, report, &grid::sizes_title(sizes), grid, &scale);
        let width = area.width / sizes.buckets.len() as f64;
        let buckets = sizes.buckets.iter().enumerate().step_by((56.0 / width).ceil() as usize);
        for (column, bucket) in buckets {
            let label = if width > 130.0 { grid::bucket_label(bucket) } else { bytes(bucket.min) };
            scene.tick(label, (area.x + (column as f64 + 0.5) * width, area.y + area.height));
        }
    }
    axis_title(scene, "request size");
    legend(scene, &scale, &format!("{} in a row", measure.title()));
    Ok(())
}

/// Linear from 0 for time, and otherwise logarithmic from `low`.
struct Scale {
    measure: Measure,
    low: f64,
    high: f64,
}

impl Scale {
    fn new<'a>(
        grids: impl Iterator<Item = &'a Grid> + Clone,
        measure: Measure,
    ) -> Result<Self, Error> {
        let high = grid::largest(grids.clone());
        let least = grids.flatten().flatten().filter(|&&it| it > 0.0).fold(high, |a, &b| a.min(b));
        let low = least.max(high / 1e4).min(high / 10.0);
        if high > 0.0 { Ok(Self { measure, low, high }) } else { Err(Error::Empty) }
    }

    /// `None` for an empty cell.
    fn shade(&self, value: f64) -> Option<usize> {
        let share = match self.measure {
            Measure::Time => value / self.high,
            _ => (value / self.low).ln() / (self.high / self.low).ln(),
        };
        (value > 0.0).then(|| (share.clamp(0.0, 1.0) * (SHADES - 1) as f64).round() as usize)
    }
}

fn color(shade: usize) -> Color {
    let place = (shade * (RAMP.len() - 1)) as f64 / (SHADES - 1) as f64;
    let stop = (place as usize).min(RAMP.len() - 2);
    let (from, to) = (RAMP[stop].map(f64::from), RAMP[stop + 1].map(f64::from));
    std::array::from_fn(|at| (from[at] + (to[at] - from[at]) * (place - stop as f64)) as u8)
}

/// Draws a map with its title and rank axis, and leaves room below for ticks.
fn panel(scene: &mut Scene, report: &Report, title: &str, grid: &Grid, scale: &Scale) -> Area {
    scene.height += 8.0;
    scene.line(title, 13.0, INK);
    let height = (grid.len() as f64 * 14.0).clamp(64.0, 256.0);
    let area = Area { x: LEFT, y: scene.height + 4.0, width: scene.width - LEFT - RIGHT, height };
    scene.fill(area, FAINT);
    let (cell_width, cell_height) = (area.width / grid[0].len() as f64, height / grid.len() as f64);
    let mut cells = Vec::new();
    for (row, values) in grid.iter().enumerate() {
        let (mut x, y) = (area.x, area.y + row as f64 * cell_height);
        for run in values.chunk_by(|a, b| scale.shade(*a) == scale.shade(*b)) {
            let width = run.len() as f64 * cell_width;
            let cell = Area { x, y, width, height: cell_height };
            cells.extend(scale.shade(run[0]).map(|shade| (shade, cell)));
            x += width;
        }
    }
    cells.sort_by_key(|(shade, _)| *shade);
    cells.into_iter().for_each(|(shade, cell)| scene.fill(cell, color(shade)));
    rank_axis(scene, report, area);
    scene.height = area.y + height + 20.0;
    area
}

fn rank_axis(scene: &mut Scene, report: &Report, area: Area) {
    let rows = &report.timeline.rows;
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return };
    let mut below = f64::MIN;
    for rank in ticks::round(first.first.into(), last.last.into(), area.height as usize / 24) {
        let row = rows.partition_point(|band| f64::from(band.last) < rank).min(rows.len() - 1);
        let (first, last) = (f64::from(rows[row].first), f64::from(rows[row].last));
        let place = row as f64 + (rank.max(first) - first + 0.5) / (last - first + 1.0);
        let y = area.y + place / rows.len() as f64 * area.height;
        if rank.fract() == 0.0 && y >= below {
            scene.label(rank.max(first).to_string(), (area.x - 6.0, y + 4.0), Anchor::End);
            below = y + TEXT;
        }
    }
    let middle = (MARGIN + TEXT, area.y + area.height / 2.0);
    scene.label(facts::member(report), middle, Anchor::Upwards);
}

fn axis_title(scene: &mut Scene, title: &str) {
    scene.height += 14.0;
    scene.label(title, ((LEFT + scene.width - RIGHT) / 2.0, scene.height), Anchor::Middle);
}

fn legend(scene: &mut Scene, scale: &Scale, meaning: &str) {
    const STEP: f64 = 4.0;
    const RAMP_AT: f64 = 150.0;
    scene.height += 6.0;
    let (low, kind) = match scale.measure {
        Measure::Time => ("above 0".into(), "linear"),
        measure => (format!("≤ {}", measure.show(scale.low)), "logarithmic"),
    };
    scene.line(&format!("Colour: {meaning}, {kind}"), TEXT, MUTED);
    let swatch = Area { x: MARGIN, y: scene.height + 4.0, width: 12.0, height: 12.0 };
    let baseline = swatch.y + 10.0;
    scene.fill(swatch, FAINT);
    scene.label("none", (MARGIN + 18.0, baseline), Anchor::Start);
    scene.label(low, (RAMP_AT - 6.0, baseline), Anchor::End);
    for shade in 0..SHADES {
        scene.fill(Area { x: RAMP_AT + shade as f64 * STEP, width: STEP, ..swatch }, color(shade));
    }
    let end = RAMP_AT + SHADES as f64 * STEP + 6.0;
    scene.label(scale.measure.show(scale.high), (end, baseline), Anchor::Start);
    scene.height = baseline + MARGIN;
}
