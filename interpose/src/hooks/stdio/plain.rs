//! Opening, closing and flushing streams, and their unformatted reads and writes.

use std::convert::identity;
use std::ffi::{c_char, c_int, c_long, c_void};

use iotrace_format::note::Unseen;
use iotrace_format::{Call, Event, ObjectId};

use super::counting::{on_byte, on_items};
use super::place::Place;
use super::stream::{self, File, Stream};
use super::{on_stream, state, stdin, stdout};
use crate::files::buffered::Counts;
use crate::files::{self, Opening, cursor, descriptors};
use crate::hooks::posix::start_time;
use crate::hooks::{access, error_of, path_after, text};
use crate::record;
use crate::sys::{self, clock};

type Text = *const c_char;
type Line = *mut c_char;
type Any = *mut c_void;
type S = *mut File;

hooks! {
    fopen | fopen64 (path: Text, mode: Text) -> S = |call| open(path, mode, call);
    freopen | freopen64 (path: Text, mode: Text, file: S) -> S = |call| { forget(file); open(path, mode, call) };
    tmpfile | tmpfile64 () -> S = |call| open(std::ptr::null(), std::ptr::null(), call);
    fdopen (fd: c_int, mode: Text) -> S = |call| adopt(fd, mode, call);
    fclose (file: S) -> c_int = |call| close(file, call);
    pclose (file: S) -> c_int = |call| { forget(file); crate::hooks::children::unnamed(call) };
    fflush | fflush_unlocked (file: S) -> c_int = |call| flush(file, call);
    fseek | fseeko | fseeko64 (file: S, by: c_long, whence: c_int) -> c_int = |call| on_stream(Call::Fseek, file, call, |result| (0, result == 0));
    fsetpos | fsetpos64 (file: S, to: Any) -> c_int = |call| on_stream(Call::Fseek, file, call, |result| (0, result == 0));
    rewind (file: S) -> () = |call| on_stream(Call::Fseek, file, call, |()| (0, true));

    fwrite | fwrite_unlocked (from: Any, size: usize, count: usize, file: S) -> usize
        = |_, real| on_items(Call::Fwrite, (size, count, file), move |size, count, file| real(from, size, count, file), identity);
    fputs | fputs_unlocked (line: Text, file: S) -> c_int = |call| on_stream(Call::Fputs, file, call, |result| all_or_none(result, text(line).len()));
    puts (line: Text) -> c_int = |call| on_stream(Call::Fputs, stdout, call, |result| all_or_none(result, text(line).len() + 1));
    fputc | putc | _IO_putc | fputc_unlocked | putc_unlocked (byte: c_int, file: S) -> c_int = |call| on_byte(Call::Fputc, file, call);
    putchar | putchar_unlocked (byte: c_int) -> c_int = |call| on_byte(Call::Fputc, stdout, call);
    putw (word: c_int, file: S) -> c_int = |call| on_stream(Call::Fwrite, file, call, |result| all_or_none(result, 4));

    fread | fread_unlocked (to: Any, size: usize, count: usize, file: S) -> usize
        = |_, real| on_items(Call::Fread, (size, count, file), move |size, count, file| real(to, size, count, file), identity);
    __fread_chk | __fread_unlocked_chk (to: Any, room: usize, size: usize, count: usize, file: S) -> usize
        = |_, real| on_items(Call::Fread, (size, count, file), move |size, count, file| real(to, room, size, count, file), identity);
    fgets | fgets_unlocked (to: Line, size: c_int, file: S) -> Line = |call| on_stream(Call::Fgets, file, call, |line| (text(line).len(), !line.is_null()));
    __fgets_chk | __fgets_unlocked_chk (to: Line, room: usize, size: c_int, file: S) -> Line
        = |call| on_stream(Call::Fgets, file, call, |line| (text(line).len(), !line.is_null()));
    fgetc | getc | _IO_getc | fgetc_unlocked | getc_unlocked (file: S) -> c_int = |call| on_byte(Call::Fgetc, file, call);
    getchar | getchar_unlocked () -> c_int = |call| on_byte(Call::Fgetc, stdin, call);
    getline (to: Any, room: Any, file: S) -> isize = |call| on_stream(Call::Getline, file, call, line_length);
    getdelim | __getdelim (to: Any, room: Any, end: c_int, file: S) -> isize = |call| on_stream(Call::Getline, file, call, line_length);
    ungetc (byte: c_int, file: S) -> c_int = |call| returned(file, call());

    __overflow (file: S, byte: c_int) -> c_int = |call| { inlined(file); call() };
    __uflow (file: S) -> c_int = |call| { inlined(file); call() };
}

