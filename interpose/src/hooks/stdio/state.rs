//! What must be remembered between a stream's calls for its reads to be counted exactly.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys::file;

struct State {
    /// The kernel's position plus one, while only `scanf` has used the stream.
    position: AtomicU64,
    /// Bytes that `ungetc` gave back, which are counted already.
    returned: AtomicU64,
}

large! {
    static STATES: [State; 4096] =
        [const { State { position: AtomicU64::new(0), returned: AtomicU64::new(0) } }; 4096];
}

#[inline(always)]
fn clear(value: &AtomicU64) {
    if value.load(Relaxed) != 0 {
        value.store(0, Relaxed);
    }
}

#[inline(always)]
pub fn forget_position(fd: c_int) {
    if let Some(state) = STATES.get(fd as usize) {
        clear(&state.position);
    }
}

/// The stream is new, or has moved.
pub fn forget(fd: c_int) {
    if let Some(state) = STATES.get(fd as usize) {
        clear(&state.position);
        clear(&state.returned);
    }
}

/// Asks the kernel if `ask` is set or the position is not known.
pub fn kernel_position(fd: c_int, ask: bool) -> u64 {
    let slot = STATES.get(fd as usize).map(|state| &state.position);
    let known = slot.filter(|_| !ask).and_then(|slot| slot.load(Relaxed).checked_sub(1));
    known.unwrap_or_else(|| {
        let position = file::borrow(fd).and_then(|fd| rustix::fs::tell(fd).ok()).unwrap_or(0);
        slot.inspect(|slot| slot.store(position + 1, Relaxed));
        position
    })
}

/// No atomic addition: threads that give back bytes to one stream hold its lock meanwhile.
#[inline(always)]
pub fn return_byte(fd: c_int) {
    if let Some(State { returned, .. }) = STATES.get(fd as usize) {
        returned.store(returned.load(Relaxed) + 1, Relaxed);
    }
}

#[inline(always)]
pub fn has_returned(fd: c_int) -> bool {
    STATES.get(fd as usize).is_some_and(|state| state.returned.load(Relaxed) != 0)
}

/// Those of `bytes`, just read, that are read for the first time.
#[inline(always)]
pub fn fresh(fd: c_int, bytes: u64) -> u64 {
    let Some(state) = STATES.get(fd as usize) else { return bytes };
    let returned = state.returned.load(Relaxed);
    if returned != 0 {
        state.returned.store(returned.saturating_sub(bytes), Relaxed);
    }
    bytes.saturating_sub(returned)
}
