//! Remembers which folders are links, so that a path in a known folder costs no system call.
//!
//! What is remembered holds for one *era*. An era ends each second, since other processes change
//! links unseen, and at once when this process makes a link, renames or removes a name that it has
//! walked through, or starts or reaps a child. Each table is a cache with no lock: a key has one place, and
//! is checked there.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rustc_hash::FxBuildHasher;

use super::paths;
use crate::sys::{clock, file, thread};

/// Counts the changes that ended an era.
static CHANGES: AtomicU32 = AtomicU32::new(1);
/// Counts the meanings that each descriptor has had, and the working directory as `AT_FDCWD`.
static MEANINGS: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];
/// libc may change the working directory where no hook sees it.
static WANDERS: AtomicBool = AtomicBool::new(false);

large! {
    /// The keys of folders that are no links.
    static PLAIN: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
}
/// By the hash of a name, the count of changes when it was last walked through.
static WALKED: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; 1024];
large! {
    /// Targets of links, and paths of descriptors and of folders: a check, a length, and the text.
    static TEXTS: [[AtomicU64; 64]; 128] = [const { [const { AtomicU64::new(0) }; 64] }; 128];
}

#[inline(always)]
pub fn hash(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key)
}

#[inline(always)]
fn place<T, const N: usize>(table: &[T; N], key: u64) -> Option<&T> {
    table.get(key as usize % N)
}

#[inline(always)]
pub fn changes() -> u32 {
    CHANGES.load(Relaxed)
}

/// Ends the era.
pub fn forget() {
    CHANGES.fetch_add(1, Relaxed);
}

/// The program has renamed or removed this path, or put something in its place.
pub fn changed(path: &[u8]) {
    let name = path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default();
    if place(&WALKED, hash(name)).is_some_and(|walked| walked.load(Relaxed) == changes()) {
        forget();
    }
}

/// A descriptor, or `AT_FDCWD`, may stand for another folder from now on.
#[inline(always)]
pub fn moved(directory: i32) {
    if let Some(meaning) = place(&MEANINGS, directory as u64) {
        meaning.store(meaning.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

pub fn distrust_working_directory() {
    WANDERS.store(true, Relaxed);
}

/// Stands for the folder at which a path starts; `None` if nothing may be remembered of it.
#[inline(always)]
pub fn start_of(directory: i32, path: &[u8]) -> Option<u64> {
    match directory {
        // A `vfork` child has its own descriptors and working directory, but its parent's tables.
        _ if thread::current().is_vfork_child() => None,
        _ if path.starts_with(b"/") => Some(u64::MAX),
        libc::AT_FDCWD if WANDERS.load(Relaxed) => None,
        _ => {
            let meaning = place(&MEANINGS, directory as u64)?.load(Relaxed);
            Some(u64::from(directory as u32) << 32 | u64::from(meaning))
        }
    }
}

fn recall(key: u64) -> Option<Vec<u8>> {
    let [check, length, words @ ..] = place(&TEXTS, key)?;
    let length = length.load(Relaxed) as usize;
    let mut text = Vec::with_capacity(length + 8);
    words
        .get(..length.div_ceil(8))?
        .iter()
        .for_each(|it| text.extend(it.load(Relaxed).to_le_bytes()));
    text.truncate(length);
    (check.load(Relaxed) == hash((key, &text))).then_some(text)
}

fn remember(key: u64, text: &[u8]) {
    if let Some([check, length, words @ ..]) = place(&TEXTS, key)
        && text.len() <= size_of_val(words)
    {
        for (word, bytes) in words.iter().zip(text.chunks(8)) {
            word.store(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)), Relaxed);
        }
        length.store(text.len() as u64, Relaxed);
        check.store(hash((key, text)), Relaxed);
    }
}

/// What a resolved path rests on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Links {
    None,
    Ordinary,
    /// A link in `/proc`, which may change at any moment.
    Fleeting,
}

struct Walk {
    changes: u32,
    second: u64,
    links: Links,
}

impl Walk {
    fn key(&self, of: impl Hash) -> u64 {
        hash((of, self.changes, self.second))
    }

    fn pass(&self, name: &[u8]) {
        place(&WALKED, hash(name)).inspect(|walked| walked.store(self.changes, Relaxed));
    }

    fn start(&self, directory: i32, path: &[u8]) -> Option<Vec<u8>> {
        let key = start_of(directory, path).map(|start| self.key(start));
        key.and_then(recall).or_else(|| {
            let folder = paths::folder_of(directory)?;
            folder.split(|&byte| byte == b'/').for_each(|name| self.pass(name));
            key.inspect(|&key| remember(key, &folder));
            Some(folder)
        })
    }

    /// Resolves a folder. It is remembered whole, with a last byte for what it rests on, so that
    /// the cost of a new name does not grow with its depth.
    fn folder(&mut self, directory: i32, spelled: &[u8]) -> Option<Vec<u8>> {
        if spelled.is_empty() {
            return self.start(directory, spelled);
        }
        let key = start_of(directory, spelled).map(|start| self.key((start, spelled)));
        if let Some(mut folder) = key.and_then(recall) {
            let has_links = folder.pop()? != Links::None as u8;
            self.links = if has_links { Links::Ordinary } else { Links::None };
            return Some(folder);
        }
        let is_absolute = spelled.starts_with(b"/");
        let start = if is_absolute { Vec::new() } else { self.start(directory, spelled)? };
        let folder = paths::walk(start, spelled, true, |path, _| self.link(path, false));
        if let Some(key) = key.filter(|_| self.links != Links::Fleeting) {
            remember(key, &[&folder[..], &[self.links as u8]].concat());
        }
        Some(folder)
    }

    /// A last name is not remembered as plain: there are many, and they come and go.
    fn link(&mut self, path: &[u8], is_last: bool) -> Option<Vec<u8>> {
        let key = self.key(path);
        let plain = place(&PLAIN, key).filter(|plain| plain.load(Relaxed) != key)?;
        let is_fleeting = path.starts_with(b"/proc/");
        let target = recall(key).or_else(|| {
            file::read_link(path).inspect(|it| _ = (!is_fleeting).then(|| remember(key, it)))
        });
        match target {
            None if is_last => return None,
            None => plain.store(key, Relaxed),
            Some(_) if is_fleeting => self.links = Links::Fleeting,
            Some(_) => self.links = self.links.max(Links::Ordinary),
        }
        self.pass(paths::split_name(path).1);
        target
    }
}

/// Like [`paths::resolve`]. `follow` says of the last name whether to follow it if it is a link.
pub fn resolve(
    directory: i32,
    path: &[u8],
    follow: impl Fn(&[u8]) -> bool,
) -> Option<(Vec<u8>, Links)> {
    let mut walk = Walk { changes: changes(), second: clock::coarse_seconds(), links: Links::None };
    let named = path.iter().rposition(|&byte| byte != b'/').map_or(path.len(), |last| last + 1);
    let (folder, name) = paths::split_name(path.get(..named)?);
    let folder = walk.folder(directory, folder)?;
    let link = |path: &[u8], is_last: bool| {
        (!is_last || follow(path)).then(|| walk.link(path, is_last))?
    };
    Some((paths::walk(folder, name, true, link), walk.links))
}
