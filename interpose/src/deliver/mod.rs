//! Moves blocks from the spool to the trace: when it fills, at an interval, and at the end.

mod budget;
pub mod output;
pub mod sweep;

use std::sync::atomic::Ordering::Relaxed;

use iotrace_format::frame::{Frame, Kind};
use iotrace_format::note::Note;

use crate::process::{self, Session};
use crate::spool::Filled;
use crate::sys::lock::{self, PATIENCE};
use crate::sys::signals::Blocked;
use crate::sys::{self, clock};
use crate::{record, warn};
use budget::Budget;
use output::{Failure, Output};

/// Sealed blocks that make a delivery worth its system calls.
const BATCH: u32 = 16;

const OUT_OF_MEMORY: &str =
    "out of memory. The job goes on untraced; raise ulimit -v to trace all of it.";

/// How much of the first notes is kept, to be sent again should the trace be removed.
const OPENING_SIZE: usize = 32 << 10;

/// What the one thread that delivers has to itself.
pub struct Courier {
    output: Output,
    budget: Budget,
    /// The first blocks of notes that were delivered, by number; without them no reader knows who
    /// the process is.
    opening: Vec<(u32, Vec<u8>)>,
}

/// Which open blocks go out with the sealed ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Open {
    None,
    /// Those of threads that did nothing for a whole period. Busy threads seal their own.
    Idle,
    All,
}

/// Delivers if the spool is filling or the period is over, unless another thread is at it.
pub fn when_due(session: &'static Session, signals: &Blocked) {
    if session.is_closing() {
        everything(session, signals);
        return;
    }
    let (start, due) = (clock::now(), session.due.load(Relaxed));
    let period_over = session.ticks(start) >= due;
    if period_over {
        let next = session.ticks(start).saturating_add(session.period);
        let _ = session.due.compare_exchange(due, next, Relaxed, Relaxed);
    }
    let crowded = session.spool.owned() >= session.crowd.load(Relaxed);
    if (period_over || crowded || session.spool.waiting() >= BATCH)
        && let Some(mut courier) = session.courier.try_lock(signals)
    {
        if period_over {
            record::seal_own(session);
        }
        courier.deliver(session, signals, if period_over { Open::Idle } else { Open::None }, due);
        drop(courier);
        record::own_time(session, signals, start);
    }
}

/// Delivers all that is recorded so far, and says whether it could.
pub fn everything(session: &'static Session, signals: &Blocked) -> bool {
    record::seal_own(session);
    patiently(session, || session.courier.try_lock(signals))
        .is_some_and(|mut courier| courier.deliver(session, signals, Open::All, 0))
}

/// Like [`everything`], for a process that goes on: the time is recorded as the tracer's.
pub fn checkpoint(session: &'static Session, signals: &Blocked, start: u64) {
    everything(session, signals);
    record::own_time(session, signals, start);
}

/// The default budget shrinks as the world grows.
pub fn set_ranks(session: &Session, signals: &Blocked, ranks: u32) {
    if let Some(mut courier) = patiently(session, || session.courier.try_lock(signals)) {
        courier.budget.set_ranks(ranks);
    }
}

/// Repeats a write that needs a free slot, and makes one by delivering.
pub fn with_room(
    session: &'static Session,
    signals: &Blocked,
    mut write: impl FnMut() -> Option<()>,
) -> Option<()> {
    write().or_else(|| {
        let outcome = patiently(session, || {
            if let Some(()) = write() {
                return Some(true);
            }
            let delivered =
                session.courier.try_lock(signals)?.deliver(session, signals, Open::None, 0);
            write().map(|()| true).or((!delivered).then_some(false))
        });
        outcome?.then_some(())
    })
}

/// Waits for other threads, but once one wait has run out, not again until a delivery succeeds.
fn patiently<R>(session: &Session, attempt: impl FnMut() -> Option<R>) -> Option<R> {
    let limit = if session.stalled.load(Relaxed) { Default::default() } else { PATIENCE };
    let result = lock::retry(limit, attempt);
    session.stalled.fetch_or(result.is_none(), Relaxed);
    result
}

impl Courier {
    pub fn new(output: Output, budget: Option<u64>) -> Self {
        Self { output, budget: Budget::new(budget), opening: Vec::new() }
    }

