//! The data of the charts: histograms of request sizes, and heatmaps by rank and time.

use serde::Serialize;

use super::{Direction, Interval, Layer};

/// The reads or the writes of one layer.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sizes {
    pub layer: Layer,
    pub direction: Direction,
    /// Only buckets in use, smallest first.
    pub buckets: Vec<SizeBucket>,
    /// The same for each of [`super::Timeline::rows`], summed over the row's ranks; empty if the
    /// input does not tell ranks apart.
    #[serde(skip)]
    pub rows: Vec<Vec<SizeBucket>>,
    /// In bytes and in seconds; `None` if the input holds no single calls.
    pub size: Option<Percentiles>,
    pub latency: Option<Percentiles>,
}

/// Requests of `min` to `max` bytes, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SizeBucket {
    pub min: u64,
    pub max: u64,
    pub calls: u64,
    /// `None` if the input has counts alone.
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

/// The ranks that share a row, both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Band {
    pub first: u32,
    pub last: u32,
}

/// Heatmaps on one grid.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// Cut into `columns` equal steps, at most [`super::limits::COLUMNS`].
    pub interval: Interval,
    pub columns: usize,
    /// At most [`super::limits::ROWS`], in order, idle ranks included.
    pub rows: Vec<Band>,
    pub maps: Vec<Heatmap>,
    /// Where ranks share rows, the ranks that findings blame; at most [`super::limits::SPOTLIGHTS`].
    pub spotlights: Vec<Spotlight>,
}

/// One rank alone, on all files. Its cells are in row 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spotlight {
    pub rank: u32,
    pub maps: Vec<Heatmap>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heatmap {
    pub layer: Layer,
    pub direction: Direction,
    /// The path of the one file that it covers; `None` for all files together.
    pub file: Option<String>,
    /// Only cells with activity, each once, in any order.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub row: u16,
    pub column: u16,
    /// The sum over the row's ranks.
    pub total: Load,
    /// The most that one rank of the row has, measure by measure. Colours come from this, so
    /// that one busy rank among many idle ones still shows.
    pub peak: Load,
}

/// A call is shared among the columns that it spans, in proportion.
#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::AddAssign)]
pub struct Load {
    pub bytes: f32,
    pub calls: f32,
    pub seconds: f32,
}
