//! Turns measurements into findings: one rule in each file, whose doc comment is its manual page.
//!
//! A rule has two functions. `cure` says which activities of the timeline would shrink if its
//! advice were followed. A replay finds the gain, and `tell` then puts what was saved into words.
//! To add a rule, write its file with [`rule!`] and add its line to the list below.

mod support;
pub(crate) mod weigh;

pub use support::case::Case;
pub use support::hdf5::fallback_reason;
pub(crate) use weigh::{Diagnosis, diagnose};

use self::weigh::{Cure, Saving, Story};
use crate::report::Finding;

/// One cause of lost time.
pub struct Rule {
    pub name: &'static str,
    doc: &'static [&'static str],
    cure: fn(&Case) -> Cure,
    tell: fn(&Case, &Saving) -> Option<Story>,
}

/// Declares the `RULE` of a file.
macro_rules! rule {
    ($(#[doc = $line:literal])* $name:literal) => {
        $(#[doc = $line])*
        pub const RULE: $crate::rules::Rule =
            $crate::rules::Rule { name: $name, doc: &[$($line),*], cure, tell };
    };
}

mod collective_imbalance;
mod collective_storm;
mod compression;
mod few_aggregators;
mod hdf5_collective_broken;
mod hdf5_metadata_io;
mod hdf5_tiny_chunks;
mod independent_io;
mod late_arrival;
mod library_overhead;
mod lock_wait;
mod metadata_storm;
mod misaligned_io;
mod narrow_striping;
mod oversubscribed;
mod read_modify_write;
mod repeated_reads;
mod rewritten_data;
mod serialized_io;
mod single_writer;
mod slow_exchange;
mod slow_first_collective;
mod slow_metadata;
mod slow_synchronization;
mod slow_writer;
mod small_read_storm;
mod small_write_storm;
mod sync_storm;
mod text_formatting;
mod unexplained_io;

/// Every rule, by name.
pub const ALL: &[Rule] = &[
    collective_imbalance::RULE,
    collective_storm::RULE,
    compression::RULE,
    few_aggregators::RULE,
    hdf5_collective_broken::RULE,
    hdf5_metadata_io::RULE,
    hdf5_tiny_chunks::RULE,
    independent_io::RULE,
    late_arrival::RULE,
    library_overhead::RULE,
    lock_wait::RULE,
    metadata_storm::RULE,
    misaligned_io::RULE,
    narrow_striping::RULE,
    oversubscribed::RULE,
    read_modify_write::RULE,
    repeated_reads::RULE,
    rewritten_data::RULE,
    serialized_io::RULE,
    single_writer::RULE,
    slow_exchange::RULE,
    slow_first_collective::RULE,
    slow_metadata::RULE,
    slow_synchronization::RULE,
    slow_writer::RULE,
    small_read_storm::RULE,
    small_write_storm::RULE,
    sync_storm::RULE,
    text_formatting::RULE,
    unexplained_io::RULE,
];

/// The findings of all rules, most seconds first.
pub fn apply(case: &Case) -> Vec<Finding> {
    diagnose(case).findings
}

pub fn find(name: &str) -> Option<&'static Rule> {
    ALL.iter().find(|rule| rule.name == name)
}

impl Rule {
    fn lines(&self) -> impl Iterator<Item = &'static str> {
        self.doc.iter().map(|line| line.strip_prefix(' ').unwrap_or(line))
    }

    /// The first paragraph: what goes wrong, in one sentence.
    pub fn headline(&self) -> String {
        self.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The manual page, in Markdown.
    pub fn text(&self) -> String {
        self.lines().flat_map(|line| [line, "\n"]).collect()
    }
}

/// All of `docs/rules.md`.
pub fn manual() -> String {
    let mut page = String::from(include_str!("support/preface.md"));
    for rule in ALL {
        page += &format!("| [`{0}`](#{0}) | {1} |\n", rule.name, rule.headline());
    }
    for rule in ALL {
        page += &format!("\n## {}\n\n{}", rule.name, rule.text());
    }
    page
}
