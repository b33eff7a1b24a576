//! Chooses the settings worth a trial: those of the findings, and others that the files' use suggests.

use iotrace_format::hint::{self, Access};

use crate::drivers::{self, Lever, Setup};
use crate::model::{FileId, Run};
use crate::report::{ColdInput, FileSummary, Finding, Layer, Pairs, Report, Totals};

/// Causes in the program's own code or in the machine, which no setting of a library touches.
const BEYOND_SETTINGS: [&str; 8] = [
    "late-arrival",
    "oversubscribed",
    "single-writer",
    "text-formatting",
    "metadata-storm",
    "slow-metadata",
    "sync-storm",
    "hdf5-collective-broken",
];
const MOST_FINDINGS: usize = 5;
const LARGE_ROUND: u64 = 64 << 20;
const LARGE_BUFFER: u64 = 1 << 20;
/// What a rank's chunk caches may come to, since each open dataset may fill one.
const ALL_CACHES: u64 = 512 << 20;
const MOST_STRIPES: u32 = 64;
/// A trial multiplies the aggregators, or the stripes of a host, by this: enough to show in one run.
const WIDENING: u32 = 4;
/// With this share of the collectives inside MPI, its exchange may cost more than it saves.
const COSTLY_EXCHANGE: f64 = 0.3;
/// No storage gives one process more bytes in a second, so a larger file is not worth prefetching.
const QUICKEST: f64 = 1e9;

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// On top of those of the run that suggested it.
    pub settings: Pairs,
    /// The seconds of that run which it might save at most.
    pub stake: f64,
    /// How likely it is to, from 0 to 1. It only orders the trials.
    pub weight: f64,
}

/// Levers to pull together, with their weight.
type Idea = (Vec<Lever>, f64);

pub fn of(run: &Run, report: &Report, least_gain: f64) -> Vec<Candidate> {
    let mut all = Vec::new();
    let mut files = Vec::from_iter(report.files.first().filter(|file| is_mangled(file)));
    for finding in report.findings.iter().filter(|it| it.seconds >= least_gain).take(MOST_FINDINGS)
    {
        let file = file_of(report, finding).filter(|_| !BEYOND_SETTINGS.contains(&finding.rule));
        let stake = file.map_or(0.0, |file| stake_in(report, file)).max(finding.seconds);
        let own = [&finding.settings].into_iter().chain(&finding.alternatives);
        all.extend(own.map(|it| Candidate { settings: it.clone(), stake, weight: 1.0 }));
        files.extend(file.filter(|file| files.iter().all(|known| known.path != file.path)));
    }
    for file in files {
        let id = run.files.iter().position(|known| known.path.to_string() == file.path);
        let (setup, stake) = (Setup::of(run, id.map(FileId::at)), stake_in(report, file));
        let ideas = [for_mpi_io(file, &setup), for_hdf5(report, file), for_stripes(file, &setup)];
        for (levers, weight) in ideas.into_iter().flatten() {
            let offer = setup.offer(&levers, &report.writers);
            all.extend(offer.map(|offer| Candidate { settings: offer.settings, stake, weight }));
        }
    }
    for input in report.cold.iter().take(MOST_FINDINGS) {
        for (access, weight) in for_cold(input) {
            let (offer, stake) =
                (Setup::of(run, None).offer_access(&input.pattern, access), input.seconds);
            all.extend(offer.map(|offer| Candidate { settings: offer.settings, stake, weight }));
        }
    }
    all.retain(|candidate| !candidate.settings.is_empty());
    all
}

/// Another lever than a finding's own may save more than the finding says, so at least half of the
/// file's time that no other cause explains is at stake.
fn stake_in(report: &Report, file: &FileSummary) -> f64 {
    let is_own = |it: &&Finding| file_of(report, it).is_some_and(|it| it.path == file.path);
    let lost = |is_beyond: bool| -> f64 {
        let own = report.findings.iter().filter(is_own);
        own.filter(|it| BEYOND_SETTINGS.contains(&it.rule) == is_beyond).map(|it| it.seconds).sum()
    };
    let in_file = file.seconds / f64::from(file.ranks.max(1)) - lost(true);
    lost(false).max(in_file / 2.0).min(report.job.seconds)
}

