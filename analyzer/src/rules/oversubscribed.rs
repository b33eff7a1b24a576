//! The rule `oversubscribed`.

use super::slow_exchange::has_tiny_pieces;
use super::support::loss::Loss;
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::collective::Series;
use crate::model::{Call, Nanos, Op};
use crate::text;

rule! {
    /// Ranks outnumber cores, so they wait for the scheduler and waiting times mislead.
    ///
    /// A rank that waits in MPI spins on its core, and the rank that it waits for may need that
    /// core. The time then shows as the library's, or as lateness.
    ///
    /// **Fires when** a host has more ranks than cores that they may run on, and collectives take
    /// longer than their bytes explain. The report notes the crowding even if no time was lost.
    ///
    /// **Seconds** are that excess, up to a few scheduler time slices for each call that moves no
    /// file data. Open MPI yields its core when it knows that it is crowded, so there only the
    /// surplus ranks' share of an exchange counts, and barriers only if other calls are slow too.
    ///
    /// **To fix it**, run at most one rank for each core, and check the launcher's binding.
    "oversubscribed"
}

/// How long a spinning rank may keep its core from another.
const TIME_SLICE: Nanos = 12_000_000;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let host = case.crowded_host()?;
    let (ranks, cores) = (host.ranks, host.cores?);
    let surplus = 1.0 - f64::from(cores) / f64::from(ranks);
    ledger.waiting_for_cores = surplus;
    let is_crowded = |id| {
        let host = &case.hosts[case.run.process(id).host.index()];
        host.cores.is_some_and(|cores| host.ranks > cores)
    };
    // Crowding slows every kind of call, and a bad barrier only barriers and fences.
    let slows_all = case.series().any(|(_, series)| {
        series.call.op() == Op::Communicate
            && !only_synchronizes(series)
            && 2 * series.slow.count > series.all.count
    });
    let mut loss = Loss::default();
    for (at, series) in case.series().filter(|(_, series)| series.slow.count > 0) {
        if case.members(series.object).any(is_crowded) && !has_tiny_pieces(case, series) {
            let lost = ledger
                .claim_rest(at, waiting(case, series, ranks.div_ceil(cores), surplus, slows_all));
            loss.add_group(case, series.object, series.slow.span, lost);
        }
    }
    case.run
        .process_ids()
        .filter(|&id| is_crowded(id) && case.run.process(id).rank.is_some())
        .for_each(|id| loss.blame(id, 1.0));
    let cores_there = text::plural(cores.into(), "core");
    (!loss.is_empty()).then(|| Draft {
        summary: format!("{ranks} ranks shared {cores_there} on {}, and waited in MPI for their turn.", host.name),
        evidence: vec![format!("Collectives took longer than their bytes explain, {}.", words::when(loss.span))],
        advice: format!("Run at most {} on that host, or give the job more cores. Until then, do not trust its waiting times.", text::plural(cores.into(), "rank")),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

fn only_synchronizes(series: &Series) -> bool {
    matches!(series.call, Call::MpiBarrier | Call::MpiWinFence)
}

/// The part of a series' excess that waiting for a core explains.
fn waiting(case: &Case, series: &Series, to_a_core: u32, surplus: f64, slows_all: bool) -> Nanos {
    let moves_data = matches!(series.call.op(), Op::Read | Op::Write);
    let yields = case.run.is_open_mpi()
        && case.setting("OMPI_MCA_mpi_yield_when_idle").is_none_or(|value| value != "0");
    // Any open is slower than a barrier, for reasons of its own.
    if series.call.op() == Op::Open && series.all.count < 10 {
        return 0;
    }
    let rounds = u64::from(to_a_core) * u64::from(series.ranks.ilog2() + 1);
    match (yields, moves_data) {
        (true, true) => (series.slow.rest as f64 * surplus) as Nanos,
        (true, false) if only_synchronizes(series) && !slows_all => 0,
        (false, true) => series.slow.rest,
        (_, false) => series
            .slow
            .rest
            .min(series.slow.count.saturating_mul(TIME_SLICE.saturating_mul(rounds))),
    }
}
