//! The rule `few-aggregators`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::provisos::IF_MOVED;
use super::support::{effective_count, fade, share, words};
use super::weigh::Advice;
use super::{Case, Cure, Saving, Story};
use crate::analysis::counted;
use crate::analysis::timeline::{Activity, Family, Kind};
use crate::drivers::Lever;
use crate::model::{FileId, Layer, Origin, ProcessId};
use crate::text;

rule! {
    /// Ranks wait while few of them do the I/O for all.
    ///
    /// In a collective call the data travels to a few ranks, the aggregators, which read or write
    /// it. iotrace finds them from who made POSIX calls, whatever the hints claim.
    ///
    /// **Fires when** there are fewer aggregators than hosts. One on each host is the usual
    /// default. It is reported only for a lone aggregator that is slower than 250 MB/s, that the
    /// program asked for, or that a single stripe forces. A Darshan log names no hosts, so there a
    /// slow aggregator for each 8 ranks or more is few.
    ///
    /// **The cure** shares the I/O among one aggregator on each host, or else among twice as many
    /// and at least four. That takes the file system to have bandwidth to spare.
    ///
    /// **To fix it**, raise the count. The finding gives the setting for your MPI.
    "few-aggregators"
}

/// Bytes a second below which one stream leaves most file systems with room for more.
const SLOW_STREAM: f64 = 250e6;
const RANKS_TO_ONE: u32 = 8;
const FOR_ONE: u32 = 4;

type Group<'a> = Vec<(usize, &'a Activity)>;

struct Funnel {
    /// The aggregators; none if a log has only their sum.
    named: Vec<ProcessId>,
    count: u32,
    /// The ranks that use the file, and the hosts of those with data if they are known.
    members: u32,
    hosts: Option<u32>,
    wanted: u32,
    /// How sure it is that more would help.
    weight: f64,
    /// A log has lost the aggregators' records, so their time is not known.
    is_unrecorded: bool,
}

fn groups<'a>(case: &Case<'a>) -> BTreeMap<Family, Group<'a>> {
    let is_transfer = |it: &Activity| {
        it.amount.bytes > 0
            && matches!(it.doing.kind, Kind::Request | Kind::Exchange | Kind::Library)
    };
    // A log times a file's collective and independent calls together.
    let mixed = counted::kept(case.run)
        .filter(|it| it.read.collective + it.write.collective > 0 && it.collective_opens > 0);
    let mixed = BTreeSet::from_iter(mixed.map(|it| Some(it.file)));
    let is_collective = |it: &Activity| {
        it.doing.is_in_collective() || it.doing.mpi_call.is_some() && mixed.contains(&it.doing.file)
    };
    case.grouped(|it| (is_transfer(it) && is_collective(it)).then(|| case.family_of(it)))
}

/// How many ranks moved the bytes at one layer, and which if that is known.
fn movers(case: &Case, group: &Group, layer: Layer) -> (u32, Vec<ProcessId>, f64) {
    let (mut bytes, mut summed) = (BTreeMap::new(), None);
    for (_, it) in group.iter().filter(|(_, it)| it.doing.call.layer() == layer) {
        *bytes.entry(it.process).or_insert(0.0) += it.amount.bytes as f64;
        summed = summed.or(it.doing.file.filter(|_| case.stands_for(it) > 1));
    }
    let all = bytes.values().sum();
    if let Some(file) = summed {
        let tallies = Vec::from_iter(
            counted::kept(case.run).filter(|it| (it.file, it.layer) == (file, layer)),
        );
        let movers = counted::movers(case.run, &tallies);
        return movers
            .map_or((case.run.world_size, Vec::new(), all), |it| (it.count, it.named, all));
    }
    let most = bytes.values().copied().fold(0.0, f64::max);
    let named = Vec::from_iter(bytes.iter().filter(|it| *it.1 > most / 100.0).map(|it| *it.0));
    (
        (effective_count(bytes.into_values()) * 1.25).round().min(named.len() as f64) as u32,
        named,
        all,
    )
}

/// The ranks of which a log has lost the POSIX record of a file. If the others moved none of its
/// data, these did.
fn unrecorded(case: &Case, file: FileId) -> Option<Vec<ProcessId>> {
    let records = counted::kept(case.run).filter(|it| (it.file, it.layer) == (file, Layer::Posix));
    let recorded = BTreeSet::from_iter(records.map(|it| it.process));
    let is_known = case.run.counters.incomplete.contains(&Layer::Posix)
        && case.run.filter().ranks.is_none()
        && recorded.iter().all(|&id| !case.run.process(id).shared);
    let is_lost = |id: &ProcessId| case.run.process(*id).rank.is_some() && !recorded.contains(id);
    is_known.then(|| case.run.process_ids().filter(is_lost).collect())
}

fn stripes(case: &Case, file: Option<FileId>) -> Option<u32> {
    case.run.file(file?).layout.last()?.count().filter(|&count| count > 0)
}

