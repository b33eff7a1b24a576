//! Tells which file lies at an address, and which mapped files have lately been touched.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use iotrace_format::ObjectId;
use iotrace_format::profile::{FAULT_AROUND, Record};

use crate::record::session::Session;
use crate::record::{objects, sites, thread};
use crate::sys::maps::{self, PageTable};
use crate::sys::signals::Blocked;
use crate::sys::{self, clock, modules, stack, usage};

/// Asking the kernel may take one part in this many of the time.
const THRIFT: u64 = 100;
/// A look at a large mapping sees only some of its pages, and may miss this many faults.
const TOO_FEW_TO_SEE: u64 = 256;
/// A look costs little beside this many faults.
const WORTH_A_LOOK: u64 = 64;

struct Mapping {
    start: AtomicUsize,
    /// Zero if the place is free. It is set last.
    end: AtomicUsize,
    file: AtomicU64,
    pages_in_use: AtomicU64,
    faults: AtomicU64,
    /// The part of [`usage::dirtied`] that came before the mapping, or that its syncs have had.
    synced: AtomicU64,
}

/// The latest mappings. The kernel's list has the rest, and those that a forked child inherits.
static KNOWN: [Mapping; 64] = [const {
    Mapping {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        file: AtomicU64::new(0),
        pages_in_use: AtomicU64::new(0),
        faults: AtomicU64::new(0),
        synced: AtomicU64::new(0),
    }
}; 64];
static NEXT: AtomicUsize = AtomicUsize::new(0);
/// This process, or one that it was forked from, has mapped a traced file.
static ANY: AtomicBool = AtomicBool::new(false);
/// Some such mapping is not among the known ones.
static SOME_UNKNOWN: AtomicBool = AtomicBool::new(false);

impl Mapping {
    fn range(&self) -> Option<Range<usize>> {
        let end = self.end.load(Acquire);
        (end != 0).then(|| self.start.load(Relaxed)..end)
    }

    fn overlaps(&self, other: &Range<usize>) -> bool {
        self.range().is_some_and(|own| own.start < other.end && other.start < own.end)
    }

    fn file(&self) -> ObjectId {
        ObjectId(self.file.load(Relaxed) as u32)
    }
}

fn at(address: usize) -> Option<&'static Mapping> {
    KNOWN.iter().find(|it| it.overlaps(&(address..address.saturating_add(1))))
}

/// `dirtied` is the process's count from before the mapping was made.
pub fn add(range: Range<usize>, file: ObjectId, dirtied: u64) {
    ANY.store(true, Relaxed);
    forget(&range);
    let places = std::iter::repeat_with(|| KNOWN.get(NEXT.fetch_add(1, Relaxed) % KNOWN.len()));
    let mut places = places.flatten();
    let free = places.by_ref().take(KNOWN.len()).find(|it| it.range().is_none());
    let Some(place) = free.or_else(|| places.next()) else { return };
    if place.end.swap(0, Relaxed) != 0 {
        SOME_UNKNOWN.store(true, Relaxed);
    }
    place.start.store(range.start, Relaxed);
    place.file.store(file.0.into(), Relaxed);
    place.pages_in_use.store(0, Relaxed);
    place.faults.store(0, Relaxed);
    place.synced.store(dirtied, Relaxed);
    place.end.store(range.end, Release);
}

/// The file that an `msync` is on, and the most bytes that it can have to write. Stores pass no
/// hook, but the kernel counts the pages that they change.
pub fn before_sync(
    session: &'static Session,
    address: usize,
    length: u64,
) -> Option<(ObjectId, u64)> {
    if at(address).is_none() && SOME_UNKNOWN.load(Relaxed) && !thread::current().is_vfork_child() {
        let look = || session.is_ours().then(|| list(session, |it| it.contains(&address)));
        stack::on_spare(&Blocked::new(), look);
    }
    let mapping = at(address)?;
    let bytes = match usage::dirtied() {
        // Not every kernel and file system counts them.
        0 => length,
        dirtied => dirtied.saturating_sub(mapping.synced.load(Relaxed)).min(length),
    };
    mapping.synced.fetch_add(bytes, Relaxed);
    Some((mapping.file(), bytes))
}

pub fn may_hold_file(range: &Range<usize>) -> bool {
    ANY.load(Relaxed) && (SOME_UNKNOWN.load(Relaxed) || KNOWN.iter().any(|it| it.overlaps(range)))
}

pub(super) fn has_faulted(range: &Range<usize>) -> bool {
    KNOWN.iter().any(|it| it.overlaps(range) && it.faults.load(Relaxed) > 0)
}

/// What is left of a mapping that goes in part is found in the kernel's list again.
pub(super) fn forget(range: &Range<usize>) {
    for mapping in KNOWN.iter().filter(|it| it.overlaps(range)) {
        if mapping.range().is_some_and(|own| own.start < range.start || own.end > range.end + 4095)
        {
            SOME_UNKNOWN.store(true, Relaxed);
        }
        mapping.end.store(0, Relaxed);
    }
}

/// The ids are the parent's.
pub(super) fn in_forked_child() {
    if ANY.load(Relaxed) {
        KNOWN.iter().for_each(|mapping| mapping.end.store(0, Relaxed));
        SOME_UNKNOWN.store(true, Relaxed);
    }
}

/// Runs work unless it has lately taken more than its part of the time.
#[derive(Default)]
struct Thrift {
    not_before: u64,
}

