//! The answer in one sentence, and what limits it.

use crate::report::{FileSummary, Finding, Job, Report, Severity, Unfinished};
use crate::text::{self, base_name, percent, seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Healthy,
    /// There is too little to judge by.
    Neutral,
    Slow(Severity),
    Unfinished,
}

impl Tone {
    pub fn name(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Neutral => "neutral",
            Self::Slow(severity) => severity.name(),
            Self::Unfinished => "unfinished",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub tone: Tone,
    /// With [`Tone::Slow`], the first finding's summary.
    pub headline: String,
    /// The cost, or what the headline rests on.
    pub detail: String,
}

impl Verdict {
    pub fn of(report: &Report) -> Self {
        let job = &report.job;
        let cost = cost(report);
        let (tone, headline, detail) = if let Some(headline) = ending(report) {
            let absent = never_arrived(job);
            let first =
                (!absent.is_empty()).then(|| format!("Look at {} first. ", text::ranks(absent)));
            let finished = || "The calls that finished show no costly problem.".into();
            (Tone::Unfinished, headline, first.unwrap_or_default() + &cost.unwrap_or_else(finished))
        } else if let (Some(cost), Some(first)) = (cost, alarms(report).next()) {
            (Tone::Slow(first.severity), first.summary.clone(), cost)
        } else if report.files.is_empty() && !job.filters.is_empty() {
            let detail = format!("Widen or drop {}.", job.filters.join(" "));
            (Tone::Neutral, "No file I/O passes the filters.".into(), detail)
        } else if report.files.is_empty() {
            let detail = format!("It ran for {} and used no traced file.", seconds(job.seconds));
            (Tone::Neutral, "No file I/O was recorded in this run.".into(), detail)
        } else if job.complete && !report.files.iter().any(moved_data) {
            (Tone::Neutral, "No read or write of a file was recorded.".into(), io_share(report))
        } else if job.counters_only {
            let detail = "Counters cannot show lateness or waiting; a trace of the job can.";
            (Tone::Neutral, "No costly problem shows in these counters.".into(), detail.into())
        } else if !job.complete {
            let headline = "No costly problem shows, but part of the run is missing.";
            (Tone::Neutral, headline.into(), io_share(report))
        } else {
            let scope = if job.filters.is_empty() { "This run's" } else { "The selected" };
            (Tone::Healthy, format!("{scope} I/O is healthy."), io_share(report))
        };
        Self { tone, headline, detail }
    }
}

/// The ranks that the verdict points at.
pub(super) fn blamed(report: &Report) -> &[u32] {
    match (never_arrived(&report.job), alarms(report).next()) {
        ([], Some(first)) => &first.ranks,
        (absent, _) => absent,
    }
}

fn never_arrived(job: &Job) -> &[u32] {
    most_telling(job).map_or(&[], |group| &group.never_arrived)
}

fn most_telling(job: &Job) -> Option<&Unfinished> {
    job.unfinished.iter().max_by_key(|group| {
        (!group.never_arrived.is_empty(), group.call.is_some(), group.ranks.len())
    })
}

fn moved_data(file: &FileSummary) -> bool {
    file.layers.iter().any(|(_, totals)| totals.reads > 0 || totals.writes > 0)
}

fn alarms(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity > Severity::Low)
}

fn cost(report: &Report) -> Option<String> {
    let first = alarms(report).next()?;
    let run = report.job.seconds;
    let lost = alarms(report).map(|finding| finding.seconds).sum::<f64>().min(run);
    let cause = match alarms(report).count() {
        1 => format!("to {}", first.rule),
        causes => format!("to {causes} causes, led by {}", first.rule),
    };
    let (share, lost, run) = (percent(lost / run), seconds(lost), seconds(run));
    Some(format!("About {lost} of this {run} run ({share}) was lost {cause}."))
}

fn io_share(report: &Report) -> String {
    let busiest = report.ranks.iter().map(|rank| rank.work.io_seconds).fold(0.0, f64::max);
    let run = report.job.seconds;
    let who = super::tables::member(report);
    // Threads of one process overlap, so their sum may pass the length of the run.
    let spent = if busiest <= run {
        format!("{} of {} ({})", seconds(busiest), seconds(run), percent(busiest / run))
    } else {
        format!("{}, over all its threads,", seconds(busiest))
    };
    format!("The busiest {who} spent {spent} in file calls, and no rule found a costly cause.")
}

/// How the job ended, if not normally.
fn ending(report: &Report) -> Option<String> {
    let job = &report.job;
    // A process with no end in the trace may be alive on another host, so no wording is final.
    let state = if job.running { "is still running" } else { "has not ended normally" };
    match most_telling(job) {
        Some(group) if group.call.is_some() => {
            Some(format!("The job {state}: {}.", whereabouts(job, group)))
        }
        _ if job.running => Some(format!("The job {state}.")),
        Some(_) => {
            let mut all: Vec<u32> = job.unfinished.iter().flat_map(|g| g.ranks.clone()).collect();
            all.sort_unstable();
            Some(format!("The job {state}: {} had not reached the end.", who(job, &all)))
        }
        None if job.ranks == 0 && !job.complete => {
            let cut = report.ranks.iter().filter(|process| !process.ended).count() as u64;
            let cut = (cut > 0).then(|| text::plural(cut, "process"))?;
            Some(format!("The job {state}: {cut} had not reached the end."))
        }
        None => None,
    }
}

fn whereabouts(job: &Job, group: &Unfinished) -> String {
    let verb = match (job.running, group.ranks.len()) {
        (true, 1) => "is",
        (true, _) => "are",
        (false, 1) => "was",
        (false, _) => "were",
    };
    let call = group.call.as_deref().unwrap_or("no traced call");
    let mut clause = format!("{} {verb} in {call}", who(job, &group.ranks));
    if let Some(file) = &group.file {
        clause += &format!(" on {}", base_name(file));
    }
    if !group.never_arrived.is_empty() {
        let absent = if job.running { "yet to arrive" } else { "had not arrived" };
        let joint = if job.running { "with" } else { "and" };
        clause += &format!(", {joint} {} {absent}", text::ranks(&group.never_arrived));
    }
    clause
}

/// Ranks by number; without MPI they are processes.
pub(super) fn who(job: &Job, ranks: &[u32]) -> String {
    match (job.ranks, ranks.len()) {
        (0, 1) => format!("process {}", ranks[0]),
        (0, 2..) => format!("processes {}", text::rank_list(ranks)),
        _ => text::ranks(ranks),
    }
}

/// Everything that is missing from the trace, and why.
pub fn warnings(report: &Report) -> Vec<String> {
    let job = &report.job;
    let state = if job.running { "Still running" } else { "Not ended" };
    let unfinished = job.unfinished.iter().map(|group| {
        let until = seconds(group.known_until);
        format!("{state}: {}. Known up to {until}.", whereabouts(job, group))
    });
    let missing = (!job.missing_ranks.is_empty()).then(|| {
        format!(
            "The trace has nothing from {}: not preloaded, or not yet delivered. \
             Keep the trace's .d folder beside it, or run `iotrace collect` on that host.",
            text::ranks(&job.missing_ranks)
        )
    });
    unfinished.chain(missing).chain(report.warnings.iter().cloned()).collect()
}

/// What a reader should know although nothing is wrong.
pub fn notes(report: &Report) -> Vec<String> {
    let clocks = report.job.clock_uncertainty.map(|uncertainty| {
        format!("The hosts' clocks are aligned to within {}.", seconds(uncertainty))
    });
    report.notes.iter().cloned().chain(clocks).collect()
}
