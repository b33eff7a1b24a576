//! The hook on `syscall`, by which programs bypass libc's wrappers. A file call that comes this way
//! is recorded by the handler of its wrapper, and every other call passes with no frame of ours.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_long, c_void};
use std::ptr::null_mut;

use iotrace_format::Call;
use iotrace_format::note::Unseen;
use libc::{AT_FDCWD, AT_REMOVEDIR};

use super::data::{copy, flagged, seek, transfer};
use super::descriptor::{blocking, close, close_range, control, duplicate, open};
use super::mapping::{map, sync, unmap};
use super::metadata::{access, found, found_extended, linked, on_path, rename, stat, with_range};
use super::on_descriptor;
use crate::hooks::confinement::{before_prctl, before_seccomp};
use crate::hooks::process::{change_directory, target};
use crate::process;
use crate::sys::symbols::Symbol;
use crate::sys::{arch, errand, gate, modules, unwind};

type Path = *const c_char;
type Status = *mut libc::stat;
type Offset = *mut i64;
/// An argument that only the kernel looks at.
type W = usize;

static SYSCALL: Symbol = Symbol::new();
/// Above the number of every call in the table.
const NUMBERS: usize = 512;

pub fn prepare() {
    SYSCALL.prepare(c"syscall");
    // A provider that ends with a jump to `syscall` leaves our own hook as the caller.
    modules::note_provider((prepare as *const ()).addr());
}

/// The real call in the three types that handlers expect of it.
struct Real {
    number: c_long,
    words: [usize; 6],
    result: Cell<c_long>,
}

impl Real {
    fn long(&self) -> impl Fn() -> i64 {
        type Function = unsafe extern "C-unwind" fn(c_long, ...) -> c_long;
        || {
            let [a, b, c, d, e, f] = self.words;
            // SAFETY: that is the function's type, and these are the program's arguments.
            self.result.set(unsafe {
                let real = std::mem::transmute::<*const c_void, Function>(real());
                real(self.number, a, b, c, d, e, f)
            });
            self.result.get()
        }
    }

    fn size(&self) -> impl Fn() -> isize {
        || self.long()() as isize
    }

    fn int(&self) -> impl Fn() -> c_int {
        || self.long()() as c_int
    }
}

