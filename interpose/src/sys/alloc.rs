//! The library's allocator, which never calls `malloc` and takes no lock.
//!
//! That makes `Vec` and `String` usable in a signal handler, inside the program's own allocator,
//! and after a `fork`, which at worst leaks the chunks that other threads held.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::memory::{self, Slot, Zeroable};

/// Chunk sizes, each a power of two with `64 * WORDS` chunks. What finds no chunk gets a mapping of
/// its own.
const CLASSES: [usize; 3] = [64, 1024, 8192];
const WORDS: usize = 2;
const CHUNKS: usize = 64 * WORDS;
const SIZE: usize = CHUNKS * (64 + 1024 + 8192);

#[repr(C, align(4096))]
struct Chunks(UnsafeCell<[u8; SIZE]>);

// SAFETY: a chunk belongs to whoever set its bit.
unsafe impl Sync for Chunks {}

large! {
    static MEMORY: Chunks = Chunks(UnsafeCell::new([0; SIZE]));
}

struct Pool {
    taken: [[AtomicU64; WORDS]; CLASSES.len()],
}

#[global_allocator]
static POOL: Pool = Pool { taken: [const { [const { AtomicU64::new(0) }; WORDS] }; CLASSES.len()] };

/// For when the kernel gives no more, as under `ulimit -v`: enough to finish the work in hand. Its
/// first part is handed out once, in small pieces. The rest is 64 lots that can be given back.
const SMALL_PART: usize = 1 << 20;
const LOT: usize = 96 << 10;
const RESERVE_SIZE: usize = SMALL_PART + 64 * LOT;

#[repr(C)]
struct Reserve {
    memory: UnsafeCell<[u8; RESERVE_SIZE]>,
    used: AtomicUsize,
    lots: AtomicU64,
}

// SAFETY: a piece belongs to whoever counted it or set its bits.
unsafe impl Sync for Reserve {}
// SAFETY: zeros are a reserve of which nothing is used.
unsafe impl Zeroable for Reserve {}

static RESERVE: Slot<Reserve> = Slot::empty();
static HAS_RUN_OUT: AtomicBool = AtomicBool::new(false);

/// The bits of enough lots for `size`, from the lot `first` on.
fn lots(first: usize, size: usize) -> Option<u64> {
    let count = size.div_ceil(LOT);
    (first + count <= 64).then(|| u64::MAX >> (64 - count) << first)
}

impl Reserve {
    fn take(&self, size: usize) -> *mut u8 {
        HAS_RUN_OUT.store(true, Relaxed);
        let small = |used: usize| {
            Some(used + size.next_multiple_of(64)).filter(|&end| size <= 8192 && end <= SMALL_PART)
        };
        let claim = |&first: &usize| {
            let set =
                |taken: u64| Some(taken | lots(first, size).filter(|bits| taken & bits == 0)?);
            self.lots.fetch_update(Acquire, Relaxed, set).is_ok()
        };
        let at = self.used.fetch_update(Relaxed, Relaxed, small).ok();
        let at = at.or_else(|| Some(SMALL_PART + (0..64).find(claim)? * LOT));
        at.map_or(std::ptr::null_mut(), |at| self.memory.get().cast::<u8>().wrapping_add(at))
    }

    /// Says whether the piece was the reserve's.
    fn give_back(&self, start: *mut u8, size: usize) -> bool {
        let at = start.addr().wrapping_sub(self.memory.get().addr());
        if let Some(bits) = at.checked_sub(SMALL_PART).and_then(|at| lots(at / LOT, size)) {
            self.lots.fetch_and(!bits, Release);
        }
        at < RESERVE_SIZE
    }
}

/// To be called before work that may need more than the pool; `None` if it must not begin.
pub fn set_aside_reserve() -> Option<()> {
    RESERVE.get_or_map().map(drop)
}

/// The reserve has been needed, so tracing must stop.
pub fn has_run_out() -> bool {
    HAS_RUN_OUT.load(Relaxed)
}

impl Pool {
    /// Each class's words of bits, the size of its chunks, and the offset of the first.
    #[inline(always)]
    fn classes(&self) -> [(&[AtomicU64; WORDS], usize, usize); 3] {
        let ([few, some, many], [small, middle, large]) = (&self.taken, CLASSES);
        [(few, small, 0), (some, middle, CHUNKS * small), (many, large, CHUNKS * (small + middle))]
    }

    /// The word and the bit of a chunk, and its size; `None` for memory outside the pool.
    #[inline(always)]
    fn chunk_at(&self, start: *mut u8) -> Option<(&AtomicU64, u64, usize)> {
        let at = start.addr().wrapping_sub(MEMORY.0.get().addr());
        self.classes().into_iter().find_map(|(words, size, first)| {
            let chunk = at.wrapping_sub(first) >> size.trailing_zeros();
            Some((words.get(chunk / 64)?, 1 << (chunk % 64), size))
        })
    }
}

// SAFETY: chunks are disjoint and 64-byte aligned, and mappings are page-aligned.
unsafe impl GlobalAlloc for Pool {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let set_lowest = |bits: u64| bits.checked_add(1).map(|carried| bits | carried);
        for (words, size, first) in self.classes() {
            if layout.size() > size || layout.align() > 64 {
                continue;
            }
            for (number, word) in words.iter().enumerate() {
                if let Ok(old) = word.fetch_update(Acquire, Relaxed, set_lowest) {
                    let chunk = 64 * number + old.trailing_ones() as usize;
                    return MEMORY.0.get().cast::<u8>().wrapping_add(first + chunk * size);
                }
            }
        }
        let mapped = memory::map_zeroed(layout.size()).map(|start| start.as_ptr());
        mapped.or_else(|| Some(RESERVE.get()?.take(layout.size()))).unwrap_or_default()
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if self.chunk_at(start).is_some_and(|(_, _, room)| size <= room) {
            return start;
        }
        // SAFETY: the caller vouches for the new size, and both pieces have the bytes copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(start, size.min(layout.size()));
                self.dealloc(start, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if let Some((word, bit, _)) = self.chunk_at(start) {
            word.fetch_and(!bit, Release);
        } else if !RESERVE.get().is_some_and(|reserve| reserve.give_back(start, layout.size())) {
            // SAFETY: what is in neither the pool nor the reserve was mapped by `alloc` with this size.
            let _ = unsafe { rustix::mm::munmap(start.cast(), layout.size()) };
        }
    }
}
