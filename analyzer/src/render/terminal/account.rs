//! The account as one bar, with its legend.

use anstyle::Style;

use super::page::{BOLD, CYAN, DIM, PLAIN, Page, YELLOW};
use crate::render::{facts, tables};
use crate::report::{Group, Report};
use crate::text::{percent, seconds};

/// At this width a character is one per cent of the run.
const WIDEST: usize = 100;

pub const OPERATIONS: &str = "the program's own calls for I/O, on that path";

fn mark(page: &Page, group: Group) -> (Style, &'static str) {
    let (style, unicode, ascii) = match group {
        Group::Io => (CYAN, "█", "#"),
        Group::Computing => (PLAIN, "░", "="),
        Group::Communication => (PLAIN, "▒", "~"),
        Group::Tracer => (YELLOW, "+", "+"),
        Group::Unknown => (DIM, "?", "?"),
    };
    (style, if page.options.unicode { unicode } else { ascii })
}

pub fn show(page: &mut Page, report: &Report) {
    let (account, whole) = (&report.account, report.account.seconds());
    let groups = Vec::from_iter(account.groups().into_iter().filter(|(_, time)| *time > 0.0));
    if groups.is_empty() {
        return;
    }
    page.heading("Where the run went", facts::account_basis(report));
    let width = (page.options.width - 2).min(WIDEST) as f64;
    let (mut bar, mut legend) = (vec![(PLAIN, "  ".to_owned())], Vec::new());
    let (mut passed, mut drawn) = (0.0, 0);
    for (group, time) in groups {
        passed += time;
        let (end, (style, mark)) = ((passed / whole * width).round() as usize, mark(page, group));
        bar.push((style, mark.repeat(end - std::mem::replace(&mut drawn, end))));
        let words = format!(" {} {} ({})", group.title(), seconds(time), percent(time / whole));
        let weight = if group == Group::Io { BOLD } else { PLAIN };
        legend.push([(style, mark.to_owned()), (weight, words)]);
    }
    page.line(&bar);
    page.items(&legend);
    if page.options.full {
        page.table(&tables::account(report));
    } else if let Some(parts) = facts::finer_parts(report) {
        page.paragraph(2, PLAIN, &parts);
    }
}
