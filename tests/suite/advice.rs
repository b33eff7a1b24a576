//! Each fault of `iotrace-bench` gives its finding, and following the advice clears it.

mod safety;

use iotrace_tests::scenario::Scenario;
use iotrace_tests::{Mpi, Report, Sandbox, diagnosed, product, under_both_mpis};
use serde_json::json;

fn is_found_and_cleared(rule: &str, culprit: Option<u32>) {
    let scenario = Scenario::named(rule);
    let run = |cured| move |sandbox: &Sandbox| drop(scenario.job(sandbox, cured).succeed());
    let is_alarm = |report: &Report| report.alarms().iter().any(|alarm| alarm["rule"] == rule);
    diagnosed(run(false), |report| {
        report.first_rule() == Some(rule)
            && is_alarm(report)
            && culprit.is_none_or(|rank| report.findings()[0]["ranks"] == json!([rank]))
    });
    diagnosed(run(true), |report| !is_alarm(report));
}

macro_rules! faults {
    ($($test:ident: $culprit:expr,)*) => {$(
        #[test]
        fn $test() {
            is_found_and_cleared(&stringify!($test).replace('_', "-"), $culprit);
        }
    )*};
}

faults! {
    late_arrival: Some(1),
    collective_imbalance: Some(1),
    slow_exchange: None,
    few_aggregators: None,
    read_modify_write: None,
    collective_storm: None,
    small_write_storm: None,
    small_read_storm: None,
    independent_io: None,
    serialized_io: None,
    sync_storm: None,
    lock_wait: None,
    metadata_storm: None,
    slow_writer: Some(1),
    slow_first_collective: None,
    slow_synchronization: None,
    oversubscribed: None,
}

under_both_mpis!(the_benchmark_itself_is_healthy);

fn the_benchmark_itself_is_healthy(mpi: Mpi) {
    let run = |sandbox: &Sandbox| {
        sandbox.mpirun(mpi, 2, product::bench(mpi)).args(["-fname", "out.dat"]).succeed();
    };
    for _ in 0..10 {
        let report = diagnosed(run, |report| report.alarms().is_empty());
        assert_eq!(report.count("out.dat", "mpiio", "writes"), 4);
    }
}
