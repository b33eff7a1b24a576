//! Rank-by-time heatmaps in characters, readable without colour.

use anstyle::Style;
use itertools::Itertools;

use super::page::{BOLD, CYAN, DIM, PLAIN, Page};
use crate::lists::Lists;
use crate::render::grid::{self, Grid, Selection};
use crate::render::{Measure, facts, known, ticks};
use crate::report::{Band, Interval, Layer, Report};
use crate::text::seconds;

pub const ROWS: usize = 16;
const UNKNOWN: &str = "?";

/// Four shades for values up to these limits. Anything above nothing gets at least the first.
pub struct Shades {
    limits: [f64; 4],
    marks: [&'static str; 5],
    measure: Measure,
}

impl Shades {
    pub fn new(page: &Page, measure: Measure, largest: f64) -> Self {
        let shares = match measure {
            Measure::Time => [0.1, 0.4, 0.75, 1.0],
            Measure::Bytes | Measure::Calls => [1.0 / 256.0, 1.0 / 16.0, 0.5, 1.0],
        };
        let marks = match page.options.unicode {
            true => ["·", "░", "▒", "▓", "█"],
            false => [".", "-", "+", "*", "#"],
        };
        let round = |limit: f64| if measure == Measure::Time { limit } else { limit.ceil() };
        Self { limits: shares.map(|share| round(share * largest)), marks, measure }
    }

    fn level(&self, value: f64) -> usize {
        usize::from(value > 0.0) + self.limits[..3].iter().filter(|&&limit| value > limit).count()
    }

    /// The marks of a row, each `repeat` characters wide.
    pub fn marks(&self, row: &[f64], repeat: usize) -> Vec<(Style, String)> {
        let runs = row.chunk_by(|a, b| self.level(*a) == self.level(*b)).map(|run| {
            let level = self.level(run[0]);
            (if level == 0 { DIM } else { CYAN }, self.marks[level].repeat(run.len() * repeat))
        });
        runs.collect()
    }

    /// Draws the grid with each cell `repeat` characters wide.
    /// `known` has for each row the cells up to which an empty one is known to be so.
    fn draw(
        &self,
        page: &mut Page,
        grid: &Grid,
        labels: &[String],
        repeat: usize,
        known: &[usize],
    ) {
        for (at, (row, label)) in grid.iter().zip(labels).enumerate() {
            let (sure, rest) =
                row.split_at(known.get(at).map_or(row.len(), |&it| it.min(row.len())));
            let rest = self.marks(rest, repeat).into_iter();
            let rest = rest.map(|(style, marks)| (style, marks.replace(self.marks[0], UNKNOWN)));
            page.line(
                &[vec![(PLAIN, label.clone())], self.marks(sure, repeat), rest.collect()].concat(),
            );
        }
    }

    /// `empty` is what a cell with nothing says.
    pub fn legend(&self, empty: &str) -> String {
        let used = (1..=4).filter(|&level| self.level(self.limits[level - 1]) == level);
        let steps = used.map(|level| {
            format!(", {} up to {}", self.marks[level], self.measure.show(self.limits[level - 1]))
        });
        format!("{} {empty}{}", self.marks[0], steps.collect::<String>())
    }
}

/// Row labels of one width, with their margins.
pub fn labels(bands: &[Band]) -> Vec<String> {
    let labels: Vec<_> = bands.iter().map(|&band| grid::band_label(band)).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    labels.iter().map(|label| format!("  {label:>width$} ")).collect()
}

pub fn show(page: &mut Page, report: &Report, most_layers: usize, most_rows: usize) {
    let timeline = &report.timeline;
    let bands = grid::bands(&timeline.rows, most_rows);
    let labels = labels(&bands);
    let layers = busiest_layers(report, most_layers);
    let (Some(margin), false) = (labels.first().map(String::len), layers.is_empty()) else {
        return;
    };
    let room = page.options.width - margin;
    let stride = timeline.columns.div_ceil(room).max(1);
    let columns = timeline.columns.div_ceil(stride).max(1);
    let repeat = room / columns;
    let asked = page.options.measure.unwrap_or_else(|| Measure::best_for(timeline));
    let is_known = layers.iter().all(|&layer| asked.is_known(timeline, layer));
    let measure = if is_known { asked } else { Measure::Bytes };
    let step = timeline.interval.seconds() * stride as f64 / timeline.columns as f64;
    let select = |layer| Selection { layer, direction: None, measure, stride };
    let peaks = |&layer: &Layer| grid::peaks(timeline, select(layer), most_rows);
    let grids: Vec<Grid> = layers.iter().map(peaks).collect();
    let alone = timeline.spotlights.iter().map(|it| format!("only {} ", it.rank));
    let alone: Vec<_> = alone.map(|label| format!("{label:>margin$}")).collect();
    // Peaks of different ranks and threads add up, but no rank is busy for longer than the step.
    let most = if measure == Measure::Time { step } else { f64::INFINITY };
    let shades = Shades::new(page, measure, grid::largest(&grids).min(most));

    let cells_before = |end: f64| ((end - timeline.interval.start) / step).ceil() as usize;
    let ends = known::record_ends(report, &bands).into_iter();
    let known = Vec::from_iter(ends.map(|end| end.map_or(usize::MAX, cells_before)));

    let member = facts::member(report);
    let instead = if is_known { "" } else { "in bytes, as Darshan's heatmaps have nothing else" };
    page.heading(&format!("Activity by {member} and time"), instead);
    for (layer, grid) in layers.iter().zip(&grids) {
        page.paragraph(margin, BOLD, layer.title());
        shades.draw(page, grid, &labels, repeat, &known);
        shades.draw(page, &grid::spotlights(timeline, select(*layer)), &alone, repeat, &[]);
    }
    let start = timeline.interval.start;
    axis(page, margin, Interval { start, end: start + step * columns as f64 }, columns * repeat);
    let (title, whose) = (measure.title(), grid::whose(report, &bands));
    page.paragraph(2, DIM, &format!("The {title} of {whose} in each {}:", seconds(step)));
    let mut legend = shades.legend(known::empty_cell(report, measure));
    if known.iter().any(|&cells| cells < columns) {
        legend += &format!(", {UNKNOWN} not in the trace");
    }
    page.paragraph(2, PLAIN, &legend);
}

/// At most `most` of the main layers, the topmost first. MPI-IO is never without POSIX.
fn busiest_layers(report: &Report, most: usize) -> Vec<Layer> {
    let layers = grid::main_layers(report);
    let has_mpiio = layers.contains(&Layer::MpiIo);
    let weight = |layer: Layer| match layer {
        _ if grid::shows_hang(report, layer) => f64::INFINITY,
        Layer::MpiIo | Layer::Posix if has_mpiio => f64::MAX,
        _ => report.layer(layer).map_or(0.0, |summary| summary.seconds.max),
    };
    let busiest = layers.into_iter().most_first(|&layer| weight(layer));
    busiest.into_iter().take(most).sorted().collect()
}

fn axis(page: &mut Page, margin: usize, interval: Interval, width: usize) {
    let mut line = String::new();
    for (instant, label) in ticks::time(interval, width / 12) {
        let at = ((instant - interval.start) / interval.seconds() * width as f64) as usize;
        let used = line.chars().count();
        if at >= used && at + label.len() < width {
            line += &format!("{:1$}|{label}", "", at - used);
        }
    }
    page.line(&[(PLAIN, &" ".repeat(margin)), (PLAIN, &line)]);
}
