//! A thin, safe wrapper over the part of `mpi-sys` that the benchmark uses.
//!
//! Only file calls return errors. For the others, MPI's default handler ends the job.

#![allow(unsafe_code)]

mod datatype;
mod file;

use std::ffi::c_int;
use std::ptr::null_mut;
use std::thread;
use std::time::Duration;

pub use datatype::Datatype;
pub use file::{Access, File, Hint, Mode};
use mpi_sys as sys;

/// `MPI_COMM_WORLD`, from `MPI_Init` to `MPI_Finalize`.
pub struct World {
    pub rank: u32,
    pub size: u32,
    handle: sys::MPI_Comm,
}

fn int(number: impl TryInto<c_int>) -> c_int {
    number.try_into().ok().expect("the options were checked against MPI's limits")
}

/// `MPI_Dims_create` in three dimensions.
pub fn grid(ranks: u32) -> [u32; 3] {
    let mut sides = [0; 3];
    // SAFETY: `sides` has the three elements that the call is told of.
    unsafe { sys::MPI_Dims_create(int(ranks), 3, sides.as_mut_ptr()) };
    sides.map(c_int::unsigned_abs)
}

impl World {
    pub fn start() -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: MPI allows null arguments here, and the others point to live integers.
        let handle = unsafe {
            sys::MPI_Init(null_mut(), null_mut());
            sys::MPI_Comm_rank(sys::RSMPI_COMM_WORLD, &mut rank);
            sys::MPI_Comm_size(sys::RSMPI_COMM_WORLD, &mut size);
            sys::RSMPI_COMM_WORLD
        };
        Self { rank: rank.unsigned_abs(), size: size.unsigned_abs(), handle }
    }

    pub fn finish(self) {
        // SAFETY: it takes no arguments.
        unsafe { sys::MPI_Finalize() };
    }

    pub fn abort(&self) -> ! {
        // MPICH's launcher drops output that it has not yet forwarded.
        thread::sleep(Duration::from_millis(200));
        // SAFETY: the communicator is valid.
        unsafe { sys::MPI_Abort(self.handle, 1) };
        std::process::exit(1)
    }

    pub fn barrier(&self) {
        // SAFETY: the communicator is valid.
        unsafe { sys::MPI_Barrier(self.handle) };
    }

    pub fn max(&self, mine: f64) -> f64 {
        // SAFETY: the datatype is that of the value.
        unsafe { self.allreduce(mine, sys::RSMPI_DOUBLE, sys::RSMPI_MAX) }
    }

    pub fn sum(&self, mine: u64) -> u64 {
        // SAFETY: the datatype is that of the value.
        unsafe { self.allreduce(mine, sys::RSMPI_UINT64_T, sys::RSMPI_SUM) }
    }

    /// # Safety
    /// `datatype` describes a `T`.
    unsafe fn allreduce<T: Copy>(
        &self,
        mine: T,
        datatype: sys::MPI_Datatype,
        op: sys::MPI_Op,
    ) -> T {
        let mut all = mine;
        let (from, to) = ((&raw const mine).cast(), (&raw mut all).cast());
        // SAFETY: each buffer holds one `T`.
        unsafe { sys::MPI_Allreduce(from, to, 1, datatype, op, self.handle) };
        all
    }

    /// Sends an empty message.
    pub fn signal(&self, to: u32) {
        // SAFETY: no element is read from the buffer.
        unsafe { sys::MPI_Send(null_mut(), 0, sys::RSMPI_UINT8_T, int(to), 0, self.handle) };
    }

    pub fn await_signal(&self, from: u32) {
        // SAFETY: no element is written to the buffer.
        unsafe {
            let (byte, ignore) = (sys::RSMPI_UINT8_T, sys::RSMPI_STATUS_IGNORE);
            sys::MPI_Recv(null_mut(), 0, byte, int(from), 0, self.handle, ignore);
        }
    }

    /// Gives `body` a function that calls `MPI_Win_fence` on a small window.
    pub fn with_window(&self, body: impl FnOnce(&dyn Fn())) {
        let mut memory = null_mut::<u8>();
        // SAFETY: MPI owns the window's memory, and the window outlives `body`.
        unsafe {
            let (mut window, base) = (sys::RSMPI_WIN_NULL, (&raw mut memory).cast());
            sys::MPI_Win_allocate(8, 1, sys::RSMPI_INFO_NULL, self.handle, base, &mut window);
            body(&|| _ = sys::MPI_Win_fence(0, window));
            sys::MPI_Win_free(&mut window);
        }
    }
}
