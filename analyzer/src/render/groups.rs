//! Folds files with like names into one entry, so that 1,600 of them do not hide the one that matters.

use crate::lists::Lists;
use crate::report::{FileSummary, Totals};
use crate::text;

/// Fewer files that differ only in numbers are listed one by one.
const NUMBERED: usize = 4;
/// Fewer files that only share a folder and an extension are listed one by one.
const ALIKE: usize = 20;
/// A file leaves its group only if it took this many times the median and this share of the group's
/// time, so that chance splits no group.
const ODD_FACTOR: f64 = 20.0;
const ODD_SHARE: f64 = 0.1;

#[derive(Debug)]
pub struct FileGroup<'a> {
    /// The path, or a glob for several.
    pub name: String,
    pub files: Vec<&'a FileSummary>,
    /// Summed over the files.
    pub seconds: f64,
}

impl<'a> FileGroup<'a> {
    pub(super) fn new(name: String, files: Vec<&'a FileSummary>) -> Self {
        Self { name, seconds: files.iter().map(|file| file.seconds).sum(), files }
    }

    pub fn single(file: &'a FileSummary) -> Self {
        Self::new(file.path.clone(), vec![file])
    }

    pub fn totals(&self) -> Totals {
        self.files.iter().flat_map(|file| file.lowest_totals()).sum()
    }
}

/// The files in groups, most time first.
pub fn group<'a>(files: impl IntoIterator<Item = &'a FileSummary>) -> Vec<FileGroup<'a>> {
    let (mut groups, mut rest, mut singles) = (Vec::new(), Vec::new(), Vec::new());
    for files in files.into_iter().grouped(|it| text::without_numbers(&it.path)).into_values() {
        let files = without_outliers(files, NUMBERED, &mut rest);
        let name = text::numbered_name(files.iter().map(|file| &*file.path));
        groups.extend((!files.is_empty()).then(|| FileGroup::new(name, files)));
    }
    for (name, files) in rest.into_iter().grouped(|it| folder_and_extension(&it.path)) {
        let files = without_outliers(files, ALIKE, &mut singles);
        groups.extend((!files.is_empty()).then(|| FileGroup::new(name, files)));
    }
    groups.extend(singles.into_iter().map(FileGroup::single));
    groups.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then_with(|| a.name.cmp(&b.name)));
    groups
}

/// Moves to `apart` the files that stand out from the rest, or all if fewer than `least` remain.
fn without_outliers<'a>(
    mut files: Vec<&'a FileSummary>,
    least: usize,
    apart: &mut Vec<&'a FileSummary>,
) -> Vec<&'a FileSummary> {
    files.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let total: f64 = files.iter().map(|file| file.seconds).sum();
    let usual = files[files.len() / 2].seconds;
    let ordinary =
        files.partition_point(|file| file.seconds <= (ODD_FACTOR * usual).max(ODD_SHARE * total));
    apart.extend(files.drain(if ordinary < least { 0 } else { ordinary }..));
    files
}

fn folder_and_extension(path: &str) -> String {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    format!("{folder}*{}", name.rfind('.').map_or("", |dot| &name[dot..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(files: impl Iterator<Item = (String, f64)>) -> Vec<(String, usize)> {
        let file = |(path, seconds)| FileSummary { path, seconds, ..Default::default() };
        let files: Vec<_> = files.map(file).collect();
        group(&files).into_iter().map(|group| (group.name, group.files.len())).collect()
    }

    #[test]
    fn numbered_files_fold_and_the_slow_one_stands_alone() {
        let seconds = |n| if n == 7 { 50.0 } else { 0.01 };
        let files = (0..1600).map(|n| (format!("/run2/out.{n:04}.h5"), seconds(n)));
        let wanted = [("/run2/out.0007.h5".into(), 1), ("/run2/out.*.h5".into(), 1599)];
        assert_eq!(names(files), wanted);
    }

    #[test]
    fn a_few_files_keep_their_names() {
        let files = (0..2).map(|n| (format!("/log.{n}"), 1.0));
        assert_eq!(names(files), [("/log.0".into(), 1), ("/log.1".into(), 1)]);
    }

    #[test]
    fn random_names_fold_by_folder_and_extension() {
        let files = ('a'..='z').map(|letter| (format!("/tmp/cc{letter}.s"), 1.0));
        assert_eq!(names(files), [("/tmp/*.s".into(), 26)]);
    }
}
