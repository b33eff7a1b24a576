//! `iotrace collect`: packs what belongs to a trace into its one file.

use std::path::PathBuf;

use super::{Outcome, output, progress};
use crate::{read, source, text};

pub(super) const PARTIAL: &str = "There was no time or room to store all function names and lines \
    in the trace. Run `iotrace collect` on it until this is no longer said, or keep the binaries.";

const EXAMPLES: &str = "\
Examples:
  iotrace collect trace.bin    before copying the trace elsewhere";

/// Gather spools, other hosts' parts, function names and lines into a trace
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
    output::print(&text::printable_lines(collected.to_string().lines()))?;
    let store = || read::store_symbols(&trace, true, source::everything);
    let added = progress::show("Naming", || None, store)?;
    if added.is_partial {
        output::print(&format!("{PARTIAL}\n"))?;
    } else if added.modules > 0 {
        let modules = text::plural(added.modules, "module");
        output::print(&format!(
            "Stored the function names and lines of {modules} of the program.\n"
        ))?;
    }
    Ok(())
}
