//! What the tables take from tallies: the sums that a Darshan log has in place of single calls.
//!
//! A trace has no tallies, so for it every answer here is empty.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::case::Case;
use crate::lists::Lists;
use crate::model::counters::Tally;
use crate::model::{self, FileId, Run, seconds};
use crate::report::{Dataset, Layer, Spread, Totals};

/// A rank is named as the slowest if it is known to have this share of the most that any can.
const CERTAIN: f64 = 0.95;

pub fn shown(layer: model::Layer) -> Layer {
    Layer::of(layer).unwrap_or_default()
}

/// The layers of which some reads or writes are known only as sums.
pub fn summed_layers(run: &Run) -> Vec<model::Layer> {
    let tallies = run.counters.tallies.iter().filter(|tally| run.keeps_file(tally.file));
    let summed = tallies.filter(|tally| !(tally.read.traced && tally.write.traced));
    summed.map(|tally| tally.layer).unique().collect()
}

/// A rank's time in a layer: `own`, which the ranks' records give, widened by the shared ones.
pub fn layer_time(case: &Case, layer: Layer, own: Spread, total: f64) -> Spread {
    let mut all = case.run.counters.tallies.iter();
    let Some(tally) = all.find(|tally| shown(tally.layer) == layer) else { return own };
    bounds(case, case.run.tallies().filter(|it| it.layer == tally.layer)).unwrap_or_else(|| {
        // A window of time lets shared rows through, and no tallies.
        let mean = total / case.analysis.lanes.labels.len().max(1) as f64;
        let max_rank = own.max_rank.filter(|_| own.max >= mean * CERTAIN);
        Spread { min: own.min, mean, max: own.max.max(mean), max_rank }
    })
}

/// A rank's POSIX time on the files of MPI-IO, if shared records hide how it was divided.
pub fn time_beneath_mpiio(case: &Case) -> Option<Spread> {
    let above = |file: FileId| case.analysis.files[file.index()].layer(Layer::MpiIo).calls > 0;
    bounds(case, case.run.tallies().filter(|it| it.layer == model::Layer::Posix && above(it.file)))
}

/// The seconds that are counted both in an HDF5 or PnetCDF call and in a call beneath it: by rank,
/// and under `None` for the shared records.
pub fn counted_twice(case: &Case) -> BTreeMap<Option<u32>, f64> {
    let mut files: BTreeMap<(Option<u32>, FileId), [f64; 3]> = BTreeMap::new();
    for tally in case.run.tallies() {
        let level = match tally.layer {
            model::Layer::Hdf5 | model::Layer::Pnetcdf => 0,
            model::Layer::MpiIo => 1,
            model::Layer::Posix => 2,
            _ => continue,
        };
        let rank = case.analysis.lanes.label(tally.process);
        files.entry((rank, tally.file)).or_default()[level] += seconds(tally.busy());
    }
    let mut ranks = BTreeMap::new();
    for ((rank, _), [library, mpiio, posix]) in files {
        *ranks.entry(rank).or_default() += library.min(mpiio.max(posix));
    }
    ranks
}

/// The exact mean, between the least and the most that a rank can have spent. `None` if no tally
/// is shared, so that the ranks' own figures stand.
fn bounds<'a>(case: &Case, tallies: impl Iterator<Item = &'a Tally> + Clone) -> Option<Spread> {
    tallies.clone().find(|tally| tally.shared.is_some())?;
    // For each rank: what it is known to have spent, and what its own records have.
    let mut ranks = vec![[0.0_f64; 2]; case.run.world_size as usize];
    let (mut total, mut least, mut most) = (0.0, 0.0, 0.0);
    for tally in tallies {
        let busy = seconds(tally.busy());
        total += busy;
        let Some(shared) = &tally.shared else {
            ranks[tally.process.index()].iter_mut().for_each(|sum| *sum += busy);
            continue;
        };
        let open =
            if tally.open.is_empty() { busy } else { seconds(tally.open.end - tally.open.start) };
        let fastest = shared.fastest.filter(|_| tally.ranks() == case.run.world_size);
        let fastest = fastest.map_or(0.0, |fastest| seconds(fastest.busy));
        least += fastest;
        most += shared.slowest.map_or(busy.min(open), |slowest| seconds(slowest.busy));
        if let Some(slowest) = shared.slowest {
            ranks[slowest.rank.index()][0] += seconds(slowest.busy) - fastest;
        }
    }
    let [known, own] = [0, 1].map(|at| Spread::of((0..).zip(ranks.iter().map(|sums| sums[at]))));
    let mean = total / ranks.len() as f64;
    let max = (own.max + most).max(mean);
    let max_rank = known.max_rank.filter(|_| known.max + least >= CERTAIN * max);
    Some(Spread { min: (own.min + least).min(mean), mean, max, max_rank })
}

/// Most time first.
pub fn datasets(case: &Case) -> Vec<Dataset> {
    let mut found = BTreeMap::new();
    for tally in case.run.tallies() {
        let Some(facts) = &tally.dataset else { continue };
        let dataset =
            found.entry((tally.file, tally.layer, &facts.name)).or_insert_with(|| Dataset {
                layer: shown(tally.layer),
                file: case.path(tally.file),
                name: facts.name.to_string(),
                // The log has the number of elements, which is the shape only in one dimension.
                shape: (facts.dimensions == 1).then_some(facts.elements).into_iter().collect(),
                element_size: Some(facts.element_size).filter(|&size| size > 0),
                layout: (!facts.chunk_shape.is_empty()).then(|| "chunked".to_owned()),
                chunk_shape: facts.chunk_shape.clone(),
                ..Dataset::default()
            });
        if facts.collective || tally.read.collective + tally.write.collective > 0 {
            dataset.transfer_requested = Some("collective".to_owned());
        }
        dataset.totals += totals(tally);
    }
    found.into_values().most_first(|dataset| dataset.totals.seconds())
}

fn totals(tally: &Tally) -> Totals {
    let Tally { read, write, opens, .. } = tally;
    Totals {
        calls: opens + read.calls + write.calls + tally.syncs,
        opens: *opens,
        reads: read.calls,
        writes: write.calls,
        bytes_read: read.bytes,
        bytes_written: write.bytes,
        read_seconds: seconds(read.busy),
        write_seconds: seconds(write.busy),
        other_seconds: seconds(tally.metadata_time),
        ..Totals::default()
    }
}
