//! The tables of datasets and regions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use crate::case::Case;
use crate::lists::Lists;
use crate::model::program::{Mode, Storage};
use crate::model::{DatasetId, Object, Op};
use crate::report::{Dataset, Layer, Region};
use crate::tables::totals::Tally;
use crate::timeline::Kind;

/// How many datasets and files have their source line looked up, those with most time first.
pub const WITH_SOURCE: usize = 200;

pub fn datasets(case: &Case) -> Vec<Dataset> {
    let mut own = BTreeMap::new();
    for it in
        case.activities().filter(|it| matches!(it.doing.kind, Kind::Library | Kind::Compression))
    {
        *own.entry(it.doing.dataset).or_insert(0.0) += it.nanos / 1e9;
    }
    let mut all = Vec::from_iter(&case.analysis.datasets);
    all.sort_unstable_by_key(|&(id, tally)| (Reverse(tally.nanos()), id));
    let summary = |(at, (&id, tally))| Dataset {
        own_seconds: own.get(&Some(id)).copied().unwrap_or(0.0),
        ..dataset(case, id, tally, at < WITH_SOURCE)
    };
    all.into_iter().enumerate().map(summary).chain(super::tallies::datasets(case)).collect()
}

fn dataset(case: &Case, id: DatasetId, tally: &Tally, with_source: bool) -> Dataset {
    let dataset = case.run.program.dataset(id);
    let (layer, layout) = match dataset.storage {
        Storage::Unknown => (Layer::Hdf5, None),
        Storage::Compact => (Layer::Hdf5, Some("compact")),
        Storage::Contiguous => (Layer::Hdf5, Some("contiguous")),
        Storage::Chunked => (Layer::Hdf5, Some("chunked")),
        Storage::Virtual => (Layer::Hdf5, Some("virtual")),
        Storage::Fixed => (Layer::Pnetcdf, Some("fixed")),
        Storage::Record => (Layer::Pnetcdf, Some("record")),
    };
    let modes = |name: fn(Mode) -> &'static str| {
        let names = dataset.modes.iter().copied().map(name).sorted().dedup().join(" and ");
        (!names.is_empty()).then_some(names)
    };
    let filter = |(number, name): &(u32, crate::model::Text)| match name.to_string() {
        name if name.is_empty() => format!("filter {number}"),
        name => name,
    };
    let sites = case.run.program.sites_of(Some(dataset.file)).iter();
    let sites = sites.filter(|site| with_source && site.object == Object::Dataset(id));
    let transfers = sites.clone().filter(|site| matches!(site.call.op(), Op::Read | Op::Write));
    Dataset {
        layer,
        file: case.path(dataset.file),
        name: dataset.title(),
        shape: dataset.shape.clone(),
        element_size: Some(dataset.element_size),
        layout: layout.map(str::to_owned),
        chunk_shape: dataset.chunk.clone(),
        chunks: dataset.chunks(),
        chunk_cache: dataset.chunk_cache,
        filters: dataset.filters.iter().map(filter).collect(),
        transfer_requested: modes(requested),
        transfer_used: modes(used),
        fallback_reason: dataset.fallback_reason(),
        totals: tally.totals(),
        own_seconds: 0.0,
        source: with_source
            .then(|| case.sources.busiest(transfers).or_else(|| case.sources.busiest(sites)))
            .flatten(),
    }
}

fn requested(mode: Mode) -> &'static str {
    match mode {
        Mode::NONBLOCKING => "nonblocking",
        _ if mode.is_asked_collective() => "collective",
        _ => "independent",
    }
}

/// By `H5D_mpio_actual_io_mode_t`.
fn used(mode: Mode) -> &'static str {
    match mode.used() {
        _ if !mode.is_asked_collective() => requested(mode),
        // HDF5 leaves the mode unset where no rank has anything to transfer.
        0 if !mode.fell_back() => "collective",
        0 | 1 => "independent",
        3 => "collective for some chunks",
        _ => "collective",
    }
}

/// The tree for the ranks, then one for each thread if any but the main ones has regions.
pub fn regions(case: &Case) -> Vec<Region> {
    let (found, lanes) = (&case.analysis.regions, &case.analysis.lanes);
    let names = &case.run.program.regions;
    let apart = found.totals.keys().any(|&(thread, _)| thread > Some(0));
    let shown = found.totals.keys().filter(|(thread, _)| apart || thread.is_none());
    let children = shown.grouped(|(thread, id)| (*thread, names[id.index()].parent));
    let members = if lanes.are_ranks { lanes.labels.len() } else { found.processes };
    let below = |thread, parent, depth| {
        let ids = children.get(&(thread, parent)).into_iter().flatten();
        ids.rev().map(move |&&(_, id)| (thread, id, depth))
    };
    let roots = children.keys().rev().filter(|(_, parent)| parent.is_none());
    let mut pending = Vec::from_iter(roots.flat_map(|&(thread, _)| below(thread, None, 0)));
    let mut rows = Vec::new();
    while let Some((thread, id, depth)) = pending.pop() {
        let (totals, name) = (&found.totals[&(thread, id)], names[id.index()].name.to_string());
        let [seconds, io_seconds] = totals.spreads(members);
        rows.push(Region { name, depth, thread, count: totals.count, seconds, io_seconds });
        pending.extend(below(thread, Some(id), depth + 1));
    }
    rows
}
