//! Scores the analyzer's first finding against the truth about simulated jobs.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Mutex;
use std::{fs, thread};

use iotrace_simulator::{Case, Planted, Wish};
use serde_json::Value;

use crate::{Report, Sandbox, product};

/// Of these, 500 have one or two causes and the rest are healthy.
const JOBS: u64 = 667;
/// Of two causes, the cheaper may come first if it costs this share of the other.
const NEAR_TIE: f64 = 0.8;

/// One job, and what the analyzer made of it.
pub struct Trial {
    pub number: u64,
    pub case: Case,
    /// For a healthy job, the first of medium or high severity.
    pub first: Option<Value>,
}

impl Trial {
    fn new(number: u64, case: Case, report: &Report) -> Self {
        let healthy = case.planted.is_empty();
        let first =
            if healthy { report.alarms().first().copied() } else { report.findings().first() };
        Self { number, case, first: first.cloned() }
    }

    fn rule(&self) -> Option<&str> {
        self.first.as_ref()?["rule"].as_str()
    }

    /// The cause that the first finding names, if it is one that may come first.
    fn named(&self) -> Option<&Planted> {
        let least = NEAR_TIE * self.case.planted.first()?.seconds;
        let mut leading = self.case.planted.iter().filter(|planted| planted.seconds >= least);
        leading.find(|planted| self.rule() == Some(&planted.cause.to_string()))
    }

    pub fn is_healthy(&self) -> bool {
        self.case.planted.is_empty()
    }

    pub fn is_right(&self) -> bool {
        if self.is_healthy() { self.first.is_none() } else { self.named().is_some() }
    }

    /// Whether a right finding names exactly the ranks to blame, where there are such.
    pub fn blames_rightly(&self) -> Option<bool> {
        let culprits: Vec<u32> = self.named()?.culprits.clone()?.collect();
        Some(self.first.as_ref()?["ranks"] == Value::from(culprits))
    }

    /// A right finding's seconds over what the cure gains.
    fn estimate_ratio(&self) -> Option<f64> {
        Some(self.first.as_ref()?["seconds"].as_f64()? / self.named()?.seconds)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "case {}: {}\n    ", self.number, self.case)?;
        let Some(first) = &self.first else { return out.write_str("found nothing") };
        let seconds = first["seconds"].as_f64().unwrap_or_default();
        write!(out, "found {} {seconds:.2} s: {}", first["rule"], first["summary"])
    }
}

/// Simulates and analyzes the jobs from number `first` on.
pub fn trials(first: u64) -> Vec<Trial> {
    product::iotrace();
    let (numbers, trials) = (Mutex::new(first..first + JOBS), Mutex::new(Vec::new()));
    let next = || numbers.lock().unwrap().next();
    // It keeps every core busy, which would starve the spinning ranks of other tests.
    let sandbox = Sandbox::alone();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(number) = next() {
                    let case = Wish::numbered(number).draw().expect("any two causes can do harm");
                    let trace = sandbox.path(format!("{number}.bin"));
                    fs::write(&trace, case.trace()).expect("the sandbox is writable");
                    let trial = Trial::new(number, case, &sandbox.report_of([&trace]));
                    fs::remove_file(trace).expect("the sandbox is writable");
                    trials.lock().unwrap().push(trial);
                }
            });
        }
    });
    let mut trials = trials.into_inner().unwrap();
    trials.sort_by_key(|trial| trial.number);
    trials
}

/// How many of `verdicts` are true, and how many there are.
pub fn tally(verdicts: impl Iterator<Item = bool>) -> (usize, usize) {
    verdicts.fold((0, 0), |(good, all), verdict| (good + usize::from(verdict), all + 1))
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The confusion table in Markdown: a row for each costliest cause, with what came first instead.
pub fn confusion_table(trials: &[Trial]) -> String {
    let mut rows: BTreeMap<_, Vec<&Trial>> = BTreeMap::new();
    for trial in trials {
        let cause = trial.named().or(trial.case.planted.first()).map(|planted| planted.cause);
        rows.entry((cause.is_none(), cause)).or_default().push(trial);
    }
    let mut table = String::from(
        "| Costliest cause | Jobs | Right | Came first instead | Right ranks | Estimate / gain |\n\
         |---|--:|--:|---|--:|--:|\n",
    );
    for ((_, cause), trials) in rows {
        let name = cause.map_or("none: healthy".into(), |cause| format!("`{cause}`"));
        table += &row(&name, &trials);
    }
    let faulty: Vec<_> = trials.iter().filter(|trial| !trial.is_healthy()).collect();
    let (right, all) = tally(faulty.iter().map(|trial| trial.is_right()));
    let pairs = faulty.iter().filter(|trial| trial.case.planted.len() > 1);
    let (right_pairs, pairs) = tally(pairs.map(|trial| trial.is_right()));
    let close = faulty
        .iter()
        .filter_map(|trial| trial.estimate_ratio())
        .filter(|ratio| (ratio - 1.0).abs() <= 0.25);
    let _ = write!(
        table,
        "\nThe first finding is right in {right} of {all} faulty jobs, and in {right_pairs} of the {pairs} with two causes.\n\
         Its estimate is within 25% of the gain in {} of those {right}.\n",
        close.count()
    );
    table
}

fn row(name: &str, trials: &[&Trial]) -> String {
    let (right, all) = tally(trials.iter().map(|trial| trial.is_right()));
    let mut instead = BTreeMap::<_, u32>::new();
    for trial in trials.iter().filter(|trial| !trial.is_right()) {
        *instead
            .entry(trial.rule().map_or("nothing".into(), |rule| format!("`{rule}`")))
            .or_default() += 1;
    }
    let instead: Vec<_> = instead.iter().map(|(rule, count)| format!("{rule} {count}")).collect();
    let ranks = match tally(trials.iter().filter_map(|trial| trial.blames_rightly())) {
        (_, 0) => String::new(),
        (right, all) => format!("{right} of {all}"),
    };
    let ratio = median(trials.iter().filter_map(|trial| trial.estimate_ratio()).collect());
    let ratio = ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
    format!("| {name} | {all} | {right} | {} | {ranks} | {ratio} |\n", instead.join(", "))
}
