//! Labelled facts about the job, a finding or a file.

use itertools::Itertools;

use crate::report::{
    AccountPart, Dataset, FileDetail, FileSummary, FileView, Finding, Group, Layer, Nesting, Pairs,
    Report, Totals,
};
use crate::text::{self, bytes, percent, plural, seconds};
use crate::verdict::{self, sentences, who};

pub type Facts = Vec<(&'static str, String)>;

pub const IN_EFFECT: &str = "In effect";
pub(super) const SOURCE: &str = "Source";
const MOST_CALLERS: usize = 4;
/// Less than this share of a whole is left out of a sentence, which has room only for main parts.
pub(super) const MINOR: f64 = 0.05;
/// The same where the sentence is beside the point of the report, such as time that is not I/O.
const MINOR_ASIDE: f64 = 0.1;
/// Less than this share of the largest entry is left out of a list that is meant to be short.
pub(super) const TRIFLE: f64 = 0.01;

/// The job at a glance, as short phrases.
pub fn job(report: &Report) -> Vec<String> {
    let job = &report.job;
    let at_least = if job.may_be_longer { "at least " } else { "" };
    let mut size = match job.ranks {
        0 => plural(job.processes, "process"),
        ranks => plural(ranks.into(), "rank"),
    };
    if !report.hosts.is_empty() {
        size += &format!(" on {}", plural(report.hosts.len() as u64, "host"));
    }
    let phrases = [
        Some(size),
        job.cores.map(|cores| plural(cores.into(), "core")),
        Some(format!("{at_least}{}", seconds(job.seconds))),
        Some(plural(file_count(report), "file")),
        job.mpi_library.clone(),
        job.started.map(text::date),
        (job.runs > 1).then(|| format!("run {} of {}", job.run, job.runs)),
        (!job.filters.is_empty()).then(|| format!("only {}", job.filters.join(" "))),
    ];
    phrases.into_iter().flatten().collect()
}

/// What the rows of a heatmap stand for.
pub fn member(report: &Report) -> &'static str {
    if report.job.ranks > 0 { "rank" } else { "process" }
}

/// In an MPI run, whether only processes that are not ranks used the file.
pub fn is_helpers(report: &Report, file: &FileSummary) -> bool {
    report.job.ranks > 0 && file.ranks == 0 && !report.helpers.is_empty()
}

/// The files that the job used, without those of its launcher and other helpers.
pub fn file_count(report: &Report) -> u64 {
    report.files.iter().filter(|file| !is_helpers(report, file)).count() as u64
}

/// The largest parts of the account: those of its I/O, and others that their group's name hides.
pub fn finer_parts(report: &Report) -> Option<String> {
    let account = &report.account;
    let listed = |label: &str, most, wanted: &dyn Fn(&AccountPart) -> bool| {
        let parts = account.parts.iter().filter(|part| wanted(part)).take(most);
        let parts = Vec::from_iter(parts.map(|it| format!("{} {}", it.title, seconds(it.seconds))));
        (!parts.is_empty()).then(|| format!("{label}: {}.", parts.join(", ")))
    };
    let io = |part: &AccountPart| part.group == Group::Io && part.seconds > MINOR * account.io;
    let others = account.groups().into_iter().skip(1).map(|(group, _)| {
        let is_told = |part: &AccountPart| {
            part.group == group
                && part.key != group.key()
                && part.seconds > MINOR_ASIDE * account.seconds()
        };
        listed(&format!("Counted as {}", group.title()), 2, &is_told)
    });
    let words = sentences([listed("In the I/O", 3, &io)].into_iter().chain(others));
    (!words.is_empty()).then_some(words)
}

/// What the account follows. Counters have no order, and so no path.
pub fn account_basis(report: &Report) -> &'static str {
    if report.job.counters_only { "by each file's slowest rank" } else { "along its critical path" }
}

/// Says that totals lack the calls in which a job stands, which its heatmaps have.
pub fn unended_calls(report: &Report) -> Option<String> {
    let is_in_call = report.job.unfinished.iter().any(|group| group.call.is_some());
    is_in_call.then(|| "Calls that have not ended count only in the heatmaps.".into())
}

