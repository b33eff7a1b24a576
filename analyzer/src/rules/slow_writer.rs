//! The rule `slow-writer`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::provisos::SYNCS;
use super::support::{fade, words};
use super::{Case, Cure, Saving, Story};
use crate::analysis::counted;
use crate::analysis::timeline::{Activity, Kind};
use crate::analysis::usage::{Amount, SMALL_REQUEST};
use crate::model::{FileId, Layer, ProcessId};
use crate::text;

rule! {
    /// One rank, host or storage target gets far less bandwidth than its peers.
    ///
    /// It does the same kind of I/O as the others, so the cause lies outside the program: a sick
    /// host or link, a busy storage target, or a file on slower storage. If the slow files share a
    /// Lustre target that the others lack, the finding names it.
    ///
    /// **Fires when** most of a rank's reads or writes of 128 KiB or more take 2 to 3 times as long
    /// as the median rank's or more, on files of like names and with requests of similar size.
    ///
    /// **The cure** gives it the median rank's rate.
    ///
    /// **To fix it**, see whether the slowness stays with the host or with the file, then leave out
    /// that host or that target.
    "slow-writer"
}

/// The large requests of one rank on files of like names, and those of a usual peer.
pub struct Straggler {
    process: ProcessId,
    pub places: Vec<usize>,
    own: Amount,
    peer: Amount,
    peers: usize,
    saved: f64,
}

/// The rate that half of the bytes beat. A rank that was merely unlucky has a good one.
fn usual_rate(own: &[(usize, &Activity)]) -> f64 {
    let mut own = Vec::from_iter(own.iter().map(|it| it.1.amount));
    own.sort_by(|a, b| b.rate().total_cmp(&a.rate()));
    let mut left = own.iter().map(|it| it.bytes).sum::<u64>() / 2;
    let middle = own.iter().find(|it| {
        left.checked_sub(it.bytes).inspect(|&rest| left = rest).is_none_or(|rest| rest == 0)
    });
    middle.map_or(0.0, Amount::rate)
}

/// A log's sum over ranks has only the slowest rank, which is set against the mean of the others.
fn in_sum(case: &Case, it: &Activity) -> Option<(ProcessId, Amount, Amount)> {
    let tally = counted::kept(case.run).find(|tally| {
        (tally.process, Some(tally.file), tally.layer) == (it.process, it.doing.file, Layer::Posix)
    })?;
    let (slowest, others) =
        (tally.shared.as_ref()?.slowest?, u64::from(tally.ranks()).checked_sub(1)?);
    let bytes = tally.bytes().checked_sub(slowest.bytes)?.checked_div(others)?;
    let nanos = tally.busy().checked_sub(slowest.busy)? / others;
    let is_data = tally.metadata_time < slowest.busy / 2 || tally.metadata_time < tally.busy() / 10;
    let own = Amount { calls: 1, bytes: slowest.bytes, nanos: slowest.busy };
    (is_data && own.bytes > 0 && nanos > 0).then_some((
        case.run.by_rank(slowest.rank)?,
        own,
        Amount { calls: 1, bytes, nanos },
    ))
}

pub fn stragglers(case: &Case) -> Vec<Straggler> {
    let counts = |it: &Activity| {
        let process = case.run.process(it.process);
        it.doing.kind == Kind::Request
            && it.amount.mean_size() >= SMALL_REQUEST
            && (process.shared || case.run.rank_of(process).is_some())
    };
    let mut found = Vec::new();
    let mut add =
        |process, own: &[(usize, &Activity)], amount: Amount, usual: f64, peer: Amount, peers| {
            // Far more data than the peers may simply have outrun a cache.
            let is_alike =
                amount.mean_size() >= peer.mean_size() / 4 && amount.bytes / 4 <= peer.bytes;
            let saved = fade(peer.rate() / usual, 2.0, 3.0) * (1.0 - amount.rate() / peer.rate());
            if is_alike && saved > 0.0 {
                found.push(Straggler {
                    process,
                    places: own.iter().map(|it| it.0).collect(),
                    own: amount,
                    peer,
                    peers,
                    saved,
                });
            }
        };
    for group in case
        .grouped(|it| {
            counts(it)
                .then(|| (case.family_of(it), it.doing.is_write(), it.doing.is_in_collective()))
        })
        .into_values()
    {
        let (sums, own): (Vec<_>, Vec<_>) =
            group.into_iter().partition(|it| case.stands_for(it.1) > 1);
        let ranks = own.chunk_by(|a, b| a.1.process == b.1.process);
        let mut ranks = Vec::from_iter(
            ranks.map(|own| (own, own.iter().map(|it| it.1.amount).sum::<Amount>())),
        );
        ranks.sort_by(|a, b| a.1.rate().total_cmp(&b.1.rate()));
        for &(own, amount) in &ranks[..ranks.len() / 2] {
            add(
                own[0].1.process,
                own,
                amount,
                usual_rate(own),
                ranks[ranks.len() / 2].1,
                ranks.len(),
            );
        }
        for sum in sums.iter().filter(|it| it.1.nanos * 1000.0 >= case.run.duration as f64) {
            if let Some((process, own, peer)) = in_sum(case, sum.1) {
                add(process, &[*sum], own, own.rate(), peer, case.run.world_size as usize);
            }
        }
    }
    found
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::of_cause();
    cure.settles = true;
    stragglers(case)
        .iter()
        .for_each(|it| it.places.iter().for_each(|&at| cure.shorten(at, it.saved)));
    cure
}

