//! The regions that a thread is in. They have a stack of their own, apart from that of calls.

use std::cell::Cell;

use iotrace_format::note::Note;
use iotrace_format::{Call, Event, ObjectId, Ticks};

use super::objects::Quota;
use super::session::{self, Session};
use super::thread;
use crate::sys::clock;

const MAX_DEPTH: usize = 32;
const MAX_NAME: usize = 256;

static REGIONS: Quota = Quota::new(1 << 14);

#[derive(Clone, Copy)]
struct Open {
    /// `NONE` past the quota.
    id: ObjectId,
    name: u32,
    start: u64,
    io_before: Ticks,
}

/// All zeros is an empty stack.
pub struct Regions {
    /// It counts on past [`MAX_DEPTH`], where regions are not recorded.
    depth: Cell<usize>,
    /// The address of the session that the ids belong to, which a `fork` changes.
    session: Cell<usize>,
    /// The thread's time in outermost file calls, counted while it is in any region.
    io: Cell<Ticks>,
    open: [Cell<Open>; MAX_DEPTH],
}

impl Regions {
    pub fn is_empty(&self) -> bool {
        self.depth.get() == 0
    }

    pub fn add_io(&self, ticks: Ticks) {
        self.io.set(self.io.get().wrapping_add(ticks));
    }

    fn of(session: &Session) -> &'static Self {
        let (regions, session) =
            (&thread::current().watch.regions, std::ptr::from_ref(session).addr());
        if regions.session.replace(session) != session {
            regions.depth.set(0);
        }
        regions
    }

    fn at(&self, depth: usize) -> Option<Open> {
        self.open.get(depth).map(Cell::get)
    }

    fn leave_until(&self, depth: usize) {
        let end = clock::now();
        let left = (depth..self.depth.replace(depth)).rev().filter_map(|depth| self.at(depth));
        for open in left.filter(|open| open.id != ObjectId::NONE) {
            let bytes = self.io.get().wrapping_sub(open.io_before);
            super::leaf(Event { bytes, ..Event::new(Call::Region, open.id, open.start, end) });
        }
        thread::current().watch.rearm();
    }
}

fn clipped(name: &[u8]) -> (&[u8], u32) {
    let name = name.get(..MAX_NAME).unwrap_or(name);
    (name, iotrace_format::hash(name.iter().copied()) as u32)
}

pub fn begin(session: &'static Session, whole: &[u8]) {
    let (regions, (name, hash)) = (Regions::of(session), clipped(whole));
    let depth = regions.depth.get();
    if let Some(slot) = regions.open.get(depth) {
        let outer = depth.checked_sub(1).and_then(|outer| regions.at(outer));
        let parent = outer.map_or(ObjectId::NONE, |outer| outer.id);
        let shown = || clipped(&iotrace_format::secrets::mask_name(whole, || false)).0.to_vec();
        let note = |id| Note::Region { id, parent, name: shown() };
        let is_orphan = outer.is_some() && parent == ObjectId::NONE;
        let id = (!is_orphan).then(|| REGIONS.intern(session, &("region", parent, name), note));
        let id = id.flatten().unwrap_or(ObjectId::NONE);
        slot.set(Open { id, name: hash, start: clock::now(), io_before: regions.io.get() });
    }
    regions.depth.set(depth + 1);
    thread::current().watch.rearm();
}

/// Ends the innermost region of this name, and any that were left open inside it.
pub fn end(name: &[u8]) {
    let Some(regions) = session::current().map(Regions::of) else { return };
    let hash = clipped(name).1;
    let matches = |&depth: &usize| regions.at(depth).is_none_or(|open| open.name == hash);
    if let Some(depth) = (0..regions.depth.get()).rev().find(matches) {
        regions.leave_until(depth);
    }
}

/// The process is ending.
pub fn end_all() {
    if let Some(session) = session::current() {
        Regions::of(session).leave_until(0);
    }
}
