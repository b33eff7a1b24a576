//! The one warning that a process may print.

use std::io::IoSlice;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sys::file;
use crate::sys::signals::Blocked;

pub const OUT_OF_MEMORY: &str =
    "out of memory. The job goes on untraced; raise ulimit -v to trace all of it.";

static SILENT: AtomicBool = AtomicBool::new(false);

/// Descriptor 2 was closed, and may be one of the program's data files by now.
pub fn lose_standard_error() {
    SILENT.store(true, Relaxed);
}

pub fn once(signals: &Blocked, message: &str) {
    if !SILENT.swap(true, Relaxed)
        && let Some(stderr) = file::borrow(2)
    {
        let line =
            [b"iotrace: ", &iotrace_format::secrets::mask(message.as_bytes())[..], b"\n"].concat();
        let _ = file::write(signals, stderr, &[IoSlice::new(&line)]);
    }
}

/// A path or a setting, made safe for a terminal.
pub fn quoted(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(bytes))
}

/// The cause in words. `strerror` is avoided because it may allocate and open message files.
pub fn cause(error: rustix::io::Errno) -> String {
    use rustix::io::Errno;
    let words = match error {
        Errno::NOSPC => "the file system is full",
        Errno::DQUOT => "the disk quota is used up",
        Errno::FBIG => "it would pass the file size limit, ulimit -f",
        Errno::ROFS => "the file system is read-only",
        Errno::ACCESS | Errno::PERM => "permission denied",
        Errno::NOENT => "the folder does not exist",
        Errno::NOTDIR | Errno::LOOP => "it is a link, or not a folder",
        Errno::MFILE | Errno::NFILE => "too many files are open",
        Errno::NAMETOOLONG => "the path is too long",
        Errno::NOMEM => "out of memory",
        _ => return format!("error {}", error.raw_os_error()),
    };
    words.into()
}
