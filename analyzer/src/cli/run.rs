//! `iotrace run`: traces a command, and gives the verdict on it.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, bail, ensure};
use rustix::fs::Access;

use super::{Outcome, input, output, progress, tell, warn};
use crate::launch::{self, Ended, Plan, Role, Wait, library};
use crate::model::Run;
use crate::render::terminal;
use crate::verdict::{Tone, Verdict};
use crate::{drivers, read, source, text};

const EXAMPLES: &str = "\
Examples:
  iotrace run -- mpirun -n 4 ./app          trace a job into ./trace.bin
  iotrace run -o %p-%j.bin -- srun ./app    name the trace after the program and the job
  srun iotrace run -- ./app                 also keep the last calls at a time limit
  iotrace run -- python3 convert.py         a program without MPI
  iotrace run --hint cb_nodes=8 -- srun ./app    try a setting with no rebuild";

/// Trace a command, and say what slowed its I/O
///
/// The command's input, output, signals and exit status pass through unchanged. The verdict goes to
/// standard error. Behind a launcher, rank 0 gives it, and waits a few seconds for the other ranks.
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The trace; %j is the job's id and %p the program [default: IOTRACE_OUTPUT, or trace.bin]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add an MPI-IO hint, an HDF5 property, a variable or access=random, sequential or prefetch; may be repeated [default: IOTRACE_HINTS]
    #[arg(long, value_name = "[PATTERN:]KEY=VALUE")]
    hint: Vec<String>,
    /// Give no verdict; with hints, still warn if data may be damaged
    #[arg(short, long)]
    quiet: bool,
    /// Print the variables and the command that would be run, and stop
    #[arg(long)]
    dry_run: bool,
    /// The job, with its launcher if it has one
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    let hints = launch::hints::gather(&args.hint)?;
    let mut plan = Plan::new(&args.command, &library::find()?, args.output.as_deref(), &hints)?;
    let speaks = matches!(plan.role, Role::Job | Role::Rank(0));
    for doubt in hints.iter().filter(|_| speaks).filter_map(drivers::doubt) {
        warn(&doubt);
    }
    if args.dry_run {
        output::print(&format!("{}\n", plan.shown()))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.output.is_some() && !plan.patience.has_run_out() {
        let refusal =
            || check(&plan.trace).err().map(|why| why.to_string().into()).unwrap_or_default();
        let refusal =
            plan.patience.run(&plan.trace, Wait::Short, refusal, drop).unwrap_or_default();
        let (trace, why) = (plan.trace.display(), String::from_utf8_lossy(&refusal));
        ensure!(why.is_empty(), "cannot trace into {trace}: {why}");
    }
    let was_stalled = plan.patience.has_run_out();
    for program in plan.static_programs.iter().filter(|_| speaks) {
        tell(&format!(
            "iotrace: {} is statically linked, so it runs but cannot be traced. Link it without -static.",
            program.display()
        ));
    }
    let ended = match launch::supervise(&plan) {
        Ok(ended) => ended,
        Err(error) => return Ok(not_started(args.command[0].as_ref(), &error)),
    };
    if was_stalled && !plan.patience.has_run_out() {
        plan.look_again();
    }
    // A hint may damage data, so a job that has one is analyzed however quiet the run.
    let analyzes = !args.quiet || !hints.is_empty();
    let warn_unchecked = || {
        for hint in hints.iter().filter(|hint| drivers::needs_check(hint)) {
            warn(&format!(
                "The setting {hint} can damage some programs' data, and this run was not checked for that."
            ));
        }
    };
    let finish = || {
        let is_checked = match plan.role {
            Role::Job if !analyzes => pack(&plan, true),
            Role::Job => conclude(&plan, ended.status, args.quiet),
            Role::Rank(_) => conclude_as_rank_0(&plan, ended, args.quiet),
        };
        if !is_checked {
            warn_unchecked();
        }
    };
    let has_work = speaks && (plan.role == Role::Job || analyzes);
    if has_work && (plan.patience.has_run_out() || !launch::afterwards(&plan, finish)) {
        let trace = text::typed_path(&plan.trace);
        warn_unchecked();
        tell(&format!("iotrace: no verdict: the file system of {trace} does not answer."));
        tell(&format!("Next, on this host, once it does: iotrace collect {trace}"));
    }
    Ok(launch::exit_like(ended.status))
}

/// A mistyped `-o` is refused before the job has spent its time.
fn check(trace: &Path) -> Result<()> {
    let folder = trace.parent().unwrap_or(trace);
    ensure!(folder.is_dir(), "there is no folder {}; make it first", folder.display());
    let target = if trace.exists() { trace } else { folder };
    if rustix::fs::access(target, Access::WRITE_OK).is_err() {
        bail!("it cannot be written; name another file with -o");
    }
    ensure!(
        read::can_append(trace),
        "something that is not a trace is there; name another file with -o"
    );
    Ok(())
}

