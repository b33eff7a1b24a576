//! `iotrace collect`: packs what belongs to a trace into its one file.

use std::path::PathBuf;
use std::process::ExitCode;

use super::{Outcome, output, progress};
use crate::{read, text};

const EXAMPLES: &str = "\
Examples:
  iotrace collect trace.bin    before copying the trace elsewhere";

/// Gather leftover spools and other hosts' parts into a trace
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The trace to complete, or the folder of a trace.bin
    #[arg(default_value = "trace.bin")]
    trace: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    let trace = if args.trace.is_dir() { args.trace.join("trace.bin") } else { args.trace };
    let collected = progress::show("Collecting", || None, || read::collect(&trace))?;
    for line in collected.to_string().lines() {
        output::print(&format!("{}\n", text::printable(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}
