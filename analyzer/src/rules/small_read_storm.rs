//! The rule `small-read-storm`.

use super::support::small;
use super::{Case, Draft, Ledger};
use crate::report::Direction;

rule! {
    /// Many small reads reach the file system.
    ///
    /// Each one costs a system call, and a round trip to a server unless it is cached. Reads
    /// through stdio are buffered, and do not count.
    ///
    /// **Fires when** a process makes 50 or more reads below 128 KiB. Interleaved reads of 512 B or
    /// more are left to `independent-io`.
    ///
    /// **Seconds** are reckoned as for `small-write-storm`, against the run's large reads.
    ///
    /// **To fix it**, read 1 MiB or more at a time and take the records from memory. If every rank
    /// needs the same data, read it on one and broadcast it.
    "small-read-storm"
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    small::storm(case, ledger, Direction::Read)
}
