//! Checks a set-up by using it, one step at a time, so that a failure has one cause.

mod mpi;
mod tools;
mod trial;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::command::typed;
use super::{Plan, gather, library};
use crate::model::Run;
use crate::report::Report;
use crate::source::why_unsampled;
use crate::text::{self, plural};
use trial::Trial;

/// Every process of a probe prints this.
const MARK: &str = "iotrace-probe";
/// Shell code that makes traced calls for long enough to be sampled, and writes nothing.
const WORK: &str = "i=0 && while [ $i -lt 40000 ]; do i=$((i + 1)); \
                    case $i in *000) : >>\"$0\";; esac; done";

pub struct Request {
    pub launcher: Vec<OsString>,
    pub compiler: Option<OsString>,
    pub limit: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    Works,
    Limited,
    Failed,
}

pub struct Check {
    pub grade: Grade,
    pub finding: String,
    /// Evidence, then what to do.
    pub details: Vec<String>,
}

impl Check {
    fn new(grade: Grade, finding: impl Into<String>) -> Self {
        Self { grade, finding: finding.into(), details: Vec::new() }
    }

    fn works(finding: impl Into<String>) -> Self {
        Self::new(Grade::Works, finding)
    }

    fn limited(finding: impl Into<String>) -> Self {
        Self::new(Grade::Limited, finding)
    }

    fn failed(finding: impl Into<String>) -> Self {
        Self::new(Grade::Failed, finding)
    }

    fn quoting(mut self, trial: &Trial) -> Self {
        self.details.extend(trial.quoted());
        self
    }

    fn advising(mut self, advice: impl Into<String>) -> Self {
        self.details.push(advice.into());
        self
    }
}

/// Tells each check as it ends. Returns the command that traces a program, unless a failure stopped it.
pub fn examine(request: &Request, tell: &mut dyn FnMut(Check)) -> Option<String> {
    steps(request, tell).map_err(tell).ok()
}

fn steps(request: &Request, tell: &mut dyn FnMut(Check)) -> Result<String, Check> {
    let library = library::find().map_err(|error| Check::failed(format!("Library: {error:#}")))?;
    tell(Check::works(format!("Library: {}", library.display())));
    let made = std::env::current_dir()
        .and_then(|here| tempfile::TempDir::with_prefix_in("iotrace-doctor-", here));
    let folder = made.map_err(|error| {
        Check::failed(format!("The working directory cannot be written: {}", error.kind()))
            .advising("Change to a folder in which your jobs write.")
    })?;
    let mut exam = Exam { library, folder: folder.path(), limit: request.limit, tell };
    exam.shells(&[])?;

    let Some(launcher) = tools::launcher(&request.launcher) else {
        let note = Check::limited("There is no mpirun or mpiexec on PATH, so MPI was not tried.");
        (exam.tell)(
            note.advising("Load your MPI module, or name a launcher: iotrace doctor -- srun -n 2"),
        );
        return Ok("iotrace run -- ./app".into());
    };
    match request.compiler.clone().or_else(|| tools::compiler(&launcher)) {
        Some(compiler) => exam.mpi(&launcher, &compiler)?,
        None => {
            exam.shells(&launcher)?;
            let note = Check::limited("There is no mpicc on PATH, so MPI-IO was not tried.");
            (exam.tell)(note.advising("Name your MPI's compiler: iotrace doctor --mpicc COMMAND"));
        }
    }
    Ok(format!("iotrace run -- {} ./app", typed(&launcher)))
}

struct Exam<'a> {
    library: PathBuf,
    folder: &'a Path,
    limit: Duration,
    tell: &'a mut dyn FnMut(Check),
}

