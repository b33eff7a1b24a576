//! The rule `small-write-storm`.

use super::support::small;
use super::{Case, Draft, Ledger};
use crate::report::Direction;

rule! {
    /// Many small writes reach the file system.
    ///
    /// Each request has a fixed cost: a system call, and on a parallel file system often a round
    /// trip to a server. A buffered `fprintf` is no request; one followed by `fflush` is.
    ///
    /// **Fires when** a process makes 50 or more writes below 128 KiB. Interleaved writes of 512 B
    /// or more are left to `independent-io`.
    ///
    /// **Seconds** are their time, with their seeks and the MPI library's work on them, less the
    /// time that their bytes take at the rate of the run's large writes.
    ///
    /// **To fix it**, gather records in memory and write 1 MiB or more at a time. If ranks
    /// interleave, use a file view and a collective write. If the small writes come out of a
    /// collective call, make the view's pieces larger. From 4 KiB on, aggregation can merge them:
    /// `romio_cb_write=enable` for ROMIO, `--mca fcoll vulcan` for Open MPI's OMPIO.
    "small-write-storm"
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    small::storm(case, ledger, Direction::Write)
}
