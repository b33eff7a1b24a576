//! The rule `slow-first-collective`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::loss::{Loss, Worst};
use super::support::mpi::MpiIo;
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::calls::layer_of;
use crate::analysis::collective::{Portion, Series, file_of};
use crate::model::Op;
use crate::text;

rule! {
    /// The first collective call costs far more than the like calls after it.
    ///
    /// MPI libraries connect two ranks when they first talk, and the first collective write makes
    /// every rank talk to every aggregator.
    ///
    /// **Fires when** the first call of a kind spends 4 times as long in the library as the later
    /// ones on that communicator, or on files of like names, and they move at least half as much.
    /// Time in POSIX counts only at 10 times, since a new file is always slower than an old one.
    /// Waiting for late ranks never counts.
    ///
    /// **Seconds** are what the first call took beyond the mean of the later ones.
    ///
    /// **To fix it**, connect at start-up, where it is done in bulk: `--mca mpi_preconnect_all 1`
    /// for Open MPI, `MPICH_OFI_STARTUP_CONNECT=1` for Cray MPICH. It is paid once, so a longer run
    /// also dilutes it.
    "slow-first-collective"
}

const IN_LIBRARY: u64 = 4;
const IN_POSIX: u64 = 10;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let mut kinds: BTreeMap<_, Vec<(usize, &Series)>> = BTreeMap::new();
    for (at, series) in case.series().filter(|(_, series)| series.ranks > 1) {
        // The first open also loads the library's components, which no setting avoids.
        if matches!(series.call.op(), Op::Read | Op::Write | Op::Communicate) {
            let group = case.run.communicator_of(series.object);
            // Calls are alike on files of like names, and also on any files, which may all differ.
            for family in [None, Some(case.family(file_of(case.run, series.object)))] {
                kinds.entry((family, group, series.call)).or_default().push((at, series));
            }
        }
    }
    let mut charged = BTreeSet::new();
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for like in kinds.into_values().rev() {
        let Some(&(at, series)) = like.iter().min_by_key(|(_, series)| series.first.span) else {
            continue;
        };
        let (first, mut all) = (&series.first, Portion::default());
        like.iter().for_each(|(_, series)| all.merge(&series.all));
        let later = all.count - 1;
        if later == 0
            || charged.contains(&at)
            || (all.bytes - first.bytes) / later < first.bytes / 2
        {
            continue;
        }
        let (io, rest) = ((all.io - first.io) / later, (all.rest - first.rest) / later);
        let mut lost = 0.0;
        if first.rest / IN_LIBRARY > rest && first.rest > rest + io / 2 {
            lost += ledger.claim_rest(at, first.rest - rest);
        }
        let in_posix = later > 1 && first.io / IN_POSIX > io + rest && first.io > first.rest;
        if in_posix {
            lost += ledger.claim_io(at, first.io - io);
        }
        charged.extend((lost > 0.0).then_some(at));
        loss.add_group(case, series.object, first.span, lost);
        worst.offer((series, later, io + rest, in_posix), lost);
    }
    let (series, later, usual, in_posix) = worst.get()?;
    let first = &series.first;
    Some(Draft {
        summary: format!(
            "The first {}{} took {} after all ranks had arrived, and later ones {}.",
            series.call.name(),
            case.on(series.object),
            words::time(first.path()),
            words::time(usual),
        ),
        evidence: vec![format!(
            "It ran {} and spent {} in the MPI library; {} followed.",
            words::when(first.span),
            words::time(first.rest),
            text::plural(later, "like call"),
        )],
        advice: match case.mpi_io(None) {
            _ if in_posix => "The file system was slow to start on this file. Create it ahead of time, and reserve its space with MPI_File_preallocate.",
            MpiIo::Cray => "This fits connections being set up on first use. Set MPICH_OFI_STARTUP_CONNECT=1 to make them at start-up.",
            _ if case.run.is_open_mpi() => "This fits connections being set up on first use. Run with --mca mpi_preconnect_all 1 to make them at start-up.",
            _ => "This fits connections being set up on first use. Make them early, with a small call of the same kind while the job waits for its input anyway.",
        }
        .to_owned(),
        layer: layer_of(series.call),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}
