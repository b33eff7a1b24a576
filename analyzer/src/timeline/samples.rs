//! Tells from samples what the time outside the hooks went to.

use rustc_hash::FxHashMap;

use super::activity::{Activities, Doing, Kind};
use super::operations::Operations;
use super::setting::Setting;
use super::track::{Step, Track};
use crate::model::{Sample, Span};
use crate::source::{self, Sign, Sources, Work};

/// The nanoseconds that a command may run for before it gets to its data.
const STARTING: f64 = 1e6;
/// Neither text nor compression takes more nanoseconds for each byte in the file.
pub const SLOWEST_CODING: f64 = 10_000.0;

/// `moved` is the bytes that the whole run read from files, and wrote to them.
pub fn apply(
    track: &mut Track,
    setting: &Setting,
    sources: &Sources,
    operations: &Operations,
    moved: [f64; 2],
) {
    if !setting.run.knows.between_calls {
        return;
    }
    let process = setting.run.process(track.process);
    if process.is_measured && source::compressor(&process.executable.to_string()).is_some() {
        of_compressor(track, setting);
    } else if !track.samples.is_empty() {
        if !track.lines.is_empty() {
            operations.sharpen(track, setting, sources);
        }
        outside_calls(track, setting, sources, operations, moved);
        inside_libraries(track, sources);
    }
    if !track.samples.is_empty() {
        for (sample, at) in &track.samples {
            track.activities[*at].samples.push((sample.stack, sample.weight as f64));
        }
        track.activities.list.iter_mut().for_each(|it| join_samples(&mut it.samples));
    }
    track.activities.forget_places();
}

/// A command that only compresses needs no samples. In a pipe they begin late, at its first output.
fn of_compressor(track: &mut Track, setting: &Setting) {
    let (run, is_computing) = (setting.run, |at| at == Activities::COMPUTING);
    let nanos = track.times()[Activities::COMPUTING as usize] - STARTING;
    let dropped = !run.keeps_process(track.process) || !run.keeps_call(None, track.steps[0].end);
    let own = track.activities.place(Doing { dropped, ..Doing::of_kind(Kind::Compression) });
    track.activities[own].span = run.process(track.process).life();
    track.carve(Span::ALWAYS, nanos, own, is_computing);
    track.samples.iter_mut().filter(|it| is_computing(it.1)).for_each(|it| it.1 = own);
}

fn join_samples(samples: &mut Vec<super::Sampled>) {
    samples.sort_unstable_by_key(|sample| sample.0);
    samples.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
        next.0 == kept.0
    });
    samples.shrink_to_fit();
}

fn kind_of(work: Work) -> Option<Kind> {
    match work {
        Work::Compression => Some(Kind::Compression),
        Work::Text => Some(Kind::Text),
        Work::Library => Some(Kind::Library),
        _ => None,
    }
}

/// What an operation's own work is.
fn kind_in(operations: &Operations, number: u32) -> Kind {
    match operations.all[number as usize].sign {
        Sign::Library(Work::Text) => Kind::Text,
        _ => Kind::Operation,
    }
}

