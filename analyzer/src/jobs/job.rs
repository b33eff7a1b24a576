//! One job's row: what `docs/json.md` describes, and the store and every output hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::choice::{Label, day};
use crate::model::{Origin, Run, Text};
use crate::report::{FileSummary, Report, Totals};
use crate::text::{self, base_name};
use crate::verdict::Verdict;
use crate::verdict::cost::UNEXPLAINED;

/// The name of a total's jobs that do not tell theirs.
pub const UNKNOWN: &str = "unknown";
/// The file system of a loss that is on no file, such as a deadlock in messages.
const NO_FILE: &str = "none";
/// How many of a job's files can be among the busiest of all.
const FILES: usize = 5;

/// New fields go last, since scripts count the columns of CSV.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// The trace, or the log with most ranks.
    pub source: String,
    pub run: usize,
    pub core_hours_lost: f64,
    pub seconds_lost: f64,
    /// The rule of the first finding.
    pub cause: Option<String>,
    pub severity: Option<String>,
    pub verdict: String,
    pub advice: Option<String>,
    pub program: String,
    pub user: Option<String>,
    pub uid: Option<u32>,
    pub job_id: Option<String>,
    pub date: Option<String>,
    pub started: Option<f64>,
    pub seconds: f64,
    pub io_seconds: f64,
    pub ranks: u32,
    pub cores: u32,
    pub core_hours: f64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub complete: bool,
    pub command: String,
    /// The command that gives its own report.
    pub report: String,
    pub sources: Vec<String>,
    pub findings: Vec<Loss>,
    pub file_systems: BTreeSet<String>,
    pub files: Vec<File>,
    pub settings: BTreeMap<String, String>,
    // The Parquet files of earlier releases lack what has a default.
    #[serde(default)]
    pub core_hours_curable: f64,
    #[serde(default)]
    pub core_hours_unexplained: f64,
    /// The same in every copy of its files.
    #[serde(default)]
    pub fingerprint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub rule: String,
    pub seconds: f64,
    pub core_hours: f64,
    pub file_system: Option<String>,
    pub severity: Option<String>,
    pub summary: Option<String>,
    pub advice: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    /// In calls, summed over processes.
    pub seconds: f64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Job {
    pub fn new(run: &Run, report: &Report, sources: &[&Path]) -> Self {
        let (job, cores) = (&report.job, cores(run, report));
        let core_hours = |seconds: f64| tidy(seconds * f64::from(cores) / 3600.0);
        let findings = report.findings.iter().map(|finding| {
            let named = report.files.iter().find(|file| Some(&file.path) == finding.file.as_ref());
            Loss {
                rule: finding.rule.into(),
                seconds: tidy(finding.seconds),
                core_hours: core_hours(finding.seconds),
                file_system: match finding.file {
                    Some(_) => named.or(report.files.first()).and_then(|it| it.file_system.clone()),
                    None => Some(NO_FILE.into()),
                },
                severity: Some(finding.severity.name().into()),
                summary: Some(finding.summary.clone()),
                advice: Some(finding.advice.clone()),
            }
        });
        let sources = Vec::from_iter(sources.iter().map(|path| text::path(path)));
        let moved: Totals = report.files.iter().flat_map(FileSummary::lowest_totals).sum();
        let Label { started, user, uid, program } =
            Label::new(run.started, run.user.as_ref(), run.uid, &run.command);
        let mut row = Self {
            source: text::path(&run.path),
            run: job.run,
            verdict: Verdict::of(report).headline,
            program,
            user,
            uid,
            job_id: run.job_id.as_ref().map(Text::to_string),
            date: day(started).map(|day| day.to_string()),
            started,
            seconds: tidy(job.seconds),
            io_seconds: tidy(report.account.io),
            ranks: job.ranks,
            cores,
            core_hours: core_hours(job.seconds),
            bytes_read: moved.bytes_read,
            bytes_written: moved.bytes_written,
            complete: job.complete,
            command: text::command_line(&job.command),
            report: report_command(run, &sources),
            sources,
            findings: findings.collect(),
            file_systems: report.files.iter().filter_map(|file| file.file_system.clone()).collect(),
            files: report.files.iter().take(FILES).map(File::new).collect(),
            settings: settings(report),
            fingerprint: fingerprint(run),
            ..Self::default()
        };
        row.keep_findings(|_| true);
        row
    }

    /// Drops the other findings, and works out all that follows from those that stay.
    pub fn keep_findings(&mut self, is_kept: impl Fn(&Loss) -> bool) {
        self.findings.retain(is_kept);
        let sum =
            |part: fn(&Loss) -> f64| tidy(self.findings.iter().fold(0.0, |sum, it| sum + part(it)));
        (self.seconds_lost, self.core_hours_lost) = (sum(|it| it.seconds), sum(|it| it.core_hours));
        (self.core_hours_curable, self.core_hours_unexplained) =
            (sum(Loss::curable), sum(Loss::unexplained));
        let first = self.findings.first();
        // Earlier releases had these for the first finding alone, and here.
        if first.map(|loss| &loss.rule) != self.cause.as_ref()
            || first.is_some_and(|it| it.advice.is_some())
        {
            self.cause = first.map(|loss| loss.rule.clone());
            self.severity = first.and_then(|loss| loss.severity.clone());
            self.advice = first.and_then(|loss| loss.advice.clone());
        }
    }

    /// The file systems in whose totals it counts.
    pub fn places(&self) -> BTreeSet<&str> {
        let used = self.file_systems.iter().map(String::as_str);
        used.chain(self.findings.iter().map(Loss::place)).collect()
    }

    pub fn label(&self) -> Label {
        let (user, program) = (self.user.clone(), self.program.clone());
        Label { started: self.started, user, uid: self.uid, program }
    }
}

