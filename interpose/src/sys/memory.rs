//! Memory that comes straight from the kernel.
//!
//! Address space counts toward `ulimit -v` and `ulimit -l` even where it is never touched. So large
//! tables are no statics, but are mapped when they are first needed.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use rustix::io::Result;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use super::file::Fd;
use super::{locked, seccomp};

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const PRIVATE: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

/// Types for which zero is valid, and that threads can share.
///
/// # Safety
/// All zero bytes are a valid value.
pub unsafe trait Zeroable: Sync {}
// SAFETY: zero is a number.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: zero is a number.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: zero is the empty slot.
unsafe impl<T: Sync> Zeroable for Slot<T> {}
// SAFETY: holds for each element.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}

pub fn map_zeroed(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: the kernel picks an unused address.
    let map = |size| unsafe { mmap_anonymous(null_mut(), size, READ_WRITE, PRIVATE) };
    NonNull::new(locked::map_unlocked(size, map).ok()?)
}

/// For a mapping that stays. The job's `mlockall` leaves it out.
pub fn map_lasting(size: usize) -> Option<NonNull<u8>> {
    map_zeroed(size).inspect(|start| locked::exempt(start.addr().get(), size))
}

pub fn map_shared(file: &Fd, size: usize) -> Result<*mut u8> {
    // SAFETY: the kernel picks an unused address.
    let map = |size| unsafe { mmap(null_mut(), size, READ_WRITE, MapFlags::SHARED, file, 0) };
    locked::map_unlocked(size, map)
}

/// # Safety
/// The range came from [`map_lasting`], and nothing refers to it.
pub unsafe fn unmap_lasting(start: NonNull<u8>, size: usize) {
    locked::forget(start.addr().get());
    // SAFETY: see above.
    let _ = unsafe { munmap(start.as_ptr().cast(), size) };
}

/// Replaces a range with private zeros.
///
/// # Safety
/// The range is ours, and zeros are valid for all that refers to it.
pub unsafe fn replace_with_zeros(start: *mut u8, size: usize) {
    // SAFETY: see above.
    let _ = unsafe { mmap_anonymous(start.cast(), size, READ_WRITE, PRIVATE | MapFlags::FIXED) };
}

/// Counters that live as long as the process, and cost memory only where they are touched.
pub fn counters(count: usize) -> Option<&'static [AtomicU64]> {
    let start = map_lasting(count * size_of::<AtomicU64>())?;
    // SAFETY: the mapping is zeroed, aligned and never unmapped.
    Some(unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), count) })
}

/// Gets the pages of counters that are about to be read and then written, which would fault twice.
pub fn touch(counters: &[AtomicU64]) {
    for counter in counters.iter().step_by(4096 / size_of::<AtomicU64>()) {
        let _ = counter.compare_exchange(u64::MAX, u64::MAX, Relaxed, Relaxed);
    }
}

/// A reference that can be set and cleared.
pub struct Slot<T>(AtomicPtr<T>);

impl<T: Sync> Slot<T> {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `'static` references are stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        let pointer = value.map_or(std::ptr::null(), std::ptr::from_ref);
        self.0.store(pointer.cast_mut(), Release);
    }
}

impl<T: Zeroable> Slot<T> {
    /// Fills an empty slot with a new mapping of zeros; `None` if there is no memory for that.
    #[inline]
    pub fn get_or_map(&self) -> Option<&'static T> {
        self.get().or_else(|| self.map())
    }

    #[cold]
    fn map(&self) -> Option<&'static T> {
        (!seccomp::has_shut_us_out()).then_some(())?;
        let start = map_lasting(size_of::<T>())?;
        if self.0.compare_exchange(null_mut(), start.as_ptr().cast(), AcqRel, Acquire).is_err() {
            // SAFETY: another thread was first, so nobody has seen this one.
            unsafe { unmap_lasting(start, size_of::<T>()) };
        }
        self.get()
    }
}

/// Makes a file's name appear in this process's list of mappings, at no cost in memory.
pub fn map_as_label(file: &Fd) {
    // SAFETY: the kernel picks an unused address, and the page cannot be accessed.
    let _ = unsafe { mmap(null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0) };
}
