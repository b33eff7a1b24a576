//! Tells whether the job could notice one more thread.

use rustix::process::{Resource, getrlimit};

use super::environment::{contains, number, split_once};
use super::{file, seccomp};

/// A limit on tasks is far enough away if this many more would fit.
const ROOM: u64 = 64;

pub fn is_harmless() -> bool {
    has_standard_descriptors() && is_unwatched() && has_room()
}

/// Whether one more thread or process is far from every limit on their number.
pub fn has_room() -> bool {
    user_has_room() && groups_have_room()
}

/// A program that has closed one of them expects it from its next open, and an open of ours that
/// hangs would keep the number.
fn has_standard_descriptors() -> bool {
    (0..3).filter_map(file::borrow).all(|fd| rustix::io::fcntl_getfd(fd).is_ok())
}

/// A seccomp filter may kill whoever starts a thread, and cannot be asked. A debugger would show
/// the thread, and stop it at the program's breakpoints.
fn is_unwatched() -> bool {
    let status = file::read("/proc/thread-self/status", 8192);
    contains(&status, "\nTracerPid:\t0\n") && !seccomp::shows_filter(&status)
}

/// Counting the user's tasks would take long, but there are no more of them than the host has.
fn user_has_room() -> bool {
    let on_host = || u64::from(rustix::system::sysinfo().procs);
    getrlimit(Resource::Nproc).current.is_none_or(|limit| on_host() + ROOM <= limit)
}

/// The control group that counts this process's tasks, and those above it.
fn groups_have_room() -> bool {
    let groups = file::read("/proc/self/cgroup", 8192);
    let group_of = |controller: &[u8]| {
        let mut lines = groups.split(|&byte| byte == b'\n');
        lines.find_map(|line| {
            str::from_utf8(split_once(line, b':')?.1.strip_prefix(controller)?).ok()
        })
    };
    let version_1 = group_of(b"pids:").map(|group| ("/sys/fs/cgroup/pids", group));
    let Some((top, group)) = version_1.or_else(|| Some(("/sys/fs/cgroup", group_of(b":")?))) else {
        return true;
    };
    let lowest = group.trim_end_matches('/');
    std::iter::successors(Some(lowest), |group| Some(group.rsplit_once('/')?.0)).all(|group| {
        let value =
            |name| number::<u64>(file::read(&format!("{top}{group}/{name}"), 32).trim_ascii());
        value("pids.max").is_none_or(|limit| value("pids.current").unwrap_or(0) + ROOM <= limit)
    })
}
