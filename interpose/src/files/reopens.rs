//! Spares the `fstat` for a file that is opened over and over, as for each record of a log.
//!
//! An open that found a known file under a path with no link in it is trusted until the kernel's
//! next tick, which is 1 to 10 ms away, or until this process removes or renames anything.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use iotrace_format::ObjectId;

use super::Opening;
use super::folders::{self, hash};
use crate::process;
use crate::sys::clock;

const ID: u64 = ObjectId::LIMIT as u64 - 1;

/// Each entry is the id, and above it the bits of its key.
static RECENT: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];
static REMOVALS: AtomicU32 = AtomicU32::new(0);

/// The program has removed or renamed a name.
pub fn forget() {
    REMOVALS.fetch_add(1, Relaxed);
}

/// One open of a path. It is made before the kernel is asked, so a change in between outdates it.
pub(super) struct Reopen {
    place: &'static AtomicU64,
    key: u64,
}

impl Reopen {
    #[inline(always)]
    pub fn new(how: Opening<'_>) -> Option<Self> {
        let session = std::ptr::from_ref(process::session()?).addr();
        let spelled = hash((how.path, folders::start_of(how.directory, how.path)?));
        let changes = (folders::changes(), REMOVALS.load(Relaxed));
        let key = hash((spelled, session, changes, clock::coarse_ns())) & !ID;
        Some(Self { place: RECENT.get(spelled as usize % RECENT.len())?, key })
    }

    #[inline(always)]
    pub fn recall(&self) -> Option<ObjectId> {
        let entry = self.place.load(Relaxed);
        (entry & !ID == self.key).then_some(ObjectId((entry & ID) as u32))
    }

    pub fn remember(&self, file: ObjectId) {
        self.place.store(self.key | u64::from(file.0), Relaxed);
    }
}
