//! Sets a run's trace beside the file system, to find the files that the run changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::disk::{self, Before, Content, Stamp, Survey};
use crate::tune::usage::{First, Usage, Usages};

/// A file that a run made, changed or removed.
pub struct Change<'a> {
    pub before: Before,
    pub after: Option<Stamp>,
    pub content: Content,
    /// `None` if no call in the trace explains the change.
    pub usage: Option<&'a Usage>,
    /// When another file took its name, if that is all that the trace shows to have changed it.
    pub replaced: First,
}

pub type Changes<'a> = BTreeMap<PathBuf, Change<'a>>;

/// `earlier` and `later` were taken around the run. A change that the trace does not show is put
/// down to the job only in `tree`, and only if no other process has the file open.
pub fn find<'a>(usages: &'a Usages, earlier: &Survey, later: &Survey, tree: &Path) -> Changes<'a> {
    static UNUSED: LazyLock<Usage> = LazyLock::new(Usage::default);
    let renamed = Vec::from_iter(usages.files.iter().filter(|(_, it)| it.renamed.happened()));
    let elsewhere = disk::open_elsewhere();
    let surveyed = earlier.files.keys().chain(later.files.keys());
    let paths = BTreeSet::from_iter(usages.files.keys().chain(surveyed));

    let change = |path: &PathBuf| {
        let usage = usages.files.get(path);
        let calls = usage.unwrap_or(&UNUSED);
        let after = usage.map_or_else(|| later.files.get(path).copied(), |_| Stamp::of(path));
        let before = earlier.before(path, after);
        let after = after.or_else(|| matches!(before, Before::File(_)).then(|| Stamp::of(path))?);
        let is_new = |it: Stamp| it.modified > earlier.taken;
        let (differs, is_another) = match before {
            Before::File(old) => (
                Some(old) != after,
                after.is_some_and(|it| (it.inode, it.born) != (old.inode, old.born)),
            ),
            Before::Absent => (after.is_some(), true),
            Before::Older => (after.is_some_and(is_new), false),
            Before::Unknown => (after.is_some_and(is_new), true),
        };
        let is_written = calls.written.min(calls.emptied).happened();
        let is_taken = after.is_none() && calls.renamed.min(calls.removed).happened();
        let is_others = elsewhere.contains(path) && !calls.opened.happened();
        if !(differs || is_written || is_taken) || is_others || disk::is_cache(path) {
            return None;
        }
        let replaced =
            if is_another && !is_written { arrival(path, &renamed) } else { First::NEVER };
        let is_shown = is_written || is_taken || calls.opened.min(replaced).happened();
        let is_near = |source: &Path| source.parent() == path.parent();
        let is_ours = usage.is_some() || path.starts_with(tree);
        (is_ours || replaced.happened() && renamed.iter().any(|it| is_near(it.0))).then(|| Change {
            before,
            after,
            content: after.map_or(Content::Other, |_| Content::of(path)),
            usage: is_shown.then_some(calls),
            replaced,
        })
    };
    paths.into_iter().filter_map(|path| Some((path.clone(), change(path)?))).collect()
}

/// A trace has only the old name of a renamed file. Of those that may have become `path`, best
/// those named after it, the last is taken, so that no read of the old file is missed.
fn arrival(path: &Path, renamed: &[(&PathBuf, &Usage)]) -> First {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let is_named_after = |source: &Path| {
        let name = source.file_name().unwrap_or_default().as_encoded_bytes();
        memchr::memmem::find(name, stem).is_some()
    };
    let others = renamed.iter().filter(|(source, _)| *source != path);
    let best = others.map(|(source, usage)| (is_named_after(source), usage.renamed)).max();
    best.map_or(First::NEVER, |(_, at)| at)
}
