//! The command line. A subcommand is one module with `Args` and `run`, and one line in the list below.

mod analyze;
mod collect;
mod diff;
mod doctor;
mod explain;
mod export;
mod input;
mod jobs;
mod library;
mod manuals;
mod memory;
mod output;
mod plot;
mod progress;
mod run;
mod tune;

use std::io::{self, Write};
use std::process::{ExitCode, Termination};

use clap::{CommandFactory, FromArgMatches, Parser};
pub use memory::Allocator;

macro_rules! subcommands {
    ($($variant:ident $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self) -> Outcome<ExitCode> {
                match self { $(Self::$variant(args) => $module::run(args).map(Termination::report),)* }
            }
        }
    };
}

subcommands! {
    Run run,
    Analyze analyze,
    Tune tune,
    Diff diff,
    Jobs jobs,
    Plot plot,
    Export export,
    Collect collect,
    Explain explain,
    Lib library,
    Doctor doctor,
    Manuals manuals,
}

/// An error is printed as one line, and gives exit status 2.
type Outcome<T = ()> = anyhow::Result<T>;

const EXAMPLES: &str = "\
Examples:
  iotrace run -- mpirun -n 4 ./app              trace a job into ./trace.bin
  iotrace analyze trace.bin                     say where its I/O time went
  iotrace analyze trace.bin --html report.html  write a page to explore or mail
  iotrace tune -- mpirun -n 4 ./app             find faster settings, with no rebuild
  iotrace diff before.bin after.bin             say what changed
  iotrace jobs runs/                            rank many jobs by the time that they lost
  iotrace doctor                                check that tracing works here";

/// Explains where an MPI job's I/O time went
#[derive(Parser)]
#[command(name = "iotrace", version, before_help = EXAMPLES, max_term_width = 100)]
#[command(arg_required_else_help = true, propagate_version = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The definition of `iotrace`, from which manuals and completions are made.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs `iotrace` with this process's arguments.
pub fn iotrace() -> ExitCode {
    finish(Cli::parse().command.run())
}

/// Runs `analyze` with this process's arguments.
pub fn analyze() -> ExitCode {
    let command = clap::Command::new("analyze").version(env!("CARGO_PKG_VERSION"));
    let matches = <analyze::Args as clap::Args>::augment_args(command.max_term_width(100));
    let args = analyze::Args::from_arg_matches(&matches.get_matches());
    finish(analyze::run(args.unwrap_or_else(|error| error.exit())))
}

fn finish(outcome: Outcome<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        tell(&format!("iotrace: {error:#}"));
        ExitCode::from(2)
    })
}

fn whole_number(typed: &str) -> Result<usize, &'static str> {
    typed.trim().parse().map_err(|_| "give a whole number in plain digits, such as 2")
}

/// One line on standard error, which may be closed.
fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", crate::text::printable(message));
}

fn warn(warning: &str) {
    tell(&format!("iotrace: warning: {warning}"));
}
