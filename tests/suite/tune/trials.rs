//! A trial counts only if it did the job's work, and is over only when all of it is.

use std::fs;

use iotrace_tests::{Mpi, Program, Sandbox, under_both_mpis};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{funnel, names, script, trials};

under_both_mpis!(a_crash_behind_a_script_that_succeeds_is_rejected);

/// The result for a job that goes wrong in this `way` under any hint.
fn touchy(mpi: Mpi, runs: &str, way: &str) -> Value {
    let preload = Program::new("programs/tune/touchy.c").mpi(mpi).shared().build();
    let line = funnel(mpi).replacen(
        " -n 2 ",
        r#" -n 2 sh -c 'LD_PRELOAD=$FIRST:$LD_PRELOAD exec "$@"' sh "#,
        1,
    );
    let sandbox = Sandbox::new();
    let job = script(&sandbox, &["--runs", runs], &format!("{line}; echo done"));
    job.env("FIRST", preload).env("TOUCHY", way).succeed().json()
}

#[track_caller]
fn expect_rejection(result: &Value, reason: &str) {
    assert!(
        trials(result)[1]["rejected"].as_str().is_some_and(|it| it.contains(reason)),
        "{result}"
    );
    let conclusion = result["conclusion"].as_str().unwrap();
    assert!(conclusion.starts_with("Every trial was rejected") && conclusion.contains(reason));
    assert_eq!(result["best"], Value::Null);
}

fn a_crash_behind_a_script_that_succeeds_is_rejected(mpi: Mpi) {
    expect_rejection(&touchy(mpi, "2", "abort"), "rank 1 called MPI_Abort");
    expect_rejection(&touchy(mpi, "2", "kill"), "crashed or did not end");
    expect_rejection(&touchy(mpi, "2", "exit"), "exited with an error");
}

#[test]
fn a_trial_that_does_less_or_has_failed_calls_is_rejected() {
    expect_rejection(&touchy(Mpi::Mpich, "2", "skimp"), "less work (bytes written through MPI-IO");
    expect_rejection(&touchy(Mpi::Mpich, "2", "fail"), "calls of MPI_File_write_at failed");
}

#[test]
fn one_wrong_byte_rejects_a_trial_and_a_changing_log_does_not() {
    let result = touchy(Mpi::Mpich, "3", "flip");
    expect_rejection(&result, "out.slow has other contents");
    assert_eq!(result["suspect_files"], json!([]));

    let result =
        script(&Sandbox::new(), &["--runs", "3"], "date +%N >log; FUNNEL").succeed().json();
    assert!(trials(&result).iter().all(|it| it["rejected"].is_null()), "{result}");
}

#[test]
fn a_trial_whose_later_steps_go_wrong_is_rejected() {
    for (what, reason) in [
        ("exit 3", "exit status: 3"),
        ("truncate -s 5 out.slow", "out.slow has 5 bytes"),
        ("exit 0", "files written: 1, not 2"),
        ("cat out.slow absent >/dev/null", "cat exited with an error"),
        ("bash -c 'echo >result; kill -9 $$'", "bash crashed or was killed"),
    ] {
        let line = format!(r#"FUNNEL; [ -z "$IOTRACE_HINTS" ] || {what}; echo >result"#);
        expect_rejection(
            &script(&Sandbox::new(), &["--runs", "2"], &line).succeed().json(),
            reason,
        );
    }
}

/// Sleepers in a new group, in a new session, and with no parent, each of which notes its pid.
const ESCAPES: &str = r#"nap='echo $$ >>pids; exec sleep 600'
    timeout 600 sh -c "$nap" & setsid sh -c "$nap" & (setsid env -i sh -c "$nap" &)"#;

fn sleepers(sandbox: &Sandbox) -> Vec<String> {
    let pids = fs::read_to_string(sandbox.path("pids")).unwrap_or_default();
    pids.lines().map(|pid| format!("/proc/{pid}")).collect()
}

#[track_caller]
fn expect_all_gone(sandbox: &Sandbox) {
    let alive = Vec::from_iter(sleepers(sandbox).iter().map(|it| fs::exists(it).unwrap()));
    assert_eq!(alive, [false; 3]);
}

#[test]
fn a_trial_that_hangs_is_ended_with_all_that_it_started() {
    let sandbox = Sandbox::new();
    let line = format!(r#"FUNNEL; [ -z "$IOTRACE_HINTS" ] || {{ {ESCAPES}; wait; }}"#);
    let result = script(&sandbox, &["--runs", "2"], &line).succeed().json();
    expect_rejection(&result, "was ended after");
    expect_all_gone(&sandbox);
}

#[test]
fn ctrl_c_ends_the_trial_keeps_the_results_and_names_its_files() {
    let sandbox = Sandbox::new();
    let line = format!(r#"FUNNEL; [ -z "$IOTRACE_HINTS" ] || {{ {ESCAPES}; wait; }}"#);
    let running = script(&sandbox, &[], &line).spawn();
    running.wait_until("the first trial", || sleepers(&sandbox).len() == 3);
    running.signal(Signal::INT);
    let result = running.wait().expect_code(130).json();
    assert_eq!((trials(&result).len(), &result["stopped"]), (1, &json!("interrupted")));
    assert_eq!(names(&result["suspect_files"]), ["out.slow", "pids"]);
    expect_all_gone(&sandbox);
}

#[test]
fn background_work_ends_before_the_next_run() {
    let sandbox = Sandbox::new();
    let line = "echo start >>order; FUNNEL; (setsid sh -c 'sleep 0.5; echo end >>order' &)";
    script(&sandbox, &["--runs", "2"], line).succeed();
    assert_eq!(fs::read_to_string(sandbox.path("order")).unwrap(), "start\nend\nstart\nend\n");
}

#[test]
fn idle_background_processes_are_ended_but_not_those_of_others() {
    let sandbox = Sandbox::new();
    let line = r#"sleep 600 >/dev/null 2>&1 & echo $! >other; exec "$0" tune -- sh -c "$1""#;
    let job =
        sandbox.job("sh").untraced().args(["-c", line]).arg(iotrace_tests::product::iotrace());
    let running = job.arg(format!("echo >out; {ESCAPES}")).spawn();
    // Waiting for the command would end its group, and the other process with it.
    let state = || fs::read_to_string(format!("/proc/{}/stat", running.id())).unwrap();
    running.wait_until("the end", || state().contains(") Z "));
    expect_all_gone(&sandbox);
    let other = fs::read_to_string(sandbox.path("other")).unwrap();
    assert!(fs::read(format!("/proc/{}/cmdline", other.trim())).unwrap().starts_with(b"sleep"));
    let run = running.wait().expect_code(0);
    assert!(run.stdout.contains("and so ended: sleep, timeout."), "{run}");
}
