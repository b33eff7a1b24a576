//! `iotrace analyze`: the report on one run.

use std::process::ExitCode;

use super::input::{self, Shareable};
use super::{Outcome, output};
use crate::render::{Measure, html, json, terminal};
use crate::report::Severity;
use crate::text::one_of;

const EXAMPLES: &str = "\
Examples:
  iotrace analyze trace.bin                     a short report, verdict first
  iotrace analyze trace.bin --full              every table
  iotrace analyze trace.bin --html report.html  a page to explore or mail
  iotrace analyze trace.bin --file '*.h5' --ranks 0-3 --from 10 --to 20
  iotrace analyze trace.bin --json --fail-on medium";

/// Say what a job's I/O did, and what was wrong with it
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    forms: output::Forms,
    /// Exit with status 1 if a finding is at least this severe
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    #[arg(value_parser = one_of(&[Severity::Low, Severity::Medium, Severity::High], Severity::name))]
    fail_on: Option<Severity>,
    #[command(flatten)]
    shared: Shareable,
    /// Show every table, and not only the short report
    #[arg(long, help_heading = "Terminal")]
    full: bool,
    #[command(flatten)]
    look: output::Look,
    /// What the heatmaps show [default: time, or bytes if the input has no times]
    #[arg(long, value_name = "WHAT", ignore_case = true, help_heading = "Terminal")]
    measure: Option<Measure>,
    /// Show threads apart, in the full report
    #[arg(long, help_heading = "Terminal")]
    threads: bool,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    args.forms.check(&args.shared.input.paths)?;
    let report = input::report(&args.shared.open()?, args.forms.html.is_some());
    let (measure, threads, full) = (args.measure, args.threads, args.full);
    let options = terminal::Options { measure, threads, full, ..args.look.options() };
    args.forms.emit(
        |out| html::write(&report, out),
        |out| json::write(&report, out),
        || terminal::render(&report, options),
        || terminal::brief(&report),
    )?;
    let failed = args.fail_on.is_some_and(|least| report.worst_severity() >= Some(least));
    Ok(ExitCode::from(u8::from(failed)))
}
