//! The rule `small-read-storm`.

use super::prelude::*;
use super::support::small;

rule! {
    /// Many small reads reach the file system.
    ///
    /// Each one costs a system call, and a round trip to a server unless it is cached. Reads
    /// through stdio are buffered, and count only if seeks keep emptying the buffer.
    ///
    /// **Fires when** a process makes 10 to 50 or more reads below 1 MiB. Interleaved reads of
    /// 512 B or more are left to `independent-io`.
    ///
    /// **The cure** is that of `small-write-storm`, against the run's large reads.
    ///
    /// **To fix it**, read 1 MiB or more at a time and take the records from memory.
    "small-read-storm"
}

fn cures(case: &Case) -> Vec<Cure> {
    small::storms(case, false)
}
