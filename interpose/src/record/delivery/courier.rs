//! One delivery: what goes out, and what follows if it cannot.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use iotrace_format::budget::{Budget, Occasion};
use iotrace_format::note::Note;

use super::BATCH;
use crate::deliver::outbox::{Outbox, Parcel};
use crate::deliver::output::{Failure, Output};
use crate::deliver::patience::Patience;
use crate::deliver::place::Known;
use crate::record::session::{self, Session};
use crate::spool::Filled;
use crate::sys::errand::Errand;
use crate::sys::signals::Blocked;
use crate::sys::{self, clock};
use crate::warn;

/// While nothing can be delivered, this many blocks wait as they are. Later ones are folded.
const BACKLOG: u32 = 64;
/// A delivery that takes this long is worth a word in the report.
const NOTABLE: Duration = Duration::from_millis(1500);

/// The errand's copy of the output, what came of the append, and how long it took.
type Posted = (Output, Result<(), Failure>, Duration);

/// What the one thread that delivers has to itself.
pub struct Courier {
    output: Output,
    outbox: Outbox,
    patience: Patience,
    /// It goes first. Were it packed anew, each try would use up a slot.
    unsent: Option<Arc<Parcel>>,
    /// The append of `unsent` that is under way.
    errand: Option<Errand<Posted>>,
    has_noted_stall: bool,
}

impl Courier {
    pub fn new(output: Output, budget: Budget, patience: Patience) -> Self {
        let outbox = Outbox::new(budget);
        Self { output, outbox, patience, unsent: None, errand: None, has_noted_stall: false }
    }

    pub(super) fn found_trace(&self) -> bool {
        self.output.known == Known::File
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
        // An append from before may have ended with the thread that started it.
        let was_under_way = self.errand.is_some();
        if !(self.post(session, signals)
            || was_under_way
                && self.errand.is_none()
                && !session::has_stopped()
                && self.post(session, signals))
        {
            if session.spool.waiting() >= BACKLOG || occasion == Occasion::Checkpoint {
                self.outbox.sort(&session.spool, Occasion::Stalled, session.ticks(clock::now()));
            }
            return false;
        }
        self.unsent = self.pack(session, signals, occasion, period).map(Arc::new);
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

    /// Says whether no parcel is left.
    fn post(&mut self, session: &'static Session, signals: &Blocked) -> bool {
        let Some(parcel) = self.unsent.clone() else { return true };
        let errand = self.errand.take().or_else(|| {
            let (mut output, process, parcel) = (self.output.clone(), session.id, parcel.clone());
            self.patience.start(signals, move |signals| {
                let start = clock::monotonic_ns();
                let result = output.post(signals, process, &parcel.items);
                (output, result, Duration::from_nanos(clock::monotonic_ns() - start))
            })
        });
        let Some(errand) = errand else { return self.note_stall(session, signals) };
        if !self.patience.wait(&errand, signals, session.is_closing()) {
            let is_notable = errand.age() >= NOTABLE || session.is_closing();
            self.errand = Some(errand);
            return is_notable && self.note_stall(session, signals);
        }
        // What a killed runner wrote may be written again.
        let Some((output, result, took)) = errand.finish(signals) else {
            return false;
        };
        self.output = output;
        if took >= NOTABLE {
            self.note_stall(session, signals);
        }
        match result {
            Ok(()) => {
                self.unsent = None;
                self.outbox.free(&session.spool, &parcel.slots);
                session.spool.set_had_trace();
                session.stalled.store(false, Relaxed);
            }
            Err(failure) if failure.is_passing() => {}
            Err(failure) => self.give_up(session, signals, &failure),
        }
        self.unsent.is_none()
    }

    /// Always false, since nothing went out.
    fn note_stall(&mut self, session: &'static Session, signals: &Blocked) -> bool {
        let message = format!(
            "the file system of the trace {} stalled. The job went on, and its calls waited in the \
             spool, or as sums. If some are missing, run `iotrace collect` on each host.",
            warn::quoted(&self.output.path)
        );
        if !self.has_noted_stall
            && let Some(note) = Note::Warning(message.clone().into()).encode()
        {
            self.has_noted_stall = session.shared.note(session, signals, &note).is_some();
        }
        if session.is_closing() && self.errand.is_some() && session.speaks_for_the_job() {
            warn::once(signals, &message);
        }
        false
    }

    fn give_up(&self, session: &'static Session, signals: &Blocked, failure: &Failure) {
        session::stop();
        let path = warn::quoted(&self.output.path);
        let mut message = format!(
            "cannot write the trace {path}: {failure}. The job goes on untraced. \
             Set IOTRACE_OUTPUT to a file in a writable folder with room."
        );
        let first = !self.output.has_begun();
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
            false => self.output.is_first_host() && session.is_first_to_warn(),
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
