//! The variables as people type them, and folders that must not be touched.

use std::fs;
use std::os::unix::fs::symlink;

use iotrace_tests::{Job, Program, Sandbox, product, workloads};
use serde_json::json;

fn writer(sandbox: &Sandbox) -> Job {
    sandbox.job(workloads::writer()).args(["calls", "10"])
}

#[track_caller]
fn warning_of(name: &str, value: &str) -> String {
    let said = writer(&Sandbox::new()).env(name, value).succeed().stderr;
    assert!(said.lines().count() <= 1, "{said}");
    said
}

#[test]
fn a_misspelt_variable_gets_the_right_name() {
    for (typed, meant) in [
        ("IOTRACE_OUPUT", "IOTRACE_OUTPUT"),
        ("IOTRACE_OUT", "IOTRACE_OUTPUT"),
        ("IOTRACE_OUTPUT_FILE", "IOTRACE_OUTPUT"),
        ("IO_TRACE_MODE", "IOTRACE_MODE"),
        ("IOTRACE_MDOE", "IOTRACE_MODE"),
        ("iotrace_budget", "IOTRACE_BUDGET"),
        ("IOTRACE_EXCLUDES", "IOTRACE_EXCLUDE"),
        ("IOTRACE_ARGS", "IOTRACE_ARGUMENTS"),
        ("IOTRACE_DISABLE", "IOTRACE_MODE"),
        ("ITORCAE_OUTPUT", "IOTRACE_OUTPUT"),
    ] {
        let said = warning_of(typed, "x");
        assert!(said.contains(typed) && said.contains(&format!("mean {meant}?")), "{said}");
    }
    for own in ["IOTRACE_ROOT", "IOTRACE_LIB", "IOTRACE_BIN", "IOTRACE_RUN_DIR"] {
        assert_eq!(warning_of(own, "x"), "");
    }
}

#[test]
fn every_variable_in_the_manual_is_in_the_list_of_names() {
    let page = fs::read_to_string(product::root().join("docs/settings.md")).unwrap();
    let first_part = page.lines().take_while(|line| !line.starts_with("## "));
    let rows = first_part.filter(|line| line.starts_with("| `IOTRACE_"));
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    let names = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(names.contains(&"IOTRACE_EXCLUDE"), "{names:?}");
    for name in names {
        assert!(iotrace_format::names::VARIABLES.contains(&name), "{name}");
    }
}

#[test]
fn off_and_times_may_be_typed_as_people_type_them() {
    for mode in ["false", "No", "0", "\"off\"\r", "disabled"] {
        let sandbox = Sandbox::new();
        assert_eq!(writer(&sandbox).env("IOTRACE_MODE", mode).succeed().stderr, "");
        assert!(!sandbox.trace().exists(), "{mode}");
    }
    for time in ["1:30", "00:05:00", "1h30m"] {
        assert_eq!(warning_of("IOTRACE_INTERVAL", time), "");
    }
}

#[test]
fn what_would_match_nothing_gets_a_warning() {
    assert!(warning_of("IOTRACE_OUTPUT", "%h.bin").contains("%h in the trace's name"));
    for path in ["$USER.bin", "\"a.bin\"", "a.bin\r"] {
        assert!(warning_of("IOTRACE_OUTPUT", path).contains("as it stands"), "{path}");
    }
    for list in ["logs,tmp", "/data/{a,b}", "/data/run[12]", "$SCRATCH/tmp", "^/a", "/a|/b", "'/a'"]
    {
        let said = warning_of("IOTRACE_EXCLUDE", list);
        assert!(said.contains(list) && said.contains("IOTRACE_EXCLUDE"), "{said}");
    }
    let sandbox = Sandbox::new();
    let run = sandbox.iotrace(["run", "-o", "%J.bin"]).arg(workloads::writer());
    assert_eq!(run.args(["calls", "1"]).succeed().stderr.matches("no placeholder").count(), 1);
}