/// Says why, and gives the status that a shell would.
fn not_started(program: &Path, error: &std::io::Error) -> ExitCode {
    let name = program.display();
    if error.kind() != ErrorKind::NotFound {
        tell(&format!("iotrace: cannot run {name}: {error}"));
        return ExitCode::from(126);
    }
    let is_here = program.is_file() && program.parent() == Some(Path::new(""));
    let hint = match name.to_string() {
        name if is_here => format!("; for the file here, type ./{name}"),
        name if name.contains(' ') => "; leave out the quotes around the command".into(),
        name if name.contains('=') => format!("; to set a variable, type env {name}"),
        _ => String::new(),
    };
    tell(&format!("iotrace: {name}: command not found{hint}"));
    ExitCode::from(127)
}

/// Brings all that there is of the trace into its file, and says whether that could be done.
fn pack(plan: &Plan, quiet: bool) -> bool {
    let is_collected = read::collect(&plan.trace).is_ok();
    store_symbols(plan, is_collected, quiet);
    is_collected
}

/// A trace that cannot be written has been complained of by the job.
fn store_symbols(plan: &Plan, is_collected: bool, quiet: bool) {
    let added = read::store_symbols(&plan.trace, is_collected, source::everything);
    if !quiet && added.is_ok_and(|added| added.is_partial) {
        warn(super::collect::PARTIAL);
    }
}

/// Says whether there was a trace to judge.
fn conclude(plan: &Plan, status: ExitStatus, quiet: bool) -> bool {
    let gather = || {
        pack(plan, quiet);
        launch::own_run(plan)
    };
    let gathered = progress::show("Gathering", || None, gather);
    match &gathered {
        Ok(Some(run)) => give_verdict(plan, run, status, quiet),
        _ if quiet => {}
        Ok(None) if !plan.static_programs.is_empty() => tell("iotrace: nothing was recorded."),
        Ok(None) => tell(
            "iotrace: nothing was recorded: the command used no traced file, or the library did not \
             reach it. `iotrace doctor` checks the set-up.",
        ),
        Err(error) => tell(&format!("iotrace: no verdict: {error}")),
    }
    matches!(gathered, Ok(Some(_)))
}

/// Likewise.
fn conclude_as_rank_0(plan: &Plan, ended: Ended, quiet: bool) -> bool {
    let judge = |run: &Run| {
        give_verdict(plan, run, ended.status, quiet);
        store_symbols(plan, false, quiet);
    };
    let Err(why) = launch::await_peers(plan, ended, judge) else { return true };
    if !quiet {
        tell(&format!("iotrace: no verdict: {why}."));
        if plan.trace.exists() {
            tell(&format!(
                "Next, when all ranks have ended: iotrace analyze {}",
                text::typed_path(&plan.trace)
            ));
        }
    }
    false
}

/// Warnings on the job's data are given whatever else is left out.
fn give_verdict(plan: &Plan, run: &Run, status: ExitStatus, quiet: bool) {
    let report = input::report(run, false);
    for (applied, added) in report.job.applied.iter().zip(&run.added_hints) {
        // Those that look wrong in themselves were warned of before the job began.
        let (warning, told) = (applied.warning(), drivers::doubt(&added.hint));
        let is_due =
            if applied.risk.is_some() { warning != told } else { !quiet && told.is_none() };
        warning.iter().filter(|_| is_due).for_each(|warning| warn(warning));
    }
    // A job that failed, perhaps before it began, is not to be called healthy.
    let has_none =
        !status.success() && matches!(Verdict::of(&report).tone, Tone::Healthy | Tone::Neutral);
    // A verdict begins with these.
    report.data_warnings().filter(|_| quiet || has_none).for_each(|warning| warn(warning));
    if quiet {
        return;
    } else if has_none {
        tell(&format!("iotrace: no verdict: the command failed ({status})."));
    } else {
        let mut brief = terminal::brief(&report);
        if let Some(cure) = report.findings.first().filter(|_| plan.role == Role::Job) {
            let command = text::printable(&plan.typed);
            brief = drivers::Setup::of(run, None).with_command(&brief, &cure.settings, &command);
        }
        brief.lines().for_each(|line| tell(&format!("iotrace: {line}")));
    }
    let which = if run.runs.len() > 1 { format!(" --run {}", run.number) } else { String::new() };
    tell(&format!("Next: iotrace analyze {}{which}", text::typed_path(&plan.trace)));
}
