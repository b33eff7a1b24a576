//! One line of CSV for each call.

use std::io::{self, Write};

use super::BUFFER;
use super::table::{self, COLUMNS, Cell};
use crate::model::{Run, Text};

/// Writes a header, and a line for each call that passes the run's filter.
pub fn write(run: &Run, mut out: impl Write) -> io::Result<()> {
    let texts = table::texts(run, field);
    let mut text = COLUMNS.map(|(name, _)| name).join(",") + "\n";
    let mut digits = itoa::Buffer::new();
    table::for_each(run, |cells| {
        for cell in cells {
            match *cell {
                Cell::Unknown => {}
                Cell::Integer(value) => text.push_str(digits.format(value)),
                Cell::Seconds(nanos) => {
                    text.push_str(digits.format(nanos / 1_000_000_000));
                    text.push('.');
                    text.push_str(&digits.format(1_000_000_000 + nanos % 1_000_000_000)[1..]);
                }
                Cell::Name(name) => text.push_str(name),
                Cell::Peers(aux, offset) => text.push_str(&table::peers(aux, offset)),
                Cell::Text(list, at) => text.push_str(&texts[list as usize][at]),
            }
            text.push(',');
        }
        text.pop();
        text.push('\n');
        if text.len() >= BUFFER {
            out.write_all(text.as_bytes())?;
            text.clear();
        }
        Ok(())
    })?;
    out.write_all(text.as_bytes())
}

/// The job's text as a cell that no spreadsheet takes for a formula, and no terminal for a command.
pub(crate) fn field(text: &Text) -> String {
    let mut cell = String::new();
    for character in text.to_string().chars() {
        match character {
            '"' => cell.push_str("\"\""),
            '\n' | '\t' => cell.push(character),
            _ if character.is_control() => {
                cell.push_str(&crate::text::printable(&character.to_string()))
            }
            _ => cell.push(character),
        }
    }
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        cell.insert(0, '\'');
    }
    // Spreadsheets may also split at a semicolon, a tab or a space.
    if cell.contains([',', '"', '\n', '\t', ';', ' ']) { format!("\"{cell}\"") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Call;

    #[test]
    fn text_stays_text() {
        for (text, cell) in [
            (&b"/plain/out.dat"[..], "/plain/out.dat"),
            (b"/a,\"b\"\nc", "\"/a,\"\"b\"\"\nc\""),
            (b"/a;=1+1", "\"/a;=1+1\""),
            (b"=1+1", "'=1+1"),
            (b"\t@x", "\"'\t@x\""),
            (b"/\xff\x1b[2J", "/\\xff\\x1b[2J"),
        ] {
            assert_eq!(field(&text.into()), cell);
        }
    }

    #[test]
    fn no_call_name_needs_quotes() {
        let counted = Call::ALL.iter().map(|call| call.name());
        assert_eq!(counted.filter(|name| name.contains([',', '"'])).count(), 0);
    }
}
