//! The table of files.

use std::collections::BTreeMap;

use super::{collectives, job};
use crate::analysis::details::Detail;
use crate::model::{FileId, MpiFile, seconds};
use crate::report::{FileDetail, FileSummary, FileView};
use crate::rules::Case;

pub fn files(case: &Case, details: Vec<Detail>) -> Vec<FileSummary> {
    let run = case.run;
    let mut extra: BTreeMap<FileId, Box<FileDetail>> = BTreeMap::new();
    for Detail { file, accesses, .. } in details {
        extra.entry(file).or_default().accesses = accesses;
    }
    for mpi_file in &run.mpi_files {
        describe(extra.entry(mpi_file.file).or_default(), mpi_file);
    }
    let summary = |(at, file): (usize, FileId)| {
        let (totals, system) = (&case.analysis.files[file.index()], &run.file(file).file_system);
        let mut detail = extra.remove(&file);
        let series = Vec::from_iter(case.series_on(file).iter().map(|entry| entry.1));
        if !series.is_empty() {
            detail.get_or_insert_default().collectives =
                Some(collectives::of_file(case, file, &series));
        }
        super::program::describe(case, file, at < super::program::WITH_SOURCE, &mut detail);
        if let Some(detail) = &mut detail {
            detail.block_size =
                system.as_ref().map(|system| system.block_size).filter(|&size| size > 0);
        }
        FileSummary {
            path: case.path(file),
            layers: totals.layers.iter().map(|(layer, tally)| (*layer, tally.totals())).collect(),
            seconds: seconds(totals.nanos),
            ranks: totals.ranks.min(case.analysis.lanes.labels.len() as u32),
            file_system: system.as_ref().map(|system| system.name.clone()),
            detail,
        }
    };
    case.analysis.files_by_time().into_iter().enumerate().map(summary).collect()
}

fn describe(detail: &mut FileDetail, mpi_file: &MpiFile) {
    // Of several opens, the one with hints of the user's is the one that they will ask about.
    let hints = mpi_file.hints.iter().rev().max_by_key(|hints| hints.requested.len());
    if let Some(hints) = hints.filter(|_| detail.hints_requested.is_empty()) {
        detail.hints_requested = job::pairs(&hints.requested);
        detail.hints_in_effect = job::pairs(&hints.effective);
    }
    if let Some(view) = mpi_file.views.iter().find(|view| view.piece > 0) {
        detail.view.get_or_insert(FileView { piece: view.piece, gap: view.gap });
    }
}
