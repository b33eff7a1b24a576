//! Small models of real programs, each with a known cause and a cured twin.

use std::time::Duration;

use iotrace_tests::{Job, Program, Sandbox, product};

/// The estimates are left to `scripts/accuracy.sh`, since their truth is a timing.
#[test]
fn each_case_gets_its_cause_and_advice_that_fits() {
    let (folder, sandbox) = (product::root().join("tests/causes"), Sandbox::alone());
    let runner = sandbox.job(folder.join("run.py")).untraced().time_limit(Duration::from_secs(900));
    let finished = runner.args(["--runs", "0", "--cli"]).arg(product::iotrace()).succeed();
    assert!(finished.stdout.contains("21 of 21 right"), "{finished}");
}

/// The summary and the advice of one rule's finding on a job.
fn told(rule: &str, job: impl Fn(&Sandbox) -> Job) -> String {
    let sandbox = Sandbox::alone();
    job(&sandbox).succeed();
    let report = sandbox.report();
    let found = report.finding(rule).unwrap_or_else(|| panic!("{:#}", report["findings"]));
    format!("{} {}", found["summary"], found["advice"])
}

#[test]
fn netcdf_s_ways_of_writing_bytes_again_are_told_apart() {
    let program = Program::new("programs/causes/netcdf_passes.c").flags(["-lnetcdf"]).build();
    for (way, words) in
        [("fill", "NC_NOFILL"), ("header", "nc__enddef"), ("columns", "last dimension")]
    {
        let told = told("rewritten-data", |sandbox| sandbox.job(&program).arg(way));
        assert!(told.contains(words), "{way}: {told}");
    }
}

#[test]
fn sampled_text_is_put_on_the_file_that_its_code_writes() {
    let program = Program::new("programs/causes/dump.c").build();
    let told =
        told("text-formatting", |sandbox| sandbox.job(&program).env("IOTRACE_SAMPLING", "on"));
    assert!(told.contains("formatted text for atoms.txt, in "), "{told}");
}

#[test]
fn python_s_ways_of_saving_at_each_step_get_their_causes() {
    let script = product::root().join("tests/programs/causes/steps.py");
    for (way, rule, words) in [
        ("anew", "rewritten-data", "80 MiB for 8 MiB of different bytes"),
        ("load", "repeated-reads", "160 MiB for 8 MiB of different bytes"),
        ("reopen", "metadata-storm", "Open it once"),
        ("reopen", "rewritten-data", "as each close writes a whole buffer out"),
        ("index", "rewritten-data", "Keep it in a variable"),
        ("chunks", "rewritten-data", "32 MiB of chunks"),
    ] {
        let told =
            told(rule, |sandbox| sandbox.job(product::python_tool("python")).arg(&script).arg(way));
        assert!(told.contains(words), "{way}: {told}");
    }
}

#[test]
fn a_cpp_stream_that_is_flushed_at_each_line_is_told_so() {
    let program = Program::new("programs/causes/endl.cpp").build();
    let told = told("small-write-storm", |sandbox| sandbox.job(&program));
    assert!(told.contains("in place of std::endl"), "{told}");
}

#[test]
fn sqlite_s_journal_is_cured_by_transactions_and_not_by_fewer_files() {
    const ROWS: &str = "import sqlite3\nit = sqlite3.connect('a.db', isolation_level=None)\n\
                        it.executescript('pragma synchronous = off; create table t(a)')\n\
                        for n in range(10000): it.execute('insert into t values(?)', [n])";
    let told = told("metadata-storm", |sandbox| sandbox.job("python3").args(["-c", ROWS]));
    assert!(told.contains("a.db-journal") && told.contains("Put many rows into one"), "{told}");
}
