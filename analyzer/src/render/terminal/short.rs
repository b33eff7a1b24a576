//! The report that fits a screen or so: it gives up detail, step by step, until it does.

use super::findings::{self, Depth};
use super::page::{DIM, PLAIN, Page};
use super::{Options, account, heatmaps, sizes};
use crate::lists::Lists;
use crate::render::facts;
use crate::render::tables::{self, Table};
use crate::report::{Report, Severity};
use crate::text::{percent, plural};
use crate::verdict;

/// The most lines, with a finding above low severity and without.
const LINES: (usize, usize) = (60, 45);
const MOST_FILES: usize = 5;
/// The work inside MPI takes a long sentence, so it is told only from this share of the collectives.
const MUCH_IN_MPI: f64 = 0.25;

/// How much of each part is shown.
struct Room {
    /// How much is said of the first finding, of further alarms, and of low findings after the first.
    depths: [Depth; 3],
    operations: usize,
    steps: usize,
    findings: usize,
    warnings: usize,
    notes: usize,
    layers: usize,
    rows: usize,
    buckets: usize,
    files: usize,
}

const AMPLE: Room = Room {
    depths: [Depth::Evidence(usize::MAX), Depth::Evidence(usize::MAX), Depth::Advice],
    operations: 3,
    steps: 8,
    findings: usize::MAX,
    warnings: usize::MAX,
    notes: usize::MAX,
    layers: 3,
    rows: 8,
    buckets: 6,
    files: MOST_FILES,
};

/// What is given up, the least missed first.
const CUTS: [fn(&mut Room); 15] = [
    |room| room.notes = 1,
    |room| (room.files, room.buckets, room.layers) = (3, 4, 2),
    |room| room.depths[2] = Depth::Summary,
    |room| (room.rows, room.steps) = (4, 6),
    |room| room.notes = 0,
    |room| room.depths[1] = Depth::Advice,
    |room| room.depths[2] = Depth::Title,
    |room| (room.files, room.buckets, room.operations) = (2, 3, 2),
    |room| (room.depths[0], room.warnings) = (Depth::Evidence(2), 3),
    |room| room.depths[1] = Depth::Summary,
    |room| (room.depths[0], room.findings) = (Depth::Evidence(0), 4),
    |room| room.depths[1] = Depth::Title,
    |room| (room.rows, room.warnings, room.operations) = (2, 2, 1),
    |room| (room.warnings, room.operations, room.steps) = (1, 0, 3),
    |room| (room.depths[0], room.findings, room.files, room.buckets) = (Depth::Advice, 2, 1, 2),
];

pub fn render(report: &Report, options: Options) -> String {
    let alarmed = report.worst_severity() > Some(Severity::Low);
    let files = match options.top_files {
        Some(asked) => tables::file_groups(report, asked),
        None => tables::notable_files(report, MOST_FILES),
    };
    // Rows that were asked for push nothing else out.
    let asked = if options.top_files.is_some() { files.rows.len().saturating_sub(1) } else { 0 };
    let lines = asked + if alarmed { LINES.0 } else { LINES.1 };
    let (mut room, mut cuts) = (AMPLE, CUTS.into_iter());
    loop {
        let text = within(report, options, &room, &files);
        match cuts.next() {
            Some(cut) if text.lines().count() > lines => cut(&mut room),
            _ => return text,
        }
    }
}

fn within(report: &Report, options: Options, room: &Room, files: &Table) -> String {
    let mut page = Page::new(options);
    super::job(&mut page, "", report);
    findings::verdict(&mut page, report);
    account::show(&mut page, report);
    page.section(&tables::notable_operations(report, room.operations), account::OPERATIONS);
    page.section(&tables::notable_steps(report, room.steps), "");
    findings::list(&mut page, report, room.depths, room.findings);
    findings::warnings(&mut page, report, room.warnings);
    nesting(&mut page, report);
    heatmaps::show(&mut page, report, room.layers, room.rows);
    sizes::main_histogram(&mut page, report, room.buckets);
    let files = files.first(options.top_files.unwrap_or(room.files));
    if !files.rows.is_empty() {
        let omitted = Table { omitted: 0, ..files };
        let count = plural(facts::file_count(report), "file");
        page.heading(
            "Top files",
            &format!("{count} in all; time is in calls, summed over processes"),
        );
        page.table(&omitted);
    }
    page.blank();
    let notes = verdict::notes(report);
    notes.iter().take(room.notes).for_each(|note| page.hanging((DIM, "Note: "), (PLAIN, note)));
    page.paragraph(0, DIM, &further(report, notes.len().saturating_sub(room.notes)));
    page.finish()
}

/// The main layer against the calls beneath it, and where the time in collectives went.
fn nesting(page: &mut Page, report: &Report) {
    let split = report.collectives.split;
    let is_main = |&(_, time): &(_, f64)| time > 0.0 && time >= facts::MINOR * split.seconds();
    let parts = split.parts().into_iter().filter(is_main).most_first(|it| it.1);
    let parts =
        parts.iter().map(|it| format!("{} {}", percent(it.1 / split.seconds()), it.0.title()));
    let shares = (facts::split_matters(report) && split.unattributed < split.seconds())
        .then(|| format!("Collective file calls: {}.", Vec::from_iter(parts).join(", ")));
    let is_much = split.library >= MUCH_IN_MPI * split.seconds();
    let inside = report.collectives.inside.as_ref().filter(|_| is_much);
    // With no I/O at all, the reasons are all that there is to say.
    let idle = report.files.is_empty().then(|| facts::idle_layers(report).join(" "));
    page.blank();
    let words = [
        facts::main_nesting(report).map(|it| facts::nesting(report, it)),
        shares,
        inside.map(|it| it.sentence.clone()),
        idle,
        facts::unended_calls(report),
    ];
    page.paragraph(0, PLAIN, &verdict::sentences(words));
}

fn further(report: &Report, notes: usize) -> String {
    let notes =
        if notes > 0 { format!(" and {}", plural(notes as u64, "note")) } else { "".into() };
    let explain = report.findings.first().map(|it| format!("; iotrace explain {}", it.rule));
    format!("More: --full for every table{notes}; --html FILE{}", explain.unwrap_or_default())
}
