//! Each fault of `iotrace-bench` gives its finding, and following the advice clears it.

use iotrace_tests::scenario::Scenario;
use iotrace_tests::{Mpi, Sandbox, product, under_both_mpis};

fn is_found_and_cleared(rule: &str, culprit: Option<u32>) {
    let scenario = Scenario::named(rule);
    let faulty = scenario.measure(false).report;
    let finding = faulty.expect_first(rule);
    assert_ne!(finding["severity"], "low", "{finding:#}");
    if let Some(rank) = culprit {
        assert_eq!(finding["ranks"], serde_json::json!([rank]), "{finding:#}");
    }
    // A cured run is short, so other load on the machine can truly give it the same finding.
    let left = || {
        let cured = scenario.measure(true).report;
        cured.alarms().into_iter().find(|alarm| alarm["rule"] == rule).cloned()
    };
    assert_eq!(left().and_then(|_| left()).and_then(|_| left()), None);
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
    for _ in 0..3 {
        let sandbox = Sandbox::alone();
        sandbox.mpirun(mpi, 2, product::bench(mpi)).args(["-fname", "out.dat"]).succeed();
        let report = sandbox.report();
        assert!(report.alarms().is_empty(), "{:#}", report["findings"]);
    }
}
