//! The library's own file access, and its view of the program's descriptors.

use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

use rustix::buffer::spare_capacity;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Resource, getrlimit};

use super::gate;
use super::signals::Blocked;

/// A descriptor of the program, or `AT_FDCWD`, for calls that only look at it.
pub fn borrow(fd: i32) -> Option<BorrowedFd<'static>> {
    // SAFETY: a number that is not open only makes those calls fail.
    (fd >= 0 || fd == libc::AT_FDCWD).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

/// A descriptor of our own.
pub struct Fd(gate::Pass);

impl Fd {
    pub fn new(open: impl FnOnce() -> Result<OwnedFd>) -> Result<Self> {
        gate::Pass::open(|| open().map(OwnedFd::into_raw_fd)).map(Self)
    }
}

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open until dropped. One that was given up becomes a number that never is.
        unsafe { BorrowedFd::borrow_raw(self.0.number().unwrap_or(RawFd::MAX)) }
    }
}

/// `OwnedFd` would close through our hook and libc, where a thread can be cancelled.
impl Drop for Fd {
    fn drop(&mut self) {
        if let Some(number) = self.0.number() {
            // SAFETY: it is ours, and not used again.
            unsafe { rustix::io::close(number) }
        }
    }
}

/// Opens a file of our own and moves it up, so that the program's other threads still get the low
/// numbers that they expect.
pub fn open_at(directory: BorrowedFd<'_>, path: &[u8], flags: OFlags, mode: u32) -> Result<Fd> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
    let low = Fd::new(|| rustix::fs::openat(directory, path, flags, Mode::from_raw_mode(mode)))?;
    // Going past 63 would grow the kernel's table, which takes milliseconds in a threaded process.
    Ok(Fd::new(|| rustix::io::fcntl_dupfd_cloexec(&low, 60)).unwrap_or(low))
}

pub fn open(path: &[u8], flags: OFlags, mode: u32) -> Result<Fd> {
    open_at(CWD, path, flags, mode)
}

/// The first `limit` bytes of a small file, such as one in `/proc`; empty if it cannot be read.
pub fn read(path: &str, limit: usize) -> Vec<u8> {
    let file = Fd::new(|| rustix::fs::open(path, OFlags::CLOEXEC, Mode::empty()));
    file.map(|file| read_on(&file, limit)).unwrap_or_default()
}

/// At most `limit` further bytes.
pub fn read_on(file: &Fd, limit: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(limit.min(8192));
    while bytes.len() < limit
        && let Ok(1..) = rustix::io::read(file, spare_capacity(&mut bytes))
        // The kernel makes a small file in one piece.
        && limit > 1024
    {
        bytes.reserve(usize::from(bytes.len() < limit));
    }
    bytes.truncate(limit);
    bytes
}

/// Fills `buffer` from a position, and says whether it could.
pub fn read_at(file: &Fd, buffer: &mut [u8], at: usize) -> bool {
    let wanted = buffer.len();
    rustix::io::pread(file, buffer, at as u64) == Ok(wanted)
}

pub fn read_link(path: impl rustix::path::Arg) -> Option<Vec<u8>> {
    Some(rustix::fs::readlink(path, Vec::with_capacity(512)).ok()?.into_bytes())
}

pub fn is_link(path: &[u8]) -> bool {
    rustix::fs::readlinkat_raw(CWD, path, &mut [0; 1]).is_ok()
}

/// The kernel's name for what a descriptor refers to.
pub fn path_of(fd: &impl AsRawFd) -> Option<Vec<u8>> {
    // The first is the shorter way, but is empty once the main thread has left.
    let folder = if super::tid() == super::pid() { "self" } else { "thread-self" };
    read_link(format!("/proc/{folder}/fd/{}", fd.as_raw_fd()))
}

pub fn working_directory() -> Vec<u8> {
    rustix::process::getcwd(Vec::with_capacity(512))
        .map(|path| path.into_bytes())
        .unwrap_or_default()
}

/// What `ulimit -f` allows, in bytes.
pub fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Writes all parts with one system call, without `SIGPIPE` or `SIGXFSZ` reaching the program.
pub fn write(signals: &Blocked, file: BorrowedFd<'_>, parts: &[IoSlice<'_>]) -> Result<()> {
    let written = rustix::io::writev(file, parts).inspect_err(|&error| match error {
        Errno::PIPE => signals.discard(libc::SIGPIPE),
        Errno::FBIG => signals.discard(libc::SIGXFSZ),
        _ => {}
    })?;
    let whole = written == parts.iter().map(|part| part.len()).sum::<usize>();
    if whole { Ok(()) } else { Err(Errno::NOSPC) }
}

/// An extended attribute of at most `limit` bytes, or `errno`. It goes through libc, where a test
/// can stand in for the file system.
pub fn attribute(
    fd: BorrowedFd<'_>,
    name: &std::ffi::CStr,
    limit: usize,
) -> std::result::Result<Vec<u8>, i32> {
    let mut value = vec![0; limit];
    let length = super::keeping_errno(|| {
        // SAFETY: `value` has room for `limit` bytes.
        let length = unsafe {
            libc::fgetxattr(fd.as_raw_fd(), name.as_ptr(), value.as_mut_ptr().cast(), limit)
        };
        usize::try_from(length).map_err(|_| super::errno())
    })?;
    value.truncate(length);
    Ok(value)
}
