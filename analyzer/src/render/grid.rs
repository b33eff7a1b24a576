//! Turns the report's sparse heatmaps into dense grids of a given size.

use crate::report::{Band, Direction, Heatmap, Layer, Load, Report, SizeBucket, Sizes, Timeline};
use crate::text;

/// A heatmap takes much room, so another layer has one only from this share of MPI-IO's or POSIX's time.
const WORTH_A_MAP: f64 = 0.25;

/// What a heatmap's colour stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// Time spent in calls
    Time,
    /// Bytes moved
    Bytes,
    /// Number of calls
    Calls,
}

impl Measure {
    /// Time, which shows waiting as well as work, unless the input has none.
    pub fn best_for(timeline: &Timeline) -> Self {
        let timed = |map: &Heatmap| map.cells.iter().any(|cell| cell.total.seconds > 0.0);
        // Darshan's own heatmaps have no time, and may stand beside those made from DXT.
        let moves = |map: &Heatmap| map.cells.iter().any(|cell| cell.total.bytes > 0.0);
        let is_main = |map: &Heatmap| matches!(map.layer, Layer::MpiIo | Layer::Posix);
        let hidden = timeline.maps.iter().any(|map| is_main(map) && moves(map) && !timed(map));
        if !hidden && timeline.maps.iter().any(timed) { Self::Time } else { Self::Bytes }
    }

    /// Whether the heatmaps of a layer have it. Darshan's own have only bytes.
    pub(super) fn is_known(self, timeline: &Timeline, layer: Layer) -> bool {
        let maps = timeline.maps.iter().filter(|map| map.layer == layer);
        let mut loads = maps.flat_map(|map| &map.cells).map(|cell| cell.total);
        self == Self::Bytes || loads.any(|load| load.calls > 0.0 || load.seconds > 0.0)
    }

    pub(super) fn of(self, load: Load) -> f64 {
        f64::from(match self {
            Self::Time => load.seconds,
            Self::Bytes => load.bytes,
            Self::Calls => load.calls,
        })
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Time => "busy time",
            Self::Bytes => "bytes",
            Self::Calls => "calls",
        }
    }

    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Time => text::seconds(value),
            Self::Bytes => text::bytes(value.ceil() as u64),
            Self::Calls => text::count(value.ceil() as u64),
        }
    }
}

/// Which heatmaps of all files to add up.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    pub layer: Layer,
    pub direction: Option<Direction>,
    pub measure: Measure,
    /// How many of their columns make one.
    pub stride: usize,
}

/// Values by row, then column.
pub type Grid = Vec<Vec<f64>>;

/// The rows joined into at most `most`.
pub fn bands(rows: &[Band], most: usize) -> Vec<Band> {
    let joined = rows.chunks(rows.len().div_ceil(most).max(1));
    joined.map(|rows| Band { first: rows[0].first, last: rows[rows.len() - 1].last }).collect()
}

/// The busiest rank's value in each cell, on the rows of [`bands`].
pub fn peaks(timeline: &Timeline, selection: Selection, most_rows: usize) -> Grid {
    join_rows(
        &add_up(timeline, &timeline.maps, timeline.rows.len(), selection),
        most_rows,
        f64::max,
    )
}

/// A row for each blamed rank alone.
pub fn spotlights(timeline: &Timeline, selection: Selection) -> Grid {
    timeline.spotlights.iter().flat_map(|it| add_up(timeline, &it.maps, 1, selection)).collect()
}

/// `rows` is how many the maps have.
fn add_up(timeline: &Timeline, maps: &[Heatmap], rows: usize, selection: Selection) -> Grid {
    let Selection { layer, direction, measure, stride } = selection;
    let mut grid = vec![vec![0.0; timeline.columns.div_ceil(stride)]; rows];
    let maps = maps.iter().filter(|map| {
        map.layer == layer && map.file.is_none() && direction.is_none_or(|it| it == map.direction)
    });
    for cell in maps.flat_map(|map| &map.cells) {
        let row = grid.get_mut(usize::from(cell.row));
        if let Some(value) = row.and_then(|row| row.get_mut(usize::from(cell.column) / stride)) {
            *value += measure.of(cell.peak);
        }
    }
    grid
}

