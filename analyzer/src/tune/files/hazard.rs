//! Tells from one run's change of a file whether another run would build on it.

use std::collections::BTreeMap;

use super::change::Change;
use super::disk::{Before, Content};
use crate::model::Layer;
use crate::tune::usage::{Access, First, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    Updated,
    Mapped,
    Consumed,
    Moved,
    Appended,
    /// Appended to, and text.
    Logged,
    Extended,
    Inherited,
    Successor,
    Sought,
    Exclusive,
    Unseen,
}

impl Hazard {
    /// What the job does to the file.
    pub fn words(self) -> &'static str {
        match self {
            Self::Updated => "the job reads it and then changes it",
            Self::Mapped => "the job changes it with no write call, as through a mapping",
            Self::Consumed => "the job reads it and then removes it",
            Self::Moved => "the job moves it away",
            Self::Appended | Self::Logged => "the job appends to it",
            Self::Extended => "the job makes it longer, and does not write all of it",
            Self::Inherited => "the job reads what an earlier run wrote to it",
            Self::Successor => {
                "the job reads a file of the same numbered series, so the next run may start from this one"
            }
            Self::Sought => "the job looks for it and then makes it, so the next run would find it",
            Self::Exclusive => "the job refuses to overwrite it (MPI_MODE_EXCL)",
            Self::Unseen => "it changed during the run, and not by a call in the trace",
        }
    }

    /// What the run did with the file as it found it.
    pub fn shown(change: &Change) -> Option<Self> {
        let Some(usage) = change.usage else {
            return matches!(change.before, Before::File(_)).then_some(Self::Unseen);
        };
        if change.before == Before::Absent {
            return None;
        }
        let fresh = usage.emptied.min(usage.removed).min(usage.renamed).min(change.replaced);
        // What is appended leaves the old bytes in front, where a read finds them.
        let had_data = matches!(change.before, Before::File(old) if old.size > 0)
            || change.before == Before::Older;
        let keeps_old = usage.appends && had_data && usage.written < fresh;
        if reads_old_data(usage, fresh) || keeps_old && usage.read < fresh {
            Some(match change.after {
                None if usage.renamed.happened() => Self::Moved,
                None => Self::Consumed,
                Some(_) => Self::Updated,
            })
        } else if usage.renamed < usage.opened.min(usage.written).min(change.replaced)
            || keeps_old && fresh.happened() && fresh == usage.renamed
        {
            Some(Self::Moved)
        } else if fresh.happened() {
            None
        } else if let Some(growth) = Self::growth(change, usage) {
            Some(growth)
        } else {
            // Some MPI libraries take `mmap` over, so that the trace does not show the mapping.
            let is_silent = writes(usage).next().is_none() && usage.library().is_none();
            (is_silent && had_data).then_some(Self::Mapped)
        }
    }

    /// What the next run would do with a file that this one began.
    pub fn foreseen(change: &Change) -> Option<Self> {
        let usage = change.usage.filter(|_| change.after.is_some())?;
        let is_new = match change.before {
            Before::File(old) => old.size == 0,
            before => before != Before::Older,
        };
        let (made, mode) = (usage.written.min(change.replaced), |it| usage.mpi_modes.contains(&it));
        if !is_new || usage.removed < made.min(usage.missed) {
            return None;
        } else if mode("MPI_MODE_EXCL") {
            return Some(Self::Exclusive);
        } else if change.content == Content::Hdf5 && usage.library() != Some(Layer::Hdf5) {
            // HDF5 is linked statically, so its own look for an old file passes for the program's.
            return None;
        } else if usage.missed < made.min(usage.emptied) && usage.removed >= made {
            return Some(Self::Sought);
        }
        let appends = match usage.library() {
            Some(Layer::MpiIo) => mode("MPI_MODE_APPEND") || usage.measured < made,
            Some(_) => false,
            None => usage.appends && usage.written.happened(),
        };
        (appends && !usage.emptied.happened()).then(|| Self::appended(change))
    }

    /// How the file grew, if it still has bytes from before.
    fn growth(change: &Change, usage: &Usage) -> Option<Self> {
        let (size, mut own) = (change.after?.size, Written::default());
        writes(usage).for_each(|it| own.add(it));
        let (lowest, written) = (own.ranges.keys().next().copied(), own.placed + own.unplaced);
        let is_asked = usage.appends || usage.mpi_modes.contains(&"MPI_MODE_APPEND");
        let (appends, has_rest) = match change.before {
            Before::File(old) if old.size == 0 || size <= old.size => return None,
            Before::File(old) => {
                let is_at_end = lowest.map_or(old.size + written == size, |it| it >= old.size);
                (is_asked || is_at_end, written < size)
            }
            Before::Older => (is_asked, lowest.map_or(written < size, |it| it > 0)),
            // It may be new, and then the bytes that were not written are holes.
            _ => (is_asked && written < size, false),
        };
        if appends { Some(Self::appended(change)) } else { has_rest.then_some(Self::Extended) }
    }

    fn appended(change: &Change) -> Self {
        let is_plain = change.usage.is_some_and(|it| it.library().is_none());
        if is_plain && change.content == Content::Text { Self::Logged } else { Self::Appended }
    }
}

fn writes(usage: &Usage) -> impl Iterator<Item = &Access> {
    usage.accesses.iter().filter(|it| it.is_write)
}

/// Whether, before the file was made `fresh`, the run read bytes that it had not written.
fn reads_old_data(usage: &Usage, fresh: First) -> bool {
    if usage.read >= fresh || usage.read < usage.written {
        return usage.read < fresh;
    }
    let mut accesses = Vec::from_iter(usage.accesses.iter().filter(|it| it.at < fresh));
    accesses.sort_by_key(|it| it.at);
    let (mut own, mut read) = (Written::default(), 0);
    accesses.into_iter().any(|it| {
        if it.is_write {
            let offset = it.offset.map(|offset| offset.saturating_sub(usage.gap));
            let margins = it.offset.zip(offset).map_or(0, |(at, from)| at - from + usage.gap);
            own.add(&Access { offset, bytes: it.bytes.saturating_add(margins), ..*it });
            return false;
        }
        read += it.bytes;
        match it.offset.filter(|_| own.unplaced == 0) {
            Some(offset) => !own.covers(offset, offset.saturating_add(it.bytes)),
            None => read > own.placed + own.unplaced,
        }
    })
}

/// The bytes of a file that a run has written.
#[derive(Default)]
struct Written {
    /// From start to end. No two touch.
    ranges: BTreeMap<u64, u64>,
    /// The sum of their lengths.
    placed: u64,
    /// Bytes whose offset is not known.
    unplaced: u64,
}

impl Written {
    fn add(&mut self, write: &Access) {
        let Some(mut start) = write.offset else { return self.unplaced += write.bytes };
        let mut end = start.saturating_add(write.bytes);
        while let Some((&from, &to)) = self.last_from(end).filter(|(_, to)| **to >= start) {
            self.ranges.remove(&from);
            self.placed -= to - from;
            (start, end) = (start.min(from), end.max(to));
        }
        self.ranges.insert(start, end);
        self.placed += end - start;
    }

    fn covers(&self, start: u64, end: u64) -> bool {
        self.last_from(start).is_some_and(|(_, &to)| to >= end)
    }

    fn last_from(&self, offset: u64) -> Option<(&u64, &u64)> {
        self.ranges.range(..=offset).next_back()
    }
}
