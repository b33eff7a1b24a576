//! Appends to a trace as the library does: the owner's host to the file, any other to its part.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use iotrace_format::frame::{Frame, HEADER_SIZE, Header, Kind};
use iotrace_format::names;
use rustix::fs::{AtFlags, StatxFlags};

use super::piece::parts_folder;
use super::this_host::ThisHost;

/// The key of the one host that appends to `trace`.
pub fn owner(trace: &Path) -> Option<u64> {
    let mut start = [0; HEADER_SIZE];
    File::open(trace).and_then(|mut file| file.read_exact(&mut start)).ok()?;
    let header = Header::parse(&start).filter(|header| header.kind == Some(Kind::Owner))?;
    Some(header.process.0)
}

/// Where this host appends; `None` if the trace is not there or is marked read-only.
pub fn destination(trace: &Path, host: &ThisHost) -> Option<PathBuf> {
    fs::metadata(trace).ok().filter(|status| !status.permissions().readonly())?;
    if owner(trace)? == host.key() {
        return Some(trace.to_owned());
    }
    Some(parts_folder(trace).join(names::part(&host.name, &host.boot_id)))
}

/// Appends whole frames in one write, so that no other writer's can land inside them, and waits
/// until they are safe.
pub fn append(path: &Path, host: &ThisHost, frames: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().append(true).create(true).open(path)?;
    // Collectors on two hosts take turns, where the file system has locks.
    let _ = file.lock();
    // A client of a network file system appends at the size that it remembers, unless made to ask.
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    let _ = rustix::fs::statx(&file, "", flags, StatxFlags::SIZE);
    if file.metadata()?.len() == 0 {
        file.write_all(&Frame::owner(host.key()).header())?;
    }
    if file.write(frames)? < frames.len() {
        return Err(io::ErrorKind::StorageFull.into());
    }
    file.sync_data()?;
    // A collector may have taken the file away meanwhile.
    fs::metadata(path).map(drop)
}

/// Whether the library would append to this path: nothing is there, or a trace is.
pub fn can_append(path: &Path) -> bool {
    fs::metadata(path)
        .map_or(true, |status| status.is_file() && (status.len() == 0 || owner(path).is_some()))
}
