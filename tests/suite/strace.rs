//! The report's POSIX counts and bytes equal what `strace` sees of the same job without iotrace.

use std::fs;
use std::path::Path;

use iotrace_tests::{Mpi, Program, Report, Sandbox, product, under_both_mpis, workloads};

under_both_mpis!(the_benchmark_matches, planted_matches);

const OPENS: &str = "openat";
const READS: &str = "read,pread64,readv,preadv,preadv2";
const WRITES: &str = "write,pwrite64,writev,pwritev,pwritev2";
const KEYS: [&str; 5] = ["opens", "reads", "writes", "bytes_read", "bytes_written"];
const FILE: &str = "straced.dat";

/// The values of [`KEYS`] in a folder of logs, one for each thread.
fn strace_totals(logs: &Path) -> [u64; 5] {
    let (mut opens, mut reads, mut writes, mut read, mut written) = (0, 0, 0, 0, 0);
    for log in fs::read_dir(logs).unwrap() {
        for line in fs::read_to_string(log.unwrap().path()).unwrap().lines() {
            let (call, _) = line.split_once('(').expect(line);
            let result: u64 = line.rsplit_once("= ").expect(line).1.parse().expect(line);
            let among = |calls: &str| calls.split(',').any(|name| name == call);
            if among(READS) {
                (reads, read) = (reads + 1, read + result);
            } else if among(WRITES) {
                (writes, written) = (writes + 1, written + result);
            } else {
                opens += 1;
            }
        }
    }
    [opens, reads, writes, read, written]
}

/// Runs `program ARGUMENTS FILE` under each tracer, compares them, and gives the report.
fn compare(mpi: Mpi, ranks: u32, program: &Path, arguments: &str) -> Report {
    let sandbox = Sandbox::new();
    let (file, logs) = (sandbox.path(FILE), sandbox.path("logs"));
    fs::create_dir(&logs).unwrap();
    let strace =
        sandbox.job("strace").untraced().args(["-f", "-ff", "--seccomp-bpf", "-qq", "-z", "-s0"]);
    strace
        .args(["-e", "signal=none", "-e", &format!("trace={OPENS},{READS},{WRITES}")])
        .args(["-o".as_ref(), logs.join("thread").as_path(), "-P".as_ref(), &file])
        .args([&mpi.tool("mpirun"), "-n", &ranks.to_string()])
        .arg(program)
        .args(arguments.split(' '))
        .arg(&file)
        .succeed();
    fs::remove_file(&file).unwrap();
    sandbox.mpirun(mpi, ranks, program).args(arguments.split(' ')).arg(&file).succeed();
    let report = sandbox.report();
    let (ours, theirs) = (KEYS.map(|key| report.count(FILE, "posix", key)), strace_totals(&logs));
    assert_eq!(ours, theirs, "{KEYS:?} of iotrace and of strace, with {arguments}");
    assert_eq!(
        (&report["job"]["ranks"], &report["job"]["complete"]),
        (&ranks.into(), &true.into())
    );
    report
}

fn mpiio_totals(report: &Report) -> [u64; 5] {
    KEYS.map(|key| report.count(FILE, "mpiio", key))
}

fn the_benchmark_matches(mpi: Mpi) {
    for (ranks, arguments, elements) in [
        (2, "-fname", 128 * 128 * 128),
        (4, "--size 65x33x17 -fname", 65 * 33 * 17),
        // Two ranks do not interleave. With more, what data sieving reads depends on who is first.
        (2, "--size 9x7x5 --independent -fname", 9 * 7 * 5),
    ] {
        let report = compare(mpi, ranks, product::bench(mpi), arguments);
        let (ranks, twice) = (u64::from(ranks), 2 * 4 * elements);
        assert_eq!(
            mpiio_totals(&report),
            [4 * ranks, 2 * ranks, 2 * ranks, twice, twice],
            "{arguments}"
        );
    }
}

fn planted_matches(mpi: Mpi) {
    const MIB: u64 = 1 << 20;
    for (mode, writes, bytes) in [
        ("uneven", 8, 68 * MIB),
        ("funnel", 8, 64 * MIB),
        ("holes", 8, 16 * MIB),
        ("storm", 100_000, 6_400_000),
    ] {
        let report = compare(mpi, 2, &workloads::planted(mpi), mode);
        assert_eq!(mpiio_totals(&report), [2, 0, writes, 0, bytes], "{mode}");
    }
}

#[test]
fn a_stat_of_a_new_name_in_a_known_folder_adds_no_system_call() {
    const NAMES: usize = 3000;
    let sandbox = Sandbox::new();
    (0..NAMES).for_each(|at| fs::write(sandbox.path(format!("in.{at:07}")), "").unwrap());
    let preload = format!("LD_PRELOAD={}", product::library().display());
    let strace = sandbox.job("strace").untraced().env("IOTRACE_OUTPUT", sandbox.trace());
    let strace = strace.args(["-o", "log", "-E", &preload]);
    let program = Program::new("workloads/patterns.c").build();
    strace.arg(program).args(["names", &NAMES.to_string(), "in"]).succeed();
    let log = fs::read_to_string(sandbox.path("log")).unwrap();
    // By then the process has stopped asking, and the samples of its stack have become rare.
    let later = log.lines().skip_while(|line| !line.contains("in.0001000"));
    let later = later.take_while(|line| !line.contains("in.0002999"));
    let added = Vec::from_iter(later.filter(|line| !line.contains("stat")));
    assert!(!added.iter().any(|line| line.contains("/in.0")), "{added:#?}");
    assert!((1..NAMES / 3).contains(&added.len()), "{added:#?}");
    let report = sandbox.report();
    assert_eq!(report.count("in.0002500", "posix", "stats"), 1);
}
