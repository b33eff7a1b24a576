//! Hands a process's letters to the *relay*, which `iotrace run` keeps beside the job to append them.
//!
//! A thread that a file system holds can keep its process from ending. With a relay, no process of
//! the job touches the trace's file system at all.
//!
//! ```text
//! process   puts the letter behind the end of its spool, and the spool's name into a named pipe
//! relay     reads the letter and appends it; puts the receipt in its place
//! process   sees that by the spool's size
//! ```
//!
//! The calls stay in their slots until the receipt has come, so a relay that dies loses nothing.

use std::io::IoSlice;
use std::os::fd::AsFd;
use std::time::Duration;

use iotrace_format::{names, spool};
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::letter::{Extent, Letter};
use super::output::{Failure, Receipt};
use super::sweep::Duty;
use crate::settings::Settings;
use crate::spool::{folder, leaves_room};
use crate::sys::clock::{self, Stopwatch};
use crate::sys::environment::number;
use crate::sys::signals::Blocked;
use crate::sys::{file, lock, paths};

/// Where a letter or a receipt begins in a spool's file.
const TAIL: usize = spool::SIZE;
/// A letter begins with its `last` and the length of its opening. It is never as long as a receipt.
const LETTER_WORDS: usize = 3;
const RECEIPT_WORDS: usize = 5;
/// In a receipt, in the place of an `errno`.
const FOREIGN: u64 = u64::MAX;
const STUCK: Duration = Duration::from_secs(2);

/// A line in the pipe.
pub enum Request<'a> {
    Post { spool: &'a [u8] },
    Sweep(Duty),
}

impl<'a> Request<'a> {
    /// An empty line asks for a sweep, and a pid for that of [`Duty::Reader`].
    pub fn parse(line: &'a [u8]) -> Self {
        match number(line) {
            Some(pid) => Self::Sweep(Duty::Reader(pid)),
            None if line.is_empty() => Self::Sweep(Duty::Start),
            None => Self::Post { spool: line },
        }
    }
}

/// The pipe's name in the spool folder. A process that is given another trace finds no relay.
pub fn pipe_name(settings: &Settings) -> Option<Vec<u8>> {
    let name = settings.relay.as_deref().filter(|name| !name.contains(&b'/'))?;
    Some(
        [names::spool_prefix(&settings.output).as_bytes(), name, folder::RELAY.as_bytes()].concat(),
    )
}

pub struct Relay {
    pipe: Vec<u8>,
}

/// A letter that the relay has been told of.
pub struct Handed {
    spool: Vec<u8>,
    pipe: Vec<u8>,
    /// Since the handing over, or since the relay began the work that it is still at.
    pub started: Stopwatch,
}

/// It fails unless the relay is alive on this host.
pub fn open(pipe: &[u8]) -> Result<file::Fd> {
    file::open(pipe, OFlags::WRONLY | OFlags::NOFOLLOW, 0)
}

/// The kernel keeps so short a write in one piece.
fn ask(signals: &Blocked, pipe: &file::Fd, line: &[u8]) -> Result<()> {
    file::write(signals, pipe.as_fd(), &[IoSlice::new(&[line, b"\n"].concat())])
}

impl Relay {
    pub fn find(settings: &Settings) -> Option<Self> {
        let name = pipe_name(settings)?;
        let folders = folder::candidates(settings).into_iter();
        let pipes = folders
            .filter_map(|it| Some(paths::joined(&folder::open(&it, false).ok()?.path, &name)));
        pipes.map(|pipe| Self { pipe }).find(|relay| open(&relay.pipe).is_ok())
    }

    pub fn folder(&self) -> &[u8] {
        let folder = paths::split_name(&self.pipe).0;
        folder.strip_suffix(b"/").unwrap_or(folder)
    }

    /// Whether it has been at one piece of work for long, and so sweeps nothing.
    pub fn is_stuck(&self) -> bool {
        open(&self.pipe).is_ok_and(|pipe| busy_for(&pipe) > STUCK)
    }

    /// `iotrace run` sees to the children that are left at the end.
    pub fn ask_to_sweep(&self, signals: &Blocked, duty: Duty) {
        let line = if let Duty::Reader(pid) = duty { pid.to_string() } else { String::new() };
        let _ = open(&self.pipe).and_then(|pipe| ask(signals, &pipe, line.as_bytes()));
    }

