//! The rule `serialized-io`.

use std::collections::BTreeMap;

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::{NOISE, share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::Span;
use crate::analysis::bursts::Burst;
use crate::analysis::calls::Route;
use crate::analysis::collective::file_of;
use crate::model::{Call, Nanos, ProcessId, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// Several ranks do I/O, but one after another.
    ///
    /// Typical causes are a token or a barrier in a loop over ranks, and ordered or shared-pointer
    /// MPI-IO calls.
    ///
    /// **Fires when** ranks take turns: each starts about when the one before ends, and hardly any
    /// two overlap. It looks both inside collective calls and at independent I/O.
    ///
    /// **Seconds** are the time of all turns, less that of the busiest rank. That takes the file
    /// system to have bandwidth to spare.
    ///
    /// **To fix it**, work out each rank's offset first (`MPI_Exscan` of the sizes), and let all
    /// ranks write at once.
    "serialized-io"
}

/// The share of a turn that may overlap the one before, and that may pass idle before it.
const OVERLAP: f64 = 0.15;
const HANDOVER: f64 = 0.5;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (at, series) in case.series().filter(|(_, series)| series.is_mostly(&series.serial)) {
        let lost = ledger.claim_rest(at, series.serial.rest);
        loss.add_group(case, series.object, series.serial.span, lost);
        let writers = case.aggregators(series.object);
        writers.iter().for_each(|&process| loss.blame(process, lost));
        worst.offer(
            (
                Some(series.call),
                file_of(case.run, series.object),
                writers.len(),
                series.serial.span,
            ),
            lost,
        );
    }
    for turns in rounds(&case.analysis.bursts) {
        let mut times: BTreeMap<ProcessId, Nanos> = BTreeMap::new();
        turns.iter().for_each(|turn| *times.entry(turn.process).or_default() += turn.span.length());
        let (sum, most) =
            (times.values().sum::<Nanos>(), times.values().copied().max().unwrap_or(0));
        let saved = share((sum - most) as f64, sum as f64);
        if saved < 0.3 {
            continue;
        }
        let (first, span) =
            (&turns[0], Span::new(turns[0].span.start, turns[turns.len() - 1].span.end));
        let lost = turns.iter().map(|turn| claim(case, ledger, turn)).sum::<f64>() * saved;
        // Every rank of the round loses the whole of it.
        times.keys().for_each(|&process| loss.add(process, first.file.leader, span, lost));
        worst.offer((None, first.file.leader, times.len(), span), lost);
        ledger.explained.push(span);
    }
    let (call, file, writers, span) = worst.get()?;
    let within = call.map(|call| format!(" in {}", call.name())).unwrap_or_default();
    let is_ordered = |call| {
        matches!(
            call,
            Call::MpiFileWriteOrdered
                | Call::MpiFileReadOrdered
                | Call::MpiFileWriteOrderedBegin
                | Call::MpiFileReadOrderedBegin
        )
    };
    Some(Draft {
        summary: format!("{} did their I/O on {}{within} one after another.", text::plural(writers as u64, "rank"), loss.files(case)),
        evidence: vec![format!("Hardly any two were reading or writing at once, {}.", words::when(span))],
        advice: match call {
            Some(call) if !is_ordered(call) => format!(
                "The writers waited for each other inside the library. Leave atomic mode off, and check that {} is on a file system that MPI need not lock.",
                case.name(file)
            ),
            _ => "Work out each rank's offset first (MPI_Exscan of the sizes), and let all ranks do their I/O at once.".to_owned(),
        },
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

/// Runs of bursts in which each begins about when the one before ends.
fn rounds(bursts: &[Burst]) -> Vec<Vec<Burst>> {
    let mut rounds: Vec<Vec<Burst>> = vec![Vec::new()];
    let mut busy_until = 0;
    for (at, burst) in bursts.iter().enumerate() {
        let (span, slack) = (burst.span, (burst.span.length() as f64 * OVERLAP) as Nanos);
        // A brief call of another rank, such as a line in a log, does not end a turn.
        let others = bursts[at + 1..].iter().take(64).map(|other| other.span.overlap(span));
        let is_alone = busy_until <= span.start + slack && others.sum::<Nanos>() <= slack;
        let is_covered = span.end <= busy_until;
        busy_until = busy_until.max(span.end);
        let Some(round) = rounds.last_mut().filter(|_| !is_covered) else { continue };
        let follows = round.last().is_some_and(|last| {
            span.start.saturating_sub(last.span.end) as f64
                <= HANDOVER * span.length().max(last.span.length()) as f64
        });
        let goes_on = round.is_empty() || (is_alone && follows);
        if !goes_on {
            rounds.push(Vec::new());
        }
        rounds.last_mut().into_iter().filter(|_| is_alone).for_each(|round| round.push(*burst));
    }
    rounds.retain(|round| round.len() > 1);
    rounds
}

/// The unclaimed seconds of a turn.
fn claim(case: &Case, ledger: &mut Ledger, turn: &Burst) -> f64 {
    let (mut lost, usages) = (0.0, &case.analysis.usages);
    let own =
        case.analysis.usages_of(turn.process).filter(|&at| usages[at].route != Route::Collective);
    for at in own.filter(|&at| usages[at].file.is_none() || usages[at].file == turn.file.leader) {
        for pool in [Pool::Write, Pool::Read, Pool::Sync, Pool::Metadata] {
            lost += ledger.claim(at, pool, ((seconds(turn.busy) - lost).max(0.0) * 1e9) as Nanos);
        }
    }
    lost
}
