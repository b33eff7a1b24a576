//! Runs the library's deep work on a stack of its own, since a signal handler or a small thread
//! may have only a few kilobytes to spare.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::signals::Blocked;
use super::{arch, memory};

pub const SIZE: usize = 256 << 10;

/// Stacks that have been used, which spares the next use its page faults.
static IDLE: [AtomicPtr<u8>; 3] = [const { AtomicPtr::new(null_mut()) }; 3];

/// The first two stacks, which are all that most processes need, cost no mapping.
#[repr(C, align(4096))]
struct First([UnsafeCell<[u8; SIZE]>; 2]);

// SAFETY: each is handed out once.
unsafe impl Sync for First {}

large! {
    static FIRST: First = First([const { UnsafeCell::new([0; SIZE]) }; 2]);
}
static HANDED_OUT: AtomicUsize = AtomicUsize::new(0);

/// The lowest address of a stack that nothing else uses.
pub fn take() -> Option<NonNull<u8>> {
    let idle = IDLE.iter().find_map(|idle| NonNull::new(idle.swap(null_mut(), AcqRel)));
    let first = || NonNull::new(FIRST.0.get(HANDED_OUT.fetch_add(1, AcqRel))?.get().cast());
    idle.or_else(first).or_else(|| memory::map_zeroed(SIZE))
}

/// # Safety
/// It came from [`take`], and nothing runs on it.
pub unsafe fn give_back(stack: NonNull<u8>) {
    let keeps = |idle: &AtomicPtr<u8>| {
        idle.compare_exchange(null_mut(), stack.as_ptr(), AcqRel, Acquire).is_ok()
    };
    let is_mapped = !FIRST.0.as_ptr_range().contains(&stack.as_ptr().cast_const().cast());
    if !IDLE.iter().any(keeps) && is_mapped {
        // SAFETY: see above.
        let _ = unsafe { rustix::mm::munmap(stack.as_ptr().cast(), SIZE) };
    }
}

/// With signals blocked, no handler can find itself on the borrowed stack.
pub fn on_spare<R>(_signals: &Blocked, work: impl FnOnce() -> R) -> Option<R> {
    extern "C" fn run(task: *mut c_void) {
        // SAFETY: the argument is the reference below.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }
    let stack = take()?;
    let (mut work, mut result) = (Some(work), None);
    let mut task: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: the mapping is ours, its end is aligned, and it is unused once the call returns.
    unsafe {
        arch::call_on_stack((&raw mut task).cast(), run, stack.as_ptr().add(SIZE));
        give_back(stack);
    }
    result
}
