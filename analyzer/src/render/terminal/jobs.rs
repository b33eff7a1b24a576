//! Many jobs as text.

use std::io;

use super::Options;
use super::page::{BOLD, CYAN, DIM, PLAIN, Page, YELLOW, shorten};
use crate::jobs::{Job, Survey, UNKNOWN};
use crate::render::jobs;
use crate::render::tables::{Table, cells};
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
    let latest_first = Vec::from_iter(totals.by_week.iter().rev().cloned());
    for (title, name, totals) in [
        ("By cause", "Cause", &totals.by_cause),
        ("By program", "Program", &totals.by_program),
        ("By user", "User", &totals.by_user),
        ("By file system", "File system", &totals.by_file_system),
        ("By week", "Monday", &latest_first),
    ] {
        let rows = totals.iter().map(|it| {
            cells! {
                name, Text: &*it.name;
                "Curable", Amount: it.core_hours_curable;
                "Unexplained", Amount: it.core_hours_unexplained;
                "Used", Amount: it.core_hours;
                "Jobs", Count: it.jobs;
            }
        });
        page.section(&Table::of(title, rows, top), "core-hours");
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
    let rows = jobs.iter().zip(1_u64..).map(|(job, place)| {
        let [program, user] = names(job);
        cells! {
            "#", Count: place;
            "Curable", Amount: job.core_hours_curable;
            "Unexplained", Amount: job.core_hours_unexplained;
            "Program", Text: program;
            "User", Text: user;
            "Ranks", Count: (job.ranks > 0).then_some(job.ranks);
            "Time", Seconds: job.seconds;
            "Date", Text: job.date.as_deref();
            "Job id", Text: job.job_id.as_deref();
            "State", Text: (!job.complete).then_some("unfinished");
        }
    });
    Table::of("Jobs", rows, jobs.len())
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
    let title = format!("{program} of user {user}{state}");
    page.hanging((BOLD, &format!("  {place}. ")), (BOLD, &title));
    if job.findings.is_empty() {
        page.paragraph(5, PLAIN, &job.verdict);
    }
    let mut findings = Vec::from_iter(&job.findings);
    findings.sort_by_key(|loss| !loss.has_cure());
    let least = ADVISED_SHARE * job.core_hours_lost;
    let (advised, slight): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.core_hours >= least);
    for loss in advised {
        let summary = loss.summary.as_deref().unwrap_or_default();
        let cost = format!("{}, {} core-hours. {summary}", loss.rule, amount(loss.core_hours));
        page.hanging((PLAIN, "     - "), (PLAIN, &cost));
        page.hanging((CYAN, "       Try: "), (PLAIN, &loss.what_to_try()));
    }
    let slight =
        Vec::from_iter(slight.iter().map(|it| format!("{} {}", it.rule, amount(it.core_hours))));
    page.hanging((PLAIN, "     - Also: "), (PLAIN, &slight.join(", ")));
    command(page, &job.report);
}

/// On one line, so that it can be copied.
fn command(page: &mut Page, command: &str) {
    if command.len() > LONGEST_COMMAND {
        return page.paragraph(5, DIM, "It has many logs; --html and --json give its report.");
    }
    page.line(&[(PLAIN, "     "), (CYAN, command)]);
}
