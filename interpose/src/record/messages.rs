//! Sums a thread's short message calls, and keeps as events those that tell who waited for whom.
//!
//! ```text
//! rank 0   send |-------- computes --------| send send    the first is kept: it ends a stretch
//! rank 1   recv |------------- recv ------------| recv    the long one is kept
//! ```

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use iotrace_format::fold::Sums;
use iotrace_format::{Call, Event, ObjectId, Ticks, summed};

use super::floods::{self, Flood};
use super::polls;
use super::session::{self, Session};
use super::thread;
use crate::sys;
use crate::sys::branch::rarely;

/// A call this long is kept: 65 to 130 µs, as a tick is 16 to 32 ns.
pub(super) const LONG: Ticks = 1 << 12;
/// So is the first call after this long without one: about 1 ms.
const STRETCH: Ticks = 1 << 15;
/// The calls of one sum lie within this: about 10 ms.
const SLICE: Ticks = 1 << 19;

/// In a flood a timed call stands for this many more of its kind. With it they make a prime, so
/// that no short pattern of calls has the same one always timed.
const UNTIMED: u64 = 16;

const FIRST_KIND: u16 = Call::MpiSend.code();
const KINDS: usize = (Call::MpiWinWait.code() - FIRST_KIND) as usize + 1;

large! {
    /// They are not in the threads' own storage, which may be gone before its last sums are written.
    /// A thread that finds no ledger keeps every call.
    static LEDGERS: [Ledger; 256] = [const { Ledger::new() }; 256];
}
/// Most processes have no ledger, and are spared the page fault of looking.
static HAS_LEDGERS: AtomicBool = AtomicBool::new(false);

/// Only its owner adds to it, so there is no need for atomic additions. Times are counter readings.
struct Ledger {
    /// The process's id above the thread's; zero if it has never been used.
    owner: AtomicU64,
    tallies: [Tally; KINDS],
}

/// The calls of one kind.
struct Tally {
    /// The fields of [`Sums`].
    sums: [AtomicU64; 5],
    /// How many more calls need no clock, and the time that each is taken to last.
    untimed: AtomicU64,
    each: AtomicU64,
}

/// All zeros is a thread whose next call is kept. Times are counter readings.
pub struct Messages {
    /// A short call that ends before this only needs adding. Zero during a loop of polls.
    quiet_until: Cell<u64>,
    long: Cell<u64>,
    ledger: Cell<Option<&'static Ledger>>,
    stretch_end: Cell<u64>,
    slice_end: Cell<u64>,
    pub(super) flood: Flood,
}

impl Messages {
    pub(super) fn interrupt(&self) {
        self.quiet_until.set(0);
        self.flood.end();
    }
}

impl Tally {
    const fn new() -> Self {
        let sums = [const { AtomicU64::new(0) }; 5];
        Self { sums, untimed: AtomicU64::new(0), each: AtomicU64::new(0) }
    }

    #[inline(always)]
    fn add(&self, sent: u64, time: u64) {
        let add = |sum: &AtomicU64, more| sum.store(sum.load(Relaxed).wrapping_add(more), Relaxed);
        let [count, bytes, busy, ..] = &self.sums;
        add(count, 1);
        if sent > 0 {
            add(bytes, sent);
        }
        add(busy, time);
    }
}

impl Ledger {
    const fn new() -> Self {
        Self { owner: AtomicU64::new(0), tallies: [const { Tally::new() }; KINDS] }
    }

    #[inline(always)]
    fn tally(&self, kind: Call) -> Option<&Tally> {
        self.tallies.get(usize::from(kind.code().wrapping_sub(FIRST_KIND)))
    }

    #[inline(always)]
    fn add(&self, kind: Call, start: u64, end: u64, sent: u64, long: u64, in_flood: bool) {
        let Some(tally) = self.tally(kind) else { return };
        let ([count, .., first, last], time) = (&tally.sums, end.wrapping_sub(start));
        if count.load(Relaxed) == 0 {
            rarely();
            first.store(start, Relaxed);
        }
        let is_common = in_flood && count.load(Relaxed) >= floods::CALLS;
        tally.untimed.store(if is_common { UNTIMED } else { 0 }, Relaxed);
        tally.each.store(time.min(long / UNTIMED), Relaxed);
        tally.add(sent, time);
        last.store(end, Relaxed);
    }

    /// A forked child has a copy of its parent's ledgers, which it must leave alone.
    fn is_of(&self, session: &Session) -> bool {
        self.owner.load(Relaxed) >> 32 == u64::from(session.pid)
    }

    fn write(&self, session: &Session) {
        for (code, Tally { sums: sum, untimed, .. }) in (FIRST_KIND..).zip(&self.tallies) {
            untimed.store(0, Relaxed);
            if sum[0].load(Relaxed) > 0 {
                let [count, bytes, busy, first, last] =
                    sum.each_ref().map(|it| it.swap(0, Relaxed));
                let sums = Sums { count, bytes, busy: session.ticks(busy), first, last };
                super::any_leaf(&summed::pack(Call::from_code(code.into()), &sums));
            }
        }
    }

