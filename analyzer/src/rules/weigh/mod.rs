//! Weighs the rules' cures by replaying the run with each, and ranks what they gain.
//!
//! The best cure is applied, and the others are weighed again on what is left, so no second is
//! counted twice. Causes go before symptoms, and what no rule explains goes last.

mod cure;
mod finding;
mod saving;

use rayon::prelude::*;

pub use self::cure::{Cure, Depth, Pool};
pub use self::finding::{Advice, Story};
pub use self::saving::Saving;
use super::support::price::Price;
use super::support::share;
use super::{ALL, Case, Rule};
use crate::analysis::timeline::Doing;
use crate::analysis::window;
use crate::report::{Finding, Severity};

/// Shares of the run.
const HIGH: f64 = 0.2;
const MEDIUM: f64 = 0.05;
const LISTED: f64 = 0.005;
/// A busy machine can stall a process for nearly this many seconds. So a smaller loss is no alarm,
/// and is not listed at all if it rests on comparing times and not on counting.
pub(crate) const NOISE: f64 = 0.1;
const NEVER_LISTED: f64 = 0.002;
/// Files that bring less than this share of a finding's gain are not named. Telling takes a replay
/// for each kind of file, so only so many are tried.
const HIDDEN: f64 = 0.05;
const MOST_TRIED: usize = 3;

pub struct Diagnosis {
    /// Most seconds first.
    pub findings: Vec<Finding>,
    /// The seconds of I/O that were cured by rules whose gain was too small to list.
    pub unlisted: f64,
    /// For each activity, the share of its time that is left once all is cured.
    pub left: Vec<f32>,
    /// Likewise the share of its bytes that still have to move.
    pub bytes_left: Vec<f32>,
}

fn factors(case: &Case, prices: &[Price]) -> Vec<f32> {
    let mut factors = Vec::from_iter(prices.iter().map(|price| price.iter().sum::<f32>()));
    case.timeline().follow_peers(&mut factors);
    factors
}

fn length(case: &Case, prices: &[Price]) -> f64 {
    case.timeline().replay(&factors(case, prices)).length() / 1e9
}

pub fn diagnose(case: &Case) -> Diagnosis {
    let mut prices = case.prices().to_vec();
    let mut seconds = length(case, &prices);
    // A log's slowest ranks may add up to more than the run.
    let scale = (case.run.duration as f64 / 1e9 / seconds).min(1.0);
    let run = window(case.run).length() as f64 / 1e9;
    let worth_listing = NEVER_LISTED.max(NOISE.min(LISTED * run));

    let cures = ALL.par_iter().map(|rule| (rule, (rule.cure)(case)));
    let mut cures: Vec<(&Rule, Cure)> = cures.filter(|(_, cure)| !cure.is_empty()).collect();
    let (mut findings, mut bytes_left) = (Vec::new(), vec![1.0; prices.len()]);
    let mut unlisted = 0.0;
    while let Some(depth) = cures.iter().map(|(_, cure)| cure.depth).min() {
        let weigh = |(at, (_, cure)): (usize, &(&Rule, Cure))| {
            let saving = Saving::of(case, cure, &prices);
            // What cannot be listed even if it all lies on the critical path needs no replay.
            let after = (saving.on_all_ranks >= worth_listing)
                .then(|| length(case, &cure.applied(&prices)));
            (at, after, saving)
        };
        let weighed = cures.par_iter().enumerate().filter(|(_, it)| it.1.depth == depth).map(weigh);
        let (mut weighed, slight): (Vec<_>, Vec<_>) = weighed.partition(|it| it.1.is_some());
        // Of two causes that hide each other on different ranks, the larger goes first.
        weighed.sort_by(|a, b| {
            a.1.unwrap_or(0.0)
                .total_cmp(&b.1.unwrap_or(0.0))
                .then(b.2.on_all_ranks.total_cmp(&a.2.on_all_ranks))
        });
        let mut done = Vec::from_iter(slight.iter().map(|it| it.0));
        if let Some((at, Some(after), mut saving)) = weighed.into_iter().next() {
            let (rule, cure) = &cures[at];
            saving.seconds = (seconds - after) * scale;
            if saving.seconds >= if saving.is_counted { worth_listing } else { NOISE } {
                let saving = without_hidden(case, cure, &prices, saving, after);
                let severity = severity(saving.seconds, run);
                let told =
                    (rule.tell)(case, &saving).map(|story| story.into_finding(case, &saving));
                findings.extend(told.map(|told| Finding { rule: rule.name, severity, ..told }));
            } else {
                unlisted +=
                    saving.seconds * share(saving.only(Doing::is_io).nanos(), saving.nanos());
            }
            (prices, seconds) = (cure.applied(&prices), after);
            for (&at, keep) in cure.keeps.iter().filter(|_| cure.is_counted) {
                bytes_left[at] *= keep[Pool::Plain as usize];
            }
            done.push(at);
        }
        let mut places = 0..;
        cures.retain(|_| places.next().is_some_and(|at| !done.contains(&at)));
    }
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Diagnosis { findings, unlisted, left: factors(case, &prices), bytes_left }
}

/// Leaves out the files whose I/O hides in another rank's slack: the run is as short without their cure.
fn without_hidden<'a>(
    case: &Case<'a>,
    cure: &Cure,
    prices: &[Price],
    mut saving: Saving<'a>,
    after: f64,
) -> Saving<'a> {
    let mut families = Vec::from_iter(saving.by(|it| case.family_of(it)));
    families.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut cured = cure.applied(prices);
    for &(family, _) in families.iter().take(if families.len() > 1 { MOST_TRIED } else { 0 }) {
        let mut tried = cured.clone();
        let places = cure.keeps.keys().copied();
        places
            .filter(|&at| case.family_of(&case.timeline().activities[at]) == family)
            .for_each(|at| tried[at] = prices[at]);
        if length(case, &tried) - after < HIDDEN * saving.seconds {
            cured = tried;
            saving.saved.retain(|it| case.family_of(it.0) != family);
        }
    }
    saving
}

fn severity(seconds: f64, run: f64) -> Severity {
    match seconds / run {
        _ if seconds < NOISE => Severity::Low,
        HIGH.. => Severity::High,
        MEDIUM.. => Severity::Medium,
        _ => Severity::Low,
    }
}
