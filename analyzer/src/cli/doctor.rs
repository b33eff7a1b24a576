//! `iotrace doctor`: tries tracing with the user's own launcher.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use super::{Outcome, output};
use crate::launch::doctor::{self, Grade, Request};
use crate::text::printable;

const EXAMPLES: &str = "\
Examples:
  iotrace doctor                             with the mpirun or srun that it finds
  iotrace doctor -- srun -N 2 -n 2           across two nodes
  iotrace doctor --mpicc cc -- srun -n 2     on a Cray";

/// Trace a tiny job, and say what works, what does not, and what to type
///
/// The job runs in a temporary folder inside the working directory, which all its nodes must see.
/// The exit status is 1 if a check failed.
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The MPI C compiler [default: MPICC, or the launcher's mpicc]
    #[arg(long, value_name = "COMMAND")]
    mpicc: Option<OsString>,
    /// How long each job may take, waiting in a queue included
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The launcher and its options, without a program
    #[arg(trailing_var_arg = true)]
    launcher: Vec<OsString>,
}

pub fn run(Args { mpicc, timeout, launcher }: Args) -> Outcome<ExitCode> {
    let request = Request { launcher, compiler: mpicc, limit: Duration::from_secs(timeout.into()) };
    let mut failed = false;
    let next = doctor::examine(&request, &mut |check| {
        failed |= check.grade == Grade::Failed;
        let label = match check.grade {
            Grade::Works => "ok",
            Grade::Limited => "note",
            Grade::Failed => "FAIL",
        };
        let mut lines = format!("{label:<6}{}\n", printable(&check.finding));
        lines.extend(check.details.iter().map(|line| format!("      {}\n", printable(line))));
        let _ = output::print(&lines);
    });
    output::print(&match next {
        Some(command) if !failed => {
            format!("\nTrace your own program with:\n  {}\n", printable(&command))
        }
        _ => "\nMend what failed, and run this again.\n".into(),
    })?;
    Ok(ExitCode::from(u8::from(failed)))
}
