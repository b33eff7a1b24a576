//! What changed between two reports. Times are wall-clock, or means over ranks.

mod files;
mod headline;
mod likeness;
mod pairing;
mod setup;
pub(super) mod tables;

use serde::Serialize;

use super::facts::per_rank;
use super::known;
use crate::lists::Lists;
use crate::report::{Finding, Layer, Report, Severity};
use likeness::Likeness;
use pairing::pair;

pub struct Diff<'a> {
    pub before: &'a Report,
    pub after: &'a Report,
    /// In each list, the largest change is first.
    pub account: Vec<Change>,
    pub account_parts: Vec<Change>,
    pub layers: Vec<Change>,
    pub calls: Vec<Change>,
    pub files: Vec<Change>,
    pub parts: Vec<Change>,
    pub regions: Vec<Change>,
    pub findings: Vec<FindingChange<'a>>,
    /// The likeliest reason for a change first.
    pub differences: Vec<Difference>,
    likeness: Likeness,
}

/// One thing's time, and its calls and bytes where it has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub name: String,
    pub before: Amount,
    pub after: Amount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Amount {
    pub seconds: f64,
    pub calls: u64,
    pub bytes: u64,
}

impl Change {
    pub fn seconds(&self) -> f64 {
        self.after.seconds - self.before.seconds
    }
}

/// A finding in either run or in both.
#[derive(Clone, Copy, Debug)]
pub struct FindingChange<'a> {
    /// The later run's, if it has it.
    pub finding: &'a Finding,
    pub before: Option<&'a Finding>,
    pub after: Option<&'a Finding>,
}

impl FindingChange<'_> {
    pub fn state(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "new",
            (_, None) => "gone",
            _ => "stays",
        }
    }

    pub fn seconds(&self) -> f64 {
        let lost = |finding: Option<&Finding>| finding.map_or(0.0, |finding| finding.seconds);
        lost(self.after) - lost(self.before)
    }

    fn alarms(&self) -> [bool; 2] {
        [self.before, self.after].map(|it| it.is_some_and(|it| it.severity > Severity::Low))
    }
}

/// A hint, setting, layout or argument that is not the same; `None` where it is not set.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Difference {
    pub kind: &'static str,
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

const OUTSIDE: &str = "outside traced calls";

impl<'a> Diff<'a> {
    pub fn new(before: &'a Report, after: &'a Report) -> Self {
        let compare = |amounts: fn(&Report) -> Vec<(String, Amount)>| {
            changes(pair(amounts(before), amounts(after)))
        };
        // What only one run tells would seem to have come or gone.
        let if_told = |tells: fn(&Report) -> bool, amounts| {
            if tells(before) == tells(after) { compare(amounts) } else { Vec::new() }
        };
        let has_account = |report: &Report| report.account.seconds() > 0.0;
        let mut layers = pair(layers(before), layers(after));
        layers.retain(|(name, ..)| is_measured(before, name) && is_measured(after, name));
        if let (before @ Some(_), after @ Some(_)) = (outside(before), outside(after)) {
            layers.push((OUTSIDE.into(), before, after));
        }
        let differences = setup::differences(before, after);
        Self {
            likeness: Likeness::of([before, after], &differences),
            before,
            after,
            account: if_told(has_account, account),
            account_parts: if_told(|report| report.job.from_log, account_parts),
            layers: changes(layers),
            calls: if_told(|report| report.job.from_log, calls),
            files: changes(files::paired(before, after)),
            parts: if_told(known::is_unsplit, parts),
            regions: if_told(|report| report.job.from_log, regions),
            findings: findings(before, after),
            differences,
        }
    }

    /// Takes the user's word that both runs did the same work.
    pub fn of_same_work(self) -> Self {
        Self { likeness: Likeness::default(), ..self }
    }

    /// How the runs are unlike, each as a clause. If they are, neither is called faster.
    pub fn unlike(&self) -> &[String] {
        &self.likeness.unlike
    }
}