/// The mean over the ranks of a time that is summed over them.
pub fn per_rank(report: &Report, seconds: f64) -> f64 {
    let ranks =
        if report.ranks.is_empty() { report.job.ranks as usize } else { report.ranks.len() };
    seconds / ranks.max(1) as f64
}

/// MPI-IO against the POSIX calls beneath it; without MPI-IO, the library that took longest.
pub(super) fn main_nesting(report: &Report) -> Option<&Nesting> {
    report.nestings.iter().max_by(|a, b| {
        let [a, b] = [a, b].map(|it| (it.upper == Layer::MpiIo, it.upper_seconds.mean));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    })
}

/// Where the data goes through independent calls, the split is only that of opens and closes.
pub(super) fn split_matters(report: &Report) -> bool {
    let collective = per_rank(report, report.collectives.split.seconds());
    main_nesting(report).is_none_or(|it| collective >= MINOR_ASIDE * it.upper_seconds.mean)
}

/// What ran, or failing that, the name of the input.
pub fn command(report: &Report) -> String {
    let job = &report.job;
    if job.command.is_empty() { job.source.clone() } else { text::command_line(&job.command) }
}

pub fn cost(report: &Report, finding: &Finding) -> String {
    let share = percent(finding.seconds / report.job.seconds);
    let place = if verdict::cost::is_outside_io(finding) { " outside I/O" } else { "" };
    let place = if finding.rule == verdict::cost::HANG { "" } else { place };
    format!("{} lost{place}, {share} of the run", seconds(finding.seconds))
}

/// Where a finding applies.
pub fn finding(report: &Report, finding: &Finding) -> Facts {
    let ranks = (!finding.ranks.is_empty()).then(|| who(&report.job, &finding.ranks));
    let when = finding
        .interval
        .map(|at| format!("{} to {}", text::instant(at.start), text::instant(at.end)));
    let files = finding.folder.clone().or(finding.file.clone());
    let place = [ranks, files, when].into_iter().flatten().collect::<Vec<_>>();
    present([
        ("Where", (!place.is_empty()).then(|| place.join("; "))),
        ("Dataset", finding.dataset.clone()),
        (SOURCE, finding.source.as_ref().map(ToString::to_string)),
    ])
}

/// The calls that led to a finding's source line.
pub fn callers(finding: &Finding) -> Facts {
    let callers = finding.stack.iter().filter(|line| Some(*line) != finding.source.as_ref());
    // Addresses are in the JSON, and would crowd out the names here.
    let named = callers.filter_map(|it| match it.line {
        Some(_) => Some(it.to_string()),
        None => it.function.clone(),
    });
    let callers = Vec::from_iter(named.take(MOST_CALLERS));
    present([("Called in", Some(callers.join("; ")))])
}

/// The file that the headline names, then those of which more is known than their totals.
pub fn described_files(report: &Report) -> impl Iterator<Item = &FileSummary> {
    // An interpreter opens hundreds of files, and where it did so is of no interest.
    let least = report.files.iter().map(|file| file.seconds).fold(0.0, f64::max) * TRIFLE;
    let has_more = move |file: &&FileSummary| {
        file.detail.as_ref().is_some_and(|detail| {
            let mpi = detail.collectives.is_some() || !detail.hints_in_effect.is_empty();
            mpi || !detail.stripes.is_empty() || detail.opened_at.is_some() && file.seconds >= least
        })
    };
    let named = verdict::named_file(report);
    let first = report.files.iter().position(|file| named.is_none() || file.goes_by(named));
    let others = report.files.iter().enumerate().filter(move |it| Some(it.0) != first);
    first.map(|at| &report.files[at]).into_iter().chain(others.map(|it| it.1).filter(has_more))
}

pub fn file_sentence(file: &FileSummary) -> Option<&str> {
    file.detail.as_ref()?.collectives.as_ref()?.sentence.as_deref()
}