/// A table of `number | alias (arguments) = handler;`. It defines `WATCHED` and `record`.
macro_rules! system_calls {
    (|$real:ident| $($(#[$only:meta])? $($number:ident)|+ ($($argument:ident: $type:ty),*) = $handler:expr;)*) => {
        #[allow(clippy::indexing_slicing, reason = "a number out of range does not compile")]
        static WATCHED: [bool; NUMBERS] = {
            let mut watched = [false; NUMBERS];
            $($(#[$only])? { $(watched[libc::$number as usize] = true;)+ })*
            watched
        };

        unsafe fn record($real: &Real) {
            match $real.number as c_int as c_long {
                $($(#[$only])? $(libc::$number)|+ => {
                    let [$($argument,)* ..] = $real.words;
                    $(#[allow(unused_variables)] let $argument = $argument as $type;)*
                    #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
                    // SAFETY: handlers use the program's pointers only as the kernel does.
                    let _ = unsafe { $handler };
                })*
                _ => _ = $real.long()(),
            }
        }
    };
}

system_calls! { |real|
    SYS_read (fd: c_int) = transfer(Call::Read, fd, None, real.size());
    SYS_write (fd: c_int) = transfer(Call::Write, fd, None, real.size());
    SYS_readv (fd: c_int) = transfer(Call::Readv, fd, None, real.size());
    SYS_writev (fd: c_int) = transfer(Call::Writev, fd, None, real.size());
    SYS_pread64 (fd: c_int, to: W, size: W, at: i64) = transfer(Call::Pread, fd, Some(at), real.size());
    SYS_pwrite64 (fd: c_int, from: W, size: W, at: i64) = transfer(Call::Pwrite, fd, Some(at), real.size());
    SYS_preadv (fd: c_int, to: W, count: W, at: i64) = transfer(Call::Preadv, fd, Some(at), real.size());
    SYS_pwritev (fd: c_int, from: W, count: W, at: i64) = transfer(Call::Pwritev, fd, Some(at), real.size());
    SYS_preadv2 (fd: c_int, to: W, count: W, at: i64) = transfer(Call::Preadv, fd, flagged(fd, at, 0), real.size());
    SYS_pwritev2 (fd: c_int, from: W, count: W, at: i64, high: W, flags: c_int)
        = transfer(Call::Pwritev, fd, flagged(fd, at, flags), real.size());
    SYS_lseek (fd: c_int) = seek(fd, real.long());
    SYS_sendfile (to: c_int, from: c_int, at: Offset) = copy((from, at), (to, null_mut()), real.size());
    SYS_copy_file_range | SYS_splice (from: c_int, from_at: Offset, to: c_int, to_at: Offset)
        = copy((from, from_at), (to, to_at), real.size());

    SYS_openat (at: c_int, path: Path, flags: c_int) = open(at, path, flags, real.int());
    SYS_openat2 (at: c_int, path: Path, how: *const u64) = open(at, path, flags_in(how), real.int());
    SYS_close (fd: c_int) = close(fd, real.int());
    SYS_close_range (first: u32, last: u32, flags: u32) = close_range(first, last, flags, real.int());
    SYS_dup (old: c_int) = duplicate(old, real.int());
    SYS_dup3 (old: c_int, new: c_int) = duplicate(old, || gate::for_replacing(new, real.int()));
    SYS_fcntl (fd: c_int, command: c_int) = control(fd, command, real.int());
    SYS_flock (fd: c_int) = blocking(Call::Flock, fd, real.int());
    SYS_fsync (fd: c_int) = blocking(Call::Fsync, fd, real.int());
    SYS_fdatasync (fd: c_int) = blocking(Call::Fdatasync, fd, real.int());
    SYS_sync_file_range (fd: c_int) = blocking(Call::SyncFileRange, fd, real.int());

    SYS_fstat (fd: c_int) = on_descriptor(Call::Fstat, fd, real.int(), |_, event| event);
    SYS_newfstatat (at: c_int, path: Path, to: Status, flags: c_int) = stat(at, path, flags, || found(to), real.int());
    SYS_statx (at: c_int, path: Path, flags: c_int, mask: W, to: *mut libc::statx) = stat(at, path, flags, || found_extended(to), real.int());
    SYS_faccessat (at: c_int, path: Path) = access(at, path, 0, real.int());
    SYS_faccessat2 (at: c_int, path: Path, mode: W, flags: c_int) = access(at, path, flags, real.int());
    SYS_truncate (path: Path, length: i64) = on_path(Call::Truncate, AT_FDCWD, path, length, real.int());
    SYS_ftruncate (fd: c_int, length: i64) = on_descriptor(Call::Truncate, fd, real.int(), |_, event| with_range(event, -1, length));
    SYS_fallocate (fd: c_int, mode: W, at: i64, length: i64)
        = on_descriptor(Call::Fallocate, fd, real.int(), |_, event| with_range(event, at, length));
    SYS_renameat | SYS_renameat2 (at: c_int, old: Path, new_at: c_int, new: Path) = rename(at, old, new_at, new, real.int());
    SYS_symlinkat (target: W, at: W, path: Path) = linked(path, real.int()());
    SYS_unlinkat (at: c_int, path: Path, flags: c_int)
        = on_path(if flags & AT_REMOVEDIR == 0 { Call::Unlink } else { Call::Rmdir }, at, path, 0, real.int());
    SYS_mkdirat (at: c_int, path: Path) = on_path(Call::Mkdir, at, path, 0, real.int());
    // UCX writes a jump over the start of our `mmap` and `munmap`, and then comes this way.
    SYS_mmap (address: W, length: W, protection: c_int, flags: c_int, fd: c_int, at: i64)
        = map(length, [protection, flags], fd, at, real.long());
    SYS_munmap (address: W, length: W) = unmap(address, length, real.int());
    SYS_msync (address: W, length: W, flags: c_int) = sync(address, length, flags, real.int());
    SYS_chdir | SYS_fchdir () = change_directory(real.int());

    SYS_seccomp (operation: u32, flags: u32, filter: W) = { before_seccomp(operation, flags, filter); real.int()() };
    SYS_prctl (option: c_int, mode: u32, filter: W) = { before_prctl(option, mode, filter); real.int()() };
    SYS_unshare | SYS_setns () = { errand::await_runner(); real.int()() };

    SYS_io_uring_setup () = { process::unseen(Unseen::IoUring); real.long()() };
    SYS_io_setup () = { process::unseen(Unseen::KernelAio); real.long()() };

    // Arm has only the newer forms of these.
    #[cfg(target_arch = "x86_64")] SYS_open (path: Path, flags: c_int) = open(AT_FDCWD, path, flags, real.int());
    #[cfg(target_arch = "x86_64")] SYS_creat (path: Path) = open(AT_FDCWD, path, libc::O_TRUNC, real.int());
    #[cfg(target_arch = "x86_64")] SYS_dup2 (old: c_int, new: c_int) = duplicate(old, || gate::for_replacing(new, real.int()));
    #[cfg(target_arch = "x86_64")] SYS_stat (path: Path, to: Status) = stat(AT_FDCWD, path, 0, || found(to), real.int());
    #[cfg(target_arch = "x86_64")] SYS_lstat (path: Path, to: Status) = stat(AT_FDCWD, path, libc::AT_SYMLINK_NOFOLLOW, || found(to), real.int());
    #[cfg(target_arch = "x86_64")] SYS_access (path: Path) = access(AT_FDCWD, path, 0, real.int());
    #[cfg(target_arch = "x86_64")] SYS_rename (old: Path, new: Path) = rename(AT_FDCWD, old, AT_FDCWD, new, real.int());
    #[cfg(target_arch = "x86_64")] SYS_symlink (target: W, path: Path) = linked(path, real.int()());
    #[cfg(target_arch = "x86_64")] SYS_unlink (path: Path) = on_path(Call::Unlink, AT_FDCWD, path, 0, real.int());
    #[cfg(target_arch = "x86_64")] SYS_mkdir (path: Path) = on_path(Call::Mkdir, AT_FDCWD, path, 0, real.int());
    #[cfg(target_arch = "x86_64")] SYS_rmdir (path: Path) = on_path(Call::Rmdir, AT_FDCWD, path, 0, real.int());
}

/// The flags of `openat2`, which come first in a structure that the kernel has not yet checked.
fn flags_in(how: *const u64) -> c_int {
    let can_read = process::wanted().is_some() && unwind::is_readable(how.addr());
    // SAFETY: the kernel can read these eight bytes.
    if can_read { unsafe { how.read_unaligned() as c_int } } else { 0 }
}

fn real() -> *const c_void {
    target(&SYSCALL, c"syscall")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall() {
    arch::jump_unless!(SYSCALL, slowly, WATCHED, NUMBERS)
}

/// A first call comes here whatever it is, and may be a `clone` that must find no frame of ours.
#[unsafe(naked)]
unsafe extern "C" fn slowly() {
    extern "C" fn choose(number: u32) -> *const c_void {
        if WATCHED.get(number as usize) == Some(&true) { watched as *const c_void } else { real() }
    }
    arch::call_then_jump!(choose)
}

#[unsafe(naked)]
unsafe extern "C" fn watched() {
    unsafe extern "C-unwind" fn handle(words: &[W; 12], _: W, caller: usize) -> c_long {
        let [number, a, b, c, d, e, f, ..] = *words;
        let real =
            Real { number: number as c_long, words: [a, b, c, d, e, f], result: Cell::new(-1) };
        // Another preload may carry out a call in this way that our hook on its wrapper has seen.
        if modules::is_behind_hooks(caller) {
            return real.long()();
        }
        // SAFETY: the program's own arguments.
        unsafe { record(&real) };
        real.result.get()
    }
    arch::call_with_words!(handle)
}