impl Exam<'_> {
    /// Traces shells that each write one byte, which needs no compiler.
    fn shells(&mut self, launcher: &[OsString]) -> Result<(), Check> {
        let name = if launcher.is_empty() { "serial" } else { "launched" };
        let data = self.folder.join(name);
        let script = format!("echo >>\"$0\" && {WORK} && echo {MARK}");
        let command =
            [launcher, &["/bin/sh".into(), "-c".into(), script.into(), data.clone().into()]]
                .concat();
        let started = self.untraced(launcher, &command)?.output.matches(MARK).count() as u64;
        let (trial, report, samples) = self.traced(&command, name)?;
        let totals = file(&report, name).map(|file| &file.layers[..]).unwrap_or_default();
        let seen = totals.iter().map(|(_, totals)| totals.bytes_written).sum::<u64>();
        if seen != started {
            let finding = format!("{seen} of {} were traced.", plural(started, "process"));
            return Err(self.unreached(finding, &trial));
        }
        (self.tell)(Check::works(match launcher {
            [] => "A program without MPI is traced, and its trace is read back.".into(),
            _ => format!(
                "iotrace run traces all that `{}` starts: {}.",
                typed(launcher),
                plural(seen, "process")
            ),
        }));
        (self.tell)(samples);
        self.pass_on_warnings(&trial);
        Ok(())
    }

    fn untraced(&self, launcher: &[OsString], words: &[OsString]) -> Result<Trial, Check> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("IOTRACE_MODE", "off");
        let trial = Trial::of(command, self.limit);
        let silent =
            || (!trial.output.contains(MARK)).then(|| "did not start the test program".to_owned());
        let Some(failure) = trial.failure.clone().or_else(silent) else { return Ok(trial) };
        let shown = typed(if launcher.is_empty() { &words[..1] } else { launcher });
        Err(Check::failed(format!("Even without iotrace, `{shown}` {failure}.")).quoting(&trial).advising(
            "Give the launcher as you use it, without a program, in a folder that all nodes see: \
             iotrace doctor -- srun -n 2",
        ))
    }

    /// Runs a command as `iotrace run` does. The check is on its samples.
    fn traced(&self, command: &[OsString], name: &str) -> Result<(Trial, Report, Check), Check> {
        let trace =
            super::plan::without_placeholders(&self.folder.join(name).with_extension("bin"));
        let plan = Plan::new(command, &self.library, Some(trace.as_ref()), &[]);
        let plan = plan.map_err(|error| Check::failed(format!("{error:#}")))?;
        let mut command = plan.command();
        // A site-wide `mpi` would rightly leave the shells out.
        if std::env::var("IOTRACE_MODE").is_ok_and(|mode| mode.trim().eq_ignore_ascii_case("mpi")) {
            command.env("IOTRACE_MODE", "all");
        }
        let trial = Trial::of(command, self.limit);
        if let Some(failure) = &trial.failure {
            let check = Check::failed(format!("The job works untraced, but traced it {failure}."));
            return Err(check
                .quoting(&trial)
                .advising("Try without other tools in LD_PRELOAD, then report this output."));
        }
        match gather(&plan) {
            Ok(Some(run)) => Ok((trial, crate::summary::analyze(&run), check_samples(&run))),
            Ok(None) => Err(self.unreached("The job ran, but left no trace.".into(), &trial)),
            Err(error) => {
                Err(Check::failed(format!("The trace cannot be read: {error}")).quoting(&trial))
            }
        }
    }

    /// Names the likeliest reason why calls are missing from a trace.
    fn unreached(&self, finding: String, trial: &Trial) -> Check {
        let narrowing = ["IOTRACE_MODE", "IOTRACE_INCLUDE", "IOTRACE_EXCLUDE"];
        let set =
            Vec::from_iter(narrowing.into_iter().filter(|name| std::env::var_os(name).is_some()));
        let advice = if trial.output.contains("cannot be preloaded") {
            "Put the library where all nodes see it: export IOTRACE_LIBRARY=$(iotrace lib --dir FOLDER)".into()
        } else if trial.output.contains("GLIBC_") {
            "The nodes' glibc is older than the library's. Use the tarball, or build on such a node.".into()
        } else if !set.is_empty() {
            format!("A setting may be leaving it out. Try: unset {}", set.join(" "))
        } else {
            "The launcher may drop variables. Put iotrace after it: LAUNCHER iotrace run -- ./app"
                .into()
        };
        Check::failed(finding).quoting(trial).advising(advice)
    }

    /// The library's warnings say what to do themselves.
    fn pass_on_warnings(&mut self, trial: &Trial) {
        if let Some(warning) = trial.output.lines().find_map(|line| line.split_once("iotrace: ")) {
            (self.tell)(Check::limited(warning.1));
        }
    }
}

fn file<'a>(report: &'a Report, name: &str) -> Option<&'a crate::report::FileSummary> {
    report.files.iter().find(|file| text::base_name(&file.path) == name)
}

/// Whether the kernel let the processes of a trial be sampled.
fn check_samples(run: &Run) -> Check {
    let who = if run.world_size > 0 { "The ranks' code" } else { "The program's code" };
    let mut own = run.processes.iter().filter(|it| it.rank.is_some() || run.world_size == 0);
    if let Some((because, remedy)) = own.find_map(|process| why_unsampled(process.unsampled?)) {
        return Check::limited(format!("{who} is not sampled: {because}.")).advising(remedy);
    }
    if run.process_ids().all(|id| run.profile(id).samples.is_empty()) {
        return Check::limited("The trial was too short to tell if code is sampled.");
    }
    Check::works(format!("{who} is sampled, so findings can name functions."))
}
