//! Gives a path its one absolute spelling.

use std::borrow::Cow;

use super::environment::split_once;
use super::file;

/// The folder and the last name.
pub fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    let at = path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    path.split_at_checked(at).unwrap_or((&[], path))
}

/// An absolute path without `.`, `..` or doubled slashes, by its spelling alone.
pub fn normalized(path: &[u8]) -> Vec<u8> {
    walk(Vec::new(), path, false, |_, _| None)
}

/// `path` as seen from the folder `base`, by its spelling alone.
pub fn joined(base: &[u8], path: &[u8]) -> Vec<u8> {
    if path.starts_with(b"/") { path.to_vec() } else { [base, b"/", path].concat() }
}

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Resolves links as far as the path exists; its last name too if `follow` is set. Nothing is
/// opened for this: even a moment's descriptor would disturb the numbers that other threads get.
pub fn resolve(directory: i32, path: &[u8], follow: bool) -> Option<Vec<u8>> {
    let base = if path.starts_with(b"/") { Vec::new() } else { folder_of(directory)? };
    Some(walk(base, path, follow, |path, _| file::read_link(path)))
}

/// The resolved path of a folder's descriptor, or of `AT_FDCWD`.
pub fn folder_of(directory: i32) -> Option<Vec<u8>> {
    let folder = match directory {
        libc::AT_FDCWD => file::working_directory(),
        _ => file::path_of(&directory)?,
    };
    folder.starts_with(b"/").then_some(folder)
}

/// Goes from the resolved folder `done` along `path`. `link` is given each path on the way, and
/// whether that is the last, and answers with its target if it is a link.
pub fn walk(
    mut done: Vec<u8>,
    path: &[u8],
    follow: bool,
    mut link: impl FnMut(&[u8], bool) -> Option<Vec<u8>>,
) -> Vec<u8> {
    done.pop_if(|last| *last == b'/');
    done.reserve(path.len() + 1);
    let (mut rest, mut at, mut links) = (Cow::Borrowed(path), 0, 0);
    while let Some(ahead) = rest.get(at..).filter(|ahead| !ahead.is_empty()) {
        let (name, after) = split_once(ahead, b'/').unwrap_or((ahead, &[]));
        let folder = done.len();
        at += name.len() + 1;
        match name {
            b"" | b"." => continue,
            b".." => {
                done.truncate(split_name(&done).0.len().saturating_sub(1));
                continue;
            }
            _ => {
                done.push(b'/');
                done.extend_from_slice(name);
            }
        }
        if (follow || !after.is_empty())
            && links < MAX_LINKS
            && let Some(target) = link(&done, after.is_empty())
        {
            done.truncate(if target.starts_with(b"/") { 0 } else { folder });
            (rest, at, links) = ([&target[..], b"/", after].concat().into(), 0, links + 1);
        }
    }
    if done.is_empty() { b"/".into() } else { done }
}
