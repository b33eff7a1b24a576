//! Programs that are built with a sanitizer end as they do untraced, and are traced whole.

use iotrace_tests::{Finished, Program, Sandbox};

/// The exit status, the output, and the kind of each report.
fn outcome(finished: &Finished) -> (Option<i32>, &str, Vec<&str>) {
    let summaries = finished.stderr.lines().filter_map(|line| line.strip_prefix("SUMMARY: "));
    let kinds = summaries.filter_map(|summary| summary.split(" /").next()?.split(" (").next());
    (finished.status.code(), &finished.stdout, kinds.collect())
}

/// A sound run, and one with each of the `faults` that this build must report.
fn check(compiler: &str, flags: &str, faults: &[&str]) {
    let program = Program::new("programs/sanitized/job.c").compiler(compiler);
    let program = program.flags(flags.split(' ')).build();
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
    check("gcc", "-fsanitize=thread", &["race"]);
}

#[test]
fn thread_linked_in() {
    check("gcc", "-fsanitize=thread -static-libtsan", &["race"]);
}

#[test]
fn address_with_options_of_its_own() {
    check("gcc", "-fsanitize=address -DOWN_OPTIONS", &["overflow", "leak"]);
}

#[test]
fn address_linked_in() {
    check("gcc", "-fsanitize=address -static-libasan", &["overflow", "leak"]);
}

#[test]
fn leak_and_undefined() {
    check("gcc", "-fsanitize=leak,undefined -fno-sanitize-recover=all", &["leak", "undefined"]);
}
