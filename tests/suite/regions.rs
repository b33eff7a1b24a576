//! Regions from the header, the Fortran module and Caliper's functions.

use std::path::PathBuf;

use iotrace_tests::{Program, Report, Sandbox, product};
use serde_json::Value;

fn with_header(source: &str) -> Program {
    Program::new(source)
        .flags([format!("-I{}", product::root().join("interpose/include").display())])
}

fn phases() -> PathBuf {
    let caliper = Program::new("programs/regions/caliper.c").shared().build();
    let flags = ["-fopenmp", "-no-pie", "-fno-pie", "-Wall", "-Wpedantic", "-Werror"];
    with_header("programs/regions/phases.c")
        .flags(flags)
        .flags([caliper.display().to_string()])
        .build()
}

/// Each region as `depth name count`, for one thread or with null for all.
fn tree(report: &Report, thread: Value) -> Vec<String> {
    let regions = report["regions"].as_array().unwrap().iter();
    let row =
        |it: &Value| format!("{} {} {}", it["depth"], it["name"].as_str().unwrap(), it["count"]);
    regions.filter(|region| region["thread"] == thread).map(row).collect()
}

fn mean(report: &Report, name: &str, time: &str) -> f64 {
    let region = report["regions"].as_array().unwrap().iter().find(|it| it["name"] == name);
    region.unwrap()[time]["mean"].as_f64().unwrap()
}

#[test]
fn an_exported_call_names_its_regions() {
    let sandbox = Sandbox::new();
    sandbox.job(phases()).arg("2").succeed();
    let table =
        sandbox.iotrace(["export", "--format", "csv", "--file", "out.dat"]).succeed().stdout;
    let at = table.split([',', '\n']).position(|name| name == "region").unwrap();
    let regions = Vec::from_iter(table.lines().filter_map(|line| line.split(',').nth(at)));
    assert_eq!(regions, [&["region", ""][..], &["main/output"; 6]].concat());
}

#[test]
fn regions_form_a_tree_and_threads_are_kept_apart() {
    let (built, sandbox) = (phases(), Sandbox::new());
    let plain = sandbox.job(&built).untraced().arg("10").succeed();
    assert_eq!(sandbox.job(&built).arg("10").succeed().stdout, plain.stdout);
    assert!(plain.stdout.starts_with("begin solve\nend solve\n"), "{plain}");
    let report = sandbox.report();
    let main = ["0 main 1", "1 solve 3", "1 output 3", "2 left open 3"];
    assert_eq!(tree(&report, Value::Null), [&main[..], &["0 worker 1"]].concat());
    assert_eq!(tree(&report, 0.into()), main);
    assert_eq!(tree(&report, 1.into()), ["0 worker 1"]);
    // Three stays of 20 ms, by a clock whose rate is measured over this short run.
    assert!(mean(&report, "solve", "seconds") > 0.055);
    assert!(mean(&report, "main", "seconds") > mean(&report, "solve", "seconds"));
    assert!(
        sandbox
            .iotrace(["analyze", "--threads", "trace.bin"])
            .succeed()
            .stdout
            .contains("Regions by thread")
    );
}

#[test]
fn io_time_in_a_region_is_exact_when_detail_is_folded() {
    let (built, sandbox) = (phases(), Sandbox::new());
    sandbox.job(built).arg("30000").env("IOTRACE_BUDGET", "16k").succeed();
    let report = sandbox.report();
    let written = report.file("out.dat")["posix"]["write_seconds"].as_f64().unwrap();
    let inside = mean(&report, "output", "io_seconds");
    assert!((inside / written - 1.0).abs() < 0.01, "{inside} s of {written} s");
    assert_eq!(mean(&report, "left open", "io_seconds"), 0.0);
}

#[test]
fn a_region_that_a_kill_cut_short_still_holds_its_children() {
    let (built, sandbox) = (phases(), Sandbox::new());
    assert!(!sandbox.job(built).args(["10", "kill"]).run().status.success());
    let report = sandbox.report();
    assert_eq!(tree(&report, Value::Null)[..2], ["0 main 0", "1 solve 3"]);
    assert!(mean(&report, "main", "seconds") >= mean(&report, "solve", "seconds"));
}

#[test]
fn the_fortran_module_works_with_and_without_the_library() {
    let (built, sandbox) = (with_header("programs/regions/phases.f90").build(), Sandbox::new());
    sandbox.job(&built).untraced().succeed();
    sandbox.job(&built).succeed();
    let report = sandbox.report();
    assert_eq!(tree(&report, Value::Null), ["0 step 1", "1 dump 1"]);
    assert!(mean(&report, "dump", "io_seconds") > 0.0);
}
