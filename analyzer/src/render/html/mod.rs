//! The report as one HTML file that needs no network.
//!
//! The first screen is plain HTML from the templates in `web/`, so it reads without scripts. The
//! charts and tables are drawn by `web/js/` from data packed into the page.

#[macro_use]
mod assets;
mod cells;
mod data;
mod flame;
mod jobs;
mod summary;

use std::io::{self, Write};

use askama::Template;
use askama::filters::{Escaper, Html};

use super::diff::{self, Diff};
use super::facts::{self, Facts};
use super::tables::Table;
use super::{grid, tables};
use crate::report::{FileSummary, Report};
use assets::Assets;
pub(crate) use jobs::write_jobs;
use summary::{Summary, shown};

const DESCRIBED_FILES: usize = 4;

/// What the templates do to all that they print; `askama.toml` names it.
#[derive(Clone, Copy)]
struct Shown;

impl Escaper for Shown {
    fn write_escaped_str<W: std::fmt::Write>(&self, out: W, text: &str) -> std::fmt::Result {
        Html.write_escaped_str(out, &shown(text))
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage<'a> {
    assets: Assets,
    run: Summary<'a>,
    /// The sections for which there is something to show.
    has_code: bool,
    has_sizes_by_rank: bool,
    has_offsets: bool,
    has_tables: bool,
    has_setup: bool,
    files: Vec<&'a FileSummary>,
}

#[derive(Template)]
#[template(path = "diff.html")]
struct DiffPage<'a> {
    assets: Assets,
    diff: &'a Diff<'a>,
    sides: [(&'static str, Summary<'a>); 2],
    warnings: Vec<String>,
}

pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let details = |limit| {
        let (groups, files) =
            (tables::file_groups(report, limit), tables::every_file(report, limit));
        let folded = ((groups.rows.len() + groups.omitted) as u64) < facts::file_count(report);
        let rest = [
            tables::operations,
            tables::steps,
            tables::ranks,
            tables::hosts,
            tables::calls,
            |report: &Report, _| tables::layers(report),
            tables::page_faults,
            tables::functions,
            |report: &Report, _| tables::account(report),
            tables::datasets,
            tables::regions,
            tables::thread_regions,
            tables::threads,
            tables::helpers,
            tables::helper_files,
        ];
        let files = [groups].into_iter().chain(folded.then_some(files));
        filled(files.chain(rest.map(|table| table(report, limit))))
    };
    let setup = |limit| filled([tables::hints(report, limit), tables::settings(report, limit)]);
    let assets = Assets::new(&[report], |limit| {
        let percentiles = filled([tables::percentiles(report)]);
        vec![("tables", details(limit)), ("setup", setup(limit)), ("percentiles", percentiles)]
    })?;
    let page = ReportPage {
        assets,
        run: Summary::of(report, &[report]),
        has_code: report.findings.iter().any(|finding| !finding.code.is_empty()),
        has_sizes_by_rank: report.sizes.iter().flat_map(|it| &it.rows).any(|row| !row.is_empty()),
        has_offsets: data::plotted_files(report).next().is_some(),
        has_tables: !details(1).is_empty(),
        has_setup: !setup(1).is_empty(),
        files: facts::described_files(report).take(DESCRIBED_FILES).collect(),
    };
    page.write_into(&mut out)
}

pub fn write_diff(diff: &Diff, mut out: impl Write) -> io::Result<()> {
    let reports = [diff.before, diff.after];
    let assets = Assets::new(&reports, |limit| {
        let differences = [diff::tables::findings(diff), diff::tables::differences(diff, limit)];
        vec![
            ("accounts", filled([diff::tables::account(diff)])),
            ("differences", filled(differences)),
            ("changes", diff::tables::changes(diff, limit)),
        ]
    })?;
    let sides = [("Before", diff.before), ("After", diff.after)];
    let sides = sides.map(|(side, run)| (side, Summary::of(run, &reports)));
    DiffPage { assets, diff, sides, warnings: summary::lines(diff.warnings()) }.write_into(&mut out)
}

fn has_heatmaps(report: &Report) -> bool {
    !grid::layers(&report.timeline).is_empty()
}

fn filled(tables: impl IntoIterator<Item = Table>) -> Vec<Table> {
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// Without the hints in effect, which have a table of their own.
fn file_facts(file: &FileSummary) -> Facts {
    facts::file(file).into_iter().filter(|(label, _)| *label != facts::IN_EFFECT).collect()
}
