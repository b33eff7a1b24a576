//! Many jobs as text.

use std::io;

use super::Options;
use super::page::{BOLD, CYAN, DIM, PLAIN, Page, YELLOW, shorten};
use crate::jobs::{Job, Survey, Total, UNKNOWN};
use crate::render::jobs;
use crate::render::tables::{Format, Table, row};
use crate::text::amount;

/// Columns for a program's or a user's name, which leaves room for the figures.
const NAME_WIDTH: usize = 24;
/// A finding with less of its job's loss is named, but its advice is not worth the lines.
const ADVISED_SHARE: f64 = 0.01;
/// The command for a job of hundreds of steps would fill the screen.
const LONGEST_COMMAND: usize = 1000;

pub fn render_jobs(survey: &Survey, options: Options) -> io::Result<String> {
    let (mut page, top) = (Page::new(options), options.top);
    page.paragraph(0, BOLD, &jobs::headline(survey));
    page.paragraph(0, PLAIN, &jobs::detail(survey));
    survey.warnings.iter().for_each(|warning| page.paragraph(0, YELLOW, warning));

    let first = survey.jobs().take(top).collect::<io::Result<Vec<_>>>()?;
    let table = Table { omitted: survey.count() - first.len(), ..table_of_jobs(&first) };
    page.section(&table, "core-hours lost: curable ones have a known cause and advice");
    for (job, place) in first.iter().zip(1..) {
        causes(&mut page, job, place);
    }
    let totals = &survey.totals;
    for table in [
        table_of_totals("By cause", "Cause", totals.by_cause.iter(), top),
        table_of_totals("By program", "Program", totals.by_program.iter(), top),
        table_of_totals("By user", "User", totals.by_user.iter(), top),
        table_of_totals("By file system", "File system", totals.by_file_system.iter(), top),
        table_of_totals("By week", "Monday", totals.by_week.iter().rev(), top),
    ] {
        page.section(&table, "core-hours");
    }
    page.section(&jobs::files(survey, top), "time is summed over processes");

    let remark = "half of the runs are within the spread of the median";
    page.section(&jobs::repeats(survey, top, false), remark);
    for (sentence, report) in survey.repeats.iter().take(top).filter_map(jobs::odd_run) {
        page.blank();
        page.hanging((PLAIN, "   - "), (PLAIN, &sentence));
        command(&mut page, report);
    }

    if !survey.skipped.is_empty() {
        page.heading("Skipped", "");
    }
    for skipped in survey.skipped.iter().take(top) {
        page.hanging((PLAIN, "  - "), (PLAIN, &format!("{}: {}", skipped.source, skipped.reason)));
    }
    page.omitted(survey.skipped.len().saturating_sub(top), "more");
    Ok(page.finish())
}

fn table_of_jobs(jobs: &[Job]) -> Table {
    let columns = [
        ("#", Format::Count),
        ("Curable", Format::Amount),
        ("Unexplained", Format::Amount),
        ("Program", Format::Text),
        ("User", Format::Text),
        ("Ranks", Format::Count),
        ("Time", Format::Seconds),
        ("Date", Format::Text),
        ("Job id", Format::Text),
        ("State", Format::Text),
    ];
    let row = |(job, place): (&Job, u64)| {
        let (curable, unexplained) = (job.core_hours_curable, job.core_hours_unexplained);
        let [program, user] = names(job);
        let (ranks, state) =
            ((job.ranks > 0).then_some(job.ranks), (!job.complete).then_some("unfinished"));
        let (date, id) = (job.date.as_deref(), job.job_id.as_deref());
        row![place, curable, unexplained, program, user, ranks, job.seconds, date, id, state]
    };
    Table::new("Jobs", &columns, jobs.iter().zip(1..).map(row), jobs.len())
}

fn names(job: &Job) -> [String; 2] {
    [&job.program, job.user.as_deref().unwrap_or(UNKNOWN)].map(|it| shorten(it, NAME_WIDTH, false))
}

/// All findings of a job, the curable ones first. The first job's command is given even with none.
fn causes(page: &mut Page, job: &Job, place: u64) {
    if job.findings.is_empty() && place > 1 {
        return;
    }
    let [program, user] = names(job);
    let state = if job.complete { "" } else { ", unfinished" };
    page.blank();
    page.hanging(
        (BOLD, &format!("  {place}. ")),
        (BOLD, &format!("{program} of user {user}{state}")),
    );
    if job.findings.is_empty() {
        page.paragraph(5, PLAIN, &job.verdict);
    }
    let mut findings = Vec::from_iter(&job.findings);
    findings.sort_by_key(|loss| !loss.has_cure());
    let least = ADVISED_SHARE * job.core_hours_lost;
    let (advised, slight): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.core_hours >= least);
    for loss in advised {
        let (hours, summary) =
            (amount(loss.core_hours), loss.summary.as_deref().unwrap_or_default());
        page.hanging(
            (PLAIN, "     - "),
            (PLAIN, &format!("{}, {hours} core-hours. {summary}", loss.rule)),
        );
        page.hanging((CYAN, "       Try: "), (PLAIN, &loss.what_to_try()));
    }
    let slight =
        Vec::from_iter(slight.iter().map(|it| format!("{} {}", it.rule, amount(it.core_hours))));
    page.hanging((PLAIN, "     - Also: "), (PLAIN, &slight.join(", ")));
    command(page, &job.report);
}

fn table_of_totals<'a>(
    title: &'static str,
    name: &'static str,
    totals: impl Iterator<Item = &'a Total>,
    limit: usize,
) -> Table {
    let columns = [
        (name, Format::Text),
        ("Curable", Format::Amount),
        ("Unexplained", Format::Amount),
        ("Used", Format::Amount),
        ("Jobs", Format::Count),
    ];
    let row = |it: &Total| {
        row![&*it.name, it.core_hours_curable, it.core_hours_unexplained, it.core_hours, it.jobs]
    };
    Table::new(title, &columns, totals.map(row), limit)
}

/// On one line, so that it can be copied.
fn command(page: &mut Page, command: &str) {
    if command.len() > LONGEST_COMMAND {
        return page.paragraph(5, DIM, "It has many logs; --html and --json give its report.");
    }
    page.line(&[(PLAIN, "     "), (CYAN, command)]);
}
