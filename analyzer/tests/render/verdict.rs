//! What the verdict says, and when it may say "healthy".

use iotrace::internal::{Tone, Verdict};
use iotrace::report::{Account, Finding, Layer, Report, Severity, Transfer};

use crate::sample::{self, MIB};

fn verdict(change: impl FnOnce(&mut Report)) -> Verdict {
    let mut report = sample::healthy();
    change(&mut report);
    Verdict::of(&report)
}

fn finding(rule: &'static str, severity: Severity, seconds: f64) -> Finding {
    Finding { rule, severity, seconds, summary: "It was slow.".into(), ..Finding::default() }
}

const SLOW: Option<Transfer> = Some(Transfer { seconds: 0.5, bytes: 100 * MIB });

#[test]
fn it_gives_the_cost_the_causes_what_is_left_and_the_tracers_part() {
    let Verdict { tone, headline, detail } = verdict(|report| {
        (report.account.io, report.account.computing) = (3.5, 0.39);
        report.findings = vec![
            finding("sync-storm", Severity::High, 2.0),
            finding("unexplained-io", Severity::Medium, 0.6),
            finding("lock-wait", Severity::Medium, 0.3),
            finding("metadata-storm", Severity::Low, 0.06),
            finding("small-read-storm", Severity::Low, 0.04),
        ];
    });
    assert_eq!(tone, Tone::Slow(Severity::High));
    assert_eq!(headline, "I/O cost 3.5 s of this 4 s run (88%). It was slow.");
    let wanted = "About 2 s was lost to sync-storm, 300 ms to lock-wait and 100 ms to 2 lesser \
                  causes. Of the I/O that is left, 500 ms is plain transfer (256 MiB) \
                  and 600 ms is unexplained (unexplained-io). The tracer added 10 ms (<1%).";
    assert_eq!(detail, wanted);
}

#[test]
fn io_that_no_finding_lists_is_still_told() {
    let detail = |unlisted| {
        verdict(|it| (it.account.io, it.account.unlisted) = (0.5 + unlisted, unlisted)).detail
    };
    assert!(detail(0.25).contains(" and 250 ms went to causes too small to tell from noise."));
    assert!(!detail(0.01).contains("too small"));
}

#[test]
fn only_a_small_share_of_io_is_healthy_however_fast_it_is() {
    let fast = verdict(|_| ());
    assert_eq!(
        fast.headline,
        "I/O cost 500 ms of this 4 s run (12%). No costly waste shows. Most of the time in file calls went to restart.h5."
    );
    let small = verdict(|it| {
        (it.job.seconds, it.account.computing, it.account.transfer) = (40.0, 39.39, SLOW);
    });
    assert_eq!([fast.tone, small.tone], [Tone::Neutral, Tone::Healthy]);
}

#[test]
fn a_moment_of_transfer_is_not_called_slow() {
    let brief = verdict(|it| {
        (it.job.seconds, it.account.computing, it.account.io) = (0.2, 0.07, 0.02);
        it.account.transfer = Some(Transfer { seconds: 0.02, bytes: 2 * MIB });
    });
    assert_eq!(brief.tone, Tone::Healthy, "{brief:?}");
}

#[test]
fn without_evidence_it_says_what_is_known_and_not_healthy() {
    type Change = fn(&mut Report);
    let cases: [(Change, &str); 10] = [
        (|it| it.files.clear(), "No file I/O was recorded"),
        (|it| it.files[0].layers = vec![(Layer::Stdio, Default::default())], "No read or write"),
        (|it| it.job.complete = false, "part of the run is missing"),
        (|it| it.job.counters_only = true, "these counters"),
        (|it| it.account.unseen = vec!["the job used mmap".into()], "more: the job used mmap."),
        (
            |it| (it.account.computing, it.account.unknown) = (1.39, 2.0),
            "where 2 s went is unknown",
        ),
        (|it| it.account = Account::default(), "where 4 s went is unknown"),
        (|it| it.account.transfer = SLOW, "100 MiB at 200 MiB/s"),
        (|it| it.account.transfer = None, "I/O cost 500 ms"),
        (|it| (it.account.io, it.account.computing) = (3.5, 0.39), "I/O cost 3.5 s"),
    ];
    for (change, wanted) in cases {
        let Verdict { tone, headline, detail } = verdict(change);
        let said = format!("{headline} {detail}");
        assert_eq!(tone, Tone::Neutral, "{said}");
        assert!(said.contains(wanted) && !said.contains("healthy"), "{said}");
    }
}

#[test]
fn a_loss_says_how_much_of_it_is_io() {
    let detail = |outside_io| {
        let late = Finding { outside_io, ..finding("late-arrival", Severity::High, 2.0) };
        verdict(|it| (it.account.io, it.findings) = (2.5 - outside_io, vec![late])).detail
    };
    assert!(detail(0.0).starts_with("About 2 s was lost to late-arrival. Of the I/O that is left"));
    assert!(detail(1.5).starts_with("About 2 s was lost to late-arrival; 500 ms of that is I/O."));
    assert!(
        detail(2.0).starts_with("Outside I/O, about 2 s was lost to late-arrival. Of the I/O,")
    );
}

#[test]
fn the_parts_of_the_io_make_up_its_cost() {
    let Verdict { detail, .. } = verdict(|it| {
        (it.account.io, it.findings) = (2.0, vec![finding("page-faults", Severity::High, 1.2)]);
    });
    assert!(detail.contains(" and 300 ms has no finding."), "{detail}");
}

#[test]
fn low_findings_that_are_much_of_the_run_are_not_called_cheap() {
    let headline = |run, losses: &[f64]| {
        let findings = losses.iter().map(|&it| finding("sync-storm", Severity::Low, it)).collect();
        verdict(|it| (it.job.seconds, it.findings) = (run, findings)).headline
    };
    assert!(headline(0.6, &[0.09]).contains("The run is too short to rate its losses."));
    assert!(headline(4.0, &[0.15, 0.15]).contains("No single cause is costly."));
    assert!(headline(4.0, &[0.15]).contains("No costly waste shows."));
}
