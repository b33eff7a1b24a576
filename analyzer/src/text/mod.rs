//! Numbers, rank lists and the job's own text, written the same way everywhere.

mod files;
mod numbers;
mod programs;
mod ranks;
mod safe;

use clap::builder::{PossibleValuesParser, TypedValueParser};
pub(crate) use files::{common_folder, family, likeness, numbered_name, without_numbers};
pub(crate) use numbers::amount;
pub use numbers::{bytes, count, date, instant, percent, plural, rate, ratio, seconds};
pub(crate) use programs::{interpreter, script};
pub use ranks::{rank_list, ranks};
pub use safe::{base_name, command_line, decode, printable};
pub(crate) use safe::{common_ending, path, printable_lines, typed_path};

/// Parses an option that is one of `all`, by its name.
pub(crate) fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&value| name(value))).try_map(move |typed| {
        let found = all.iter().find(|&&value| name(value).eq_ignore_ascii_case(&typed));
        found.copied().ok_or("no such value")
    })
}
