//! The rule `few-aggregators`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::loss::{Loss, Worst};
use super::support::mpi::MpiIo;
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::calls::direction_of;
use crate::analysis::collective::{Series, file_of};
use crate::model::{FileId, Op};
use crate::report::Layer;
use crate::text;

rule! {
    /// Ranks wait while few of them do the I/O for all.
    ///
    /// In a collective call the data travels to a few ranks, the aggregators, which read or write
    /// it. iotrace finds them from who made POSIX calls, whatever the hints claim.
    ///
    /// **Fires when** there are fewer aggregators than hosts. One on each host is the usual
    /// default, and is reported only if a lone aggregator is slower than 250 MB/s or the program
    /// itself asked for a lone one.
    ///
    /// **Seconds** are what the busiest aggregator's I/O would shrink by with one on each host, or
    /// on one host with up to four. That takes the file system to have bandwidth to spare.
    ///
    /// **To fix it**, raise the count: `cb_nodes` and `cb_config_list` for ROMIO,
    /// `io_ompio_num_aggregators` for OMPIO, `cray_cb_nodes_multiplier` for Cray MPICH. On Lustre,
    /// ROMIO takes the count from the file's stripes.
    "few-aggregators"
}

/// Bytes a second below which one stream leaves most file systems with room for more.
pub(super) const SLOW_STREAM: f64 = 250e6;
const ON_ONE_HOST: u32 = 4;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, mut host_counts) =
        (Loss::default(), Worst::default(), BTreeMap::new());
    for (at, series) in case.series().filter(|(_, series)| series.funnelled.count > 0) {
        let count = || {
            case.members(series.object)
                .map(|id| case.run.process(id).host)
                .collect::<BTreeSet<_>>()
                .len()
        };
        let hosts = *host_counts
            .entry(case.run.communicator_of(series.object))
            .or_insert_with(count) as u32;
        let Some(wanted) = wanted(case, series, hosts) else { continue };
        let saved = 1.0 - f64::from(series.writers) / f64::from(wanted);
        let lost = ledger.claim_io(at, series.funnelled.io) * saved;
        loss.add_group(case, series.object, series.funnelled.span, lost);
        case.aggregators(series.object).iter().for_each(|&process| loss.blame(process, lost));
        worst.offer((series, hosts, wanted), lost);
    }
    let (series, hosts, wanted) = worst.get()?;
    let (file, aggregators) = (file_of(case.run, series.object), case.aggregators(series.object));
    let verb = if series.call.op() == Op::Read { "read" } else { "wrote" };
    let mut evidence = vec![format!(
        "The I/O was done by {}, on {} of {}. The busiest took {}, at {}.",
        case.who(aggregators),
        case.host_names(aggregators.iter().copied()).len().max(1),
        text::plural(hosts.into(), "host"),
        words::time(series.funnelled.io),
        text::rate(rate(series)),
    )];
    evidence.extend(case.hint_evidence(file, "cb_nodes"));
    Some(Draft {
        summary: format!(
            "Only {} of {} {verb} {} in {}, while the others waited.",
            text::count(series.writers.into()),
            text::plural(series.ranks.into(), "rank"),
            case.name(file),
            series.call.name(),
        ),
        evidence,
        advice: advice(case, file, series.writers, wanted, hosts),
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

fn rate(series: &Series) -> f64 {
    series.busiest_bytes as f64 * 1e9 / series.funnelled.io.max(1) as f64
}

/// A busy machine drags the mean down, but seldom every request.
fn best_rate(case: &Case, series: &Series) -> f64 {
    let (file, direction) = (file_of(case.run, series.object), direction_of(series.call));
    let own = case.aggregators(series.object).iter().flat_map(|&id| case.analysis.usages_of(id));
    let usages = own.map(|at| &case.analysis.usages[at]).filter(|usage| usage.file == file);
    usages.map(|usage| f64::from(usage.flow(direction).best_rate)).fold(rate(series), f64::max)
}

/// How many aggregators there should be, if more than there were.
fn wanted(case: &Case, series: &Series, hosts: u32) -> Option<u32> {
    let asked_for_one = case
        .requested(file_of(case.run, series.object), "cb_nodes")
        .is_some_and(|count| count == "1");
    let is_lone = series.writers == 1 && (asked_for_one || best_rate(case, series) < SLOW_STREAM);
    let wanted = if is_lone && hosts <= 1 { ON_ONE_HOST } else { hosts };
    Some(wanted.min(series.bringers)).filter(|&wanted| wanted > series.writers)
}

fn advice(case: &Case, file: Option<FileId>, writers: u32, wanted: u32, hosts: u32) -> String {
    let on_lustre =
        case.file_system(file) == "lustre" && case.requested(file, "cb_nodes").is_none();
    let stripes = format!("create the file with more stripes (the hint striping_factor={wanted})");
    match case.mpi_io(file) {
        MpiIo::Cray if on_lustre => format!(
            "Cray MPICH uses one aggregator for each stripe: {stripes}, or set MPICH_MPIIO_HINTS='*:cray_cb_nodes_multiplier={}'.",
            wanted.div_ceil(writers)
        ),
        MpiIo::Cray => format!(
            "Set MPICH_MPIIO_HINTS='*:cb_nodes={wanted}', and drop any smaller cb_nodes from the program."
        ),
        MpiIo::Romio if on_lustre => {
            format!("On Lustre ROMIO takes the number of aggregators from the stripes: {stripes}.")
        }
        MpiIo::Romio if wanted > hosts => {
            format!(
                "Set the hints cb_nodes={wanted} and cb_config_list=*:{wanted}, which allows that many on a host."
            )
        }
        MpiIo::Ompio if case.requested(file, "cb_nodes").is_none() => {
            format!("Run with --mca io_ompio_num_aggregators {wanted}.")
        }
        _ => format!("Set the hint cb_nodes={wanted}."),
    }
}
