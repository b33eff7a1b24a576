//! What a process remembers of its own past without a session: its fork, its children, its exit.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use iotrace_format::note::Clock;

use super::Session;
use crate::settings::Settings;
use crate::sys::clock;
use crate::sys::memory::Slot;

/// The newest session of this process or of one that it was forked from.
pub static INHERITED: Slot<Session> = Slot::empty();
/// A static program that a `vfork` child started while there was no session.
pub static STATIC_CHILD: Slot<Vec<u8>> = Slot::empty();
pub static EXITED: AtomicBool = AtomicBool::new(false);
/// The counter, monotonic and wall clock at the fork that made this process.
static FORKED: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// When this process image began.
pub(super) fn started(settings: &Settings) -> Clock {
    match FORKED.each_ref().map(|part| part.load(Relaxed)) {
        [0, ..] => settings.loaded,
        [counter, monotonic_ns, wall_ns] => Clock { counter, monotonic_ns, wall_ns },
    }
}

/// For a forked child.
pub fn begin_anew() {
    let Clock { counter, monotonic_ns, wall_ns } = clock::reading();
    for (part, value) in FORKED.iter().zip([counter, monotonic_ns, wall_ns]) {
        part.store(value, Relaxed);
    }
    STATIC_CHILD.set(None);
}

pub fn note_at_exit(static_program: Vec<u8>) {
    if STATIC_CHILD.get().is_none() {
        STATIC_CHILD.set(Some(Box::leak(Box::new(static_program))));
    }
}
