//! Prints the tables of `docs/accuracy.md`. `scripts/accuracy.sh` runs it.

use std::env;
use std::process::ExitCode;

use iotrace_tests::accuracy::{confusion_table, median, trials};
use iotrace_tests::scenario::{self, Scenario, Setting};

const REPEATS: usize = 5;

fn main() -> ExitCode {
    let words: Vec<String> = env::args().skip(1).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let known = |rule: &&str| scenario::ALL.iter().any(|scenario| scenario.rule == *rule);
    match words[..] {
        ["simulated"] => simulated(0),
        ["simulated", first] if first.parse::<u32>().is_ok() => simulated(first.parse().unwrap()),
        ["advice"] => advice(scenario::ALL.into_iter()),
        ["advice", ref rules @ ..] if rules.iter().all(known) => {
            advice(rules.iter().map(|rule| Scenario::named(rule)));
        }
        _ => {
            eprintln!("usage: scripts/accuracy.sh simulated [FIRST_JOB] | advice [RULE...]");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn simulated(first: u64) {
    let trials = trials(first);
    for trial in
        trials.iter().filter(|trial| !trial.is_right() || trial.blames_rightly() == Some(false))
    {
        eprintln!("{trial}");
    }
    print!("{}", confusion_table(&trials));
}

fn advice(scenarios: impl Iterator<Item = Scenario>) {
    println!(
        "| Fault | Run with | Found first | Cleared | Before, s | After, s | Gain, s | Estimate, s | Estimate / gain |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    for scenario in scenarios {
        let Scenario { rule, mpi, setting } = scenario;
        // In turns, so that a change in the machine's speed touches both alike.
        let runs: Vec<_> =
            (0..REPEATS).map(|_| [false, true].map(|cured| scenario.measure(cured))).collect();
        let middle = |values: Vec<f64>| median(values).unwrap_or(f64::NAN);
        let [before, after] =
            [0, 1].map(|cured| middle(runs.iter().map(|run| run[cured].seconds).collect()));
        let findings = runs.iter().filter_map(|[faulty, _]| faulty.report.finding(rule));
        let estimate = middle(findings.filter_map(|finding| finding["seconds"].as_f64()).collect());
        let found =
            runs.iter().filter(|[faulty, _]| faulty.report.first_rule() == Some(rule)).count();
        let cleared = runs.iter().filter(|[_, cured]| cured.report.finding(rule).is_none()).count();
        let shim = match setting {
            Setting::Plain => "",
            Setting::SlowDisk(_) => ", slow disk",
            Setting::SlowMpi(..) => ", slow MPI",
            Setting::OneCore => ", one core",
        };
        let (mpi, gain) = (mpi.name(), before - after);
        println!(
            "| `{rule}` | {mpi}{shim} | {found} of {REPEATS} | {cleared} of {REPEATS} | {before:.2} | {after:.2} | {gain:.2} | {estimate:.2} | {:.2} |",
            estimate / gain
        );
    }
}
