//! What must hold of every report. The tests have each of theirs checked.

use crate::report::Report;
use crate::verdict::{HEALTHY_SHARE, SMALL_SHARE, Tone, Verdict, cost};

/// What rounding may add to a time: a share of it, and seconds.
const ROUNDING: (f64, f64) = (0.01, 0.001);

pub fn check_in_tests(report: &Report) {
    if std::env::var_os("IOTRACE_TEST_STRICT").is_some() {
        let broken = broken(report);
        assert!(broken.is_empty(), "the report on {} is unsound: {broken:?}", report.job.source);
    }
}

fn broken(report: &Report) -> Vec<String> {
    let Report { job, account, findings, .. } = report;
    let fits = |part: f64, whole: f64| part <= whole * (1.0 + ROUNDING.0) + ROUNDING.1;
    let is_all = |sum: f64| fits(sum, job.seconds) && fits(job.seconds, sum);
    let (parts, lost) =
        (account.parts.iter().map(|it| it.seconds), findings.iter().map(|it| it.seconds));
    let Verdict { tone, headline, .. } = Verdict::of(report);
    let is_healthy = tone == Tone::Healthy;
    let is_costly = |lost: f64| lost >= SMALL_SHARE * job.seconds;
    let promises = [
        (is_all(account.seconds()) && is_all(parts.sum()), "the account has every second once"),
        (fits(lost.clone().sum(), job.seconds), "no second is lost twice"),
        (!is_healthy || fits(account.io, HEALTHY_SHARE * job.seconds), "healthy means little I/O"),
        (
            !(headline.contains("No costly") && lost.clone().any(is_costly)),
            "no costly finding stands beneath \"No costly\"",
        ),
        (fits(cost::lost_in_io(report), account.io), "no more I/O is lost than I/O cost"),
        (
            findings.iter().all(|it| fits(it.outside_io, it.seconds)),
            "a loss holds its part outside I/O",
        ),
    ];
    // A window of time cuts the spans, and not the calls that began in it.
    let too_long = findings.iter().filter(|_| job.filters.is_empty()).filter_map(|it| {
        let span = it.interval.map_or(0.0, |span| span.seconds());
        (!fits(it.seconds, span))
            .then(|| format!("{}'s {} s lie within {span} s", it.rule, it.seconds))
    });
    promises.into_iter().filter(|it| !it.0).map(|it| it.1.to_owned()).chain(too_long).collect()
}
