//! The table of files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{collectives, job};
use crate::case::Case;
use crate::drivers::Setup;
use crate::lists::Lists;
use crate::model::{Component, FileId, MpiFile, Op, Run, seconds};
use crate::report::{FileDetail, FileSummary, FileView, Layer, Stripes, limits};
use crate::tables::counted;
use crate::tables::details::Detail;
use crate::tables::totals::{self, FileTotals};

/// The files' totals, with those of throwaway names moved to the names that last.
struct Joined<'a> {
    totals: Cow<'a, [FileTotals]>,
    temporaries: BTreeMap<FileId, Vec<FileId>>,
}

impl<'a> Joined<'a> {
    /// A temporary keeps its entry if it is the only one of its family, and so a name that the user
    /// knows, or if it has hints and collectives to show.
    fn of(case: &Case<'a>) -> Self {
        let with_mpi = BTreeSet::from_iter(case.run.mpi_files.iter().map(|it| it.file));
        let mut families = BTreeMap::<_, BTreeSet<_>>::new();
        for names in case.analysis.versions.temporaries().filter(|it| !with_mpi.contains(&it.0)) {
            families.entry(case.timeline.families[names.0.index()]).or_default().insert(names);
        }
        let mut joined =
            Self { totals: case.analysis.files[..].into(), temporaries: BTreeMap::new() };
        for (temporary, lasting) in families.into_values().filter(|it| it.len() > 1).flatten() {
            // One that became several files belongs to none of them.
            if case.run.file(temporary).renamed_to.len() == 1 {
                let totals = joined.totals.to_mut();
                let (own, sum) =
                    (std::mem::take(&mut totals[temporary.index()]), &mut totals[lasting.index()]);
                own.layers.iter().for_each(|(layer, tally)| sum.add(*layer, tally));
                (sum.nanos, sum.ranks) = (sum.nanos + own.nanos, sum.ranks.max(own.ranks));
                joined.temporaries.entry(lasting).or_default().push(temporary);
            }
        }
        joined
    }
}

/// The files to show in detail: those that are `named`, and then those with most time.
pub fn detailed<'a>(case: &Case, named: impl Iterator<Item = &'a str>) -> Vec<FileId> {
    let mut named = Vec::from_iter(named.take(limits::DETAILED_FILES));
    let (mut chosen, mut others) = (Vec::new(), Vec::new());
    for file in totals::by_time(&case.analysis.files) {
        let before = named.len();
        if before > 0 {
            let path = case.path(case.lasting(file));
            named.retain(|it| *it != path);
        }
        if named.len() < before { &mut chosen } else { &mut others }.push(file);
    }
    chosen.into_iter().chain(others).take(limits::DETAILED_FILES).collect()
}

