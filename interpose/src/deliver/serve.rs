//! The work of the [relay](super::relay), a process that `iotrace run` starts with this library in it.
//!
//! It writes one byte to its output once it listens, and ends when its input does. It ends at once if
//! the job may need its place under a limit on processes.

use std::collections::BTreeSet;
use std::io::IoSlice;
use std::os::fd::AsFd;

use iotrace_format::names;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use super::output::Output;
use super::place::Known;
use super::relay::{self, Request};
use super::sweep::sweep;
use crate::settings::Settings;
use crate::spool::folder;
use crate::sys::host::Host;
use crate::sys::signals::Blocked;
use crate::sys::{file, paths, spare_thread};

/// How many letters share one append. Each is read into memory.
const TOGETHER: usize = 32;

pub fn serve(settings: &Settings, signals: &Blocked) -> Option<()> {
    spare_thread::has_room().then_some(())?;
    let folder = folder::usable(settings)?.path;
    let path = paths::joined(&folder, &relay::pipe_name(settings)?);
    let private = Mode::RUSR | Mode::WUSR;
    rustix::fs::mknodat(rustix::fs::CWD, &path[..], FileType::Fifo, private, 0).ok()?;
    let (pipe, input) = (file::open(&path, OFlags::RDWR, 0).ok()?, file::borrow(0)?);
    let trace = names::fill_placeholders(&settings.output, b"", b"");
    let mut output = Output::new(trace, Known::Nothing, &Host::current());
    set_busy(&pipe, false);
    let _ = file::write(signals, file::borrow(1)?, &[IoSlice::new(b"\n")]);
    loop {
        let mut awaited =
            [input, pipe.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut awaited, None);
        let is_last = !awaited[0].revents().is_empty();
        if is_last {
            let _ = rustix::fs::unlink(&path[..]);
        }
        let lines = file::read_on(&pipe, usize::MAX);
        set_busy(&pipe, true);
        let lines =
            lines.strip_suffix(b"\n").into_iter().flat_map(|it| it.split(|&it| it == b'\n'));
        let (mut spools, mut duties) = (Vec::new(), BTreeSet::new());
        for request in lines.map(Request::parse) {
            match request {
                Request::Post { spool } => spools.push(paths::joined(&folder, spool)),
                Request::Sweep(duty) => _ = duties.insert(duty),
            }
        }
        spools.chunks(TOGETHER).for_each(|spools| post(&mut output, signals, spools));
        duties.into_iter().for_each(|duty| _ = sweep(settings, signals, duty));
        set_busy(&pipe, false);
        if is_last {
            return Some(());
        }
    }
}

fn post(output: &mut Output, signals: &Blocked, spools: &[Vec<u8>]) {
    let open = |path: &Vec<u8>| file::open(path, OFlags::RDWR | OFlags::NOFOLLOW, 0).ok();
    let read = |path| Some((relay::read_letter(&open(path)?)?, path));
    let (letters, spools): (Vec<_>, Vec<_>) = spools.iter().filter_map(read).unzip();
    if !letters.is_empty() {
        let receipt = output.post(signals, &Vec::from_iter(&letters));
        spools
            .into_iter()
            .filter_map(open)
            .for_each(|spool| _ = relay::write_receipt(&spool, &receipt));
    }
}

fn set_busy(pipe: &file::Fd, is_busy: bool) {
    let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    let last_access = time(if is_busy { UTIME_NOW } else { 0 });
    let _ = rustix::fs::futimens(
        pipe,
        &Timestamps { last_access, last_modification: time(UTIME_OMIT) },
    );
}
