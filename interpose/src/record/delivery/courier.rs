//! One delivery: what goes out, and what follows if it cannot.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use iotrace_format::budget::{Budget, Occasion};
use iotrace_format::note::Note;

use super::BATCH;
use crate::deliver::letter::{History, Letter};
use crate::deliver::outbox::{Outbox, Parcel};
use crate::deliver::output::Failure;
use crate::deliver::place::Known;
use crate::deliver::sender::{Progress, Sender};
use crate::record::session::{self, Session};
use crate::spool::Filled;
use crate::sys::signals::Blocked;
use crate::sys::{self, clock};
use crate::warn;

/// While nothing can be delivered, this many blocks wait as they are. Later ones are folded.
const BACKLOG: u32 = 64;
/// A delivery that takes this long is worth a word in the report.
const NOTABLE: Duration = Duration::from_millis(1500);

/// What the one thread that delivers has to itself.
pub struct Courier {
    outbox: Outbox,
    history: History,
    sender: Sender,
    /// A letter and its slots. It goes first: were it packed anew, each try would use up a slot.
    unsent: Option<(Arc<Letter>, Vec<usize>)>,
    has_noted_stall: bool,
}

impl Courier {
    pub fn new(sender: Sender, budget: Budget) -> Self {
        let (outbox, history) = (Outbox::new(budget), History::default());
        Self { outbox, history, sender, unsent: None, has_noted_stall: false }
    }

    pub(super) fn found_trace(&self) -> bool {
        self.sender.output.known == Known::File
    }

    /// Says whether all went out that was due. Blocks that were opened before `period` are those
    /// of idle threads.
    pub(super) fn deliver(
        &mut self,
        session: &'static Session,
        signals: &Blocked,
        occasion: Occasion,
        period: u64,
    ) -> bool {
        let send = || !session::has_stopped() && self.send(session, signals, occasion, period);
        let sent = sys::stack::on_spare(signals, send);
        if sent.is_none() || sys::alloc::has_run_out() {
            session::stop();
            warn::once(signals, warn::OUT_OF_MEMORY);
        }
        sent == Some(true)
    }

    fn send(
        &mut self,
        session: &'static Session,
        signals: &Blocked,
        occasion: Occasion,
        period: u64,
    ) -> bool {
        self.outbox.budget.set_total(session.budget.load(Relaxed));
        seal_ended_threads(session);
        if !self.post(session, signals) {
            if session.spool.waiting() >= BACKLOG || occasion == Occasion::Checkpoint {
                self.outbox.sort(&session.spool, Occasion::Stalled, session.ticks(clock::now()));
            }
            return false;
        }
        let parcel = self.pack(session, signals, occasion, period);
        self.unsent = parcel.map(|it| (self.history.write(session.id, it.items).into(), it.slots));
        self.post(session, signals)
    }

    /// `None` while the budget has everything wait in the running fold.
    fn pack(
        &mut self,
        session: &'static Session,
        signals: &Blocked,
        occasion: Occasion,
        period: u64,
    ) -> Option<Parcel> {
        let (spool, outbox) = (&session.spool, &mut self.outbox);
        session.shared.seal_events(session, signals);
        outbox.sort(spool, occasion, session.ticks(clock::now()));

        let takes_all = matches!(occasion, Occasion::Checkpoint | Occasion::End);
        // Busy threads seal their own blocks.
        let is_idle = |block: &Filled<'_>| block.state.period.load(Relaxed) < period;
        let idle =
            spool.blocks().filter(|block| !block.sealed && block.has_news() && is_idle(block));
        let takes_idle = occasion == Occasion::Interval
            && outbox.budget.affords(idle.map(|block| block.bytes.len()).sum());
        if !(takes_all || takes_idle || outbox.has_events() || outbox.has_notes(spool)) {
            return None;
        }
        let note = |note: Note| session.shared.note(session, signals, &note.encode()?);
        let lost = session.lost.load(Relaxed);
        if lost > 0 && note(Note::Lost { calls: lost }).is_some() {
            session.lost.fetch_sub(lost, Relaxed);
        }
        // A reading tells readers that the trace has all calls up to then.
        if !outbox.budget.is_folding() {
            note(Note::Clock(clock::reading()));
        }
        session.shared.seal_notes(session, signals);
        Some(outbox.pack(spool, |block| takes_all || takes_idle && is_idle(block)))
    }

    /// Says whether no letter is left.
    fn post(&mut self, session: &'static Session, signals: &Blocked) -> bool {
        let Some((letter, slots)) = &self.unsent else { return true };
        let is_last = session.is_closing();
        let has_stalled = match self.sender.send(signals, &session.spool.path, letter, is_last) {
            Progress::NotBegun => true,
            Progress::UnderWay(_) if is_last && !self.sender.is_relayed() => {
                if session.speaks_for_the_job() {
                    warn::once(signals, &self.stall_message());
                }
                true
            }
            Progress::UnderWay(age) => age >= NOTABLE,
            Progress::Done(receipt) => {
                match receipt.result {
                    Ok(extent) => {
                        self.outbox.free(&session.spool, slots);
                        (self.unsent, self.history.last) = (None, Some(extent));
                        session.spool.set_had_trace();
                        session.stalled.store(false, Relaxed);
                    }
                    Err(failure) if failure.is_passing() => {}
                    Err(failure) => self.give_up(session, signals, &failure, receipt.is_first_host),
                }
                receipt.took >= NOTABLE
            }
        };
        if has_stalled
            && !self.has_noted_stall
            && let Some(note) = Note::Warning(self.stall_message().into()).encode()
        {
            self.has_noted_stall = session.shared.note(session, signals, &note).is_some();
        }
        self.unsent.is_none()
    }

    fn stall_message(&self) -> String {
        format!(
            "the file system of the trace {} stalled. The job went on, and its calls waited in the \
             spool, or as sums. If some are missing, run `iotrace collect` on each host.",
            warn::quoted(&self.sender.output.path)
        )
    }

    fn give_up(
        &self,
        session: &'static Session,
        signals: &Blocked,
        failure: &Failure,
        is_first_host: bool,
    ) {
        session::stop();
        let path = warn::quoted(&self.sender.output.path);
        let mut message = format!(
            "cannot write the trace {path}: {failure}. The job goes on untraced. \
             Set IOTRACE_OUTPUT to a file in a writable folder with room."
        );
        let first = self.history.last.is_none();
        if first {
            session.spool.remove();
        } else if let Some(note) = Note::Warning(message.clone().into()).encode()
            && session.shared.note(session, signals, &note).is_some()
            && !session.spool.path.is_empty()
        {
            message += " `iotrace analyze` on this host still finds the calls up to now.";
        }
        // Each rank meets a full folder, at a time of its own.
        let speaks = match first {
            true => session.speaks_for_the_job(),
            false => is_first_host && session.is_first_to_warn(),
        };
        if speaks {
            warn::once(signals, &message);
        }
    }
}

/// A thread-exit callback would need `malloc`, and would miss I/O in later destructors.
fn seal_ended_threads(session: &Session) {
    let spool = &session.spool;
    for block in spool.blocks().filter(|block| !block.sealed) {
        let owner = block.state.owner.load(Relaxed);
        // The owner may have sealed the block just before it ended.
        if owner != 0 && !sys::exists(owner) && block.state.owner.load(Relaxed) == owner {
            spool.seal_slot(block.slot, 0);
        }
    }
    session.crowd.store(spool.owned() + BATCH, Relaxed);
}
