//! Writes a run's calls in other tools' formats. Each export streams, and follows the run's filter.

pub(crate) mod columns;
pub mod csv;
pub mod darshan;
pub mod parquet;
pub mod perfetto;
mod stays;
mod table;

use std::io;

use crate::model::{Layer, Run};
use crate::report;

/// Bytes are written this many at a time.
const BUFFER: usize = 64 << 10;

/// The name that a layer has in the JSON report.
fn layer_key(layer: Layer) -> &'static str {
    report::Layer::of(layer).map_or("tracer", report::Layer::key)
}

/// An export has no place for a warning, so one that lacks calls it should have is an error.
fn check_whole(run: &Run) -> io::Result<()> {
    run.failure().map_or(Ok(()), |why| Err(io::Error::other(why)))
}
