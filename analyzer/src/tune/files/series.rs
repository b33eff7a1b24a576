//! Finds new files that the next run may start from, as `ckpt_6` after a run that read `ckpt_5`.

use std::path::{Path, PathBuf};

use super::change::Changes;
use super::disk::{Before, Survey};
use crate::lists::Lists;
use crate::tune::usage::Usages;

/// The new files whose paths differ from an input's only in numbers, if the job could find them:
/// it listed the folder where the two paths part, or made a link to them.
pub fn successors(
    changes: &Changes,
    usages: &Usages,
    earlier: &Survey,
    later: &Survey,
) -> Vec<PathBuf> {
    let is_made = |path: &Path| {
        changes
            .get(path)
            .is_some_and(|it| it.usage.is_some_and(|it| it.written.min(it.replaced).happened()))
    };
    let inputs = usages.files.iter().filter(|it| it.1.read.happened() && !is_made(it.0));
    let inputs = inputs.map(|(path, _)| path).grouped(|path| without_numbers(path));
    let is_listed = |it: &Path| usages.files.get(it).is_some_and(|it| it.is_listed);
    let is_linked = |it: &Path| later.linked.contains(it) && !earlier.linked.contains(it);
    let follows = |path: &Path, input: &Path| {
        let fork = path.ancestors().find(|it| input.starts_with(it));
        fork.is_some_and(is_listed) || path.ancestors().any(is_linked)
    };
    let is_new = |before| matches!(before, Before::Absent | Before::Unknown);
    let new = changes
        .iter()
        .filter(|(_, it)| is_new(it.before) && it.after.is_some() && it.usage.is_some());
    let is_next = |path: &&PathBuf| {
        inputs.get(&without_numbers(path)).is_some_and(|all| all.iter().any(|it| follows(path, it)))
    };
    new.map(|(path, _)| path).filter(is_next).cloned().collect()
}

/// Points go too, since a time such as `0.005` follows `0`.
fn without_numbers(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter().copied();
    bytes.filter(|byte| !byte.is_ascii_digit() && *byte != b'.').collect()
}