fn changes(pairs: Vec<pairing::Pair<Amount>>) -> Vec<Change> {
    let change = |(name, before, after): pairing::Pair<Amount>| Change {
        name,
        before: before.unwrap_or_default(),
        after: after.unwrap_or_default(),
    };
    let changes = pairs.into_iter().map(change);
    let changes = changes.filter(|it| [it.before, it.after] != [Amount::default(); 2]);
    changes.most_first(|it| it.seconds().abs())
}

fn time(seconds: f64) -> Amount {
    Amount { seconds, ..Amount::default() }
}

fn account(report: &Report) -> Vec<(String, Amount)> {
    report.account.groups().map(|(group, seconds)| (group.key().to_owned(), time(seconds))).into()
}

fn account_parts(report: &Report) -> Vec<(String, Amount)> {
    report.account.parts.iter().map(|part| (part.key.to_owned(), time(part.seconds))).collect()
}

fn is_measured(report: &Report, title: &str) -> bool {
    report.layers.iter().all(|it| it.layer.title() != title || known::is_measured(report, it))
}

fn layers(report: &Report) -> Vec<(String, Amount)> {
    let layers = report.layers.iter().map(|layer| {
        let bytes = layer.totals.bytes_read.saturating_add(layer.totals.bytes_written);
        let amount = Amount { seconds: layer.seconds.mean, calls: layer.totals.calls, bytes };
        (layer.layer.title().to_owned(), amount)
    });
    layers.collect()
}

/// A rank's time outside all traced calls, if the report can tell it.
fn outside(report: &Report) -> Option<Amount> {
    let mean = |layer| report.layer(layer).map_or(0.0, |layer| layer.seconds.mean);
    // These libraries communicate inside their own calls, and that time would be taken off twice.
    let overlaps = mean(Layer::Mpi) > 0.0 && mean(Layer::Hdf5) + mean(Layer::Pnetcdf) > 0.0;
    // Processes that are not ranks come and go, so the run's length is not theirs.
    let uneven = report.job.ranks == 0 && report.ranks.len() > 1;
    let partial = !report.job.filters.is_empty() || report.job.counters_only || uneven;
    let io = per_rank(report, report.ranks.iter().map(|rank| rank.work.io_seconds).sum());
    (!overlaps && !partial).then(|| time((report.job.seconds - io - mean(Layer::Mpi)).max(0.0)))
}

fn calls(report: &Report) -> Vec<(String, Amount)> {
    let timed = report.calls.iter().filter(|call| known::seconds(report, call).is_some());
    let amounts = timed.map(|call| {
        let seconds = per_rank(report, call.seconds);
        (call.name.clone(), Amount { seconds, calls: call.count, bytes: call.bytes })
    });
    amounts.collect()
}

fn parts(report: &Report) -> Vec<(String, Amount)> {
    let parts = report.collectives.split.parts();
    parts.map(|(part, seconds)| (part.key().to_owned(), time(per_rank(report, seconds)))).into()
}

fn regions(report: &Report) -> Vec<(String, Amount)> {
    let mut path: Vec<&str> = Vec::new();
    let amounts = report.regions.iter().map(|region| {
        path.truncate(region.depth as usize);
        path.push(&region.name);
        let thread = region.thread.map(|thread| format!(" (thread {thread})"));
        let amount = Amount { seconds: region.seconds.mean, calls: region.count, bytes: 0 };
        (path.join("/") + &thread.unwrap_or_default(), amount)
    });
    amounts.collect()
}

/// Findings of one rule are paired in order of cost, since file names often differ between runs.
fn findings<'a>(before: &'a Report, after: &'a Report) -> Vec<FindingChange<'a>> {
    let by_rule = |report: &'a Report| {
        report.findings.iter().map(|finding| (finding.rule.to_owned(), finding)).collect()
    };
    let changes =
        pair(by_rule(before), by_rule(after)).into_iter().filter_map(|(_, before, after)| {
            Some(FindingChange { finding: after.or(before)?, before, after })
        });
    changes.most_first(|it| it.seconds().abs())
}
