//! Many jobs as one page. It carries the rows alone, and `web/js/jobs.js` sums those that are chosen.

use std::io::{self, Write};

use askama::Template;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;

use super::assets::Assets;
use super::cells::squeeze;
use super::filled;
use crate::jobs::{Job, Loss, Survey, UNKNOWN};
use crate::render::jobs;
use crate::text::printable;

/// Further jobs are summed into rows of like ones, so that a page stays at a few MB.
const MOST_ROWS: usize = 20_000;

const STYLE: &str = web!("theme.css" "page.css" "charts.css" "tables.css" "jobs.css");
const MODULES: &str = web!(
    "js/format.js" "js/dom.js" "js/data.js" "js/rows.js" "js/tables.js"
    "js/job-choice.js" "js/job-totals.js" "js/job-chart.js" "js/job-list.js" "js/jobs.js"
);

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage<'a> {
    assets: Assets,
    survey: &'a Survey,
    warnings: Vec<String>,
}

/// `JobRow` of `web/js/job-types.d.ts`.
#[derive(Serialize)]
struct Row {
    jobs: u64,
    user: String,
    program: String,
    date: Option<String>,
    places: Vec<String>,
    used: f32,
    losses: Vec<Part>,
    /// A row of several jobs has none.
    own: Option<Own>,
}

#[derive(Serialize)]
struct Part {
    cause: String,
    place: String,
    curable: f32,
    unexplained: f32,
    /// The summary and the advice, as places in [`Words`].
    words: Option<[usize; 2]>,
}

#[derive(Serialize)]
struct Own {
    id: Option<String>,
    ranks: u32,
    seconds: f32,
    complete: bool,
    verdict: usize,
    command: usize,
    report: String,
    page: Option<String>,
}

/// Sentences that many jobs have in common. A row has their places in this list.
type Words = indexmap::IndexSet<String>;

fn shown(text: &str) -> String {
    printable(text).into()
}

impl Row {
    /// What the filters and the totals need.
    fn bare(job: &Job) -> Self {
        let part = |loss: &Loss| Part {
            cause: shown(&loss.rule),
            place: shown(loss.place()),
            curable: loss.curable() as f32,
            unexplained: loss.unexplained() as f32,
            words: None,
        };
        Self {
            jobs: 1,
            user: shown(job.user.as_deref().unwrap_or(UNKNOWN)),
            program: shown(&job.program),
            date: job.date.clone(),
            places: job.places().into_iter().map(shown).collect(),
            used: job.core_hours as f32,
            losses: job.findings.iter().map(part).collect(),
            own: None,
        }
    }

    fn whole(job: &Job, page: Option<String>, words: &mut Words) -> Self {
        let (mut row, mut place) = (Self::bare(job), |text: &str| words.insert_full(shown(text)).0);
        for (part, loss) in row.losses.iter_mut().zip(&job.findings) {
            let summary = place(loss.summary.as_deref().unwrap_or_default());
            part.words = Some([summary, place(&loss.what_to_try())]);
        }
        let own = Own {
            id: job.job_id.as_deref().map(shown),
            ranks: job.ranks,
            seconds: job.seconds as f32,
            complete: job.complete,
            verdict: place(&job.verdict),
            command: place(&job.command),
            report: shown(&job.report),
            page,
        };
        Self { own: Some(own), ..row }
    }
}

/// Sums jobs that no filter can tell apart, so that every total of the page stays whole.
fn summed(jobs: impl Iterator<Item = io::Result<Job>>) -> io::Result<Vec<Row>> {
    let (mut rows, mut places) = (Vec::<Row>::new(), FxHashMap::default());
    for job in jobs {
        let mut row = Row::bare(&job?);
        row.losses.sort_by(|a, b| (&a.cause, &a.place).cmp(&(&b.cause, &b.place)));
        let losses = Vec::from_iter(row.losses.iter().map(|it| (&it.cause, &it.place)));
        let kind = format!("{:?}", (&row.user, &row.program, &row.date, &row.places, losses));
        let place = *places.entry(kind).or_insert(rows.len());
        let Some(sum) = rows.get_mut(place) else {
            rows.push(row);
            continue;
        };
        (sum.jobs, sum.used) = (sum.jobs + 1, sum.used + row.used);
        for (sum, part) in sum.losses.iter_mut().zip(row.losses) {
            sum.curable += part.curable;
            sum.unexplained += part.unexplained;
        }
    }
    Ok(rows)
}

/// `links` lead to the first jobs' own pages.
pub fn write_jobs(
    survey: &Survey,
    links: &[Option<String>],
    mut out: impl Write,
) -> io::Result<()> {
    let (mut jobs, mut words) = (survey.jobs(), Words::default());
    let whole = jobs.by_ref().take(MOST_ROWS).enumerate();
    let whole =
        whole.map(|(at, job)| Ok(Row::whole(&job?, links.get(at).cloned().flatten(), &mut words)));
    let mut rows = whole.collect::<io::Result<Vec<_>>>()?;
    rows.extend(summed(jobs)?);

    let tables = json!({
        "file-table": filled([jobs::files(survey, MOST_ROWS)]),
        "repeat-table": filled([jobs::repeats(survey, MOST_ROWS, true)]),
        "skipped-table": filled([jobs::skipped(survey, MOST_ROWS)]),
    });
    #[derive(Serialize)]
    struct Data {
        runs: [(); 0],
        tables: serde_json::Value,
        jobs: Vec<Row>,
        words: Vec<String>,
    }
    let data = Data { runs: [], tables, jobs: rows, words: words.into_iter().collect() };
    let data = vec![squeeze(&serde_json::to_vec(&data)?)?];
    let assets = Assets { style: STYLE, script: super::assets::script(MODULES), data };
    let warnings = super::summary::lines(survey.warnings.clone());
    JobsPage { assets, survey, warnings }.write_into(&mut out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_jobs_that_every_filter_treats_alike_are_summed() {
        let job = |user: &str, rules: &[&str]| {
            let loss = |rule| json!({ "rule": rule, "seconds": 1, "core_hours": 2 });
            let findings = serde_json::from_value(rules.iter().map(loss).collect())?;
            Ok(Job { user: Some(user.into()), findings, ..Job::default() })
        };
        let (one, other) = (["hang", "unexplained-io"], ["unexplained-io", "hang"]);
        let jobs = [job("ann", &one), job("bob", &one), job("ann", &other), job("ann", &["hang"])];
        let rows = summed(jobs.into_iter()).unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.jobs)), [2, 1, 1]);
        let sums = rows[0].losses.iter().map(|part| (part.curable, part.unexplained));
        assert_eq!(Vec::from_iter(sums), [(4.0, 0.0), (0.0, 4.0)]);
    }
}
