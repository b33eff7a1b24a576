//! Sums the samples into the hottest functions and each rank's time on a core.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::lists::Lists;
use crate::model::{Nanos, Process, ProcessId, Run, Unsampled, seconds};
use crate::report::{CoreTime, HotFunction, Report, limits};
use crate::source::{Code, Sources};
use crate::text;

/// A run that is shorter gains little from samples, so their absence is not worth a note.
const WORTH_SAMPLING: f64 = 1.0;

/// `None` stands for the samples with no stack.
type Weights<'a> = FxHashMap<Option<&'a Code>, Nanos>;

/// Adds to a report whose ranks are there. `label` gives a process's rank in it.
pub fn add(
    report: &mut Report,
    run: &Run,
    sources: &Sources,
    label: impl Fn(ProcessId) -> Option<u32>,
) {
    let kept = Vec::from_iter(run.process_ids().filter(|&id| run.keeps_process(id)));
    let mut functions = FxHashMap::<Option<&Code>, (Nanos, Nanos, Option<u32>)>::default();
    // A batch at a time, as each process may have thousands of functions.
    for batch in kept.chunks(256) {
        let measured: Vec<_> = batch.par_iter().map(|&id| measure(run, sources, id)).collect();
        for (&id, (weights, time)) in batch.iter().zip(measured) {
            let rank = label(id);
            for (code, nanos) in weights {
                let (all, most, who) = functions.entry(code).or_default();
                *all = all.saturating_add(nanos);
                if nanos > *most {
                    (*most, *who) = (nanos, rank);
                }
            }
            let row = |rank| report.ranks.binary_search_by_key(&rank, |row| row.rank).ok();
            if let Some(row) = rank.and_then(row) {
                merge(&mut report.ranks[row].core, time);
            }
        }
    }
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|&(code, (all, ..))| (Nanos::MAX - all, code));
    let row = |(code, (all, most, max_rank)): (Option<&Code>, _)| {
        let work = code.map_or("kernel", |code| code.work.key());
        let Code { function, library, entry, .. } = code.cloned().unwrap_or_default();
        let (seconds, max_seconds) = (seconds(all), seconds(most));
        HotFunction { function, work, library, entry, seconds, max_rank, max_seconds }
    };
    report.functions = functions.into_iter().take(limits::FUNCTIONS).map(row).collect();
    report.notes.extend(notes(run, &kept));
    report.notes.extend(crate::source::unknown_python(run, sources, &kept));
}

fn measure<'a>(run: &Run, sources: &'a Sources, id: ProcessId) -> (Weights<'a>, CoreTime) {
    let (profile, window) = (run.profile(id), run.window());
    let mut stacks = FxHashMap::<usize, Nanos>::default();
    for sample in profile.samples.iter().filter(|it| (window.start..=window.end).contains(&it.at)) {
        *stacks.entry(sample.stack).or_default() += sample.weight;
    }
    let mut weights = Weights::default();
    for (stack, nanos) in stacks {
        let code =
            (!run.program.stacks[stack].native.is_empty()).then(|| sources.cached_code(stack));
        *weights.entry(code).or_default() += nanos;
    }
    let (mut running, mut delayed) = (0.0, 0.0);
    for stretch in &profile.schedule {
        let inside = stretch.end.min(window.end).saturating_sub(stretch.start.max(window.start));
        let share = inside as f64 / stretch.end.saturating_sub(stretch.start).max(1) as f64;
        running += seconds(stretch.running) * share;
        delayed += seconds(stretch.delayed) * share;
    }
    let is_scheduled = !profile.schedule.is_empty();
    let time = CoreTime {
        sampled: (!profile.samples.is_empty()).then(|| seconds(weights.values().sum())),
        running: is_scheduled.then_some(running),
        delayed: is_scheduled.then_some(delayed),
    };
    (weights, time)
}

/// A rank is several processes if it used `exec`.
fn merge(sum: &mut CoreTime, more: CoreTime) {
    let add = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
    *sum = CoreTime {
        sampled: add(sum.sampled, more.sampled),
        running: add(sum.running, more.running),
        delayed: add(sum.delayed, more.delayed),
    };
}

/// One sentence for each reason why ranks, or without MPI processes, have no samples.
fn notes(run: &Run, kept: &[ProcessId]) -> Vec<String> {
    let own = kept.iter().map(|&id| run.process(id));
    let own = own.filter(|process| run.rank_of(process).is_some() || run.world_size == 0);
    let sentence = |(why, all): (Option<Unsampled>, Vec<&Process>)| {
        let is_needless = why? == Unsampled::NotAsked && seconds(run.duration) < WORTH_SAMPLING;
        let (because, remedy) = crate::source::why_unsampled(why?).filter(|_| !is_needless)?;
        let ranks = all.iter().filter_map(|it| Some(run.rank_of(it)?.0)).sorted().dedup();
        let who = match &ranks.collect_vec()[..] {
            [] => text::plural(all.len() as u64, "process"),
            ranks => text::ranks(ranks),
        };
        Some(format!(
            "The code of {who} was not sampled: {because}. So time between calls cannot be tied to \
             a function, to compression or to text. {remedy}"
        ))
    };
    own.grouped(|process| process.unsampled).into_iter().filter_map(sentence).collect()
}
