//! Notes the flags that a file was opened with, and that it was mapped or renamed.

use iotrace_format::fact::{Fact, usage};
use iotrace_format::{Event, ObjectId};

use crate::process;
use crate::record::{self, objects};

/// `flags` are those of `open`.
pub fn note_flags(file: ObjectId, flags: i32) {
    let bit = |flag: i32, bit: u8| if flags & flag == flag { bit } else { 0 };
    // `O_SYNC` has the bit of `O_DSYNC` in it.
    let sync = match bit(libc::O_SYNC, usage::SYNC) {
        0 => bit(libc::O_DSYNC, usage::DATA_SYNC),
        sync => sync,
    };
    note(file, sync | bit(libc::O_DIRECT, usage::DIRECT) | bit(libc::O_TRUNC, usage::TRUNCATE));
}

/// The `aux` of an open with these flags.
#[inline(always)]
pub fn of_open(flags: i32) -> u64 {
    let bit = |flag: i32, bit: u64| if flags & flag != 0 { bit } else { 0 };
    bit(libc::O_TRUNC, Event::TRUNCATES) | bit(libc::O_APPEND, Event::APPENDS)
}

/// `protection` and `flags` are those of `mmap`.
pub fn note_mapped(file: ObjectId, protection: i32, flags: i32) {
    note(file, usage::MAPPED);
    let may_write = protection & libc::PROT_WRITE != 0 && flags & libc::MAP_SHARED != 0;
    // An object's marks have no room for this bit.
    if let Some(session) = process::session().filter(|_| may_write && file >= ObjectId::FIRST) {
        objects::fact_once(session, &Fact::Used { file, usage: usage::MAPPED_TO_WRITE });
    }
}

pub fn note_renamed(from: ObjectId, to: ObjectId) {
    if let Some(session) = process::session().filter(|_| from.min(to) >= ObjectId::FIRST) {
        objects::fact_once(session, &Fact::Renamed { from, to });
    }
}

fn note(file: ObjectId, usage: u8) {
    if let Some(session) = process::session().filter(|_| usage != 0)
        && objects::mark(session, file, usage)
    {
        record::fact(session, &Fact::Used { file, usage });
    }
}
