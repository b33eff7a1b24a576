//! The trace outlives the job.

use std::fs;

use iotrace_tests::{Mpi, Sandbox, Signal, under_both_mpis, workloads};
use serde_json::json;

fn finished_calls(sandbox: &Sandbox) -> [u64; 2] {
    let bytes = fs::read(sandbox.path("progress")).unwrap();
    [0, 8].map(|at| u64::from_ne_bytes(bytes[at..at + 8].try_into().unwrap()))
}

/// The bytes of the first `calls` writes of `writer forever`.
fn bytes_in(calls: u64) -> u64 {
    let rest = calls % 61;
    calls / 61 * (61 * 62 / 2) + rest * (rest + 1) / 2
}

/// With a delivery every half millisecond, a good share of the kills lands in one.
#[test]
fn two_hundred_kills_lose_nothing_and_count_nothing_twice() {
    let writer = workloads::writer();
    let mut seed = 20_261_225_u64;
    for kill in 0..200 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("progress"), [0; 16]).unwrap();
        let job = sandbox.job(&writer).arg("forever").env("IOTRACE_INTERVAL", "1ms");
        let running = job.env("IOTRACE_BUDGET", ["1g", "20k"][kill % 2]).spawn();
        let moment = 1 + (seed >> 33) % 10_000;
        running.wait_until("the moment", || {
            finished_calls(&sandbox).iter().all(|&calls| calls >= moment)
        });
        running.signal(Signal::KILL);
        running.wait();
        let report = sandbox.report();
        assert_eq!(report["job"]["complete"], false);
        for (file, finished) in ["a.dat", "b.dat"].into_iter().zip(finished_calls(&sandbox)) {
            let calls = report.count(file, "posix", "writes");
            // The kill may fall between a call's return and the program's count of it.
            assert!(
                calls == finished || calls == finished + 1,
                "kill {kill}: {calls} of {finished}"
            );
            assert_eq!(
                report.count(file, "posix", "bytes_written"),
                bytes_in(calls),
                "kill {kill}"
            );
        }
    }
}

fn a_hung_job_shows_where_each_rank_stood(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let running =
        sandbox.mpirun(mpi, 2, workloads::mpi_writer(mpi)).args(["hang", "hung.dat"]).spawn();
    running.wait_until("both ranks", || {
        sandbox.path("ready0").exists() && sandbox.path("ready1").exists()
    });
    running.wait_until("the hang", || {
        sandbox.report()["job"]["unfinished"].to_string().contains("set_size")
    });
    running.signal(Signal::TERM);
    // Open MPI's launcher does not wait for the ranks that it has killed.
    running.wait_until("their end", || sandbox.report()["job"]["running"] == false);
    running.wait();
    let report = sandbox.report();
    assert_eq!(report["job"]["complete"], false);
    assert_eq!(report.count("hung.dat", "mpiio", "writes"), 2);
    let groups = report["job"]["unfinished"].as_array().unwrap();
    let stuck =
        groups.iter().find(|group| group["call"] == "MPI_File_set_size").expect("a stuck rank");
    let found = (&stuck["ranks"], &stuck["never_arrived"]);
    assert_eq!(found, (&json!([0]), &json!([1])), "{groups:#?} {:#?}", report.warnings());
}

under_both_mpis!(a_hung_job_shows_where_each_rank_stood);

#[test]
fn a_launcher_delivers_for_a_killed_child() {
    let sandbox = Sandbox::new();
    let script = r#""$0" pause & until [ -d ready ]; do sleep 0.01; done; kill -9 $!; wait"#;
    sandbox.job("sh").args(["-c", script]).arg(workloads::writer()).run();
    assert_eq!(fs::read_dir(sandbox.spool()).unwrap().count(), 0);
    assert_eq!(sandbox.report().count("out.dat", "posix", "writes"), 11);
}

#[test]
fn a_wiped_spool_costs_only_the_last_interval() {
    let sandbox = Sandbox::new();
    let running =
        sandbox.job(workloads::writer()).arg("pause").env("IOTRACE_INTERVAL", "100ms").spawn();
    running.wait_until("the writes", || sandbox.path("ready").exists());
    running.signal(Signal::KILL);
    running.wait();
    fs::remove_dir_all(sandbox.spool()).unwrap();
    let report = sandbox.report();
    assert!(report.count("out.dat", "posix", "writes") >= 10);
    assert_eq!(report["job"]["complete"], false);
}
