//! `iotrace lib`, `iotrace doctor` and `iotrace manuals`.

use std::fs;

use iotrace_tests::{Job, Mpi, Sandbox, product, under_both_mpis};

under_both_mpis!(doctor_passes_a_working_set_up_and_leaves_nothing);

fn doctor(sandbox: &Sandbox) -> Job {
    sandbox.iotrace(["doctor"]).env("IOTRACE_LIBRARY", product::library()).env_remove("MPICC")
}

fn doctor_passes_a_working_set_up_and_leaves_nothing(mpi: Mpi) {
    let (sandbox, mpirun) = (Sandbox::new(), mpi.tool("mpirun"));
    let said = doctor(&sandbox).arg(&mpirun).succeed().stdout;
    assert!(said.contains("ok    iotrace run traces 2 ranks on 1 host"), "{said}");
    assert!(said.contains("ok    MPI-IO and the POSIX calls beneath it are seen"), "{said}");
    assert!(said.ends_with(&format!("  iotrace run -- {mpirun} -n 2 ./app\n")), "{said}");
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 0);
}

#[test]
fn doctor_takes_a_command_with_its_options_as_one_word() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("/usr/bin", sandbox.path("bin")).unwrap();
    let job = doctor(&sandbox).env("MPICC", "bin/mpicc.mpich -O1").arg("mpirun.mpich -n 1");
    let said = job.succeed().stdout;
    assert!(said.contains("ok    iotrace run traces 1 rank on 1 host"), "{said}");
}

#[test]
fn doctor_names_the_cause_and_what_to_type() {
    let sandbox = Sandbox::new();
    for (job, cause, cure) in [
        (
            doctor(&sandbox).args(["--mpicc", "mpicc.mpich", "mpirun.openmpi"]),
            "the only rank",
            "--mpicc",
        ),
        (
            doctor(&sandbox).args(["--mpicc", "false", "mpirun.mpich"]),
            "The compiler false",
            "--mpicc",
        ),
        (doctor(&sandbox).args(["mpirun.mpich", "-nonsense"]), "Even without iotrace", "doctor --"),
        (doctor(&sandbox).env("IOTRACE_MODE", "off"), "left no trace", "unset IOTRACE_MODE"),
    ] {
        let said = job.run().expect_code(1).stdout;
        let failure = &said[said.find("FAIL").unwrap()..];
        assert!(failure.contains(cause) && failure.contains(cure), "{said}");
    }
}

#[test]
#[cfg(not(debug_assertions))]
fn a_lone_binary_unpacks_a_library_that_traces() {
    let sandbox = Sandbox::new();
    let lone = sandbox.aside().join("iotrace");
    // Copied by another process: a file that this one had open for writing could be busy.
    sandbox.job("cp").untraced().arg(product::iotrace()).arg(&lone).succeed();
    let ask = || sandbox.job(&lone).untraced().arg("lib").env("HOME", sandbox.aside());
    let asking = Vec::from_iter((0..16).map(|_| ask().env_remove("XDG_CACHE_HOME").spawn()));
    let paths = Vec::from_iter(asking.into_iter().map(|job| job.wait().expect_code(0).stdout));
    assert!(paths.iter().all(|path| *path == paths[0]), "{paths:?}");
    let library = std::path::Path::new(paths[0].trim_end());
    assert!(library.starts_with(sandbox.aside().join(".cache/iotrace")));
    sandbox.job("sh").untraced().preload(library).args(["-c", "echo >out"]).succeed();
    assert_eq!(sandbox.report().count("out", "posix", "writes"), 1);
}

#[test]
fn every_command_opens_its_help_with_examples_and_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.iotrace(["manuals", "share"]).succeed();
    let help = sandbox.iotrace(["--help"]).succeed().stdout;
    assert!(help.starts_with("Examples:"), "{help}");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.take_while(|name| *name != "help"));
    assert!(names.contains(&"run"), "{help}");
    let completions =
        fs::read_to_string(sandbox.path("share/bash-completion/completions/iotrace.bash"));
    assert!(completions.unwrap().contains("--dry-run"));
    for name in names {
        assert!(
            sandbox.iotrace([name, "--help"]).succeed().stdout.starts_with("Examples:"),
            "{name}"
        );
        let page = fs::read_to_string(sandbox.path(format!("share/man/man1/iotrace-{name}.1")));
        assert!(page.unwrap().contains("Examples:"), "{name}");
    }
}
