//! What the rules on HDF5 share: its reasons in words, and the claim on the time beneath it.

use super::case::Case;
use super::ledger::{Ledger, Pool};
use super::share;
use crate::analysis::program::libraries::{Beneath, Visit};
use crate::model::Nanos;
use crate::report::Direction;

/// Bytes a second that a process moves in large requests, if the run made none to tell by.
const USUAL_RATE: f64 = 500e6;

/// The bits of `H5D_mpio_no_collective_cause_t`, each with its meaning and its cure.
pub const CAUSES: [(u32, &str, &str); 9] = [
    (
        0x02,
        "the datatype needs conversion",
        "Give the dataset the same datatype as the buffer in memory, and convert the values in the program if need be.",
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

/// The bytes a second that the data would move at without the fault.
pub fn healthy_rate(case: &Case) -> f64 {
    let measured = [Direction::Write, Direction::Read].map(|way| case.large_rate(way));
    measured.into_iter().flatten().reduce(f64::min).unwrap_or(USUAL_RATE)
}

/// Keeps the rules on lower layers from reporting the symptoms: claims the share of all that lies
/// beneath HDF5 on a file which `beneath` picks.
pub fn claim_beneath(ledger: &mut Ledger, visits: &[Visit], beneath: impl Fn(&Visit) -> Beneath) {
    let [mut picked, mut all, mut lookups] = [Beneath::default(); 3];
    for visit in visits {
        picked.add_share(&beneath(visit), 1.0);
        all.add_share(&visit.all.beneath, 1.0);
        lookups.add_share(&visit.lookups.beneath, 1.0);
    }
    let part = |part: Nanos, whole: Nanos| share(part as f64, whole as f64);
    let independent = |pool| match pool {
        Pool::Read => part(picked.reads.nanos, all.reads.nanos),
        Pool::Write | Pool::ReadBack => part(picked.writes.nanos, all.writes.nanos),
        Pool::Sync => 0.0,
        _ => part(picked.independent().nanos, all.independent().nanos),
    };
    // Opening waits for other ranks, which says nothing of the transfers.
    let collective = part(picked.collective, all.collective.saturating_sub(lookups.collective));
    ledger.claim_share(visits[0].file, collective, independent);
    ledger.libraries.insert(visits[0].file);
}
