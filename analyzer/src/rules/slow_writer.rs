//! The rule `slow-writer`.

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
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
    /// rank's rate, with requests of similar size, and even its fastest is well below that rate.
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
struct Stream<'a> {
    usages: Vec<(usize, &'a Usage)>,
    amount: Amount,
    best_rate: f64,
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for direction in [Direction::Write, Direction::Read] {
        let mut streams = streams(case, direction);
        streams.sort_by(|a, b| a.amount.rate().total_cmp(&b.amount.rate()));
        let Some(median) = streams.get(streams.len() / 2).map(|stream| stream.amount) else {
            continue;
        };
        for stream in
            streams.iter().take_while(|stream| stream.amount.rate() < SLOW * median.rate())
        {
            let sizes = stream.amount.mean_size() as f64 / median.mean_size() as f64;
            // Far more data than the peers may simply have outrun a cache.
            let is_alike = sizes > 0.25 && stream.amount.bytes / 4 <= median.bytes;
            if !is_alike || stream.best_rate >= AT_BEST * median.rate() {
                continue;
            }
            for &(at, usage) in &stream.usages {
                let time = ledger.claim(at, Pool::of(direction), usage.flow(direction).large.nanos);
                let lost = time * (1.0 - stream.amount.rate() / median.rate());
                loss.add_usage(usage, lost);
                worst.offer((usage, direction, stream.amount, median, streams.len()), lost);
            }
        }
    }
    let (usage, direction, own, median, peers) = worst.get()?;
    let culprits = loss.culprits(case);
    let verb = if direction == Direction::Read { "read" } else { "wrote" };
    let hosts = case.host_names(culprits.iter().copied());
    Some(Draft {
        summary: format!(
            "{} {verb} {} at {}, while the median rank got {}.",
            words::capitalized(&case.who(&culprits)),
            case.name(usage.file),
            text::rate(own.rate()),
            text::rate(median.rate()),
        ),
        evidence: vec![format!(
            "{} took {} for {} in {}. The median of {} took {} for {}.",
            words::capitalized(&case.who(&[usage.process])),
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

fn streams<'a>(case: &Case<'a>, direction: Direction) -> Vec<Stream<'a>> {
    let stream = |mut usages: Vec<(usize, &'a Usage)>| {
        usages.retain(|(_, usage)| usage.flow(direction).large.calls > 0);
        case.run.rank_of(case.run.process(usages.first()?.1.process))?;
        let flows = || usages.iter().map(|(_, usage)| usage.flow(direction));
        let best_rate = flows().map(|flow| f64::from(flow.best_rate)).fold(0.0, f64::max);
        Some(Stream { amount: flows().map(|flow| flow.large).sum(), best_rate, usages })
    };
    case.usages_by_process().filter_map(stream).collect()
}