/// A library made much more of the program's calls, which is worth a trial even with no finding.
fn is_mangled(file: &FileSummary) -> bool {
    let upper = [Layer::Hdf5, Layer::MpiIo].into_iter().filter_map(|layer| file.layer(layer));
    upper.map(|totals| Passage::of(file, totals)).any(|it| it.is_inflated || it.is_cut_up)
}

/// `added` on top of `base`; `None` if it would take back one of its choices.
pub fn combined(base: &Pairs, added: &Pairs) -> Option<Pairs> {
    let is_moot =
        |key: &str| added.iter().any(|(name, value)| drivers::makes_moot(name, value, key));
    let kept = base.iter().filter(|(key, _)| !is_moot(key));
    let mut all = std::collections::BTreeMap::from_iter(kept.cloned());
    for (key, value) in added {
        let old = all.insert(key.clone(), value.clone());
        let is_amount = value.contains(|it: char| it.is_ascii_digit()) && !hint::is_variable(key);
        if old.is_some_and(|old| old != *value) && !is_amount {
            return None;
        }
    }
    Some(all.into_iter().collect())
}

fn file_of<'a>(report: &'a Report, finding: &Finding) -> Option<&'a FileSummary> {
    let named = report.files.iter().find(|file| Some(&file.path) == finding.file.as_ref());
    named.or_else(|| report.files.first().filter(|_| finding.layer != Some(Layer::Mpi)))
}

/// How what a library was asked for compares with what it asked of the file system.
struct Passage {
    /// It moved many more bytes.
    is_inflated: bool,
    /// It made many more requests.
    is_cut_up: bool,
    /// The mean size of its requests.
    request: u64,
}

fn moved(totals: &Totals) -> (u64, u64) {
    (
        totals.bytes_read.saturating_add(totals.bytes_written),
        totals.reads.saturating_add(totals.writes),
    )
}

impl Passage {
    fn of(file: &FileSummary, upper: &Totals) -> Self {
        let (asked, calls) = moved(upper);
        let (bytes, requests) = file.layer(Layer::Posix).map_or((0, 0), moved);
        let request = bytes / requests.max(1);
        Self {
            is_inflated: bytes / 3 > asked / 2,
            is_cut_up: requests / 2 > calls && request < LARGE_BUFFER,
            request,
        }
    }
}

fn for_mpi_io(file: &FileSummary, setup: &Setup) -> Vec<Idea> {
    let Some(mpi_io) = file.layer(Layer::MpiIo) else {
        return Vec::from_iter(file.layer(Layer::Pnetcdf).map(|_| (vec![Lever::OtherDriver], 0.6)));
    };
    let (write, passage) = (mpi_io.write_seconds >= mpi_io.read_seconds, Passage::of(file, mpi_io));
    let (alone, no_sieving) = (Lever::NoAggregation { write }, Lever::NoSieving { write });
    let mut ideas: Vec<Idea> = Vec::new();
    let mut consider = |when: bool, levers: &[Lever], weight: f64| {
        ideas.extend(when.then(|| (levers.to_vec(), weight)));
    };
    consider(passage.is_inflated, &[no_sieving], 0.8);
    let together = file.detail.as_ref().and_then(|detail| detail.collectives.as_ref());
    let together = together.filter(|it| {
        it.ranks > 1
            && !it.aggregators.is_empty()
            && it.split.seconds() > mpi_io.seconds() / f64::from(it.ranks) / 4.0
    });
    if let Some(calls) = together {
        let busy = (calls.split.seconds() - calls.split.late).max(f64::MIN_POSITIVE);
        let in_library = ((calls.split.library + calls.split.unattributed) / busy).clamp(0.0, 1.0);
        let aggregators = calls.aggregators.len() as u32;
        let gathers = aggregators < calls.ranks;
        let more =
            calls.ranks.min(aggregators.max(setup.hosts().unwrap_or(1)).saturating_mul(WIDENING));
        let each_call = moved(mpi_io).0 / calls.count.max(1);
        consider(gathers, &[Lever::Aggregators(more)], 0.85 - 0.35 * in_library);
        consider(gathers || in_library > COSTLY_EXCHANGE, &[alone], 0.6 + 0.3 * in_library);
        consider(gathers, &[alone, no_sieving], 0.4);
        let is_scattered = passage.is_cut_up || passage.is_inflated;
        consider(!gathers && is_scattered, &[Lever::Aggregate { write }], 0.85);
        consider(each_call > LARGE_ROUND / 2, &[Lever::LargerRounds(LARGE_ROUND)], 0.3);
    }
    // Intel's other driver takes fewer locks, which helps any call.
    let may_differ =
        together.is_some() || passage.is_cut_up || passage.is_inflated || !setup.is_ompio();
    consider(may_differ, &[Lever::OtherDriver], 0.7);
    ideas
}

