//! Turns measurements into findings: one rule in each file, whose doc comment is its manual page.
//!
//! To add a rule, write its file with [`rule!`] and add it to the list below.

mod counted;
mod support;

pub use support::case::Case;
pub use support::hdf5::fallback_reason;
pub use support::verdict::apply;

use self::support::ledger::Ledger;
use self::support::verdict::Draft;

/// One cause of lost time.
pub struct Rule {
    pub name: &'static str,
    doc: &'static [&'static str],
    check: fn(&Case, &mut Ledger) -> Option<Draft>,
}

/// Declares the `RULE` of a file, whose function `check` applies it.
macro_rules! rule {
    ($(#[doc = $line:literal])* $name:literal) => {
        $(#[doc = $line])*
        pub const RULE: $crate::rules::Rule = $crate::rules::Rule { name: $name, doc: &[$($line),*], check };
    };
}

mod collective_imbalance;
mod collective_storm;
mod few_aggregators;
mod hdf5_collective_broken;
mod hdf5_metadata_io;
mod hdf5_tiny_chunks;
mod independent_io;
mod late_arrival;
mod lock_wait;
mod metadata_storm;
mod misaligned_io;
mod narrow_striping;
mod oversubscribed;
mod read_modify_write;
mod serialized_io;
mod slow_exchange;
mod slow_first_collective;
mod slow_synchronization;
mod slow_writer;
mod small_read_storm;
mod small_write_storm;
mod sync_storm;

/// Every rule, in the order in which they may claim time: a cause comes before its symptoms.
pub const ALL: &[Rule] = &[
    oversubscribed::RULE,
    hdf5_tiny_chunks::RULE,
    hdf5_collective_broken::RULE,
    hdf5_metadata_io::RULE,
    slow_first_collective::RULE,
    slow_synchronization::RULE,
    sync_storm::RULE,
    read_modify_write::RULE,
    collective_storm::RULE,
    lock_wait::RULE,
    metadata_storm::RULE,
    small_write_storm::RULE,
    small_read_storm::RULE,
    independent_io::RULE,
    slow_writer::RULE,
    collective_imbalance::RULE,
    serialized_io::RULE,
    misaligned_io::RULE,
    narrow_striping::RULE,
    few_aggregators::RULE,
    slow_exchange::RULE,
    late_arrival::RULE,
];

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
    let mut rules: Vec<_> = ALL.iter().collect();
    rules.sort_by_key(|rule| rule.name);
    let mut page = String::from(include_str!("support/preface.md"));
    for rule in &rules {
        page += &format!("| [`{0}`](#{0}) | {1} |\n", rule.name, rule.headline());
    }
    for rule in &rules {
        page += &format!("\n## {}\n\n{}", rule.name, rule.text());
    }
    page
}
