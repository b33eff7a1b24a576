//! Finds the files of work that only samples show.

use rustc_hash::FxHashSet;

use crate::case::Used;
use crate::causes::prelude::*;
use crate::model::Span;
use crate::timeline::SLOWEST_CODING;

/// Where [`files_served`] has named the file.
const INFERRED: &str = " The file is inferred: it is the one that the nearest code used meanwhile.";

const NO_FILE: &str = " No file accounts for it: the data may pass a pipe, or stay in memory.";

/// The names of the files of some work, the main one, and a sentence if those are a guess.
pub fn files(
    case: &Case,
    work: &Saving,
    is_write: bool,
) -> (Option<String>, Option<FileId>, &'static str) {
    let Activity { doing, process, .. } = work.worst;
    let used = doing.operation.map(|it| case.timeline.use_by(it, *process));
    if let Some((file, _)) = used.and_then(|it| it.file(is_write)) {
        let names = case.names_of(Some(file), &work.used(|_| Some(is_write)));
        return (Some(names.words), Some(file), "");
    }
    match work.only(|it| it.stack.is_none()).file() {
        Some(file) if work.worst.doing.stack.is_none() => (Some(work.files()), Some(file), ""),
        _ => match files_served(case, work, is_write) {
            Some((names, file)) => (Some(names), Some(file), INFERRED),
            None => (None, None, NO_FILE),
        },
    }
}

/// The names of the files that the data of some sampled work went to or came from, with the
/// largest. Samples know no file, so they are those that the nearest code moved meanwhile.
fn files_served(case: &Case, work: &Saving, is_write: bool) -> Option<(String, FileId)> {
    let samples = work.activities().flat_map(|it| &it.samples);
    let stacks = &case.run.program.stacks;
    let heaviest = samples.max_by(|a, b| a.1.total_cmp(&b.1));
    let frames = FxHashSet::from_iter(heaviest.iter().flat_map(|it| &stacks[it.0].native));
    let moves = |it: &Activity| {
        matches!(it.doing.kind, Kind::Request | Kind::Buffered | Kind::Text)
            && if is_write { it.doing.is_write() } else { it.doing.is_read() }
            && it.doing.file.is_some()
    };
    let (span, nanos) = (work.span(), work.of_worst_process().nanos());
    // Output may follow its formatting, and input come before its parsing, but not by long.
    let near = match is_write {
        true => Span::new(span.start, span.end.saturating_add(nanos as u64)),
        false => Span::new(span.start.saturating_sub(nanos as u64), span.end),
    };
    let is_timely = |it: &Activity| it.span.start <= near.end && near.start <= it.span.end;
    let groups = case.grouped(|it| (moves(it) && is_timely(it)).then(|| case.family_of(it)));
    let weighed = groups.into_values().filter_map(|group| {
        let mut files = BTreeMap::<FileId, u64>::new();
        for it in &group {
            *files.entry(it.doing.file?).or_default() += it.amount.bytes;
        }
        let bytes =
            Some(files.values().sum::<u64>()).filter(|&it| it as f64 * SLOWEST_CODING >= nanos)?;
        let largest = *files.iter().rev().max_by_key(|it| it.1)?.0;
        let sites = case.run.program.sites_of(Some(largest)).iter();
        let shared = sites
            .map(|site| stacks[site.stack].native.iter().filter(|it| frames.contains(it)).count());
        // An interpreter's frames are the same whatever its program does.
        let nearness = shared.max().filter(|_| !case.is_python(group[0]));
        let is_own = group.iter().any(|it| it.process == work.worst.process);
        Some((is_own, nearness, bytes, largest, group))
    });
    let (.., largest, group) = weighed.max_by_key(|it| (it.0, it.1, it.2, it.3))?;
    let used = Vec::from_iter(group.iter().filter_map(|it| Used::of(it, it.nanos)));
    Some((case.names_of(Some(largest), &used).words, largest))
}