impl Loss {
    /// Every rule but one names a cause, and a change that removes it.
    pub fn has_cure(&self) -> bool {
        self.rule != UNEXPLAINED
    }

    pub fn curable(&self) -> f64 {
        if self.has_cure() { self.core_hours } else { 0.0 }
    }

    pub fn unexplained(&self) -> f64 {
        self.core_hours - self.curable()
    }

    pub fn what_to_try(&self) -> String {
        let advice = self.advice.clone().filter(|advice| !advice.is_empty());
        advice.unwrap_or_else(|| format!("See `iotrace explain {}`.", self.rule))
    }

    /// Its file system, as the totals and the filter name it.
    pub fn place(&self) -> &str {
        self.file_system.as_deref().unwrap_or(UNKNOWN)
    }
}

impl Label {
    /// `started` is in nanoseconds, and 0 if it is not known.
    pub fn new(started: u64, user: Option<&Text>, uid: Option<u32>, command: &[Text]) -> Self {
        Self {
            started: (started > 0).then(|| tidy(crate::model::seconds(started))),
            user: user.map(Text::to_string).or_else(|| Some(uid?.to_string())),
            uid,
            program: program(command),
        }
    }
}

impl File {
    fn new(file: &FileSummary) -> Self {
        let Totals { bytes_read, bytes_written, .. } = file.lowest_totals().sum();
        Self { path: file.path.clone(), seconds: tidy(file.seconds), bytes_read, bytes_written }
    }
}

/// How a run began. Shards are merged by it, so it must not depend on the build.
pub fn fingerprint(run: &Run) -> String {
    let first = run.processes.first();
    let host = first.and_then(|process| run.hosts.get(process.host.index())).map(|it| &it.name);
    let pid = first.map_or(0, |process| process.pid);
    let mut bytes = format!("{} {pid} {}", run.started, run.uid.unwrap_or(0)).into_bytes();
    for text in host.into_iter().chain(&run.job_id).chain(&run.command) {
        bytes.extend([0].iter().chain(text.as_bytes()));
    }
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, &bytes))
}

/// Fourteen digits, which pass through JSON unchanged.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().ok().filter(|value: &f64| value.is_finite()).unwrap_or(0.0)
}

