//! The tables of a comparison.

use super::{Change, Diff};
use crate::render::facts::TRIFLE;
use crate::render::tables::Format::{self, Bytes, Count, Path, Seconds, Text, Tree};
use crate::render::tables::{Table, Value, row};
use crate::report::{Finding, Group};

const TIMES: [(&str, Format); 3] =
    [("Before", Seconds), ("After", Seconds), ("Change", Format::Change)];

/// The groups of the two accounts, with the larger parts of I/O beneath it.
pub fn account(diff: &Diff) -> Table {
    let line =
        |name: String, it: &Change| row![name, it.before.seconds, it.after.seconds, it.seconds()];
    let mut rows = Vec::new();
    for (group, _) in diff.after.account.groups() {
        let own = diff.account.iter().find(|change| change.name == group.key());
        rows.extend(own.map(|change| line(group.title().into(), change)));
        let Some(io) = own.filter(|_| group == Group::Io) else { continue };
        let larger = |it: &Change| it.before.seconds.max(it.after.seconds);
        for change in diff.account_parts.iter().filter(|it| larger(it) >= TRIFLE * larger(io)) {
            let mut parts = diff.after.account.parts.iter().chain(&diff.before.account.parts);
            let part = parts.find(|part| part.key == change.name && part.group == group);
            rows.extend(part.map(|part| line(format!("  {}", part.title), change)));
        }
    }
    Table::new("Where the runs went", &[&[("Part", Tree)][..], &TIMES].concat(), rows, usize::MAX)
}

/// The tables of times that have rows.
pub fn changes(diff: &Diff, limit: usize) -> Vec<Table> {
    let titled = |change: &Change| {
        let mut parts = diff.after.collectives.split.parts().into_iter();
        let (part, _) = parts.find(|(part, _)| part.key() == change.name)?;
        Some(Change { name: part.title().into(), ..change.clone() })
    };
    let parts = Vec::from_iter(diff.parts.iter().filter_map(titled));
    let all = [
        table("By layer", ("Layer", Text), &diff.layers, limit),
        table("By call", ("Call", Text), &diff.calls, limit),
        table("By part of the collectives", ("Part", Text), &parts, limit),
        table("By file", ("File", Path), &diff.files, limit),
        table("By region", ("Region", Path), &diff.regions, limit),
    ];
    all.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn table(
    title: &'static str,
    name: (&'static str, Format),
    changes: &[Change],
    limit: usize,
) -> Table {
    let rows = changes.iter().map(|change| {
        let Change { name, before, after } = change;
        let (calls, bytes) = (both(before.calls, after.calls), both(before.bytes, after.bytes));
        row![&**name, before.seconds, after.seconds, change.seconds(), calls, bytes]
    });
    let columns = [&[name][..], &TIMES, &[("Calls", Count), ("Bytes", Bytes)]].concat();
    Table::new(title, &columns, rows, limit)
}

/// One figure if they are the same.
fn both(before: u64, after: u64) -> Value {
    match (before, after) {
        (0, 0) => Value::Empty,
        _ if before == after => before.into(),
        _ => Value::Pair(before, after),
    }
}

pub fn findings(diff: &Diff) -> Table {
    let lost = |finding: Option<&Finding>| finding.map(|finding| finding.seconds);
    let rows = diff.findings.iter().map(|it| {
        let (before, after) = (lost(it.before), lost(it.after));
        let proven = if diff.is_beyond_noise(it) { "yes" } else { "no" };
        let proven = diff.unlike().is_empty().then_some(proven);
        row![it.finding.rule, it.state(), before, after, it.seconds(), proven, &*it.finding.summary]
    });
    let columns =
        [&[("Rule", Text), ("State", Text)][..], &TIMES, &[("Proven", Text), ("Summary", Text)]]
            .concat();
    Table::new("Findings", &columns, rows, usize::MAX)
}

pub fn differences(diff: &Diff, limit: usize) -> Table {
    let rows = diff.differences.iter();
    let rows = rows.map(|it| row![&*it.name, it.kind, value(&it.before), value(&it.after)]);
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
