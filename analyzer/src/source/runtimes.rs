//! Tells the code of MPI, I/O libraries and language runtimes from the user's.

use crate::text;

/// The starts of their libraries' names, after `lib`.
const LIBRARIES: &[&str] = &[
    "c.so", "c-2.", "pthread", "stdc++", "c++", "gcc_s", "gfortran", "ifcore", "ifport", "flang",
    "nvf", "pgf", "fi.so", "f.so", "gomp", "omp.", "iomp", "nvomp", "ffi", "z.so", "mpi.", "mpi_",
    "mpi-", "mpich", "mpifort", "mpicxx", "mca_", "open-", "hdf5", "netcdf", "pnetcdf", "pioc",
    "piof", "adios", "caliper", "darshan", "scorep", "iotrace",
];
/// The starts of their functions' names, for when they are linked statically or inlined.
const FUNCTIONS: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "core::",
    "alloc::",
    "<std::",
    "<core::",
    "_gfortran",
    "H5",
    "__h5",
    "HighFive::",
    "MPI::",
    "MPI_",
    "PMPI_",
    "ncmpi",
    "nfmpi_",
    "__pnetcdf_MOD",
    "PnetCDF::",
    "nc_",
    "nc4_",
    "NC_",
    "NC3_",
    "NC4_",
    "nf_",
    "__netcdf_MOD",
    "netCDF::",
];
const SOURCE_FOLDERS: &[&str] = &["/usr/include/", "/include/c++/", "/rustc/", "/libgfortran/"];

/// Whether a module is one of theirs.
pub fn is_library(path: &str) -> bool {
    let name = text::base_name(path);
    let known = |rest: &str| LIBRARIES.iter().any(|start| rest.starts_with(start));
    name.strip_prefix("lib").is_some_and(known)
        || name.starts_with("mca_")
        || name.starts_with("ld-")
}

/// The language of an interpreter, or of an extension that was installed for it.
pub fn interpreter(path: &str) -> Option<&'static str> {
    let name = text::base_name(path);
    let is_installed = ["/site-packages/", "/dist-packages/", "/lib-dynload/"];
    let version = name.strip_prefix("lib").unwrap_or(name).strip_prefix("python");
    let is_python = version.is_some_and(|rest| rest.starts_with(['2', '3']) || rest.is_empty());
    (is_python || is_installed.iter().any(|folder| path.contains(folder))).then_some("Python")
}

/// Whether a function in the user's binary is theirs.
pub fn is_function(name: Option<&str>, file: Option<&str>) -> bool {
    name.is_some_and(|name| FUNCTIONS.iter().any(|start| name.starts_with(start)))
        || file.is_some_and(|file| SOURCE_FOLDERS.iter().any(|folder| file.contains(folder)))
}