fn for_hdf5(report: &Report, file: &FileSummary) -> Vec<Idea> {
    let Some(hdf5) = file.layer(Layer::Hdf5) else { return Vec::new() };
    let (passage, is_serial) = (Passage::of(file, hdf5), file.layer(Layer::MpiIo).is_none());
    let mut ideas: Vec<Idea> = Vec::new();
    let dataset = report.datasets.iter().find(|it| it.file == file.path);
    match dataset.map(|it| (it, iotrace_format::dataset::volume(&it.chunk_shape))) {
        // HDF5 does not cache chunks that it writes through MPI-IO.
        Some((it, _)) if !is_serial && it.totals.bytes_written > 0 => {}
        Some((it, elements)) if !it.chunk_shape.is_empty() => {
            let chunk = elements.saturating_mul(it.element_size.unwrap_or(8)).max(1);
            let (asked, calls) = moved(&it.totals);
            // A cache helps only calls that take parts of chunks, and so come back to them.
            let comes_back =
                passage.is_inflated || asked / calls.max(1) < chunk || passage.is_cut_up;
            let whole = chunk.saturating_mul(it.chunks.unwrap_or(1));
            let chunked = report.datasets.iter().filter(|it| !it.chunk_shape.is_empty()).count();
            let cache =
                whole.min(ALL_CACHES / 2 / chunked as u64).max(LARGE_BUFFER).next_power_of_two();
            ideas.extend(
                (comes_back && chunk <= cache).then(|| (vec![Lever::ChunkCache(cache)], 0.8)),
            );
        }
        Some(_) if is_serial && passage.is_inflated => {
            ideas.push((vec![Lever::SieveBuffer(0)], 0.7));
            ideas.push((vec![Lever::SieveBuffer(16 * LARGE_BUFFER)], 0.5));
        }
        Some(_) if is_serial && passage.is_cut_up => {
            ideas.push((vec![Lever::SieveBuffer(4 * LARGE_BUFFER)], 0.6));
        }
        _ => {}
    }
    if hdf5.bytes_written > 0 {
        let is_metadata = report.findings.iter().any(|it| it.rule == "hdf5-metadata-io")
            && passage.request < LARGE_BUFFER;
        ideas.extend(is_metadata.then(|| (vec![Lever::MetadataBlock(LARGE_BUFFER)], 0.6)));
        let stripe = file.detail.as_ref().and_then(|detail| detail.stripes.last());
        let stripe = stripe.filter(|it| !is_serial && passage.request >= it.size / 2);
        ideas.extend(stripe.map(|stripe| (vec![Lever::Alignment(stripe.size)], 0.4)));
    }
    ideas
}

fn for_cold(input: &ColdInput) -> impl Iterator<Item = (Access, f64)> {
    let ideas = [
        (input.size as f64 / QUICKEST < input.seconds, Access::Prefetch, 0.7),
        // The kernel sees by itself that reads are scattered, but not that faults are.
        (true, Access::Random, if input.is_mapped { 0.6 } else { 0.2 }),
        (true, Access::Sequential, 0.3),
    ];
    ideas.into_iter().filter(|it| it.0 && input.is_in_pieces).map(|it| (it.1, it.2))
}

fn for_stripes(file: &FileSummary, setup: &Setup) -> Vec<Idea> {
    let is_shared_output = file.ranks > 1 && file.layers.iter().any(|(_, it)| it.bytes_written > 0);
    let count =
        setup.hosts().unwrap_or(1).saturating_mul(WIDENING).min(file.ranks).min(MOST_STRIPES);
    Vec::from_iter(is_shared_output.then(|| (vec![Lever::Stripes(count)], 0.75)))
}
