//! The rule `intermediate-file`.

use super::prelude::*;
use crate::timeline::Volume;

rule! {
    /// One step of a script writes a file only for the next step to read it.
    ///
    /// A *step* is a command that a script or `make` runs. The first encodes and writes every byte,
    /// and the second reads and decodes it again.
    ///
    /// **Fires when** one step writes a file, a later step reads it once, and no other step uses it.
    /// A file that is kept is a result if its reader writes a far smaller one that is named after it,
    /// such as an index `out.bam.bai` for `out.bam`.
    ///
    /// **The cure** removes both steps' calls on the file, and the work that goes with its bytes.
    ///
    /// **To fix it**, join the two steps with a pipe, or let the second read what the first reads.
    "intermediate-file"
}

/// A step that reads a file once reads between these shares of it: it may skip a part, and its
/// library may read a part twice.
const ONCE: std::ops::Range<f64> = 0.5..1.5;
/// An index or a checksum is below this share of its file. An archive, which can replace it, seldom is.
const INDEX: f64 = 0.05;

fn cures(case: &Case) -> Vec<Cure> {
    let steps = case.steps();
    let file = |it: &Activity| it.doing.file.filter(|&file| case.is_one_file(file));
    let files =
        case.grouped(|it| file(it).filter(|_| !steps.all.is_empty()).map(|it| case.lasting(it)));
    let mut written = BTreeMap::<_, f64>::new();
    for it in case.activities().filter(|it| Volume::of(it).bytes[1] > 0.0) {
        if let Some((step, file)) = steps.of(it.process).zip(file(it)) {
            *written.entry((step, case.path(case.lasting(file)))).or_default() +=
                Volume::of(it).bytes[1];
        }
    }
    let has_index = |step: usize, file: FileId, size: f64| {
        // A slash follows the dot in ASCII.
        let [from, to] = [".", "/"].map(|end| (step, case.path(file) + end));
        written.range(from..to).any(|it| *it.1 < INDEX * size)
    };
    let cure = |(file, own): (FileId, Vec<&Activity>)| {
        let mut users = BTreeMap::<_, Volume>::new();
        own.iter()
            .for_each(|it| users.entry(steps.of(it.process)).or_default().add(Volume::of(it), 1.0));
        users.retain(|_, it| it.moved() > 0.0);
        let [(Some(writer), first), (Some(reader), second)] = Vec::from_iter(users)[..] else {
            return None;
        };
        let is_handed_on = steps.all[writer].span.end <= steps.all[reader].span.start
            && second.bytes[1] == 0.0
            && ONCE.contains(&(second.bytes[0] / first.bytes[1]));
        let is_removed = own.iter().any(|it| {
            it.doing.call == Call::Unlink
                && !it.doing.failed
                && it.span.end >= steps.all[reader].span.start
        });
        (is_handed_on && (is_removed || !has_index(reader, file, first.bytes[1]))).then_some(())?;
        let found = Found { steps: [writer, reader], size: first.bytes[1] as Bytes, is_removed };
        let cure = Cure::new(Depth::Cause, move |case, saving| tell(case, saving, found));
        let calls = own.into_iter().filter(|it| it.doing.is_io() && it.doing.stack.is_none());
        let cure = cure.because(if is_removed { "removed" } else { "kept" });
        Some(cure.counted().with_work(Goes::WithBytes).saving(1.0, calls))
    };
    files.into_iter().filter_map(cure).collect()
}

#[derive(Clone, Copy)]
struct Found {
    /// The writer and the reader.
    steps: [usize; 2],
    size: Bytes,
    is_removed: bool,
}

fn tell<'a>(case: &Case, saving: &Saving<'a>, found: Found) -> Story<'a> {
    let [writer, reader] = found.steps.map(|it| case.step_name(it));
    let [writing, reading] = found.steps.map(|step| {
        let own = saving.saved.iter().filter(|it| case.steps().of(it.0.process) == Some(step));
        time(own.map(|it| it.1).sum())
    });
    let (name, size) = (case.name(saving.worst.doing.file), bytes(found.size));
    let end = if found.is_removed { "it was removed" } else { "no step used it again" };
    Story::new(
        saving.worst,
        format!("{writer} wrote {name} ({size}), {reader} read it once, and {end}."),
    )
    .and(format!("Writing it took {writing}, and reading it {reading}."))
    .on_file(saving.worst.doing.file)
    .fact("removed", found.is_removed)
    .value("writer", writer)
    .value("reader", reader)
}
