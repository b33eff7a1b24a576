//! The sentences and tables on many jobs, for the terminal and the page.

use std::collections::BTreeSet;

use super::tables::{Format, Table, cells, row};
use crate::jobs::{Repeat, Survey, Total};
use crate::text::{self, amount, percent, plural};

/// It does not say "to I/O", since a deadlock in messages or a lack of cores is a loss too.
pub fn headline(survey: &Survey) -> String {
    let all = &survey.totals.all;
    let (jobs, lost) = (plural(all.jobs, "job"), all.core_hours_lost);
    let (curable, unexplained) = (all.core_hours_curable, all.core_hours_unexplained);
    let parts = match (curable > 0.0, unexplained > 0.0) {
        _ if all.jobs == 0 => return "No job was found.".into(),
        (false, false) => return format!("No rule found a loss in {jobs}."),
        (true, false) => ", all with a known cure".into(),
        (false, true) => ", all unexplained".into(),
        (true, true) => {
            let [curable, unexplained] = [curable, unexplained].map(amount);
            format!(": {curable} with a known cure, and {unexplained} unexplained")
        }
    };
    let (used, share) = (amount(all.core_hours), percent(lost / all.core_hours));
    format!("{jobs} lost about {} of {used} core-hours ({share}){parts}.", amount(lost))
}

pub fn detail(survey: &Survey) -> String {
    let (totals, choice) = (&survey.totals, &survey.options.choice);
    let leader = |what: &str, list: &[Total]| {
        let first = list.first().filter(|first| first.core_hours_curable > 0.0)?;
        let (hours, jobs) = (amount(first.core_hours_curable), plural(first.jobs, "job"));
        let name = &first.name;
        Some(format!("The {what} with most to cure is {name} ({hours} core-hours in {jobs})."))
    };
    let only = [("to", &choice.causes), ("on", &choice.file_systems)].into_iter();
    let only = only.filter(|(_, names)| !names.is_empty());
    let only = Vec::from_iter(only.map(|(word, names)| format!("{word} {}", names.join(" or "))));
    let skipped = BTreeSet::from_iter(survey.skipped.iter().map(|it| &it.source)).len() as u64;
    let sentences = [
        (!only.is_empty()).then(|| format!("Only losses {} are counted.", only.join(" "))),
        leader("cause", &totals.by_cause).filter(|_| choice.causes.len() != 1),
        leader("program", &totals.by_program).filter(|_| totals.by_program.len() > 1),
        (totals.all.jobs == 0)
            .then(|| "Name traces, Darshan logs or folders of them, or widen the filters.".into()),
        (skipped > 0).then(|| format!("Skipped in whole or part: {}.", plural(skipped, "file"))),
    ];
    crate::verdict::sentences(sentences)
}

/// The headline, the detail and any warnings, as unwrapped lines.
pub fn brief(survey: &Survey) -> String {
    let lines = [headline(survey), detail(survey)].into_iter().chain(survey.warnings.clone());
    text::printable_lines(lines.filter(|line| !line.is_empty()))
}

pub fn files(survey: &Survey, limit: usize) -> Table {
    let rows = survey.totals.files.iter().map(|busy| {
        cells! {
            "File", Path: &*busy.file.path;
            "Time", Seconds: busy.file.seconds;
            "Jobs", Count: busy.jobs;
            "Read", Bytes: busy.file.bytes_read;
            "Written", Bytes: busy.file.bytes_written;
        }
    });
    Table::of("Busiest files", rows, limit)
}

/// With `is_wide` it also tells of the runs that stand out.
pub fn repeats(survey: &Survey, limit: usize, is_wide: bool) -> Table {
    let rows = survey.repeats.iter().map(|it| {
        let (odd, report) = odd_run(it).filter(|_| is_wide).unzip();
        cells! {
            "Program", Text: &*it.program;
            "User", Text: it.user.clone();
            "Runs", Count: it.runs as u64;
            "Median", Seconds: it.median_seconds;
            "Spread", Seconds: it.spread_seconds;
            "Shortest", Seconds: it.min_seconds;
            "Longest", Seconds: it.max_seconds;
            "Stands out", Text: odd;
            "Its report", Path: report;
        }
    });
    Table::of("Repeated runs", rows, limit)
}

/// A sentence on the run that stands out, and the command for its report.
pub fn odd_run(repeat: &Repeat) -> Option<(String, &str)> {
    let odd = repeat.outlier.as_ref()?;
    let (took, usual) = (text::seconds(odd.seconds), text::seconds(repeat.median_seconds));
    let cause = odd.cause.as_ref().map(|cause| format!(", and lost most to {cause}"));
    let settings = Vec::from_iter(odd.differences.iter().map(|it| {
        let [value, usual] = [&it.value, &it.usual].map(|it| it.as_deref().unwrap_or("not set"));
        format!("{} is {value} (usually {usual})", it.name)
    }));
    let settings = match &settings[..] {
        [] => "No recorded setting differs".into(),
        all => format!("In it, {}", all.join("; ")),
    };
    let (program, cause) = (&repeat.program, cause.unwrap_or_default());
    let sentence =
        format!("One run of {program} took {took} instead of {usual}{cause}. {settings}.");
    Some((sentence, &odd.report))
}

pub fn skipped(survey: &Survey, limit: usize) -> Table {
    let rows = survey.skipped.iter().map(|it| row![&*it.source, &*it.reason]);
    Table::new("Skipped", &[("File", Format::Path), ("Why", Format::Text)], rows, limit)
}
