//! Sums the MPI calls that ROMIO makes inside a collective read or write. OMPIO's cannot be seen.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use iotrace_format::ObjectId;
use iotrace_format::fact::{Fact, Inside};

use super::abi::{Abi, Handle, SUCCESS};
use super::{IN_COLLECTIVE, IN_ITS_CALL, Level, Outermost, world};
use crate::record::{self, thread};
use crate::sys::branch::rarely;
use crate::sys::clock;
use crate::sys::table::Table;

/// ROMIO may free millions of datatypes, so after this many in a call only one in as many is timed.
const FREES_PER_READING: u64 = 32;
/// A reading of more counts than this was interrupted, and does not stand for the others.
const LONGEST_FREE: u64 = 1 << 13;
/// After each so many facts, one needs twice the time behind it. That bounds them in a long run.
const FACTS_PER_STEP: u32 = 128;

/// By file handle: the sums that are not yet written, with times in counts, and the time that is.
static PENDING: Table<(Inside, u64), 1024> = Table::new();
static FACTS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Posting,
    Waiting,
    Meeting,
    /// A meeting by `MPI_Alltoall`, with which ROMIO begins each round.
    Round,
    Datatypes,
}

/// Forwards a call that is not the program's. `bytes` runs only after it has succeeded.
#[inline(always)]
pub fn timed(part: Part, call: impl FnOnce() -> c_int, bytes: impl FnOnce(&Abi) -> u64) -> c_int {
    rarely();
    if thread::current().in_mpi.get() == IN_COLLECTIVE {
        measure(part, call, bytes)
    } else {
        call()
    }
}

/// Inline, since passing `call` on would keep its arguments in memory on the hook's usual path too.
#[inline(always)]
fn measure(part: Part, call: impl FnOnce() -> c_int, bytes: impl FnOnce(&Abi) -> u64) -> c_int {
    let _level = Level::raise(IN_ITS_CALL);
    let start = clock::now();
    let code = call();
    let time = clock::now().saturating_sub(start);
    add(part, time, world::abi().filter(|_| code == SUCCESS).map_or(0, bytes));
    code
}

#[inline(never)]
fn add(part: Part, time: u64, bytes: u64) {
    let tally = &thread::current().inside;
    let mut sums = tally.get();
    *match part {
        Part::Posting => &mut sums.posting,
        Part::Waiting => &mut sums.waiting,
        Part::Meeting | Part::Round => &mut sums.meeting,
        Part::Datatypes => &mut sums.datatypes,
    } += time;
    sums.rounds += u64::from(part == Part::Round);
    sums.bytes_sent = sums.bytes_sent.saturating_add(bytes);
    tally.set(sums);
}

/// Like [`timed`], for `MPI_Type_free`, which takes no longer than two readings of the clock.
#[inline(always)]
pub fn freed(call: impl FnOnce() -> c_int) -> c_int {
    let thread = thread::current();
    if thread.in_mpi.get() != IN_COLLECTIVE {
        return call();
    }
    let _level = Level::raise(IN_ITS_CALL);
    let before = thread.frees.replace(thread.frees.get() + 1);
    let others = match before % FREES_PER_READING {
        _ if before < FREES_PER_READING => 0,
        place if place == FREES_PER_READING - 1 => place,
        _ => return call(),
    };
    let (early, start) = (clock::now(), clock::now());
    let code = call();
    let time = clock::now().saturating_sub(start).saturating_sub(start.saturating_sub(early));
    add(Part::Datatypes, time + others * time.min(LONGEST_FREE), 0);
    code
}

/// Makes a collective read or write, and adds what the library did inside it to the file's sums.
#[inline(never)]
pub fn collective(
    mpi: &Outermost,
    handle: Handle,
    mpi_file: ObjectId,
    call: impl FnOnce() -> c_int,
) -> c_int {
    let (thread, _level) = (thread::current(), Level::raise(IN_COLLECTIVE));
    thread.inside.take();
    thread.frees.set(0);
    let start = clock::now();
    let code = call();
    let own = thread.inside.take();
    // The first `MPI_Alltoall` only tells the aggregators what to expect.
    let own = Inside {
        calls: 1,
        time: clock::now().saturating_sub(start),
        rounds: own.rounds.saturating_sub(1),
        ..own
    };
    // ROMIO begins every collective with a meeting; without one, the library is another.
    if own.meeting > 0 {
        let (mut sums, mut written) = PENDING.get(handle).unwrap_or_default();
        sums.add(&own);
        // A file that is never closed still has most of its sums in the trace.
        if sums.time > written / 4 && write(mpi, mpi_file, sums) {
            written += std::mem::take(&mut sums).time;
        }
        PENDING.insert(handle, (sums, written));
    }
    code
}

/// Forgets a file that is being closed. Its sums are written if the call is recorded.
pub fn close(handle: Handle, recorded: Option<(&Outermost, ObjectId)>) {
    let pending = (!PENDING.is_empty()).then(|| PENDING.take(handle)).flatten();
    if let Some(((sums, _), (mpi, mpi_file))) = pending.filter(|it| it.0.calls > 0).zip(recorded) {
        write(mpi, mpi_file, sums);
    }
}

fn write(mpi: &Outermost, mpi_file: ObjectId, sums: Inside) -> bool {
    let least = match FACTS.load(Relaxed) / FACTS_PER_STEP {
        0 => 0,
        step => 1 << (18 + step).min(40),
    };
    if sums.time < least {
        return false;
    }
    FACTS.fetch_add(1, Relaxed);
    let rate = clock::rate_since(&mpi.session.settings.loaded);
    let [time, posting, waiting, meeting, datatypes] =
        [sums.time, sums.posting, sums.waiting, sums.meeting, sums.datatypes]
            .map(|counts| (counts as f64 / rate) as u64);
    let sums = Inside { time, posting, waiting, meeting, datatypes, ..sums };
    record::fact(mpi.session, &Fact::Inside { mpi_file, sums });
    true
}
