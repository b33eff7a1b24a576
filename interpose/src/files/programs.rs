//! Notices when the job starts a statically linked program, which no preloaded library can enter.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iotrace_format::note::Unseen;
use iotrace_format::program::is_static;
use rustix::fs::{Access, FileType, OFlags};

use super::paths;
use crate::process;
use crate::sys::{environment, file, thread};

static HAS_LOCKED: AtomicBool = AtomicBool::new(false);

/// The process uses record locks. Closing a program that we looked into would drop its lock on it.
pub fn leave_unopened() {
    HAS_LOCKED.store(true, Relaxed);
}

/// With `search`, a bare name is looked for in `PATH`.
pub fn note_if_static(program: &[u8], search: bool) {
    let Some(settings) = process::wanted().filter(|_| !HAS_LOCKED.load(Relaxed)) else { return };
    // A script's usual command is spared the rest, which is dear just after a fork.
    if settings.filter.is_plainly_system(program) && !file::is_link(program) {
        return;
    }
    let runnable = |path: &Vec<u8>| {
        rustix::fs::stat(&path[..])
            .is_ok_and(|status| FileType::from_raw_mode(status.st_mode).is_file())
            && rustix::fs::access(&path[..], Access::EXEC_OK).is_ok()
    };
    let found = if search && !program.contains(&b'/') {
        let folders = environment::get("PATH").unwrap_or_default().split(|&byte| byte == b':');
        folders.map(|folder| paths::joined(folder, program)).find(runnable)
    } else {
        Some(program.to_vec()).filter(runnable)
    };
    // System programs such as `ldconfig` are often static, and of no interest.
    if let Some(path) = found.and_then(|path| paths::resolve(libc::AT_FDCWD, &path, true))
        && settings.filter.traces(&path)
        && let Ok(fd) = file::open(&path, OFlags::RDONLY, 0)
        && is_static(|buffer, at| file::read_at(&fd, buffer, at))
    {
        // A `vfork` child cannot start a session, so it leaves the note for its parent to write.
        if thread::current().is_vfork_child() && process::session().is_none() {
            return process::image::note_at_exit(path);
        }
        process::unseen(Unseen::StaticProgram(path));
    }
}
