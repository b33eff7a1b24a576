//! Hooks on MPI. Handles are forwarded as machine words, so one file serves every MPI.

mod abi;
mod added;
mod communication;
mod communicators;
mod completion;
mod datatypes;
mod file;
mod groups;
mod hints;
mod inside;
mod lending;
mod lists;
mod messages;
mod peers;
mod persistent;
mod requests;
mod shapes;
mod timing;
mod transfer;
mod view;
mod waits;
mod world;

use std::ffi::c_int;

use iotrace_format::{Call, Event, ObjectId};

use crate::process::{self, Session};
use crate::record;
use crate::record::thread;
use abi::Abi;
pub use file::{meant, without_prefix_if_any};

/// Values of `Thread::in_mpi` besides zero. `MPI_Finalize` runs the program's callbacks, whose
/// file calls count; nothing that an MPI call makes of other MPI calls does.
const IN_LIFECYCLE: u8 = 1;
const IN_CALL: u8 = 2;
/// In a collective read or write, whose own MPI calls are summed; and in one of those.
const IN_COLLECTIVE: u8 = 3;
const IN_ITS_CALL: u8 = 4;

/// Held during a call of the program's own, so that a call that comes again by its `PMPI_` name,
/// and ROMIO's internal collectives, are only forwarded.
struct Outermost {
    abi: &'static Abi,
    session: &'static Session,
    _level: Level,
}

struct Level(u8);

impl Level {
    #[inline(always)]
    fn raise(to: u8) -> Option<Self> {
        let level = &thread::current().in_mpi;
        if level.get() < to { Some(Self(level.replace(to))) } else { None }
    }
}

impl Drop for Level {
    #[inline(always)]
    fn drop(&mut self) {
        thread::current().in_mpi.set(self.0);
    }
}

impl Outermost {
    #[inline(always)]
    fn enter() -> Option<Self> {
        let (abi, session) = (world::abi()?, process::session()?);
        Some(Self { abi, session, _level: Level::raise(IN_CALL)? })
    }

    /// Like [`Self::enter`], but not for the messages that MPI, HDF5 or PnetCDF sends for itself.
    #[inline(always)]
    fn of_program() -> Option<Self> {
        let thread = thread::current();
        (thread.in_mpi.get() == 0 && !thread.in_library.get()).then_some(())?;
        let (abi, session) = (world::abi()?, process::session()?);
        thread.in_mpi.set(IN_CALL);
        Some(Self { abi, session, _level: Level(0) })
    }
}

/// Like [`Outermost::of_program`], for a poll that a tight loop lets go untimed.
#[inline(always)]
fn spinning() -> Option<(&'static Abi, Level)> {
    let thread = thread::current();
    (thread.in_mpi.get() == 0 && !thread.in_library.get()).then_some(())?;
    let abi = world::abi().filter(|_| record::polls::take_untimed())?;
    thread.in_mpi.set(IN_CALL);
    Some((abi, Level(0)))
}

/// Forwards a call that is not recorded, but makes MPI calls that must not be taken for the program's.
fn unrecorded(call: impl FnOnce() -> c_int) -> c_int {
    let _level = Level::raise(IN_CALL);
    call()
}

/// Records a call. If it succeeds, `finish` adds what it did.
#[inline(always)]
fn recorded(
    kind: Call,
    object: ObjectId,
    aux: u64,
    call: impl FnOnce() -> c_int,
    finish: impl FnOnce(Event) -> Event,
) -> c_int {
    let entered = record::enter(kind, object, aux);
    let code = call();
    let event = entered.until_now();
    entered.leave(if code == abi::SUCCESS {
        finish(event)
    } else {
        Event { error: code as u32, ..event }
    });
    code
}
