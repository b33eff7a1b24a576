//! No run builds on the files of another, and what a bad run leaves is mended or named.

use std::fs;

use iotrace_tests::{Mpi, Program, Sandbox, under_both_mpis};
use serde_json::json;

use super::{names, script, trials};

under_both_mpis!(each_file_that_a_rerun_would_build_on_is_named_and_no_other);

fn each_file_that_a_rerun_would_build_on_is_named_and_no_other(mpi: Mpi) {
    let sandbox = Sandbox::new();
    // HDF5 is seen under one MPI, and linked statically under the other.
    let program = Program::new("programs/tune/files.c").compiler(mpi.tool("h5pcc"));
    let program = program.flags([if mpi == Mpi::Mpich { "-shlib" } else { "-noshlib" }]).build();
    let source = include_str!("../../programs/tune/files.c");
    let quoted = |text: &'static str| text.split('"').skip(1).step_by(2);
    for name in quoted(source).filter(|it| it.starts_with("old-") && !it.ends_with(".tmp")) {
        fs::write(sandbox.path(name), [1; 4096]).unwrap();
    }
    let tune = |mode: &str| {
        let line = format!("{} -n 2 {} {mode}; FUNNEL", mpi.tool("mpirun"), program.display());
        script(&sandbox, &["--runs", "2"], &line)
    };
    let result = tune("harmless").succeed().json();
    assert_eq!((trials(&result).len(), &result["notes"]), (2, &json!([])), "{result}");

    // A filter must not hide them.
    let run = tune("harmful").env("IOTRACE_EXCLUDE", "old-*").run().expect_code(2);
    let harmful = source.split("static void harm").nth(1).unwrap();
    let is_case = |it: &&str| ["old-", "new-", "made"].iter().any(|start| it.starts_with(start));
    let expected = std::collections::BTreeSet::from_iter(quoted(harmful).filter(is_case));
    let result = run.json();
    assert_eq!(names(&result["files_to_prepare"]), Vec::from_iter(expected), "{run}");
    assert_eq!((trials(&result).len(), &result["suspect_files"]), (1, &json!([])), "{run}");
    assert!(run.stderr.contains("--prepare"), "{run}");
}

#[test]
fn a_script_is_watched_too_even_where_it_is_not_traced() {
    let sandbox = Sandbox::new();
    let far = sandbox.aside().join("far");
    fs::create_dir(sandbox.path(".cache")).unwrap();
    let old = ["history", "unseen", "rewritten", "copy", "input", "deck", "state", ".cache/count"];
    for name in old.into_iter().chain(far.to_str()) {
        fs::write(sandbox.path(name), "1\n").unwrap();
    }
    // The folder of `far` is not in the command, and so not surveyed.
    let line = r#"echo 2 >>history; env -i sh -c 'echo 2 >>unseen'; echo 2 >>new.log
        n=$(cat "$FAR"); echo $((n + 1)) >"$FAR.tmp"; mv "$FAR.tmp" "$FAR"
        sed s/1/2/ input >tmp; mv tmp deck; cat deck >/dev/null; sed s/1/2/ state >tmp; mv tmp state
        n=$(cat .cache/count); echo 2 >.cache/count; echo >>.cache/new
        echo 2 >>"$FAR.log"; echo 2 | dd of="$FAR.holes" bs=1 seek=9 conv=notrunc
        echo 2 >rewritten; cp input copy; cp input new; rm -f gone; echo >>gone; FUNNEL"#;
    let run = script(&sandbox, &[], line).env("FAR", &far).run().expect_code(2);
    let result = run.json();
    let mut found = names(&result["files_to_prepare"]);
    found.sort_unstable();
    assert_eq!(found, ["count", "far", "history", "state", "unseen"], "{run}");
    assert_eq!(fs::read_to_string(far).unwrap(), "2\n");
}

#[test]
fn a_prepare_must_put_the_file_back() {
    let line = "n=$(cat state); echo $((n + 1)) >state; FUNNEL";
    for (prepare, code, runs) in
        [("cp spare state", 0, 2), ("cp state spare", 2, 1), ("touch state", 2, 1)]
    {
        let sandbox = Sandbox::new();
        ["state", "spare"].iter().for_each(|it| fs::write(sandbox.path(it), "1\n").unwrap());
        let job = script(&sandbox, &["--runs", "2", "--prepare", prepare], line);
        let result = job.run().expect_code(code).json();
        assert_eq!(trials(&result).len(), runs, "{result}");
        assert_eq!(fs::read_to_string(sandbox.path("state")).unwrap(), "2\n");
    }
}

