//! Writes a scene as SVG, with its text kept as text.

use std::io::{self, Write};

use super::scene::{Anchor, Area, Color, Label, Scene};

impl Scene {
    pub fn write_svg(&self, mut out: impl Write) -> io::Result<()> {
        let (width, height) = (self.width, self.height.ceil());
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans, Verdana, sans-serif">"#
        )?;
        writeln!(out, r#"<rect width="{width}" height="{height}" fill="white"/>"#)?;
        // Neighbours of one colour share a path, which keeps a full heatmap small.
        for run in self.areas.chunk_by(|a, b| a.1 == b.1) {
            write!(out, r#"<path shape-rendering="crispEdges" fill="{}" d=""#, hex(run[0].1))?;
            for (Area { x, y, width, height }, _) in run {
                write!(out, "M{x:.2} {y:.2}h{width:.2}v{height:.2}h-{width:.2}z")?;
            }
            writeln!(out, r#""/>"#)?;
        }
        for Label { text, at: (x, y), anchor, size, color } in &self.labels {
            let (anchor, turn) = match anchor {
                Anchor::Start => ("start", String::new()),
                Anchor::Middle => ("middle", String::new()),
                Anchor::End => ("end", String::new()),
                Anchor::Upwards => ("middle", format!(r#" transform="rotate(-90 {x:.1} {y:.1})""#)),
            };
            let (fill, text) = (hex(*color), escaped(text));
            writeln!(
                out,
                r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{fill}" text-anchor="{anchor}"{turn}>{text}</text>"#
            )?;
        }
        writeln!(out, "</svg>")
    }
}

fn hex([red, green, blue]: Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML has no way to write these two.
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
