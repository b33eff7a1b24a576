//! Finds the file that `IOTRACE_OUTPUT` means, without hanging on its file system.

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::patience::Patience;
use crate::sys::file;
use crate::sys::paths;
use crate::sys::signals::Blocked;

const IN_A_FOLDER: &[u8] = b"/trace.bin";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// The path is as it was typed: it may have links, or be a folder.
    Nothing,
    Path,
    /// A file is there, too.
    File,
}

/// The trace's path, from an absolute one. Without `patience` the file system is not asked.
pub fn find(typed: &[u8], patience: Option<&mut Patience>, signals: &Blocked) -> (Vec<u8>, Known) {
    let path = if typed.ends_with(b"/") { [typed, IN_A_FOLDER].concat() } else { typed.to_vec() };
    let given = path.clone();
    from_cache(&path)
        .or_else(|| {
            patience.and_then(|it| {
                it.may_try().then(|| it.run(signals, false, move |_| resolve(&given)))?
            })
        })
        .unwrap_or((path, Known::Nothing))
}

/// It answers only if the kernel knows the whole path, without links, and need ask nobody.
fn from_cache(path: &[u8]) -> Option<(Vec<u8>, Known)> {
    let (flags, how) = (OFlags::PATH | OFlags::DIRECTORY, ResolveFlags::CACHED);
    let (flags, how) = (flags | OFlags::CLOEXEC, how | ResolveFlags::NO_SYMLINKS);
    match file::Fd::new(|| rustix::fs::openat2(CWD, path, flags, Mode::empty(), how)).err() {
        None if !path.ends_with(IN_A_FOLDER) => from_cache(&[path, IN_A_FOLDER].concat()),
        Some(Errno::NOTDIR) => Some((paths::normalized(path), Known::File)),
        _ => None,
    }
}

/// It lasts as long as the file system takes.
pub fn resolve(path: &[u8]) -> (Vec<u8>, Known) {
    let kind = |path: &[u8]| Some(FileType::from_raw_mode(rustix::fs::stat(path).ok()?.st_mode));
    let (mut path, mut found) = (path.to_vec(), kind(path));
    if found == Some(FileType::Directory) {
        path.extend(IN_A_FOLDER);
        found = kind(&path);
    }
    let known = if found == Some(FileType::RegularFile) { Known::File } else { Known::Path };
    (paths::resolve(libc::AT_FDCWD, &path, true).unwrap_or(path), known)
}
