//! A fixed table from the program's handles to what we know of them, with no lock.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::{Slot, Zeroable};

const EMPTY: usize = 0;
const CLAIMED: usize = usize::MAX;
/// A key is within this many slots of its home.
const WINDOW: usize = 32;

/// Different keys may be used from any threads at once. The interfaces that we hook already
/// oblige the program not to use a handle while it is being made, changed or freed.
pub struct Table<V, const N: usize> {
    count: AtomicUsize,
    rows: Slot<Rows<V, N>>,
}

struct Rows<V, const N: usize> {
    keys: [AtomicUsize; N],
    values: [UnsafeCell<MaybeUninit<V>>; N],
}

// SAFETY: see above; a value is reached only through its key.
unsafe impl<V, const N: usize> Sync for Rows<V, N> {}
// SAFETY: zero is `EMPTY`, whose value is never read.
unsafe impl<V, const N: usize> Zeroable for Rows<V, N> {}

type Entry<'a, V> = (&'a AtomicUsize, *mut V);

impl<V, const N: usize> Rows<V, N> {
    #[inline(always)]
    fn window(&self, key: usize) -> impl Iterator<Item = Entry<'_, V>> {
        let home = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % N;
        let usable = if key == EMPTY || key == CLAIMED { 0 } else { WINDOW };
        (home..home + usable)
            .filter_map(|at| Some((self.keys.get(at % N)?, self.values.get(at % N)?.get().cast())))
    }
}

impl<V: Copy + 'static, const N: usize> Table<V, N> {
    pub const fn new() -> Self {
        Self { count: AtomicUsize::new(0), rows: Slot::empty() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    #[inline(always)]
    fn find(&self, key: usize) -> Option<Entry<'_, V>> {
        self.rows.get()?.window(key).find(|(slot, _)| slot.load(Acquire) == key)
    }

    #[inline(always)]
    pub fn get(&self, key: usize) -> Option<V> {
        // SAFETY: a key is published after its value is written.
        self.find(key).map(|(_, value)| unsafe { value.read() })
    }

    #[inline(always)]
    pub fn update<R>(&self, key: usize, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        // SAFETY: as in `get`, and the program does not change one handle from two threads.
        self.find(key).map(|(_, value)| change(unsafe { &mut *value }))
    }

    /// Sets a key's value; false if there is no room.
    pub fn insert(&self, key: usize, new: V) -> bool {
        if self.update(key, |old| *old = new).is_some() {
            return true;
        }
        let claim = |slot: &AtomicUsize| slot.compare_exchange(EMPTY, CLAIMED, Acquire, Relaxed);
        let free =
            |rows: &'static Rows<V, N>| rows.window(key).find(|(slot, _)| claim(slot).is_ok());
        let Some((slot, value)) = self.rows.get_or_map().and_then(free) else { return false };
        // SAFETY: the slot is claimed.
        unsafe { value.write(new) };
        self.count.fetch_add(1, Relaxed);
        slot.store(key, Release);
        true
    }

    /// Of several threads that take one key, one gets the value.
    pub fn take(&self, key: usize) -> Option<V> {
        let (slot, value) = self.find(key)?;
        slot.compare_exchange(key, CLAIMED, Acquire, Relaxed).ok()?;
        // SAFETY: the slot is claimed, and held a value.
        let value = unsafe { value.read() };
        self.count.fetch_sub(1, Relaxed);
        slot.store(EMPTY, Release);
        Some(value)
    }

    pub fn drain(&self) -> impl Iterator<Item = V> {
        let keys = self.rows.get().filter(|_| !self.is_empty()).into_iter().flat_map(|it| &it.keys);
        keys.filter_map(|key| self.take(key.load(Relaxed)))
    }
}
