//! Packs the heatmaps into a budget: first with fewer digits, then with wider time steps.
//!
//! A map is a blob of planes, each with one byte of every cell, highest bytes first. Three planes
//! hold the step from the previous cell's index. Then come the `width` highest bytes of each `f32`:
//! seconds, bytes and calls in total, and where ranks share rows, the same three as peaks.

use std::io::{self, Write};

use base64::Engine;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::report::{Cell, Heatmap, Timeline};

const PLACE: usize = 3;

pub struct Packed {
    /// The report's columns in one of the page's.
    pub stride: usize,
    pub width: usize,
    pub blobs: IndexSet<String>,
    /// For each map, its blob. A job with one file has every map twice.
    pub places: Vec<usize>,
}

pub fn pack(timeline: &Timeline, budget: usize) -> io::Result<Packed> {
    let cells: usize = timeline.maps.iter().map(|map| map.cells.len()).sum();
    let (mut stride, mut width) = (1, if cells * 4 <= budget { 3 } else { 2 });
    loop {
        let encode = |map| squeeze(&planes(timeline, map, stride, width));
        let all: Vec<String> = timeline.maps.par_iter().map(encode).collect::<Result<_, _>>()?;
        let mut blobs = IndexSet::new();
        let places = all.into_iter().map(|blob| blobs.insert_full(blob).0).collect();
        let size: usize = blobs.iter().map(String::len).sum();
        if size <= budget || stride >= timeline.columns {
            return Ok(Packed { stride, width, blobs, places });
        }
        if width == 2 {
            stride *= size.div_ceil(budget);
        }
        width = 2;
    }
}

fn planes(timeline: &Timeline, map: &Heatmap, stride: usize, width: usize) -> Vec<u8> {
    let columns = timeline.columns.div_ceil(stride);
    let mut cells = Vec::from_iter(map.cells.iter().map(|&Cell { row, column, total, peak }| {
        let index = usize::from(row) * columns + usize::from(column) / stride;
        (index, [total.seconds, total.bytes, total.calls, peak.seconds, peak.bytes, peak.calls])
    }));
    cells.sort_unstable_by_key(|(index, _)| *index);
    cells.dedup_by(|(index, values), (kept, sums)| {
        if index == kept {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += *value);
        }
        index == kept
    });

    let mut out = Vec::new();
    let mut push = |words: Vec<u32>, width: usize| {
        for byte in 0..width {
            out.extend(words.iter().map(|word| word.to_be_bytes()[byte]));
        }
    };
    let mut previous = 0;
    let steps = cells.iter().map(|&(index, _)| index - std::mem::replace(&mut previous, index));
    push(steps.map(|step| (step as u32) << 8).collect(), PLACE);
    let banded = timeline.rows.iter().any(|band| band.first != band.last);
    let half = 1 << (31 - 8 * width);
    for field in 0..if banded { 6 } else { 3 } {
        let rounded = cells.iter().map(|(_, values)| values[field].to_bits().saturating_add(half));
        push(rounded.collect(), width);
    }
    out
}

/// Deflates bytes and writes them in base64.
pub fn squeeze(bytes: &[u8]) -> io::Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(bytes)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(encoder.finish()?))
}
