//! What the first screen says about one run, ready for the templates.

use crate::render::{facts, known, tables};
use crate::report::{Finding, LayerSummary, Operation, Report};
use crate::text::{self, percent, seconds};
use crate::verdict::{self, Verdict};

/// With these, no input can make the first screen large.
const MOST_CHARACTERS: usize = 1500;
const MOST_LINES: usize = 50;
const OPERATIONS: usize = 3;

pub struct Summary<'a> {
    pub report: &'a Report,
    pub verdict: Verdict,
    pub account: Vec<Slice>,
    /// The lengths of the two bars of slices, in per cent of the longest beside them.
    pub account_width: f32,
    pub parts_width: f32,
    pub operations: Vec<String>,
    pub parts: Vec<Slice>,
    pub layers: Vec<LayerBar>,
    pub idle: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// One part of the run, or of the collective time.
pub struct Slice {
    pub key: &'static str,
    pub title: &'static str,
    pub seconds: String,
    pub share: String,
    pub percent: f32,
    /// It is more than half.
    pub largest: bool,
}

pub struct LayerBar {
    pub name: &'static str,
    /// `None` if the input does not tell.
    pub mean: Option<String>,
    pub slowest: String,
    pub mean_percent: f32,
    pub max_percent: f32,
}

impl<'a> Summary<'a> {
    /// Its bars have one scale with those of `all` runs on the page.
    pub fn of(report: &'a Report, all: &[&Report]) -> Self {
        let most = |of: fn(&Report) -> f64| all.iter().map(|run| of(run)).fold(0.0, f64::max);
        let width = |of: fn(&Report) -> f64| percent_of(of(report), most(of));
        let longest = most(|run| run.job.seconds);
        let busy = report.layers.iter().filter(|layer| layer.idle_because.is_none());
        let groups = report.account.groups().map(|(it, time)| (it.key(), it.title(), time));
        let parts = report.collectives.split.parts();
        let parts = parts.map(|(it, time)| (it.key(), it.title(), facts::per_rank(report, time)));
        Self {
            report,
            verdict: Verdict::of(report),
            account: slices(&groups),
            account_width: width(|run| run.account.seconds()),
            parts_width: width(|run| facts::per_rank(run, run.collectives.split.seconds())),
            operations: tables::notable(report).take(OPERATIONS).map(operation).collect(),
            parts: if facts::split_matters(report) { slices(&parts) } else { Vec::new() },
            layers: busy.map(|layer| layer_bar(report, layer, longest)).collect(),
            idle: facts::idle_layers(report),
            warnings: lines(verdict::warnings(report)),
            notes: lines(verdict::notes(report)),
        }
    }

    pub fn percent(&self, finding: &Finding) -> f32 {
        percent_of(finding.seconds, self.report.job.seconds)
    }

    pub fn facts(&self, finding: &Finding) -> Vec<String> {
        let places = [facts::finding(self.report, finding), facts::callers(finding)].concat();
        let places = places.into_iter().map(|(label, fact)| format!("{label}: {fact}"));
        lines(finding.evidence.iter().cloned().chain(places).collect())
    }
}

/// Text with its control characters spelled out.
pub fn shown(text: &str) -> String {
    let text = text::printable(text);
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    }
}

pub fn lines(all: Vec<String>) -> Vec<String> {
    let more = all.len().checked_sub(MOST_LINES).filter(|&more| more > 0);
    let more = more.map(|more| format!("And {more} more, which --json lists."));
    all.into_iter().take(MOST_LINES).chain(more).collect()
}

/// A length for a bar.
fn percent_of(part: f64, whole: f64) -> f32 {
    if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) as f32 } else { 0.0 }
}

fn operation(it: &Operation) -> String {
    let (all, in_calls) = (seconds(it.seconds), seconds(it.file_seconds));
    let part = if in_calls == all { "all".into() } else { format!("with {in_calls}") };
    format!("{} took {all}, {part} in file calls.", it.title())
}

/// From the key, the title and the seconds of each.
fn slices(all: &[(&'static str, &'static str, f64)]) -> Vec<Slice> {
    let whole: f64 = all.iter().map(|&(_, _, time)| time).sum();
    let slice = |&(key, title, time): &(_, _, f64)| Slice {
        key,
        title,
        seconds: seconds(time),
        share: percent(time / whole),
        percent: percent_of(time, whole),
        largest: time > whole / 2.0,
    };
    all.iter().filter(|&&(_, _, time)| time > 0.0).map(slice).collect()
}

fn layer_bar(report: &Report, layer: &LayerSummary, run: f64) -> LayerBar {
    let time = layer.seconds;
    let who = time.max_rank.map_or("slowest".into(), |rank| verdict::who(&report.job, &[rank]));
    let is_measured = known::is_measured(report, layer);
    LayerBar {
        name: layer.layer.title(),
        mean: is_measured.then(|| seconds(time.mean)),
        slowest: match is_measured {
            true if time.max > 0.0 => format!("{who}: {}", seconds(time.max)),
            true => String::new(),
            false => "not timed in the log".into(),
        },
        mean_percent: percent_of(time.mean, run),
        max_percent: percent_of(time.max, run),
    }
}