#[test]
fn a_prepare_for_one_file_excuses_no_other() {
    let sandbox = Sandbox::new();
    ["energies", "unseen"].iter().for_each(|it| fs::write(sandbox.path(it), "1\n").unwrap());
    let line = "echo 2 >>energies; env -i sh -c 'echo 2 >>unseen'; FUNNEL";
    let run = script(&sandbox, &["--prepare", "rm -f out.slow"], line).run().expect_code(2);
    assert_eq!(names(&run.json()["files_to_prepare"]), ["energies", "unseen"], "{run}");
    assert_eq!(fs::read_to_string(sandbox.path("energies")).unwrap(), "1\n2\n");
}

#[test]
fn numbered_checkpoints_are_not_advanced() {
    let listed = r#"read n <ckpt_5; for it in ckpt_*; do read n <"$it"; done"#;
    for (find, link, prepare, code, runs) in [
        (listed, "", "true", 2, 1),
        ("n=$(cat latest)", "ln -sf ckpt_$n latest;", "true", 2, 1),
        (listed, "", "rm -f ckpt_6", 0, 1),
        // Only the second run shows this one.
        ("n=5; [ ! -e ckpt_6 ] || n=$(cat ckpt_6)", "", "true", 2, 2),
    ] {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("ckpt_5"), "5\n").unwrap();
        std::os::unix::fs::symlink("ckpt_5", sandbox.path("latest")).unwrap();
        let line = format!("{find}; n=$((n + 1)); echo $n >ckpt_$n; {link} FUNNEL");
        let job = script(&sandbox, &["--runs", "2", "--prepare", prepare], &line);
        let result = job.run().expect_code(code).json();
        assert_eq!(
            names(&result["files_to_prepare"]),
            ["ckpt_6"][..usize::from(code != 0)],
            "{result}"
        );
        assert_eq!(sandbox.path("ckpt_7").exists(), runs == 2, "{result}");
    }
}

#[test]
fn a_restart_that_the_first_run_hid_stops_the_second() {
    let sandbox = Sandbox::new();
    let line = "n=0; [ ! -e state ] || n=$(cat state); echo $((n + 1)) >state; FUNNEL";
    let result = script(&sandbox, &[], line).run().expect_code(2).json();
    assert_eq!(names(&result["files_to_prepare"]), ["state"], "{result}");
    assert!(names(&result["suspect_files"]).contains(&"state"), "{result}");
    assert_eq!(fs::read_to_string(sandbox.path("state")).unwrap(), "2\n");
}

#[test]
fn a_job_that_will_not_run_twice_is_told_to_prepare() {
    for refusal in ["exit 1", "{ echo >other; exit; }"] {
        let line = format!("[ ! -e out.slow ] || {refusal}; FUNNEL");
        let run = script(&Sandbox::new(), &[], &line).run().expect_code(2);
        assert!(
            run.stderr.contains("use --prepare") && !run.stdout.contains("No setting"),
            "{run}"
        );
    }
}

#[test]
fn logs_do_not_stop_the_search() {
    let sandbox = Sandbox::new();
    let line = r#""$0" tune --runs 2 -- sh -c "echo >>new.log; $1" 2>&1 | tee -a tune.log"#;
    let job =
        sandbox.job("sh").untraced().args(["-c", line]).arg(iotrace_tests::product::iotrace());
    let run = job.arg(super::funnel(Mpi::Mpich)).preload(super::workloads::slowdisk()).succeed();
    assert!(run.stdout.contains("Each run appended to new.log,"), "{run}");
    assert!(!run.stdout.contains("tune.log"), "{run}");
}

#[test]
fn what_a_failed_trial_left_is_written_again_or_named() {
    let line = r#"FUNNEL; [ -z "$IOTRACE_HINTS" ] || { truncate -s 5 out.slow; echo >part; env -i sh -c 'echo >other'; exit 3; }"#;
    let line = &format!("echo >>log; {line}");
    for (runs, size, suspects) in
        [("3", 64 << 20, &["log", "part"][..]), ("2", 5, &["log", "out.slow", "part"])]
    {
        let sandbox = Sandbox::new();
        let result = script(&sandbox, &["--runs", runs], line).succeed().json();
        assert_eq!(names(&result["suspect_files"]), suspects, "{result}");
        assert!(result["notes"].to_string().contains("in the trace: other."), "{result}");
        assert_eq!(fs::metadata(sandbox.path("out.slow")).unwrap().len(), size);
    }
}

#[test]
fn what_a_rerun_cannot_mend_does_not_clear_the_trial() {
    // The job never writes the last MiB.
    let line = r#"FUNNEL; truncate -s 65M out.slow
        [ -z "$IOTRACE_HINTS" ] || echo junk | dd of=out.slow bs=1M seek=64 conv=notrunc"#;
    let result = script(&Sandbox::new(), &[], line).run().expect_code(2).json();
    assert!(result["conclusion"].as_str().unwrap().contains("from a bad trial"), "{result}");
    assert_eq!(names(&result["files_to_prepare"]), ["out.slow"]);
    assert_eq!(names(&result["suspect_files"]), ["out.slow"]);
}