/// How a file was opened, laid out and written.
pub fn file(file: &FileSummary) -> Facts {
    let nothing = FileDetail::default();
    let detail = file.detail.as_deref().unwrap_or(&nothing);
    let collectives = detail.collectives.as_ref();
    let aggregators = collectives.filter(|all| !all.aggregators.is_empty()).map(|all| {
        let count = text::count(all.aggregators.len() as u64);
        let (of, which) = (plural(all.ranks.into(), "rank"), text::rank_list(&all.aggregators));
        let mut line = format!("{count} of {of} ({which})");
        match all.aggregator_hosts.as_slice() {
            [] => {}
            hosts @ ([_] | [_, _] | [_, _, _]) => line += &format!(" on {}", hosts.join(", ")),
            hosts => line += &format!(" on {} hosts ({}, ...)", hosts.len(), hosts[..2].join(", ")),
        }
        if let Some(at_once) = all.concurrency {
            let decimals = usize::from(at_once < 100.0);
            line += &format!("; {at_once:.decimals$} busy at a time");
        }
        line
    });
    let moved = file.layer(Layer::MpiIo).zip(file.layer(Layer::Posix)).map(|(upper, lower)| {
        let pairs = [
            ("wrote", upper.bytes_written, lower.bytes_written),
            ("read", upper.bytes_read, lower.bytes_read),
        ];
        let line = |(verb, upper, lower)| {
            format!("{verb} {} at MPI-IO, {} at POSIX", bytes(upper), bytes(lower))
        };
        pairs.into_iter().filter(|&(_, upper, lower)| upper > 0 || lower > 0).map(line).join("; ")
    });
    let layout: Vec<_> = file.file_system.iter().cloned().chain(striping(detail)).collect();
    present([
        ("Renamed to", file.renamed_to.clone()),
        ("Calls", Some(calls(file))),
        ("Aggregators", aggregators),
        ("Bytes", moved),
        ("View", detail.view.map(|it| view(it) + &pieces(detail))),
        ("MPI mode", Some(detail.mpi_modes.join(" "))),
        ("Layout", Some(layout.join(", "))),
        ("Lies on", targets(detail)),
        ("Flags", Some(flags(&[file]))),
        ("Sieve buffer", detail.sieve_buffer.map(bytes)),
        ("Hints asked", Some(pairs(&detail.hints_requested))),
        (IN_EFFECT, Some(pairs(&detail.hints_in_effect))),
        ("Opened in", detail.opened_at.as_ref().map(ToString::to_string)),
    ])
}

pub fn view(view: FileView) -> String {
    match view.gap {
        0 => "contiguous".into(),
        gap => format!("pieces of {} with gaps of {}", bytes(view.piece), bytes(gap)),
    }
}

/// The file's stripes, or else its block size.
pub fn striping(detail: &FileDetail) -> Option<String> {
    if detail.stripes.is_empty() {
        return detail.block_size.map(|size| format!("blocks of {}", bytes(size)));
    }
    let mut components = detail.stripes.iter().map(|part| {
        let shape = match part.count {
            0 => "on the metadata server".to_owned(),
            u32::MAX => format!("stripes of {} (number not chosen yet)", bytes(part.size)),
            count => format!("{} of {}", plural(count.into(), "stripe"), bytes(part.size)),
        };
        if part.from == 0 { shape } else { format!("{shape} from {}", bytes(part.from)) }
    });
    Some(components.join(", "))
}

/// How a dataset is shaped, stored and transferred.
pub fn dataset(dataset: &Dataset) -> Facts {
    let element = dataset.element_size.map(|size| format!(", elements of {}", bytes(size)));
    let extents = if dataset.shape.is_empty() { None } else { Some(shape(&dataset.shape)) };
    present([
        ("Shape", extents.map(|extents| extents + &element.unwrap_or_default())),
        ("Storage", Some(storage(dataset))),
        ("Transfer", Some(transfer(dataset))),
        ("Source", dataset.source.as_ref().map(ToString::to_string)),
    ])
}

/// `128x128x64`.
pub fn shape(extents: &[u64]) -> String {
    extents.iter().map(u64::to_string).join("x")
}

