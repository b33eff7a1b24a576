//! Runs the library's deep work on a stack of its own, since a signal handler or a small thread
//! may have only a few kilobytes to spare.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use rustix::mm::{MprotectFlags, mprotect};

use super::signals::Blocked;
use super::{alloc, arch, memory};

/// Beneath each stack, so that an overflow faults and does not write over the job's memory.
const GUARD: usize = 64 << 10;
const SIZE: usize = GUARD + (256 << 10);

/// Stacks that have been used, which spares the next use its page faults.
static IDLE: [AtomicPtr<u8>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

/// A stack that nothing else uses. Nothing may run on it when it is dropped.
pub struct Stack(NonNull<u8>);

impl Stack {
    pub fn take() -> Option<Self> {
        let idle = IDLE.iter().find_map(|idle| NonNull::new(idle.swap(null_mut(), AcqRel)));
        idle.or_else(map).map(Self)
    }

    pub fn top(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(SIZE)
    }
}

fn map() -> Option<NonNull<u8>> {
    // Work that needs a stack may also need much memory.
    alloc::set_aside_reserve()?;
    let start = memory::map_lasting(SIZE)?;
    // SAFETY: the mapping is new, and nothing refers to it.
    unsafe {
        let guarded = mprotect(start.as_ptr().cast(), GUARD, MprotectFlags::empty());
        guarded.inspect_err(|_| memory::unmap_lasting(start, SIZE)).ok().map(|()| start)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let keeps = |idle: &AtomicPtr<u8>| {
            idle.compare_exchange(null_mut(), self.0.as_ptr(), AcqRel, Acquire).is_ok()
        };
        if !IDLE.iter().any(keeps) {
            // SAFETY: it came from `map`, and nothing runs on it.
            unsafe { memory::unmap_lasting(self.0, SIZE) };
        }
    }
}

/// With signals blocked, no handler can find itself on the borrowed stack.
pub fn on_spare<R>(_signals: &Blocked, work: impl FnOnce() -> R) -> Option<R> {
    extern "C" fn run(task: *mut c_void) {
        // SAFETY: the argument is the reference below.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }
    let stack = Stack::take()?;
    let (mut work, mut result) = (Some(work), None);
    let mut task: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: the mapping is ours, its end is aligned, and it is unused once the call returns.
    unsafe { arch::call_on_stack((&raw mut task).cast(), run, stack.top()) };
    result
}
