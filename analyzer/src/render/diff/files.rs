//! The files of two runs, in rows that hold the same files on both sides.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Amount;
use super::pairing::{Pair, pair_paths};
use crate::lists::Lists;
use crate::render::facts::{is_helpers, per_rank};
use crate::render::groups::{self, FileGroup};
use crate::report::{FileSummary, Report};
use crate::text::base_name;

type ByPath<'a> = BTreeMap<&'a str, &'a FileSummary>;

pub fn paired(before: &Report, after: &Report) -> Vec<Pair<Amount>> {
    let (old, new) = (by_path(before), by_path(after));
    let rows = rows(&old, &new);
    pair_paths(amounts(before, &old, &rows), amounts(after, &new, &rows))
}

fn by_path(report: &Report) -> ByPath<'_> {
    let own = report.files.iter().filter(|file| !is_helpers(report, file));
    own.map(|file| (file.path.as_str(), file)).collect()
}

/// Groups both runs' files together. Grouped apart, a file that is slow enough for a row of its
/// own in only one run would seem to have come or gone.
fn rows<'a>(old: &ByPath<'a>, new: &ByPath<'a>) -> Vec<FileGroup<'a>> {
    let mut slower = old.clone();
    for (path, file) in new {
        let kept = slower.entry(path).or_insert(file);
        if file.seconds > kept.seconds {
            *kept = file;
        }
    }
    let mut namesakes = HashMap::<&str, usize>::new();
    slower.keys().for_each(|path| *namesakes.entry(base_name(path)).or_default() += 1);
    let mut rows = groups::group(slower.into_values());

    // If the runs were in different folders, such a file's one namesake is its counterpart.
    let alone = rows.iter().filter(|row| row.files.len() == 1);
    let alone = alone.map(|row| base_name(&row.files[0].path));
    let alone: HashSet<&str> = alone.filter(|name| namesakes[name] == 2).collect();
    let mut counterparts = Vec::new();
    for row in rows.iter_mut().filter(|row| row.files.len() > 1) {
        let apart = row.files.extract_if(.., |file| alone.contains(base_name(&file.path)));
        counterparts.extend(apart.map(FileGroup::single));
    }
    rows.extend(counterparts);
    rows
}

/// What one run has in each row, most time first.
fn amounts(report: &Report, own: &ByPath, rows: &[FileGroup]) -> Vec<(String, Amount)> {
    let amounts = rows.iter().filter_map(|row| {
        let files = row.files.iter().filter_map(|file| own.get(file.path.as_str()).copied());
        let group = FileGroup::new(row.name.clone(), files.collect());
        let (totals, seconds) = (group.totals(), per_rank(report, group.seconds));
        let bytes = totals.bytes_read.saturating_add(totals.bytes_written);
        let amount = Amount { seconds, calls: totals.calls, bytes };
        (!group.files.is_empty()).then_some((group.name, amount))
    });
    amounts.most_first(|it| it.1.seconds)
}
