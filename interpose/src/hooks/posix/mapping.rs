//! Mappings of files.

use std::ffi::{c_int, c_void};

use iotrace_format::{Call, Event};
use rustix::mm::{MapFlags, ProtFlags};

use super::metadata::with_range;
use super::on_descriptor;
use crate::hooks::{access, error_of, load};
use crate::record::profile::{self, mappings};
use crate::record::{self, thread};
use crate::{files, process, sys};

type Any = *mut c_void;

// An allocator maps memory before our constructor has run, and looking for the real function then
// could call that allocator.
hooks! {
    mmap | mmap64 (address: Any, length: usize, protection: c_int, flags: c_int, fd: c_int, at: i64) -> Any = |call| {
        if !load::is_done() {
            return map_directly(address, length, protection, flags, fd, at);
        }
        map(length, [protection, flags], fd, at, || call().expose_provenance() as i64) as Any
    };
    munmap (address: Any, length: usize) -> c_int = |call| {
        if !load::is_done() {
            return with_errno(rustix::mm::munmap(address, length).map(|()| 0), -1);
        }
        unmap(address.addr(), length, call)
    };
    msync (address: Any, length: usize, flags: c_int) -> c_int = |call| sync(address.addr(), length, flags, call);
}

fn with_errno<R>(result: rustix::io::Result<R>, failure: R) -> R {
    result.inspect_err(|error| sys::set_errno(error.raw_os_error())).unwrap_or(failure)
}

unsafe fn map_directly(
    address: Any,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    at: i64,
) -> Any {
    let fd = sys::file::borrow(fd).filter(|_| flags & libc::MAP_ANONYMOUS == 0);
    let protection = ProtFlags::from_bits_retain(protection as u32);
    let flags = MapFlags::from_bits_retain(flags as u32);
    // SAFETY: the program's own arguments.
    let mapped = unsafe {
        match fd {
            Some(fd) => rustix::mm::mmap(address, length, protection, flags, fd, at as u64),
            None => rustix::mm::mmap_anonymous(address, length, protection, flags),
        }
    };
    with_errno(mapped, libc::MAP_FAILED)
}

pub fn map(
    length: usize,
    [protection, flags]: [c_int; 2],
    fd: c_int,
    at: i64,
    call: impl FnOnce() -> i64,
) -> i64 {
    // Open MPI takes over libc's `mmap`, and comes back to us by way of `syscall`.
    let is_mapping = &thread::current().is_mapping;
    if flags & libc::MAP_ANONYMOUS != 0 || is_mapping.replace(true) {
        return call();
    }
    let address = on_descriptor(Call::Mmap, fd, call, |address, event: Event| {
        if event.error == 0 {
            files::usage::note_mapped(event.object, protection, flags);
            let range = address as usize..address as usize + length;
            mappings::add(range, event.object, sys::usage::dirtied());
        }
        with_range(event, at, length as i64)
    });
    if address != -1 {
        access::mapped(fd, address as usize..address as usize + length);
    }
    is_mapping.set(false);
    address
}

pub fn unmap(address: usize, length: usize, call: impl FnOnce() -> c_int) -> c_int {
    profile::before_unmapping(address..address.saturating_add(length));
    call()
}

/// Without `MS_SYNC` Linux writes nothing, and programs call it so to ask whether memory is mapped.
pub fn sync(address: usize, length: usize, flags: c_int, call: impl FnOnce() -> c_int) -> c_int {
    let is_wanted = flags & libc::MS_SYNC != 0
        && mappings::may_hold_file(&(address..address.saturating_add(length)));
    let find = || mappings::before_sync(process::start()?, address, length as u64);
    let Some((file, bytes)) = is_wanted.then(|| sys::keeping_errno(find)).flatten() else {
        return call();
    };
    let entered = record::enter(Call::Msync, file, 0);
    let result = call();
    let event = Event { bytes, error: error_of(result), ..entered.until_now() };
    entered.leave(event);
    result
}
