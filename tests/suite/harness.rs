//! The harness runs real MPI jobs, and ends those that hang.

use std::fs;
use std::time::Duration;

use iotrace_tests::{Mpi, Sandbox, under_both_mpis, workloads};

under_both_mpis!(an_untraced_job_leaves_only_its_own_file);

fn an_untraced_job_leaves_only_its_own_file(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let job = sandbox.mpirun(mpi, 2, workloads::planted(mpi));
    job.args(["storm", "out.dat"]).untraced().succeed();
    let written = fs::metadata(sandbox.path("out.dat")).unwrap().len();
    assert_eq!(written, 2 * 50_000 * 64);
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 1);
}

#[test]
#[should_panic(expected = "still running")]
fn a_hung_job_fails_its_test() {
    let sandbox = Sandbox::new();
    let job = sandbox.job("sleep").arg("600").untraced();
    job.time_limit(Duration::from_millis(50)).run();
}
