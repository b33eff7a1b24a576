//! Tells the code of MPI, I/O libraries and language runtimes from the user's.

use super::libraries;
use crate::text;

/// The starts of the names, after `lib`, of those that [`libraries`] does not list.
const LIBRARIES: &str = "c.so c-2. m.so m-2. mvec dl. rt. pthread stdc++ c++ gcc_s gfortran \
    quadmath ifcore ifport imf. svml intlc flang nvf pgf fi.so f.so gomp omp. iomp nvomp ffi \
    blas lapack openblas mkl_ scalapack fftw3 jemalloc tcmalloc hwloc event_ caliper darshan \
    scorep";
/// The starts of the mangled names of a runtime's code that is compiled into the user's binary.
const SYMBOLS: &str = "_ZNSt _ZNKSt _ZSt _ZN9__gnu _ZN4core _ZN5alloc _ZN3std _gfortran \
    _ZN8HighFive _ZN3MPI _ZNK3MPI";
/// The starts of their functions' names, for when they are linked statically or inlined.
const FUNCTIONS: &str = "std:: __gnu_cxx:: core:: alloc:: <std:: <core:: _gfortran H5 __h5 \
    HighFive:: MPI:: MPI_ PMPI_ ncmpi nfmpi_ __pnetcdf_MOD PnetCDF:: nc_ nc4_ NC_ NC3_ NC4_ nf_ \
    __netcdf_MOD netCDF::";
const SOURCE_FOLDERS: &[&str] = &["/usr/include/", "/include/c++/", "/rustc/", "/libgfortran/"];

/// Whether a module is one of theirs.
pub fn is_library(path: &str) -> bool {
    let name = text::base_name(path);
    name.strip_prefix("lib").is_some_and(|rest| starts_with_any(rest, LIBRARIES))
        || libraries::of_file(path).is_some()
        || name.starts_with("linux-vdso")
        || name.starts_with("ld-")
}

/// Whether a module keeps the core while it waits for another thread, and does little else.
pub fn spins(path: &[u8]) -> bool {
    is_named(path, "libgomp libomp. libomp- libiomp libnvomp")
}

pub fn is_cxx(path: &[u8]) -> bool {
    is_named(path, "libstdc++ libc++")
}

fn is_named(path: &[u8], starts: &str) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    starts_with_any(name, starts)
}

/// `starts` has spaces between its words, as the lists here do.
fn starts_with_any(name: impl AsRef<[u8]>, starts: &str) -> bool {
    starts.split(' ').any(|start| name.as_ref().starts_with(start.as_bytes()))
}

/// The language of an interpreter, or of an extension that was installed for it.
pub fn interpreter(path: &str) -> Option<&'static str> {
    let is_installed = ["/site-packages/", "/dist-packages/", "/lib-dynload/"];
    (is_python(path) || is_installed.iter().any(|folder| path.contains(folder))).then_some("Python")
}

/// Whether a module is a Python interpreter itself.
pub fn is_python(path: &str) -> bool {
    let name = text::base_name(path);
    let name = name.strip_prefix("lib").unwrap_or(name);
    let version = name.strip_prefix("python").or(name.strip_prefix("pypy"));
    version.is_some_and(|rest| rest.starts_with(['2', '3']) || rest.is_empty())
}

/// Whether a function in the user's binary is theirs.
pub fn is_function(name: Option<&str>, file: Option<&str>) -> bool {
    name.is_some_and(|name| starts_with_any(name, FUNCTIONS))
        || file.is_some_and(|file| SOURCE_FOLDERS.iter().any(|folder| file.contains(folder)))
}

/// The same, from a mangled name alone.
pub fn is_symbol(name: &str) -> bool {
    starts_with_any(name, SYMBOLS)
}
