//! Several jobs in one trace, and a job that is still running.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use iotrace_tests::{Mpi, Report, Running, Sandbox, under_both_mpis};

use crate::hosts::gated;

under_both_mpis!(jobs_in_turn_are_not_mixed, jobs_at_once_are_not_mixed, a_running_job_can_be_read);

/// The writes to `a.dat` and to `b.dat`.
fn writes(report: &Report) -> [u64; 2] {
    ["a.dat", "b.dat"]
        .map(|file| report.find_file(file).map_or(0, |_| report.count(file, "posix", "writes")))
}

/// A job that has made 100 writes on each of two ranks, and waits for the file `go`.
fn half_way(sandbox: &Sandbox, mpi: Mpi, file: &str) -> Running {
    let job = sandbox.mpirun(mpi, 2, gated(mpi)).args([file, "100", "go"]).spawn();
    job.wait_until("the first half", || sandbox.path(format!("{file}.half")).exists());
    job
}

fn jobs_in_turn_are_not_mixed(mpi: Mpi) {
    let sandbox = Sandbox::new();
    sandbox.mpirun(mpi, 2, gated(mpi)).args(["a.dat", "10"]).succeed();
    sandbox.mpirun(mpi, 2, gated(mpi)).args(["b.dat", "20"]).succeed();
    sandbox.job("cat").arg("a.dat").succeed();

    let latest = sandbox.report();
    assert_eq!(writes(&latest), [0, 80]);
    assert!(latest["warnings"].to_string().contains("3 runs"), "{}", latest["warnings"]);
    assert_eq!(writes(&sandbox.report_of(["--run", "1"])), [40, 0]);
    assert_eq!(sandbox.report_of(["--run", "3"]).count("a.dat", "posix", "bytes_read"), 2000);
}

fn jobs_at_once_are_not_mixed(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let jobs = ["a.dat", "b.dat"].map(|file| half_way(&sandbox, mpi, file));
    fs::write(sandbox.path("go"), "").unwrap();
    jobs.into_iter().for_each(|job| drop(job.wait().expect_code(0)));

    for (run, expected) in [("1", [400, 0]), ("2", [0, 400])] {
        let report = sandbox.report_of(["--run", run]);
        assert_eq!((writes(&report), &report["job"]["complete"]), (expected, &true.into()));
    }
    sandbox.iotrace(["analyze", "--run", "3"]).run().expect_code(2);
}

fn a_running_job_can_be_read(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let job = half_way(&sandbox, mpi, "a.dat");
    let report = sandbox.report();
    assert_eq!((writes(&report), &report["job"]["complete"]), ([200, 0], &false.into()));
    assert!(report["warnings"].to_string().contains("running"), "{}", report["warnings"]);
    let said = sandbox.iotrace(["collect"]).succeed().stdout;
    assert!(said.contains("Still running here"), "{said}");

    fs::write(sandbox.path("go"), "").unwrap();
    job.wait().expect_code(0);
    let report = sandbox.report();
    assert_eq!((writes(&report), &report["job"]["complete"]), ([400, 0], &true.into()));
}

/// A process that writes seven times and is killed, with no launcher to deliver for it.
fn killed() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "import os; f = os.open('a.dat', os.O_WRONLY | os.O_CREAT)\n\
                  for _ in range(7): os.write(f, b'x')\n\
                  os.kill(os.getpid(), 9)";
    sandbox.job("/usr/bin/python3").args(["-c", script]).run();
    sandbox
}

#[test]
fn a_spool_follows_its_moved_trace_and_stays_out_of_the_next() {
    let sandbox = killed();
    fs::rename(sandbox.trace(), sandbox.path("old.bin")).unwrap();
    sandbox.job("cat").arg("a.dat").succeed();
    let next = sandbox.report();
    assert_eq!((writes(&next), next.warnings()), ([0, 0], &[][..]));
    assert_eq!(writes(&sandbox.report_of(["old.bin"])), [7, 0]);
}

#[test]
fn a_dead_process_s_spool_is_moved_only_into_its_own_writable_trace() {
    let sandbox = killed();
    let spools = || fs::read_dir(sandbox.spool()).unwrap().count();
    let set_mode =
        |mode| fs::set_permissions(sandbox.trace(), Permissions::from_mode(mode)).unwrap();

    fs::copy(sandbox.trace(), sandbox.path("copy.bin")).unwrap();
    assert_eq!((writes(&sandbox.report_of(["copy.bin"])), spools()), ([7, 0], 1));
    set_mode(0o400);
    assert_eq!((writes(&sandbox.report()), spools()), ([7, 0], 1));
    set_mode(0o600);
    assert_eq!((writes(&sandbox.report()), spools()), ([7, 0], 0));
    assert_eq!(writes(&sandbox.report()), [7, 0]);
}
