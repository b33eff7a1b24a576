//! Steers the branches that the compiler makes. After a system call the processor has forgotten
//! how the hook's branches went, so the usual path should have few, and take none.

/// Marks a branch as rare, so that the usual path is laid out straight.
#[cold]
#[inline]
pub const fn rarely() {}

/// Whether `bits` is zero, with one branch however many conditions went into it.
#[inline(always)]
pub fn all_clear(mut bits: u64) -> bool {
    // SAFETY: there is no instruction. The compiler merely cannot see through it.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags));
    }
    bits == 0
}
