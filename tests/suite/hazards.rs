//! The hazard cases: ordinary programs that tracers get wrong. Each runs with and without the
//! library, must behave the same, and must be counted exactly.

use std::fs;
use std::time::Duration;

use iotrace_tests::{Sandbox, product};

/// The cases are split in parts only so that they run side by side.
fn run_part(part: usize, parts: usize) {
    let folder = product::root().join("tests/hazards");
    let files = fs::read_dir(folder.join("cases")).unwrap().map(|entry| entry.unwrap().path());
    let sources = files.filter(|path| path.extension().is_some_and(|end| end != "h"));
    let mut names = Vec::from_iter(sources.map(|path| path.file_stem().unwrap().to_owned()));
    names.sort();
    let sandbox = Sandbox::new();
    let runner = sandbox.job(folder.join("run.py")).untraced().time_limit(Duration::from_secs(900));
    let runner = runner.arg("--lib").arg(product::library()).arg("--cli").arg(product::iotrace());
    let finished = runner.arg("--only").args(names.iter().skip(part).step_by(parts)).succeed();
    assert!(finished.stdout.matches("PASS").count() >= names.len() / parts, "{finished}");
}

#[test]
fn first_half() {
    run_part(0, 2);
}

#[test]
fn second_half() {
    run_part(1, 2);
}
