//! Gives a path its one absolute spelling.

use crate::sys::environment::split_once;
use crate::sys::file;

/// The folder and the last name.
pub fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    let at = path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    path.split_at_checked(at).unwrap_or((&[], path))
}

/// An absolute path without `.`, `..` or doubled slashes, by its spelling alone.
pub fn normalized(path: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(path.len() + 1);
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => out.truncate(split_name(&out).0.len().saturating_sub(1)),
            _ => out.extend(b"/".iter().chain(name)),
        }
    }
    if out.is_empty() { b"/".into() } else { out }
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
    let mut done = match directory {
        _ if path.starts_with(b"/") => b"/".to_vec(),
        libc::AT_FDCWD => file::working_directory(),
        _ => file::path_of(&directory)?,
    };
    done.starts_with(b"/").then_some(())?;
    let (mut rest, mut links) = (path.to_vec(), 0);
    while !rest.is_empty() {
        let (name, after) = split_once(&rest, b'/').unwrap_or((&rest, &[]));
        let next = normalized(&joined(&done, name));
        let may_be_link = !matches!(name, b"" | b"." | b"..") && (follow || !after.is_empty());
        match (may_be_link && links < MAX_LINKS).then(|| file::read_link(&next[..])).flatten() {
            Some(target) => {
                if target.starts_with(b"/") {
                    done = b"/".to_vec();
                }
                (rest, links) = ([&target[..], b"/", after].concat(), links + 1);
            }
            None => (done, rest) = (next, after.to_vec()),
        }
    }
    Some(done)
}
