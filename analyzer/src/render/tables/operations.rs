//! The tables of the program's side: its operations, steps, functions and page faults.

use super::Format::{Id, Path, Seconds, Share, Text};
use super::{Table, cells, row};
use crate::lists::Lists;
use crate::report::{HotFunction, Operation, Report};
use crate::text;

/// An operation, or all steps together, with less than this share of the run is not on the first screen.
const NOTABLE: f64 = 0.02;

pub fn operations(report: &Report, limit: usize) -> Table {
    let times = [("Time", Seconds), ("Of run", Share), ("In file calls", Seconds)];
    let columns = [&[("Operation", Text), ("Called at", Path)][..], &times].concat();
    let rows = report.operations.iter().map(|it| {
        let line = it.source.as_ref().and_then(|it| it.short());
        row![&*it.name, line, it.seconds, it.seconds / report.job.seconds, it.file_seconds]
    });
    Table::new("Operations", &columns, rows, limit)
}

pub fn notable(report: &Report) -> impl Iterator<Item = &Operation> {
    report.operations.iter().filter(|it| it.seconds >= NOTABLE * report.job.seconds)
}

pub fn notable_operations(report: &Report, limit: usize) -> Table {
    Table { omitted: 0, ..operations(report, notable(report).count().min(limit)) }
}

/// So that a long list of arguments leaves room for the files.
fn start_of(command: &str) -> String {
    const MOST: usize = 32;
    let cut = command.char_indices().nth(MOST).map(|it| format!("{}...", &command[..it.0]));
    cut.unwrap_or(command.into())
}

pub fn notable_steps(report: &Report, limit: usize) -> Table {
    let all: f64 = report.steps.iter().map(|it| it.seconds).sum();
    steps(report, if all >= NOTABLE * report.job.seconds { limit } else { 0 })
}

/// The longest ones, in order of time.
pub fn steps(report: &Report, limit: usize) -> Table {
    let mut steps = report.steps.iter().most_first(|it| it.seconds);
    let shown = limit.min(steps.len());
    steps[..shown].sort_by(|a, b| a.start.total_cmp(&b.start));
    let files = |paths: &[String], bytes| {
        let more = if paths.len() > 1 { ", ..." } else { "" };
        paths.first().map(|it| format!("{} {}{more}", text::bytes(bytes), text::base_name(it)))
    };
    let rows = steps.into_iter().map(|it| {
        let (read, written) =
            (files(&it.read, it.bytes_read), files(&it.written, it.bytes_written));
        row![start_of(&it.command), it.seconds, it.io_seconds, read, written]
    });
    let columns =
        [("Step", Text), ("Time", Seconds), ("I/O", Seconds), ("Read", Text), ("Wrote", Text)];
    Table::new("Steps", &columns, rows, limit)
}

fn name(hot: &HotFunction) -> &str {
    let unnamed = if hot.work == "kernel" { "(in the kernel, or not known)" } else { "(no name)" };
    hot.function.as_deref().unwrap_or(unnamed)
}

pub fn functions(report: &Report, limit: usize) -> Table {
    let most = if report.job.ranks > 0 { "Most on rank" } else { "Most in process" };
    let what = [("Function", Text), ("CPU time", Seconds), ("Work", Text), ("Under", Text)];
    let columns = [&what[..], &[("Library", Text), (most, Id), ("There", Seconds)]].concat();
    let rows = report.functions.iter().map(|hot| {
        let under = hot.entry.clone().filter(|_| hot.entry != hot.function);
        let rank = hot.max_rank.filter(|_| report.ranks.len() > 1);
        let there = rank.map(|_| hot.max_seconds);
        row![name(hot), hot.seconds, hot.work, under, hot.library.clone(), rank, there]
    });
    Table::new("Functions", &columns, rows, limit)
}

pub fn page_faults(report: &Report, limit: usize) -> Table {
    let rows = report.page_faults.iter().map(|it| {
        cells! {
            "File", Text: it.path.as_deref().unwrap_or("(not known)");
            "Time", Seconds: it.seconds;
            "Faults", Count: it.faults;
            "Fetched", Bytes: it.bytes_fetched;
            "Touched in", Text: it.source.as_ref().map(ToString::to_string);
        }
    });
    Table::of("Page faults", rows, limit)
}
