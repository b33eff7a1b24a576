//! Runs the library's deep work on a stack of its own, since a signal handler or a small thread
//! may have only a few kilobytes to spare.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};

use super::signals::Blocked;
use super::{arch, memory};

const SIZE: usize = 256 << 10;

/// The last stack that was used, which spares the next use its page faults.
static IDLE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// With signals blocked, no handler can find itself on the borrowed stack.
pub fn on_spare<R>(_signals: &Blocked, work: impl FnOnce() -> R) -> Option<R> {
    extern "C" fn run(task: *mut c_void) {
        // SAFETY: the argument is the reference below.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }
    let idle = NonNull::new(IDLE.swap(null_mut(), AcqRel));
    let stack = idle.or_else(|| memory::map_zeroed(SIZE))?.as_ptr();
    let (mut work, mut result) = (Some(work), None);
    let mut task: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: the mapping is ours, its end is aligned, and it is unused once the call returns.
    unsafe {
        arch::call_on_stack((&raw mut task).cast(), run, stack.add(SIZE));
        if let Some(surplus) = NonNull::new(IDLE.swap(stack, AcqRel)) {
            let _ = rustix::mm::munmap(surplus.as_ptr().cast(), SIZE);
        }
    }
    result
}
