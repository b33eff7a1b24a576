//! The first screen: the verdict, the findings and the warnings.

use anstyle::Style;

use super::page::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use crate::render::facts;
use crate::report::{Finding, Report, Severity};
use crate::text::plural;
use crate::verdict::{self, Tone, Verdict};

/// How much is said of a finding. Each holds those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Title,
    Summary,
    Advice,
    /// Its place, and at most this many facts.
    Evidence(usize),
    All,
}

fn style(severity: Severity) -> Style {
    match severity {
        Severity::High => RED,
        Severity::Medium => YELLOW,
        Severity::Low => DIM,
    }
}

pub fn tone_style(tone: Tone) -> Style {
    match tone {
        Tone::Slow(severity) => style(severity),
        Tone::Unfinished => RED,
        Tone::Healthy => GREEN,
        Tone::Neutral => BOLD,
    }
}

pub fn verdict(page: &mut Page, report: &Report) {
    let Verdict { tone, headline, detail } = Verdict::of(report);
    page.blank();
    let lead = (tone_style(tone), "Verdict: ");
    if matches!(tone, Tone::Slow(_)) {
        // The headline ends with the first finding's summary, which comes next.
        let words = verdict::sentences([verdict::cost::of_io(report), Some(detail)]);
        return page.hanging(lead, (BOLD, &words));
    }
    page.hanging(lead, (BOLD, &headline));
    page.paragraph("Verdict: ".len(), PLAIN, &detail);
}

/// `depths` are for the first finding, for further alarms, and for further low ones.
pub fn list(page: &mut Page, report: &Report, depths: [Depth; 3], most: usize) {
    let mut previous = Depth::All;
    for (index, finding) in report.findings.iter().enumerate().take(most) {
        let depth = match (index, finding.severity) {
            (0, _) => depths[0],
            (_, Severity::Low) => depths[2],
            _ => depths[1],
        };
        let lead = format!("{}. {} ", index + 1, finding.severity.name().to_uppercase());
        let title = format!("{}: {}", finding.rule, facts::cost(report, finding));
        if std::mem::replace(&mut previous, depth) > Depth::Summary {
            page.blank();
        }
        page.hanging((style(finding.severity), &lead), (BOLD, &title));
        details(page, report, finding, depth);
    }
    more(page, report.findings.len().saturating_sub(most), "more finding");
}

fn details(page: &mut Page, report: &Report, finding: &Finding, depth: Depth) {
    if depth >= Depth::Summary && finding.rule != verdict::cost::HANG {
        page.paragraph(3, PLAIN, &finding.summary);
    }
    let (evidence, mut facts) = match depth {
        Depth::Title | Depth::Summary => return,
        Depth::Advice => (0, Vec::new()),
        Depth::Evidence(most) => {
            // A bare address, as in every Python program, tells the reader nothing.
            let is_named =
                finding.source.iter().any(|it| it.function.is_some() || it.line.is_some());
            let mut facts = facts::finding(report, finding);
            facts.retain(|(label, _)| is_named || *label != facts::SOURCE);
            (most, facts)
        }
        Depth::All => {
            (usize::MAX, [facts::finding(report, finding), facts::callers(finding)].concat())
        }
    };
    // The advice comes first, so that it is on the first screen however long the evidence is.
    if !finding.advice.is_empty() {
        facts.insert(0, ("Try", finding.advice.clone()));
    }
    page.facts(3, &facts);
    for fact in finding.evidence.iter().take(evidence) {
        page.hanging((DIM, "   - "), (PLAIN, fact));
    }
}

pub fn warnings(page: &mut Page, report: &Report, most: usize) {
    let warnings = verdict::warnings(report);
    page.blank();
    for warning in warnings.iter().take(most) {
        page.hanging((YELLOW, "Warning: "), (PLAIN, warning));
    }
    more(page, warnings.len().saturating_sub(most), "more warning");
}

fn more(page: &mut Page, count: usize, what: &str) {
    if count > 0 {
        page.paragraph(0, DIM, &format!("--full shows {}.", plural(count as u64, what)));
    }
}
