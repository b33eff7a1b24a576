//! Remembers which file a path meant, as the program spelled it.
//!
//! A stat or an open tells which inode it found. While that is the same, a spelling with no link in
//! it means the same file. Inodes are reused, so one with a link must also have the same *version*:
//! the second, or for an open the inode's time of change. A call that tells no inode goes by the
//! second alone.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use iotrace_format::ObjectId;

use super::folders::{self, Links, hash};
use crate::process;
use crate::sys::clock;

large! {
    /// Pairs of a check and a value, so that half of another thread's store is not taken for whole. A
    /// value has the id, then bits of the inode's hash, then of the version's.
    static KNOWN: [[AtomicU64; 2]; 2048] = [const { [const { AtomicU64::new(0) }; 2] }; 2048];
}

const ID: u64 = ObjectId::LIMIT as u64 - 1;
const VERSION: u64 = u64::MAX << 46;
const INODE: u64 = !(ID | VERSION);

/// What a stat tells of a file.
#[derive(Clone, Copy)]
pub struct Found {
    /// Its device and number.
    pub inode: (u64, u64),
    /// A hash of its time of change.
    pub changed: u64,
    /// It has no second name but through symbolic links.
    pub has_one_name: bool,
}

impl Found {
    #[inline(always)]
    pub fn new(inode: (u64, u64), changed: (i64, i64), mode: u32, names: u64) -> Self {
        let has_one_name = names == 1 || mode & libc::S_IFMT == libc::S_IFDIR;
        Self { inode, changed: hash(changed), has_one_name }
    }
}

/// What a call tells of the file that it reached.
#[derive(Clone, Copy)]
pub enum Evidence {
    Nothing,
    Stat(Found),
    Open(Found),
}

/// One use of a path.
pub struct Spelling {
    /// All of the key but what a look-up may change: the session, and the count of changes.
    spelled: u64,
    evidence: Evidence,
    /// The bits of a value beside the id.
    stamp: u64,
}

impl Spelling {
    /// `None` if nothing may be remembered of it.
    #[inline(always)]
    pub fn new(directory: i32, path: &[u8], follow: bool, evidence: Evidence) -> Option<Self> {
        let (kind, inode, version) = match evidence {
            Evidence::Nothing => (0_u8, (0, 0), clock::coarse_seconds()),
            Evidence::Stat(found) => (1, found.inode, clock::coarse_seconds()),
            Evidence::Open(found) => (2, found.inode, found.changed),
        };
        let spelled = hash((path, folders::start_of(directory, path)?, follow, kind));
        // A version of zero stands for any.
        let stamp = hash(inode) & INODE | (version << 1 | 1) << VERSION.trailing_zeros();
        Some(Self { spelled, evidence, stamp })
    }

    /// Ids belong to a session, and a forked child has another.
    #[inline(always)]
    fn place(&self) -> Option<(u64, &'static [AtomicU64; 2])> {
        let session = process::session().map_or(0, |session| std::ptr::from_ref(session).addr());
        let key = hash((self.spelled, session, folders::changes()));
        Some((key, KNOWN.get(self.spelled as usize % KNOWN.len())?))
    }

    /// The file that it meant last time, if it still does. `NONE` is one that is not traced.
    #[inline(always)]
    pub fn recall(&self) -> Option<ObjectId> {
        let (key, [check, value]) = self.place()?;
        let value = Some(value.load(Relaxed)).filter(|value| check.load(Relaxed) == key ^ value)?;
        let (differs, has_version) = (value ^ self.stamp, value & VERSION != 0);
        if differs & INODE != 0 {
            // Another process may have changed a link on the way. An open asks the kernel anyway.
            if has_version || !matches!(self.evidence, Evidence::Open(..)) {
                folders::forget();
            }
            return None;
        }
        (!has_version || differs & VERSION == 0).then_some(ObjectId((value & ID) as u32))
    }

    /// Whether what [`Self::recall`] found rests on no link.
    pub fn has_no_link(&self) -> bool {
        self.place().is_some_and(|(_, [_, value])| value.load(Relaxed) & VERSION == 0)
    }

    pub fn remember(&self, file: ObjectId, links: Links) {
        let stamp = match (links, self.evidence) {
            (Links::Fleeting, _) => return,
            (Links::Ordinary, _) | (_, Evidence::Nothing) => self.stamp,
            (Links::None, _) => self.stamp & INODE,
        };
        if let Some((key, [check, value])) = self.place() {
            let new = stamp | u64::from(file.0);
            value.store(new, Relaxed);
            check.store(key ^ new, Relaxed);
        }
    }
}
