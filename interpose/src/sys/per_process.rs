//! Statics that a forked child finds zeroed. `build.rs` gives them pages of their own.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use rustix::mm::{Advice, madvise};

use super::memory::{self, Slot};

/// Types made of atomics for which zero is valid.
///
/// # Safety
/// All zero bytes are a valid value.
pub unsafe trait Zeroable: Sync {}
// SAFETY: zero is false.
unsafe impl Zeroable for AtomicBool {}
// SAFETY: zero is a number.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: zero is a number.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: zero is the empty slot.
unsafe impl<T: Sync> Zeroable for Slot<T> {}
// SAFETY: holds for each element.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

pub const fn zeros<T: Zeroable>() -> T {
    // SAFETY: `T` is `Zeroable`.
    unsafe { std::mem::zeroed() }
}

macro_rules! per_process {
    ($(#[$doc:meta])* static $name:ident: $type:ty;) => {
        $(#[$doc])*
        // The compiler must not think that it sees every change.
        #[used]
        #[allow(unsafe_code)]
        #[unsafe(link_section = concat!(".bss.wiped.", stringify!($name)))]
        static $name: $type = $crate::sys::per_process::zeros();
    };
}

per_process! {
    /// The kernel has been told to wipe them, and this flag with them.
    static IS_IN_USE: AtomicBool;
}

fn pages() -> (*mut u8, usize) {
    unsafe extern "C" {
        static mut iotrace_wiped_start: u8;
        static mut iotrace_wiped_end: u8;
    }
    let (start, end) = (&raw mut iotrace_wiped_start, &raw mut iotrace_wiped_end);
    (start, end.addr() - start.addr())
}

/// Has the kernel do the wiping, which also covers `_Fork` and a raw `clone`. To be called before
/// the first store of something that a child must not see.
pub fn wipe_on_fork() {
    if !IS_IN_USE.load(Ordering::Acquire) {
        let (start, size) = pages();
        // SAFETY: the pages hold only values for which zeros are valid.
        let _ = unsafe { madvise(start.cast(), size, Advice::LinuxWipeOnFork) };
        IS_IN_USE.store(true, Ordering::Release);
    }
}

/// For a forked child on a kernel that did not do it.
pub fn wipe() {
    let (start, size) = pages();
    // SAFETY: the pages hold only values for which zeros are valid.
    unsafe { memory::replace_with_zeros(start, size) }
}
