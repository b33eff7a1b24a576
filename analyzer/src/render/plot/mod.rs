//! Heatmaps and histograms as labelled pictures, for papers and tickets.

mod heatmap;
mod histogram;
mod png;
mod scene;
mod svg;

use super::{Measure, facts};
use crate::report::{Direction, Layer, Report};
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

#[derive(Clone, Debug)]
pub struct Options {
    pub kind: Kind,
    /// With none, the layers that matter.
    pub layers: Vec<Layer>,
    pub direction: Option<Direction>,
    pub measure: Option<Measure>,
    /// In place of the job's command.
    pub title: Option<String>,
    /// In points. The height follows from the content.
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
