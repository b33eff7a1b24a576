//! The rule `serialized-io`.

use std::collections::BTreeMap;

use super::support::provisos::ATOMIC;
use super::support::{fade, share, words};
use super::{Case, Cure, Saving, Story};
use crate::analysis::bursts::Burst;
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{Call, Nanos, ProcessId};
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
    /// **The cure** shrinks all turns together to the longest one, or to one host's share of them.
    /// That takes the file system to have bandwidth to spare.
    ///
    /// **To fix it**, work out each rank's offset first (`MPI_Exscan` of the sizes), and let all
    /// ranks write at once, if no two use the same bytes and the format allows several writers.
    "serialized-io"
}

/// The share of a turn that may overlap the one before, and that may pass idle before it.
const OVERLAP: f64 = 0.15;
const HANDOVER: f64 = 0.5;

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    for (at, it) in case.of_kind(Kind::PeerIo) {
        // A rank that does no I/O of its own waits for that of one other rank in any case.
        if let Some(series) = case.series_of(it).filter(|series| series.is_mostly(&series.serial)) {
            cure.shorten(at, share(series.serial.rest as f64, it.nanos));
        }
    }
    let mut saved = BTreeMap::new();
    for turns in rounds(&case.analysis.bursts) {
        let mut times: BTreeMap<ProcessId, Nanos> = BTreeMap::new();
        turns.iter().for_each(|turn| *times.entry(turn.process).or_default() += turn.span.length());
        let (sum, most) =
            (times.values().sum::<Nanos>(), times.values().copied().max().unwrap_or(0));
        let at_once = (most as f64).max(sum as f64 / case.links());
        let gain = share(sum as f64 - at_once, sum as f64);
        for turn in &turns {
            let family = turn.file.leader.map(|file| case.timeline().families[file.index()]);
            *saved.entry((turn.process, family)).or_insert(0.0) +=
                turn.busy as f64 * gain * fade(gain, 0.2, 0.4);
        }
    }
    let key = |it: &Activity| (it.process, Some(case.family_of(it)));
    let in_turn = |it: &Activity| {
        it.doing.call.layer() <= crate::model::Layer::Stdio
            && it.doing.is_io()
            && !it.doing.is_in_collective()
            && saved.contains_key(&key(it))
    };
    for (key, own) in case.grouped(|it| in_turn(it).then(|| key(it))) {
        let all: f64 = own.iter().map(|it| it.1.nanos).sum();
        own.iter().for_each(|&(at, _)| cure.shorten(at, share(saved[&key], all)));
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let worst = saving.worst()?;
    let series = case.series_of(worst).filter(|_| worst.doing.kind == Kind::PeerIo);
    let writers =
        series.map_or_else(|| saving.culprits(), |_| case.aggregators(worst.doing.object).to_vec());
    let within = series.map(|series| format!(" in {}", series.call.name())).unwrap_or_default();
    let is_ordered = |call| {
        use Call::*;
        matches!(
            call,
            MpiFileWriteOrdered
                | MpiFileReadOrdered
                | MpiFileWriteOrderedBegin
                | MpiFileReadOrderedBegin
        )
    };
    Some(Story {
        summary: format!("{} did their I/O on {}{within} one after another.", text::plural(writers.len() as u64, "rank"), saving.files(case)),
        evidence: vec![format!("Hardly any two were reading or writing at once, {}.", words::when(saving.span()))],
        advice: match series {
            Some(series) if !is_ordered(series.call) => format!(
                "The writers waited for each other inside the library. Check that {} is on a file system that MPI need not lock, and leave atomic mode off. {ATOMIC}",
                case.name(worst.doing.file)
            ),
            _ => "Work out each rank's offset first (MPI_Exscan of the sizes), and let all ranks do their I/O at once. That is safe only if no two use the same bytes. An HDF5 or netCDF file must then be opened in parallel, and no file for appending.".to_owned(),
        }
        .into(),
        culprits: Some(writers),
        ..Story::default()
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
