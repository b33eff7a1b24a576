//! Remembers the sizes of small datatypes, since asking costs a fifth of what a message hook may.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::abi::{Abi, Handle, bytes_of, entry_for};
use super::{IN_CALL, inside, shapes, world};
use crate::sys::thread;

/// A handle above 16 bits of size.
static SIZES: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

mpi_hooks! {
    MPI_Type_free (datatype: *mut u8) = |call| free(datatype, call);
}

/// Like [`bytes_of`], and under the same condition.
#[inline(always)]
pub unsafe fn payload(abi: &Abi, count: impl Into<i64>, datatype: Handle) -> u64 {
    let (count, known) = (count.into(), entry_for(&SIZES, datatype).load(Relaxed));
    if known >> 16 == abi.clean(datatype) as u64 {
        return (count.max(0) as u64).wrapping_mul(known & 0xffff);
    }
    // SAFETY: see above.
    unsafe { learn(count, abi.clean(datatype)) }
}

#[cold]
unsafe fn learn(count: i64, datatype: Handle) -> u64 {
    // SAFETY: as for `payload`.
    let size = unsafe { bytes_of(count.min(1), datatype) };
    if (1..1 << 16).contains(&size) && datatype >> 48 == 0 {
        entry_for(&SIZES, datatype).store((datatype as u64) << 16 | size, Relaxed);
    }
    size.saturating_mul(count as u64)
}

unsafe fn free(datatype: *mut u8, call: impl FnOnce() -> i32) -> i32 {
    let Some(abi) = world::abi().filter(|_| !datatype.is_null()) else { return call() };
    // SAFETY: the program passes its datatype.
    let handle = unsafe { abi.handle_at(datatype, 0) };
    // What MPI frees for itself may be one more reference to a type that the program still has.
    if thread::current().in_mpi.get() < IN_CALL {
        shapes::forget(handle);
    }
    let forget = || entry_for(&SIZES, handle).store(0, Relaxed);
    forget();
    let code = inside::freed(call);
    // An attribute's callback may have used the type once more.
    forget();
    code
}
