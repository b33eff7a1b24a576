//! The program's own terms: datasets, regions and source lines.

use serde::Serialize;

use super::{Layer, Spread, Totals};

/// An HDF5 dataset or a PnetCDF variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Dataset {
    pub name: String,
    pub file: String,
    pub layer: Layer,
    pub shape: Vec<u64>,
    pub element_size: Option<u64>,
    /// Such as `contiguous` or `chunked`.
    pub layout: Option<String>,
    /// Empty unless it is chunked.
    pub chunk_shape: Vec<u64>,
    pub chunks: Option<u64>,
    /// The size of HDF5's chunk cache.
    pub chunk_cache: Option<u64>,
    pub filters: Vec<String>,
    /// Such as `collective` or `independent`.
    pub transfer_requested: Option<String>,
    pub transfer_used: Option<String>,
    /// The library's reason for not doing as asked.
    pub fallback_reason: Option<String>,
    #[serde(skip)]
    pub totals: Totals,
    /// The part of the time spent in the library itself, summed over ranks.
    pub own_seconds: f64,
    pub source: Option<SourceLine>,
}

/// A phase that the program named.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Region {
    pub name: String,
    /// 0 at the top of the tree.
    pub depth: u32,
    /// The thread's ordinal, where threads are shown apart.
    pub thread: Option<u32>,
    /// Times entered, over all ranks.
    pub count: u64,
    /// A rank's time in it, children included, and the part of that in file calls.
    pub seconds: Spread,
    pub io_seconds: Spread,
}

/// A place in the user's code, as far as it could be resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SourceLine {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: String,
    pub offset: u64,
    /// Why there is no line, as a clause: "the binary is stripped".
    pub unresolved_because: Option<String>,
}

impl SourceLine {
    /// Such as `solver.c:88`, or else the function.
    pub(crate) fn short(&self) -> Option<String> {
        let line = self.file.as_deref().zip(self.line);
        let line = line.map(|(file, line)| format!("{}:{line}", crate::text::base_name(file)));
        line.or_else(|| self.function.clone())
    }
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(function) = &self.function {
            let place = if self.line.is_none() && self.offset == 0 { "in" } else { "at" };
            write!(out, "{function} {place} ")?;
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "{file}:{line}")?,
            _ if self.offset == 0 => write!(out, "{}", self.module)?,
            _ => write!(out, "{}+{:#x}", self.module, self.offset)?,
        }
        match &self.unresolved_because {
            Some(reason) => write!(out, " ({reason})"),
            None => Ok(()),
        }
    }
}
