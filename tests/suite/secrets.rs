//! No text of a trace, a spool or a warning holds a secret. Each secret here begins with `hidden`.

use std::fs;
use std::path::Path;

use iotrace_tests::{Mpi, Program, Sandbox, under_both_mpis, workloads};

/// The file as text, which must hold no secret.
#[track_caller]
fn clean(path: impl AsRef<Path>) -> String {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let leak = text.split(char::is_control).find(|part| part.contains("hidden"));
    assert_eq!(leak, None);
    text
}

#[test]
fn a_command_line_is_masked() {
    let sandbox = Sandbox::new();
    let script = "\"$0\" calls 1 --password hidden db://me:hidden@host --passes 3; echo >log";
    let job = sandbox.job("bash").args(["-c", script]).arg(workloads::writer());
    job.args(["https://host/?access_token=hidden", "--token", "hidden", "API_KEY=hidden"])
        .succeed();
    assert!(clean(sandbox.trace()).contains("--passes 3"));
}

#[test]
fn a_text_that_is_too_long_to_keep_leaves_no_start_of_a_token() {
    let (sandbox, address) = (Sandbox::new(), format!("https://hidden.{}@host", "a".repeat(5000)));
    let job = sandbox.job("sh").args(["-c", "echo >log", &format!("get {address}")]);
    job.env("IOTRACE_BUDGET", &address).env("HDF5_SERVER", &address).succeed();
    assert!(clean(sandbox.trace()).contains("get ..."));
}

#[test]
fn an_address_that_is_tried_as_a_path_is_masked_in_the_spool_and_the_trace() {
    let sandbox = Sandbox::new();
    let script = "echo >log; for it; do test -e \"$it\"; done; kill -9 $$";
    let job = sandbox.job("sh").args(["-c", script, "sh"]).env("IOTRACE_ARGUMENTS", "off");
    job.args(["https://me:hidden@host/x.git", "https://hidden@host/", "s3://b/k?sig=hidden"]).run();
    let spools = fs::read_dir(sandbox.spool()).unwrap().map(|entry| clean(entry.unwrap().path()));
    assert!(String::from_iter(spools).contains("https:/me:***@host/x.git"));
    assert_eq!(sandbox.report().count("https:/me:***@host/x.git", "posix", "failed"), 1);
    clean(sandbox.trace());
}

#[test]
fn real_files_stay_apart_and_ordinary_ones_keep_their_names() {
    let sandbox = Sandbox::new();
    let ordinary = ["node_modules/@scope/a", "me@host/a", "year=2020/key=7/token=BTC/a"];
    let secret = ["a?token=hidden1", "a?token=hidden2", "me:hidden1@host/a", "me:hidden2@host/a"];
    let script = "for it; do mkdir -p \"$(dirname \"$it\")\"; echo >\"$it\"; done
        ln -s \"$it\" link; cat link; cp /bin/cat me:hidden1@host; cd me:hidden1@host; ./cat a";
    let job = sandbox.job("sh").args(["-c", script, "sh"]).env("IOTRACE_ARGUMENTS", "off");
    job.args(ordinary).args(secret).succeed();
    clean(sandbox.trace());
    let report = sandbox.report();
    for name in ordinary {
        assert_eq!(report.count(name, "posix", "bytes_written"), 1);
    }
    let written = report.files().iter().filter(|file| file["posix"]["bytes_written"] == 1);
    assert_eq!(written.count(), ordinary.len() + secret.len());
}

#[test]
fn a_warning_is_masked() {
    let sandbox = Sandbox::new();
    let job = sandbox.job(workloads::writer()).args(["calls", "1"]);
    let said = job.env("IOTRACE_BUDGET", "https://me:hidden@host").succeed().stderr;
    assert!(said.contains("https://me:***@host"), "{said}");
    clean(sandbox.trace());
}

fn hints_regions_and_the_names_of_mpi_files_are_masked(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let job = sandbox.mpirun(mpi, 2, Program::new("programs/secrets/hinted.c").mpi(mpi).build());
    job.env("IOTRACE_HINTS", "proxy=http://me:hidden@host;s3_key=hidden").succeed();
    assert!(clean(sandbox.trace()).contains("s3_endpoint"));
    let report = sandbox.report();
    let opened = report.files().iter().filter(|file| file["mpiio"]["opens"] == 2);
    assert_eq!(opened.count(), 1, "{:#}", report["files"]);
}

under_both_mpis!(hints_regions_and_the_names_of_mpi_files_are_masked);
