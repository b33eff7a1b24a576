//! The commands as users and scripts meet them: statuses, errors, pipes, colour and output files.

use std::fs;

use iotrace_simulator::{Cause, Shape, Wish};
use iotrace_tests::{Sandbox, product};

/// Writes the trace of a simulated job.
pub fn simulate(sandbox: &Sandbox, name: &str, ranks: u32, causes: &[Cause]) {
    let (ranks, causes, shape) = (Some(ranks), causes.to_vec(), Some(Shape::Aggregated));
    let wish = Wish { seed: 1, ranks, causes, shape, ..Wish::default() };
    fs::write(sandbox.path(name), wish.draw().unwrap().trace()).unwrap();
}

fn with_a_late_rank() -> Sandbox {
    let sandbox = Sandbox::new();
    simulate(&sandbox, "trace.bin", 4, &[Cause::LateArrival]);
    sandbox
}

#[test]
fn both_binaries_give_the_verdict_on_the_first_screen() {
    let sandbox = with_a_late_rank();
    let text = sandbox.iotrace(["analyze", "trace.bin"]).env("COLUMNS", "80").succeed().stdout;
    let short = sandbox.job(product::analyze()).untraced().arg("trace.bin").env("COLUMNS", "80");
    assert_eq!(short.succeed().stdout, text);
    let screen = text.lines().take(24).collect::<Vec<_>>().join("\n");
    assert!(["Verdict:", "late-arrival", "Try:"].iter().all(|it| screen.contains(it)), "{screen}");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn a_late_rank_among_many_has_a_heatmap_row_of_its_own() {
    let sandbox = Sandbox::new();
    simulate(&sandbox, "trace.bin", 300, &[Cause::LateArrival]);
    let label = format!("only {} ", sandbox.report().expect_first("late-arrival")["ranks"][0]);
    let text = sandbox.iotrace(["analyze"]).env("LC_ALL", "C").succeed().stdout;
    let lines: Vec<_> = text.lines().collect();
    let own = lines.iter().position(|line| line.trim_start().starts_with(&label)).unwrap();
    let busy = |line: &str| line.matches('#').count();
    assert!(busy(lines[own]) < busy(lines[own - 1]), "{text}");
}

#[test]
fn fail_on_sets_the_status_and_still_reports() {
    let sandbox = with_a_late_rank();
    simulate(&sandbox, "healthy.bin", 4, &[]);
    let failed = sandbox.iotrace(["analyze", "--json", "--fail-on", "medium"]).run().expect_code(1);
    assert_eq!(failed.json()["findings"][0]["rule"], "late-arrival");
    sandbox.iotrace(["analyze", "healthy.bin", "--fail-on", "medium"]).succeed();
}

#[test]
fn a_mistake_gets_one_line_and_status_2() {
    let sandbox = with_a_late_rank();
    let trace = fs::read(sandbox.trace()).unwrap();
    fs::write(sandbox.path("empty.bin"), "").unwrap();
    fs::write(sandbox.path("notes.txt"), "These are not the calls of any job.").unwrap();
    let mistakes = [
        ("analyze gone.bin", "gone.bin"),
        ("analyze empty.bin", "is empty"),
        ("analyze notes.txt", "notes.txt"),
        ("analyze --from 2 --to 1", "--to"),
        ("analyze --ranks 0 1", "without spaces"),
        ("analyze trace.bin --ranks 0, 2-3", "without spaces"),
        ("analyze --file empty.bin notes.txt", "quote the glob"),
        ("analyze trace.bin --file empty.bin notes.txt", "quote the glob"),
        ("diff trace.bin --before-run 5", "--before-run takes 1 to 1"),
        ("analyze --html trace.bin", "not overwritten"),
        ("analyze notes.txt --html trace.bin", "not overwritten"),
        ("analyze --html nowhere/report.html", "no folder nowhere"),
        ("analyze --html /dev/full", "No space left"),
        ("export -o ./trace.bin --format csv", "not overwritten"),
        ("export -o calls.txt", "--format"),
        ("diff trace.bin", "second trace"),
        ("plot -o map.jpg", ".svg or .png"),
        ("plot -o map.svg --layer hdf5", "nothing to plot"),
        ("explain late-arival", "did you mean late-arrival?"),
    ];
    for (command, wanted) in mistakes {
        let refused = sandbox.iotrace(command.split(' ')).run().expect_code(2);
        let one_line = refused.stdout.is_empty() && refused.stderr.lines().count() == 1;
        assert!(one_line && refused.stderr.contains(wanted), "{refused}");
    }
    assert_eq!(fs::read(sandbox.trace()).unwrap(), trace);
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 3);
}

#[test]
fn values_are_read_as_people_type_them_or_refused_with_an_example() {
    let sandbox = with_a_late_rank();
    let text = |options: [&str; 3]| sandbox.iotrace(["analyze"]).args(options).succeed().stdout;
    assert_eq!(
        text(["--run=1\r", "--top= 2 ", "--measure=BYTES"]),
        text(["--run=1", "--top=2", "--measure=bytes"])
    );
    for (option, value, example) in
        [("--run", "last", "such as 2"), ("--ranks", "-1", "0-3,8"), ("--from", "-1s", "200ms")]
    {
        let refused = sandbox.iotrace(["analyze", option, value]).run().expect_code(2);
        assert!(refused.stderr.contains(example), "{refused}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = with_a_late_rank();
    for command in ["analyze", "analyze --json", "export --format csv", "export --format parquet"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut iotrace = std::process::Command::new(product::iotrace());
        iotrace.args(command.split(' ')).current_dir(sandbox.dir()).stdout(writer);
        let output = iotrace.env("IOTRACE_SPOOL", sandbox.spool()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let sandbox = with_a_late_rank();
    let coloured = |command: &str| {
        let command = command.replace("analyze", &format!("{:?}", product::analyze()));
        let terminal = sandbox.job("script").untraced().args(["-qec", &command, "/dev/null"]);
        let terminal = terminal.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR");
        let text = terminal.env_remove("CLICOLOR_FORCE").succeed().stdout;
        assert!(text.contains("Verdict"), "{text}");
        text.contains("\u{1b}[1m")
    };
    assert!(coloured("analyze"));
    assert!(!coloured("NO_COLOR=1 analyze"));
    assert!(!coloured("analyze | cat"));
    assert!(coloured("analyze --color always | cat"));
}

#[test]
fn plot_writes_the_format_that_the_name_asks_for() {
    let sandbox = with_a_late_rank();
    for (name, opening) in [("map.png", &b"\x89PNG"[..]), ("map.SVG", b"<svg ")] {
        sandbox.iotrace(["plot", "-o", name, "--ranks", "1-2"]).succeed();
        assert!(fs::read(sandbox.path(name)).unwrap().starts_with(opening));
    }
}
