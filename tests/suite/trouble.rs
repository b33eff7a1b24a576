//! Settings, and the library's own troubles: each gives one warning, and the job ends as it would have.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use iotrace_tests::{Job, Mpi, Sandbox, product, under_both_mpis, workloads};

fn writer(sandbox: &Sandbox) -> Job {
    sandbox.job(workloads::writer()).args(["calls", "10"])
}

/// 600,000 writes after a shell command, in namespaces where it may mount.
fn writer_after(sandbox: &Sandbox, set_up: &str) -> Job {
    let script = format!(r#"{set_up} && LD_PRELOAD="$1" exec "$0" calls 600000"#);
    let job =
        sandbox.job("unshare").untraced().args(["--map-root-user", "--mount", "sh", "-c", &script]);
    job.arg(workloads::writer()).arg(product::library())
}

#[track_caller]
fn expect_one_warning(job: Job, words: &[&str]) {
    let finished = job.succeed();
    assert_eq!(finished.stdout, "done\n");
    assert!(
        finished.stderr.starts_with("iotrace: ") && finished.stderr.lines().count() == 1,
        "{finished}"
    );
    assert!(words.iter().all(|word| finished.stderr.contains(word)), "{finished}");
}

fn writes(sandbox: &Sandbox) -> u64 {
    sandbox.report().count("out.dat", "posix", "writes")
}

#[test]
fn garbage_settings_are_named_and_the_defaults_used() {
    for (name, value) in [
        ("BUDGET", "lots"),
        ("BUDGET", "-1m"),
        ("BUDGET", "1,5m"),
        ("MODE", "\x1b[2Jx"),
        ("INTERVAL", "0"),
    ] {
        let (sandbox, name) = (Sandbox::new(), format!("IOTRACE_{name}"));
        expect_one_warning(writer(&sandbox).env(&name, value), &[&name, "Set it to"]);
        assert_eq!(writes(&sandbox), 10);
    }
}

#[test]
fn sizes_may_be_typed_as_people_type_them() {
    for size in ["64k", "64 KiB", "64KB", " 65536\r", "0.0625M", "65_536 bytes"] {
        let sandbox = Sandbox::new();
        let job = sandbox.job(workloads::writer()).args(["calls", "100000"]);
        assert_eq!(job.env("IOTRACE_BUDGET", size).succeed().stderr, "");
        let bytes = fs::metadata(sandbox.trace()).unwrap().len();
        assert!((20 << 10..28 << 10).contains(&bytes), "{size:?} gave {bytes} bytes");
    }
}

#[test]
fn an_output_that_cannot_be_written_is_reported() {
    let sandbox = Sandbox::new();
    expect_one_warning(
        writer(&sandbox).env("IOTRACE_OUTPUT", "missing/t.bin"),
        &["does not exist", "IOTRACE_OUTPUT"],
    );
    fs::create_dir(sandbox.path("o")).unwrap();
    for (mount, cause) in [("ro", "read-only"), ("size=64k", "full")] {
        let job = writer_after(&sandbox, &format!("mount -t tmpfs -o {mount} none o"));
        expect_one_warning(job.env("IOTRACE_OUTPUT", "o"), &[cause, "IOTRACE_OUTPUT"]);
    }
}

#[test]
fn a_file_that_is_not_a_trace_is_left_alone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.trace(), "my thesis").unwrap();
    expect_one_warning(writer(&sandbox), &["not a trace"]);
    assert_eq!(fs::read(sandbox.trace()).unwrap(), b"my thesis");
    assert_eq!(fs::read_dir(sandbox.spool()).unwrap().count(), 0);
}

#[test]
fn an_empty_file_becomes_the_trace() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.trace(), "").unwrap();
    assert_eq!(writer(&sandbox).succeed().stderr, "");
    assert_eq!(writes(&sandbox), 10);
}

#[test]
fn a_trace_that_is_removed_meanwhile_is_begun_again() {
    let sandbox = Sandbox::new();
    sandbox.job(workloads::writer()).arg("tidy").succeed();
    assert_eq!(writes(&sandbox), 10);
    sandbox.job("rm").arg("trace.bin").succeed();
    assert!(!sandbox.trace().exists());
}

#[test]
fn running_out_of_memory_stops_only_the_tracing() {
    let sandbox = Sandbox::new();
    expect_one_warning(
        sandbox.job(workloads::writer()).arg("cramped").env("IOTRACE_BUDGET", "1k"),
        &["ulimit -v"],
    );
}

#[test]
fn too_little_memory_to_begin_is_told() {
    let mut refusals = 0;
    for mebibytes in (24..48).step_by(3) {
        let sandbox = Sandbox::new();
        let job = sandbox.job("prlimit").untraced().arg(format!("--as={}", mebibytes << 20));
        let job = job.arg("env").arg(format!("LD_PRELOAD={}", product::library().display()));
        let said = job.arg(workloads::writer()).args(["calls", "1"]).run().stderr;
        // With still less, the loader is the one to say so.
        assert!(sandbox.path("trace.bin").exists() || !said.is_empty(), "{mebibytes} MiB");
        refusals += said.matches("raise ulimit -v").count();
    }
    assert!(refusals > 0);
}

