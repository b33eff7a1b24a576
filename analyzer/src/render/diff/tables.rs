//! The tables of a comparison.

use super::{Change, Diff};
use crate::render::table::Kind::{self, Path, Seconds, Text};
use crate::render::table::{Table, row};
use crate::report::Finding;
use crate::text;

const TIMES: [(&str, Kind); 3] =
    [("Before", Seconds), ("After", Seconds), ("Change", Kind::Change)];

/// The tables of times that have rows.
pub fn changes(diff: &Diff, limit: usize) -> Vec<Table> {
    let all = [
        table("By layer", ("Layer", Text), &diff.layers, limit),
        table("By call", ("Call", Text), &diff.calls, limit),
        table("By part of the collectives", ("Part", Text), &diff.parts, limit),
        table("By file", ("File", Path), &diff.files, limit),
        table("By region", ("Region", Path), &diff.regions, limit),
    ];
    all.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn table(
    title: &'static str,
    name: (&'static str, Kind),
    changes: &[Change],
    limit: usize,
) -> Table {
    let rows = changes.iter().map(|change| {
        let Change { name, before, after } = change;
        let calls = both(before.calls, after.calls, text::count);
        let bytes = both(before.bytes, after.bytes, text::bytes);
        row![&**name, before.seconds, after.seconds, change.seconds(), calls, bytes]
    });
    Table::new(
        title,
        &[&[name][..], &TIMES, &[("Calls", Text), ("Bytes", Text)]].concat(),
        rows,
        limit,
    )
}

/// `8 -> 16`, or one figure if they are the same.
fn both(before: u64, after: u64, show: fn(u64) -> String) -> Option<String> {
    match (before, after) {
        (0, 0) => None,
        _ if before == after => Some(show(before)),
        _ => Some(format!("{} -> {}", show(before), show(after))),
    }
}

pub fn findings(diff: &Diff) -> Table {
    let lost = |finding: Option<&Finding>| finding.map(|finding| finding.seconds);
    let rows = diff.findings.iter().map(|it| {
        let (before, after) = (lost(it.before), lost(it.after));
        row![it.finding.rule, it.state(), before, after, it.seconds(), &*it.finding.summary]
    });
    let columns = [&[("Rule", Text), ("State", Text)][..], &TIMES, &[("Summary", Text)]].concat();
    Table::new("Findings", &columns, rows, usize::MAX)
}

pub fn differences(diff: &Diff, limit: usize) -> Table {
    let rows = diff
        .differences
        .iter()
        .map(|it| row![&*it.name, it.kind, value(&it.before), value(&it.after)]);
    let columns = [("Name", Text), ("Kind", Text), ("Before", Text), ("After", Text)];
    Table::new("What differs", &columns, rows, limit)
}

pub fn value(value: &Option<String>) -> &str {
    match value.as_deref() {
        None => "(not set)",
        Some("") => "(empty)",
        Some(value) => value,
    }
}