    fn deliver(
        &mut self,
        session: &'static Session,
        signals: &Blocked,
        open: Open,
        period: u64,
    ) -> bool {
        let send = || !process::has_stopped() && self.send(session, signals, open, period);
        let sent = sys::stack::on_spare(signals, send);
        if sent.is_none() || sys::alloc::has_run_out() {
            process::stop();
            warn::once(signals, OUT_OF_MEMORY);
        }
        sent == Some(true)
    }

    fn send(
        &mut self,
        session: &'static Session,
        signals: &Blocked,
        open: Open,
        period: u64,
    ) -> bool {
        let note = |note: Note| session.shared.note(session, signals, &note.encode()?);
        let lost = session.lost.load(Relaxed);
        if lost > 0 && note(Note::Lost { calls: lost }).is_some() {
            session.lost.fetch_sub(lost, Relaxed);
        }
        // The file comes first: while it cannot be opened, retries must not use up slots.
        let delivered = self.output.open(signals).and_then(|file| {
            note(Note::Clock(clock::reading()));
            session.shared.seal(session, signals);
            let blocks = collect(session, open, period);
            let (whole, folds, budget) = self.budget.apply(&blocks);
            let process = session.id;
            let whole = whole.iter().map(|block| (block.kind, block.number, block.bytes));
            let folds = folds.iter().map(|fold| (Kind::Fold, fold.number, &fold.payload[..]));
            let again = self.opening.iter().take(if self.output.was_replaced(&file) {
                usize::MAX
            } else {
                0
            });
            let again = again.map(|(number, bytes)| (Kind::Notes, *number, &bytes[..]));
            let frames = again.chain(folds).chain(whole).map(|(kind, number, payload)| Frame {
                kind,
                process,
                number,
                payload,
            });
            self.output.append(signals, file, &frames.collect::<Vec<_>>())?;
            self.budget = budget;
            Ok(blocks)
        });
        match delivered {
            Ok(blocks) => {
                for block in &blocks {
                    block.state.delivered.store(block.bytes.len() as u32, Relaxed);
                    let kept: usize = self.opening.iter().map(|(_, bytes)| bytes.len()).sum();
                    if block.kind == Kind::Notes && self.opening.len() < 16 && kept < OPENING_SIZE {
                        self.opening.push((block.number, block.bytes.to_vec()));
                    }
                    if block.sealed {
                        session.spool.release(block);
                    }
                }
                session.stalled.store(false, Relaxed);
                return true;
            }
            Err(failure) if failure.is_passing() => {}
            Err(failure) => self.give_up(session, signals, &failure),
        }
        false
    }

    fn give_up(&self, session: &'static Session, signals: &Blocked, failure: &Failure) {
        process::stop();
        let path = warn::quoted(&self.output.path);
        let mut message = format!(
            "cannot write the trace {path}: {failure}. The job goes on untraced. \
             Set IOTRACE_OUTPUT to a file in a writable folder with room."
        );
        let first = self.opening.is_empty();
        if first {
            session.spool.remove();
        } else if let Some(note) = Note::Warning(message.clone().into()).encode()
            && session.shared.note(session, signals, &note).is_some()
            && !session.spool.path.is_empty()
        {
            message += " `iotrace analyze` on this host still finds the calls up to now.";
        }
        if !first || session.speaks_for_the_job() {
            warn::once(signals, &message);
        }
    }
}

/// The blocks to deliver, oldest first. Those of threads that have ended are sealed on the way:
/// a thread-exit callback would need `malloc`, and would miss I/O in later destructors.
fn collect(session: &Session, open: Open, period: u64) -> Vec<Filled<'_>> {
    let spool = &session.spool;
    for block in spool.blocks().filter(|block| !block.sealed) {
        let owner = block.state.owner.load(Relaxed);
        // The owner may have sealed the block just before it ended.
        if owner != 0 && !sys::exists(owner) && block.state.owner.load(Relaxed) == owner {
            spool.seal_slot(block.slot, 0);
        }
    }
    session.crowd.store(spool.owned() + BATCH, Relaxed);
    let wanted = |block: &Filled<'_>| {
        let grown = block.bytes.len() > block.state.delivered.load(Relaxed) as usize;
        let idle = block.state.period.load(Relaxed) < period;
        block.sealed || grown && (open == Open::All || open == Open::Idle && idle)
    };
    let mut blocks: Vec<_> = spool.blocks().filter(wanted).collect();
    blocks.sort_unstable_by_key(|block| block.number);
    blocks
}
