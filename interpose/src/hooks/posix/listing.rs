//! Listings of folders. A listing is recorded as its `opendir`, and as each `readdir` that asked the
//! kernel for more names. So it has all its time, and none of what the program did in between.

use std::ffi::{c_char, c_int, c_void};

use iotrace_format::{Call, Event, ObjectId};
use libc::{AT_FDCWD, DIR};

use super::start_time;
use crate::files::{self, descriptors, folders, links};
use crate::hooks::sanitizers::disguised;
use crate::hooks::{checked_path, error_of, path_after, text};
use crate::sys::table::Table;
use crate::sys::{self, clock};
use crate::{process, record};

type Path = *const c_char;
type Any = *mut c_void;

const FTW_CHDIR: c_int = 4;

hooks! {
    opendir (path: Path) -> *mut DIR = |call| open(path, call);
    fdopendir (fd: c_int) -> *mut DIR = |call| watched(call(), ObjectId::NONE);
    readdir | readdir64 (folder: *mut DIR) -> Any = |call| read(folder, call);
    closedir (folder: *mut DIR) -> c_int = |call| close(folder, call);
    scandir | scandir64 (path: Path, to: Any, keep: Any, order: Any) -> c_int = |call| scan(AT_FDCWD, path, call);
    scandirat | scandirat64 (at: c_int, path: Path, to: Any, keep: Any, order: Any) -> c_int = |call| scan(at, path, call);

    // These may change the working directory at each step.
    nftw | nftw64 (path: Path, visit: Any, most: c_int, flags: c_int) -> c_int
        = |call| { (flags & FTW_CHDIR != 0).then(folders::distrust_working_directory); call() };
    fts_open | fts64_open (paths: Any, options: c_int, order: Any) -> Any
        = |call| { folders::distrust_working_directory(); call() };
}

#[derive(Clone, Copy)]
struct Listing {
    /// `NONE` until it has an id, which is one of the session at that address.
    folder: ObjectId,
    session: usize,
    /// The last name that was handed out, [`disguised`]; zero for none.
    last: usize,
}

static LISTINGS: Table<Listing, 512> = Table::new();

fn session() -> usize {
    process::session().map_or(0, |session| std::ptr::from_ref(session).addr())
}

fn listed(start: u64, error: u32) -> Event {
    Event { error, ..Event::new(Call::ListDirectory, ObjectId::NONE, start, clock::now()) }
}

fn watched(stream: *mut DIR, folder: ObjectId) -> *mut DIR {
    if !stream.is_null() && files::watches_paths() {
        LISTINGS.insert(disguised(stream), Listing { folder, session: session(), last: 0 });
    }
    stream
}

unsafe fn open(path: Path, call: impl FnOnce() -> *mut DIR) -> *mut DIR {
    let start = start_time();
    let stream = call();
    let event = listed(start, if stream.is_null() { sys::errno() as u32 } else { 0 });
    if !stream.is_null() {
        // SAFETY: libc has just opened it.
        descriptors::forget(unsafe { libc::dirfd(stream) });
    }
    // SAFETY: the program's path.
    let path = unsafe { path_after(event.error, path) };
    let folder = files::record_named(AT_FDCWD, path, !stream.is_null(), event);
    folder.map_or(stream, |folder| watched(stream, folder))
}

unsafe fn read(stream: *mut DIR, call: impl FnOnce() -> Any) -> Any {
    let key = disguised(stream);
    let Some(listing) = (!LISTINGS.is_empty()).then(|| LISTINGS.get(key)).flatten() else {
        return call();
    };
    let (errno, start) = (sys::errno(), clock::now());
    let name = call();
    let entry = name.cast::<libc::dirent>();
    // SAFETY: libc has just returned the entry, which ends with its name.
    unsafe {
        if !entry.is_null() && (*entry).d_type == libc::DT_LNK {
            links::seen(text((&raw const (*entry).d_name).cast()));
        }
    }
    // libc hands out names from a buffer, and goes back to its start when it has refilled it.
    if disguised(name) < listing.last {
        LISTINGS.update(key, |listing| listing.last = disguised(name));
        return name;
    }
    let failed = name.is_null() && sys::errno() != errno;
    let event = listed(start, if failed { sys::errno() as u32 } else { 0 });
    let folder = if listing.folder != ObjectId::NONE && listing.session == session() {
        record::leaf(Event { object: listing.folder, ..event });
        Some(listing.folder)
    } else {
        // SAFETY: the program passes an open folder.
        files::record_named(unsafe { libc::dirfd(stream) }, b".", false, event)
    };
    let last = if name.is_null() { 0 } else { disguised(name) };
    match folder {
        Some(folder) => _ = LISTINGS.insert(key, Listing { folder, session: session(), last }),
        None => _ = LISTINGS.take(key),
    }
    name
}

unsafe fn close(stream: *mut DIR, call: impl FnOnce() -> c_int) -> c_int {
    if !stream.is_null() {
        LISTINGS.take(disguised(stream));
        // SAFETY: the program passes an open folder.
        descriptors::forget(unsafe { libc::dirfd(stream) });
    }
    call()
}

/// The program's own functions run inside, and may make calls of their own.
unsafe fn scan(at: c_int, path: Path, call: impl FnOnce() -> c_int) -> c_int {
    let known = process::session().and_then(|_| files::by_name_at(at, checked_path(path), true));
    let entered = known.map(|folder| record::enter(Call::ListDirectory, folder, 0));
    let start = start_time();
    let result = call();
    let error = error_of(result);
    if let Some(entered) = entered {
        let event = Event { error, ..entered.until_now() };
        entered.leave(event);
    } else {
        // SAFETY: the program's path.
        files::record_named(at, unsafe { path_after(error, path) }, true, listed(start, error));
    }
    result
}
