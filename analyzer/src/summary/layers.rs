//! Totals for each layer and kind of call, and why a layer is empty.

use super::tallies;
use crate::case::Case;
use crate::lists::Lists;
use crate::model::{Nanos, Origin, Process, Unseen, seconds};
use crate::report::{CallSummary, Layer, LayerSummary, Nesting, Spread};
use crate::tables::calls::layer_of;
use crate::tables::totals::{NESTINGS, ProcessTotals, Tally};

fn tally(case: &Case, layer: Layer) -> Tally {
    let mut sum = Tally::default();
    let own = case.analysis.calls.iter().filter(|(call, _)| layer_of(*call) == Some(layer));
    own.for_each(|(_, tally)| sum.merge(tally));
    sum
}

/// Over the ranks that left a trace.
fn spread(case: &Case, nanos: impl Fn(&ProcessTotals) -> Nanos) -> Spread {
    let lanes = &case.analysis.lanes;
    let mut sums = vec![None; lanes.labels.len()];
    for (id, totals) in case.run.process_ids().zip(&case.analysis.processes) {
        if let Some(lane) = lanes.lane(id) {
            *sums[lane].get_or_insert(0) += nanos(totals);
        }
    }
    Spread::of(lanes.labels.iter().zip(sums).filter_map(|(&rank, sum)| Some((rank, seconds(sum?)))))
}

fn layer_time(case: &Case, layer: Layer) -> Spread {
    let own = spread(case, |totals| totals.effort.nanos[layer as usize]);
    tallies::layer_time(case, layer, own, seconds(tally(case, layer).nanos()))
}

pub fn layers(case: &Case) -> Vec<LayerSummary> {
    let summary = |layer| {
        let tally = tally(case, layer);
        let always_shown = matches!(layer, Layer::MpiIo | Layer::Posix);
        (always_shown || !tally.is_idle()).then(|| LayerSummary {
            layer,
            totals: tally.totals(),
            seconds: layer_time(case, layer),
            idle_because: tally.is_idle().then(|| why_idle(case, layer).to_owned()),
        })
    };
    Layer::ALL.into_iter().filter_map(summary).collect()
}

fn why_idle(case: &Case, layer: Layer) -> &'static str {
    let run = case.run;
    let any = |test: fn(&Process) -> bool| run.processes.iter().any(test);
    let no_world = layer == Layer::MpiIo && (run.world_size == 0 || run.is_torchrun);
    let by_helpers = || case.analysis.files.iter().any(|file| file.layer(layer).calls > 0);
    let is_static = |unseen: &Unseen| matches!(unseen, Unseen::StaticProgram(_));
    match () {
        () if run.origin != Origin::Trace && !run.filter().is_active() => {
            "the log has no records of it"
        }
        () if no_world && run.unseen.contains(&Unseen::UnknownMpi) => {
            "this MPI's binary interface is not known, so its calls were passed on unrecorded"
        }
        () if no_world && any(|process| process.mpi_loaded) => {
            "an MPI library was loaded, but no start of MPI was seen"
        }
        () if no_world && run.unseen.iter().any(is_static) => {
            "the job started a statically linked program, whose calls cannot be seen"
        }
        () if no_world && any(|process| process.launch_rank.is_some()) => {
            "the ranks loaded no shared MPI library: the program has no MPI, or links it statically"
        }
        () if no_world => {
            "no process loaded a shared MPI library: no MPI, or MPI linked statically"
        }
        () if by_helpers() => "only processes that are not ranks made such calls",
        () if run.filter().is_active() => "no such call passes the filters",
        () if any(Process::lacks_calls) => "the part of the trace that is whole has no such call",
        () if layer == Layer::MpiIo => {
            "the program used MPI, but finished no MPI-IO call on a traced file"
        }
        () if !tally(case, Layer::Stdio).is_idle() => {
            "files were used through stdio, whose own system calls are not counted again"
        }
        () => "no POSIX call on a traced file was seen",
    }
}

pub fn nestings(case: &Case) -> Vec<Nesting> {
    let nesting = |(at, (upper, lower)): (usize, (Layer, Layer))| {
        let beneath = case.analysis.processes.iter().map(|totals| totals.beneath[at]);
        let (nanos, lower_bytes) =
            beneath.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        let above = tally(case, upper);
        let is_shown = match case.run.knows.nesting {
            true => nanos > 0 || upper == Layer::MpiIo,
            false => nanos > 0 && upper == Layer::MpiIo,
        };
        (is_shown && !above.is_idle()).then(|| Nesting {
            upper,
            lower,
            upper_seconds: layer_time(case, upper),
            lower_seconds: tallies::time_beneath_mpiio(case)
                .unwrap_or_else(|| spread(case, |totals| totals.beneath[at].0)),
            upper_bytes: above.bytes(),
            lower_bytes,
        })
    };
    NESTINGS.into_iter().enumerate().filter_map(nesting).collect()
}

pub fn calls(case: &Case) -> Vec<CallSummary> {
    let summary = |(call, tally): &(crate::model::Call, Tally)| {
        Some(CallSummary {
            layer: layer_of(*call)?,
            name: call.name().to_owned(),
            count: tally.calls,
            failed: tally.failed,
            bytes: tally.bytes(),
            seconds: seconds(tally.nanos()),
        })
    };
    case.analysis.calls.iter().filter_map(summary).most_first(|call| call.seconds)
}
