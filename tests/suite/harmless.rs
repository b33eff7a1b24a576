//! Deliveries leave the job's descriptors, locks, limits and accounts as they are untraced.

use std::fs;
use std::path::PathBuf;

use iotrace_tests::{Job, Mounted, Program, Sandbox, product};

pub fn bystander() -> PathBuf {
    Program::new("programs/bystander.c").build()
}

/// `PREFIX... bystander`, with the library in that program alone.
fn behind(sandbox: &Sandbox, prefix: &[&str]) -> Job {
    let job = sandbox.job(prefix[0]).untraced().args(&prefix[1..]).arg("env");
    job.arg(format!("LD_PRELOAD={}", product::library().display())).arg(bystander())
}

#[test]
fn the_job_gets_the_error_of_its_own_close() {
    let sandbox = Sandbox::new();
    let folder = Mounted::new(&sandbox, "workloads/writebackfs.c");
    let relayed = folder.enter().arg(product::iotrace()).args(["run", "-q", "-o", "other.bin"]);
    for (job, file) in [(folder.enter(), "a"), (relayed, "b"), (folder.traced("trace.bin"), "c")] {
        let said = job.arg(bystander()).args(["save", &format!("mount/{file}")]).succeed().stdout;
        assert_eq!(said, "No space left on device\n", "{file}");
    }
    assert_eq!(sandbox.report().count("mount/c", "posix", "failed"), 1);
}

#[test]
fn no_thread_is_started_where_the_job_could_notice_it() {
    let pids = ["unshare", "--map-root-user", "--pid", "--fork"];
    let filter = Program::new("programs/old_kernel.c").build();
    let used = |confinement: &[&str]| {
        let sandbox = Sandbox::new();
        let said = behind(&sandbox, &[&pids, confinement].concat()).arg("tasks").succeed().stdout;
        assert_eq!(sandbox.report().count("out.dat", "posix", "writes"), 150_000);
        said.trim().parse::<u32>().unwrap()
    };
    assert!(used(&[]) > 0, "this test cannot see threads");
    assert_eq!(used(&["prlimit", "--nproc=8"]), 0);
    assert_eq!(used(&[filter.to_str().unwrap()]), 0);
    assert_eq!(used(&["strace", "--output=/dev/null", "--trace=none"]), 0);
}

#[test]
fn nothing_is_counted_as_a_child_of_the_job() {
    let sandbox = Sandbox::new();
    let job = sandbox.job(bystander()).arg("children").env("IOTRACE_SAMPLING", "on");
    assert_eq!(job.succeed().stdout, "0 KiB, 0 faults\n");
}

/// The size and the permissions of each mapping.
fn mappings(job: Job) -> Vec<(u64, String)> {
    let parse = |line: &str| {
        let mut words = line.split([' ', '-']).map(|it| u64::from_str_radix(it, 16).unwrap());
        let (start, end) = (words.next().unwrap(), words.next().unwrap());
        (end - start, line.split(' ').nth(1).unwrap().to_owned())
    };
    job.arg("maps").succeed().stdout.lines().map(parse).collect()
}

#[test]
fn the_stacks_of_a_delivery_and_of_its_thread_have_guards() {
    let sandbox = Sandbox::new();
    let all = mappings(sandbox.job(bystander()));
    let guards = all.iter().filter(|(size, rights)| *size == 64 << 10 && rights == "---p");
    assert!(guards.count() >= 2, "{all:?}");
}

#[test]
fn a_library_that_is_off_leaves_room_to_lock_all_memory() {
    let sandbox = Sandbox::new();
    let all = mappings(sandbox.job(bystander()).env("IOTRACE_MODE", "off"));
    assert!(all.iter().map(|(size, _)| size).sum::<u64>() < 8 << 20, "{all:?}");
    assert!(fs::exists(sandbox.path("out.dat")).unwrap() && !sandbox.trace().exists());
}

#[test]
fn a_filter_that_shuts_the_tracer_out_is_named_in_the_report() {
    let sandbox = Sandbox::new();
    sandbox.job(Program::new("hazards/cases/seccomp_strict.c").build()).succeed();
    let warnings = sandbox.report()["warnings"].to_string();
    assert!(warnings.contains("seccomp filter") && warnings.contains("missing"), "{warnings}");
}