fn funnel(case: &Case, group: &Group) -> Option<Funnel> {
    let (mut count, mut named, moved) = movers(case, group, Layer::Posix);
    let (ranks, members, brought) = movers(case, group, Layer::MpiIo);
    let file = group.iter().max_by_key(|it| it.1.amount.bytes)?.1.doing.file;
    let is_unrecorded = moved < 0.9 * brought;
    if is_unrecorded {
        named = unrecorded(case, file?).filter(|_| moved < 0.1 * brought)?;
        count = named.len() as u32;
    }
    if count == 0 || count >= ranks {
        return None;
    }
    let hosts = BTreeSet::from_iter(members.iter().map(|&id| case.run.process(id).host));
    let hosts = (case.run.origin == Origin::Trace).then_some(hosts.len() as u32);
    let requests = group.iter().map(|it| it.1).filter(|it| it.doing.kind == Kind::Request);

    // A busy machine drags some requests down, but seldom all.
    let weighty = requests.filter(|it| it.amount.bytes as f64 * 10.0 * f64::from(count) >= moved);
    let best = weighty.map(|it| it.amount.rate()).fold(0.0, f64::max);
    let is_slow =
        if is_unrecorded { 0.0 } else { 1.0 - fade(best, SLOW_STREAM * 0.6, SLOW_STREAM * 1.4) };
    let is_forced = stripes(case, file) == Some(1)
        || case.requested(file, "cb_nodes").is_some_and(|it| it == "1");
    let more = count.saturating_mul(2).max(FOR_ONE);
    let (wanted, weight) = match hosts {
        Some(hosts) if hosts > count => (hosts, 1.0),
        _ if count == 1 => (more, if is_forced { 1.0 } else { is_slow }),
        None if count <= ranks / RANKS_TO_ONE => (more, is_slow),
        _ => return None,
    };
    let members = case.analysis.files[file?.index()]
        .ranks
        .min(case.run.world_size)
        .max(members.len() as u32)
        .max(ranks);
    Some(Funnel { named, count, members, hosts, wanted: wanted.min(ranks), weight, is_unrecorded })
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    for group in groups(case).into_values() {
        let Some(funnel) = funnel(case, &group) else { continue };
        let saved = funnel.weight * (1.0 - f64::from(funnel.count) / f64::from(funnel.wanted));
        for &(at, it) in &group {
            match (it.doing.kind == Kind::Request, funnel.is_unrecorded) {
                (true, false) => cure.shorten(at, saved),
                // Their I/O lies hidden in the time at MPI-IO, and is taken to be as fast as the rest.
                (false, true) => {
                    let pace = case.storage().slowest_pace(case, it).unwrap_or(0.0);
                    cure.shorten(
                        at,
                        saved
                            * share(
                                it.amount.bytes as f64 * pace / f64::from(funnel.count),
                                it.nanos,
                            ),
                    );
                }
                _ => {}
            }
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let worst = saving.only(|it| it.kind == Kind::Request).worst().or(saving.worst())?;
    let Funnel { named, count, members, hosts, wanted, .. } =
        funnel(case, &groups(case).remove(&case.family_of(worst))?)?;
    let file = worst.doing.file;
    let own = saving.only(|it| it.kind == worst.doing.kind).of_worst_process();
    let busiest: f64 = own.activities().map(|it| it.nanos).sum();
    let on_hosts = hosts.map(|hosts| {
        format!(
            ", on {} of {}",
            case.host_names(named.iter().copied()).len().max(1),
            text::plural(hosts.into(), "host")
        )
    });
    let who = match named[..] {
        [] => "The log sums all ranks, so the count comes from how their bytes vary".to_owned(),
        _ if named.len() > count as usize => format!(
            "In all {} took part{}, with shares as uneven as {count} equal ones",
            text::plural(named.len() as u64, "rank"),
            on_hosts.unwrap_or_default()
        ),
        _ => format!("The I/O was done by {}{}", case.who(&named), on_hosts.unwrap_or_default()),
    };
    let mut evidence = vec![
        match worst.doing.kind {
            Kind::Request => format!(
                "{who}. The busiest took {}, at {}.",
                text::seconds(busiest / 1e9),
                text::rate(own.amount().rate())
            ),
            _ => format!("{who}."),
        },
        format!(
            "The estimate is for {wanted} aggregators, on a file system with bandwidth to spare."
        ),
    ];
    let inferred = saving.only(|it| it.kind != Kind::Request);
    evidence.extend(inferred.worst().map(|_| {
        format!("The log has lost the aggregator's records of {}, so its rate there is taken from other files.", inferred.files(case))
    }));
    evidence.extend(case.hint_evidence(file, "cb_nodes"));
    let by_stripes = stripes(case, file).filter(|&stripes| stripes == count);
    let offer = by_stripes
        .and_then(|_| case.offer(file, Lever::Stripes(wanted)).filter(|_| worst.doing.is_write()));
    let offer = offer.or_else(|| case.offer(file, Lever::Aggregators(wanted)));
    let change = match (by_stripes, &offer) {
        (Some(_), _) => format!(
            "MPI as a rule uses one aggregator for each stripe. {}",
            super::narrow_striping::restripe(worst, wanted)
        ),
        (None, Some(_)) => String::new(),
        (None, None) => format!(
            "No setting is left that raises the count and is safe for this job. Use several files, or give each rank one contiguous block and an independent call. {IF_MOVED}"
        ),
    };
    Some(Story {
        summary: format!(
            "Only {}{} of {} {} {} {}.",
            if named.len() != count as usize { "about " } else { "" },
            text::count(count.into()),
            text::plural(members.into(), "rank"),
            words::did(worst.doing.is_write()),
            case.name(file),
            match (
                by_stripes,
                worst.doing.mpi_call.filter(|call| !call.is_pseudo() && !case.is_summed(worst))
            ) {
                (Some(1), _) => "for all of them, as it has a single Lustre stripe".to_owned(),
                (_, Some(call)) => format!("in {}, while the others waited", call.name()),
                _ => "for all of them".to_owned(),
            },
        ),
        evidence,
        advice: Advice::after(offer, change),
        culprits: Some(named),
        ..Story::default()
    })
}
