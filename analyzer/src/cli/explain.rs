//! `iotrace explain`: a rule's page of the manual.

use anyhow::bail;

use super::{Outcome, output};
use crate::causes;

const EXAMPLES: &str = "\
Examples:
  iotrace explain                 list the rules
  iotrace explain late-arrival    when it fires, and what to do about it";

/// Say what a rule means, and what to do about it
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The rule's name, as in a finding [default: list them all]
    rule: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    let Some(typed) = args.rule else {
        let width = causes::ALL.iter().map(|rule| rule.name.len()).max().unwrap_or(0);
        let lines =
            causes::ALL.iter().map(|rule| format!("{:width$}  {}\n", rule.name, rule.headline()));
        return output::print(&lines.collect::<String>());
    };
    let name = typed.trim().to_lowercase().replace(['_', ' '], "-");
    let Some(rule) = causes::find(&name) else {
        let likeness = |known: &str| {
            strsim::jaro_winkler(known, &name) + f64::from(u8::from(known.contains(&name)))
        };
        let names = causes::ALL.iter().map(|rule| rule.name).filter(|known| likeness(known) > 0.8);
        let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = nearest.map(|known| format!("did you mean {known}? ")).unwrap_or_default();
        bail!("there is no rule {typed:?}; {hint}`iotrace explain` lists them");
    };
    output::print(&format!("{}\n\n{}\n", rule.name, rule.text().trim_end().replace("**", "")))
}
