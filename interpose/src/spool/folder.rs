//! Finds the user's private folder for spools, and refuses one that others could tamper with.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use iotrace_format::names;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::settings::Settings;
use crate::sys::paths;
use crate::sys::{clock, file};
use crate::warn::{cause, quoted};

pub struct Folder {
    pub fd: file::Fd,
    pub path: Vec<u8>,
}

/// The places to try, best first.
pub fn candidates(settings: &Settings) -> Vec<Vec<u8>> {
    match &settings.spool {
        Some(path) => vec![paths::normalized(&paths::joined(&settings.directory, path))],
        None => {
            names::SPOOL_PLACES.map(|place| format!("{place}/{}", private_name()).into()).into()
        }
    }
}

/// The ending of the empty file that says that a command has been warned. Like a spool's, its name
/// has the pid in second place, and it is swept away when that process is gone.
pub const WARNED: &str = ".warned";

/// The ending of a relay's pipe.
pub const RELAY: &str = ".relay";

/// The ending of the empty file that says that a trace's file system does not answer.
pub const STALLED: &str = ".stalled";
/// After this time, trouble with a trace no longer says anything about the present.
pub const FORGOTTEN: Duration = Duration::from_secs(60);

/// The time since a file's timestamp, to within a second.
pub fn age(seconds: i64) -> Duration {
    Duration::from_secs((clock::wall_ns() / 1_000_000_000).saturating_sub(seconds as u64))
}

/// The first place that can be used.
pub fn usable(settings: &Settings) -> Option<Folder> {
    candidates(settings).iter().find_map(|path| open(path, true).ok())
}

/// Whether no other process of the command with this pid and start time has asked before.
pub fn first_to_warn(settings: &Settings, pid: u32, start_time: u64) -> bool {
    let name = format!("command-{pid}-{start_time}{WARNED}");
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    usable(settings).is_none_or(|folder| {
        file::open_at(folder.fd.as_fd(), name.as_bytes(), flags, 0o600).err() != Some(Errno::EXIST)
    })
}

fn private_name() -> String {
    names::spool_folder(rustix::process::geteuid().as_raw())
}

/// Opens `path` if it is private. In a folder of the user's that others can see, or a shared one
/// such as `/tmp`, it opens a private one inside.
pub fn open(path: &[u8], create: bool) -> Result<Folder, String> {
    let me = rustix::process::geteuid().as_raw();
    let problem = |why: &str| format!("cannot use the spool folder {}: {why}", quoted(path));
    let step = |from: BorrowedFd<'_>, name: &[u8]| {
        let open = || file::open_at(from, name, OFlags::DIRECTORY | OFlags::NOFOLLOW, 0);
        let opened = match open() {
            Err(Errno::NOENT) if create => match rustix::fs::mkdirat(from, name, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => open(),
                Err(error) => Err(error),
            },
            opened => opened,
        };
        let fd = opened.map_err(|error| problem(&cause(error)))?;
        let status = rustix::fs::fstat(&fd).map_err(|error| problem(&cause(error)))?;
        Ok::<_, String>((fd, status.st_uid, status.st_mode))
    };
    let (fd, owner, mode) = step(CWD, path)?;
    if owner == me && mode & 0o077 == 0 {
        return Ok(Folder { fd, path: path.to_vec() });
    }
    if owner != me && (owner != 0 || mode & libc::S_ISVTX == 0) {
        return Err(problem("it belongs to another user"));
    }
    let name = private_name();
    let (fd, owner, mode) = step(fd.as_fd(), name.as_bytes())?;
    if owner != me || mode & 0o077 != 0 {
        return Err(problem(&format!("{name} in it is not private to this user")));
    }
    Ok(Folder { fd, path: paths::joined(path, name.as_bytes()) })
}
