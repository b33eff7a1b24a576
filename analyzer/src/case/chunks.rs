//! Compares what the program selects of a dataset with the shape of its chunks.

use super::Case;
use crate::model::program::{Dataset, TINY_CHUNK, volume};
use crate::model::selection::{Selections, chunks_reached, run_length};
use crate::model::{Bytes, DatasetId, Op};
use crate::timeline::Activity;

/// Larger chunks gain nothing more, and make every partial read dear.
const LARGEST_CHUNK: Bytes = 4 << 20;
/// The first calls stand for all if the mean call is within this factor of them. A buffer's
/// elements may be that much wider than the file's.
const ALIKE: f64 = 4.0;

/// A dataset's reads, or its writes, where each process's first stands for the rest.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub dataset: &'a Dataset,
    pub first: &'a Selections,
    pub chunk_bytes: Bytes,
    /// How many calls each process made, and the bytes of all.
    pub calls: f64,
    pub asked: Bytes,
}

impl<'a> Case<'a> {
    pub fn fit(&self, id: DatasetId, is_write: bool) -> Option<Fit<'a>> {
        let dataset = self.run.program.dataset(id);
        let first =
            dataset.selections[usize::from(is_write)].as_deref().filter(|it| !it.is_rough)?;
        let all = self.analysis.datasets.get(&id)?.totals();
        let (calls, asked) =
            if is_write { (all.writes, all.bytes_written) } else { (all.reads, all.bytes_read) };
        let calls = calls as f64 / first.processes as f64;
        let times = asked as f64 / (calls * first.elements as f64 * dataset.element_size as f64);
        let chunk_bytes = dataset.chunk_bytes()?;
        (1.0 / ALIKE..=ALIKE).contains(&times).then_some(Fit {
            dataset,
            first,
            chunk_bytes,
            calls,
            asked,
        })
    }

    /// What a close or a flush moves belongs to the writes.
    pub fn fit_of(&self, it: &Activity) -> Option<Fit<'a>> {
        self.fit(it.doing.dataset?, it.doing.outer.op() != Op::Read)
    }

    /// Whether HDF5 reaches a dataset through MPI-IO.
    pub fn is_parallel(&self, dataset: &Dataset) -> bool {
        self.mpi_files.contains_key(&dataset.file)
    }
}

impl Fit<'_> {
    /// The chunks that one call reaches. A smaller cache has lost them by the next call.
    pub fn working_set(&self) -> Bytes {
        chunks_reached(&self.first.largest, &self.dataset.chunk).saturating_mul(self.chunk_bytes)
    }

    /// The share of those chunks that the call selects.
    pub fn used(&self) -> f64 {
        self.first.largest.elements as f64 * self.dataset.element_size as f64
            / self.working_set() as f64
    }

    /// In a collective write HDF5 gives each chunk to one rank. This is the share of the busiest
    /// rank's work that chunks of their own would give to the others.
    pub fn unevenness(&self) -> f64 {
        let each = self.first.chunks() as f64 / self.first.processes as f64;
        if self.first.sharers() > 1.0 { 1.0 - each / each.ceil() } else { 0.0 }
    }
}

/// The shape of what one call moves side by side, made neither tiny nor huge.
pub fn better_chunk(dataset: &Dataset, is_write: bool) -> Vec<u64> {
    let bytes = |chunk: &[u64]| volume(chunk).saturating_mul(dataset.element_size);
    let own = dataset.selections[usize::from(is_write)].as_ref();
    let runs = own.map(|it| Vec::from_iter(it.largest.axes.iter().map(run_length)));
    let known = Some(&dataset.block).filter(|it| !it.is_empty()).unwrap_or(&dataset.shape);
    let mut chunk = runs.filter(|it| bytes(it) >= TINY_CHUNK).unwrap_or_else(|| known.clone());
    chunk.iter_mut().for_each(|side| *side = (*side).max(1));
    while bytes(&chunk) < TINY_CHUNK {
        let growing = chunk.iter_mut().zip(&dataset.shape).filter(|it| *it.0 < *it.1);
        let Some((side, &whole)) = growing.rev().min_by_key(|it| *it.0) else { break };
        *side = side.saturating_mul(2).min(whole);
    }
    for at in 0..chunk.len() {
        while chunk[at] > 1 && bytes(&chunk) > LARGEST_CHUNK {
            chunk[at] = chunk[at].div_ceil(2);
        }
    }
    chunk
}
