//! The rule `slow-writer`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::analysis::usage::{Amount, Usage};
use crate::report::{Direction, Layer};
use crate::text;

rule! {
    /// One rank or host gets far less bandwidth than its peers.
    ///
    /// It does the same kind of I/O as the others, so the cause lies outside the program: a sick
    /// host or link, a busy storage target, or a file on slower storage.
    ///
    /// **Fires when** a rank's reads or writes of 128 KiB or more run at under 40% of the median
    /// rank's rate, on files of like names and with requests of similar size, and even its fastest is well below that rate.
    ///
    /// **Seconds** are its time beyond what its bytes take at the median rate.
    ///
    /// **To fix it**, see whether the slowness stays with the host or with the file, then leave out
    /// that host or move the file.
    "slow-writer"
}

pub(super) const SLOW: f64 = 0.4;
/// A rank that was merely unlucky has some request above this share of the median rate.
const AT_BEST: f64 = 0.6;

/// The large requests of one rank.
#[derive(Default)]
struct Stream<'a> {
    usages: Vec<(usize, &'a Usage)>,
    amount: Amount,
    best_rate: f64,
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    let mut slow = BTreeSet::new();
    let directions = [Direction::Write, Direction::Read].into_iter();
    for (direction, mut streams) in
        directions.flat_map(|way| peers(case, way).map(move |peers| (way, peers)))
    {
        streams.sort_by(|a, b| a.amount.rate().total_cmp(&b.amount.rate()));
        let Some(median) = streams.get(streams.len() / 2).map(|stream| stream.amount) else {
            continue;
        };
        for stream in
            streams.iter().take_while(|stream| stream.amount.rate() < SLOW * median.rate())
        {
            let sizes = stream.amount.mean_size() as f64 / median.mean_size() as f64;
            // Far more data than the peers may simply have outrun a cache, unless it is slow elsewhere.
            let process = stream.usages[0].1.process;
            let is_modest = stream.amount.bytes / 4 <= median.bytes || slow.contains(&process);
            let is_alike = sizes > 0.25 && is_modest;
            if !is_alike || stream.best_rate >= AT_BEST * median.rate() {
                continue;
            }
            slow.insert(process);
            for &(at, usage) in &stream.usages {
                let time = ledger.claim(at, Pool::of(direction), usage.flow(direction).large.nanos);
                let lost = time * (1.0 - stream.amount.rate() / median.rate());
                loss.add_usage(usage, lost);
                worst.offer((usage, direction, stream.amount, median, streams.len()), lost);
            }
        }
    }
    let (usage, direction, own, median, peers) = worst.get()?;
    loss.blame_equally();
    let culprits = loss.culprits(case);
    let verb = if direction == Direction::Read { "read" } else { "wrote" };
    let at_worst = if culprits.len() > 1 { "as little as " } else { "" };
    let hosts = case.host_names(culprits.iter().copied());
    Some(Draft {
        summary: format!(
            "{} {verb} {} at {at_worst}{}, while the median rank got {}.",
            case.subject(&culprits),
            loss.files(case),
            text::rate(own.rate()),
            text::rate(median.rate()),
        ),
        evidence: vec![format!(
            "{} took {} for {} in {}. The median of {} took {} for {}.",
            case.subject(&[usage.process]),
            words::time(own.nanos),
            text::bytes(own.bytes),
            text::plural(own.calls, "request"),
            text::plural(peers as u64, "rank"),
            words::time(median.nanos),
            text::bytes(median.bytes),
        )],
        advice: match &hosts[..] {
            [host] if case.hosts.len() > 1 => format!("Run again without {host}. If that cures it, report the host to your site; if not, check where the file is stored."),
            _ if case.file_system(usage.file) == "lustre" => "Find the storage targets of the slow part with lfs getstripe, and place the file on others.".to_owned(),
            _ => format!("Check what sets the storage of {} apart for that rank, and put its data where the others' is.", case.name(usage.file)),
        },
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

/// Groups of ranks that did the same kind of I/O. Other phases have other rates, so they are apart.
fn peers<'a>(
    case: &Case<'a>,
    direction: Direction,
) -> impl Iterator<Item = Vec<Stream<'a>>> + use<'a> {
    let mut groups: BTreeMap<_, Vec<Stream>> = BTreeMap::new();
    for (at, usage) in case.usages() {
        let flow = usage.flow(direction);
        if flow.large.calls == 0 || case.run.rank_of(case.run.process(usage.process)).is_none() {
            continue;
        }
        let group =
            groups.entry((case.family(usage.file), usage.route == Route::Collective)).or_default();
        let same = group.pop_if(|last| last.usages[0].1.process == usage.process);
        let mut stream = same.unwrap_or_default();
        stream.usages.push((at, usage));
        stream.amount += flow.large;
        stream.best_rate = stream.best_rate.max(flow.best_rate.into());
        group.push(stream);
    }
    groups.into_values()
}
