//! The libraries that compress, handle text, do I/O or pass messages, and how each is recognised.

use super::code::Work;
use crate::text;

/// Each list is of words with spaces between them.
pub struct Library {
    pub name: &'static str,
    pub work: Work,
    /// The starts of its files' names, after `lib`.
    files: &'static str,
    /// It is linked into a module that defines one of these. Without that proof a program's own
    /// `deflate` would pass for zlib's. If there are none, its functions count wherever they are.
    markers: &'static str,
    /// The starts of its functions' mangled names; a `$` ends a whole name.
    functions: &'static str,
}

const fn library(
    name: &'static str,
    work: Work,
    [files, markers, functions]: [&'static str; 3],
) -> Library {
    Library { name, work, files, markers, functions }
}

pub static FORMATTED_FORTRAN: Library = library(
    "libgfortran",
    Work::Text,
    [
        "",
        "_gfortran_st_write _gfortran_st_read",
        "formatted_transfer _gfortrani_list_formatted_ _gfortrani_parse_format _gfortrani_namelist_",
    ],
);

#[rustfmt::skip]
static LIBRARIES: &[&Library] = &[
    &library("iotrace", Work::Tracer, ["iotrace", "", ""]),

    &library("zlib", Work::Compression, ["z. z- deflate isal",
        "deflateInit2_ inflateInit2_ zng_deflateInit2_ libdeflate_alloc_compressor",
        "deflate$ inflate$ zng_deflate zng_inflate libdeflate_ isal_deflate isal_inflate"]),
    &library("zstd", Work::Compression, ["zstd", "", "ZSTD_ ZSTDMT_"]),
    &library("lz4", Work::Compression, ["lz4", "", "LZ4_ LZ4F_ LZ4HC_"]),
    &library("bzip2", Work::Compression, ["bz2", "", "BZ2_"]),
    &library("xz", Work::Compression, ["lzma", "lzma_code", "lzma_"]),
    &library("szip", Work::Compression, ["sz. sz- aec", "aec_encode aec_decode SZ_BufftoBuffCompress",
        "SZ_Buffto aec_"]),
    &library("blosc", Work::Compression, ["blosc", "", "blosc_ blosc1_ blosc2_ blosclz_"]),
    &library("zfp", Work::Compression, ["zfp", "zfp_compress zfp_decompress", "zfp_"]),
    &library("SZ", Work::Compression, ["SZ", "", "SZ_compress SZ_decompress _ZN3SZ3"]),
    &library("snappy", Work::Compression, ["snappy", "", "_ZN6snappy"]),
    &library("brotli", Work::Compression, ["brotli", "", "BrotliEncoder BrotliDecoder"]),
    &library("LZO", Work::Compression, ["lzo", "", "lzo1"]),
    &library("LZF", Work::Compression, ["lzf", "", "lzf_compress lzf_decompress"]),
    &library("MGARD", Work::Compression, ["mgard", "", ""]),

    &library("libc", Work::Text, ["", "",
        "printf$ fprintf$ sprintf$ snprintf$ dprintf$ asprintf$ vprintf$ vfprintf$ vsprintf$ \
         vsnprintf$ vdprintf$ vasprintf$ __printf_ __fprintf_chk __sprintf_chk __snprintf_chk \
         __dprintf_chk __asprintf_chk __vprintf_chk __vfprintf_ __vsprintf_ __vsnprintf __vdprintf_ \
         __vasprintf_ scanf$ fscanf$ sscanf$ vscanf$ vfscanf$ vsscanf$ __vfscanf __isoc99_ __isoc23_ \
         strtod$ strtof$ strtold$ strtol$ strtoll$ strtoul$ strtoull$ strtod_l$ strtof_l$ strtold_l$ \
         __strtod_ __strtof_ __strtol __strtoul atof$ atoi$ atol$ atoll$ ecvt$ fcvt$ gcvt$ strfromd$ \
         strtoq$ strtouq$ strtok$ strtok_r$"]),
    &library("libstdc++", Work::Text, ["", "",
        "_ZNKSt7num_put _ZNKSt7num_get _ZNSo9_M_insert _ZNSi10_M_extract _ZNSolsE _ZNSirsE \
         _ZSt8to_chars _ZSt10from_chars _ZNSt8__format _ZNKSt8__format _ZNSt7__cxx119to_string \
         _ZN9__gnu_cxx12__to_xstring _ZN9__gnu_cxx6__stoa _ZSt14__convert_to_v"]),
    &library("libc++", Work::Text, ["", "", "_ZNKSt3__17num_put _ZNKSt3__17num_get"]),
    &library("fmt", Work::Text, ["fmt.", "", "_ZN3fmt _ZNK3fmt"]),
    &library("Rust's library", Work::Text, ["", "", "_ZN4core3fmt _ZN4core3num7dec2flt"]),
    &FORMATTED_FORTRAN,
    &library("libquadmath", Work::Text, ["", "", "quadmath_snprintf$ strtoflt128$"]),
    &library("Intel's Fortran runtime", Work::Text, ["", "",
        "for_write_seq_fmt for_write_seq_lis for_write_int_ for_write_dir_fmt for_read_seq_fmt \
         for_read_seq_lis for_read_int_ for_read_dir_fmt"]),
    &library("NVIDIA's Fortran runtime", Work::Text, ["", "",
        "f90io_fmt f90io_sc_ f90io_ldw f90io_ldr pgf90io_fmt pgf90io_sc_ pgf90io_ldw pgf90io_ldr"]),
    &library("Python", Work::Text, ["", "",
        "PyUnicode_Format$ PyOS_double_to_string$ PyOS_string_to_double$ PyFloat_FromString$ \
         _PyFloat_FormatAdvancedWriter$ _Py_dg_dtoa$ _Py_dg_strtod$"]),
    &library("NumPy", Work::Text, ["", "PyInit__multiarray_umath",
        "_load_from_filelike$ array_from_text$ NumPyOS_ascii_ Dragon4_"]),
    &library("pandas", Work::Text, ["", "precise_xstrtod", "tokenize_bytes$ precise_xstrtod$ xstrtod$"]),

    &library("HDF5", Work::Library, ["hdf5", "H5open", "H5 __h5"]),
    &library("PnetCDF", Work::Library, ["pnetcdf", "ncmpi_create ncmpi_open",
        "ncmpi nfmpi_ __pnetcdf_MOD _ZN7PnetCDF _ZNK7PnetCDF"]),
    &library("netCDF", Work::Library, ["netcdf", "nc_create nc_open",
        "nc_ nc4_ NC_ NC3_ NC4_ nf_ __netcdf_MOD _ZN6netCDF _ZNK6netCDF"]),
    &library("ADIOS2", Work::Library, ["adios2", "", "_ZN6adios2 _ZNK6adios2 adios2_"]),
    &library("ADIOS", Work::Library, ["adios", "", ""]),
    &library("PIO", Work::Library, ["pioc piof", "", "PIOc_"]),
    &library("CGNS", Work::Library, ["cgns", "cg_open", "cg_ cgp_ cgi_ cgio_"]),
    &library("Silo", Work::Library, ["silo", "", ""]),
    &library("Exodus", Work::Library, ["exodus exoIIv2", "", ""]),
    &library("openPMD", Work::Library, ["openPMD", "", "_ZN7openPMD _ZNK7openPMD"]),
    &library("CFITSIO", Work::Library, ["cfitsio", "", ""]),
    &library("ecCodes", Work::Library, ["eccodes", "", ""]),
    &library("libgfortran", Work::Library, ["", "", "_gfortran_st_ _gfortran_transfer_"]),

    &library("MPI", Work::Mpi, [
        "mpi. mpi_ mpi- mpich mpifort mpicxx mca_ open-pal open-rte pmi fabric ucp. ucs. uct. ucm. \
         ucc. psm2 psm_ hcoll ibverbs mlx5 cxi xpmem",
        "PMPI_Init PMPI_Init_thread", "MPI_ PMPI_"]),
];

/// Commands that do nothing but compress, and are mostly stripped.
#[rustfmt::skip]
static COMMANDS: [Library; 5] = [
    library("gzip", Work::Compression, ["gzip pigz bgzip", "", ""]),
    library("zstd", Work::Compression, ["zstd pzstd", "", ""]),
    library("bzip2", Work::Compression, ["bzip2 pbzip2 lbzip2", "", ""]),
    library("xz", Work::Compression, ["xz", "", ""]),
    library("lz4", Work::Compression, ["lz4", "", ""]),
];

impl Library {
    /// Whether a mangled name is one of its own.
    pub fn has(&self, function: &str) -> bool {
        self.functions.split_ascii_whitespace().any(|word| match word.strip_suffix('$') {
            Some(whole) => function == whole,
            None => function.starts_with(word),
        })
    }
}

/// The command that does nothing but compress, if an executable is one.
pub fn compressor(path: &str) -> Option<&'static Library> {
    COMMANDS.iter().find(|it| it.files.split(' ').any(|it| it == text::base_name(path)))
}

/// The library that a whole module belongs to.
pub fn of_file(path: &str) -> Option<&'static Library> {
    let name = text::base_name(path);
    if let Some(command) = compressor(path) {
        return Some(command);
    }
    // Open MPI's plug-ins have no `lib`.
    let rest = name.strip_prefix("lib").or(name.starts_with("mca_").then_some(name))?;
    let is_it = |it: &&Library| it.files.split_ascii_whitespace().any(|it| rest.starts_with(it));
    LIBRARIES.iter().copied().find(is_it)
}

/// The functions by which a library that is linked in shows.
pub fn markers() -> impl Iterator<Item = &'static str> {
    LIBRARIES.iter().flat_map(|library| library.markers.split_ascii_whitespace())
}

/// The libraries whose functions may be in a module.
pub fn linked_into(defines: impl Fn(&str) -> bool) -> Vec<&'static Library> {
    let is_in = |library: &&Library| {
        library.markers.is_empty() || library.markers.split_ascii_whitespace().any(&defines)
    };
    LIBRARIES.iter().copied().filter(is_in).collect()
}