#[test]
fn a_script_warns_once_and_not_once_a_command() {
    let sandbox = Sandbox::new();
    let job = sandbox.job("sh").args(["-c", "touch a; touch b; touch c; echo done"]);
    expect_one_warning(job.env("IOTRACE_BUDGET", "?"), &["IOTRACE_BUDGET"]);
    assert_eq!(fs::read_dir(sandbox.spool()).unwrap().count(), 0);
}

#[test]
fn a_file_size_limit_raises_no_signal() {
    for blocks in [1, 100] {
        let sandbox = Sandbox::new();
        expect_one_warning(writer_after(&sandbox, &format!("ulimit -f {blocks}")), &["ulimit -f"]);
    }
}

#[test]
fn a_spool_folder_without_room_loses_no_call() {
    for mount in ["ro", "size=16k", "size=160k"] {
        let sandbox = Sandbox::new();
        let job = writer_after(
            &sandbox,
            &format!(r#"mount -t tmpfs -o {mount},mode=700 none "$IOTRACE_SPOOL""#),
        );
        if mount == "size=160k" {
            assert_eq!(job.succeed().stderr, "", "a few slots are enough");
        } else {
            expect_one_warning(job, &["IOTRACE_SPOOL"]);
        }
        assert_eq!(writes(&sandbox), 600_000, "{mount}");
    }
}

#[test]
fn a_planted_link_and_another_user_s_folder_are_refused() {
    let sandbox = Sandbox::new();
    let (link, target) = (sandbox.aside().join("link"), sandbox.aside().join("target"));
    fs::create_dir(&target).unwrap();
    symlink(&target, &link).unwrap();
    expect_one_warning(
        writer(&sandbox).env("IOTRACE_SPOOL", format!("{}/", link.display())),
        &["link"],
    );
    assert_eq!(fs::read_dir(&target).unwrap().count(), 0);
    // Only root can give a folder away; to anyone else, root's is another user's.
    let theirs =
        std::os::unix::fs::chown(&target, Some(65534), None).map_or("/usr".into(), |()| target);
    expect_one_warning(writer(&sandbox).env("IOTRACE_SPOOL", theirs), &["another user"]);
    assert_eq!(writes(&sandbox), 10);
}

#[test]
fn spools_are_private_even_in_an_open_folder() {
    let sandbox = Sandbox::new();
    fs::set_permissions(sandbox.spool(), Permissions::from_mode(0o777)).unwrap();
    let running = sandbox.job(workloads::writer()).arg("pause").spawn();
    running.wait_until("the writes", || sandbox.path("ready").exists());
    let only = |folder| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let folder = only(sandbox.spool());
    let modes =
        [only(folder.clone()), folder].map(|path| fs::metadata(path).unwrap().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o700]);
}

fn a_job_warns_once_and_not_once_a_rank(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let job = sandbox.mpirun(mpi, 2, workloads::mpi_writer(mpi)).args(["views", "warned.dat"]);
    let finished = job.env("IOTRACE_OUTPUT", "missing/t.bin").env("IOTRACE_BUDGET", "?").succeed();
    assert_eq!(finished.stderr.matches("iotrace: ").count(), 1, "{finished}");
}

under_both_mpis!(a_job_warns_once_and_not_once_a_rank);

#[test]
fn modes_choose_the_processes() {
    let sandbox = Sandbox::new();
    for mode in ["off", "MPI"] {
        assert_eq!(writer(&sandbox).env("IOTRACE_MODE", mode).succeed().stderr, "");
        assert!(!sandbox.trace().exists(), "{mode}");
    }
    let job =
        sandbox.mpirun(Mpi::Mpich, 2, workloads::mpi_writer(Mpi::Mpich)).args(["plain", "mpi.dat"]);
    job.env("IOTRACE_MODE", "mpi").succeed();
    assert_eq!(sandbox.report().count("mpi.dat", "posix", "writes"), 2);
}

#[test]
fn the_longest_prefix_decides_what_is_traced() {
    let sandbox = Sandbox::new();
    let script =
        "mkdir -p a/b ab; for f in a/1 a/b/2 ab/3; do echo >$f; done; read line </etc/passwd";
    let job = sandbox.job("sh").args(["-c", script]).env("IOTRACE_EXCLUDE", "a/");
    job.env("IOTRACE_INCLUDE", "/etc/passwd::./a/b").succeed();
    let report = sandbox.report();
    let traced =
        ["a/1", "a/b/2", "ab/3", "/etc/passwd"].map(|path| report.find_file(path).is_some());
    assert_eq!(traced, [false, true, true, true]);
}

#[test]
fn placeholders_name_the_job_and_the_program() {
    let sandbox = Sandbox::new();
    writer(&sandbox).env("IOTRACE_OUTPUT", "%p-%j-100%%.bin").env("SLURM_JOB_ID", "77").succeed();
    assert_eq!(sandbox.report_of(["writer-77-100%.bin"]).count("out.dat", "posix", "writes"), 10);
}
