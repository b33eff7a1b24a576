//! Finds the real function behind a hook, and symbols of libraries that we do not link.

use std::ffi::{CStr, CString, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::arch::COMPAT_VERSIONS;
use super::environment::contains;
use super::modules::{self, Module};

pub type Address = NonNull<c_void>;

/// The address of a function that is looked up when it is first needed. It does not hold the name,
/// since the loader would then have to write to each of a thousand in every process.
#[repr(transparent)]
pub struct Symbol(AtomicPtr<c_void>);

/// Set in the address of a function that must not be called the quick way.
const SLOW: usize = 1 << (usize::BITS - 1);
static SLOW_MODULE: OnceBox<Module> = OnceBox::new();

/// From now on, [`Symbol::cached`] does not give the functions that are found in this module.
pub fn never_cache(module: Module) {
    SLOW_MODULE.get_or_init(|| Box::new(module));
}

/// `name` ends with a zero byte.
pub const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

impl Symbol {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn cached(&self) -> Option<Address> {
        NonNull::new(self.0.load(Relaxed)).filter(|address| address.addr().get() as isize > 0)
    }

    #[inline(always)]
    pub fn get(&self, name: &CStr) -> Option<Address> {
        self.cached().or_else(|| self.look_up(name))
    }

    /// Looks among the global libraries now. The loader takes a lock for that, which a first call
    /// from a signal handler, or beside another thread's `dlopen`, might wait on for ever.
    #[inline(never)]
    pub fn prepare(&self, name: &CStr) {
        self.keep(next(name)).and_then(|found| modules::note_provider(found.addr().get()));
    }

    #[cold]
    #[inline(never)]
    fn look_up(&self, name: &CStr) -> Option<Address> {
        let known = NonNull::new(self.0.load(Relaxed).map_addr(|address| address & !SLOW));
        known.or_else(|| self.keep(super::keeping_errno(|| next(name).or_else(|| private(name)))))
    }

    fn keep(&self, found: Option<Address>) -> Option<Address> {
        let is_slow = |address| SLOW_MODULE.get().is_some_and(|module| module.holds(address));
        let marked = |address| if is_slow(address) { address | SLOW } else { address };
        found.inspect(|address| self.0.store(address.as_ptr().map_addr(marked), Relaxed))
    }
}

/// Leaves no failure of ours for the program's next `dlerror`.
pub fn checked(address: *mut c_void) -> Option<Address> {
    if address.is_null() {
        // SAFETY: the name is a C string. A success frees the message, without the work of wording it.
        unsafe { libc::dlsym(libc::RTLD_NEXT, c"getpid".as_ptr()) };
    }
    NonNull::new(address)
}

pub fn next(name: &CStr) -> Option<Address> {
    let old = |version: &&CStr| {
        // SAFETY: both are C strings.
        checked(unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr()) })
    };
    // SAFETY: `name` is a C string.
    checked(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }).or_else(|| {
        // glibc 2.33 kept the `__xstat` family for old programs only, out of `dlsym`'s sight.
        contains(name.to_bytes(), "xstat").then(|| COMPAT_VERSIONS.iter().find_map(old))?
    })
}

/// Searches libraries that were loaded `RTLD_LOCAL`, as Python loads MPI.
fn private(name: &CStr) -> Option<Address> {
    let ours = library_of(NonNull::from(&COMPAT_VERSIONS).cast());
    let libraries = loaded_libraries();
    let find = |name: &CStr| {
        let mut found = libraries.iter().filter_map(|path| in_library(path, name));
        found.find(|&address| library_of(address) != ours)
    };
    // A serial stand-in, such as the one in MUMPS, has MPI's names but not their `PMPI_` twins.
    let twin = name
        .to_bytes()
        .starts_with(b"MPI_")
        .then(|| CString::new([b"P", name.to_bytes()].concat()));
    let in_real_mpi = || in_library(&library_of(find(&twin?.ok()?)?)?, name);
    in_real_mpi().or_else(|| find(name))
}

/// Looks in a loaded library and those it needs. A library that had the symbol stays loaded, so
/// that the address stays good.
pub fn in_library(path: &CStr, name: &CStr) -> Option<Address> {
    // SAFETY: both are C strings, and the handle is closed at most once.
    unsafe {
        let handle = checked(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        let found = checked(libc::dlsym(handle.as_ptr(), name.as_ptr()));
        if found.is_none() {
            libc::dlclose(handle.as_ptr());
        }
        found
    }
}

/// The definition that the program's own references bind to, which for a variable may be a copy
/// in the executable.
pub fn global(name: &CStr) -> Option<Address> {
    // SAFETY: `name` is a C string.
    checked(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// The path of the library that holds an address.
pub fn library_of(address: Address) -> Option<CString> {
    // SAFETY: zeros are a valid `Dl_info`, and on success its name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let known = libc::dladdr(address.as_ptr(), &mut info) != 0 && !info.dli_fname.is_null();
        known.then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

pub fn loaded_libraries() -> Vec<CString> {
    let names = super::modules::loaded().into_iter().map(|module| module.name.to_owned());
    names.filter(|name| !name.is_empty()).collect()
}

/// Declares functions of a library that we do not link. Each returns `None` if it is not loaded.
macro_rules! foreign {
    ($($visibility:vis fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline]
        $visibility unsafe fn $name($($argument: $type),*) -> Option<$result> {
            use $crate::sys::symbols::{Address, Symbol, c_name};
            type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
            const NAME: &std::ffi::CStr = c_name(concat!(stringify!($name), "\0"));
            #[unsafe(link_section = ".bss.symbols")]
            static SYMBOL: Symbol = Symbol::new();
            // SAFETY: the declaration gives the function's type, and the caller its arguments.
            unsafe { Some(std::mem::transmute::<Address, Function>(SYMBOL.get(NAME)?)($($argument),*)) }
        }
    )*};
}
pub(crate) use foreign;
