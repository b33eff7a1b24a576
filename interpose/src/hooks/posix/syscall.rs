//! The hook on `syscall`, by which programs bypass libc's wrappers.

use std::ffi::{c_long, c_void};

use iotrace_format::note::Unseen;

use crate::files::descriptors;
use crate::hooks::process::target;
use crate::process;
use crate::sys::arch;
use crate::sys::symbols::Symbol;

static SYSCALL: Symbol = Symbol::new();

pub fn prepare() {
    SYSCALL.prepare(c"syscall");
}

/// Programs reach io_uring through this, and older ones `close_range`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall() {
    arch::jump_unless!(
        SYSCALL,
        watched_syscall,
        [libc::SYS_close, libc::SYS_close_range, libc::SYS_io_uring_setup, libc::SYS_io_setup]
    )
}

#[unsafe(naked)]
unsafe extern "C" fn watched_syscall() {
    extern "C" fn before(number: c_long, first: u32, last: u32) -> *const c_void {
        match number {
            libc::SYS_close => descriptors::closing(first, first),
            libc::SYS_close_range => descriptors::closing(first, last),
            libc::SYS_io_uring_setup => process::unseen(Unseen::IoUring),
            libc::SYS_io_setup => process::unseen(Unseen::KernelAio),
            _ => {}
        }
        target(&SYSCALL, c"syscall")
    }
    arch::call_then_jump!(before)
}