    /// An unused ledger, or else that of a thread which has ended.
    fn claim(session: &Session) -> Option<&'static Self> {
        let me = u64::from(session.pid) << 32 | u64::from(sys::tid());
        let take = |ledger: &Self, from| ledger.owner.compare_exchange(from, me, Relaxed, Relaxed);
        let abandoned = |ledger: &&Self| {
            let owner = ledger.owner.load(Relaxed);
            ledger.is_of(session) && !sys::exists(owner as u32) && take(ledger, owner).is_ok()
        };
        HAS_LEDGERS.store(true, Relaxed);
        let unused = LEDGERS.iter().find(|ledger| take(ledger, 0).is_ok());
        unused.or_else(|| LEDGERS.iter().find(abandoned))
    }
}

/// A call under way in a [flood](floods), for which the counter was not read.
#[derive(Clone, Copy)]
pub struct Spared(&'static Tally);

impl Spared {
    /// With the earliest that the call can have begun.
    #[inline(always)]
    pub fn begin(kind: Call) -> Option<(Self, u64)> {
        let own = &thread::current().messages;
        let tally = own.ledger.get()?.tally(kind)?;
        tally.untimed.store(tally.untimed.load(Relaxed).checked_sub(1)?, Relaxed);
        own.flood.goes_on().then(|| (Self(tally), own.flood.last_reading()))
    }

    /// Whether the call has ended soon enough for [`Self::add`].
    #[inline(always)]
    pub fn is_short(&self) -> bool {
        thread::current().messages.flood.goes_on()
    }

    #[inline(always)]
    pub fn add(self, sent: u64) {
        self.0.add(sent, self.0.each.load(Relaxed));
    }

    /// The start of a call during which the coarse clock moved.
    #[cold]
    #[inline(never)]
    pub fn start(self, earliest: u64, end: u64) -> u64 {
        let own = &thread::current().messages;
        if end.saturating_sub(earliest) < own.long.get() {
            return end.saturating_sub(self.0.each.load(Relaxed)).max(earliest);
        }
        own.flood.after_spared_wait(end - earliest, end, own.long.get());
        earliest
    }
}

/// Records a message call that succeeded. Only if it is kept does `describe` add its peers.
#[inline(always)]
pub fn add(kind: Call, start: u64, end: u64, bytes: u64, describe: impl FnOnce(Event) -> Event) {
    let own = &thread::current().messages;
    match own.ledger.get() {
        Some(ledger) if end < own.quiet_until.get() && end.wrapping_sub(start) < own.long.get() => {
            let long = own.long.get();
            ledger.add(kind, start, end, bytes, long, own.flood.after_short(end, long));
        }
        // `describe` runs here, since passing it on would keep all that it holds in memory.
        _ if sum_or_keep(kind, start, end, bytes) => {
            super::any_leaf(&describe(Event {
                bytes,
                ..Event::new(kind, ObjectId::NONE, start, end)
            }));
        }
        _ => {}
    }
}

/// Adds a call to the sums, or returns true if it is to be kept.
#[cold]
#[inline(never)]
fn sum_or_keep(kind: Call, start: u64, end: u64, bytes: u64) -> bool {
    let Some(session) = session::current() else { return false };
    polls::end();
    let own = &thread::current().messages;
    let after = |ticks: Ticks| end.saturating_add(ticks << session.tick_shift);
    if end >= own.slice_end.get() {
        let ledger = own.ledger.get().filter(|ledger| ledger.is_of(session));
        own.ledger.set(ledger.or_else(|| Ledger::claim(session)).inspect(|it| it.write(session)));
        own.slice_end.set(after(SLICE));
        own.long.set(LONG << session.tick_shift);
    }
    let is_long = end.wrapping_sub(start) >= own.long.get();
    if is_long {
        own.flood.after_wait(end.saturating_sub(start), end, own.long.get());
    }
    own.flood.end();
    let is_summed = !is_long && end < own.stretch_end.get();
    let ledger = own.ledger.get().filter(|_| is_summed);
    match ledger {
        Some(ledger) => ledger.add(kind, start, end, bytes, own.long.get(), false),
        None => own.stretch_end.set(after(STRETCH)),
    }
    own.quiet_until.set(own.stretch_end.get().min(own.slice_end.get()));
    ledger.is_none()
}

/// Writes the sums of all threads, once they have no more messages to add.
pub(super) fn settle(session: &Session) {
    polls::end();
    let is_used = |ledger: &&Ledger| HAS_LEDGERS.load(Relaxed) && ledger.owner.load(Relaxed) != 0;
    let used = LEDGERS.iter().take_while(is_used);
    used.filter(|ledger| ledger.is_of(session)).for_each(|ledger| ledger.write(session));
}
