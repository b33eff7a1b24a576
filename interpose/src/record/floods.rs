//! Spares most calls in a flood of messages the cycle counter, which costs more than they do.
//!
//! A spared call looks at both ends at the system's coarse clock, which moves every 1 to 10 ms. If
//! that has moved before the call, the call is timed after all. If it moves during the call, the
//! call is taken to have begun at the last reading of the counter.
//!
//! ```text
//! coarse clock   |               |               |               |
//! calls            T s s T s s |------ wait ------| T T T T T T T T      T timed, s spared
//! recorded                |----------- wait ------|
//! ```
//!
//! So a wait can be missed only between two moves of that clock. Waits that recur are soon met by
//! one. Each wait that is seen runs up a debt of many times its length, which time pays off. While
//! the debt is more than a few interrupts would leave, every call is timed.

use std::cell::Cell;

use super::shortcut;
use crate::sys::clock;

/// This many calls in a row make a flood, if each ends within this share of a long call's time.
pub(super) const CALLS: u64 = 32;
/// The debt of a wait, in its lengths.
const WARINESS: u64 = 32;
/// In long calls: the usual step of the coarse clock, 2 to 4 ms; the debt that is tolerated, a
/// quarter to half a second; and the highest debt.
const STEP: u64 = 32;
const TOLERATED: u64 = 1 << 12;
const MOST_DEBT: u64 = 2 * TOLERATED;

/// All zeros is a thread in no flood. Times are counter readings.
pub struct Flood {
    /// The coarse clock at `last`, or zero.
    coarse: Cell<u64>,
    /// The end of the last timed call.
    last: Cell<u64>,
    in_a_row: Cell<u64>,
    /// When the debt is paid.
    paid_at: Cell<u64>,
}

impl Flood {
    /// Whether there is a flood, and the coarse clock has not moved since its last timed call.
    #[inline(always)]
    pub(super) fn goes_on(&self) -> bool {
        self.coarse.get() != 0 && self.coarse.get() == clock::coarse_ns()
    }

    #[inline(always)]
    pub(super) fn last_reading(&self) -> u64 {
        self.last.get()
    }

    /// Takes in a short, timed call that has just ended, and says whether it was in a flood.
    #[inline(always)]
    pub(super) fn after_short(&self, end: u64, long: u64) -> bool {
        let most = if self.coarse.get() == 0 { long / CALLS } else { long };
        if end.wrapping_sub(self.last.replace(end)) >= most {
            self.end();
        }
        self.in_a_row.set(self.in_a_row.get() + 1);
        let is_flood = self.in_a_row.get() >= CALLS && self.paid_at.get() <= end + TOLERATED * long;
        if is_flood {
            self.coarse.set(clock::coarse_ns());
            // Whatever is recorded next must end the flood, or a wait could be dated before it.
            shortcut::close();
        }
        is_flood
    }

    pub(super) fn after_wait(&self, length: u64, end: u64, long: u64) {
        let paid_at = self.paid_at.get().max(end).saturating_add(length.saturating_mul(WARINESS));
        self.paid_at.set(paid_at.min(end + MOST_DEBT * long));
    }

    /// A wait that only the coarse clock met stands for a whole step's worth: this adds the rest.
    pub(super) fn after_spared_wait(&self, length: u64, end: u64, long: u64) {
        self.after_wait((STEP * long).saturating_sub(length), end, long);
    }

    #[inline(always)]
    pub(super) fn end(&self) {
        self.coarse.set(0);
        self.in_a_row.set(0);
    }
}
