//! Makes up paths that keep the shape of the real ones: which files share a folder, which are
//! numbered alike, and what kind they are.

use rustc_hash::FxHashMap;

use crate::model::Text;
use crate::text::{common_ending, without_numbers};

/// Folders that every machine has. What lies in them is replaced all the same.
const COMMON_FOLDERS: [&str; 8] =
    ["/dev", "/dev/shm", "/etc", "/home", "/proc", "/sys", "/tmp", "/usr"];

#[derive(Default)]
pub struct Paths {
    /// The replacement for each name of a file or folder.
    names: FxHashMap<String, String>,
    /// For names that differ only in their digits: their number, and how many there have been.
    families: FxHashMap<Vec<u8>, (usize, usize)>,
}

impl Paths {
    pub fn replace(&mut self, path: &Text) -> Text {
        let path = path.to_string();
        if path.starts_with('<') && path.ends_with('>') && !path.contains('/') {
            return path.into();
        }
        let holds =
            |folder: &&&str| path.strip_prefix(**folder).is_some_and(|it| it.starts_with('/'));
        let common = COMMON_FOLDERS.iter().rfind(holds).unwrap_or(&"");
        let names = Vec::from_iter(path[common.len()..].split('/').map(|name| self.name(name)));
        format!("{common}{}", names.join("/")).into()
    }

    fn name(&mut self, name: &str) -> String {
        // A rule knows Python's imports by this folder.
        if name.is_empty() || name == "__pycache__" {
            return name.into();
        }
        let made = self.names.entry(name.into()).or_insert_with(|| {
            let (ending, next) = (common_ending(name), self.families.len());
            let stem = &name[..name.len() - ending.len()];
            let is_numbered = stem.contains(|it: char| it.is_ascii_digit());
            let family = [without_numbers(stem), ending.into()].concat();
            let (number, members) = self.families.entry(family).or_insert((next, 0));
            *members += 1;
            let member = if is_numbered { format!("-{members}") } else { String::new() };
            format!("name-{}{member}{ending}", letters(*number))
        });
        made.clone()
    }
}

/// `a` to `z`, then `aa`. Digits would make all names look numbered alike.
fn letters(number: usize) -> String {
    let last = char::from(b'a' + (number % 26) as u8);
    format!("{}{last}", (number / 26).checked_sub(1).map(letters).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_their_shape_and_stay_apart() {
        let mut paths = Paths::default();
        for (real, made) in [
            ("/home/ann/out.0007.h5", "/home/name-a/name-b-1.h5"),
            ("/home/ann/out.12.h5", "/home/name-a/name-b-2.h5"),
            ("/dev/shm/ann", "/dev/shm/name-a"),
            ("/homes/notes.ann", "/name-c/name-d"),
            ("<STDOUT>", "<STDOUT>"),
        ] {
            assert_eq!(paths.replace(&real.into()), made);
        }
        assert_eq!([25, 26, 27, 702].map(letters), ["z", "aa", "ab", "aaa"]);
    }
}
