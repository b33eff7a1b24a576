//! What happened to each file.

use serde::Serialize;

use super::{Direction, FileCollectives, Interval, Layer, Pairs, SourceLine, Totals};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FileSummary {
    pub path: String,
    /// Busy layers only, summed over all processes, helpers included.
    #[serde(skip)]
    pub layers: Vec<(Layer, Totals)>,
    /// Time in outermost calls, summed over processes: what files are ranked by.
    pub seconds: f64,
    /// How many ranks used it. In an MPI run, 0 means that only helpers did.
    pub ranks: u32,
    /// Such as `lustre` or `tmpfs`.
    pub file_system: Option<String>,
    /// Those of `O_SYNC`, `O_DSYNC`, `O_DIRECT` and `O_TRUNC` that any open is known to have had.
    #[serde(skip_serializing_if = "is_unset")]
    pub open_flags: Vec<&'static str>,
    /// It was mapped into memory, where reads and writes cannot be seen.
    #[serde(skip_serializing_if = "is_unset")]
    pub mapped: bool,
    /// Stores into a mapping may have changed it, beyond the bytes written.
    #[serde(skip_serializing_if = "is_unset")]
    pub mapped_to_write: bool,
    /// The largest size that it is known to have had, at an open or from a call's offset.
    #[serde(skip_serializing_if = "is_unset")]
    pub size: Option<u64>,
    /// The name that it was left under, if that is another.
    #[serde(skip_serializing_if = "is_unset")]
    pub renamed_to: Option<String>,
    /// How many temporary names were renamed to it and have their calls counted here.
    #[serde(skip_serializing_if = "is_unset")]
    pub temporaries: u64,
    /// Boxed, since most of 100,000 files have none.
    #[serde(skip)]
    pub detail: Option<Box<FileDetail>>,
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl FileSummary {
    /// Whether it has that path, or was left under it.
    pub(crate) fn goes_by(&self, path: Option<&str>) -> bool {
        path.is_some_and(|path| self.path == path || self.renamed_to.as_deref() == Some(path))
    }

    pub fn layer(&self, layer: Layer) -> Option<&Totals> {
        let found = self.layers.iter().find(|(own, _)| *own == layer);
        found.map(|(_, totals)| totals)
    }

    /// What reached the file system; where the input lacks that, what the topmost layer did.
    pub(crate) fn lowest_totals(&self) -> impl Iterator<Item = &Totals> {
        let lowest = [Layer::Posix, Layer::Stdio].map(|layer| self.layer(layer));
        let top = self.layers.iter().min_by_key(|(layer, _)| *layer).map(|(_, totals)| totals);
        lowest.into_iter().flatten().chain(top.filter(|_| lowest == [None, None]))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileDetail {
    pub collectives: Option<FileCollectives>,
    pub hints_requested: Pairs,
    pub hints_in_effect: Pairs,
    pub view: Option<FileView>,
    /// The pieces in one tile of that view.
    pub view_pieces: Option<crate::model::Pieces>,
    /// The buffer of an MPI-IO call that lay in most pieces.
    pub memory_type: Option<crate::model::Buffer>,
    /// Such as `MPI_MODE_CREATE`: those that any `MPI_File_open` is known to have had.
    pub mpi_modes: Vec<&'static str>,
    pub block_size: Option<u64>,
    /// The Lustre layout, in order of offset.
    pub stripes: Vec<Stripes>,
    /// The Lustre storage targets that hold it, in the order of its stripes.
    pub targets: Vec<u32>,
    /// The size of HDF5's sieve buffer.
    pub sieve_buffer: Option<u64>,
    pub opened_at: Option<SourceLine>,
    /// An even sample of POSIX reads and writes, at most [`super::limits::ACCESSES`].
    pub accesses: Vec<Access>,
}

/// The usual contiguous piece of the ranks' file views, and the gap after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileView {
    pub piece: u64,
    pub gap: u64,
}

/// One component of a layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stripes {
    /// The offset at which it takes over.
    pub from: u64,
    /// 0 for data on the metadata server, and `u32::MAX` if Lustre had yet to choose.
    pub count: u32,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub rank: u32,
    pub direction: Direction,
    pub interval: Interval,
    pub offset: u64,
    pub bytes: u64,
}
