//! Heatmaps and histograms as labelled pictures, for papers and tickets.

mod heatmap;
mod histogram;
mod png;
mod scene;
mod svg;

use clap::builder::TypedValueParser;

use super::{Measure, facts};
use crate::report::{Direction, Layer, Report};
use crate::text::one_of;
pub use scene::Scene;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// Rank by time, one map for each layer
    Heatmap,
    /// Request sizes by count and by bytes
    #[value(alias = "sizes")]
    Histogram,
    /// Rank by request size
    SizesByRank,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// What to draw
    #[arg(long, default_value = "heatmap", ignore_case = true)]
    pub kind: Kind,
    /// Only these layers [default: MPI-IO, POSIX, and others that matter]
    #[arg(long = "layer", value_name = "LAYER", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = one_of(&Layer::ALL, Layer::key))]
    pub layers: Vec<Layer>,
    /// Only reads or only writes
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = one_of(&[Direction::Read, Direction::Write], Direction::name))]
    pub direction: Option<Direction>,
    /// What colours or bars show [default: time for a heatmap, calls and bytes for sizes]
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    pub measure: Option<Measure>,
    /// The title [default: the job's command]
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    /// The width in points; a PNG has two pixels to a point
    #[arg(long, value_name = "N", default_value = "900")]
    #[arg(value_parser = clap::value_parser!(u16).range(400..=4000).map(f64::from))]
    pub width: f64,
}

impl Options {
    fn wants(&self, layer: Layer, direction: Direction) -> bool {
        (self.layers.is_empty() || self.layers.contains(&layer))
            && self.direction.is_none_or(|wanted| wanted == direction)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("nothing to plot: the run has no such calls; `iotrace analyze` shows what it has")]
    Empty,
    #[error("request sizes have no times; use --measure calls or --measure bytes")]
    SizesInTime,
}

pub fn draw(report: &Report, options: &Options) -> Result<Scene, Error> {
    if options.kind != Kind::Heatmap && options.measure == Some(Measure::Time) {
        return Err(Error::SizesInTime);
    }
    let title = options.title.clone().unwrap_or_else(|| facts::command(report));
    let mut scene = Scene::new(options.width, &title, &facts::job(report).join(", "));
    match options.kind {
        Kind::Heatmap => heatmap::by_time(&mut scene, report, options)?,
        Kind::SizesByRank => heatmap::by_size(&mut scene, report, options)?,
        Kind::Histogram => histogram::draw(&mut scene, report, options)?,
    }
    Ok(scene)
}
