//! The seconds that tables give to functions, to MPI's own work and to repeated runs.

use iotrace_tests::recorded::{report, trace};
use iotrace_tests::{Mpi, Report, Sandbox, under_both_mpis};
use serde_json::{Value, json};

use super::under;
use crate::jobs::{column, survey};
use crate::sampling::seconds;

under_both_mpis!(a_late_rank_computes_while_the_other_polls);

/// A sample stands for up to 80 ms here.
#[track_caller]
fn expect_about(report: &Report, wanted: &[(&str, &str)], expected: f64) {
    let found = seconds(report, wanted);
    let is_near = found > 0.7 * expected - 0.03 && found < 1.4 * expected + 0.08;
    assert!(is_near, "{found} s in {wanted:?}, not {expected}: {:#}", report["functions"]);
}

fn a_late_rank_computes_while_the_other_polls(mpi: Mpi) {
    let report = report(&under(mpi, "samples-ranks"));
    expect_about(&report, &[("function", "solve_chemistry"), ("work", "program")], 0.3);
    assert!(seconds(&report, &[("work", "mpi"), ("entry", "MPI_Barrier")]) > 0.0);
}

#[test]
fn a_stretch_that_outlasts_a_ring_is_covered_whole() {
    let report = report("samples-stretch");
    expect_about(&report, &[("function", "advect")], 0.6);
    expect_about(&report, &[("function", "solve_chemistry")], 0.6);
    let running = report["ranks"][0]["cpu_seconds"].as_f64().unwrap();
    assert!((running - 1.2).abs() < 0.03, "{running} s");
    expect_about(&report, &[], 1.2);
}

#[test]
fn text_and_compression_are_told_from_the_program_s_own_work() {
    for report in ["samples-stripped", "samples-static"].map(report) {
        expect_about(&report, &[("work", "text"), ("entry", "snprintf")], 0.3);
        expect_about(&report, &[("work", "text"), ("entry", "strtod")], 0.3);
        let zlib = [("work", "compression"), ("library", "zlib"), ("function", "deflate")];
        expect_about(&report, &zlib, 0.3);
        expect_about(&report, &[("work", "program"), ("function", "inflate_basis")], 0.3);
    }
}

#[test]
fn only_fortran_s_formatted_transfers_are_text() {
    let [formatted, plain] = ["samples-fortran", "samples-fortran.cured"].map(report);
    let text = seconds(&formatted, &[("work", "text"), ("library", "libgfortran")]);
    assert!(text > seconds(&formatted, &[("work", "library")]), "{:#}", formatted["functions"]);
    assert!(seconds(&plain, &[("work", "library"), ("library", "libgfortran")]) > 0.0);
}

#[test]
fn compression_is_traced_back_through_large_frames() {
    let report = report("samples-netcdf");
    let all = seconds(&report, &[("work", "compression")]);
    let named = seconds(&report, &[("work", "compression"), ("entry", "nc_put_vara_float")]);
    assert!(named > 0.8 * all, "{:#}", report["functions"]);
}

#[test]
fn children_and_threads_have_samples_of_their_own() {
    let [family, thread] = ["samples-family", "samples-thread"].map(report);
    expect_about(&family, &[("function", "advect")], 0.4);
    expect_about(&family, &[("function", "solve_chemistry")], 0.2);
    expect_about(&thread, &[("function", "solve_chemistry")], 0.4);
}

#[test]
fn a_shared_core_is_waited_for_as_long_as_it_is_used() {
    let process = &report("samples-crowded")["ranks"][0];
    let [running, delayed] =
        ["cpu_seconds", "run_queue_seconds"].map(|name| process[name].as_f64().unwrap());
    assert!(delayed > 0.2 && (0.29..0.4).contains(&running), "{process:#}");
}

#[test]
fn samples_split_ompio_s_work_over_many_short_files() {
    let inside = &report("ompio-series")["collectives"]["inside"];
    let (shares, words) = (&inside["sample_shares"], inside["sentence"].as_str().unwrap());
    assert!(shares["own_code"].as_f64() > Some(0.1), "{inside}");
    let sum: f64 = shares.as_object().unwrap().values().map(|it| it.as_f64().unwrap()).sum();
    assert!((0.8..1.001).contains(&sum), "{inside}");
    let function = inside["function"].as_str().unwrap();
    assert!(["ompi_", "opal_", "mca_"].iter().any(|it| function.starts_with(it)), "{inside}");
    assert!(words.contains(" files in ") && words.contains("OMPIO spent"), "{words}");
}

#[test]
fn jobs_names_the_run_that_stands_out_and_what_differs_in_it() {
    let found = survey(&Sandbox::new(), &[&trace("four-runs")]);
    let mut times =
        Vec::from_iter(column(&found["jobs"], "seconds").iter().flat_map(Value::as_f64));
    times.sort_by(f64::total_cmp);
    let repeat = &found["repeats"][0];
    let median = repeat["median_seconds"].as_f64().unwrap();
    assert!((median - (times[1] + times[2]) / 2.0).abs() < 1e-6, "{repeat}");
    assert_eq!((&repeat["runs"], &repeat["outlier"]["run"]), (&json!(4), &json!(2)));
    // The arguments differ in every run, and so explain nothing.
    let differences = json!([{"name": "OMP_NUM_THREADS", "usual": "4", "value": "1"}]);
    assert_eq!(repeat["outlier"]["differences"], differences);
}

#[test]
fn what_a_filter_leaves_out_is_not_called_plain_transfer() {
    let (sandbox, trace) = (Sandbox::new(), trace("csv_skiprows"));
    let trace = trace.as_str();
    let tells = |report: Report| {
        let is_said = report["verdict"]["detail"].as_str().unwrap().contains("plain transfer");
        (is_said, !report["account"]["transfer"].is_null())
    };
    assert_eq!(tells(sandbox.report_of([trace])), (true, true));
    assert_eq!(tells(sandbox.report_of([trace, "--from", "0.1"])), (false, false));
}
