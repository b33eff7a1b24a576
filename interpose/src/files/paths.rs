//! Gives a path its one absolute spelling.

use rustix::fs::{Mode, OFlags};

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

/// Asks the kernel. Closing an `O_PATH` descriptor, unlike any other, leaves record locks alone.
fn existing(directory: i32, path: &[u8]) -> Option<Vec<u8>> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let from = file::borrow(if path.starts_with(b"/") { libc::AT_FDCWD } else { directory })?;
    file::path_of(&rustix::fs::openat(from, path, flags, Mode::empty()).ok()?)
}

/// Resolves links as far as the path exists; its last name too if `follow` is set.
pub fn resolve(directory: i32, path: &[u8], follow: bool) -> Option<Vec<u8>> {
    if follow && let Some(found) = existing(directory, path) {
        return Some(found);
    }
    let (folder, name) = split_name(path);
    if !folder.is_empty()
        && let Some(found) = existing(directory, folder)
    {
        return Some(normalized(&joined(&found, name)));
    }
    let base = match directory {
        _ if path.starts_with(b"/") => Vec::new(),
        libc::AT_FDCWD => file::working_directory(),
        _ => file::path_of(&directory)?,
    };
    Some(normalized(&joined(&base, path)))
}
