//! A picture as rectangles and text, which SVG and PNG both draw.

use ab_glyph::{Font, FontRef};

use crate::text::printable;

pub type Color = [u8; 3];

pub const INK: Color = [0x18, 0x21, 0x2c];
pub const MUTED: Color = [0x5a, 0x66, 0x75];
pub const FAINT: Color = [0xef, 0xf1, 0xf4];

pub const MARGIN: f64 = 16.0;
/// The size of ordinary text.
pub const TEXT: f64 = 11.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// Which point of a text lies at its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// The middle of a text that runs upwards.
    Upwards,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub text: String,
    /// A point on the baseline.
    pub at: (f64, f64),
    pub anchor: Anchor,
    pub size: f64,
    pub color: Color,
}

/// It grows downwards: each part is drawn from `height` on, and adds to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) areas: Vec<(Area, Color)>,
    pub(super) labels: Vec<Label>,
}

/// The font is carried along, since compute nodes often have none.
pub fn font() -> FontRef<'static> {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
}

/// The width of each character, for text of size 1.
pub fn advances<'a>(font: &'a FontRef, text: &'a str) -> impl Iterator<Item = f64> + 'a {
    let em = font.units_per_em().unwrap_or(1.0);
    text.chars().map(move |it| f64::from(font.h_advance_unscaled(font.glyph_id(it)) / em))
}

impl Scene {
    pub(super) fn new(width: f64, title: &str, subtitle: &str) -> Self {
        let mut scene = Self { width, height: 8.0, areas: Vec::new(), labels: Vec::new() };
        scene.line(title, 15.0, INK);
        scene.line(subtitle, TEXT, MUTED);
        scene
    }

    /// A line of text across the picture, cut to fit.
    pub(super) fn line(&mut self, text: &str, size: f64, color: Color) {
        let (text, font) = (printable(text), font());
        let mut room = (self.width - 2.0 * MARGIN) / size - 1.0;
        let fitting = advances(&font, &text).take_while(|advance| {
            room -= advance;
            room >= 0.0
        });
        let mut kept: String = text.chars().take(fitting.count()).collect();
        if kept.len() < text.len() {
            kept.push('…');
        }
        self.height += size * 1.6;
        let at = (MARGIN, self.height - size * 0.3);
        self.labels.push(Label { text: kept, at, anchor: Anchor::Start, size, color });
    }

    pub(super) fn label(&mut self, text: impl Into<String>, at: (f64, f64), anchor: Anchor) {
        self.labels.push(Label { text: text.into(), at, anchor, size: TEXT, color: INK });
    }

    pub(super) fn fill(&mut self, area: Area, color: Color) {
        self.areas.push((area, color));
    }

    /// A tick and its label below a point.
    pub(super) fn tick(&mut self, text: impl Into<String>, (x, y): (f64, f64)) {
        self.fill(Area { x, y, width: 1.0, height: 4.0 }, MUTED);
        self.label(text, (x, y + 16.0), Anchor::Middle);
    }
}
