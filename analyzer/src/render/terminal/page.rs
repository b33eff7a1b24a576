//! Lays text out to a width. All text passes through here, and is made safe to print.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Options;
use crate::render::tables::{Format, Table};
use crate::text::{count, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

const GAP: usize = 2;

pub struct Page {
    pub options: Options,
    out: String,
}

impl Page {
    pub fn new(options: Options) -> Self {
        Self { options, out: String::new() }
    }

    pub fn finish(self) -> String {
        if self.options.unicode { self.out } else { self.out.replace(" µs", " us") }
    }

    /// One line of styled pieces, which the caller has made to fit.
    pub fn line(&mut self, pieces: &[(Style, impl AsRef<str>)]) {
        for (style, text) in pieces.iter().filter(|(_, text)| !text.as_ref().is_empty()) {
            let style = if self.options.color { *style } else { PLAIN };
            let _ = write!(self.out, "{style}{}{style:#}", printable(text.as_ref()));
        }
        self.out.truncate(self.out.trim_end_matches(' ').len());
        self.out.push('\n');
    }

    pub fn blank(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    pub fn heading(&mut self, title: &str, remark: &str) {
        self.blank();
        if remark.is_empty() || title.width() + GAP + remark.width() > self.options.width {
            self.paragraph(0, BOLD, title);
            self.paragraph(2, DIM, remark);
        } else {
            self.line(&[(BOLD.underline(), title), (PLAIN, "  "), (DIM, remark)]);
        }
    }

    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str) {
        self.hanging((PLAIN, &" ".repeat(indent)), (style, text));
    }

    /// Wrapped text whose first line starts with `lead`, and whose others line up after it.
    pub fn hanging(&mut self, lead: (Style, &str), (style, text): (Style, &str)) {
        let indent = " ".repeat(lead.1.width());
        let room = self.options.width.saturating_sub(indent.len()).max(10);
        for (index, line) in wrap(&printable(text), room).iter().enumerate() {
            self.line(&[if index == 0 { lead } else { (PLAIN, &indent) }, (style, line)]);
        }
    }

    /// Items side by side, on as many lines as they need.
    pub fn items<const N: usize>(&mut self, items: &[[(Style, String); N]]) {
        let width =
            |pieces: &[(Style, String)]| pieces.iter().map(|it| it.1.width()).sum::<usize>();
        let mut line = Vec::new();
        for item in items {
            if !line.is_empty() && width(&line) + GAP + width(item) > self.options.width {
                self.line(&std::mem::take(&mut line));
            }
            line.push((PLAIN, " ".repeat(GAP)));
            line.extend_from_slice(item);
        }
        self.line(&line);
    }

    /// Labelled lines, with their text lined up.
    pub fn facts(&mut self, indent: usize, facts: &[(&str, String)]) {
        let widest = facts.iter().map(|(label, _)| label.width()).max().unwrap_or(0) + 2;
        for (label, fact) in facts {
            let lead = format!("{:indent$}{:widest$}", "", format!("{label}:"));
            self.hanging((CYAN, &lead), (PLAIN, fact));
        }
    }

    /// A heading and a table, or nothing if the table is empty.
    pub fn section(&mut self, table: &Table, remark: &str) {
        if !table.rows.is_empty() {
            self.heading(table.title, remark);
            self.table(table);
        }
    }

    pub fn table(&mut self, table: &Table) {
        if table.rows.is_empty() {
            return;
        }
        let titles = table.columns.iter().map(|(title, _)| (*title).to_owned()).collect();
        let mut lines: Vec<Vec<String>> = vec![titles];
        lines.extend(table.rows.iter().map(|row| {
            row.iter().zip(&table.columns).map(|(value, (_, kind))| kind.show(value)).collect()
        }));
        let widths = self.column_widths(table, &lines);
        for (index, cells) in lines.iter().enumerate() {
            let mut line = String::new();
            for ((cell, &width), &(_, kind)) in cells.iter().zip(&widths).zip(&table.columns) {
                let cell = shorten(cell, width, kind == Format::Path);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let parts = if kind.is_text() { [&cell, &padding] } else { [&padding, &cell] };
                let _ = write!(line, "{:GAP$}{}{}", "", parts[0], parts[1]);
            }
            self.line(&[(if index == 0 { DIM } else { PLAIN }, line.trim_end())]);
        }
        self.omitted(table.omitted, "more rows");
        self.paragraph(2, DIM, &table.remark);
    }

    /// Ends a list that `--top` has cut short.
    pub fn omitted(&mut self, more: usize, what: &str) {
        if more > 0 {
            self.paragraph(
                2,
                DIM,
                &format!("and {} more; --top N shows {what}", count(more as u64)),
            );
        }
    }

    /// Drops columns from the right until the rest fit, then squeezes the widest text.
    fn column_widths(&self, table: &Table, lines: &[Vec<String>]) -> Vec<usize> {
        let widest = |column: usize| lines.iter().map(|line| line[column].width()).max();
        let mut widths: Vec<_> = (0..table.columns.len()).filter_map(widest).collect();
        let is_text = |column: usize| table.columns[column].1.is_text();
        // Names matter more than the last columns.
        let least_text = self.options.width * 2 / 5;
        let least = |(column, &width): (usize, &usize)| {
            GAP + if is_text(column) { width.min(least_text) } else { width }
        };
        while widths.len() > 2
            && widths.iter().enumerate().map(least).sum::<usize>() > self.options.width
        {
            widths.pop();
        }
        widths.iter_mut().for_each(|width| *width = self.options.width.min(*width));
        while widths.iter().map(|width| GAP + width).sum::<usize>() > self.options.width {
            match (0..widths.len()).filter(|&column| is_text(column)).max_by_key(|&c| widths[c]) {
                Some(column) if widths[column] > 4 => widths[column] -= 1,
                _ => break,
            }
        }
        widths
    }
}

/// Breaks at spaces, but not between a number and its unit. Only a word longer than a line is cut.
fn wrap(text: &str, width: usize) -> Vec<String> {
    const UNITS: [&str; 11] = ["h", "min", "s", "ms", "µs", "ns", "B", "KiB", "MiB", "GiB", "TiB"];
    let mut words: Vec<String> = Vec::new();
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        let unit = UNITS
            .contains(&word.trim_end_matches([',', '.', ';', ':', ')']).trim_end_matches("/s"));
        match words.last_mut() {
            Some(number) if unit => *number += &format!(" {word}"),
            _ => words.push(word.into()),
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => *line += &format!(" {word}"),
            _ => {
                let mut rest = word.as_str();
                while !rest.is_empty() {
                    let piece: String = take_width(rest.chars(), width).collect();
                    rest = &rest[piece.len()..];
                    lines.push(piece);
                }
            }
        }
    }
    lines
}

/// The text cut to `width` with an ellipsis, keeping its start or its end.
pub fn shorten(text: &str, width: usize, keep_end: bool) -> String {
    let room = width.saturating_sub(3);
    if text.width() <= width {
        text.into()
    } else if keep_end {
        let kept: usize = take_width(text.chars().rev(), room).map(char::len_utf8).sum();
        format!("...{}", &text[text.len() - kept..])
    } else {
        take_width(text.chars(), room).chain("...".chars()).collect()
    }
}

fn take_width(text: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    text.take_while(move |character| {
        used += character.width().unwrap_or(0);
        used <= width
    })
}
