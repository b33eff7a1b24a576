//! Holds back a process's first failed calls, checks of access and listings. Every shell searches
//! `PATH` and every library looks for its configuration, which is no reason to leave a trace. And
//! `ls` must not find one that it made itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use iotrace_format::{Call, Event};

use super::Session;
use crate::record::{self, objects};
use crate::sys::memory::Slot;
use crate::sys::{self, thread};

struct Probe {
    path: Vec<u8>,
    event: Event,
    thread: u32,
}

static HELD: [Slot<Probe>; 48] = [const { Slot::empty() }; 48];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// False for other calls, and once there are so many that the searching may be worth a report.
pub fn hold(path: &[u8], event: Event) -> bool {
    if event.error == 0 && !matches!(event.call, Call::Access | Call::ListDirectory) {
        return false;
    }
    thread::current().is_vfork_child()
        || HELD.get(COUNT.fetch_add(1, Relaxed)).is_some_and(|slot| {
            let probe = Probe { path: path.to_vec(), event, thread: sys::tid() };
            slot.set(Some(Box::leak(Box::new(probe))));
            true
        })
}

/// Records those of the thread that has just started the session.
pub(super) fn release(session: &'static Session) {
    for probe in HELD.iter().filter_map(Slot::get).filter(|probe| probe.thread == sys::tid()) {
        if let Some(object) = objects::file(session, &probe.path) {
            record::leaf(Event { object, ..probe.event });
        }
    }
}
