//! Puts into a report what a Darshan log's counters know, and takes out what they cannot.

mod files;
mod notes;
mod sizes;
mod timeline;
mod times;

use crate::analysis::calls::layer_of;
use crate::model::{self, Call, Origin};
use crate::report::{Layer, Report};
use crate::rules::Case;

pub fn amend(case: &Case, report: &mut Report) {
    if case.run.origin != Origin::Darshan {
        return;
    }
    times::amend(case, report);
    times::drop_nested(case, report);
    sizes::amend(case, report);
    timeline::amend(case, report);
    files::amend(case, report);
    notes::add(case, report);
    // The ranks' clocks are not aligned, so the notes say it in other words.
    report.job.clock_uncertainty = None;
    // A log with no end does not say which call a rank was in; a warning has the rest.
    report.job.unfinished.clear();
    // Only DXT names hosts, and only for the ranks that read or wrote.
    if report.hosts.iter().any(|host| host.name.is_empty()) {
        report.hosts.clear();
        report.ranks.iter_mut().for_each(|rank| rank.host = None);
    }
}

fn shown(layer: model::Layer) -> Layer {
    let call = Call::ALL.iter().find(|call| call.layer() == layer);
    call.and_then(|&call| layer_of(call)).unwrap_or_default()
}

/// Whether DXT has every read and write of the layer.
fn is_traced(case: &Case, layer: model::Layer) -> bool {
    let mut tallies = case.run.counters.tallies.iter().filter(|tally| tally.layer == layer);
    tallies.all(|tally| !case.run.keeps_file(tally.file) || tally.read.traced && tally.write.traced)
}

const LAYERS: [model::Layer; 5] = {
    use model::Layer::*;
    [Hdf5, Pnetcdf, MpiIo, Stdio, Posix]
};
