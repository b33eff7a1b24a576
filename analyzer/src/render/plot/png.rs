//! Paints a scene into a PNG.

use std::io::{self, Write};

use ab_glyph::{Font, FontRef};

use super::scene::{self, Anchor, Area, Color, Label, Scene};

/// Pixels to a point.
const DENSITY: f64 = 2.0;

struct Canvas {
    width: usize,
    pixels: Vec<Color>,
}

impl Scene {
    pub fn write_png(&self, out: impl Write) -> io::Result<()> {
        let [width, height] =
            [self.width, self.height].map(|size| (size * DENSITY).ceil() as usize);
        let mut canvas = Canvas { width, pixels: vec![[255; 3]; width * height] };
        self.areas.iter().for_each(|&(area, color)| canvas.fill(area, color));
        let font = scene::font();
        self.labels.iter().for_each(|label| canvas.write(&font, label));

        let mut encoder = png::Encoder::new(out, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(canvas.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

impl Canvas {
    fn blend(&mut self, x: f64, y: f64, color: Color, cover: f32) {
        if x >= 0.0
            && y >= 0.0
            && x < self.width as f64
            && let Some(pixel) = self.pixels.get_mut(y as usize * self.width + x as usize)
        {
            for (old, new) in pixel.iter_mut().zip(color) {
                *old = (f32::from(*old) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    }

    /// Any area covers a pixel at least.
    fn fill(&mut self, area: Area, color: Color) {
        let span = |start: f64, size: f64| {
            let first = (start * DENSITY).round() as u32;
            first..(((start + size) * DENSITY).round() as u32).max(first + 1)
        };
        for y in span(area.y, area.height) {
            span(area.x, area.width).for_each(|x| self.blend(x.into(), y.into(), color, 1.0));
        }
    }

    fn write(&mut self, font: &FontRef, label: &Label) {
        let size = label.size * DENSITY;
        let length = scene::advances(font, &label.text).sum::<f64>() * size;
        let mut pen = match label.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle | Anchor::Upwards => -length / 2.0,
            Anchor::End => -length,
        };
        let (x, y) = ((label.at.0 * DENSITY).round(), (label.at.1 * DENSITY).round());
        // The font library measures text by its line, not by its em.
        let scale = size as f32 * font.height_unscaled() / font.units_per_em().unwrap_or(1.0);
        for (character, advance) in label.text.chars().zip(scene::advances(font, &label.text)) {
            let glyph = font.glyph_id(character).with_scale_and_position(scale, (pen as f32, 0.0));
            pen += advance * size;
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|along, down, cover| {
                let (along, down) = (corner.x + along as f32, corner.y + down as f32);
                let (right, down) = match label.anchor {
                    Anchor::Upwards => (down, -along),
                    _ => (along, down),
                };
                self.blend(x + f64::from(right), y + f64::from(down), label.color, cover.min(1.0));
            });
        }
    }
}
