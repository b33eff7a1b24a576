//! The data behind the charts, in the shape that `web/js/types.d.ts` declares.

use serde_json::{Value, json};

use super::cells::Packed;
use super::flame;
use super::summary::shown;
use crate::render::{Measure, facts, grid, known};
use crate::report::{
    Access, Cell, CloseUp, CloseUpRow, Direction, FileSummary, Finding, Heatmap, Interval, Layer,
    PathStep, Report, SizeBucket, Sizes, Spotlight, limits,
};
use crate::text::{base_name, seconds};
use crate::verdict;

/// More stretches of ranks than there are rows could not be told apart.
const MOST_MARKS: usize = 2 * limits::ROWS;

/// A comparison has no use for the `details` of single calls.
pub fn run(report: &Report, packed: &Packed, details: bool) -> Value {
    let most = if details { usize::MAX } else { 0 };
    json!({
        "member": facts::member(report),
        "blamed": marks(verdict::blamed(report)),
        "timeline": timeline(report, packed),
        "path": path(report),
        "pathIo": {
            "step": report.job.seconds / report.account.path_io.len().max(1) as f64,
            "seconds": Value::from_iter(report.account.path_io.iter().map(|&time| brief(time))),
        },
        "findings": Value::from_iter(report.findings.iter().take(most).map(finding)),
        "closeUps": Value::from_iter(report.collectives.slowest.iter().take(most).map(close_up)),
        "sizes": Value::from_iter(report.sizes.iter().map(sizes)),
        "offsets": Value::from_iter(plotted_files(report).take(most).map(offsets)),
    })
}

fn timeline(report: &Report, packed: &Packed) -> Value {
    let timeline = &report.timeline;
    let main = grid::main_layers(report);
    let mut maps: Vec<_> = timeline.maps.iter().zip(&packed.places).collect();
    maps.retain(|(map, _)| !map.cells.is_empty());
    maps.sort_by_key(|(map, _)| (!main.contains(&map.layer), map.layer));
    let maps = maps.into_iter().map(|(map, blob)| {
        json!({
            "layer": map.layer.title(),
            "direction": map.direction.name(),
            "file": map.file.as_deref().map(shown),
            "blob": blob,
            "totals": totals(map),
        })
    });
    let untimed =
        grid::layers(timeline).into_iter().filter(|&it| !Measure::Time.is_known(timeline, it));
    let step = timeline.interval.seconds() * packed.stride as f64 / timeline.columns.max(1) as f64;
    json!({
        "start": timeline.interval.start,
        "step": step.max(1e-12),
        "columns": timeline.columns.div_ceil(packed.stride),
        "rows": Value::from_iter(timeline.rows.iter().map(|band| [band.first, band.last])),
        "width": packed.width,
        "timed": Measure::best_for(timeline) == Measure::Time,
        "bytesOnly": Value::from_iter(untimed.map(Layer::title)),
        "recordEnds": known::record_ends(report, &timeline.rows),
        "empty": {
            "seconds": known::empty_cell(report, Measure::Time),
            "bytes": known::empty_cell(report, Measure::Bytes),
            "calls": known::empty_cell(report, Measure::Calls),
        },
        "fromLog": report.job.from_log,
        "main": Value::from_iter(main.iter().map(|layer| layer.title())),
        "maps": Value::from_iter(maps),
        "spotlights": Value::from_iter(timeline.spotlights.iter().map(|it| spotlight(it, packed))),
    })
}

/// The page's cells are rounded, and their sums would be off.
fn totals(map: &Heatmap) -> Value {
    let sum = |measure: Measure| map.cells.iter().map(|cell| measure.of(cell.total)).sum::<f64>();
    json!({ "seconds": sum(Measure::Time), "bytes": sum(Measure::Bytes), "calls": sum(Measure::Calls) })
}

fn path(report: &Report) -> Vec<PathStep> {
    let rounded = |Interval { start, end }| Interval { start: instant(start), end: instant(end) };
    let steps = report.account.path.iter();
    steps.map(|&it| PathStep { interval: rounded(it.interval), ..it }).collect()
}

