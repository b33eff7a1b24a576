//! The program's own view of its I/O: its operations, and a script's steps.

use std::collections::BTreeMap;

use crate::case::Case;
use crate::lists::Lists;
use crate::model::{FileId, seconds};
use crate::report::{Operation, Step, limits};
use crate::text;
use crate::timeline::Volume;

/// An operation is listed from this share of the run.
const LISTED: f64 = 0.001;

/// `on_path` has each activity's nanoseconds on the critical path.
pub fn operations(case: &Case, on_path: &[f64]) -> Vec<Operation> {
    let timeline = case.timeline;
    let mut times = BTreeMap::<u32, (f64, f64)>::new();
    for it in case.activities().filter(|it| on_path[it.place as usize] > 0.0) {
        for (number, share) in timeline.operations_of(it) {
            let (sums, time) =
                (times.entry(number).or_default(), on_path[it.place as usize] * share / 1e9);
            sums.0 += time;
            sums.1 += if it.doing.is_io() && it.doing.stack.is_none() { time } else { 0.0 };
        }
    }
    let listed = times.into_iter().filter(|it| it.1.0 >= LISTED * seconds(case.run.duration));
    let times = listed.most_first(|it| it.1.0);
    let uses = timeline.operations.uses(&timeline.activities, &timeline.families);
    let mut all = Vec::<Operation>::new();
    for (number, (seconds, file_seconds)) in times.into_iter().take(limits::OPERATIONS) {
        let own = &timeline.operations.all[number as usize];
        let source = own.line(case.sources);
        // One line may be several instructions, as in an unrolled loop.
        let line = |it: &Option<_>| it.as_ref().map(ToString::to_string);
        if let Some(same) =
            all.iter_mut().find(|it| it.name == own.name && line(&it.source) == line(&source))
        {
            (same.seconds, same.file_seconds) =
                (same.seconds + seconds, same.file_seconds + file_seconds);
            continue;
        }
        let file = uses.get(&number).and_then(|it| {
            let is_write = it.volume.bytes[1] > it.volume.bytes[0];
            [is_write, !is_write].into_iter().find_map(|way| Some((it.file(way)?.0, way)))
        });
        all.push(Operation {
            name: own.name.clone(),
            seconds,
            file_seconds,
            source,
            file: file.map(|it| case.path(case.lasting(it.0))),
            files: file
                .map(|it| case.names_of(Some(it.0), &case.moved_by(number, it.1, |_| true)).words),
        });
    }
    all.into_iter().most_first(|it| it.seconds)
}

pub fn steps(case: &Case) -> Vec<Step> {
    let step = |step: &crate::case::Step| {
        let mut files = BTreeMap::<FileId, Volume>::new();
        let activities = step.processes.iter().flat_map(|&id| case.timeline.of_process(id));
        for (it, file) in
            activities.filter(|it| !it.doing.dropped).filter_map(|it| Some((it, it.doing.file?)))
        {
            files.entry(case.lasting(file)).or_default().add(Volume::of(it), 1.0);
        }
        let [(read, bytes_read), (written, bytes_written)] = [0, 1].map(|way| {
            let moved = files.iter().map(|it| (*it.0, it.1.bytes[way])).filter(|it| it.1 > 0.0);
            let moved = moved.most_first(|it| it.1);
            let paths = moved.iter().take(limits::STEP_FILES).map(|it| case.path(it.0));
            (paths.collect(), moved.iter().map(|it| it.1).sum::<f64>() as u64)
        });
        let io = step.processes.iter().map(|&id| case.timeline.io_of(id)).fold(0.0, f64::max);
        Step {
            command: text::command_line(case.run.process(step.processes[0]).command.iter()),
            start: seconds(step.span.start),
            seconds: seconds(step.span.length()),
            io_seconds: (io / 1e9).min(seconds(step.span.length())),
            bytes_read,
            bytes_written,
            read,
            written,
        }
    };
    case.steps().all.iter().map(step).collect()
}
