//! The `printf` and `scanf` families. A variadic one calls the hook of its `va_list` twin.

use std::ffi::{c_char, c_int};

use iotrace_format::{Call, Event};

use super::stream::{File, Stream};
use super::{counted, on_stream, state, stdin, stdout};
use crate::files::{cursor, descriptors};
use crate::hooks::error_of;
use crate::record;
use crate::sys::arch::VaList;
use crate::sys::clock;

type Text = *const c_char;
type List = *mut VaList;
type S = *mut File;

hooks! {
    vfprintf (file: S, format: Text, list: List) -> c_int = |call| on_stream(Call::Fprintf, file, call, counted);
    __vfprintf_chk (file: S, level: c_int, format: Text, list: List) -> c_int = |call| on_stream(Call::Fprintf, file, call, counted);
    vprintf (format: Text, list: List) -> c_int = |call| on_stream(Call::Fprintf, stdout, call, counted);
    __vprintf_chk (level: c_int, format: Text, list: List) -> c_int = |call| on_stream(Call::Fprintf, stdout, call, counted);
    vdprintf (fd: c_int, format: Text, list: List) -> c_int = |call| print_to_descriptor(fd, call);
    __vdprintf_chk (fd: c_int, level: c_int, format: Text, list: List) -> c_int = |call| print_to_descriptor(fd, call);
    vfscanf | __isoc99_vfscanf | __isoc23_vfscanf (file: S, format: Text, list: List) -> c_int = |call| scan(file, call);
    vscanf | __isoc99_vscanf | __isoc23_vscanf (format: Text, list: List) -> c_int = |call| scan(stdin, call);
}

// These names bind to the hooks above, or to those of a library that was preloaded before ours.
unsafe extern "C-unwind" {
    fn vfprintf(file: S, format: Text, list: List) -> c_int;
    fn __vfprintf_chk(file: S, level: c_int, format: Text, list: List) -> c_int;
    fn vdprintf(fd: c_int, format: Text, list: List) -> c_int;
    fn __vdprintf_chk(fd: c_int, level: c_int, format: Text, list: List) -> c_int;
    fn vfscanf(file: S, format: Text, list: List) -> c_int;
    fn __isoc99_vfscanf(file: S, format: Text, list: List) -> c_int;
    fn __isoc23_vfscanf(file: S, format: Text, list: List) -> c_int;
    fn flockfile(file: S);
    fn funlockfile(file: S);
}

variadic_hooks! {
    fprintf(file: S, format: Text; list) = vfprintf(file, format, list);
    printf(format: Text; list) = vfprintf(stdout, format, list);
    dprintf(fd: c_int, format: Text; list) = vdprintf(fd, format, list);
    __fprintf_chk(file: S, level: c_int, format: Text; list) = __vfprintf_chk(file, level, format, list);
    __printf_chk(level: c_int, format: Text; list) = __vfprintf_chk(stdout, level, format, list);
    __dprintf_chk(fd: c_int, level: c_int, format: Text; list) = __vdprintf_chk(fd, level, format, list);
    fscanf(file: S, format: Text; list) = vfscanf(file, format, list);
    scanf(format: Text; list) = vfscanf(stdin, format, list);
    __isoc99_fscanf(file: S, format: Text; list) = __isoc99_vfscanf(file, format, list);
    __isoc99_scanf(format: Text; list) = __isoc99_vfscanf(stdin, format, list);
    __isoc23_fscanf(file: S, format: Text; list) = __isoc23_vfscanf(file, format, list);
    __isoc23_scanf(format: Text; list) = __isoc23_vfscanf(stdin, format, list);
}

fn print_to_descriptor(fd: c_int, call: impl FnOnce() -> c_int) -> c_int {
    let Some(open) = descriptors::get(fd) else { return call() };
    cursor::lose(fd);
    let start = clock::now();
    let result = call();
    let event = Event::new(Call::Fprintf, open.file(), start, clock::now());
    record::leaf(Event {
        bytes: result.max(0) as u64,
        error: error_of(result),
        aux: Event::UNBUFFERED,
        ..event
    });
    result
}

struct Locked(S);

impl Drop for Locked {
    fn drop(&mut self) {
        // SAFETY: this thread locked the stream.
        unsafe { funlockfile(self.0) }
    }
}

/// `scanf` does not say how much it consumed. That is how far the kernel's position moved, less
/// the growth of what is buffered; the kernel is asked only around a refill.
unsafe fn scan(file: S, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the program passes an open stream, whose lock is recursive.
    let (stream, _locked) = unsafe {
        let Some(stream) = Stream::traced(file) else { return call() };
        flockfile(file);
        (stream, Locked(file))
    };
    let ((next, end), fingerprint) = (stream.buffered(), stream.fingerprint());
    let before = state::kernel_position(stream.fd, false) + stream.unflushed();
    let consumed = |result| {
        let (new_next, new_end) = stream.buffered();
        let same_buffer = new_end == end && new_next > next && stream.fingerprint() == fingerprint;
        let fetched = if same_buffer {
            0
        } else {
            state::kernel_position(stream.fd, true).saturating_sub(before)
        };
        let available = fetched as usize + end.saturating_sub(next);
        (available.saturating_sub(new_end.saturating_sub(new_next)), result >= 0)
    };
    // SAFETY: as above.
    unsafe { on_stream(Call::Fscanf, file, call, consumed) }
}
