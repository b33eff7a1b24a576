//! The work that follows a thread's outermost calls now and then, behind one comparison.

use std::cell::Cell;

use iotrace_format::{Call, Layer, Op, Scope, Ticks};

use super::profile::Occasion;
use super::regions::Regions;
use super::session::Session;
use super::thread::{self, Thread};
use super::{Record, overhead, profile, shortcut, sites};

/// After this many novelties of a kind, ever fewer are a reason to sample.
const ALWAYS_NEW: u32 = 32;

/// The samples that come in quick succession after something new.
const BURST: u32 = 4;

/// So many calls are looked through for the read or write that follows a mark or an open.
const UNTIL_TRANSFER: u8 = 16;

/// A call of this many ticks, 8 to 17 ms, is long. The profile is visited as often.
pub(super) const LONG: Ticks = 1 << 19;
/// A thread that only computes and passes messages has little to tell. It visits once in this part
/// of the process's age, within these limits, since each visit holds up the other ranks too.
const BETWEEN_MESSAGES: (Ticks, [Ticks; 2]) = (64, [4 * LONG, 16 * LONG]);
/// Nor has one whose calls follow each other within the first time. It visits a third as often.
const IN_A_STORM: (Ticks, Ticks) = (LONG / 64, 2 * LONG + LONG / 2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Novelty {
    /// A path is named. It is worth one sample, and no burst: a job may open its file at each step.
    Path,
    /// A file is open for the first time.
    File,
    Dataset,
    /// A dataset is read or written for the first time, perhaps long after it was made.
    Transfer,
}

/// All zeros is a thread in no region, whose next call is sampled.
pub struct Watch {
    /// Calls that end before this need nothing. It is zero inside a region, and while a transfer is
    /// looked for.
    quiet_until: Cell<Ticks>,
    next_sample: Cell<Ticks>,
    next_visit: Cell<Ticks>,
    /// Before this, a message or a call of a storm lets a visit that is due go by.
    spared_until: Cell<Ticks>,
    /// Samples since the last novelty, and how many novelties of each kind there have been.
    samples: Cell<u32>,
    novelties: [Cell<u32>; 4],
    /// The calls that are left of [`UNTIL_TRANSFER`].
    until_transfer: Cell<u8>,
    pub regions: Regions,
}

impl Watch {
    #[inline(always)]
    pub(super) fn quiet_until(&self) -> Ticks {
        self.quiet_until.get()
    }

    pub fn rearm(&self) {
        let next = self.next_sample.get().min(self.next_visit.get());
        let is_quiet = self.regions.is_empty() && self.until_transfer.get() == 0;
        self.quiet_until.set(if is_quiet { next } else { 0 });
        shortcut::close();
    }

    /// Whether a visit to the profile is due. If so, the next is put off.
    #[inline(always)]
    pub(super) fn takes_visit(&self, now: Ticks) -> bool {
        let is_due = now >= self.next_visit.get();
        if is_due {
            self.put_off_visit(now);
        }
        is_due
    }

    #[cold]
    #[inline(never)]
    fn put_off_visit(&self, now: Ticks) {
        self.next_visit.set(now.saturating_add(LONG));
        self.rearm();
    }

    pub fn visit_soon(&self) {
        self.next_visit.set(0);
        self.spared_until.set(0);
        self.rearm();
    }

    /// Decides on a call that ended at or after `next_sample`: the time that it stands for if it is
    /// to be sampled, and the next value of `next_sample`.
    ///
    /// Marks lie on the clock at even strides, and a short call that is under way at one stands for
    /// a stride. So calls are found by the time that they take, whatever comes between them. A long
    /// call, or one of a burst, is sure to be sampled and stands for itself. A system tool has no
    /// bursts. The stride grows from about 3 ms to about 0.4 s.
    ///
    /// ```text
    /// marks   |           |           |           |
    /// calls     --  -- ----- --     ----------------- --
    /// weight           stride       its length
    /// ```
    fn weigh(&self, start: Ticks, end: Ticks, is_tool: bool) -> (Option<Ticks>, Ticks) {
        let stride = |samples: u32| 1 << (17 + samples / 8).min(24);
        let (samples, length) = (self.samples.get(), end.saturating_sub(start));
        let now: Ticks = stride(samples);
        let is_sure = samples <= BURST && !is_tool || length >= now.min(LONG);
        let weight = if is_sure { Some(length) } else { (start / now != end / now).then_some(now) };
        let is_counted = is_sure || samples <= BURST || self.next_sample.get().is_multiple_of(now);
        self.samples.set(samples.saturating_add(is_counted.into()));
        if is_counted && !is_tool {
            self.until_transfer.set(UNTIL_TRANSFER);
        }
        let next = match samples {
            0 | 1 => end,
            2 => end.saturating_add(1 << 12),
            3 => end.saturating_add(1 << 15),
            // No long call fits between two of these.
            _ => (end | (stride(self.samples.get()).min(LONG) - 1)).saturating_add(1),
        };
        (weight, next)
    }

    /// Whether a call is the first read or write after a mark. A parser may spend a second between
    /// reads that no mark ever hits, and only their stack shows that it works for a file.
    fn takes_transfer(&self, call: Call) -> bool {
        let Some(left) = self.until_transfer.get().checked_sub(1) else { return false };
        let is_transfer = matches!(call.op(), Op::Read | Op::Write);
        self.until_transfer.set(if is_transfer { 0 } else { left });
        is_transfer
    }
}

/// The thread turns to a file or a dataset, so its next calls are worth sampling.
pub fn expect_new_site(novelty: Novelty) {
    let watch = &thread::current().watch;
    let Some(seen) = watch.novelties.get(novelty as usize) else { return };
    let count = seen.get().wrapping_add(1);
    seen.set(count);
    if count <= ALWAYS_NEW || count.trailing_zeros() + 2 >= count.ilog2() {
        watch.samples.set(if matches!(novelty, Novelty::Path | Novelty::Transfer) {
            watch.samples.get().min(BURST)
        } else {
            0
        });
        watch.next_sample.set(0);
        watch.rearm();
    }
}

#[inline(always)]
pub(super) fn after(session: &'static Session, thread: &Thread, record: &Record) {
    if record.time() < thread.watch.quiet_until.get() {
        return;
    }
    let start = match *record {
        Record::Leaf(event) if thread.stack.is_empty() => {
            attend(session, event.scope(), event.end);
            event.start
        }
        Record::Leave(event) if thread.stack.is_empty() => {
            attend(session, Scope { object: event.object, ..thread.stack.last_left() }, event.end);
            event.end
        }
        Record::Leaf(event) => event.start,
        _ => record.time(),
    };
    let due = thread.watch.next_visit.get();
    if thread.watch.takes_visit(record.time()) {
        let is_message = matches!(record, Record::Leaf(event) if event.call.layer() == Layer::Mpi);
        visit(session, [start, record.time(), due], is_message && thread.stack.is_empty());
    }
}

#[cold]
#[inline(never)]
fn visit(session: &'static Session, [start, now, due]: [Ticks; 3], is_message: bool) {
    let pause = if is_message {
        let (part, [least, most]) = BETWEEN_MESSAGES;
        let age = now.saturating_sub(session.ticks(session.settings.loaded.counter));
        (age / part).max(least).min(most)
    } else if now.saturating_sub(due.min(start)) < IN_A_STORM.0 {
        IN_A_STORM.1
    } else {
        0
    };
    let spared_until = &thread::current().watch.spared_until;
    if pause > 0 && now < spared_until.get() {
        return;
    }
    spared_until.set(now.saturating_add(pause));
    overhead::visit(session);
    profile::visit(session, Occasion::Call(start << session.tick_shift));
}

#[inline(never)]
fn attend(session: &'static Session, Scope { call, object, start, .. }: Scope, end: Ticks) {
    let watch = &thread::current().watch;
    // The thread was free during a span, and is somewhere else when it ends.
    if call.is_span() || call.layer() == Layer::Tracer {
        return;
    }
    if call.layer() != Layer::Mpi {
        watch.regions.add_io(end.saturating_sub(start));
    }
    let has_site = call.layer() != Layer::Mpi || call.is_collective();
    let (length, was_looking) = (end.saturating_sub(start), watch.until_transfer.get() > 0);
    let is_due = end >= watch.next_sample.get() && (has_site || watch.samples.get() > BURST);
    if is_due || was_looking {
        let (weight, next) = match is_due {
            true => watch.weigh(start, end, session.is_tool),
            false => (None, watch.next_sample.get()),
        };
        let weight = weight.or(watch.takes_transfer(call).then_some(length));
        // A signal handler that interrupts the sample takes none of its own.
        watch.next_sample.set(Ticks::MAX);
        if let Some(weight) = weight.filter(|_| has_site) {
            sites::sample(session, call, object, weight, length >= LONG);
        }
        watch.next_sample.set(next);
        watch.rearm();
    }
}
