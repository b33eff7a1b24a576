//! The work that follows a thread's outermost calls now and then, behind one comparison.

use std::cell::Cell;

use iotrace_format::{Layer, Scope, Ticks};

use super::regions::Regions;
use super::{Record, shortcut, sites};
use crate::process::Session;
use crate::sys::thread::{self, Thread};

/// After this many novelties of a kind, ever fewer are a reason to sample.
const ALWAYS_NEW: u32 = 32;

/// The samples that come in quick succession after something new.
const BURST: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Novelty {
    /// A path is named. It is worth one sample, and no burst: a job may open its file at each step.
    Path,
    /// A file is open for the first time.
    File,
    Dataset,
}

/// All zeros is a thread in no region, whose next call is sampled.
pub struct Watch {
    /// Calls that end before this need nothing. It is zero inside a region.
    quiet_until: Cell<Ticks>,
    next_sample: Cell<Ticks>,
    /// Samples since the last novelty, and how many novelties of each kind there have been.
    samples: Cell<u32>,
    novelties: [Cell<u32>; 3],
    pub regions: Regions,
}

impl Watch {
    #[inline(always)]
    pub(super) fn quiet_until(&self) -> Ticks {
        self.quiet_until.get()
    }

    pub fn rearm(&self) {
        self.quiet_until.set(if self.regions.is_empty() { self.next_sample.get() } else { 0 });
        shortcut::close();
    }

    /// Sampling by time finds the calls that take the time. The gap grows from nothing to
    /// about 6 ms at once, and then slowly to about 0.4 s.
    fn gap(&self) -> Ticks {
        match self.samples.replace(self.samples.get().saturating_add(1)) {
            0 | 1 => 0,
            2 => 1 << 12,
            3 => 1 << 15,
            samples => 1 << (18 + samples / 8).min(24),
        }
    }
}

/// The thread turns to a file or a dataset, so its next calls are worth sampling.
pub fn expect_new_site(novelty: Novelty) {
    let watch = &thread::current().watch;
    let Some(seen) = watch.novelties.get(novelty as usize) else { return };
    let count = seen.get().wrapping_add(1);
    seen.set(count);
    if count <= ALWAYS_NEW || count.trailing_zeros() + 2 >= count.ilog2() {
        watch.samples.set(if novelty == Novelty::Path {
            watch.samples.get().min(BURST)
        } else {
            0
        });
        watch.next_sample.set(0);
        watch.rearm();
    }
}

#[inline(always)]
pub(super) fn after(session: &'static Session, thread: &Thread, record: &Record) {
    if record.time() >= thread.watch.quiet_until.get() && thread.stack.is_empty() {
        match *record {
            Record::Leaf(event) => attend(session, event.scope(), event.end),
            Record::Leave(event) => {
                attend(
                    session,
                    Scope { object: event.object, ..thread.stack.last_left() },
                    event.end,
                );
            }
            Record::Enter(_) => {}
        }
    }
}

#[inline(never)]
fn attend(session: &'static Session, Scope { call, object, start, .. }: Scope, end: Ticks) {
    let watch = &thread::current().watch;
    // The thread was free during a span, and is somewhere else when it ends.
    if call.is_span() || call.layer() == Layer::Tracer {
        return;
    }
    if call.layer() != Layer::Mpi {
        watch.regions.add_io(end.saturating_sub(start));
    }
    if end >= watch.next_sample.get() && (call.layer() != Layer::Mpi || call.is_collective()) {
        // A signal handler that interrupts the sample takes none of its own.
        watch.next_sample.set(Ticks::MAX);
        sites::sample(session, call, object);
        watch.next_sample.set(end.saturating_add(watch.gap()));
        watch.rearm();
    }
}
