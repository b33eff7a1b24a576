//! Statics that a forked child finds zeroed.

use std::cell::UnsafeCell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use rustix::mm::{Advice, madvise};

use super::branch::rarely;
use super::memory::{self, Slot, Zeroable};

/// The place and size of each that has been written, here or in a parent.
static IN_USE: [(AtomicPtr<u8>, AtomicUsize); 8] =
    [const { (AtomicPtr::new(std::ptr::null_mut()), AtomicUsize::new(0)) }; 8];

/// It has pages of its own, of the largest size that the architecture allows.
#[repr(C)]
#[cfg_attr(target_arch = "x86_64", repr(align(4096)))]
#[cfg_attr(target_arch = "aarch64", repr(align(65536)))]
pub struct PerProcess<T> {
    /// The kernel has been told to wipe the pages, and this flag with them.
    is_in_use: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is only ever shared, and `Zeroable` types are `Sync`.
unsafe impl<T: Zeroable> Sync for PerProcess<T> {}

impl<T: Zeroable> PerProcess<T> {
    pub const fn new() -> Self {
        // SAFETY: `T` is `Zeroable`.
        unsafe { std::mem::zeroed() }
    }

    /// For storing what a child must not see. The kernel does the wiping, which also covers `_Fork`
    /// and a raw `clone`.
    #[inline]
    pub fn for_writing(&'static self) -> &'static T {
        if !self.is_in_use.load(Acquire) {
            enlist(std::ptr::from_ref(self).cast_mut().cast(), size_of::<Self>());
            self.is_in_use.store(true, Release);
        }
        self
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: there is never an exclusive reference.
        unsafe { &*self.value.get() }
    }
}

#[cold]
fn enlist(start: *mut u8, size: usize) {
    if super::seccomp::has_shut_us_out() {
        return;
    }
    // SAFETY: the pages hold one value, for which zeros are valid.
    let _ = unsafe { madvise(start.cast(), size, Advice::LinuxWipeOnFork) };
    let claim = |(place, _): &&(AtomicPtr<u8>, _)| {
        let before = place.compare_exchange(std::ptr::null_mut(), start, Relaxed, Relaxed);
        before.is_ok() || before == Err(start)
    };
    IN_USE.iter().find(claim).inspect(|(_, own_size)| own_size.store(size, Relaxed));
}

/// Zeroes them all, as for a forked child on a kernel that did not do it.
pub fn wipe() {
    for (start, size) in &IN_USE {
        if let size @ 1.. = size.load(Relaxed) {
            // SAFETY: as in `enlist`.
            unsafe { memory::replace_with_zeros(start.load(Relaxed), size) }
        }
    }
}

/// How many descriptors have their entry in a static, and how many can have one at all.
const NEAR: usize = 1 << 14;
const FAR: usize = 1 << 20;

/// An entry for each descriptor.
#[repr(C)]
pub struct ByDescriptor<T> {
    far: Slot<[T; FAR]>,
    near: [T; NEAR],
}

// SAFETY: holds for both fields.
unsafe impl<T: Zeroable> Zeroable for ByDescriptor<T> {}

impl<T: Zeroable + 'static> ByDescriptor<T> {
    /// For a hot path that has a slower way to deal with a high number.
    #[inline(always)]
    pub fn near(&self, fd: i32) -> Option<&T> {
        let entry = self.near.get(fd as u32 as usize);
        if entry.is_none() {
            rarely();
        }
        entry
    }

    /// `None` stands for zero.
    #[inline(always)]
    pub fn get(&self, fd: i32) -> Option<&T> {
        self.near(fd).or_else(|| self.far(fd, false))
    }

    /// `None` if there is no room for it.
    #[inline(always)]
    pub fn make(&self, fd: i32) -> Option<&T> {
        self.near(fd).or_else(|| self.far(fd, true))
    }

    #[cold]
    #[inline(never)]
    fn far(&self, fd: i32, makes: bool) -> Option<&T> {
        let at = Some(fd as u32 as usize).filter(|&at| at < FAR)?;
        if makes { self.far.get_or_map() } else { self.far.get() }?.get(at)
    }
}
