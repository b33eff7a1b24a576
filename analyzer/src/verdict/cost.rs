//! The verdict's sentences on the account: what I/O cost, its causes, and what is left.

use crate::report::{Account, Finding, Report, Transfer};
use crate::text::{base_name, bytes, percent, plural, rate, seconds};

/// The rule that holds the I/O which is neither explained nor plain transfer.
pub const UNEXPLAINED: &str = "unexplained-io";
/// The rule whose finding is the verdict on a job that has not ended.
pub const HANG: &str = "hang";
/// Further causes are summed.
const NAMED_CAUSES: usize = 3;
/// A part below this share of the I/O, or of a loss, is not told apart from the rest.
const SLIGHT: f64 = 0.1;
/// Figures of three digits that differ by less than this share read as the same.
const ROUNDING: f64 = 0.01;

/// `None` if the report has no account.
pub fn of_io(report: &Report) -> Option<String> {
    let Report { job, account, .. } = report;
    let least = if account.unseen.is_empty() { "" } else { "at least " };
    let (io, share) = (seconds(account.io), percent(account.io / job.seconds));
    // Filters narrow the findings, and not the account.
    let what = if job.filters.is_empty() { "I/O" } else { "All I/O, selected or not," };
    let run = match seconds(job.seconds) {
        time if job.may_be_longer => format!("run of at least {time}"),
        time => format!("{time} run"),
    };
    (account.seconds() > 0.0).then(|| format!("{what} cost {least}{io} of this {run} ({share})."))
}

/// The findings with a known cause that a change would remove.
fn curable(report: &Report) -> impl Iterator<Item = &Finding> + Clone {
    report.findings.iter().filter(|it| ![UNEXPLAINED, HANG].contains(&it.rule))
}

/// Whether next to nothing of a loss is I/O, as with a late rank's computing.
pub fn is_outside_io(finding: &Finding) -> bool {
    finding.outside_io > (1.0 - SLIGHT) * finding.seconds
}

/// The part of the causes' loss that the verdict calls I/O, which is never more than I/O cost.
pub fn lost_in_io(report: &Report) -> f64 {
    let all = total(curable(report));
    let outside: f64 = curable(report).map(|it| it.outside_io).sum();
    let inside = if outside < SLIGHT * all { all } else { all - outside };
    match () {
        () if curable(report).all(is_outside_io) => 0.0,
        () if report.account.seconds() > 0.0 => inside.min(report.account.io),
        () => inside,
    }
}

pub fn causes(report: &Report) -> Option<String> {
    let all = Vec::from_iter(curable(report));
    let (first, others) = all.split_first()?;
    let (named, rest) =
        others.split_at(if all.len() > NAMED_CAUSES { NAMED_CAUSES - 2 } else { others.len() });
    let name = |own: &Finding| {
        let is_repeated = all.iter().filter(|it| it.rule == own.rule).count() > 1;
        let file = own.file.as_deref().filter(|_| is_repeated).map(base_name);
        file.map_or(own.rule.to_owned(), |file| format!("{} ({file})", own.rule))
    };
    let mut clauses = vec![format!("{} was lost to {}", seconds(first.seconds), name(first))];
    clauses.extend(named.iter().map(|it| format!("{} to {}", seconds(it.seconds), name(it))));
    if !rest.is_empty() {
        let count = plural(rest.len() as u64, "lesser cause");
        clauses.push(format!("{} to {count}", seconds(total(rest.iter().copied()))));
    }
    let (losses, whole) = (listed(clauses), total(all));
    Some(match lost_in_io(report) {
        0.0 => format!("Outside I/O, about {losses}."),
        inside if inside < (1.0 - ROUNDING) * whole => {
            format!("About {losses}; {} of that is I/O.", seconds(inside))
        }
        _ => format!("About {losses}."),
    })
}

/// The I/O that no cure would remove. With the causes it makes up what I/O cost, unless
/// a filter hides some of them.
pub fn left(report: &Report) -> Option<String> {
    report.job.filters.is_empty().then_some(())?;
    let Account { io, unlisted, library, own_work, transfer, .. } = report.account;
    let (lost, small) = (lost_in_io(report), super::SMALL_SHARE * report.job.seconds);
    let unexplained = total(report.findings.iter().filter(|it| it.rule == UNEXPLAINED));
    let mut parts = Vec::from_iter(transfer.and_then(|it| {
        // Where cures take most of the time, the rest is an estimate and gives no rate.
        let is_measured = io - library - own_work <= 2.0 * it.seconds;
        let rate = Some(format!(" at {}", rate(bandwidth(it)?))).filter(|_| is_measured);
        let size = bytes(it.bytes) + &rate.unwrap_or_default();
        Some((it.seconds, format!("is plain transfer ({size})")))
    }));
    let others = [
        (library, SLIGHT * io, "is the libraries' own work"),
        (own_work, SLIGHT * io, "is the program's own work on the data"),
        (unexplained, 0.0, "is unexplained (unexplained-io)"),
        (unlisted, (SLIGHT * io).max(small), "went to causes too small to tell from noise"),
    ];
    parts.extend(others.into_iter().filter(|it| it.0 > it.1).map(|it| (it.0, it.2.to_owned())));
    let told = lost + parts.iter().map(|it| it.0).sum::<f64>();
    if told > 0.0 && io - told > SLIGHT * io {
        parts.push((io - told, "has no finding".into()));
    }
    let clauses = Vec::from_iter(parts.iter().map(|it| format!("{} {}", seconds(it.0), it.1)));
    let whole = if lost > 0.0 { "the I/O that is left" } else { "the I/O" };
    (!clauses.is_empty()).then(|| format!("Of {whole}, {}.", listed(clauses)))
}

pub fn unseen(report: &Report) -> Option<String> {
    let reasons = report.account.unseen.clone();
    (!reasons.is_empty()).then(|| format!("I/O may have cost more: {}.", reasons.join("; ")))
}

/// A log does not tell what Darshan added.
pub fn tracer(report: &Report) -> Option<String> {
    let Report { job, account, .. } = report;
    let (time, share) = (seconds(account.tracer), percent(account.tracer / job.seconds));
    let least = if account.is_tracer_measured { "" } else { "at least " };
    (account.tracer > 0.0 && !job.from_log)
        .then(|| format!("The tracer added {least}{time} ({share})."))
}

/// Bytes a second, if any bytes moved.
pub fn bandwidth(transfer: Transfer) -> Option<f64> {
    (transfer.bytes > 0 && transfer.seconds > 0.0).then(|| transfer.bytes as f64 / transfer.seconds)
}

fn total<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> f64 {
    findings.into_iter().map(|finding| finding.seconds).sum()
}

/// `a, b and c`.
pub fn listed(mut clauses: Vec<String>) -> String {
    let last = clauses.pop().unwrap_or_default();
    if clauses.is_empty() { last } else { format!("{} and {last}", clauses.join(", ")) }
}
