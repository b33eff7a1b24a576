//! Says what is wrong with a trace, and what that means for the report.

use std::collections::BTreeMap;

use iotrace_format::VERSION;

use super::index::Index;
use super::objects::{OTHER_FILES, UNKNOWN_FILE};
use crate::model::{Process, Run, Text};
use crate::text;

/// How many of the library's warnings, and of the other runs, are spelled out.
const LISTED: usize = 5;

pub fn about_file(run: &mut Run, index: &Index, identified: usize) {
    if let Some(version) = index.flaws.newer {
        run.warn(format!(
            "A part of the trace is left out: it has format version {version}, and this iotrace \
             reads up to version {VERSION}."
        ));
    }
    if index.flaws.stray_bytes > 0 {
        let bytes = text::bytes(index.flaws.stray_bytes);
        run.warn(format!("The trace is damaged or cut off: {bytes} of it could not be read."));
    }
    if let lost @ 1.. = index.processes.len() - identified {
        let lost = text::plural(lost as u64, "process");
        run.warn(format!(
            "The trace is damaged or cut off: the calls of {lost} are left out, for lack of the \
             record that says which run they belong to."
        ));
    }
}

pub fn from_library(run: &mut Run, complaints: BTreeMap<Text, u64>) {
    let more = complaints.len().saturating_sub(LISTED);
    for (complaint, times) in complaints.into_iter().take(LISTED) {
        let times =
            if times > 1 { format!(" {} times", text::count(times)) } else { String::new() };
        run.warn(format!("The tracer warned{times} during the job: {complaint}"));
    }
    if more > 0 {
        run.warn(format!("The tracer gave {}.", text::plural(more as u64, "further warning")));
    }
}

pub fn about_processes(run: &mut Run) {
    if let Some(who) = name(run, |process| process.damaged) {
        run.warn(format!(
            "The trace is damaged or cut off: records of {who} are missing, so totals may be too low."
        ));
    }
    if let Some(who) = name(run, |process| process.lost_calls > 0) {
        let lost = run.processes.iter().map(|process| process.lost_calls);
        let lost = text::plural(lost.fold(0, u64::saturating_add), "call");
        run.warn(format!("Totals are too low: the tracer had no room for {lost} of {who}."));
    }
    let has = |run: &Run, name: &str| run.files.iter().any(|file| file.path == name);
    if has(run, OTHER_FILES) {
        run.warn(format!(
            "A process used more files than the tracer names; the rest are summed as {OTHER_FILES}."
        ));
    }
    if has(run, UNKNOWN_FILE) {
        run.warn(format!("Some file names are lost; their calls are summed as {UNKNOWN_FILE}."));
    }
}

pub fn about_other_runs(run: &mut Run) {
    let others = run.runs.iter().rev().filter(|other| other.number != run.number);
    let listed = others.take(LISTED).map(|other| {
        let program = other.command.first().map_or(String::new(), Text::to_string);
        let size = match other.ranks {
            0 => "no MPI".to_owned(),
            ranks => text::plural(ranks.into(), "rank"),
        };
        format!("{} ({}, {size})", other.number, text::base_name(&program))
    });
    let listed = Vec::from_iter(listed).join(", ");
    if let (number, runs @ 2..) = (run.number, run.runs.len()) {
        let more = if runs - 1 > LISTED { ", and earlier ones" } else { "" };
        run.warn(format!(
            "The trace holds {runs} runs, and this is run {number}. --run N shows another: {listed}{more}."
        ));
    }
}

/// Such as "ranks 0-3 and 1 other process"; `None` if no process is meant.
fn name(run: &Run, is_meant: impl Fn(&Process) -> bool) -> Option<String> {
    let meant = Vec::from_iter(run.processes.iter().filter(|process| is_meant(process)));
    let ranks = Vec::from_iter(meant.iter().filter_map(|process| Some(process.rank?.0)));
    match (ranks.len(), (meant.len() - ranks.len()) as u64) {
        (0, 0) => None,
        (0, others) => Some(text::plural(others, "process")),
        (_, 0) => Some(text::ranks(&ranks)),
        (_, others) => {
            Some(format!("{} and {}", text::ranks(&ranks), text::plural(others, "other process")))
        }
    }
}
