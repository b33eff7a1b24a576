//! A script's steps are its commands, with the files that each one used.

use std::fs;

use iotrace_tests::{Report, Sandbox};
use serde_json::{Value, json};

const COMMANDS: [&str; 3] = [
    "dd if=/dev/zero of=first bs=1M count=3 status=none",
    "dd if=first of=second bs=1M count=2 status=none",
    "cksum second",
];

fn traced(sandbox: &Sandbox, command: &[&str]) -> Report {
    sandbox.iotrace(["run", "-q", "-o"]).arg(sandbox.trace()).arg("--").args(command).succeed();
    sandbox.report()
}

#[track_caller]
fn expect_steps(sandbox: &Sandbox, report: &Report) {
    let steps = report["steps"].as_array().unwrap();
    let column = |key: &str| Value::from_iter(steps.iter().map(|step| step[key].clone()));
    let [first, second] = ["first", "second"].map(|name| sandbox.path(name));
    assert_eq!(column("command"), json!(COMMANDS));
    assert_eq!(column("read"), json!([[], [first], [second]]));
    assert_eq!(column("written"), json!([[first], [second], []]));
    assert_eq!(column("bytes_written"), json!([3 << 20, 2 << 20, 0]));
    assert!(steps.iter().all(|step| step["io_seconds"].as_f64() <= step["seconds"].as_f64()));
}

#[test]
fn those_of_a_shell_of_make_and_of_python_are_the_same() {
    let (script, recipe) = (COMMANDS.join("\n"), COMMANDS.join("\n\t"));
    let python =
        format!("import subprocess\nfor it in {COMMANDS:?}: subprocess.run(it, shell=True)");
    for (command, text) in [
        (&["sh"][..], script.clone()),
        (&["env", "bash"], script),
        (&["make", "-s", "-f"], format!("all:\n\t{recipe}\n")),
        (&["/usr/bin/python3"], python),
    ] {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("job"), text).unwrap();
        expect_steps(&sandbox, &traced(&sandbox, &[command, &["job"]].concat()));
    }
}

#[test]
fn a_program_and_its_forked_workers_are_none() {
    let sandbox = Sandbox::new();
    let script = "import os\nos.fork()\nos.fork()\nopen(str(os.getpid()), 'w').write('x')\n\
                  while True:\n try: os.wait()\n except OSError: break";
    let report = traced(&sandbox, &["/usr/bin/python3", "-c", script]);
    assert_eq!(report["ranks"].as_array().unwrap().len(), 4);
    assert_eq!(report["steps"], json!([]));
}

#[test]
fn a_sleep_between_two_commands_is_not_computing() {
    let script = format!("{}; sleep 1; {}", COMMANDS[0], COMMANDS[1]);
    let report = traced(&Sandbox::new(), &["sh", "-c", &script]);
    assert!(report["account"]["unknown"].as_f64().unwrap() > 0.9, "{:#}", report["account"]);
}

#[test]
fn a_file_that_is_kept_beside_its_index_is_a_result() {
    for (output, is_intermediate) in [("sum", true), ("table.sum", false)] {
        let write = "dd if=/dev/zero of=table bs=64 count=300000 status=none";
        let script = format!("{write}; cksum table >{output}");
        let report = traced(&Sandbox::new(), &["sh", "-c", &script]);
        let findings = report["findings"].as_array().unwrap();
        let is_found = findings.iter().any(|it| it["rule"] == "intermediate-file");
        assert_eq!(is_found, is_intermediate, "{findings:#?}");
    }
}
