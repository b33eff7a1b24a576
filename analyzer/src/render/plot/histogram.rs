//! Draws request sizes as bars, by count and by bytes.

use super::scene::{Anchor, Area, Color, FAINT, INK, MARGIN, Scene};
use super::{Error, Options};
use crate::render::{Measure, grid};
use crate::report::{Report, Sizes};

const COLORS: [Color; 2] = [[0x00, 0x72, 0xb2], [0x7c, 0xc6, 0xf0]];
const LEFT: f64 = 150.0;
/// Room for the value after a bar.
const VALUE: f64 = 84.0;
const ROW: f64 = 17.0;

pub fn draw(scene: &mut Scene, report: &Report, options: &Options) -> Result<(), Error> {
    let wanted = report.sizes.iter().filter(|sizes| options.wants(sizes.layer, sizes.direction));
    let wanted: Vec<_> = wanted.collect();
    if wanted.is_empty() {
        return Err(Error::Empty);
    }
    let measures = options.measure.map_or(vec![Measure::Calls, Measure::Bytes], |one| vec![one]);
    let width = (scene.width - LEFT - MARGIN) / measures.len() as f64;
    for sizes in wanted {
        scene.height += 8.0;
        scene.line(&grid::sizes_title(sizes), 13.0, INK);
        let (y, height) = (scene.height + ROW + 2.0, ROW * sizes.buckets.len() as f64);
        scene.label("request size", (LEFT - 8.0, y - 6.0), Anchor::End);
        scene.fill(
            Area { x: MARGIN, y: y - 1.0, width: scene.width - 2.0 * MARGIN, height: 1.0 },
            FAINT,
        );
        for (row, bucket) in sizes.buckets.iter().enumerate() {
            let at = (LEFT - 8.0, y + row as f64 * ROW + 13.0);
            scene.label(grid::bucket_label(bucket), at, Anchor::End);
        }
        for (column, &measure) in measures.iter().enumerate() {
            bars(scene, sizes, measure, Area { x: LEFT + column as f64 * width, y, width, height });
        }
        scene.height = y + height;
    }
    scene.height += MARGIN;
    Ok(())
}

fn bars(scene: &mut Scene, sizes: &Sizes, measure: Measure, area: Area) {
    let values: Vec<_> = sizes.buckets.iter().map(|bucket| grid::weight(bucket, measure)).collect();
    let most = values.iter().copied().fold(0.0, f64::max);
    let unknown = sizes.buckets.iter().all(|it| it.bytes.is_none()) && measure == Measure::Bytes;
    let title = if unknown { "bytes: not recorded" } else { measure.title() };
    scene.label(title, (area.x, area.y - 6.0), Anchor::Start);
    for (row, &value) in values.iter().enumerate().filter(|(_, value)| **value > 0.0) {
        let (y, width) =
            (area.y + row as f64 * ROW + 3.0, (value / most * (area.width - VALUE)).max(1.0));
        let color = COLORS[usize::from(measure == Measure::Bytes)];
        scene.fill(Area { x: area.x, y, width, height: ROW - 4.0 }, color);
        scene.label(measure.show(value), (area.x + width + 5.0, y + 10.0), Anchor::Start);
    }
}
