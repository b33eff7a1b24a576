//! Findings name a line of the user's code, or say why they cannot.

use std::fs;

use iotrace_tests::{Mpi, Program, Sandbox, under_both_mpis};
use serde_json::Value;

under_both_mpis!(a_finding_names_the_line_past_mpi);

fn storm() -> Program {
    Program::new("programs/source/storm.cpp")
}

fn source(sandbox: &Sandbox) -> Value {
    let report = sandbox.report();
    let storm = report.finding("small-write-storm");
    storm.unwrap_or_else(|| panic!("{:#}", report["findings"]))["source"].clone()
}

fn a_finding_names_the_line_past_mpi(mpi: Mpi) {
    let program = Program::new("workloads/planted.c").mpi(mpi);
    let (built, sandbox) = (program.build(), Sandbox::alone());
    sandbox.mpirun(mpi, 2, built).args(["storm", "a.dat"]).succeed();
    program.expect_line(&source(&sandbox), "MPI_File_write_at(");
}

#[test]
fn the_line_is_past_the_runtime_and_inside_an_inlined_function() {
    for program in [storm(), storm().flags(["-static-libstdc++", "-no-pie"])] {
        let (built, sandbox) = (program.build(), Sandbox::new());
        sandbox.job(built).succeed();
        let source = source(&sandbox);
        program.expect_line(&source, "the write");
        assert!(source["function"].as_str().unwrap().starts_with("log_step"), "{source}");
    }
}

#[test]
fn the_line_of_calls_on_many_files_comes_from_all_of_them() {
    let program = Program::new("programs/source/many_files.c");
    let (built, sandbox) = (program.build(), Sandbox::alone());
    sandbox.job(built).succeed();
    let report = sandbox.report();
    let storm = report.finding("metadata-storm");
    let storm = storm.unwrap_or_else(|| panic!("{:#}", report["findings"]));
    program.expect_line(&storm["source"], "the creation");
}

#[test]
fn the_line_is_the_one_with_most_time_not_the_one_after_each_pause() {
    let program = Program::new("programs/source/weights.c");
    let (built, sandbox) = (program.build(), Sandbox::alone());
    sandbox.job(built).succeed();
    program.expect_line(&source(&sandbox), "the many");
}

#[test]
fn a_stripped_binary_names_only_the_functions_that_it_exports() {
    for (flag, function) in [("-rdynamic", "main".into()), ("-O2", Value::Null)] {
        let (built, sandbox) = (storm().flags(["-s", flag]).build(), Sandbox::new());
        sandbox.job(built).succeed();
        assert_eq!(source(&sandbox)["function"], function);
    }
}

#[test]
fn a_binary_that_cannot_tell_gives_module_offset_and_reason() {
    let (built, other) = (storm().build(), storm().flags(["-O1"]).build());
    let sandbox = Sandbox::new();
    let copy = sandbox.path("app");
    let expect = |reason: &str| {
        let source = source(&sandbox);
        assert!(source["unresolved_because"].as_str().unwrap().contains(reason), "{source}");
        assert!(source["line"].is_null() && source["offset"].as_u64().unwrap() > 0, "{source}");
        assert_eq!(source["module"].as_str(), copy.to_str());
    };
    let tool = |words: &str| {
        let mut words = words.split(' ');
        sandbox.job(words.next().unwrap()).untraced().args(words).succeed();
    };
    sandbox.job("cp").untraced().args([&built, &copy]).succeed();
    sandbox.job(&copy).succeed();
    tool("objcopy --only-keep-debug app aside.debug");
    tool("strip --strip-debug app");
    expect("without -g");
    tool("strip app");
    expect("stripped");
    fs::copy(other, &copy).unwrap();
    expect("rebuilt");
    fs::remove_file(&copy).unwrap();
    expect("missing");
    fs::rename(sandbox.path("aside.debug"), sandbox.path("app.debug")).unwrap();
    storm().expect_line(&source(&sandbox), "the write");
}

#[test]
fn without_a_build_id_the_binary_must_be_untouched() {
    let (built, sandbox) = (storm().flags(["-Wl,--build-id=none"]).build(), Sandbox::new());
    sandbox.job("cp").untraced().arg(built).arg("app").succeed();
    sandbox.job(sandbox.path("app")).succeed();
    storm().expect_line(&source(&sandbox), "the write");
    sandbox.job("touch").untraced().args(["-d", "2001-01-01", "app"]).succeed();
    assert!(source(&sandbox)["unresolved_because"].as_str().unwrap().contains("has changed"));
}
