//! Says what the trace lacks, and what else a reader of the report should know.

use crate::case::Case;
use crate::model::{Ending, Process, ProcessId, Unseen, seconds};
use crate::report::{Report, is_on_data};
use crate::text;

pub fn warnings(case: &Case) -> Vec<String> {
    let run = case.run;
    let mut all: Vec<String> = run.warnings().map(str::to_owned).collect();
    all.extend(super::overlaps::warnings(run, case.analysis));
    all.extend(folded(case).filter(|_| run.knows.nesting));
    all.extend(cut_short(case));
    all.extend(run.unseen.iter().filter(|it| !is_script(case, it)).map(|it| explain(case, it)));
    if let mappings @ 1.. = super::faults::unmeasured_mappings(case) {
        let times = text::plural(mappings, "time");
        all.push(format!(
            "The job mapped files into memory ({times}). This input has no page faults, so what it read or wrote through mmap cannot be seen."
        ));
    }
    let has_collectives =
        case.timeline.collectives.series.iter().any(|series| series.unmatched > 0);
    if run.clock_uncertainty.is_none() && has_collectives && run.knows.hosts {
        all.push("No call ties the hosts' clocks together, so collectives that span hosts cannot be split.".into());
    }
    if case.timeline.collectives.lost {
        all.push("A temporary file could not be read back, so some collectives are missing from the split.".into());
    }
    all
}

pub fn notes(case: &Case) -> Vec<String> {
    let waits = case.timeline.collectives.series.iter().any(|series| series.ranks > 1);
    let crowded = case.crowded_host().filter(|_| waits).map(|(host, cores)| {
        let (ranks, cores) = (host.ranks, text::plural(cores.into(), "core"));
        format!("{ranks} ranks shared {cores} on {}, so waiting for a core shows as waiting for a rank or as time in the MPI library.", host.name)
    });
    let is_old = case.run.knows.between_calls && !case.timeline.is_scheduled;
    let old = "The trace has no CPU times, so all time between calls counts as computing, sleep and page faults too.";
    [crowded, is_old.then(|| old.into()), super::faults::cached(case)]
        .into_iter()
        .flatten()
        .collect()
}

/// Python reads every script through inlined `getc`, which is not worth saying.
fn is_script(case: &Case, unseen: &Unseen) -> bool {
    matches!(unseen, Unseen::InlineStdio(file) if case.path(*file).ends_with(".py"))
}

fn chosen(case: &Case, test: impl Fn(&Process) -> bool) -> Vec<ProcessId> {
    let run = case.run;
    run.process_ids().filter(|&id| run.keeps_process(id) && test(run.process(id))).collect()
}

fn folded(case: &Case) -> Option<String> {
    let folded = chosen(case, |process| process.folded_calls > 0);
    let processes = || folded.iter().map(|&id| case.run.process(id));
    let from = processes().filter_map(|process| Some(process.folded_span?.0)).min()?;
    let to = processes().filter_map(|process| Some(process.folded_span?.1)).max()?;
    let calls = text::plural(processes().map(|process| process.folded_calls).sum(), "call");
    let (who, from, to) =
        (case.who(&folded), text::instant(seconds(from)), text::instant(seconds(to)));
    Some(format!(
        "Detail was folded: {calls} of {who}, from {from} to {to}, are kept only as sums. Totals and \
         histograms are exact, but those calls have no offsets or latencies of their own. Raise IOTRACE_BUDGET to keep more."
    ))
}

/// Ranks that did not end are in the job's own list; this is for the other processes.
fn cut_short(case: &Case) -> Option<String> {
    let is_cut = |p: &Process| {
        matches!(p.ending, Ending::Unknown | Ending::Aborted)
            && !p.shared
            && case.run.rank_of(p).is_none()
    };
    // Without ranks, all of them are in that list.
    (case.run.world_size > 0 || case.analysis.hang.groups.is_empty()).then_some(())?;
    let cut = chosen(case, is_cut);
    let until = cut.iter().map(|&id| case.run.process(id).known_until).min()?;
    let (who, until) = (case.who(&cut), text::seconds(seconds(until)));
    Some(format!("The trace has no normal end for {who}; the record reaches at least to {until}."))
}

fn explain(case: &Case, unseen: &Unseen) -> String {
    match unseen {
        Unseen::IoUring => "The job set up io_uring. I/O through it cannot be seen.".into(),
        Unseen::KernelAio => {
            "The job set up kernel AIO (io_setup). I/O through it cannot be seen.".into()
        }
        Unseen::Filtered => {
            "A process asked for a seccomp filter that forbids the tracer's system calls. \
            Its I/O from then on is missing, and so is that of the programs which it started."
                .into()
        }
        Unseen::StaticProgram(path) => {
            format!("The job started {path}, which is statically linked. Its I/O cannot be seen.")
        }
        Unseen::InlineStdio(file) => format!(
            "{} was used through inlined putc or getc, so its stdio counts are too low.",
            case.path(*file)
        ),
        Unseen::UnknownMpi => {
            "This MPI's binary interface is not known, so its calls are not in the trace.".into()
        }
    }
}

/// Puts into words what became of the hints that the user added.
pub fn add_hints(report: &mut Report) {
    // A short report has room for few warnings, so those on the job's data come first.
    report.warnings.sort_by_key(|warning| !is_on_data(warning));
    for applied in &report.job.applied {
        match (applied.warning(), applied.files) {
            (Some(warning), _) if applied.risk.is_some() => report.warnings.insert(0, warning),
            (Some(warning), _) => report.warnings.push(warning),
            // No library says what it made of a variable.
            (None, 0) => report.notes.push(format!("The setting {applied} reached the job.")),
            (None, files) => {
                let files = text::plural(files, "file");
                let note = format!("The setting {applied} was added for {files}, and took effect.");
                report.notes.push(note);
            }
        }
    }
}
