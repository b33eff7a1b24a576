//! Notes for which files the user's hints were added.

use iotrace_format::ObjectId;

use crate::settings::hints::Choice;
use crate::sys::table::Table;
use crate::{process, record};

/// Once it is full, further files get their hints unnoted.
static NOTED: Table<(), 4096> = Table::new();

pub fn note(file: ObjectId, choice: Choice) {
    let Some(session) = process::session().filter(|_| !choice.is_empty()) else { return };
    // A forked child has another session, with ids of its own.
    let parts = [file.0.into(), choice.0, std::ptr::from_ref(session).addr() as u64];
    let key = iotrace_format::hash(parts.into_iter().flat_map(u64::to_le_bytes)) as usize;
    if NOTED.get(key).is_none() && NOTED.insert(key, ()) {
        record::fact(session, &session.settings.hints.fact(file, choice));
    }
}
