//! Whether a wait may be lent statuses that the program ignores, to learn a sender or a size.
//!
//! Open MPI's `MPI_Waitall` checks errors in one way with statuses and in another without: for
//! persistent requests up to 5.0.9, and for all requests since. A lent status would there change
//! what the call returns, and whether the job aborts. MPICH and the other waits check both ways alike.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use iotrace_format::Call;

use super::abi::Abi;
use crate::sys::environment::number;

/// The program has posted a receive from any source, whose sender only a status names.
const WILDCARDS: u8 = 1;
/// `MPI_Waitall` must get the program's own argument.
const STRICT: u8 = 2;
/// It must once there is a persistent request.
const STRICT_IF_PERSISTENT: u8 = 4;

static STATE: AtomicU8 = AtomicU8::new(0);

/// `library` is the text of `MPI_Get_library_version`.
pub fn begin(abi: &Abi, library: &[u8]) {
    let open_mpi = library.strip_prefix(b"Open MPI v").and_then(|version| {
        let mut numbers = version.split(|byte| !byte.is_ascii_digit()).map(number::<u32>);
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    });
    let rule = match open_mpi {
        Some(version) if version <= [5, 0, 9] => STRICT_IF_PERSISTENT,
        _ if abi.is_mpich() || library.starts_with(b"MPICH") => 0,
        _ => STRICT,
    };
    STATE.fetch_or(rule, Relaxed);
}

#[inline(always)]
pub fn note_wildcard() {
    if STATE.load(Relaxed) & WILDCARDS == 0 {
        STATE.fetch_or(WILDCARDS, Relaxed);
    }
}

#[cold]
pub fn note_persistent() {
    if STATE.load(Relaxed) & (STRICT | STRICT_IF_PERSISTENT) == STRICT_IF_PERSISTENT {
        STATE.fetch_or(STRICT, Relaxed);
    }
}

#[inline(always)]
fn forbidding(kind: Call) -> u8 {
    if kind == Call::MpiWaitall { STRICT } else { 0 }
}

pub fn is_safe(kind: Call) -> bool {
    STATE.load(Relaxed) & forbidding(kind) == 0
}

/// Whether it is safe, and may name the sender of a message.
#[inline(always)]
pub fn is_safe_and_useful(kind: Call) -> bool {
    STATE.load(Relaxed) & (WILDCARDS | forbidding(kind)) == WILDCARDS
}
