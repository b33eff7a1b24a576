//! Merges a finding's sampled stacks into the tree that its flame graph draws.

use serde::Serialize;

use crate::lists::Lists;
use crate::report::SampledStack;
use crate::text;

/// With these, no input can make the page large.
const DEEPEST: usize = 48;
const LONGEST_NAME: usize = 160;
/// A function with less than this share of the samples would be too narrow to point at.
const THINNEST: f64 = 0.005;

#[derive(Serialize)]
pub struct Function {
    name: String,
    seconds: f32,
    /// What it called, most time first.
    calls: Vec<Function>,
}

/// `None` without samples.
pub fn tree(stacks: &[SampledStack]) -> Option<Function> {
    let mut stacks = Vec::from_iter(stacks);
    stacks.sort_by_key(|stack| &stack.functions);
    let whole = total(&stacks);
    (whole > 0.0).then(|| function("all samples", &stacks, 0, THINNEST * whole))
}

fn total(stacks: &[&SampledStack]) -> f64 {
    stacks.iter().map(|stack| stack.seconds).sum()
}

/// `stacks` are sorted, and alike in their first `depth` functions.
fn function(name: &str, stacks: &[&SampledStack], depth: usize, least: f64) -> Function {
    let alike = stacks.chunk_by(|a, b| a.functions.get(depth) == b.functions.get(depth));
    let wide = alike.filter(|alike| depth < DEEPEST && total(alike) >= least);
    let calls =
        wide.filter_map(|it| Some(function(it[0].functions.get(depth)?, it, depth + 1, least)));
    let calls = calls.most_first(|it| it.seconds.into());
    let name = text::printable(name).chars().take(LONGEST_NAME).collect();
    Function { name, seconds: total(stacks) as f32, calls }
}
