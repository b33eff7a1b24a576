//! What counters tell of files and datasets: aggregators, stripes, shapes.

use std::collections::{BTreeMap, HashMap};

use super::shown;
use crate::analysis::counted::{self, movers};
use crate::model::counters::Tally;
use crate::model::{FileId, seconds};
use crate::report::{Dataset, FileSummary, Layer, Report, Totals};
use crate::rules::Case;

pub fn amend(case: &Case, report: &mut Report) {
    let ids = (0..case.run.files.len()).map(FileId::at);
    let ids = HashMap::<String, FileId>::from_iter(ids.map(|id| (case.path(id), id)));
    let summed = counted::files(case.run);
    for file in &mut report.files {
        let Some(id) = ids.get(&file.path) else { continue };
        file.seconds = outermost(file);
        let layers = summed.get(id).filter(|it| it.has_collectives() && it.is_whole(case.run));
        if let Some(layers) = layers
            && let Some(movers) = movers(case.run, &layers.posix)
        {
            let collectives =
                file.detail.get_or_insert_default().collectives.get_or_insert_default();
            (collectives.ranks, collectives.aggregators) =
                (layers.ranks(), case.ranks(movers.named));
        }
    }
    report.files.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    report.datasets = datasets(case);
}

/// A log does not say which calls lay inside which, so the layer that took longest holds the others.
fn outermost(file: &FileSummary) -> f64 {
    let nested = file.layers.iter().filter(|(layer, _)| *layer != Layer::Stdio);
    nested.map(|(_, totals)| totals.seconds()).fold(0.0, f64::max)
        + file.layer(Layer::Stdio).map_or(0.0, Totals::seconds)
}

fn datasets(case: &Case) -> Vec<Dataset> {
    let mut found = BTreeMap::new();
    for tally in counted::kept(case.run) {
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
    let mut datasets = Vec::from_iter(found.into_values());
    datasets.sort_by(|a, b| b.totals.seconds().total_cmp(&a.totals.seconds()));
    datasets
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
