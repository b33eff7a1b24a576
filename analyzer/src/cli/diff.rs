//! `iotrace diff`: what changed between two runs.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::input::{self, Filters};
use super::{Outcome, output, whole_number};
use crate::model::Run;
use crate::read::{self, Problem};
use crate::render::diff::Diff;
use crate::render::{html, json, terminal};
use crate::report::Report;
use crate::text::printable_lines;

const EXAMPLES: &str = "\
Examples:
  iotrace diff before.bin after.bin             the largest change first
  iotrace diff trace.bin                        the last two runs in one trace
  iotrace diff trace.bin --before-run 1 --after-run 3
  iotrace diff before.bin after.bin --html diff.html";

/// Say what changed between two runs
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// A trace or a Darshan log
    before: PathBuf,
    /// Another [default: a later run in BEFORE]
    after: Option<PathBuf>,
    #[command(flatten)]
    forms: output::Forms,
    /// Which run of BEFORE, counted from 1 [default: the latest, or in one trace the one before]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    before_run: Option<usize>,
    /// Which run of AFTER [default: the latest]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    after_run: Option<usize>,
    /// Say which run is faster even if their programs, ranks or amounts of data differ
    #[arg(long)]
    same_work: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    look: output::Look,
}

pub fn run(args: Args) -> Outcome {
    args.forms.check(&Vec::from_iter(args.after.iter().chain([&args.before]).cloned()))?;
    let (before, after) = reports(&args)?;
    let diff = Diff::new(&before, &after);
    let diff = if args.same_work { diff.of_same_work() } else { diff };
    args.forms.emit(
        |out| html::write_diff(&diff, out),
        |out| json::write_diff(&diff, out),
        || terminal::render_diff(&diff, args.look.options()),
        || printable_lines([diff.headline(), diff.detail()]),
    )
}

fn reports(args: &Args) -> Result<(Report, Report)> {
    let open = |path: &PathBuf, run, option: &str| {
        let opened = args.filters.open(std::slice::from_ref(path), run);
        opened.map_err(|error| match error.downcast_ref() {
            Some(read::Error { problem: Problem::NoSuchRun { asked, runs }, .. }) => {
                anyhow!(
                    "{}: there is no run {asked}; {option} takes 1 to {runs} here",
                    path.display()
                )
            }
            _ => error,
        })
    };
    let after = open(args.after.as_ref().unwrap_or(&args.before), args.after_run, "--after-run")?;
    let number = match (&args.after, args.before_run) {
        (None, None) => Some(previous(&after).with_context(|| {
            let path = args.before.display();
            format!("{path} holds no run before run {}; name a second trace", after.number)
        })?),
        (Some(path), None) if output::is_same_file(path, &args.before) => previous(&after),
        (_, chosen) => chosen,
    };
    let before = open(&args.before, number, "--before-run")?;
    let details = args.forms.html.is_some();
    Ok((input::report(&before, details), input::report(&after, details)))
}

/// The run before this one, passing over stray commands between two MPI jobs.
fn previous(run: &Run) -> Option<usize> {
    let earlier = run.runs.iter().filter(|other| other.number < run.number);
    let alike =
        earlier.max_by_key(|other| ((other.ranks > 0) == (run.world_size > 0), other.number));
    alike.map(|other| other.number)
}
