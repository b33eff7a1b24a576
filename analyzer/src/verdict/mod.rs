//! The answer in a few sentences, and what limits it.

pub mod cost;

use crate::report::{FileSummary, Finding, Job, Operation, Report, Severity, Unfinished};
use crate::text::{self, base_name, seconds};

/// No run with more than this share in I/O is called healthy.
pub const HEALTHY_SHARE: f64 = 0.1;
/// A part of the run below this share needs no explanation.
pub const SMALL_SHARE: f64 = 0.05;
/// With more of the run unknown than this share, a costly cause may hide there.
const LITTLE_UNKNOWN: f64 = 0.1;
/// Bytes a second: about what one disk gives.
const DECENT_BANDWIDTH: f64 = 250e6;
/// Seconds for which a busy machine may stall a process, so that less I/O tells no bandwidth.
const TOO_BRIEF: f64 = 0.1;
const NO_CAUSE: &str = "No costly cause shows";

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
    /// What I/O cost and then the judgement, which with [`Tone::Slow`] is the first finding's summary.
    pub headline: String,
    /// The causes, the I/O that is left, and what the tracer added.
    pub detail: String,
}

impl Verdict {
    pub fn of(report: &Report) -> Self {
        let (job, cost) = (&report.job, cost::of_io(report));
        let (tone, headline, lead) = if let Some(hang) = &job.hang {
            let is_listed = report.findings.first().is_some_and(|it| it.rule == cost::HANG);
            let lead = hang
                .evidence
                .iter()
                .chain([&hang.advice])
                .map(|it| (!is_listed).then(|| it.clone()));
            (Tone::Unfinished, hang.summary.clone(), Some(sentences(lead.chain([cost]))))
        } else if let Some(first) = alarms(report).next() {
            (Tone::Slow(first.severity), sentences([cost, Some(first.summary.clone())]), None)
        } else if report.files.is_empty() && !job.filters.is_empty() {
            let detail = format!("Widen or drop {}.", job.filters.join(" "));
            let headline = "No file I/O passes the filters.".into();
            return Self { tone: Tone::Neutral, headline, detail };
        } else if report.files.is_empty() {
            let lead = format!("It ran for {} and used no traced file.", seconds(job.seconds));
            (Tone::Neutral, "No file I/O was recorded in this run.".into(), Some(lead))
        } else if let Some(doubt) = doubt(report) {
            (Tone::Neutral, sentences([cost, Some(doubt)]), None)
        } else {
            let scope = if job.filters.is_empty() { "This run's" } else { "The selected" };
            (Tone::Healthy, sentences([cost, Some(format!("{scope} I/O is healthy."))]), None)
        };
        let rest = [cost::causes, cost::left, cost::unseen, cost::tracer].map(|say| say(report));
        Self { tone, headline, detail: sentences([lead].into_iter().chain(rest)) }
    }
}

/// Why a run that ended and raised no alarm is not called healthy.
fn doubt(report: &Report) -> Option<String> {
    let Report { job, account, .. } = report;
    let unknown = account.unknown + (job.seconds - account.seconds()).max(0.0);
    let no_core = account.parts.iter().find(|it| it.key == "no_core").map_or(0.0, |it| it.seconds);
    let small = SMALL_SHARE * job.seconds;
    let causes = report.findings.iter().filter(|finding| finding.rule != cost::UNEXPLAINED);
    let explained: f64 = causes.map(|finding| finding.seconds).sum();
    let transfer = account
        .transfer
        .filter(|it| account.io - explained - account.library - it.seconds <= small);
    let (lead, but) = low_losses(report);
    let within = if job.filters.is_empty() { "" } else { " in the selection" };
    let lack = match transfer.and_then(cost::bandwidth) {
        _ if job.complete && !report.files.iter().any(moved_data) && !is_faulting(report) => {
            return Some("No read or write of a file was recorded.".into());
        }
        _ if job.counters_only => "these counters cannot show lateness or waiting.".into(),
        _ if !job.complete => "part of the run is missing.".into(),
        _ if !account.unseen.is_empty() => "not all of the I/O could be seen.".into(),
        _ if unknown > LITTLE_UNKNOWN * job.seconds && no_core > unknown / 2.0 => {
            format!("the job waited {} for a core.", seconds(no_core))
        }
        _ if unknown > LITTLE_UNKNOWN * job.seconds => {
            format!("where {} went is unknown.", seconds(unknown))
        }
        Some(rate) if rate < DECENT_BANDWIDTH && account.io > small.max(TOO_BRIEF) => {
            format!("the transfer itself was slow. {}", went_to(report))
        }
        _ if account.io <= HEALTHY_SHARE * job.seconds => return None,
        _ if lead == NO_CAUSE => {
            return Some(format!("No costly waste shows{within}. {}", went_to(report)));
        }
        _ => return Some(format!("{lead}. {}", went_to(report))),
    };
    Some(format!("{lead}, {but} {lack}"))
}