    /// Fails with `EAGAIN` if the relay is alive, and too far behind.
    pub fn hand(&self, signals: &Blocked, spool: &[u8], letter: &Letter) -> Result<Handed> {
        let (folder, name) = paths::split_name(spool);
        if folder != paths::split_name(&self.pipe).0 {
            return Err(Errno::XDEV);
        }
        let pipe = open(&self.pipe)?;
        let started = Stopwatch::start().earlier_by(busy_for(&pipe));
        let tail = file::open(spool, OFlags::WRONLY | OFlags::APPEND, 0)?;
        if !leaves_room(&rustix::fs::fstatfs(&tail)?, letter.pieces.iter().map(|it| it.len()).sum())
        {
            return Err(Errno::NOSPC);
        }
        let head = bytes_of([letter.last.inode, letter.last.size, letter.opening.len() as u64]);
        let parts = [&head, &letter.opening].map(Vec::as_slice).into_iter();
        let parts = parts.chain(letter.pieces.iter().map(|piece| &**piece)).map(IoSlice::new);
        let clear = || rustix::fs::ftruncate(&tail, TAIL as u64);
        clear()?;
        let written = file::write(signals, tail.as_fd(), &Vec::from_iter(parts));
        written.and_then(|()| ask(signals, &pipe, name)).inspect_err(|_| _ = clear())?;
        Ok(Handed { spool: spool.to_vec(), pipe: self.pipe.clone(), started })
    }
}

/// The pipe's time of access is when the relay began its work in hand, or else zero. So the
/// commands of a script do not each wait for a relay that is stuck.
fn busy_for(pipe: &file::Fd) -> Duration {
    let status = rustix::fs::fstat(pipe).ok().filter(|status| status.st_atime > 0);
    let since = status.map(|it| Duration::new(it.st_atime as u64, it.st_atime_nsec as u32));
    since.map_or(Duration::ZERO, |since| {
        Duration::from_nanos(clock::wall_ns()).saturating_sub(since)
    })
}

impl Handed {
    /// Waits for at most `limit`, and says whether the receipt has come, or never will.
    pub fn wait(&self, limit: Duration) -> bool {
        let size = || rustix::fs::stat(&self.spool[..]).map(|status| status.st_size as usize);
        let is_over = || !size().is_ok_and(|size| size != TAIL + 8 * RECEIPT_WORDS);
        lock::retry(limit, || is_over().then_some(())).is_some()
            || matches!(open(&self.pipe), Err(Errno::NOENT | Errno::NXIO))
    }

    pub fn receipt(&self) -> Option<Receipt> {
        let tail = tail_of(&file::open(&self.spool, OFlags::RDONLY, 0).ok()?)?;
        let ([error, inode, size, is_first_host, took], []) = words_of::<RECEIPT_WORDS>(&tail)?
        else {
            return None;
        };
        let result = match error {
            0 => Ok(Extent { inode, size }),
            FOREIGN => Err(Failure::Foreign),
            error => Err(Errno::from_raw_os_error(error as i32).into()),
        };
        Some(Receipt {
            result,
            is_first_host: is_first_host != 0,
            took: Duration::from_nanos(took),
        })
    }
}

/// For the relay.
pub fn read_letter(spool: &file::Fd) -> Option<Letter> {
    let tail = tail_of(spool)?;
    let ([inode, size, opening], rest) = words_of::<LETTER_WORDS>(&tail)?;
    let (opening, frames) = rest.split_at_checked(opening as usize)?;
    let pieces = vec![frames.to_vec().into()];
    Some(Letter { last: Extent { inode, size }, opening: opening.to_vec(), pieces })
}

/// For the relay.
pub fn write_receipt(spool: &file::Fd, receipt: &Receipt) -> Result<()> {
    let (error, Extent { inode, size }) = match receipt.result {
        Ok(extent) => (0, extent),
        Err(Failure::Foreign) => (FOREIGN, Extent::default()),
        Err(Failure::System(error)) => (error.raw_os_error() as u64, Extent::default()),
    };
    let bytes = bytes_of([
        error,
        inode,
        size,
        receipt.is_first_host.into(),
        receipt.took.as_nanos() as u64,
    ]);
    rustix::io::pwrite(spool, &bytes, TAIL as u64)?;
    rustix::fs::ftruncate(spool, (TAIL + bytes.len()) as u64)
}

fn tail_of(spool: &file::Fd) -> Option<Vec<u8>> {
    let mut tail = vec![0; (rustix::fs::fstat(spool).ok()?.st_size as usize).checked_sub(TAIL)?];
    file::read_at(spool, &mut tail, TAIL).then_some(tail)
}

fn bytes_of<const N: usize>(words: [u64; N]) -> Vec<u8> {
    words.map(u64::to_le_bytes).concat()
}

/// The first words, and the rest.
fn words_of<const N: usize>(bytes: &[u8]) -> Option<([u64; N], &[u8])> {
    Some((bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes), bytes.get(8 * N..)?))
}
