//! Finds the definition that the loader would have given a caller if we were not there.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::hooks::{hdf5, pnetcdf};
use crate::sys::modules::{self, Module};
use crate::sys::symbols::{self, Address, checked};
use crate::sys::table::Table;

/// Debian's builds of HDF5 have these symbol versions, so that both can be in one process.
const FLAVOURS: [&CStr; 2] = [c"HDF5_SERIAL_1.8.7", c"HDF5_MPI_1.8.7"];

/// One copy of a library.
pub struct Library {
    path: Option<CString>,
    number: usize,
    pub hdf5: OnceBox<Option<hdf5::Queries>>,
    pub lists: OnceBox<hdf5::properties::Lists>,
    pub pnetcdf: OnceBox<pnetcdf::Queries>,
}

pub static NONE: Library = Library::new(None, 0);
static LIBRARIES: Table<&'static Library, 64> = Table::new();

impl Library {
    const fn new(path: Option<CString>, number: usize) -> Self {
        Self { path, number, hdf5: OnceBox::new(), lists: OnceBox::new(), pnetcdf: OnceBox::new() }
    }

    pub fn function(&self, name: &str) -> Option<Address> {
        symbols::in_library(self.path.as_deref()?, &CString::new(name).ok()?)
    }

    /// Makes a key of one of this copy's ids, whose bits 48 to 55 are never used.
    pub fn key(&self, id: u64) -> usize {
        id as usize ^ self.number << 48
    }

    fn at(anchor: Address) -> Option<&'static Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        LIBRARIES.get(anchor.addr().get()).or_else(|| {
            let library = Self::new(symbols::library_of(anchor), COUNT.fetch_add(1, Relaxed));
            LIBRARIES.insert(anchor.addr().get(), Box::leak(Box::new(library)));
            LIBRARIES.get(anchor.addr().get())
        })
    }
}

/// Looks in a loaded module and those it needs, and leaves it free to be unloaded.
fn within(module: &Module, name: &CStr, version: Option<&CStr>) -> Option<Address> {
    if module.name.is_empty() {
        return None;
    }
    // SAFETY: all are C strings, and the handle is closed once.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let handle = checked(libc::dlopen(module.name.as_ptr(), flags))?.as_ptr();
        let found = checked(match version {
            Some(version) => libc::dlvsym(handle, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(handle, name.as_ptr()),
        });
        libc::dlclose(handle);
        found
    }
}

/// The real function for a caller, and the copy of the library that it works on, which is the one
/// that defines `anchor`, a function that neither we nor other tools hook.
#[cold]
pub fn bind(
    caller: usize,
    name: &CStr,
    anchor: &CStr,
) -> Option<(Address, Option<&'static Library>)> {
    let modules = modules::loaded();
    let place = |address: usize| modules.iter().position(|module| module.holds(address));
    let definer = |address: Address| modules.get(place(address.addr().get())?);
    let flavour = |address| {
        let module = definer(address)?;
        FLAVOURS.iter().position(|&version| within(module, anchor, Some(version)).is_some())
    };
    let own = place(caller).and_then(|at| within(modules.get(at)?, anchor, None));
    let global = symbols::next(anchor);
    // The global copy wins, unless it came later or the caller asks for other symbol versions.
    let keeps_own = |own: Address, global: Address| {
        let conflict = || flavour(own).zip(flavour(global)).is_some_and(|(a, b)| a != b);
        own != global && (place(own.addr().get()) < place(global.addr().get()) || conflict())
    };
    let chosen = match (own, global) {
        (Some(own), Some(global)) if !keeps_own(own, global) => Some(global),
        // A module may count on one that was loaded with it, and not name it.
        _ => own.or(global).or_else(|| {
            let (before, after) = modules.split_at_checked(place(caller).unwrap_or(0))?;
            before.iter().rev().chain(after).find_map(|module| within(module, anchor, None))
        }),
    };
    // Another tool that hooks the function comes before the global copy.
    let stacked = (chosen == global).then(|| symbols::next(name)).flatten();
    let real = stacked.or_else(|| symbols::in_library(definer(chosen?)?.name, name))?;
    // This keeps a global copy loaded too, so that the addresses stay good.
    chosen.and_then(definer).and_then(|module| symbols::in_library(module.name, anchor));
    Some((real, chosen.and_then(Library::at)))
}
