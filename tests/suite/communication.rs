//! Two real cases in which the time went to communication and not to I/O.

use iotrace_tests::scenario::Scenario;
use iotrace_tests::{Mpi, Program, Sandbox, under_both_mpis};

under_both_mpis!(an_allgatherv_per_rank_is_a_storm, a_slow_fence_is_not_lateness);

fn an_allgatherv_per_rank_is_a_storm(mpi: Mpi) {
    let program = Program::new("workloads/mesh_gather.c").mpi(mpi).build();
    let run = |mode| {
        let sandbox = Sandbox::alone();
        (sandbox.mpirun(mpi, 2, &program).arg(mode).succeed().stdout, sandbox.report())
    };
    let ((looped_sum, looped), (single_sum, single)) = (run("loop"), run("once"));
    assert_eq!(looped_sum, single_sum);
    let summary = looped.expect_first("collective-storm")["summary"].as_str().unwrap();
    assert!(summary.contains("MPI_Allgatherv"), "{summary}");
    assert_eq!(single.finding("collective-storm"), None);
}

fn a_slow_fence_is_not_lateness(mpi: Mpi) {
    let scenario = Scenario { mpi, ..Scenario::named("slow-synchronization") };
    let sandbox = Sandbox::alone();
    for (trace, cured) in [("slow.bin", false), ("fast.bin", true)] {
        scenario.job(&sandbox, cured).env("IOTRACE_OUTPUT", sandbox.path(trace)).succeed();
    }
    let slow = sandbox.report_of(["slow.bin"]);
    let summary = slow.expect_first("slow-synchronization")["summary"].as_str().unwrap();
    assert!(summary.contains("MPI_Win_fence"), "{summary}");
    assert!(
        slow.alarms().iter().all(|alarm| alarm["rule"] != "late-arrival"),
        "{:#}",
        slow["findings"]
    );

    let diff = sandbox.iotrace(["diff", "slow.bin", "fast.bin"]).succeed();
    for change in ["MPI_Win_fence", "OMPI_MCA_coll", "^hcoll", "slow-synchronization"] {
        assert!(diff.stdout.contains(change), "no {change} in {diff}");
    }
}
