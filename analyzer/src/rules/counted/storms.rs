//! The storms of small requests and of metadata calls, from counters.

use std::collections::BTreeMap;

use super::{Files, who};
use crate::analysis::Span;
use crate::analysis::counted::{self, flow};
use crate::analysis::usage::{Amount, SMALL_REQUEST};
use crate::model::counters::{Tally, size_class};
use crate::model::{self, ProcessId, seconds};
use crate::report::{Direction, Layer};
use crate::rules::metadata_storm::{self, WORTH_A_CALL};
use crate::rules::support::loss::{Loss, Worst};
use crate::rules::support::small::{self, FIXED_COST};
use crate::rules::support::words;
use crate::rules::{Case, Draft};
use crate::text;

/// An open that takes this many seconds waits for something else, as that of a named pipe does.
const BLOCKED: f64 = 1.0;

/// Counters have one time for all sizes, so it is the small requests' only if nearly all are small.
fn is_storm(tally: &Tally, direction: Direction) -> bool {
    let flow = flow(tally, direction);
    let small: u64 = flow.sizes[..size_class(SMALL_REQUEST)].iter().sum();
    small >= small::MANY * u64::from(tally.ranks())
        && small >= flow.calls - flow.calls / 10
        && flow.bytes / flow.calls.max(1) < SMALL_REQUEST
}

pub fn small(case: &Case, files: &mut Files, direction: Direction) -> Option<Draft> {
    let (mut loss, mut worst, mut amounts) = (Loss::default(), Worst::default(), Vec::new());
    for file in files.values_mut().filter(|file| file.left[direction as usize] > 0.0) {
        let mut claimed = false;
        for &tally in file.layers.posix.iter().filter(|tally| is_storm(tally, direction)) {
            let own = flow(tally, direction);
            let saved = FIXED_COST / (FIXED_COST + own.bytes as f64 / own.calls.max(1) as f64);
            worst.offer(tally, file.charge_one(&mut loss, tally, direction, saved));
            amounts.push((
                tally.process,
                Amount { calls: own.calls, bytes: own.bytes, nanos: own.busy },
            ));
            claimed = true;
        }
        if claimed {
            file.left[direction as usize] = 0.0;
        }
    }
    let tally = worst.get()?;
    let all: Amount = loss.of_culprits(amounts).sum();
    let (own, way) = (flow(tally, direction), direction.name());
    let to = if direction == Direction::Read { "from" } else { "to" };
    let mut evidence = vec![format!(
        "{} {to} {} took {} each.",
        text::plural(own.calls, way),
        case.name(Some(tally.file)),
        words::time(own.busy / own.calls.max(1)),
    )];
    if direction == Direction::Write && tally.syncs > own.calls / 10 {
        let syncs = text::plural(tally.syncs, "sync");
        evidence.push(format!("That time includes {syncs}, which Darshan does not time apart."));
    }
    Some(Draft {
        summary: format!(
            "{} made {} of {} on average {to} {}.",
            who(case, &loss),
            text::plural(all.calls, way),
            text::bytes(all.mean_size()),
            loss.files(case),
        ),
        evidence,
        advice: match direction {
            Direction::Read => "Read 1 MiB or more at a time and take the records from memory.",
            _ => "Gather the records in memory and write 1 MiB or more at a time.",
        }
        .to_owned(),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}

/// DXT has no opens or stats, so this looks at every file.
pub fn metadata(case: &Case) -> Option<Draft> {
    let calls = |tally: &Tally| tally.opens + tally.stats;
    let is_chatty = |tally: &&Tally| {
        matches!(tally.layer, model::Layer::Posix | model::Layer::Stdio)
            && tally.bytes().checked_div(calls(tally)).is_some_and(|each| each < WORTH_A_CALL)
            && seconds(tally.metadata_time) < BLOCKED * calls(tally) as f64
            // Seeks share the timer.
            && tally.seeks / 10 <= calls(tally)
    };
    let mut processes: BTreeMap<ProcessId, Vec<&Tally>> = BTreeMap::new();
    for tally in counted::kept(case.run).filter(is_chatty) {
        processes.entry(tally.process).or_default().push(tally);
    }
    let (mut loss, mut amounts) = (Loss::default(), Vec::new());
    for (process, tallies) in processes {
        let (own, ranks) =
            (tallies.iter().map(|tally| calls(tally)).sum::<u64>(), tallies[0].ranks());
        if own >= metadata_storm::MANY * u64::from(ranks) {
            for tally in tallies {
                // A file that was only looked up has no times.
                let span = match tally.open.is_empty() {
                    true => Span::new(0, case.run.duration),
                    false => Span::new(tally.open.start, tally.open.end),
                };
                let lost = seconds(tally.metadata_time) / f64::from(ranks);
                loss.add(process, Some(tally.file), span, lost);
                amounts.push((
                    process,
                    Amount { calls: calls(tally), bytes: 0, nanos: tally.metadata_time },
                ));
            }
        }
    }
    let all: Amount = loss.of_culprits(amounts).sum();
    (!loss.is_empty()).then(|| Draft {
        summary: format!("{} made {} opens and stats on {}.", who(case, &loss), text::count(all.calls), loss.files(case)),
        evidence: vec![format!("With the closes and seeks, each took {}.", words::time(all.nanos / all.calls))],
        advice: "Open each file once and keep it open, and put the data of many small files into a few large ones.".to_owned(),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}
