//! `iotrace plot`: one heatmap or histogram as a picture.

use std::path::PathBuf;

use anyhow::bail;

use super::input::{self, Input};
use super::{Outcome, output};
use crate::render::{Measure, plot};

const EXAMPLES: &str = "\
Examples:
  iotrace plot trace.bin -o heatmap.png
  iotrace plot trace.bin -o writes.svg --layer posix --direction write --measure bytes
  iotrace plot trace.bin -o sizes.svg --kind histogram --file '*.h5'";

/// Draw a heatmap or a histogram as SVG or PNG
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The picture to write, ending in .svg or .png; `-` prints SVG
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    options: plot::Options,
    #[command(flatten)]
    input: Input,
}

pub fn run(Args { output: path, options, input }: Args) -> Outcome {
    let png = match output::extension(&path).as_str() {
        "png" => true,
        "svg" => false,
        _ if output::is_stdout(&path) => false,
        _ => bail!("cannot tell the format of {}; end its name in .svg or .png", path.display()),
    };
    output::check(&path, &input.paths)?;
    let report = input::report(&input.open()?, false);
    let scene = match plot::draw(&report, &options) {
        Err(plot::Error::Empty)
            if report.job.counters_only
                && options.kind == plot::Kind::Heatmap
                && !report.timeline.maps.is_empty()
                && options.measure.is_some_and(|it| it != Measure::Bytes) =>
        {
            bail!("Darshan's heatmaps have neither times nor calls; use --measure bytes")
        }
        drawn => drawn?,
    };
    output::save(&path, |out| if png { scene.write_png(out) } else { scene.write_svg(out) })
}