#[inline(always)]
fn all_or_none(result: c_int, bytes: usize) -> (usize, bool) {
    if result < 0 { (0, false) } else { (bytes, true) }
}

#[inline(always)]
fn line_length(result: isize) -> (usize, bool) {
    (result.max(0) as usize, result >= 0)
}

unsafe fn open(path: Text, mode: Text, call: impl FnOnce() -> S) -> S {
    let start = start_time();
    let file = call();
    let event = Event::new(Call::Fopen, ObjectId::NONE, start, clock::now());
    // SAFETY: libc has just returned the stream.
    if let Some(fd) = unsafe { stream::descriptor(file) } {
        state::begin(fd);
        // SAFETY: libc has read both.
        let (path, mode) = unsafe { (text(path), text(mode)) };
        let flags = match mode.first() {
            Some(b'w') => libc::O_TRUNC,
            Some(b'a') => libc::O_APPEND,
            _ => 0,
        };
        let opening = Opening { directory: libc::AT_FDCWD, path, flags };
        if let Some(open) = descriptors::opened(fd, opening) {
            let offset = if flags == libc::O_TRUNC { 0 } else { Event::NO_OFFSET };
            record::looked_up_leaf(Event {
                object: open.file(),
                offset,
                aux: files::usage::of_open(flags),
                ..event
            });
        }
        access::opened(fd, path);
    } else {
        let error = sys::errno() as u32;
        // SAFETY: the program's path.
        let path = unsafe { path_after(error, path) };
        files::record_named(
            libc::AT_FDCWD,
            path,
            error != libc::ENOENT as u32,
            Event { error, ..event },
        );
    }
    file
}

/// Like `dup`, this is no open.
unsafe fn adopt(fd: c_int, mode: Text, call: impl FnOnce() -> S) -> S {
    // SAFETY: libc is about to read the mode. For `a` it sets `O_APPEND` unseen.
    if unsafe { text(mode) }.starts_with(b"a") {
        cursor::lose(fd);
    }
    state::begin(fd);
    call()
}

unsafe fn forget(file: S) {
    // SAFETY: the program passes an open stream.
    unsafe { stream::descriptor(file) }.into_iter().for_each(descriptors::forget);
}

unsafe fn close(file: S, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the program passes an open stream.
    let Some(fd) = (unsafe { stream::descriptor(file) }) else { return call() };
    // SAFETY: as above. A stream that was never used is not worth looking up.
    let stream = descriptors::known(fd).and_then(|_| unsafe { Stream::traced(file) });
    descriptors::closing(fd as u32, fd as u32);
    flushing(Call::Fclose, stream, call)
}

unsafe fn flush(file: S, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the program passes null or an open stream.
    let stream = unsafe {
        stream::descriptor(file).and_then(descriptors::known).and_then(|_| Stream::traced(file))
    };
    if file.is_null() {
        descriptors::in_use().filter(|&fd| state::has_user(fd)).for_each(cursor::lose);
    }
    let place = stream.map(Place::of);
    let result = flushing(Call::Fflush, stream, call);
    place.inspect(|place| _ = place.moved(0, result == 0));
    result
}

fn flushing(kind: Call, stream: Option<Stream>, call: impl FnOnce() -> c_int) -> c_int {
    let Some(stream) = stream else { return call() };
    state::forget_position(stream.fd);
    let (bytes, start) = (stream.unflushed(), clock::now());
    let result = call();
    let event = Event::new(kind, stream.open.file(), start, clock::now());
    Counts::of(stream.fd).filter(|it| it.are_kept_for(stream.fd)).inspect(|it| it.record(start));
    record::leaf(Event { bytes, error: error_of(result), ..event });
    result
}

/// Inlined `putc_unlocked` and `getc_unlocked` call libc only when the buffer runs out.
unsafe fn inlined(file: S) {
    // SAFETY: the program passes an open stream.
    if let Some(stream) = unsafe { Stream::traced(file) } {
        cursor::lose(stream.fd);
        state::forget_position(stream.fd);
        crate::process::unseen(Unseen::InlineStdio(stream.open.file()));
    }
}

/// C++ reads `std::cin` by peeking at each byte this way.
unsafe fn returned(file: S, result: c_int) -> c_int {
    // SAFETY: the program passes an open stream.
    if let Some(fd) = unsafe { stream::descriptor(file) }.filter(|_| result >= 0)
        && !descriptors::is_ignored(fd)
    {
        state::return_byte(fd);
    }
    result
}
