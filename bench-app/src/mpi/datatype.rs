//! Committed MPI datatypes, freed on drop.

use std::ffi::c_int;

use mpi_sys as sys;

use super::{World, int};

pub struct Datatype {
    pub(super) handle: sys::MPI_Datatype,
    /// Its bytes, if it has no gaps and so can describe a buffer.
    pub(super) contiguous: Option<usize>,
}

impl Datatype {
    pub fn bytes(count: u32) -> Self {
        // SAFETY: the element type is predefined, and `new` points to a live handle.
        Self::commit(Some(count as usize), |new| unsafe {
            sys::MPI_Type_contiguous(int(count), sys::RSMPI_UINT8_T, new)
        })
    }

    /// Of 32 bits each.
    pub fn integers(count: u32) -> Self {
        // SAFETY: the element type is predefined, and `new` points to a live handle.
        Self::commit(Some(4 * count as usize), |new| unsafe {
            sys::MPI_Type_contiguous(int(count), sys::RSMPI_INT32_T, new)
        })
    }

    /// `piece` bytes at the start of every `extent`.
    pub fn spaced(piece: u32, extent: u64) -> Self {
        let piece = Self::bytes(piece);
        // SAFETY: `piece` is alive, and `new` points to a live handle.
        Self::commit(None, |new| unsafe {
            sys::MPI_Type_create_resized(piece.handle, 0, extent as sys::MPI_Aint, new)
        })
    }

    /// This rank's block of a C-order array of 32-bit integers.
    pub fn darray(world: &World, size: [u32; 3], grid: [u32; 3]) -> Self {
        let (size, grid) = (size.map(int), grid.map(int));
        let blocks = [int(sys::MPI_DISTRIBUTE_BLOCK); 3];
        let defaults = [sys::MPI_DISTRIBUTE_DFLT_DARG; 3];
        // SAFETY: each array has the three elements that the call is told of.
        Self::commit(None, |new| unsafe {
            sys::MPI_Type_create_darray(
                int(world.size),
                int(world.rank),
                3,
                size.as_ptr(),
                blocks.as_ptr(),
                defaults.as_ptr(),
                grid.as_ptr(),
                int(sys::MPI_ORDER_C),
                sys::RSMPI_INT32_T,
                new,
            )
        })
    }

    fn commit(
        contiguous: Option<usize>,
        create: impl FnOnce(&mut sys::MPI_Datatype) -> c_int,
    ) -> Self {
        // SAFETY: `create` makes the handle valid, or MPI ends the job.
        unsafe {
            let mut handle = sys::RSMPI_DATATYPE_NULL;
            create(&mut handle);
            sys::MPI_Type_commit(&mut handle);
            Self { handle, contiguous }
        }
    }
}

impl Drop for Datatype {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and MPI keeps a type alive while a view uses it.
        unsafe { sys::MPI_Type_free(&mut self.handle) };
    }
}