/// The layers that have a heatmap, the topmost first.
pub fn layers(timeline: &Timeline) -> Vec<Layer> {
    let drawn = |layer| timeline.maps.iter().any(|map| map.layer == layer && !map.cells.is_empty());
    Layer::ALL.into_iter().filter(|&layer| drawn(layer)).collect()
}

/// MPI-IO and POSIX, and the other layers where they matter.
pub fn main_layers(report: &Report) -> Vec<Layer> {
    let time = |layer| report.layer(layer).map_or(0.0, |summary| summary.seconds.max);
    let main = time(Layer::MpiIo).max(time(Layer::Posix));
    let mut layers = layers(&report.timeline);
    layers.retain(|&layer| {
        matches!(layer, Layer::MpiIo | Layer::Posix)
            || time(layer) >= WORTH_A_MAP * main
            || shows_hang(report, layer)
    });
    layers
}

/// Whether calls of a layer were under way amid the run's hang. Having no end, they are in no total.
pub fn shows_hang(report: &Report, layer: Layer) -> bool {
    let Timeline { interval, columns, maps, .. } = &report.timeline;
    let Some(lost) = report.job.hang.as_ref().and_then(|hang| hang.lost) else { return false };
    let column =
        (lost.start.midpoint(lost.end) - interval.start) / interval.seconds() * *columns as f64;
    let mut cells = maps.iter().filter(|map| map.layer == layer).flat_map(|map| &map.cells);
    cells.any(|cell| cell.column == column as u16)
}

/// One of the two things that a size bucket counts.
pub fn weight(bucket: &SizeBucket, measure: Measure) -> f64 {
    match measure {
        Measure::Bytes => bucket.bytes.unwrap_or(0) as f64,
        Measure::Calls | Measure::Time => bucket.calls as f64,
    }
}

/// Calls or bytes on the rows of [`bands`], with a column for each of `sizes.buckets`.
pub fn by_size(sizes: &Sizes, measure: Measure, most_rows: usize) -> Grid {
    let row = |own: &Vec<SizeBucket>| {
        let column = |bucket: &SizeBucket| {
            own.iter().find(|own| own.min == bucket.min).map_or(0.0, |own| weight(own, measure))
        };
        sizes.buckets.iter().map(column).collect()
    };
    join_rows(&sizes.rows.iter().map(row).collect(), most_rows, |a, b| a + b)
}

fn join_rows(grid: &Grid, most: usize, join: fn(f64, f64) -> f64) -> Grid {
    let joined = grid.chunks(grid.len().div_ceil(most).max(1)).map(|rows| {
        let column = |index| rows.iter().map(|row| row[index]).fold(0.0, join);
        (0..rows[0].len()).map(column).collect()
    });
    joined.collect()
}

pub fn largest<'a>(grids: impl IntoIterator<Item = &'a Grid>) -> f64 {
    grids.into_iter().flatten().flatten().copied().fold(0.0, f64::max)
}

/// Whose value a cell of these rows shows.
pub fn whose(report: &Report, bands: &[Band]) -> String {
    let is_joined = bands.iter().any(|band| band.first != band.last);
    format!(
        "{} {}",
        if is_joined { "each row's busiest" } else { "a" },
        super::facts::member(report)
    )
}

/// `POSIX writes`.
pub fn sizes_title(sizes: &Sizes) -> String {
    format!("{} {}s", sizes.layer.title(), sizes.direction.name())
}

/// `7` or `64-127`.
pub fn band_label(band: Band) -> String {
    match band {
        Band { first, last } if first == last => first.to_string(),
        Band { first, last } => format!("{first}-{last}"),
    }
}

/// `4 KiB to <8 KiB`, or one size where the bucket holds no other.
pub fn bucket_label(bucket: &SizeBucket) -> String {
    let least = text::bytes(bucket.min);
    match bucket.max {
        max if max == bucket.min || bucket.bytes == bucket.min.checked_mul(bucket.calls) => least,
        u64::MAX => format!("{least} or more"),
        max if (max + 1).is_power_of_two() => format!("{least} to <{}", text::bytes(max + 1)),
        max => format!("{least} to {}", text::bytes(max)),
    }
}
