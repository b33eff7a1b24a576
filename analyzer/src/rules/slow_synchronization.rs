//! The rule `slow-synchronization`.

use super::support::loss::{Loss, Worst};
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::collective::series::healthy_latency;
use crate::model::{Call, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// A barrier or fence is slow although all ranks had arrived.
    ///
    /// No rank is late, so the time goes to the library's algorithm or to the network. A known
    /// case is a collective component, such as HCOLL under Open MPI, whose barrier is far slower
    /// than the default one. A fence also completes the window's transfers, which are not traced.
    ///
    /// **Fires when** most `MPI_Barrier` or `MPI_Win_fence` calls on a communicator take longer,
    /// from the last rank's entry, than 100 microseconds and 50 more for each doubling of the ranks.
    ///
    /// **Seconds** are their time beyond that.
    ///
    /// **To fix it**, try another barrier: `--mca coll ^hcoll` under Open MPI,
    /// `MPIR_CVAR_BARRIER_INTRA_ALGORITHM` under MPICH. `iotrace diff` shows which settings differ
    /// from a fast run.
    "slow-synchronization"
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (at, series) in
        case.series().filter(|(_, s)| matches!(s.call, Call::MpiBarrier | Call::MpiWinFence))
    {
        let excess = seconds(series.slow.rest) - ledger.rest_claimed(at);
        if 2 * series.slow.count > series.all.count && excess > 0.0 {
            ledger.claim_rest(at, series.all.rest);
            loss.add_group(case, series.object, series.slow.span, excess);
            worst.offer(series, excess);
        }
    }
    let series = worst.get()?;
    let is_about_collectives = |name: &str| {
        // Open MPI's `fcoll` chooses how files are written.
        let name = name.to_lowercase().replace("fcoll", "");
        ["coll", "barrier", "osc"].iter().any(|part| name.contains(part))
    };
    let settings =
        case.run.settings.iter().filter(|(name, _)| is_about_collectives(&name.to_string()));
    let settings: Vec<_> =
        settings.take(6).map(|(name, value)| format!("{name}={value}")).collect();
    let mut evidence = vec![format!(
        "{} of {} were slow; with {} one should take under {}. Late ranks cost {} besides.",
        text::count(series.slow.count),
        text::plural(series.all.count, "call"),
        text::plural(series.ranks.into(), "rank"),
        words::time(healthy_latency(series.ranks)),
        words::time(series.lateness),
    )];
    evidence
        .extend((!settings.is_empty()).then(|| format!("The job set {}.", settings.join(", "))));
    let mut advice = match () {
        () if !settings.is_empty() => format!("Run without {} and compare.", settings.join(" and ")),
        () if case.run.is_open_mpi() => "Try another barrier component: run with --mca coll ^hcoll, or --mca coll_tuned_priority 100.".to_owned(),
        () => "Try another barrier algorithm (in MPICH, MPIR_CVAR_BARRIER_INTRA_ALGORITHM), and check the network.".to_owned(),
    };
    if series.call == Call::MpiWinFence {
        advice += " A fence also completes the window's transfers, so check their size too.";
    }
    Some(Draft {
        summary: format!(
            "{} took {} a call after all ranks had arrived, {} over.",
            series.call.name(),
            words::time(series.all.rest / series.all.count),
            text::plural(series.all.count, "time"),
        ),
        evidence,
        advice,
        layer: Some(Layer::Mpi),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}