pub fn files(case: &Case, detailed: &[FileId], details: Vec<Detail>) -> Vec<FileSummary> {
    let (run, summed) = (case.run, counted::files(case.run));
    let mut accesses = BTreeMap::from_iter(details.into_iter().map(|it| (it.file, it.accesses)));
    let opens = run.mpi_files.iter().grouped(|open| open.file);
    let series = case.timeline.collectives.series.iter().grouped(|it| run.file_of(it.object));
    let Joined { totals: all, temporaries } = Joined::of(case);
    let summary = |(at, file): (usize, FileId)| {
        let (facts, totals) = (run.file(file), &all[file.index()]);
        let own = temporaries.get(&file).map_or(&[][..], Vec::as_slice);
        let names = || [&file].into_iter().chain(own).copied();
        let system = names().find_map(|name| run.file(name).file_system.as_ref());
        let is_detailed = accesses.contains_key(&file) || opens.contains_key(&file);
        let with_source = at < super::program::WITH_SOURCE || detailed.contains(&file);
        let sites = run.program.sites_of(Some(file)).iter().filter(|it| it.call.op() == Op::Open);
        let stripes = |it: &Component| Stripes {
            from: it.start,
            count: it.stripe_count,
            size: it.stripe_size,
        };
        let mut detail = FileDetail {
            collectives: series.get(&Some(file)).map(|it| collectives::of_file(case, file, it)),
            stripes: facts.layout.iter().map(stripes).collect(),
            targets: facts.targets.clone(),
            sieve_buffer: facts.sieve_buffer,
            opened_at: with_source.then(|| case.sources.busiest(sites)).flatten(),
            accesses: accesses.remove(&file).unwrap_or_default(),
            ..opens.get(&file).map(|opens| describe(run, opens)).unwrap_or_default()
        };
        let has_collectives = facts.partly_collective.contains(&true);
        if let Some(layers) = summed.get(&file).filter(|it| has_collectives && it.is_whole(run)) {
            let all = detail.collectives.get_or_insert_default();
            all.ranks = layers.ranks();
            all.aggregators = layers.movers(run).map(|it| it.0).sorted().collect();
        }
        let is_detailed = is_detailed || detail != FileDetail::default();
        detail.block_size = system.map(|system| system.block_size).filter(|&size| size > 0);
        FileSummary {
            path: case.path(file),
            layers: totals.layers.iter().map(|(layer, tally)| (*layer, tally.totals())).collect(),
            seconds: outermost(run, totals),
            ranks: totals.ranks.min(case.analysis.lanes.labels.len() as u32),
            file_system: system.map(|system| system.name.clone()),
            open_flags: facts.opened.names(),
            mapped: facts.mapped,
            mapped_to_write: facts.mapped_to_write,
            size: names().map(|it| case.analysis.extents.size(run, it)).max().filter(|&it| it > 0),
            renamed_to: Some(case.lasting(file)).filter(|&it| it != file).map(|it| case.path(it)),
            temporaries: own.len() as u64,
            detail: is_detailed.then(|| Box::new(detail)),
        }
    };
    totals::by_time(&all).into_iter().enumerate().map(summary).most_first(|file| file.seconds)
}

/// A log does not say which calls lay inside which, so the layer that took longest holds the others.
fn outermost(run: &Run, file: &FileTotals) -> f64 {
    if run.knows.nesting {
        return seconds(file.nanos);
    }
    let nested = file.layers.iter().filter(|(layer, _)| *layer != Layer::Stdio);
    seconds(nested.map(|(_, tally)| tally.nanos()).max().unwrap_or(0))
        + file.layer(Layer::Stdio).seconds()
}

/// What MPI was told of a file, in all its `opens`.
fn describe(run: &Run, opens: &[&MpiFile]) -> FileDetail {
    let view = opens.iter().flat_map(|open| &open.views).find(|view| view.piece > 0);
    let modes = opens.iter().filter_map(|open| open.mode).flat_map(|mode| mode.names());
    let buffers = opens.iter().flat_map(|open| &open.buffers).map(|it| it.1);
    let mut detail = FileDetail {
        view: view.map(|view| FileView { piece: view.piece, gap: view.gap }),
        view_pieces: view.and_then(|view| view.pieces),
        memory_type: buffers.max_by_key(|it| it.pieces),
        mpi_modes: modes.sorted().dedup().collect(),
        ..FileDetail::default()
    };
    for open in opens {
        // Of several opens, the one with hints of the user's is the one that they will ask about.
        let hints = open.hints.iter().rev().max_by_key(|hints| hints.requested.len());
        if let Some(hints) = hints.filter(|_| detail.hints_requested.is_empty()) {
            detail.hints_requested = job::pairs(&hints.requested);
            let (setup, reported) = (Setup::of_open(run, open), job::pairs(&hints.effective));
            let in_effect = |(key, value): (String, String)| {
                setup.corrected(&key, value).map(|value| (key, value))
            };
            detail.hints_in_effect = reported.into_iter().filter_map(in_effect).collect();
        }
    }
    detail
}