/// What to say of findings that are all low, and the word that joins a doubt to it.
fn low_losses(report: &Report) -> (&'static str, &'static str) {
    let small = SMALL_SHARE * report.job.seconds;
    let losses = || report.findings.iter().map(|finding| finding.seconds);
    match () {
        () if losses().any(|lost| lost >= small) => {
            ("The run is too short to rate its losses", "and")
        }
        () if losses().sum::<f64>() >= small => ("No single cause is costly", "but"),
        () => (NO_CAUSE, "but"),
    }
}

/// Whether page faults are most of the I/O, and more than a little of the run.
fn is_faulting(report: &Report) -> bool {
    let Report { account, job, .. } = report;
    let least = (account.io / 2.0).max(SMALL_SHARE * job.seconds);
    account.parts.iter().any(|it| it.key == "page_faults" && it.seconds > least)
}

fn main_operation(report: &Report) -> Option<&Operation> {
    report.operations.first().filter(|it| 2.0 * it.seconds > report.account.io)
}

/// Names the operation that has most of the I/O, or else the files with most time.
fn went_to(report: &Report) -> String {
    if let Some(it) = main_operation(report) {
        let on = it.files.as_ref().map(|files| format!(", on {files}"));
        return format!("Most of it went to {}{}.", it.title(), on.unwrap_or_default());
    }
    if let Some(most) = report.page_faults.first().filter(|_| is_faulting(report)) {
        let on = most.path.as_deref().map(|path| format!(", above all on {}", base_name(path)));
        return format!("Most of the I/O was page faults{}.", on.unwrap_or_default());
    }
    let (mut named, mut left) = (0, report.files.iter().map(|it| it.seconds).sum::<f64>() / 2.0);
    for file in &report.files {
        (named, left) = (named + u64::from(left > 0.0), left - file.seconds);
    }
    let most = report.files.iter().take(named.max(1) as usize);
    let most =
        Vec::from_iter(most.map(|it| (it.renamed_to.as_deref().unwrap_or(&it.path), it.size)));
    let like = most.first().map(|it| text::likeness(it.0));
    let is_like = |path| Some(text::likeness(path)) == like;
    let all = report.files.iter().map(|it| (it.renamed_to.as_deref().unwrap_or(&it.path), it.size));
    // One file that has most of the time stands alone.
    let family = if named > 1 { all.filter(|it| is_like(it.0)).collect() } else { most.clone() };
    let others = match most.iter().filter(|it| !is_like(it.0)).count() as u64 {
        0 => String::new(),
        more => format!(" and {}", text::plural(more, "other file")),
    };
    format!("Most of the time in file calls went to {}{others}.", text::family(&family, "file"))
}

pub fn sentences(all: impl IntoIterator<Item = Option<String>>) -> String {
    let said = all.into_iter().flatten().filter(|sentence| !sentence.is_empty());
    said.collect::<Vec<_>>().join(" ")
}

/// The ranks that the verdict points at.
pub fn blamed(report: &Report) -> &[u32] {
    let of_hang = report.job.hang.as_ref().map(|hang| &hang.ranks).filter(|it| !it.is_empty());
    of_hang.or(alarms(report).next().map(|first| &first.ranks)).map_or(&[], |ranks| ranks)
}

/// The path of the file that the headline is about.
pub fn named_file(report: &Report) -> Option<&str> {
    let of_hang = report.job.hang.as_ref().map(|hang| &hang.file);
    let of_alarm = alarms(report).next().map(|first| &first.file);
    let of_operation = main_operation(report).map(|it| &it.file);
    let of_faults = report.page_faults.first().filter(|_| is_faulting(report)).map(|it| &it.path);
    of_hang.or(of_alarm).or(of_operation).or(of_faults)?.as_deref()
}

fn moved_data(file: &FileSummary) -> bool {
    file.layers.iter().any(|(_, totals)| totals.reads > 0 || totals.writes > 0)
}

pub fn alarms(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity > Severity::Low)
}

/// Ranks by number; without MPI they are processes.
pub fn who(job: &Job, ranks: &[u32]) -> String {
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
    let hang = job.hang.as_ref().filter(|hang| hang.lost.is_some());
    let is_told = |group: &Unfinished| {
        hang.is_some_and(|it| it.summary.to_lowercase().contains(&group.summary.to_lowercase()))
    };
    let unfinished = job.unfinished.iter().filter(|group| !is_told(group)).map(|group| {
        let until = seconds(group.known_until);
        format!("{state}: {}. Known up to {until}.", group.summary)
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
