//! The library's allocator, which never calls `malloc` and takes no lock.
//!
//! That makes `Vec` and `String` usable in a signal handler, inside the program's own allocator,
//! and after a `fork`, which at worst leaks the chunks that other threads held.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory;

/// Chunk sizes, each with `64 * WORDS` chunks. What finds no chunk gets a mapping of its own.
const CLASSES: [usize; 3] = [64, 1024, 8192];
const WORDS: usize = 2;
const CHUNKS: usize = 64 * WORDS;
const SIZE: usize = CHUNKS * (64 + 1024 + 8192);

#[repr(C, align(64))]
struct Pool {
    memory: UnsafeCell<[u8; SIZE]>,
    taken: [[AtomicU64; WORDS]; CLASSES.len()],
}

// SAFETY: a chunk belongs to whoever set its bit.
unsafe impl Sync for Pool {}

#[global_allocator]
static POOL: Pool = Pool {
    memory: UnsafeCell::new([0; SIZE]),
    taken: [const { [const { AtomicU64::new(0) }; WORDS] }; CLASSES.len()],
};

impl Pool {
    /// Each word of bits with the size of its chunks and the offset of the first.
    fn words(&self) -> impl Iterator<Item = (&AtomicU64, usize, usize)> {
        let classes = self.taken.iter().zip(CLASSES);
        let words = classes.flat_map(|(words, size)| words.iter().map(move |word| (word, size)));
        words.scan(0, |next, (word, size)| {
            *next += 64 * size;
            Some((word, size, *next - 64 * size))
        })
    }
}

// SAFETY: chunks are disjoint and 64-byte aligned, and mappings are page-aligned.
unsafe impl GlobalAlloc for Pool {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        for (word, size, first) in self.words() {
            if layout.size() <= size
                && layout.align() <= 64
                && let Ok(old) = word.fetch_update(Acquire, Relaxed, |bits| {
                    bits.checked_add(1).map(|carried| bits | carried)
                })
            {
                let at = first + old.trailing_ones() as usize * size;
                return self.memory.get().cast::<u8>().wrapping_add(at);
            }
        }
        memory::map_zeroed(layout.size()).map_or(std::ptr::null_mut(), |start| start.as_ptr())
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let at = start.addr().wrapping_sub(self.memory.get().addr());
        if let Some((word, size, first)) =
            self.words().find(|&(_, size, first)| at < first + 64 * size)
        {
            word.fetch_and(!(1 << ((at - first) / size)), Release);
        } else {
            // SAFETY: what is not in the pool was mapped by `alloc` with this size.
            let _ = unsafe { rustix::mm::munmap(start.cast(), layout.size()) };
        }
    }
}
