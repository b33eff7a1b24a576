//! `iotrace-bench` writes the right file, and says so only when it did.

use std::fs;

use iotrace_tests::{Job, Mpi, Program, Sandbox, product, under_both_mpis};

under_both_mpis!(
    the_file_holds_the_array_in_c_order,
    the_bandwidth_is_the_size_over_the_time,
    verify_finds_a_wrong_element,
    bad_input_is_refused_with_its_reason,
);

fn bench(sandbox: &Sandbox, mpi: Mpi, ranks: u32) -> Job {
    sandbox.mpirun(mpi, ranks, product::bench(mpi)).untraced()
}

fn the_file_holds_the_array_in_c_order(mpi: Mpi) {
    let sandbox = Sandbox::new();
    // Each array is smaller than the last, whose rest must go. In the last, some ranks own nothing.
    for (ranks, size, elements, option) in [
        (2, "33x17x9", 33 * 17 * 9, "--hint=romio_cb_write=enable"),
        (4, "7x5x3", 7 * 5 * 3, "--independent"),
        (4, "3x1x9", 3 * 9, "--json"),
    ] {
        let options = ["-fname", "a.dat", "--verify", "--size", size, option];
        bench(&sandbox, mpi, ranks).args(options).succeed();
        let expected: Vec<u8> = (0..elements).flat_map(u32::to_ne_bytes).collect();
        assert!(fs::read(sandbox.path("a.dat")).unwrap() == expected, "{options:?}");
    }
}

fn the_bandwidth_is_the_size_over_the_time(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let result = bench(&sandbox, mpi, 2).args(["-fname", "a.dat", "--json"]).succeed().json();
    assert_eq!(result["bytes"], 128 * 128 * 128 * 4);
    for pass in [&result["write"], &result["read"]] {
        let bytes = pass["seconds"].as_f64().unwrap() * pass["bytes_per_second"].as_f64().unwrap();
        assert_eq!(bytes.round(), 8_388_608.0, "{result}");
    }
}

fn verify_finds_a_wrong_element(mpi: Mpi) {
    let spoiler = Program::new("workloads/flip_a_bit.c").mpi(mpi).shared().build();
    let sandbox = Sandbox::new();
    let job = bench(&sandbox, mpi, 2).preload(spoiler);
    let run = job.args(["-fname", "a.dat", "--size", "8x8x8", "--verify"]).run().expect_code(1);
    assert!(run.stdout.contains("FAILED, 4 wrong elements in two reads"), "{run}");
}

fn bad_input_is_refused_with_its_reason(mpi: Mpi) {
    let sandbox = Sandbox::new();
    for (options, reason) in [
        ("-fname a.dat --size 8x8", "such as 128x128x128"),
        ("-fname a.dat --fault late --culprit 2", "choose from 0 to 1"),
        ("-fname nowhere/a.dat", "cannot open nowhere/a.dat"),
    ] {
        let run = bench(&sandbox, mpi, 2).args(options.split(' ')).run();
        assert!(!run.status.success() && run.stderr.contains(reason), "{run}");
    }
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 0);
}
