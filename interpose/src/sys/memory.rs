//! Memory that comes straight from the kernel, and statics that a forked child finds zeroed.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// The largest page size of any supported machine.
const PAGE: usize = 64 << 10;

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

/// Types made of atomics for which zero is valid.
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

/// A static that starts as zeros in every forked child. The padding keeps neighbours off its pages.
#[repr(C)]
pub struct PerProcess<T> {
    before: [u8; PAGE],
    /// The kernel has been told to wipe it, and this flag with it.
    is_in_use: AtomicBool,
    pub value: T,
    after: [u8; PAGE],
}

impl<T: Zeroable> PerProcess<T> {
    pub const fn new() -> Self {
        // SAFETY: `T` is `Zeroable`.
        unsafe { std::mem::zeroed() }
    }

    fn pages(&self) -> (*mut u8, usize) {
        let start = self.is_in_use.as_ptr().cast::<u8>().map_addr(|at| at / PAGE * PAGE);
        (start, self.after.as_ptr().addr().next_multiple_of(PAGE) - start.addr())
    }

    /// Has the kernel do the wiping, which also covers `_Fork` and a raw `clone`. To be called
    /// before each store of something that a child must not see.
    #[inline(always)]
    pub fn wipe_on_fork(&self) {
        if !self.is_in_use() {
            let (start, size) = self.pages();
            // SAFETY: the pages hold only this value, for which zeros are valid.
            let _ = unsafe { madvise(start.cast(), size, Advice::LinuxWipeOnFork) };
            self.is_in_use.store(true, Ordering::Release);
        }
    }

    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Ordering::Acquire)
    }

    /// For a forked child on a kernel that did not do it.
    pub fn wipe(&self) {
        let (start, size) = self.pages();
        // SAFETY: the pages hold only this value, for which zeros are valid.
        unsafe { replace_with_zeros(start, size) }
    }
}

/// Makes a file's name appear in this process's list of mappings, at no cost in memory.
pub fn map_as_label(file: &super::file::Fd) {
    // SAFETY: the kernel picks an unused address, and the page cannot be accessed.
    let _ = unsafe {
        rustix::mm::mmap(std::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0)
    };
}