/// Such as `lmp` or `python3 train.py`.
fn program(command: &[Text]) -> String {
    let words = Vec::from_iter(command.iter().map(Text::to_string));
    let name = words.first().map_or(UNKNOWN, |it| base_name(it));
    text::script(&words).map_or(name.into(), |script| format!("{name} {script}"))
}

/// The most ranks at one time, each with the cores that its settings give it.
fn cores(run: &Run, report: &Report) -> u32 {
    let ranks = match run.origin {
        Origin::Trace => {
            let launched = run.processes.iter().filter_map(|process| run.rank_of(process)).max();
            run.world_size.max(launched.map_or(0, |rank| rank.0 + 1))
        }
        // The steps of a job may follow each other.
        Origin::Darshan => {
            let ranks = run.processes.iter().filter(|process| process.rank.is_some());
            let mut changes = BTreeMap::<_, i64>::new();
            for process in ranks {
                *changes.entry(process.start).or_default() += 1;
                *changes.entry(process.known_until.max(process.start + 1)).or_default() -= 1;
            }
            let alive = changes.into_values().scan(0, |alive, change| {
                *alive += change;
                Some(*alive as u32)
            });
            alive.max().unwrap_or(0)
        }
    };
    let setting = |name: &str| {
        let (_, value) = report.job.settings.iter().find(|(own, _)| own == name)?;
        value.parse::<u32>().ok()
    };
    let each = setting("SLURM_CPUS_PER_TASK").or_else(|| setting("OMP_NUM_THREADS")).unwrap_or(1);
    let ranks = ranks.max(1);
    ranks.saturating_mul(each).min(report.job.cores.unwrap_or(u32::MAX)).max(ranks)
}

fn report_command(run: &Run, sources: &[String]) -> String {
    let mut words = vec!["iotrace".to_owned(), "analyze".into()];
    let as_argument =
        |path: &String| if path.starts_with('-') { format!("./{path}") } else { path.clone() };
    words.extend(sources.iter().map(as_argument));
    // Also for the only run, since the next job may append another.
    if run.origin == Origin::Trace {
        words.extend(["--run".into(), run.number.to_string()]);
    }
    text::command_line(&words)
}

/// What may differ between two runs of one program.
fn settings(report: &Report) -> BTreeMap<String, String> {
    let (job, busiest) = (&report.job, report.files.first());
    let mut all = BTreeMap::from_iter(job.settings.iter().cloned());
    // It says where the tracer keeps its calls, and changes nothing in the job.
    all.remove("IOTRACE_SPOOL");
    let details = report.files.iter().filter_map(|file| file.detail.as_deref());
    let mut hints = details.map(|it| it.hints_in_effect.iter().chain(&it.hints_requested));
    let hints = hints.find(|hints| hints.clone().next().is_some()).into_iter().flatten();
    all.extend(hints.map(|(name, value)| (format!("hint {name}"), value.clone())));
    let stripes = busiest.and_then(|file| file.detail.as_ref()?.stripes.last());
    let stripes = stripes.filter(|stripes| stripes.count != u32::MAX);
    let facts = [
        ("arguments", job.command.get(1..).filter(|it| !it.is_empty()).map(text::command_line)),
        ("ranks", (job.ranks > 0).then(|| job.ranks.to_string())),
        ("hosts", (!report.hosts.is_empty()).then(|| report.hosts.len().to_string())),
        ("MPI library", job.mpi_library.clone()),
        ("file system", busiest.and_then(|file| file.file_system.clone())),
        ("stripes", stripes.map(|it| format!("{} of {}", it.count, text::bytes(it.size)))),
    ];
    all.extend(facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?))));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_part_of_its_interpreter_s_name() {
        for (command, name) in [
            ("/opt/bin/lmp -in melt", "lmp"),
            ("/usr/bin/python3.11 -u ./a/train.py 7", "python3.11 train.py"),
            ("bash -c ls", "bash"),
        ] {
            assert_eq!(program(&Vec::from_iter(command.split(' ').map(Text::from))), name);
        }
    }
}
