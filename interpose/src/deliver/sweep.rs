//! Clears the spool folder as a process exits: a launcher delivers for its ranks that were killed.

use std::mem::MaybeUninit;
use std::os::fd::AsFd;

use iotrace_format::frame::{COLLECTOR, Frame, Kind};
use iotrace_format::names::{SPOOL_ENDING, pid_of_spool};
use iotrace_format::note::Note;
use iotrace_format::spool::{self, Header};
use rustix::fs::{AtFlags, FlockOperation, OFlags, RawDir};

use super::output::Output;
use crate::process::Host;
use crate::settings::Settings;
use crate::spool::folder;
use crate::sys::signals::Blocked;
use crate::sys::{self, clock, file};

/// Bounds the time that an exit can take.
const MAX_SPOOLS: usize = 4096;

/// Removes spools that an `exec` left behind. With `had_children`, it also delivers those of
/// processes that started after this one and died.
pub fn sweep(settings: &Settings, signals: &Blocked, had_children: bool) {
    for folder in
        folder::candidates(settings).iter().filter_map(|path| folder::open(path, false).ok())
    {
        for name in abandoned(&folder.fd) {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW;
            let finished = || {
                let spool = file::open_at(folder.fd.as_fd(), &name, flags, 0).ok()?;
                rustix::fs::flock(&spool, FlockOperation::NonBlockingLockExclusive).ok()?;
                let header = Header::read(&|buffer, at| file::read_at(&spool, buffer, at))?;
                let ours = had_children && is_newer(&spool, settings);
                (header.done || ours && deliver(signals, &spool, header).is_some()).then_some(())
            };
            if name.ends_with(folder::WARNED.as_bytes()) || finished().is_some() {
                let _ = rustix::fs::unlinkat(&folder.fd, &name[..], AtFlags::empty());
            }
        }
    }
}

/// Names of spools whose pid is gone or is ours. Their lock has the last word.
fn abandoned(folder: &file::Fd) -> Vec<Vec<u8>> {
    let mut buffer = vec![MaybeUninit::uninit(); 8192];
    let (mut entries, mut names) = (RawDir::new(folder, &mut buffer), Vec::new());
    for _ in 0..MAX_SPOOLS {
        let Some(Ok(entry)) = entries.next() else { break };
        let name = entry.file_name().to_bytes();
        let pid = pid_of_spool(name);
        if [SPOOL_ENDING, folder::WARNED].iter().any(|end| name.ends_with(end.as_bytes()))
            && pid.is_some_and(|pid| pid == sys::pid() || !sys::exists(pid))
        {
            names.push(name.to_vec());
        }
    }
    names
}

fn is_newer(spool: &file::Fd, settings: &Settings) -> bool {
    // File times come from a coarser clock than ours.
    let started = (settings.loaded.wall_ns / 1_000_000_000).saturating_sub(1);
    rustix::fs::fstat(spool)
        .is_ok_and(|status| status.st_nlink > 0 && status.st_mtime as u64 >= started)
}

fn deliver(signals: &Blocked, spool: &file::Fd, header: Header) -> Option<()> {
    let mut output = Output::new(header.output, &Host::current());
    let (process, mut whole) = (header.process, true);
    let mut append = |frame: Frame<'_>| {
        whole = whole
            && output.open(signals).and_then(|file| output.append(signals, file, &[frame])).is_ok();
    };
    spool::read_frames(process, &|buffer, at| file::read_at(spool, buffer, at), &mut append);
    if header.counter == clock::counter() {
        let payload = &Note::Clock(clock::reading()).encode()?;
        append(Frame { kind: Kind::Notes, process, number: COLLECTOR, payload });
    }
    whole.then_some(())
}