/// The target that nearly all slow files have and few others, with how many of the slow have it.
fn common_target(case: &Case, slow: &BTreeSet<FileId>) -> Option<(u32, usize)> {
    let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
    slow.iter()
        .flat_map(|&file| &case.run.file(file).targets)
        .for_each(|&target| *counts.entry(target).or_default() += 1);
    let (target, count) = counts.into_iter().max_by_key(|entry| entry.1)?;
    let family = case.timeline().families[slow.first()?.index()];
    let like = case.run.files.iter().zip(&case.timeline().families).filter(|it| *it.1 == family);
    let there = like.filter(|it| it.0.targets.contains(&target)).count();
    let is_telling = count >= 2 || slow.iter().all(|&file| case.run.file(file).targets.len() == 1);
    (is_telling && 10 * count >= 9 * slow.len() && 2 * count >= there).then_some((target, count))
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let (activity, all) = (saving.worst()?, stragglers(case));
    let lost = |it: &Straggler| it.own.nanos as f64 * it.saved;
    let worst = all.iter().max_by(|a, b| lost(a).total_cmp(&lost(b)))?;
    let slow = Vec::from_iter(all.iter().filter(|it| lost(it) >= lost(worst) / 10.0));
    let culprits = Vec::from_iter(BTreeSet::from_iter(slow.iter().map(|it| it.process)));
    let files = slow
        .iter()
        .flat_map(|it| &it.places)
        .filter_map(|&at| case.timeline().activities[at].doing.file);
    let files = BTreeSet::from_iter(files);
    let (usual, median) = match worst.peers {
        2 => ("The other rank".to_owned(), "the other rank"),
        peers => {
            (format!("A usual one of {}", text::plural(peers as u64, "rank")), "the median rank")
        }
    };
    let mut evidence = vec![format!(
        "{} took {} for {}. {usual} took {} for {}.",
        case.subject(&[worst.process]),
        words::time(worst.own.nanos),
        text::bytes(worst.own.bytes),
        words::time(worst.peer.nanos),
        text::bytes(worst.peer.bytes),
    )];
    let (target, name) = (common_target(case, &files), case.name(activity.doing.file));
    evidence.extend(target.map(|(target, count)| {
        format!(
            "{} of the {} slow files lie on OST {target}.",
            text::count(count as u64),
            text::count(files.len() as u64)
        )
    }));
    let hosts = case.host_names(culprits.iter().copied());
    let advice = match (&hosts[..], target) {
        _ if case.is_synchronous(activity) => format!("Some process opened {name} with O_SYNC or O_DSYNC. If it was this rank, drop the flag and make few syncs of your own. {SYNCS}"),
        (_, Some((target, _))) => format!("Report OST {target} to your site. Ask them to keep new files off it, or for a pool of targets without it, which lfs setstripe -p gives to a folder."),
        ([host], _) if case.hosts.len() > 1 => format!("Run again without {host}. If that cures it, report the host to your site; if not, check where the file is stored."),
        _ if case.file_system(activity.doing.file) == "lustre" => "Find the storage targets of the slow part with lfs getstripe, and place the file on others.".to_owned(),
        _ if activity.doing.file.is_some_and(|file| case.analysis.files[file.index()].ranks > 1) => "Other ranks use the same file at a better rate. Run again: if the same rank is slow, check the cores and the memory that it is bound to.".to_owned(),
        _ => format!("Check what sets the storage of {name} apart for that rank, and put its data where the others' is."),
    };
    Some(Story {
        summary: format!(
            "{} {} {}{} at {}{}, while {median} got {}.",
            if culprits.len() > 12 && hosts.len() != 1 {
                text::plural(culprits.len() as u64, "rank")
            } else {
                case.subject(&culprits)
            },
            words::did(activity.doing.is_write()),
            case.names(activity.doing.file, &files.into_iter().map(Some).collect()),
            target.map(|it| format!(" on Lustre's OST {}", it.0)).unwrap_or_default(),
            if culprits.len() > 1 { "as little as " } else { "" },
            text::rate(worst.own.rate()),
            text::rate(worst.peer.rate()),
        ),
        evidence,
        advice: advice.into(),
        culprits: Some(culprits),
        ..Story::default()
    })
}
