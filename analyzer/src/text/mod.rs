//! Numbers, rank lists and the job's own text, written the same way everywhere.

mod files;
mod numbers;
mod ranks;
mod safe;

pub(crate) use files::{common_folder, family, likeness, numbered_name, without_numbers};
pub(crate) use numbers::amount;
pub use numbers::{bytes, count, date, instant, percent, plural, rate, ratio, seconds};
pub use ranks::{rank_list, ranks};
pub use safe::{base_name, command_line, decode, printable};
pub(crate) use safe::{common_ending, path, printable_lines, typed_path};
