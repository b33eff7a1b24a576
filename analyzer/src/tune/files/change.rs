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
    /// When another file took its name, or another folder that of one above it.
    pub replaced: First,
}

pub type Changes<'a> = BTreeMap<PathBuf, Change<'a>>;

/// `earlier` and `later` were taken around the run. A change that the trace does not show is put
/// down to the job only in `tree`, and only if no other process has the file open.
pub fn find<'a>(usages: &'a Usages, earlier: &Survey, later: &Survey, tree: &Path) -> Changes<'a> {
    static UNUSED: LazyLock<Usage> = LazyLock::new(Usage::default);
    let elsewhere = disk::open_elsewhere();
    let surveyed = earlier.files.keys().chain(later.files.keys());
    let paths = BTreeSet::from_iter(usages.files.keys().chain(surveyed));

    let change = |path: &PathBuf| {
        let usage = usages.files.get(path);
        let calls = usage.unwrap_or(&UNUSED);
        let after = usage.map_or_else(|| later.files.get(path).copied(), |_| Stamp::of(path));
        let before = earlier.before(path, after);
        let after = after.or_else(|| matches!(before, Before::File(_)).then(|| Stamp::of(path))?);
        let differs = match before {
            Before::File(old) => Some(old) != after,
            Before::Absent => after.is_some(),
            Before::Older | Before::Unknown => after.is_some_and(|it| it.modified > earlier.taken),
        };
        let above = path.ancestors().filter_map(|it| usages.files.get(it));
        let replaced = above.map(|it| it.replaced).min().unwrap_or_default();
        let is_written = calls.written.min(calls.emptied).happened();
        let is_taken = after.is_none() && calls.renamed.min(calls.removed).happened();
        let is_others = elsewhere.contains(path) && !calls.opened.happened();
        let is_certain = is_written || is_taken || after.is_some() && calls.replaced.happened();
        if !(differs || is_certain) || is_others {
            return None;
        }
        let is_shown = is_certain || calls.opened.min(replaced).happened();
        (is_shown || usage.is_some() || path.starts_with(tree)).then(|| Change {
            before,
            after,
            content: after.map_or(Content::Other, |_| Content::of(path)),
            usage: is_shown.then_some(calls),
            replaced,
        })
    };
    paths.into_iter().filter_map(|path| Some((path.clone(), change(path)?))).collect()
}
