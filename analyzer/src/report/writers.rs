//! Who wrote each file of MPI-IO, HDF5 and PnetCDF, and how: what decides whether a setting is safe.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{DatasetId, FileId};

/// Of the whole run, whatever the filter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Writers {
    /// The input leaves out files, ranks or calls, so it rules nothing out.
    pub(crate) is_partial: bool,
    /// Only files that were written.
    pub(crate) files: BTreeMap<FileId, Written>,
    /// Likewise.
    pub(crate) datasets: BTreeSet<DatasetId>,
}

/// Where the trace leaves a question open, the answer here is the more dangerous one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Written {
    pub by_several: bool,
    pub from_several_hosts: bool,
    /// In collective calls of MPI-IO.
    pub collectively: bool,
    /// Through a file view with gaps.
    pub with_gaps: bool,
    /// Some such write may fit into one piece of its view.
    pub in_single_pieces: bool,
    /// A write that has no such view may lie in the gaps of another process's.
    pub plainly_in_gaps: bool,
    /// Not every writer is in every collective write, so one may write while others are in it.
    pub beside_collectives: bool,
    /// A rank read it after a collective write, with no barrier or close between.
    pub is_read_at_once: bool,
    /// The same for a collective read after any write.
    pub is_read_jointly_at_once: bool,
    /// MPI read the file in order to write it.
    pub was_sieved: bool,
    /// Whether its file system granted locks; `None` if none was asked for.
    pub takes_locks: Option<bool>,
}
