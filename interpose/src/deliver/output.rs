//! Appends frames to the trace. One host appends to the file itself, and each other host to its
//! own part beside it, because appends from two hosts are unsafe on NFS and slow on Lustre.

use std::io::IoSlice;
use std::os::fd::AsFd;
use std::time::Duration;

use iotrace_format::frame::{self, Frame, HEADER_SIZE, Header, Kind, ProcessId};
use iotrace_format::names;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::outbox::Item;
use super::place::{self, Known};
use crate::sys::host::Host;
use crate::sys::signals::Blocked;
use crate::sys::{file, lock};
use crate::warn;

/// How long the process that made the file gets to write its first frame.
const FIRST_FRAME: Duration = Duration::from_millis(20);

/// How much of the first notes is kept, to be sent again should the trace be removed.
const OPENING_SIZE: usize = 32 << 10;

pub enum Failure {
    System(Errno),
    Foreign,
}

impl Failure {
    /// A later try may work.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::System(Errno::MFILE | Errno::NFILE | Errno::INTR | Errno::BADF | Errno::AGAIN)
        )
    }
}

impl From<Errno> for Failure {
    fn from(error: Errno) -> Self {
        Self::System(error)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::System(error) => out.write_str(&warn::cause(*error)),
            Self::Foreign => {
                out.write_str("something that is not a trace is there, and is left as it is")
            }
        }
    }
}

#[derive(Clone)]
pub struct Output {
    pub path: Vec<u8>,
    pub known: Known,
    host_key: u64,
    part_name: String,
    /// The file that this host appends to, once that is settled.
    target: Option<Vec<u8>>,
    /// Its inode and size after the last append.
    last: Option<(u64, i64)>,
    /// The first blocks of notes that were delivered, by number; without them no reader knows who
    /// the process is.
    opening: Vec<(u32, Vec<u8>)>,
}

impl Output {
    pub fn new(path: Vec<u8>, known: Known, host: &Host) -> Self {
        let host_key = frame::host_key(&host.name, &host.boot_id);
        Self {
            path,
            known,
            host_key,
            part_name: names::part(&host.name, &host.boot_id),
            target: None,
            last: None,
            opening: Vec::new(),
        }
    }

    /// Whether the trace has heard of the process.
    pub fn has_begun(&self) -> bool {
        !self.opening.is_empty()
    }

    /// Whether this is the one host that appends to the trace's own file.
    pub fn is_first_host(&self) -> bool {
        self.target.as_ref() == Some(&self.path)
    }

    /// Appends the frames of one process. It lasts as long as the file system takes.
    pub fn post(
        &mut self,
        signals: &Blocked,
        process: ProcessId,
        items: &[Item],
    ) -> Result<(), Failure> {
        if self.known == Known::Nothing {
            (self.path, self.known) = place::resolve(&self.path);
        }
        let file = self.open(signals)?;
        let again = if self.was_replaced(&file) { self.opening.clone() } else { Vec::new() };
        let again = again.iter().map(|(number, bytes)| (Kind::Notes, *number, &bytes[..]));
        let all = again.chain(items.iter().map(|item| (item.kind, item.number, &item.payload[..])));
        let frames = all.map(|(kind, number, payload)| Frame { kind, process, number, payload });
        self.append(signals, file, &Vec::from_iter(frames))?;
        for item in items.iter().filter(|item| item.kind == Kind::Notes) {
            let kept: usize = self.opening.iter().map(|(_, bytes)| bytes.len()).sum();
            if self.opening.len() < 16 && kept < OPENING_SIZE {
                self.opening.push((item.number, item.payload.to_vec()));
            }
        }
        Ok(())
    }

