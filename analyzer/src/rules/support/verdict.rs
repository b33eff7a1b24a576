//! Applies the rules, and ranks what they find.

use super::case::Case;
use super::ledger::Ledger;
use super::loss::Loss;
use crate::analysis::{Span, window};
use crate::model::seconds;
use crate::report::{Finding, Layer, Severity, SourceLine};
use crate::rules::ALL;

/// Shares of the run.
const HIGH: f64 = 0.2;
const MEDIUM: f64 = 0.05;
const LISTED: f64 = 0.005;
/// Seconds that are listed in a run of any length, and that are listed in none.
const ALWAYS_LISTED: f64 = 0.1;
const NEVER_LISTED: f64 = 0.002;

/// What a rule found. The seconds, ranks, file and time of the finding come from `loss`.
#[derive(Default)]
pub struct Draft {
    pub loss: Loss,
    /// Seconds below which the loss may be chance.
    pub floor: f64,
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub layer: Option<Layer>,
    pub dataset: Option<String>,
    pub source: Option<SourceLine>,
}

/// The findings of all rules, most seconds first.
pub fn apply(case: &Case) -> Vec<Finding> {
    let mut ledger = Ledger::new(case);
    let mut drafts = Vec::new();
    let traced = ALL.iter().filter_map(|rule| Some((rule.name, (rule.check)(case, &mut ledger)?)));
    for (rule, draft) in traced.chain(crate::rules::counted::drafts(case)) {
        let lost = draft.loss.seconds(case);
        drafts.extend((lost >= draft.floor).then_some((rule, lost, draft)));
    }
    drafts.sort_by(|a, b| b.1.total_cmp(&a.1));

    let run = window(case.run);
    let (mut findings, mut charged) = (Vec::new(), Vec::new());
    for (rule, lost, mut draft) in drafts {
        let span = draft.loss.span.within(run);
        let lost = lost.min(room(span, &charged)).min(room(run, &charged));
        let share = super::share(lost, seconds(run.length()));
        if lost >= NEVER_LISTED && (share >= LISTED || lost >= ALWAYS_LISTED) {
            charged.push((span, lost));
            draft.advice = case.library_advice(rule, draft.loss.file()).unwrap_or(draft.advice);
            draft.source = draft.source.take().or_else(|| case.source_of(rule, &draft));
            findings.push(Finding {
                rule,
                seconds: lost,
                severity: severity(share),
                ..finding(case, draft, span)
            });
        }
    }
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    findings
}

pub fn severity(share_of_run: f64) -> Severity {
    match share_of_run {
        HIGH.. => Severity::High,
        MEDIUM.. => Severity::Medium,
        _ => Severity::Low,
    }
}

/// The seconds of `span` that are still free. Different ranks can lose the same second to
/// different causes, and the run loses it only once.
fn room(span: Span, charged: &[(Span, f64)]) -> f64 {
    let inside = |&(other, lost): &(Span, f64)| {
        (lost - seconds(other.length() - other.overlap(span))).max(0.0)
    };
    seconds(span.length()) - charged.iter().map(inside).sum::<f64>()
}

fn finding(case: &Case, draft: Draft, span: Span) -> Finding {
    let Draft { loss, summary, evidence, advice, layer, dataset, source, .. } = draft;
    let shows_it = |slow: &crate::analysis::collective::Slow| {
        loss.worst.is_some_and(|worst| worst.0 == slow.key.0) && slow.cost.span.overlap(span) > 0
    };
    Finding {
        ranks: case.ranks(loss.culprits(case)),
        file: loss.file().map(|file| case.path(file)),
        summary,
        evidence,
        advice,
        interval: Some(span.interval()),
        layer,
        close_up: case.analysis.collectives.slowest.iter().position(shows_it),
        dataset,
        source,
        ..Finding::default()
    }
}
