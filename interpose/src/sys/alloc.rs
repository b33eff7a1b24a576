//! The library's allocator, which never calls `malloc` and takes no lock.
//!
//! That makes `Vec` and `String` usable in a signal handler, inside the program's own allocator,
//! and after a `fork`, which at worst leaks the chunks that other threads held.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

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

/// For when the kernel gives no more, as under `ulimit -v`: enough to finish the work in hand.
const RESERVE_SIZE: usize = 4 << 20;

#[repr(C, align(64))]
struct Reserve(UnsafeCell<[u8; RESERVE_SIZE]>, AtomicUsize);

// SAFETY: each part is handed out once.
unsafe impl Sync for Reserve {}

static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_SIZE]), AtomicUsize::new(0));

fn from_reserve(size: usize) -> *mut u8 {
    let take = |used: usize| {
        used.checked_add(size.next_multiple_of(64)).filter(|&end| end <= RESERVE_SIZE)
    };
    let at = RESERVE.1.fetch_update(Relaxed, Relaxed, take);
    at.map_or(std::ptr::null_mut(), |at| RESERVE.0.get().cast::<u8>().wrapping_add(at))
}

/// The reserve is in use and is never refilled, so tracing must stop.
pub fn has_run_out() -> bool {
    RESERVE.1.load(Relaxed) != 0
}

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
        memory::map_zeroed(layout.size())
            .map_or_else(|| from_reserve(layout.size()), |start| start.as_ptr())
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        let at = start.addr().wrapping_sub(self.memory.get().addr());
        if let Some((word, size, first)) =
            self.words().find(|&(_, size, first)| at < first + 64 * size)
        {
            word.fetch_and(!(1 << ((at - first) / size)), Release);
        } else if start.addr().wrapping_sub(RESERVE.0.get().addr()) >= RESERVE_SIZE {
            // SAFETY: what is in neither the pool nor the reserve was mapped by `alloc` with this size.
            let _ = unsafe { rustix::mm::munmap(start.cast(), layout.size()) };
        }
    }
}
