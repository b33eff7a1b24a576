//! A comparison of two runs as text.

use super::page::{BOLD, CYAN, PLAIN, Page, YELLOW};
use super::{Options, findings};
use crate::render::diff::{Diff, tables};
use crate::render::facts::member;
use crate::report::Finding;
use crate::text::seconds;

pub fn render_diff(diff: &Diff, options: Options) -> String {
    let mut page = Page::new(options);
    page.paragraph(0, findings::tone_style(diff.tone()), &diff.headline());
    page.paragraph(0, PLAIN, &diff.detail());
    page.blank();
    super::job(&mut page, "Before: ", diff.before);
    super::job(&mut page, "After:  ", diff.after);
    page.blank();
    for warning in diff.warnings() {
        page.hanging((YELLOW, "Warning: "), (PLAIN, &warning));
    }
    differences(&mut page, diff, options.top);
    page.section(&tables::account(diff), "along the critical path");
    changed_findings(&mut page, diff);
    for table in tables::changes(diff, options.top) {
        page.section(&table, &format!("mean time per {}", member(diff.after)));
    }
    page.finish()
}

fn changed_findings(page: &mut Page, diff: &Diff) {
    if !diff.findings.is_empty() {
        page.heading("Findings", "");
    }
    let cost = |it: &Finding| format!("{} ({})", seconds(it.seconds), it.severity.name());
    for change in &diff.findings {
        let costs: Vec<_> = [change.before, change.after].into_iter().flatten().map(cost).collect();
        let is_clear = diff.is_beyond_noise(change) || !diff.unlike().is_empty();
        let doubt = if is_clear { "" } else { ", no proven change" };
        let title = format!("{}: {}{doubt}", change.finding.rule, costs.join(" -> "));
        page.hanging((CYAN, &format!("  {:7}", change.state())), (BOLD, &title));
        page.paragraph(9, PLAIN, &change.finding.summary);
    }
}

fn differences(page: &mut Page, diff: &Diff, top: usize) {
    page.heading("What differs", "");
    if diff.differences.is_empty() {
        page.paragraph(2, PLAIN, "No recorded hint, setting, layout or argument.");
    }
    let most = top.saturating_mul(2);
    for difference in diff.differences.iter().take(most) {
        let [before, after] = [&difference.before, &difference.after].map(tables::value);
        let change = format!("{}: {before} -> {after}", difference.name);
        page.hanging((CYAN, &format!("  {:16}", difference.kind)), (PLAIN, &change));
    }
    page.omitted(diff.differences.len().saturating_sub(most), "more");
}
