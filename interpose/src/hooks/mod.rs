//! The exported functions. Each is one row of a table, and does its work in a shared handler.

#[macro_use]
mod table;

mod load;
mod mpi;
mod posix;
mod process;
mod stdio;

use std::ffi::{CStr, c_char};

/// The text of a C string; empty for null.
///
/// # Safety
/// The real function has read the string, or is about to and does not check the pointer either.
unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    // SAFETY: see above.
    if pointer.is_null() { &[] } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
}

/// `errno` after a call that returned `result`, or zero if it succeeded.
#[inline(always)]
fn error_of(result: impl Into<i64>) -> u32 {
    if result.into() < 0 { crate::sys::errno() as u32 } else { 0 }
}
