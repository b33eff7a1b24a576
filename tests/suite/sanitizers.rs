//! Programs that are built with a sanitizer end as they do untraced, and are traced whole.

use std::path::PathBuf;

use iotrace_tests::{Finished, Program, Sandbox};

/// The exit status, the output, and the kind of each report.
fn outcome(finished: &Finished) -> (Option<i32>, &str, Vec<&str>) {
    let summaries = finished.stderr.lines().filter_map(|line| line.strip_prefix("SUMMARY: "));
    let kinds = summaries.filter_map(|summary| summary.split(" /").next()?.split(" (").next());
    (finished.status.code(), &finished.stdout, kinds.collect())
}

fn built(flags: &str) -> PathBuf {
    Program::new("programs/sanitized/job.c").flags(flags.split(' ')).build()
}

/// A sound run, and one with each of the `faults` that this build must report.
fn check(flags: &str, faults: &[&str]) {
    let program = built(flags);
    for fault in ["none"].iter().chain(faults) {
        let plain = Sandbox::new().job(&program).arg(fault).untraced().run();
        assert_eq!(plain.status.success(), *fault == "none", "{plain}");
        let sandbox = Sandbox::new();
        let traced = sandbox.job(&program).arg(fault).run();
        assert_eq!(outcome(&traced), outcome(&plain), "{traced}");
        assert_eq!(traced.stderr.is_empty(), plain.stderr.is_empty(), "{traced}");
        assert_eq!(sandbox.report().count("3-49.dat", "posix", "writes"), 40);
    }
}

#[test]
fn thread() {
    check("-fsanitize=thread", &["race"]);
}

#[test]
fn a_race_in_a_file_call_is_suppressed_by_the_name_of_its_caller() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("known"), "race:^race$\n").unwrap();
    let job = sandbox.job(built("-fsanitize=thread")).arg("race");
    assert_eq!(job.env("TSAN_OPTIONS", "suppressions=known").succeed().stderr, "");
}

#[test]
fn thread_linked_in() {
    check("-fsanitize=thread -static-libtsan", &["race"]);
}

#[test]
fn address_with_options_of_its_own() {
    check("-fsanitize=address -DOWN_OPTIONS", &["overflow", "leak"]);
}

#[test]
fn address_linked_in() {
    check("-fsanitize=address -static-libasan", &["overflow", "leak"]);
}

#[test]
fn leak_and_undefined() {
    check("-fsanitize=leak,undefined -fno-sanitize-recover=all", &["leak", "undefined"]);
}
