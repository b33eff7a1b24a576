//! Names many files by what they share: `12,000 files of 7 KiB in samples/ (*.npy)`.

use itertools::Itertools;

use super::{base_name, bytes, plural};
use crate::lists::Lists;

/// More patterns than these are no shorter to read than the folder's listing.
const MOST_PATTERNS: usize = 3;
/// Sizes that differ by less than this share read as one.
const SAME_SIZE: f64 = 0.1;

/// Such as `.npy`; empty if the name has none, or ends in a number as `out.7` does.
fn ending(path: &str) -> &str {
    let ending = base_name(path).rfind('.').map_or("", |at| &base_name(path)[at..]);
    if ending.contains(char::is_alphabetic) { ending } else { "" }
}

/// Equal for files of one type in one folder or in folders side by side, whatever their names.
pub fn likeness(path: &str) -> (usize, String, &str) {
    let above = path.rsplitn(3, '/').nth(2).unwrap_or_default();
    (path.matches('/').count(), above.replace(|it: char| it.is_ascii_digit(), ""), ending(path))
}

/// The innermost folder that holds them all, with its last slash.
pub fn common_folder<'a>(mut paths: impl Iterator<Item = &'a str>) -> &'a str {
    let folder = |path: &'a str| &path[..path.rfind('/').map_or(0, |at| at + 1)];
    let mut common = folder(paths.next().unwrap_or_default());
    for path in paths {
        while !path.starts_with(common) {
            common = folder(&common[..common.len() - 1]);
        }
    }
    common
}

/// Runs of digits and runs of anything else, in turn.
fn pieces(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
}

/// Equal for names that differ only in their numbers.
pub fn without_numbers(name: &str) -> Vec<u8> {
    pieces(name).flat_map(|it| if it[0].is_ascii_digit() { &[0] } else { it }).copied().collect()
}

/// The common name of such names, with a `*` only for the numbers that differ.
pub fn numbered_name<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut common = Vec::from_iter(pieces(names.next().unwrap_or_default()));
    for name in names {
        common.iter_mut().zip(pieces(name)).filter(|it| *it.0 != it.1).for_each(|it| *it.0 = b"*");
    }
    String::from_utf8_lossy(&common.concat()).into_owned()
}

/// Each path comes with its size, if that is known. `noun` is `file`, or `path` for what may be none.
pub fn family(files: &[(&str, Option<u64>)], noun: &str) -> String {
    if let [(path, _)] = files {
        return base_name(path).to_owned();
    }
    let (mut words, paths) = (plural(files.len() as u64, noun), || files.iter().map(|it| it.0));
    let sizes: Vec<_> = files.iter().map(|it| it.1).collect::<Option<_>>().unwrap_or_default();
    if let Some((&least, &most)) = sizes.iter().min().zip(sizes.iter().max()) {
        words += &match (most - least) as f64 <= SAME_SIZE * most as f64 {
            true => format!(" of {}", bytes(least.midpoint(most))),
            false => format!(" of {} to {}", bytes(least), bytes(most)),
        };
    }
    let folder = common_folder(paths());
    if let Some(name) = folder.rsplit('/').nth(1).filter(|it| !it.is_empty()) {
        words += &format!(" in {name}/");
    }
    let shared = paths().map(ending).reduce(|a, b| if a == b { a } else { "" }).unwrap_or_default();
    let alike = paths().map(|it| &it[folder.len()..]).grouped(|name| without_numbers(name));
    let is_short = alike.len() <= MOST_PATTERNS;
    let mut patterns = alike.into_values().map(|names| numbered_name(names.into_iter()));
    match if is_short { patterns.join(", ") } else { format!("*{shared}") } {
        pattern if pattern.contains(|it| !"*./".contains(it)) => format!("{words} ({pattern})"),
        _ => words,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_named_by_what_they_share() {
        for (paths, wanted) in [
            ("/w/a.h5", "a.h5"),
            ("/w/s/1.h5 /w/s/20.h5 /w/s/3.h5", "3 files of 7 KiB in s/ (*.h5)"),
            ("/w/0.1/U /w/0.2/U /w/0.1/p /w/0.2/p", "4 files of 7 KiB in w/ (0.*/U, 0.*/p)"),
            ("/é/a.x /é/b.x /é/c.x /é/ü.x", "4 files of 7 KiB in é/ (*.x)"),
            ("/z/0.1 /z/1.0", "2 files of 7 KiB in z/"),
            ("/a/x <other>", "2 files of 7 KiB (/a/x, <other>)"),
        ] {
            let files = Vec::from_iter(paths.split(' ').map(|path| (path, Some(7 << 10))));
            assert_eq!(family(&files, "file"), wanted);
        }
        let sizes = |last| family(&[("/w/a1", Some(1 << 10)), ("/w/a2", last)], "file");
        assert_eq!(sizes(Some(1 << 20)), "2 files of 1 KiB to 1 MiB in w/ (a*)");
        assert_eq!(sizes(None), "2 files in w/ (a*)");
    }
}