/// How a dataset is stored: `chunked 1x1x1, 4,096 chunks, deflate`.
pub fn storage(dataset: &Dataset) -> String {
    let layout = [dataset.layout.clone().unwrap_or_default(), shape(&dataset.chunk_shape)];
    let layout = Some(layout.join(" ").trim().to_owned()).filter(|layout| !layout.is_empty());
    let chunks = dataset.chunks.map(|chunks| plural(chunks, "chunk"));
    let cache = dataset.chunk_cache.map(|size| format!("cache of {}", bytes(size)));
    let parts = layout.into_iter().chain(chunks).chain(dataset.filters.iter().cloned());
    parts.chain(cache).join(", ")
}

/// The transfer mode used, and if it is not the one asked for, why.
pub fn transfer(dataset: &Dataset) -> String {
    let mode = match (&dataset.transfer_requested, &dataset.transfer_used) {
        (Some(asked), Some(used)) if asked != used => format!("{used}, though {asked} was asked"),
        (_, Some(used)) => used.clone(),
        (Some(asked), None) => format!("{asked} asked"),
        (None, None) => String::new(),
    };
    dataset.fallback_reason.iter().fold(mode, |mode, reason| format!("{mode}: {reason}"))
}

/// How much of a layer's time the layer beneath explains.
pub fn nesting(report: &Report, nesting: &Nesting) -> String {
    let (upper, lower) = (nesting.upper_seconds.mean, nesting.lower_seconds.mean);
    let share = if lower <= upper { format!(" ({})", percent(lower / upper)) } else { "".into() };
    format!(
        "A {} spent {} in {} on average, and {}{share} in the {} calls beneath.",
        member(report),
        seconds(upper),
        nesting.upper.title(),
        seconds(lower),
        nesting.lower.title(),
    )
}

/// Why each idle layer is idle.
pub fn idle_layers(report: &Report) -> Vec<String> {
    let idle = report.layers.iter().filter_map(|layer| {
        Some(format!("No {} calls: {}.", layer.layer.title(), layer.idle_because.as_ref()?))
    });
    idle.collect()
}

fn pairs(pairs: &Pairs) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={value}")).join(" ")
}

fn present<const N: usize>(facts: [(&'static str, Option<String>); N]) -> Facts {
    let known = facts.into_iter().filter_map(|(label, fact)| Some((label, fact?)));
    known.filter(|(_, fact)| !fact.is_empty()).collect()
}

/// The flags that any of the files was opened with, and `mmap` if any was mapped.
pub fn flags(files: &[&FileSummary]) -> String {
    let names =
        |it: &&FileSummary| it.open_flags.clone().into_iter().chain(it.mapped.then_some("mmap"));
    files.iter().flat_map(names).unique().join(" ")
}

/// `2 opens, 64 writes (1 GiB)`, as they reached the file system.
fn calls(file: &FileSummary) -> String {
    let all: Totals = file.lowest_totals().sum();
    let kinds = [
        (all.opens, "open", None),
        (all.stats, "stat", None),
        (all.writes, "write", Some(all.bytes_written)),
        (all.reads, "read", Some(all.bytes_read)),
    ];
    let made = kinds.into_iter().filter(|it| it.0 > 0).map(|(count, name, bytes)| {
        plural(count, name) + &bytes.map_or(String::new(), |it| format!(" ({})", text::bytes(it)))
    });
    Vec::from_iter(made).join(", ")
}

/// `4 storage targets (2-4, 17)`.
fn targets(detail: &FileDetail) -> Option<String> {
    let sorted = detail.targets.iter().copied().sorted().collect_vec();
    let count = plural(sorted.len() as u64, "storage target");
    (!sorted.is_empty()).then(|| format!("{count} ({})", text::rank_list(&sorted)))
}

/// What follows the usual piece of a view whose pieces differ: `; 151 pieces of 12 B to 500 B`.
fn pieces(detail: &FileDetail) -> String {
    let pieces = detail.view_pieces.filter(|it| it.smallest != it.largest).map(|it| {
        let [smallest, largest] = [it.smallest, it.largest].map(text::bytes);
        format!("; {} of {smallest} to {largest}", plural(it.count, "piece"))
    });
    pieces.unwrap_or_default()
}
