//! A rank's time in each layer, where shared records hide how it was divided.

use std::collections::BTreeMap;

use super::{LAYERS, shown};
use crate::analysis::counted::kept;
use crate::model::counters::Tally;
use crate::model::{self, seconds};
use crate::report::{Layer, Report, Spread};
use crate::rules::Case;

/// A rank is named as the slowest if it is known to have this share of the most that any can.
const CERTAIN: f64 = 0.95;

pub fn amend(case: &Case, report: &mut Report) {
    let ranks = case.analysis.lanes.labels.len().max(1) as f64;
    for layer in LAYERS {
        let tallies = kept(case.run).filter(|tally| tally.layer == layer);
        for summary in report.layers.iter_mut().filter(|summary| summary.layer == shown(layer)) {
            let mean = summary.totals.seconds() / ranks;
            summary.seconds = bounds(case, tallies.clone()).unwrap_or_else(|| {
                let Spread { min, max, max_rank, .. } = summary.seconds;
                // A window of time lets shared rows through, and no tallies.
                Spread {
                    min,
                    mean,
                    max: max.max(mean),
                    max_rank: max_rank.filter(|_| max >= mean * CERTAIN),
                }
            });
        }
    }
    let above =
        |file: model::FileId| case.analysis.files[file.index()].layer(Layer::MpiIo).calls > 0;
    let beneath = kept(case.run).filter(|it| it.layer == model::Layer::Posix && above(it.file));
    let layers = &report.layers;
    report.nestings.retain_mut(|nesting| {
        let upper = layers.iter().find(|summary| summary.layer == nesting.upper);
        nesting.upper_seconds = upper.map(|summary| summary.seconds).unwrap_or_default();
        nesting.lower_seconds = bounds(case, beneath.clone()).unwrap_or(nesting.lower_seconds);
        (nesting.upper, nesting.lower) == (Layer::MpiIo, Layer::Posix)
    });
}

/// HDF5 and PnetCDF calls hold those beneath them on the same file, which were counted beside them.
pub fn drop_nested(case: &Case, report: &mut Report) {
    let mut files: BTreeMap<(u32, model::FileId), [f64; 3]> = BTreeMap::new();
    for tally in kept(case.run) {
        let level = match tally.layer {
            model::Layer::Hdf5 | model::Layer::Pnetcdf => 0,
            model::Layer::MpiIo => 1,
            model::Layer::Posix => 2,
            _ => continue,
        };
        if let Some(rank) = case.analysis.lanes.label(tally.process) {
            files.entry((rank, tally.file)).or_default()[level] += seconds(tally.busy());
        }
    }
    for ((rank, _), [library, mpiio, posix]) in files {
        if let Ok(at) = report.ranks.binary_search_by_key(&rank, |summary| summary.rank) {
            let time = &mut report.ranks[at].work.io_seconds;
            *time = (*time - library.min(mpiio.max(posix))).max(0.0);
        }
    }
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
