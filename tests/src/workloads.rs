//! The programs in `tests/workloads/` that several topics run, compiled.

use std::path::PathBuf;

use crate::{Mpi, Program};

/// `planted MODE FILE [RANK]`: MPI-IO with one known cause of slowness.
pub fn planted(mpi: Mpi) -> PathBuf {
    Program::new("workloads/planted.c").mpi(mpi).build()
}

/// A preload that makes files named `*.slow` take 1 s per 100 MiB written and 5 ms per sync.
pub fn slowdisk() -> PathBuf {
    Program::new("workloads/slowdisk.c").shared().build()
}

/// `hotloop DIR CALLS [THREADS] [seq|rand]`: small writes, without MPI.
pub fn hotloop() -> PathBuf {
    Program::new("workloads/hotloop.c").build()
}

/// A preload that slows `MPI_Win_fence` and the first `MPI_File_write_at_all`.
pub fn slowmpi(mpi: Mpi) -> PathBuf {
    Program::new("workloads/slowmpi.c").mpi(mpi).shared().build()
}

/// `writer MODE [N]`: POSIX I/O of many shapes, for the tests of the library.
pub fn writer() -> PathBuf {
    Program::new("programs/writer.c").build()
}

/// `mpi_writer MODE FILE`: the same for MPI-IO.
pub fn mpi_writer(mpi: Mpi) -> PathBuf {
    Program::new("programs/mpi_writer.c").mpi(mpi).build()
}