/// Compression, text, the libraries that have no hooks, operations, and OpenMP's waiting.
///
/// A stretch is split as its samples are. One that is shorter than its samples weigh stands for
/// the like stretches that no sample hit, so the weight that it has no room for goes to those.
fn outside_calls(
    track: &mut Track,
    setting: &Setting,
    sources: &Sources,
    operations: &Operations,
    moved: [f64; 2],
) {
    let (run, mut places) = (setting.run, FxHashMap::default());
    let uses = operations.uses(&track.activities.list, &setting.families);
    let mut by_step: FxHashMap<usize, Vec<Sample>> = FxHashMap::default();
    for &(sample, _) in track.samples.iter().filter(|it| it.1 == Activities::COMPUTING) {
        by_step.entry(track.step_at(sample.at).max(1)).or_default().push(sample);
    }
    // Text and compressed data that the run's files are far too small for have stayed in memory.
    let loose_ways = |&Sample { stack, .. }: &Sample| {
        let is_loose = |_: &_| operations.at_work(stack).is_none() && !sources.is_in_hook(stack);
        sources.cached_code(stack).ways().filter(is_loose)
    };
    let mut loose = FxHashMap::<_, f64>::default();
    for sample in by_step.values().flatten() {
        *loose.entry(loose_ways(sample)).or_default() += sample.weight as f64;
    }
    let is_in_memory = |sample: &Sample| {
        loose_ways(sample).is_some_and(|ways| {
            let bytes = moved.iter().zip(ways).filter(|it| it.1).map(|it| it.0);
            loose[&Some(ways)] > SLOWEST_CODING * bytes.sum::<f64>()
        })
    };
    let mut activity_of = |activities: &mut Activities, sample: &Sample| {
        let code = sources.cached_code(sample.stack);
        let spins = || sources.is_spinning(sample.stack).then_some(Kind::Spinning);
        let served = || operations.served(track.process, sample, sources);
        let operation =
            operations.at_work(sample.stack).or_else(served).filter(|_| code.work != Work::Tracer);
        let of_operation = operation.map(|it| kind_in(operations, it));
        let is_binary = operation.is_some_and(|it| operations.all[it as usize].is_binary());
        let is_aside = is_binary && code.work == Work::Text || is_in_memory(sample);
        let kind = kind_of(code.work).filter(|_| !is_aside).or_else(spins).or(of_operation)?;
        let dropped = !run.keeps_process(track.process) || !run.keeps_call(None, sample.at);
        let entry = code.entry.clone().filter(|_| kind == Kind::Library);
        let stack = Some(sample.stack as u32);
        let doing = Doing { kind, dropped, stack, operation, ..Doing::default() };
        let place = || {
            let on = |it| uses.get(&it)?.file(operations.all[it as usize].is_write()?);
            let file = operation.and_then(on);
            let at = activities.place(Doing { file: file.map(|it| it.0), ..doing });
            activities[at].files = file.map_or(0, |it| 1 + u32::from(it.1));
            at
        };
        Some(*places.entry((kind, dropped, entry, operation)).or_insert_with(place))
    };
    let mut spare: FxHashMap<u32, f64> = FxHashMap::default();
    for (sample, at) in track.samples.iter_mut().filter(|it| it.1 == Activities::COMPUTING) {
        let Some(own) = activity_of(&mut track.activities, sample) else { continue };
        *at = own;
        let stands_for = Span::new(sample.at.saturating_sub(sample.weight), sample.at);
        track.activities[own].span.join(stands_for);
    }
    let folded = run.process(track.process).folded_calls > 0;
    for (&at, samples) in &by_step {
        let mut weights: FxHashMap<u32, f64> = FxHashMap::default();
        // The tracer's time has left the stretch already.
        for sample in samples.iter().filter(|it| sources.cached_code(it.stack).work != Work::Tracer)
        {
            let own = activity_of(&mut track.activities, sample).unwrap_or(Activities::COMPUTING);
            *weights.entry(own).or_default() += sample.weight as f64;
        }
        let (activities, before) = (&track.activities, &mut track.steps[at].before);
        // Samples in folded calls look like ones outside calls, but their time is already there.
        for (&own, weight) in
            weights.iter_mut().filter(|entry| folded && *entry.0 != Activities::COMPUTING)
        {
            let holds = |host: &Doing| match activities[own].doing.kind {
                Kind::Text => host.kind == Kind::Text || host.kind == Kind::Buffered,
                Kind::Compression => host.kind == Kind::Library,
                Kind::Spinning => false,
                _ => host.is_io(),
            };
            let known = before
                .sum(|it| activities[it].doing.stack.is_none() && holds(&activities[it].doing));
            *weight = (*weight - known).max(0.0);
        }
        let (total, room) =
            (weights.values().sum::<f64>().max(1.0), before.of(Activities::COMPUTING));
        let covered = room.min(total + samples[0].weight as f64);
        for (own, weight) in weights.into_iter().filter(|it| it.0 != Activities::COMPUTING) {
            let taken = before.transfer(Activities::COMPUTING, own, covered * weight / total);
            *spare.entry(own).or_default() += weight - taken;
        }
    }
    for (own, nanos) in spare.into_iter().filter(|it| it.1 > 0.0) {
        let mut unsampled = Vec::from_iter(track.steps_in(track.activities[own].span));
        unsampled.retain(|at| !by_step.contains_key(at));
        let computing = |step: &Step| step.before.of(Activities::COMPUTING);
        let room: f64 = unsampled.iter().map(|&at| computing(&track.steps[at])).sum();
        for at in unsampled {
            let share = computing(&track.steps[at]) * nanos / room.max(1.0);
            track.steps[at].before.transfer(Activities::COMPUTING, own, share);
        }
    }
}

/// Splits the compression off the own time of HDF5's calls.
fn inside_libraries(track: &mut Track, sources: &Sources) {
    let is_host = |doing: &Doing| doing.kind == Kind::Library && doing.stack.is_none();
    let mut weights: FxHashMap<u32, (f64, f64)> = FxHashMap::default();
    let times = track.times();
    let mut in_folded_calls = 0.0;
    for (sample, at) in &mut track.samples {
        let doing = track.activities[*at].doing;
        let compresses = sources.cached_code(sample.stack).work == Work::Compression;
        if is_host(&doing) {
            let (all, compressing) = weights.entry(*at).or_default();
            *all += sample.weight as f64;
            if compresses {
                *compressing += sample.weight as f64;
                *at = track.activities.derive(*at, Kind::Compression);
            }
        } else if doing.kind == Kind::Compression {
            in_folded_calls += sample.weight as f64;
        }
    }
    let placed = |is_meant: fn(&Doing) -> bool| -> f64 {
        let all = track.activities.list.iter().zip(&times);
        all.filter(|(it, _)| is_meant(&it.doing)).map(|(_, time)| time).sum()
    };
    let in_folded_calls = (in_folded_calls - placed(|it| it.kind == Kind::Compression)).max(0.0);
    let unsampled = placed(is_host) - weights.values().map(|it| it.0).sum::<f64>();
    let elsewhere = (in_folded_calls / unsampled.max(1.0)).min(1.0);
    for (host, &time) in (0..).zip(&times) {
        let (all, compressing) = weights.get(&host).copied().unwrap_or_default();
        let sampled = (all / time.max(1.0)).min(1.0);
        let own = compressing / all.max(1.0);
        // Samples count time on a core, and a call's time on none is shared as they are.
        let share = if elsewhere > 0.0 {
            sampled * own + (1.0 - sampled) * elsewhere
        } else {
            own * (2.0 * sampled).min(1.0)
        };
        if share > 0.0 && is_host(&track.activities[host].doing) {
            let to = track.activities.derive(host, Kind::Compression);
            track.carve(Span::ALWAYS, time * share, to, |at| at == host);
        }
    }
}
