//! `iotrace export`: a run's calls in another tool's format.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{bail, ensure};

use super::input::Shareable;
use super::{Outcome, output, progress, warn};
use crate::export;

const EXAMPLES: &str = "\
Examples:
  iotrace export trace.bin --format csv -o calls.csv
  iotrace export trace.bin -o calls.parquet --file '*.h5'
  iotrace export trace.bin --format perfetto -o job.pftrace --ranks 0-15";

/// Write a run's calls in another tool's format
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The format [default: from the name of FILE]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    shared: Shareable,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One row for each call
    Csv,
    /// The same rows, typed and compressed
    Parquet,
    /// A timeline for ui.perfetto.dev
    #[value(alias = "pftrace")]
    Perfetto,
    /// A log for PyDarshan, Drishti and darshan-parser
    Darshan,
}

pub fn run(args: Args) -> Outcome {
    let named = || clap::ValueEnum::from_str(&output::extension(&args.output), true).ok();
    let Some(format) = args.format.or_else(named) else {
        bail!("say which format to write, as in --format csv; --help lists them");
    };
    let on_screen = output::is_stdout(&args.output) && io::stdout().is_terminal();
    ensure!(format == Format::Csv || !on_screen, "this format is not text; add -o FILE");
    output::check(&args.output, &args.shared.input.paths)?;
    let run = args.shared.open()?;
    let write = || {
        output::save(&args.output, |out| match format {
            Format::Csv => export::csv::write(&run, out),
            Format::Parquet => export::parquet::write(&run, out),
            Format::Perfetto => export::perfetto::write(&run, out),
            Format::Darshan => export::darshan::write(&run, out),
        })
    };
    if on_screen { write() } else { progress::show("Exporting", || Some(run.passes()), write) }?;
    run.warnings().for_each(warn);
    Ok(())
}
