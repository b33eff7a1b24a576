//! A process's tracks of sampled code and of waiting for a core.

use std::io::Write;

use super::tracks::{Details, Title, Track, Tracks};
use crate::lists::Lists;
use crate::model::{Nanos, ProcessId, Run, Sample, Span};
use crate::source::Sources;

/// A sample is drawn up to its instant, for as long as its weight. Like neighbours are joined.
pub fn write<W: Write>(
    run: &Run,
    sources: &Sources,
    process: ProcessId,
    tracks: &mut Tracks<W>,
    parent: Track,
) {
    let (profile, window) = (run.profile(process), run.window());
    let threads =
        profile.samples.iter().filter(|it| window.contains(&it.at)).grouped(|it| it.thread);
    let code = |sample: &Sample| {
        (!run.program.stacks[sample.stack].native.is_empty())
            .then(|| sources.cached_code(sample.stack))
    };
    for (thread, samples) in threads {
        let (track, mut free) = (tracks.add(Some(parent), format!("code of thread {thread}")), 0);
        let is_joined =
            |a: &&Sample, b: &&Sample| code(a) == code(b) && b.at - a.at <= 2 * b.weight;
        for like in samples.chunk_by(is_joined) {
            let (first, end) = (like[0], like[like.len() - 1].at);
            let work = code(first).map_or("kernel", |code| code.work.key());
            let code = code(first).cloned().unwrap_or_default();
            let details = Details::default()
                .text("work", Some(work.into()))
                .text("library", code.library)
                .text("entry", code.entry)
                .number("cpu_ns", Some(like.iter().map(|sample| sample.weight).sum::<Nanos>()));
            // A search by name for a call must not find the samples that fell in it.
            let name = format!("in {}", code.function.as_deref().unwrap_or(work));
            let start = first.at.saturating_sub(first.weight).max(free);
            tracks.slice(track, Span::new(start, end), Title { category: "sample", name }, details);
            free = end;
        }
    }
    let mut track = None;
    let is_shown = |start, delayed| delayed > 0 && window.contains(&start);
    for stretch in profile.schedule.iter().filter(|it| is_shown(it.start, it.delayed)) {
        let track = *track.get_or_insert_with(|| tracks.add(Some(parent), "run queue".into()));
        let span = Span::new(stretch.start, stretch.end);
        let share = stretch.delayed as f64 / span.length() as f64;
        let name = format!("{} with no core", crate::text::percent(share));
        let details = Details::default()
            .number("delayed_ns", Some(stretch.delayed))
            .number("running_ns", Some(stretch.running));
        tracks.slice(track, span, Title { category: "schedule", name }, details);
    }
}
