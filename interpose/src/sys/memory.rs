//! Memory that comes straight from the kernel.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub fn map_zeroed(size: usize) -> Option<NonNull<u8>> {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the kernel picks an unused address.
    let start = unsafe { mmap_anonymous(std::ptr::null_mut(), size, READ_WRITE, flags) };
    NonNull::new(start.ok()?.cast())
}

/// Replaces a range with private zeros.
///
/// # Safety
/// The range is ours, and zeros are valid for all that refers to it.
pub unsafe fn replace_with_zeros(start: *mut u8, size: usize) {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED;
    // SAFETY: see above.
    let _ = unsafe { mmap_anonymous(start.cast(), size, READ_WRITE, flags) };
}

/// Counters that live as long as the process, and cost memory only where they are touched.
pub fn counters(count: usize) -> Option<&'static [AtomicU64]> {
    let start = map_zeroed(count * size_of::<AtomicU64>())?;
    // SAFETY: the mapping is zeroed, aligned and never unmapped.
    Some(unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), count) })
}

/// Gets the pages of counters that are about to be read and then written, which would fault twice.
pub fn touch(counters: &[AtomicU64]) {
    for counter in counters.iter().step_by(4096 / size_of::<AtomicU64>()) {
        let _ = counter.compare_exchange(u64::MAX, u64::MAX, Ordering::Relaxed, Ordering::Relaxed);
    }
}

/// A reference that can be set and cleared.
pub struct Slot<T>(AtomicPtr<T>);

impl<T: Sync> Slot<T> {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `'static` references are stored.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        let pointer = value.map_or(std::ptr::null(), std::ptr::from_ref);
        self.0.store(pointer.cast_mut(), Ordering::Release);
    }
}

/// Makes a file's name appear in this process's list of mappings, at no cost in memory.
pub fn map_as_label(file: &super::file::Fd) {
    // SAFETY: the kernel picks an unused address, and the page cannot be accessed.
    let _ = unsafe {
        rustix::mm::mmap(std::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0)
    };
}
