//! The rules' evidence for files that a Darshan log knows only by counters.
//!
//! Counters have totals and no order, so only some causes show, and their seconds are rougher.

mod funnels;
mod read_back;
mod storms;
mod stragglers;

use std::collections::BTreeMap;

use super::support::loss::Loss;
use super::{Case, Draft};
use crate::analysis::counted::{self, Layers};
use crate::model::FileId;
use crate::model::counters::Tally;
use crate::report::Direction;

const DIRECTIONS: [Direction; 2] = [Direction::Read, Direction::Write];

/// A file, and the share of its POSIX read and write time that no rule has explained.
struct File<'a> {
    layers: Layers<'a>,
    left: [f64; 2],
}

type Files<'a> = BTreeMap<FileId, File<'a>>;

impl File<'_> {
    /// Adds `share` of what is left of each POSIX tally's time in `direction`, and returns the most.
    fn charge(&self, loss: &mut Loss, direction: Direction, share: f64) -> f64 {
        let charge = |tally: &&Tally| self.charge_one(loss, tally, direction, share);
        self.layers.posix.iter().map(charge).fold(0.0, f64::max)
    }

    fn charge_one(&self, loss: &mut Loss, tally: &Tally, direction: Direction, share: f64) -> f64 {
        let flow = counted::flow(tally, direction);
        let lost = counted::longest(tally, flow) * self.left[direction as usize] * share;
        loss.add(tally.process, Some(tally.file), counted::span(flow), lost);
        lost
    }
}

/// In the order in which they may claim time: a cause comes before its symptoms.
pub fn drafts(case: &Case) -> Vec<(&'static str, Draft)> {
    let files = counted::files(case.run).into_iter();
    let files = &mut files.map(|(id, layers)| (id, File { layers, left: [1.0; 2] })).collect();
    [
        ("read-modify-write", read_back::check(case, files)),
        ("metadata-storm", storms::metadata(case)),
        ("small-write-storm", storms::small(case, files, Direction::Write)),
        ("small-read-storm", storms::small(case, files, Direction::Read)),
        ("few-aggregators", funnels::few_aggregators(case, files)),
        ("slow-writer", stragglers::check(case, files)),
        ("narrow-striping", funnels::narrow_striping(case, files)),
    ]
    .into_iter()
    .filter_map(|(rule, draft)| Some((rule, draft?)))
    .collect()
}

/// Who is behind a loss. A shared tally does not say which of the ranks.
fn who(case: &Case, loss: &Loss) -> String {
    let culprits = loss.culprits(case);
    let shared = culprits.iter().any(|&process| case.run.process(process).shared);
    if shared { "The ranks".to_owned() } else { case.subject(&culprits) }
}
