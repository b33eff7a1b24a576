//! Notes datasets and variables, and the ways in which they are read and written.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use iotrace_format::ObjectId;
use iotrace_format::dataset::{Dataset, Mode, Selection};
use iotrace_format::fact::Fact;
use iotrace_format::note::Note;

use super::objects::{self, Quota};
use super::session::Session;
use super::watch;

static DATASETS: Quota = Quota::new(1 << 16);

/// The object for calls on a dataset: past the quota, its file.
pub fn id(session: &'static Session, file: ObjectId, dataset: Dataset) -> ObjectId {
    intern(session, file, dataset, 0)
}

/// The same for one that is told from all others, since it may be [`named`] later.
pub fn anonymous(session: &'static Session, file: ObjectId, dataset: Dataset) -> ObjectId {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    intern(session, file, dataset, SERIAL.fetch_add(1, Relaxed))
}

pub fn named(session: &'static Session, object: ObjectId, name: Vec<u8>) {
    super::fact(session, &Fact::Named { object, name });
}

fn intern(session: &'static Session, file: ObjectId, dataset: Dataset, serial: u64) -> ObjectId {
    let key = ("dataset", file, dataset.identity(), serial);
    let note = |id| {
        watch::expect_new_site(watch::Novelty::Dataset);
        Note::Dataset { id, file, description: Box::new(dataset) }
    };
    DATASETS.intern(session, &key, note).unwrap_or(file)
}

pub fn extent(session: &'static Session, dataset: ObjectId, shape: Vec<u64>) {
    objects::note_once(session, Note::Extent { dataset, shape });
}

pub fn transfer(session: &'static Session, dataset: ObjectId, mode: Mode) {
    static TRANSFERS: Quota = Quota::new(1 << 15);
    let note = |_| {
        watch::expect_new_site(watch::Novelty::Transfer);
        Note::Transfer { dataset, mode, block: Vec::new() }
    };
    TRANSFERS.intern(session, &("transfer", dataset, mode), note);
}

/// `ask` runs only for the first read, and the first write.
pub fn selection(
    session: &'static Session,
    dataset: ObjectId,
    is_write: bool,
    ask: impl FnOnce() -> Option<Selection>,
) {
    let fact = || Some(Fact::Selection { dataset, is_write, selection: ask()? });
    objects::fact_for(session, &("selection", dataset, is_write), fact);
}
