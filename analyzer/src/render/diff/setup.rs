//! How the two runs were set up differently.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Difference;
use super::pairing::{pair, pair_files, pair_paths};
use crate::render::facts;
use crate::report::{Dataset, FileSummary, Pairs, Report};
use crate::text::{self, base_name};

/// Only the files with the most time are compared.
const FILES: usize = 100;

/// These are for the tracer's own use, and change nothing in the job.
const BOOKKEEPING: [&str; 4] =
    ["IOTRACE_EVERY_RANK", "IOTRACE_OUTPUT", "IOTRACE_SPOOL", "IOTRACE_RUN"];

/// What the user changed comes before what followed from it.
const KINDS: [&str; 6] =
    ["dataset", "hint asked for", "setting", "job", "layout", "hint in effect"];

pub fn differences(before: &Report, after: &Report) -> Vec<Difference> {
    let mut found = Differences::default();
    found.compare("setting", "", settings(before), settings(after));

    for (path, before, after) in pair_paths(top_files(before), top_files(after)) {
        let Some((before, after)) = before.zip(after) else { continue };
        let (place, sides) = (format!(" ({})", base_name(&path)), [before, after]);
        let [old, new] = sides.map(|file| file.detail.as_deref().cloned().unwrap_or_default());
        found.compare("hint asked for", &place, old.hints_requested, new.hints_requested);
        found.compare("hint in effect", &place, old.hints_in_effect, new.hints_in_effect);
        found.compare_known("layout", &place, layout(before), layout(after));
    }
    let names = |all: &Datasets| Vec::from_iter(all.iter().map(|(name, _)| name.clone()));
    for (path, before, after) in pair_files(datasets(before), datasets(after), names) {
        for (name, before, after) in pair(before.unwrap_or_default(), after.unwrap_or_default()) {
            let Some((before, after)) = before.zip(after) else { continue };
            let place = format!(" ({name} in {})", base_name(&path));
            found.compare_known("dataset", &place, storage(before), storage(after));
        }
    }
    found.compare("job", "", job(before), job(after));
    // A hint that changed alike on many files is listed once, with the top file.
    let once = found.0.into_iter().unique_by(|(it, _)| it.clone());
    let all = once.map(|(it, place)| Difference { name: it.name + &place, ..it });
    all.sorted_by_key(|it| KINDS.iter().position(|kind| *kind == it.kind)).collect()
}

/// Each with the file or dataset that it is of.
#[derive(Default)]
struct Differences(Vec<(Difference, String)>);

impl Differences {
    fn compare(&mut self, kind: &'static str, place: &str, before: Pairs, after: Pairs) {
        let changed = pair(before, after).into_iter().filter(|(_, before, after)| before != after);
        self.0.extend(changed.map(|(name, before, after)| {
            (Difference { kind, name, before, after }, place.to_owned())
        }));
    }

    /// Leaves out what only one run tells.
    fn compare_known(&mut self, kind: &'static str, place: &str, mut old: Pairs, mut new: Pairs) {
        let has = |pairs: &Pairs, name: &str| pairs.iter().any(|(own, _)| own == name);
        old.retain(|(name, _)| has(&new, name));
        new.retain(|(name, _)| has(&old, name));
        self.compare(kind, place, old, new);
    }
}

fn settings(report: &Report) -> Pairs {
    let telling = |(name, _): &&(String, String)| !BOOKKEEPING.contains(&name.as_str());
    report.job.settings.iter().filter(telling).cloned().collect()
}

fn top_files(report: &Report) -> Vec<(String, &FileSummary)> {
    report.files.iter().take(FILES).map(|file| (file.path.clone(), file)).collect()
}

type Datasets<'a> = Vec<(String, &'a Dataset)>;

/// The datasets of the top files, in an order that does not depend on their times.
fn datasets(report: &Report) -> Vec<(String, Datasets<'_>)> {
    let mut files = BTreeMap::<&str, Datasets>::new();
    for dataset in &report.datasets {
        if files.len() < FILES || files.contains_key(&*dataset.file) {
            files.entry(&dataset.file).or_default().push((dataset.name.clone(), dataset));
        }
    }
    files.values_mut().for_each(|all| all.sort_by_key(|&(_, it)| (&it.name, &it.shape)));
    files.into_iter().map(|(path, all)| (path.to_owned(), all)).collect()
}

fn named<const N: usize>(facts: [(&str, Option<String>); N]) -> Pairs {
    facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?))).collect()
}

fn layout(file: &FileSummary) -> Pairs {
    let detail = file.detail.as_deref();
    let collectives = detail.and_then(|detail| detail.collectives.as_ref());
    // A log may not name them.
    let aggregators = collectives.map(|all| all.aggregators.len()).filter(|&count| count > 0);
    named([
        ("file system", file.file_system.clone()),
        ("striping", detail.and_then(facts::striping)),
        ("view", detail.and_then(|detail| detail.view).map(facts::view)),
        ("aggregators", aggregators.map(|count| count.to_string())),
    ])
}

fn storage(dataset: &Dataset) -> Pairs {
    let facts = facts::dataset(dataset).into_iter().filter(|(label, _)| *label != "Source");
    facts.map(|(label, fact)| (label.to_lowercase(), fact)).collect()
}

fn job(report: &Report) -> Pairs {
    let job = &report.job;
    let (program, arguments) = job.command.split_first().unzip();
    named([
        ("program", program.cloned()),
        ("arguments", arguments.filter(|all| !all.is_empty()).map(text::command_line)),
        ("ranks", Some(job.ranks.to_string())),
        ("hosts", Some(report.hosts.len().to_string())),
        ("cores", job.cores.map(|cores| cores.to_string())),
        ("MPI library", job.mpi_library.clone()),
    ])
}
