//! `slow-writer` from counters: a rank took far longer than its peers over like work.

use std::collections::BTreeMap;

use super::{DIRECTIONS, Files, who};
use crate::analysis::Span;
use crate::analysis::counted::{flow, span};
use crate::analysis::usage::{Amount, SMALL_REQUEST};
use crate::model::counters::Tally;
use crate::model::{FileId, ProcessId, seconds};
use crate::report::{Direction, Layer};
use crate::rules::slow_writer::SLOW;
use crate::rules::support::NOISE;
use crate::rules::support::loss::{Loss, Worst};
use crate::rules::{Case, Draft};
use crate::text;

/// A rank and its peers.
struct Comparison {
    process: ProcessId,
    file: FileId,
    span: Span,
    own: Amount,
    peer: Amount,
    /// Which peer that is.
    usual: &'static str,
}

pub fn check(case: &Case, files: &mut Files) -> Option<Draft> {
    let whole = files.values().filter(|file| file.left == [1.0; 2]);
    let tallies = Vec::from_iter(whole.flat_map(|file| &file.layers.posix).copied());
    let own = DIRECTIONS.into_iter().flat_map(|direction| against_the_median(&tallies, direction));
    let shared = tallies.iter().filter_map(|tally| against_the_mean(case, tally));
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for found in own.chain(shared) {
        let Comparison { own, peer, .. } = found;
        let is_alike = own.bytes / 4 <= peer.bytes && own.mean_size() >= peer.mean_size() / 4;
        if is_alike && own.rate() < SLOW * peer.rate() {
            let lost = seconds(own.nanos) * (1.0 - own.rate() / peer.rate());
            loss.add(found.process, Some(found.file), found.span, lost);
            files.entry(found.file).and_modify(|file| file.left = [0.0; 2]);
            worst.offer(found, lost);
        }
    }
    let Comparison { process, file, own, peer, usual, .. } = worst.get()?;
    Some(Draft {
        summary: format!(
            "{} got as little as {} on {}, while the {usual} rank got {}.",
            who(case, &loss),
            text::rate(own.rate()),
            loss.files(case),
            text::rate(peer.rate()),
        ),
        evidence: vec![format!(
            "The time on {} was {} for {}, and on the {usual} rank {} for {}.",
            case.who(&[process]),
            text::seconds(seconds(own.nanos)),
            text::bytes(own.bytes),
            text::seconds(seconds(peer.nanos)),
            text::bytes(peer.bytes),
        )],
        advice: match case.file_system(Some(file)) {
            "lustre" => "Find the storage targets of the slow files with lfs getstripe, and place the files on others.",
            _ => "See whether the slowness stays with the host or with the file, then leave out that host or move the file.",
        }
        .to_owned(),
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

/// Each rank that has records of its own with large requests.
fn against_the_median(tallies: &[&Tally], direction: Direction) -> Vec<Comparison> {
    let mut ranks: BTreeMap<ProcessId, (Amount, Span, Worst<FileId>)> = BTreeMap::new();
    for tally in tallies.iter().filter(|tally| tally.shared.is_none()) {
        let flow = flow(tally, direction);
        let amount = Amount { calls: flow.calls, bytes: flow.bytes, nanos: flow.busy };
        if amount.mean_size() >= SMALL_REQUEST && amount.nanos > 0 {
            let (sum, whole, worst) = ranks.entry(tally.process).or_default();
            *sum += amount;
            whole.join(span(flow));
            worst.offer(tally.file, seconds(flow.busy));
        }
    }
    let mut amounts = Vec::from_iter(ranks.values().map(|rank| rank.0));
    amounts.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
    let compare = |(process, (own, span, worst)): (_, (_, _, Worst<_>))| {
        let (file, peer) = (worst.get()?, amounts[amounts.len() / 2]);
        Some(Comparison { process, file, span, own, peer, usual: "median" })
    };
    ranks.into_iter().filter_map(compare).collect()
}

/// The slowest rank of a shared tally, if its time cannot be put down to metadata.
fn against_the_mean(case: &Case, tally: &Tally) -> Option<Comparison> {
    let slowest = tally.shared.as_ref()?.slowest?;
    let (calls, others) = (tally.read.calls + tally.write.calls, u64::from(tally.ranks()) - 1);
    let bytes = tally.bytes().checked_sub(slowest.bytes)?.checked_div(others)?;
    let nanos = tally.busy().checked_sub(slowest.busy)? / others;
    let is_data = tally.metadata_time < slowest.busy / 2 || tally.metadata_time < tally.busy() / 10;
    let is_large = tally.bytes() / calls.max(1) >= SMALL_REQUEST;
    (is_data && is_large && slowest.bytes > 0 && nanos > 0).then_some(Comparison {
        process: case.run.by_rank(slowest.rank)?,
        file: tally.file,
        span: Span::new(tally.open.start, tally.open.end.max(tally.write.span.end)),
        own: Amount { calls: 1, bytes: slowest.bytes, nanos: slowest.busy },
        peer: Amount { calls: 1, bytes, nanos },
        usual: "average",
    })
}
