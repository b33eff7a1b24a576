//! What threads do between calls is measured, with samples and without: CPU time, sleep and faults.
//!
//! A busy machine only adds waiting for a core, which no bound here depends on.

use iotrace_tests::{Mpi, Program, Report, Sandbox, under_both_mpis};
use serde_json::Value;

under_both_mpis!(a_rank_s_mapping_and_its_faults_are_seen);

const PAGES: u64 = 1024;

fn kinds() -> Program {
    Program::new("programs/threads/kinds.c").flags(["-lz", "-pthread"])
}

/// The report under a plain `LD_PRELOAD`, and the CPU time that the program says it used.
fn run(sandbox: &Sandbox, sampling: &str, mode: &str, amount: u64) -> (Report, f64) {
    let job = sandbox.job(kinds().build()).env("IOTRACE_SAMPLING", sampling);
    let printed = job.arg(mode).arg(amount.to_string()).succeed().stdout;
    (sandbox.report(), printed.split_whitespace().last().unwrap().parse().unwrap())
}

fn part(report: &Report, name: &str) -> f64 {
    let parts = report["account"]["parts"].as_array().unwrap();
    parts.iter().filter(|it| it["name"] == name).map(|it| it["seconds"].as_f64().unwrap()).sum()
}

#[track_caller]
fn faults_on<'a>(report: &'a Report, name: &str) -> Option<&'a Value> {
    let is_it = |row: &&Value| row["path"].as_str().is_some_and(|path| path.ends_with(name));
    report["page_faults"].as_array().unwrap().iter().find(is_it)
}

/// Each page takes one fault. The program's own code may take a few more, on a cold machine.
#[track_caller]
fn expect_faults(report: &Report) -> &Value {
    let row =
        faults_on(report, "table.dat").unwrap_or_else(|| panic!("{:#}", report["page_faults"]));
    let faults = row["faults"].as_u64().unwrap();
    assert!(faults.abs_diff(PAGES) < PAGES / 20, "{:#}", report["page_faults"]);
    assert!(row["bytes_fetched"].as_u64().unwrap() >= (PAGES - PAGES / 20) * 4096, "{row:#}");
    assert_eq!(faults_on(report, "unused.dat"), None);
    assert!(report.file("table.dat")["mapped_to_write"].is_null());
    assert!(part(report, "page_faults") > 0.0, "{:#}", report["account"]);
    assert!(!format!("{}{:?}", report["account"]["unseen"], report.warnings()).contains("mmap"));
    row
}

#[test]
fn a_sleep_is_not_computing() {
    let (report, cpu) = run(&Sandbox::new(), "off", "sleeps", 400);
    assert!(part(&report, "sleep") > 0.39, "{:#}", report["account"]);
    assert!(part(&report, "computing") < cpu + 0.02, "{cpu}: {:#}", report["account"]);
}

#[test]
fn a_wait_for_threads_that_make_no_call_is_their_cpu_time() {
    // One after another, so that all their time is on the path: long ones, and ones too brief to follow.
    for tasks in [2, 800] {
        let (report, cpu) = run(&Sandbox::new(), "off", "tasks", tasks);
        let computing = part(&report, "computing");
        assert!(computing > 0.3 && computing < cpu + 0.02, "{cpu}: {:#}", report["account"]);
    }
}

#[test]
fn more_threads_than_are_followed_do_no_harm() {
    let (report, cpu) = run(&Sandbox::new(), "on", "pool", 100);
    let computing = part(&report, "computing");
    assert!(computing > 0.0 && computing < cpu + 0.02, "{cpu}: {:#}", report["account"]);
}

#[test]
fn a_compressor_s_workers_are_io_only_if_they_are_waited_for_and_a_file_gets_their_work() {
    for (mode, is_io) in [
        ("compresses", true),
        ("compresses-for-main", true),
        ("compresses-beside", false),
        ("compresses-silently", false),
    ] {
        let (report, _) = run(&Sandbox::new(), "on", mode, 8);
        let is_most = part(&report, "compression") > part(&report, "computing");
        assert_eq!(is_most, is_io, "{mode}: {:#}", report["account"]);
    }
}

#[test]
fn page_faults_have_their_file_and_with_samples_their_line() {
    for mode in ["faults", "faults-in-a-thread", "faults-in-a-child"] {
        assert!(expect_faults(&run(&Sandbox::new(), "off", mode, PAGES).0)["source"].is_null());
    }
    for mode in ["faults", "faults-in-a-thread"] {
        let (report, _) = run(&Sandbox::new(), "on", mode, PAGES);
        kinds().expect_line(&expect_faults(&report)["source"], "[page * PAGE]");
    }
}

