//! Appends frames to the trace. One host appends to the file itself, and each other host to its
//! own part beside it, because appends from two hosts are unsafe on NFS and slow on Lustre.

use std::io::IoSlice;
use std::os::fd::AsFd;
use std::time::Duration;

use iotrace_format::frame::{self, Frame, HEADER_SIZE, Header, Kind};
use iotrace_format::{file_system, names};
use rustix::fs::{Access, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::letter::{Extent, Letter};
use super::place::{self, Known};
use crate::sys::clock::Stopwatch;
use crate::sys::host::Host;
use crate::sys::signals::Blocked;
use crate::sys::{file, lock};
use crate::warn;

/// How long the process that made the file gets to write its first frame.
const FIRST_FRAME: Duration = Duration::from_millis(20);

const APPENDING: OFlags = OFlags::RDWR.union(OFlags::APPEND);

pub enum Failure {
    System(Errno),
    Foreign,
}

impl Failure {
    /// A later try may work.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::System(
                Errno::MFILE
                    | Errno::NFILE
                    | Errno::INTR
                    | Errno::BADF
                    | Errno::AGAIN
                    | Errno::STALE
            )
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

/// What came of an append.
pub struct Receipt {
    pub result: Result<Extent, Failure>,
    /// This is the one host that appends to the trace's own file.
    pub is_first_host: bool,
    pub took: Duration,
}

#[derive(Clone)]
pub struct Output {
    pub path: Vec<u8>,
    pub known: Known,
    host_key: u64,
    part_name: String,
    /// The file that this host appends to, once that is settled.
    target: Option<Vec<u8>>,
}

impl Output {
    pub fn new(path: Vec<u8>, known: Known, host: &Host) -> Self {
        let host_key = frame::host_key(&host.name, &host.boot_id);
        let part_name = names::part(&host.name, &host.boot_id);
        Self { path, known, host_key, part_name, target: None }
    }

    /// It lasts as long as the file system takes.
    pub fn post(&mut self, signals: &Blocked, letters: &[&Letter]) -> Receipt {
        let start = Stopwatch::start();
        if self.known == Known::Nothing {
            (self.path, self.known) = place::resolve(&self.path);
        }
        let mut result = self.append(signals, letters);
        // `iotrace collect` renames a part before it packs it, and may have missed these frames.
        if result.as_ref().is_ok_and(|&extent| self.part_was_taken(extent)) {
            result = self.append(signals, letters);
        }
        let is_first_host = self.target.as_ref() == Some(&self.path);
        Receipt { result, is_first_host, took: start.elapsed() }
    }

    fn append(&mut self, signals: &Blocked, letters: &[&Letter]) -> Result<Extent, Failure> {
        let file = self.open(signals)?;
        let before = extent(&file)?;
        let parts = Vec::from_iter(letters.iter().flat_map(|letter| letter.parts(before)));
        append(signals, &file, before.size, &parts)?;
        Ok(extent(&file)?)
    }

    fn part_was_taken(&self, written: Extent) -> bool {
        let part = self.target.as_deref().filter(|&target| target != self.path);
        part.is_some_and(|part| rustix::fs::stat(part).map(|it| it.st_ino) != Ok(written.inode))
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

    /// Opens or makes a trace file; `None` if another host appends to it, or may be about to.
    fn claim(&self, signals: &Blocked, path: &[u8]) -> Result<Option<file::Fd>, Failure> {
        let owner = Frame::owner(self.host_key).header();
        // Asked without a descriptor: an open that hangs keeps a number from the program.
        if rustix::fs::access(path, Access::EXISTS) == Err(Errno::NOENT) {
            match file::open(path, APPENDING | OFlags::CREATE | OFlags::EXCL, 0o666) {
                Err(Errno::EXIST) => {}
                made => append(signals, &made?, 0, &[&owner])?,
            }
        }
        // Only a new open shows what another host has written.
        let is_settled = |found: &Result<(_, Option<_>), _>| !matches!(found, Ok((_, None)));
        let found = lock::retry(FIRST_FRAME, || Some(open_trace(path)).filter(is_settled));
        let (file, mut first) = found.unwrap_or_else(|| open_trace(path))?;
        // On a shared file system, an append to what looks empty here may overwrite another host's.
        if first.is_none() && (path != self.path || is_local(&file)) {
            append(signals, &file, 0, &[&owner])?;
            first = first_header(&file)?;
        }
        // Comparing spares the checksum's set-up.
        let Some(other) = first.filter(|&first| first != owner) else {
            return Ok(first.and(Some(file)));
        };
        let header = Header::parse(&other).ok_or(Failure::Foreign)?;
        Ok((header.kind == Some(Kind::Owner) && header.process.0 == self.host_key).then_some(file))
    }
}

type FirstHeader = Option<[u8; HEADER_SIZE]>;

fn open_trace(path: &[u8]) -> Result<(file::Fd, FirstHeader), Failure> {
    let file = match file::open(path, APPENDING, 0) {
        // A link to a file that is yet to be made, or a name that this host remembers as missing.
        Err(Errno::NOENT) => file::open(path, APPENDING | OFlags::CREATE, 0o666)?,
        found => found?,
    };
    if FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) != FileType::RegularFile {
        return Err(Failure::Foreign);
    }
    Ok(first_header(&file).map(|first| (file, first))?)
}

/// `None` if the file is empty.
fn first_header(file: &file::Fd) -> Result<FirstHeader, Errno> {
    let mut first = [0; HEADER_SIZE];
    Ok((rustix::io::pread(file, &mut first, 0)? > 0).then_some(first))
}

fn is_local(file: &file::Fd) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| file_system::is_local(system.f_type as u64))
}

fn extent(file: &file::Fd) -> Result<Extent, Errno> {
    rustix::fs::fstat(file).map(|it| Extent { inode: it.st_ino, size: it.st_size as u64 })
}

/// One system call, so that the frames of two processes never interleave.
fn append(signals: &Blocked, file: &file::Fd, size: u64, parts: &[&[u8]]) -> Result<(), Errno> {
    if size + parts.iter().map(|part| part.len() as u64).sum::<u64>() > file::size_limit() {
        return Err(Errno::FBIG);
    }
    file::write(signals, file.as_fd(), &Vec::from_iter(parts.iter().map(|part| IoSlice::new(part))))
}