fn spotlight(spotlight: &Spotlight, packed: &Packed) -> Value {
    let maps = spotlight.maps.iter().map(|map| {
        let cells = map.cells.iter().map(|Cell { column, total, .. }| {
            let values = [total.seconds, total.bytes, total.calls].map(|it| brief(it.into()));
            json!([usize::from(*column) / packed.stride, values])
        });
        let (layer, direction) = (map.layer.title(), map.direction.name());
        json!({ "layer": layer, "direction": direction, "cells": Value::from_iter(cells) })
    });
    json!({ "rank": spotlight.rank, "maps": Value::from_iter(maps) })
}

/// Sorted ranks as the first and last of each stretch.
fn marks(ranks: &[u32]) -> Value {
    let mut runs: Vec<_> = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    if runs.len() > MOST_MARKS {
        runs = ranks.chunks(ranks.len().div_ceil(MOST_MARKS)).collect();
    }
    runs.iter().map(|run| [run[0], run[run.len() - 1]]).collect()
}

fn finding(finding: &Finding) -> Value {
    json!({
        "rule": finding.rule,
        "seconds": finding.seconds,
        "computing": finding.computing,
        "code": flame::tree(&finding.code),
        "ranks": marks(&finding.ranks),
        "file": finding.file.as_deref().map(shown),
        "time": finding.interval.map(|interval| [interval.start, interval.end]),
        "closeUp": finding.close_up,
    })
}

/// Four digits, which is more than is shown and packs far better than sixteen.
fn brief(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(0.0)
}

/// To a tenth of a microsecond, for the same reason.
fn instant(seconds: f64) -> f64 {
    (seconds * 1e7).round() / 1e7
}

fn close_up(call: &CloseUp) -> Value {
    let (start, whole) = (call.interval.start, call.interval.seconds().max(1e-12));
    let share = |instant: f64| ((instant - start) / whole * 2000.0).round() / 2000.0;
    let row = |row: &CloseUpRow| {
        let segments = row.segments.iter();
        let segments =
            segments.map(|(part, at)| json!([*part as u8, share(at.start), share(at.end)]));
        json!({
            "rank": row.rank,
            "bytes": row.bytes,
            "aggregator": row.aggregator,
            "entered": brief(row.interval.start - start),
            "parts": row.split.parts().map(|(_, time)| brief(time)),
            "segments": Value::from_iter(segments),
        })
    };
    let (name, file) = (&call.call, base_name(&call.file));
    json!({
        "title": shown(&format!("{}: {name} on {file}, at {}", seconds(whole), crate::text::instant(start))),
        "sentence": shown(&call.sentence),
        "seconds": whole,
        "call": name,
        "ranks": call.ranks,
        "aggregators": call.aggregators,
        "last": call.last_to_arrive,
        "rows": Value::from_iter(call.rows.iter().map(row)),
    })
}

fn sizes(sizes: &Sizes) -> Value {
    let buckets = sizes.buckets.iter().map(|bucket| {
        let label = grid::bucket_label(bucket);
        let SizeBucket { min, max, calls, bytes } = *bucket;
        json!({ "min": min, "max": max, "label": label, "calls": calls, "bytes": bytes })
    });
    json!({
        "layer": sizes.layer.title(),
        "direction": sizes.direction.name(),
        "buckets": Value::from_iter(buckets),
        "calls": grid::by_size(sizes, Measure::Calls, limits::ROWS),
        "bytes": grid::by_size(sizes, Measure::Bytes, limits::ROWS),
    })
}

/// The files whose offsets are known, with their accesses.
pub fn plotted_files(report: &Report) -> impl Iterator<Item = (&FileSummary, &[Access])> {
    let (files, named) = (report.files.iter(), verdict::named_file(report));
    let known = files.filter_map(|file| Some((file, file.detail.as_ref()?.accesses.as_slice())));
    let mut known = Vec::from_iter(known.filter(|(_, accesses)| !accesses.is_empty()));
    known.sort_by_key(|(file, _)| !file.goes_by(named));
    known.into_iter().take(limits::DETAILED_FILES)
}

fn offsets((file, accesses): (&FileSummary, &[Access])) -> Value {
    let made = file.layer(Layer::Posix).map_or(0, |all| all.reads.saturating_add(all.writes));
    let listed = accesses.iter().map(|access| {
        let (start, duration) = (access.interval.start, brief(access.interval.seconds()));
        let writes = access.direction == Direction::Write;
        json!([access.rank, writes, instant(start), duration, access.offset, access.bytes])
    });
    json!({
        "file": shown(&file.path),
        "sampled": (accesses.len() as u64) < made,
        "accesses": Value::from_iter(listed),
    })
}