    /// Opens this host's file, for one delivery.
    fn open(&mut self, signals: &Blocked) -> Result<file::Fd, Failure> {
        // The file may have been packed away or replaced since the last time.
        if let Some(target) = self.target.take()
            && let Some(file) = self.claim(signals, &target).ok().flatten()
        {
            self.target = Some(target);
            return Ok(file);
        }
        if let Some(file) = self.claim(signals, &self.path)? {
            self.target = Some(self.path.clone());
            return Ok(file);
        }
        let folder = [&self.path[..], names::PARTS_ENDING.as_bytes()].concat();
        let part = [&folder[..], b"/", self.part_name.as_bytes()].concat();
        // Only the first few of a job's ranks need trouble the metadata server with this.
        let claimed = self.claim(signals, &part).or_else(|_| {
            let _ = rustix::fs::mkdir(&folder[..], Mode::from_raw_mode(0o777));
            self.claim(signals, &part)
        });
        let file = claimed?.ok_or(Failure::Foreign)?;
        self.target = Some(part);
        Ok(file)
    }

    /// Whether the file from [`Self::open`] lacks what was appended before.
    fn was_replaced(&self, file: &file::Fd) -> bool {
        let both = self.last.zip(rustix::fs::fstat(file).ok());
        both.is_some_and(|((inode, size), now)| now.st_ino != inode || now.st_size < size)
    }

    /// Appends to the file from [`Self::open`]. `iotrace collect` renames a part before it packs
    /// it, so frames that went into a file which has lost its name are sent again.
    fn append(
        &mut self,
        signals: &Blocked,
        file: file::Fd,
        frames: &[Frame<'_>],
    ) -> Result<(), Failure> {
        append(signals, &file, frames)?;
        let status = rustix::fs::fstat(&file)?;
        self.last = Some((status.st_ino, status.st_size));
        let Some(part) = self.target.as_deref().filter(|&target| target != self.path) else {
            return Ok(());
        };
        if rustix::fs::stat(part).map(|named| named.st_ino) != Ok(status.st_ino) {
            append(signals, &self.open(signals)?, frames)?;
        }
        Ok(())
    }

    /// Opens or makes a trace file; `None` if another host appends to it.
    fn claim(&self, signals: &Blocked, path: &[u8]) -> Result<Option<file::Fd>, Failure> {
        let flags = OFlags::RDWR | OFlags::APPEND;
        let (file, made) = match file::open(path, flags, 0) {
            Err(Errno::NOENT) => {
                match file::open(path, flags | OFlags::CREATE | OFlags::EXCL, 0o666) {
                    // Made by another process just now, or a link to a file that is yet to be made.
                    Err(Errno::EXIST) => (file::open(path, flags | OFlags::CREATE, 0o666)?, false),
                    made => (made?, true),
                }
            }
            found => (found?, false),
        };
        if FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) != FileType::RegularFile {
            return Err(Failure::Foreign);
        }
        let mut first = [0; HEADER_SIZE];
        let mut read = || rustix::io::pread(&file, &mut first, 0).ok().filter(|&count| count > 0);
        if made || lock::retry(FIRST_FRAME, &mut read).is_none() {
            append(signals, &file, &[Frame::owner(self.host_key)])?;
            read();
        }
        // Comparing spares the checksum's set-up.
        if first == Frame::owner(self.host_key).header() {
            return Ok(Some(file));
        }
        let header = Header::parse(&first).ok_or(Failure::Foreign)?;
        Ok((header.kind == Some(Kind::Owner) && header.process.0 == self.host_key).then_some(file))
    }
}

/// One system call, so that the frames of two processes never interleave.
fn append(signals: &Blocked, file: &file::Fd, frames: &[Frame<'_>]) -> Result<(), Errno> {
    let size: usize = frames.iter().map(|frame| HEADER_SIZE + frame.payload.len()).sum();
    if rustix::fs::fstat(file)?.st_size as u64 + size as u64 > file::size_limit() {
        return Err(Errno::FBIG);
    }
    let headers: Vec<_> = frames.iter().map(Frame::header).collect();
    let pairs = headers.iter().zip(frames).map(|(header, frame)| [&header[..], frame.payload]);
    file::write(signals, file.as_fd(), &pairs.flatten().map(IoSlice::new).collect::<Vec<_>>())
}