#[test]
fn page_faults_are_in_the_exports() {
    let sandbox = Sandbox::new();
    let (report, _) = run(&sandbox, "off", "faults", PAGES);
    sandbox.iotrace(["export", "trace.bin", "-o", "calls.csv"]).succeed();
    let table = std::fs::read_to_string(sandbox.path("calls.csv")).unwrap();
    let calls = table.lines().next().unwrap().split(',').position(|name| name == "calls").unwrap();
    let rows = table.lines().filter(|row| row.contains(",mapped,") && row.contains("table.dat"));
    let faults: u64 =
        rows.map(|row| row.split(',').nth(calls).unwrap().parse::<u64>().unwrap()).sum();
    assert_eq!(expect_faults(&report)["faults"], faults);
}

#[test]
fn samples_still_add_up_once_they_have_become_rarer() {
    let (report, cpu) = run(&Sandbox::new(), "on", "compresses-late", 24);
    let sampled = report["ranks"][0]["sampled_seconds"].as_f64().unwrap();
    assert!((sampled - cpu).abs() < 0.05 * cpu, "{sampled} of {cpu}");
    let compressing = cpu - 83.0 * 0.05;
    assert!(part(&report, "compression") > 0.75 * compressing, "{cpu}: {:#}", report["account"]);
}

#[test]
fn a_sync_of_a_mapping_is_one_of_its_file_in_a_forked_child_too() {
    let (report, _) = run(&Sandbox::new(), "off", "syncs", 20);
    let syncs = report["calls"].as_array().unwrap().iter().find(|it| it["call"] == "msync");
    assert_eq!(syncs.unwrap()["count"], 40, "{syncs:#?}");
    assert_eq!(
        report.count("store.dat", "posix", "calls"),
        44,
        "with open, truncate, mmap and close"
    );
    assert_eq!(report.count("store.dat", "posix", "bytes_written"), 0);
    assert_eq!(report.file("store.dat")["mapped_to_write"], true);
}

fn a_rank_s_mapping_and_its_faults_are_seen(mpi: Mpi) {
    let (program, sandbox) = (kinds().mpi(mpi).flags(["-DWITH_MPI"]).build(), Sandbox::new());
    sandbox.mpirun(mpi, 1, program).arg("faults").arg(PAGES.to_string()).succeed();
    let report = sandbox.report();
    expect_faults(&report);
    let maps = report["calls"].as_array().unwrap().iter().find(|it| it["call"] == "mmap");
    assert_eq!(maps.unwrap()["count"], 2, "{maps:#?}");
}

#[test]
fn input_from_the_cache_gets_a_note() {
    let sandbox = Sandbox::new();
    let input = sandbox.path("in.dat");
    std::fs::write(&input, vec![1; 32 << 20]).unwrap();
    let says_so = || {
        let _ = std::fs::remove_file(sandbox.trace());
        sandbox.job("dd").args(["if=in.dat", "of=/dev/null", "bs=1M"]).succeed();
        sandbox.report()["notes"].to_string().contains("from the cache")
    };
    assert!(says_so());
    let file = std::fs::File::open(&input).unwrap();
    file.sync_all().unwrap();
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    assert!(!says_so());
}

#[test]
fn a_daemon_that_ends_last_is_not_the_critical_path() {
    // With no `mpirun`, Open MPI starts a launcher as the rank's child.
    let sandbox = Sandbox::new();
    let program = kinds().mpi(Mpi::OpenMpi).flags(["-DWITH_MPI"]).build();
    let job = sandbox.job("sh").args(["-c", r#"exec "$0" sleeps 400 2>log"#]);
    job.arg(program).succeed();
    assert!(part(&sandbox.report(), "sleep") > 0.2, "{:#}", sandbox.report()["account"]);

    let sandbox = Sandbox::new();
    let script = "import os, time\nr, w = os.pipe()\nready = os.pipe()\nopen('a', 'w')\n\
                  if os.fork(): os.read(ready[0], 1), time.sleep(0.4)\n\
                  else: os.close(w), open('b', 'w'), os.write(ready[1], b'x'), os.read(r, 1), open('c', 'w')";
    let job = sandbox.job("sh").untraced().args(["-c", r#""$@" | cat"#, "sh", "env"]);
    let job = job.arg(format!("LD_PRELOAD={}", iotrace_tests::product::library().display()));
    job.args(["/usr/bin/python3", "-c", script]).succeed();
    assert_eq!(sandbox.report().count("c", "posix", "opens"), 1);
    assert!(part(&sandbox.report(), "sleep") > 0.2, "{:#}", sandbox.report()["account"]);
}
