//! MPI files and their hints.

use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use mpi_sys as sys;

use super::{Datatype, World, int};

/// A key and value that this MPI can hold.
#[derive(Clone, Debug)]
pub struct Hint(CString, CString);

impl FromStr for Hint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) =
            text.split_once('=').context("write it as KEY=VALUE, such as cb_nodes=4")?;
        let limited = |part: &str, name: &str, limit: u32| {
            let (part, most) = (part.trim(), limit as usize - 1);
            ensure!((1..=most).contains(&part.len()), "the {name} must have 1 to {most} bytes");
            Ok(CString::new(part)?)
        };
        Ok(Self(
            limited(key, "key", sys::MPI_MAX_INFO_KEY)?,
            limited(value, "value", sys::MPI_MAX_INFO_VAL)?,
        ))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Creates the file, or empties it.
    Replace,
    Update,
    Read,
}

/// How a read or write is made. Offsets count from the start of the view.
#[derive(Clone, Copy)]
pub enum Access {
    Independent,
    Collective,
    IndependentAt(u64),
    CollectiveAt(u64),
}

/// Closing is collective, so it is not done on drop: a rank that fails aborts the job instead.
pub struct File<'a> {
    handle: sys::MPI_File,
    path: &'a Path,
}

impl<'a> File<'a> {
    pub fn open(world: &World, path: &'a Path, mode: Mode, hints: &[Hint]) -> Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        let flags = int(match mode {
            Mode::Replace => sys::MPI_MODE_CREATE | sys::MPI_MODE_RDWR,
            Mode::Update => sys::MPI_MODE_RDWR,
            Mode::Read => sys::MPI_MODE_RDONLY,
        });
        // SAFETY: the strings end in zero and outlive the calls; the info is freed after its use.
        let (handle, code) = unsafe {
            let (mut handle, mut info) = (sys::RSMPI_FILE_NULL, sys::RSMPI_INFO_NULL);
            sys::MPI_Info_create(&mut info);
            for Hint(key, value) in hints {
                sys::MPI_Info_set(info, key.as_ptr(), value.as_ptr());
            }
            let code = sys::MPI_File_open(world.handle, name.as_ptr(), flags, info, &mut handle);
            sys::MPI_Info_free(&mut info);
            (handle, code)
        };
        let file = Self { handle, path };
        file.check("open", code)?;
        if mode == Mode::Replace {
            file.empty(world)?;
        }
        Ok(file)
    }

    pub fn size(&self) -> Result<u64> {
        let mut size = 0;
        // SAFETY: the file is open.
        self.check("measure", unsafe { sys::MPI_File_get_size(self.handle, &mut size) })?;
        Ok(size as u64)
    }

    fn empty(&self, world: &World) -> Result<()> {
        if world.sum(u64::from(self.size()? > 0)) > 0 {
            // SAFETY: the file is open.
            self.check("empty", unsafe { sys::MPI_File_set_size(self.handle, 0) })?;
        }
        Ok(())
    }

    pub fn set_view(&self, start: u64, element: &Datatype, tile: &Datatype) -> Result<()> {
        let (start, native) = (start as sys::MPI_Offset, c"native".as_ptr());
        // SAFETY: the file is open and the types are committed.
        self.check("set the view of", unsafe {
            sys::MPI_File_set_view(
                self.handle,
                start,
                element.handle,
                tile.handle,
                native,
                sys::RSMPI_INFO_NULL,
            )
        })
    }

    /// Writes all of `data`, as so many of `unit`.
    pub fn write(&self, access: Access, data: &[u8], unit: &Datatype) -> Result<()> {
        let (file, from, kind) = (self.handle, data.as_ptr().cast(), unit.handle);
        // SAFETY: `count` units lie within `data`.
        self.transfer("write", data.len(), unit, |count, status| unsafe {
            match access {
                Access::Independent => sys::MPI_File_write(file, from, count, kind, status),
                Access::Collective => sys::MPI_File_write_all(file, from, count, kind, status),
                Access::IndependentAt(at) => {
                    sys::MPI_File_write_at(file, at as _, from, count, kind, status)
                }
                Access::CollectiveAt(at) => {
                    sys::MPI_File_write_at_all(file, at as _, from, count, kind, status)
                }
            }
        })
    }

    /// Fills all of `data`, as so many of `unit`.
    pub fn read(&self, access: Access, data: &mut [u8], unit: &Datatype) -> Result<()> {
        let (file, to, kind) = (self.handle, data.as_mut_ptr().cast(), unit.handle);
        // SAFETY: `count` units lie within `data`, and any bytes are valid there.
        self.transfer("read", data.len(), unit, |count, status| unsafe {
            match access {
                Access::Independent => sys::MPI_File_read(file, to, count, kind, status),
                Access::Collective => sys::MPI_File_read_all(file, to, count, kind, status),
                Access::IndependentAt(at) => {
                    sys::MPI_File_read_at(file, at as _, to, count, kind, status)
                }
                Access::CollectiveAt(at) => {
                    sys::MPI_File_read_at_all(file, at as _, to, count, kind, status)
                }
            }
        })
    }

    pub fn sync(&self) -> Result<()> {
        // SAFETY: the file is open.
        self.check("sync", unsafe { sys::MPI_File_sync(self.handle) })
    }

    pub fn close(mut self) -> Result<()> {
        // SAFETY: the file is open, and is not used again.
        let code = unsafe { sys::MPI_File_close(&mut self.handle) };
        self.check("close", code)
    }

    fn transfer(
        &self,
        verb: &str,
        bytes: usize,
        unit: &Datatype,
        call: impl FnOnce(c_int, &mut sys::MPI_Status) -> c_int,
    ) -> Result<()> {
        let wanted = int(bytes / unit.contiguous.expect("buffers have no gaps"));
        // SAFETY: a status is made of integers.
        let (mut status, mut moved) = (unsafe { std::mem::zeroed() }, 0);
        self.check(verb, call(wanted, &mut status))?;
        // SAFETY: the call has filled in the status.
        unsafe { sys::MPI_Get_count(&status, unit.handle, &mut moved) };
        ensure!(moved == wanted, "cannot {verb} all of {}: is its disk full?", self.path.display());
        Ok(())
    }

    fn check(&self, verb: &str, code: c_int) -> Result<()> {
        if code == int(sys::MPI_SUCCESS) {
            return Ok(());
        }
        let (mut text, mut length) = ([0_u8; sys::MPI_MAX_ERROR_STRING as usize + 1], 0);
        // SAFETY: `text` has the room that MPI demands.
        unsafe { sys::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
        let text = CStr::from_bytes_until_nul(&text)?.to_string_lossy();
        bail!("cannot {verb} {}: {}", self.path.display(), text.trim().replace('\n', " "))
    }
}
