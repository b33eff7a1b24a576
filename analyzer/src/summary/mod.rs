//! Fills a [`Report`] from a run: measures it, applies the rules, and puts both into words.

mod account;
mod charts;
mod code;
mod collectives;
mod faults;
mod files;
mod inside;
mod job;
mod layers;
mod log_notes;
mod operations;
mod overlaps;
mod program;
mod promises;
mod ranks;
mod rounds;
mod tallies;
mod warnings;

use itertools::Itertools;

use crate::analysis::Analysis;
use crate::case::Case;
use crate::model::Run;
use crate::report::{Finding, Heatmap, Report, Spotlight, limits};
use crate::source::Sources;
use crate::tables::details;
use crate::tables::heat::{self, Cells};
use crate::work::{OnProgress, Progress};

/// How to analyze a run.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Gives the top files heatmaps and offset plots of their own, which takes a further pass.
    pub details: bool,
    /// Is told how much of how much is done, from any thread.
    pub progress: Option<OnProgress<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { details: true, progress: None }
    }
}

/// The full report on a run, within its filter.
pub fn analyze(run: &Run) -> Report {
    analyze_with(run, &Options::default())
}

/// [`analyze`], with options.
pub fn analyze_with(run: &Run, options: &Options) -> Report {
    report(run, options, true)
}

/// The same account, findings and totals, with no heatmaps or hottest functions.
pub(crate) fn analyze_briefly(run: &Run) -> Report {
    report(run, &Options { details: false, progress: None }, false)
}

fn report(run: &Run, options: &Options, is_shown: bool) -> Report {
    let progress = Progress::new(options.progress);
    let sources = Sources::new(&run.program);
    let mut analysis = Analysis::of(run, &sources, &progress);
    let (cells, sizes) = (std::mem::take(&mut analysis.cells), std::mem::take(&mut analysis.sizes));
    let case = Case::new(run, &analysis, &sources);
    let diagnosis = crate::causes::diagnose(&case);
    let (account, on_path) = account::account(&case, &diagnosis);
    let (mut findings, mut job) = (diagnosis.findings, job::job(&case));
    if let Some((hang, part)) =
        job.hang.as_mut().zip(account.parts.iter().find(|it| it.key == "hang"))
    {
        findings.extend(crate::causes::hang::finding(hang, part.seconds, account.seconds()));
        findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    }
    let (operations, page_faults) =
        (operations::operations(&case, &on_path), faults::page_faults(&case));
    let named = [
        job.hang.as_ref().map(|it| &it.file),
        findings.first().map(|it| &it.file),
        operations.first().map(|it| &it.file),
        page_faults.first().map(|it| &it.path),
    ];
    let named = named.into_iter().chain(findings.iter().map(|it| Some(&it.file)));
    let detailed = files::detailed(&case, named.filter_map(|it| it?.as_deref()));
    let mut details = match options.details {
        true => details::gather(run, &analysis.lanes, &analysis.files, &detailed, &progress),
        false => Vec::new(),
    };
    let mut maps: Vec<_> = heatmaps(cells, None).collect();
    for detail in &mut details {
        maps.extend(heatmaps(std::mem::take(&mut detail.cells), Some(case.path(detail.file))));
    }
    let mut report = Report {
        job,
        account,
        operations,
        steps: operations::steps(&case),
        layers: layers::layers(&case),
        nestings: layers::nestings(&case),
        calls: layers::calls(&case),
        collectives: collectives::overall(&case),
        timeline: match is_shown {
            true => charts::timeline(&case, maps, spotlights(run, &analysis, &findings)),
            false => Default::default(),
        },
        findings,
        sizes: charts::sizes(&case, sizes),
        files: files::files(&case, &detailed, details),
        ranks: ranks::ranks(&case),
        hosts: ranks::hosts(&case),
        helpers: ranks::helpers(&case),
        threads: ranks::threads(&case),
        datasets: program::datasets(&case),
        regions: program::regions(&case),
        page_faults,
        cold: faults::cold(&case),
        functions: Vec::new(),
        warnings: warnings::warnings(&case),
        notes: warnings::notes(&case),
        writers: analysis.writers.clone(),
    };
    report.warnings.extend(crate::hang::mismatches(run));
    report.notes.extend(log_notes::notes(&case, &report));
    ranks::add_bytes_from_heatmap(&case, &mut report);
    warnings::add_hints(&mut report);
    if is_shown {
        code::add(&mut report, run, &sources, |process| analysis.lanes.label(process));
        inside::add(&mut report, &case);
    }
    progress.finish();
    promises::check_in_tests(&report);
    report
}

fn spotlights(run: &Run, analysis: &Analysis, findings: &[Finding]) -> Vec<Spotlight> {
    if analysis.lanes.labels.len() <= limits::ROWS || !run.knows.nesting {
        return Vec::new();
    }
    let pointed = findings.iter().filter(|finding| finding.ranks.len() <= limits::SPOTLIGHTS);
    let is_shown = |rank: &u32| analysis.lanes.labels.binary_search(rank).is_ok();
    let ranks = pointed.flat_map(|finding| finding.ranks.clone()).filter(is_shown).unique();
    let maps = |rank| heatmaps(heat::of_rank(run, &analysis.lanes, rank), None).collect();
    ranks.take(limits::SPOTLIGHTS).map(|rank| Spotlight { rank, maps: maps(rank) }).collect()
}

fn heatmaps(cells: Cells, file: Option<String>) -> impl Iterator<Item = Heatmap> {
    let map =
        move |((layer, direction), cells)| Heatmap { layer, direction, file: file.clone(), cells };
    cells.into_iter().map(map)
}
