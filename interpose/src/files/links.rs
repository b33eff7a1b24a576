//! Tells whether the last name of a path that was only looked at is a link, mostly without asking.
//!
//! A `stat` or an `access` follows a link and does not say so, and to ask of each new name would
//! double the requests to a file server. So a process asks until enough names in a row were no
//! links. After that it *guesses* that a name is none, unless something speaks against that: it has
//! seen a link of that name, or knows the inode by another. A wrong guess is corrected when the
//! file is opened through the link, or is found unchanged under its own name.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use iotrace_format::ObjectId;
use iotrace_format::fact::Fact;

use super::Opening;
use super::folders::{self, hash};
use super::spellings::Found;
use crate::process::{self, Session};
use crate::record::objects::naming::{CORRECTED, GUESSED, SURE};
use crate::record::{self, objects};
use crate::sys::{file, paths};

const ENOUGH: u32 = 16;

static PLAIN_IN_A_ROW: AtomicU32 = AtomicU32::new(0);
static HAS_SEEN: AtomicBool = AtomicBool::new(false);
static HAS_GUESSED: AtomicBool = AtomicBool::new(false);
large! {
    /// The hashes of links' last names. Like the next, this is a cache: a key has one place.
    static NAMES: [AtomicU64; 512] = [const { AtomicU64::new(0) }; 512];
    /// The id under which each inode was last found, then bits of its hash, then of its time of change.
    static INODES: [AtomicU64; 8192] = [const { AtomicU64::new(0) }; 8192];
}

const ID: u64 = ObjectId::LIMIT as u64 - 1;
const CHANGED: u64 = u64::MAX << 44;

fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default()
}

fn place_of_name(path: &[u8]) -> Option<(&'static AtomicU64, u64)> {
    let key = hash(last_name(path));
    Some((NAMES.get(key as usize % NAMES.len())?, key))
}

/// An inode's place, and its entry without the id. Ids belong to a session.
fn place_of_inode(session: &Session, found: Found) -> Option<(&'static AtomicU64, u64)> {
    let key = hash((found.inode, std::ptr::from_ref(session).addr()));
    let place = INODES.get(key as usize % INODES.len()).filter(|_| found.has_one_name)?;
    Some((place, key & !(ID | CHANGED) | found.changed << CHANGED.trailing_zeros()))
}

/// The program has made, listed or looked at a link.
pub fn seen(path: &[u8]) {
    HAS_SEEN.store(true, Relaxed);
    place_of_name(path).inspect(|(place, key)| place.store(*key, Relaxed));
}

/// Whether to take a path, whose folder is resolved, for no link.
pub(super) fn may_guess(path: &[u8], found: Option<Found>) -> bool {
    let is_known_otherwise = |session| {
        let (place, entry) = place_of_inode(session, found?)?;
        let old = Some(place.load(Relaxed)).filter(|old| (old ^ entry) & !(ID | CHANGED) == 0)?;
        Some(objects::known_file(session, path) != Some(ObjectId((old & ID) as u32)))
    };
    let may = PLAIN_IN_A_ROW.load(Relaxed) >= ENOUGH
        && !(HAS_SEEN.load(Relaxed)
            && place_of_name(path).is_some_and(|it| it.0.load(Relaxed) == it.1))
        && process::session().is_some_and(|session| is_known_otherwise(session) != Some(true));
    if may && !HAS_GUESSED.load(Relaxed) {
        HAS_GUESSED.store(true, Relaxed);
    }
    may
}

/// The kernel has said that `named`, whose folder is resolved, leads to `target`.
pub(super) fn learn(named: &[u8], target: &[u8]) {
    if named == target {
        PLAIN_IN_A_ROW.store((PLAIN_IN_A_ROW.load(Relaxed) + 1).min(ENOUGH), Relaxed);
        return;
    }
    // Links come in flocks.
    PLAIN_IN_A_ROW.store(0, Relaxed);
    seen(named);
    if let Some(session) = process::session()
        && session.settings.filter.traces(target)
        && let Some(file) = objects::known_file(session, named)
    {
        correct(session, file, target);
    }
}

/// An open has reached `target`.
pub(super) fn opened(how: Opening<'_>, target: &[u8]) {
    let is_as_spelled = || {
        let start = (!how.path.starts_with(b"/"))
            .then(|| folders::resolve(how.directory, b".", |_| false))
            .flatten();
        let start = start.map(|(start, _)| start).unwrap_or_default();
        paths::walk(start, how.path, false, |_, _| None) == target
    };
    // A link often has its target's name, in another folder.
    if (last_name(how.path) != last_name(target) || HAS_GUESSED.load(Relaxed) && !is_as_spelled())
        && let Some((named, _)) = folders::resolve(how.directory, how.path, |_| false)
        && named != target
        // What is remembered of the folder may be out of date.
        && file::read_link(&named[..]).is_some()
    {
        learn(&named, target);
    }
}

/// A stat or an open has found an inode under `path`, which has the id `file` and this `naming`.
pub(super) fn reached(
    session: &'static Session,
    found: Found,
    file: ObjectId,
    path: &[u8],
    naming: u8,
) {
    let Some((place, entry)) = place_of_inode(session, found) else { return };
    let old = place.swap(entry | u64::from(file.0), Relaxed);
    // A rename would have changed the time, and so would a new file in an old inode.
    if naming == SURE && old & !ID == entry && old & ID != u64::from(file.0) {
        correct(session, ObjectId((old & ID) as u32), path);
    }
}

/// Gives a link's calls to its target, unless some of them were on the link itself.
fn correct(session: &'static Session, link: ObjectId, target: &[u8]) {
    if objects::marks(session, link) == GUESSED && objects::mark(session, link, CORRECTED) {
        record::fact(session, &Fact::Named { object: link, name: target.to_vec() });
    }
}