#[test]
fn lists_take_commas_patterns_and_links() {
    const FILES: [&str; 4] = ["a/1.log", "a/2.dat", "ab/deep/3.log", "c/4.h5"];
    for (exclude, include, expected) in [
        ("./a,./c", "", "3"),
        ("./a\t./c", "", "3"),
        ("./a, ./c;./ab/deep ./x,", "", ""),
        ("*.log", "", "24"),
        ("*.log", "a/1.log", "124"),
        ("a*/", "", "4"),
        ("./?/*.log", "", "234"),
        ("./**/deep", "", "124"),
        ("/", "*.h5,*.dat", "24"),
        ("link/*.dat", "", "134"),
    ] {
        let sandbox = Sandbox::new();
        symlink("a", sandbox.path("link")).unwrap();
        let script =
            format!("mkdir -p a ab/deep c; for f in {}; do echo >$f; done", FILES.join(" "));
        let job = sandbox.job("sh").args(["-c", &script]).env("IOTRACE_EXCLUDE", exclude);
        assert_eq!(job.env("IOTRACE_INCLUDE", include).succeed().stderr, "");
        let report = sandbox.report();
        let traced = FILES.iter().zip("1234".chars()).filter(|it| report.find_file(it.0).is_some());
        assert_eq!(String::from_iter(traced.map(|it| it.1)), expected, "{exclude} {include}");
    }
}

#[test]
fn arguments_can_be_left_out() {
    for (value, warnings) in [("off", 0), ("of", 1)] {
        let sandbox = Sandbox::new();
        let said = writer(&sandbox).env("IOTRACE_ARGUMENTS", value).succeed().stderr;
        assert_eq!(said.lines().count(), warnings, "{said}");
        assert_eq!(sandbox.report()["job"]["command"], json!([workloads::writer()]));
    }
}

/// The system calls that name a path, of a traced command for which `server` is a mount that is
/// not local.
fn path_calls(sandbox: &Sandbox, variables: &[&str], command: &str) -> String {
    let script = format!(
        "mkdir -p server && mount -t devpts none server && exec strace -f -o ../aside/calls \
         -e trace=%file -E LD_PRELOAD=\"$0\" -E {} {command}",
        variables.join(" -E ")
    );
    let job = sandbox.job("unshare").untraced().args(["--map-root-user", "--mount", "sh", "-c"]);
    job.arg(script).arg(product::library()).succeed();
    fs::read_to_string(sandbox.aside().join("calls")).unwrap()
}

#[test]
fn a_listed_folder_on_a_server_is_not_touched_until_the_program_uses_the_server() {
    let lists = ["IOTRACE_EXCLUDE=$PWD/server/a/b:server", "IOTRACE_INCLUDE=server/c"];
    let sandbox = Sandbox::new();
    let calls = path_calls(&sandbox, &lists, "sh -c 'echo >out.dat'");
    assert!(!calls.contains("/server"), "{calls}");
    assert_eq!(sandbox.report().count("out.dat", "posix", "writes"), 1);
    let calls = path_calls(&sandbox, &lists, "sh -c 'test -e server/x; echo >out.dat'");
    assert!(calls.contains("/server/a/b"), "{calls}");
}

#[test]
fn a_path_in_a_known_folder_costs_no_look_up() {
    let program = Program::new("workloads/patterns.c").build();
    for (pattern, counted) in [("stat", "stats"), ("missing", "failed"), ("open", "opens")] {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.path("a/b/c")).unwrap();
        fs::write(sandbox.path("a/b/c/file"), "").unwrap();
        symlink("a", sandbox.path("link")).unwrap();
        let command = format!("{} {pattern} 1000 link/b/c/file", program.display());
        let calls = path_calls(&sandbox, &["IOTRACE_MODE=all"], &command);
        // What is known is checked again each second.
        let looks = calls.lines().filter(|it| it.contains("readlink") && it.contains("/a/b/c"));
        assert!(looks.count() < 100, "{pattern}: {calls}");
        let file = if pattern == "missing" { "a/b/c/file.none" } else { "a/b/c/file" };
        assert_eq!(sandbox.report().count(file, "posix", counted), 1000, "{pattern}");
    }
}

#[test]
fn a_process_that_is_not_traced_names_no_path_of_ours() {
    for mode in ["IOTRACE_MODE=off", "IOTRACE_MODE=mpi"] {
        let sandbox = Sandbox::new();
        let variables = [mode, "IOTRACE_EXCLUDE=listed/a", "IOTRACE_OUTPUT=listed/trace.bin"];
        let calls = path_calls(&sandbox, &variables, "env mkdir -p made/below");
        assert!(!calls.contains("listed") && !calls.contains("faccessat("), "{calls}");
        assert!(!calls.contains("spool") && !calls.contains("readlink"), "{calls}");
    }
}
