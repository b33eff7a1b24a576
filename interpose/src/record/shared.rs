//! Writers that any thread may borrow: for notes, for a signal handler that interrupted its
//! thread's writer, and for threads past the number that get a block of their own.

use iotrace_format::frame::Kind;

use super::session::Session;
use super::writer::Record;
use super::{Stack, Writer};
use crate::spool::Block;
use crate::sys::lock::TryLock;
use crate::sys::signals::Blocked;

#[derive(Default)]
pub struct SharedWriters {
    events: [TryLock<Writer>; 8],
    notes: [TryLock<Block>; 4],
}

impl SharedWriters {
    pub(super) fn event(
        &self,
        session: &Session,
        signals: &Blocked,
        record: &Record,
        stack: &Stack,
    ) -> Option<()> {
        let mut writer = self.events.iter().find_map(|writer| writer.try_lock(signals))?;
        writer.retire_unless_fit(session, record.time());
        writer.append_afresh(session, 0, record, stack)
    }

    /// Appends an encoded note. `None` if no writer or no slot is free just now.
    pub fn note(&self, session: &Session, signals: &Blocked, note: &[u8]) -> Option<()> {
        let mut block = self.notes.iter().find_map(|block| block.try_lock(signals))?;
        if !session.spool.make_room(&mut block, note.len()) {
            session.spool.seal(std::mem::take(&mut *block), 0);
            *block = session.spool.claim(Kind::Notes, 0, 0)?;
            session.spool.make_room(&mut block, note.len());
        }
        block.append(note)
    }

    /// The same with signals open, and only if the first writer's block has the room.
    pub(super) fn quick_note(&self, note: &[u8]) -> Option<()> {
        let [first, ..] = &self.notes;
        first.try_lock_interruptibly()?.append(note)
    }

    /// Ends the blocks of events that nobody is writing to.
    pub fn seal_events(&self, session: &Session, signals: &Blocked) {
        for mut writer in self.events.iter().filter_map(|writer| writer.try_lock(signals)) {
            writer.retire(session);
        }
    }

    pub fn seal_notes(&self, session: &Session, signals: &Blocked) {
        for mut block in self.notes.iter().filter_map(|block| block.try_lock(signals)) {
            session.spool.seal(std::mem::take(&mut *block), 0);
        }
    }
}
