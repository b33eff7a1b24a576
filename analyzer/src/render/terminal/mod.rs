//! The report as text: the verdict first, then the evidence from coarse to fine.

mod account;
mod collectives;
mod diff;
mod findings;
mod heatmaps;
mod jobs;
mod page;
mod short;
mod sizes;

use super::{Measure, facts, tables};
use crate::report::Report;
use crate::text::{self, plural};
use crate::verdict::{self, Verdict};
pub use diff::render_diff;
use findings::Depth;
pub(crate) use jobs::render_jobs;
use page::{BOLD, DIM, PLAIN, Page};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// No line is longer; at least 40.
    pub width: usize,
    pub color: bool,
    /// Whether shades and bars may use more than ASCII.
    pub unicode: bool,
    /// The most rows in a table.
    pub top: usize,
    /// What heatmaps show; by default, busy time where the input has it.
    pub measure: Option<Measure>,
    /// Whether to show threads apart.
    pub threads: bool,
    /// Whether to show every table, and not the short report. `threads` implies it.
    pub full: bool,
    /// The rows of the short report's table of files; by default, as many as fit.
    pub top_files: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            width: 100,
            color: false,
            unicode: false,
            top: 10,
            measure: None,
            threads: false,
            full: false,
            top_files: None,
        }
    }
}

pub fn render(report: &Report, options: Options) -> String {
    if !options.full && !options.threads {
        return short::render(report, options);
    }
    let mut page = Page::new(Options { full: true, ..options });
    job(&mut page, "", report);
    findings::verdict(&mut page, report);
    account::show(&mut page, report);
    page.section(&tables::operations(report, options.top), account::OPERATIONS);
    page.section(&tables::steps(report, options.top.saturating_mul(5)), "");
    findings::list(&mut page, report, [Depth::All; 3], usize::MAX);
    if let Some(first) = report.findings.first() {
        page.blank();
        page.paragraph(0, DIM, &format!("More on a rule: iotrace explain {}", first.rule));
    }
    findings::warnings(&mut page, report, usize::MAX);
    layers(&mut page, report);
    collectives::show(&mut page, report);
    heatmaps::show(&mut page, report, usize::MAX, heatmaps::ROWS);
    sizes::show(&mut page, report);
    files(&mut page, report);
    program(&mut page, report);
    let notes = verdict::notes(report);
    if !notes.is_empty() {
        page.heading("Notes", "");
        notes.iter().for_each(|note| page.hanging((PLAIN, "  - "), (PLAIN, note)));
    }
    page.finish()
}

/// The verdict in at most three unwrapped lines: the cost, the causes and the change to make.
pub fn brief(report: &Report) -> String {
    let Verdict { tone, headline, detail } = Verdict::of(report);
    let hang = report.findings.first().filter(|it| it.rule == verdict::cost::HANG);
    let advice =
        report.findings.first().filter(|_| matches!(tone, verdict::Tone::Slow(_))).or(hang);
    let lines = [
        Some(headline),
        hang.map(|it| it.evidence.join(" ")).filter(|it| !it.is_empty()),
        Some(detail).filter(|it| !it.is_empty()),
        advice.filter(|it| !it.advice.is_empty()).map(|it| format!("Try: {}", it.advice)),
    ];
    let warnings = report.data_warnings().map(|warning| format!("warning: {warning}"));
    text::printable_lines(warnings.chain(lines.into_iter().flatten()))
}

fn job(page: &mut Page, label: &str, report: &Report) {
    let title = facts::command(report);
    let title = page::shorten(&text::printable(&title), page.options.width - label.len(), false);
    page.line(&[(DIM, label), (BOLD, &title)]);
    page.paragraph(label.len(), DIM, &facts::job(report).join(", "));
}

fn layers(page: &mut Page, report: &Report) {
    page.heading("Time per layer", &format!("per {}", facts::member(report)));
    page.table(&tables::layers(report));
    let nestings = report.nestings.iter().map(|it| facts::nesting(report, it));
    let sentences = nestings.chain(facts::idle_layers(report)).chain(facts::unended_calls(report));
    sentences.for_each(|sentence| page.paragraph(2, PLAIN, &sentence));
    page.section(&tables::calls(report, page.options.top), "time is summed over processes");
}

fn files(page: &mut Page, report: &Report) {
    let top = page.options.top;
    page.section(
        &tables::file_groups(report, top),
        "most time in calls first, summed over processes",
    );
    page.section(&tables::helpers(report, top), "not ranks, and not in the figures above");
    page.section(&tables::helper_files(report, top.div_ceil(3)), "");
}

fn program(page: &mut Page, report: &Report) {
    let top = page.options.top;
    page.section(&tables::page_faults(report, top), "those that waited for storage");
    page.section(&tables::functions(report, top), "from samples, summed over processes");
    page.section(&tables::datasets(report, top), "time is summed over ranks");
    for dataset in report.datasets.iter().take(top.div_ceil(3)) {
        page.blank();
        page.paragraph(2, BOLD, &format!("{} in {}", dataset.name, dataset.file));
        page.facts(4, &facts::dataset(dataset));
    }
    let remark = format!("time per {}, children included", facts::member(report));
    page.section(&tables::regions(report, top.saturating_mul(5)), &remark);
    if page.options.threads {
        page.section(&tables::thread_regions(report, top.saturating_mul(5)), &remark);
        page.section(&tables::threads(report, top), "summed over ranks; 0 is the main thread");
    } else if report.threads.len() > 1 {
        page.blank();
        let threads = plural(report.threads.len() as u64, "thread");
        page.paragraph(0, DIM, &format!("Up to {threads} made calls; --threads shows them apart."));
    }
}