impl Thrift {
    fn run<R>(&mut self, work: impl FnOnce() -> R) -> Option<R> {
        let start = Some(clock::monotonic_ns()).filter(|&now| now >= self.not_before)?;
        let (cpu, result) = (clock::on_core_ns(), work());
        self.not_before = start + THRIFT * clock::on_core_ns().saturating_sub(cpu);
        Some(result)
    }
}

#[derive(Default)]
pub struct Finder {
    listing: Thrift,
    looking: Thrift,
    /// The files that gained pages in the last look, with how many.
    touched: Vec<(ObjectId, u64)>,
    /// The bytes that minor faults may have mapped since a look last found a gain.
    since_gain: u64,
}

impl Finder {
    /// The module or the traced file on which these faults at an address were.
    pub fn place(&mut self, session: &'static Session, address: usize, faults: u64) -> ObjectId {
        if let Some(module) = modules::running(address) {
            return sites::module_id(session, &module);
        }
        if at(address).is_none() {
            self.listing.run(|| list(session, |it| it.contains(&address)));
        }
        at(address)
            .inspect(|it| _ = it.faults.fetch_add(faults, Relaxed))
            .map_or(ObjectId::NONE, Mapping::file)
    }

    /// Shares out faults whose addresses are not known, among the files that gained pages. A file
    /// has no more faults than pages, give or take the error of a look, so what is left over was on libraries or swapped memory.
    pub fn share_out(&mut self, session: &'static Session, faults: u64) -> Vec<(ObjectId, u64)> {
        if SOME_UNKNOWN.load(Relaxed) {
            self.listing.run(|| list(session, |_| true));
        }
        let look = ANY.load(Relaxed).then(|| self.looking.run(gains)).flatten();
        let is_fresh = look.as_ref().is_some_and(|it| !it.is_empty() || faults > TOO_FEW_TO_SEE);
        match look {
            Some(gains) if is_fresh => self.touched = gains,
            _ => self.touched.retain(|it| of_file(it.0).next().is_some()),
        }
        let pages: u64 = self.touched.iter().map(|it| it.1).sum();
        let explained = if is_fresh { faults.min(2 * pages) } else { faults };
        let share =
            |&(file, own): &(ObjectId, u64)| (file, explained.saturating_mul(own) / pages.max(1));
        let shares = Vec::from_iter(self.touched.iter().map(share).filter(|it| it.1 > 0));
        for &(file, faults) in &shares {
            of_file(file).next().map(|it| it.faults.fetch_add(faults, Relaxed));
        }
        shares
    }

    /// The file that is being read through, given these further minor faults: one that was not
    /// cached, and still gains pages. A look sees a gain only once in each of its strides.
    pub fn streamed(&mut self, minor_faults: u64) -> Option<ObjectId> {
        (ANY.load(Relaxed) && has_faulted(&(0..usize::MAX))).then_some(())?;
        self.since_gain = self.since_gain.saturating_add(minor_faults * FAULT_AROUND);
        if let Some(gains) = self.looking.run(gains).filter(|it| !it.is_empty()) {
            (self.touched, self.since_gain) = (gains, 0);
        }
        let (file, _) = *self.touched.iter().max_by_key(|it| it.1)?;
        let cold = of_file(file).find(|it| it.faults.load(Relaxed) > 0)?;
        (self.since_gain <= 2 * (cold.range()?.len() / maps::WINDOWS) as u64).then_some(file)
    }

    /// How much was used of the files in a range that took faults, for mappings that end.
    pub fn last_look(&mut self, range: &Range<usize>) -> Vec<Record> {
        let look = |mapping: &Mapping| {
            let (file, faults) = (mapping.file(), mapping.faults.swap(0, Relaxed));
            let pages = || {
                let table = PageTable::open()?;
                Some(
                    of_file(file)
                        .filter_map(Mapping::range)
                        .map(|it| table.pages_in_use(it))
                        .sum::<u64>(),
                )
            };
            let pages = match faults {
                0 => None,
                1..WORTH_A_LOOK => self.looking.run(pages)?,
                _ => pages(),
            };
            Some(Record::Touched {
                file,
                faults,
                bytes: pages.filter(|&it| it > 0)? * sys::page_size() as u64,
            })
        };
        KNOWN.iter().filter(|it| ANY.load(Relaxed) && it.overlaps(range)).filter_map(look).collect()
    }
}

fn of_file(file: ObjectId) -> impl Iterator<Item = &'static Mapping> {
    KNOWN.iter().filter(move |it| it.range().is_some() && it.file() == file)
}

/// Takes the wanted mappings of traced files from the kernel's list.
fn list(session: &'static Session, is_wanted: impl Fn(&Range<usize>) -> bool) {
    let mut room = KNOWN.len() / 2;
    maps::each(|range, path| {
        if room > 0
            && is_wanted(&range)
            && path.starts_with(b"/")
            && !path.ends_with(b" (deleted)")
            && session.settings.filter.traces(path)
            && !KNOWN.iter().any(|it| it.overlaps(&range))
            && modules::running(range.start).is_none()
            && let Some(file) = objects::file(session, path)
        {
            room -= 1;
            add(range, file, 0);
        }
    });
}

fn gains() -> Vec<(ObjectId, u64)> {
    let Some(table) = PageTable::open() else { return Vec::new() };
    let gain = |mapping: &Mapping| {
        let now = table.pages_in_use(mapping.range()?);
        let gain = now.checked_sub(mapping.pages_in_use.swap(now, Relaxed))?;
        (gain > 0).then(|| (mapping.file(), gain))
    };
    KNOWN.iter().filter_map(gain).collect()
}
