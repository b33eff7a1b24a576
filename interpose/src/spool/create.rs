//! Makes a spool, in such a way that writing to it can never raise a signal.

use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicU32;

use iotrace_format::spool::{self, Header, SLOT_SIZE, SLOTS, SLOTS_AT};
use rustix::fs::{AtFlags, FlockOperation, OFlags, StatFs};
use rustix::io::{Errno, Result};
use rustix::mm::{Advice, madvise};
use rustix::rand::{GetRandomFlags, getrandom};

use super::folder::{self, Folder};
use super::{FIRST_SLOTS, SlotState, Spool};
use crate::settings::Settings;
use crate::sys::paths;
use crate::sys::{file, memory};
use crate::warn::{cause, quoted};

/// Enough for recording to go on if no more can be had.
const FIRST_SIZE: usize = SLOTS_AT + FIRST_SLOTS * SLOT_SIZE;

/// Whether `size` more bytes leave a quarter of the file system free, or 256 MiB. MPI libraries
/// need `/dev/shm` too.
pub fn leaves_room(system: &StatFs, size: usize) -> bool {
    let bytes = |blocks: u64| blocks.saturating_mul(system.f_bsize as u64);
    let spared = (bytes(system.f_blocks) / 4).min(256 << 20);
    system.f_blocks == 0 || bytes(system.f_bavail) >= spared + size as u64
}

impl Spool {
    /// A spool in the first folder that works, or why the last one did not.
    pub fn in_file(
        settings: &Settings,
        name: &str,
        header: &Header,
    ) -> std::result::Result<Self, String> {
        let mut problem = String::new();
        for path in folder::candidates(settings) {
            let made = folder::open(&path, true).and_then(|folder| {
                Self::in_folder(&folder, name, header).map_err(|error| {
                    format!("cannot make a spool in {}: {}", quoted(&path), cause(error))
                })
            });
            match made {
                Ok(spool) => return Ok(spool),
                Err(why) => problem = why,
            }
        }
        Err(problem)
    }

    /// A spool that dies with the process.
    pub fn in_memory() -> Option<Self> {
        Some(Self::new(memory::map_lasting(spool::SIZE)?.as_ptr(), Vec::new()))
    }

    fn new(start: *mut u8, path: Vec<u8>) -> Self {
        let states = std::iter::repeat_with(SlotState::default).take(SLOTS).collect();
        let [next_number, sealed, owned] = [0; 3].map(AtomicU32::new);
        Self { start, path, states, next_number, sealed, owned }
    }

    fn in_folder(folder: &Folder, name: &str, header: &Header) -> Result<Self> {
        if file::size_limit() < spool::SIZE as u64 {
            return Err(Errno::FBIG);
        }
        if !leaves_room(&rustix::fs::fstatfs(&folder.fd)?, FIRST_SIZE) {
            return Err(Errno::NOSPC);
        }
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW;
        let fd = file::open_at(folder.fd.as_fd(), name.as_bytes(), flags, 0o600)?;
        let start = map(&fd, header).inspect_err(|_| {
            let _ = rustix::fs::unlinkat(&folder.fd, name, AtFlags::empty());
        })?;
        Ok(Self::new(start, paths::joined(&folder.path, name.as_bytes())))
    }

    /// Whether one more slot would leave room for others, and for the first slots to grow.
    pub(super) fn may_grow(&self) -> bool {
        let system = rustix::fs::statfs(paths::split_name(&self.path).0);
        system.ok().is_none_or(|system| leaves_room(&system, FIRST_SIZE))
    }

    /// Gets memory for a part of the sparse file. A plain store would raise `SIGBUS` on a full
    /// file system; when the kernel touches the pages, it returns an error.
    pub(super) fn back(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: the range is in a claimed slot, and its contents do not matter yet.
        unsafe {
            match madvise(start.cast(), size, Advice::LinuxPopulateWrite) {
                // Before Linux 5.14, or with pages larger than a slot's alignment.
                Err(Errno::INVAL) => (0..size).step_by(4096).all(|at| {
                    let byte =
                        std::slice::from_raw_parts_mut(start.add(at).cast::<MaybeUninit<u8>>(), 1);
                    getrandom(byte, GetRandomFlags::NONBLOCK).err() != Some(Errno::FAULT)
                }),
                result => result.is_ok() || self.path.is_empty(),
            }
        }
    }

    pub fn remove(&self) {
        if !self.path.is_empty() {
            let _ = rustix::fs::unlink(&self.path[..]);
        }
    }
}

/// The mapping keeps the lock alive after the descriptor is closed, until exit or `exec`.
fn map(fd: &file::Fd, header: &Header) -> Result<*mut u8> {
    rustix::fs::flock(fd, FlockOperation::NonBlockingLockExclusive)?;
    rustix::fs::ftruncate(fd, spool::SIZE as u64)?;
    let mut pages = header.encode();
    pages.resize(SLOTS_AT, 0);
    if rustix::io::pwrite(fd, &pages, 0)? != pages.len() {
        return Err(Errno::NOSPC);
    }
    let start = memory::map_shared(fd, spool::SIZE)?.cast();
    // SAFETY: the advice changes no contents.
    unsafe {
        let _ = madvise(start, spool::SIZE, Advice::LinuxDontFork);
        // A core dump would read the holes, and so fill them.
        let _ = madvise(start, spool::SIZE, Advice::LinuxDontDump);
        Ok(start.cast())
    }
}
