//! What the rules on HDF5 share: its reasons in words.

use crate::model::program::{Dataset, volume};
use crate::model::{Bytes, Call};

/// No buffer that is advised takes more of a rank's memory, unless it must hold two chunks.
const MOST: Bytes = 256 << 20;

/// The bits of `H5D_mpio_no_collective_cause_t`, each with its meaning and its cure.
pub const CAUSES: [(u32, &str, &str); 9] = [
    (
        0x02,
        "the datatype needs conversion",
        "Convert the values in the program, so that the buffer has the same datatype as the dataset.",
    ),
    (
        0x04,
        "a data transform is set",
        "Drop H5Pset_data_transform, and transform the values in the program.",
    ),
    (0x08, "HDF5_MPI_OPT_TYPES turns MPI datatypes off", "Unset the variable HDF5_MPI_OPT_TYPES."),
    (
        0x10,
        "a dataspace is neither simple nor scalar",
        "On ranks with no data, pass a simple dataspace with H5Sselect_none in place of a null one.",
    ),
    (
        0x20,
        "the dataset is neither contiguous nor chunked",
        "Create the dataset with the contiguous or the chunked layout.",
    ),
    (
        0x40,
        "this HDF5 cannot write through filters in parallel",
        "Drop the filters, or use an HDF5 that was built with parallel filtered writes.",
    ),
    (
        0x01,
        "some ranks asked for independent I/O",
        "Pass the collective transfer list on every rank.",
    ),
    (
        0x100,
        "selection I/O was not possible",
        "Ask H5Pget_no_selection_io_cause why, after the transfer.",
    ),
    (0x80, "HDF5 met an error while it checked", "Print HDF5's error stack after the transfer."),
];

/// HDF5's reasons for not doing collective I/O, as a clause.
pub fn fallback_reason(causes: u32) -> Option<String> {
    let known = CAUSES.iter().filter(|cause| causes & cause.0 != 0);
    match Vec::from_iter(known.map(|cause| cause.1)) {
        _ if causes == 0 => None,
        reasons if reasons.is_empty() => Some(format!("HDF5 gives the cause {causes:#x}")),
        reasons => Some(reasons.join(", and ")),
    }
}

/// `{1,5,16}`.
pub fn braces(extents: &[u64]) -> String {
    format!("{{{}}}", Vec::from_iter(extents.iter().map(u64::to_string)).join(","))
}

/// A chunk cache that holds the dataset, or a good part of a large one.
pub fn cache_for(dataset: &Dataset) -> Option<Bytes> {
    let chunk = dataset.chunk_bytes()?;
    let whole = chunk.saturating_mul(dataset.chunks()?.max(1));
    whole.min(MOST).max(chunk.saturating_mul(2)).checked_next_power_of_two()
}

/// A sieve buffer that holds all of a contiguous dataset, so that it is filled once.
pub fn sieve_for(dataset: &Dataset) -> Option<Bytes> {
    let whole = volume(&dataset.shape).saturating_mul(dataset.element_size);
    whole.checked_next_power_of_two().filter(|&bytes| whole > 0 && bytes <= MOST)
}

/// Whether a call moves a dataset's values, or may write those that were cached.
pub fn moves_values(call: Call) -> bool {
    use Call::*;
    matches!(call, H5Dread | H5Dwrite | H5DreadChunk | H5DwriteChunk | H5Dclose | H5Dflush)
}
