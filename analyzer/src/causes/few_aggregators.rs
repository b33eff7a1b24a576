//! The rule `few-aggregators`.

use super::prelude::*;
use crate::case::Movers;
use crate::drivers::Setup;
use crate::model::counters::DABBLED;
use crate::tables::counted::ACCOUNTED;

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

/// Bytes a second around which one stream leaves most file systems with room for more.
const SLOW_STREAM: (f64, f64) = (150e6, 350e6);
/// With no hosts to go by, one aggregator for this many ranks is few, as a host seldom has fewer.
const RANKS_TO_ONE: u32 = 8;
/// The fewest aggregators that are worth asking for.
const FEWEST: u32 = 4;
/// Aggregators' shares are a little uneven, so there are this many times as many as equal ones.
const UNEVEN: f64 = 1.25;
/// Requests that carry less than this share of an aggregator's bytes do not show its rate.
const WEIGHTY: f64 = 0.1;

#[derive(Clone)]
struct Funnel {
    file: FileId,
    /// The aggregators; none if only their sum is known.
    named: Vec<ProcessId>,
    count: u32,
    /// The ranks that use the file, and the hosts of those with data if they are known.
    members: u32,
    hosts: Option<u32>,
    wanted: u32,
    /// How sure it is that more would help.
    weight: f64,
    /// The aggregators' records are lost, so their time is not known.
    is_unrecorded: bool,
}

/// How many ranks moved the bytes at one layer, which if that is known, and those bytes.
fn movers(case: &Case, group: &[&Activity], layer: Layer) -> (u32, Vec<ProcessId>, f64) {
    let own = group.iter().copied().filter(|it| it.doing.call.layer() == layer);
    let movers = Movers::of(case, own.clone());
    let (named, is_sum) = (movers.named(DABBLED), own.clone().any(|it| it.ranks() > 1));
    let count = if is_sum { movers.count } else { (movers.count * UNEVEN).min(named.len() as f64) };
    (count.round() as u32, named, movers.bytes)
}

fn stripes(case: &Case, file: FileId) -> Option<u32> {
    case.run.file(file).layout.last()?.count().filter(|&count| count > 0)
}

fn funnel(case: &Case, group: &[&Activity]) -> Option<Funnel> {
    let (mut count, mut named, moved) = movers(case, group, Layer::Posix);
    let (ranks, members, brought) = movers(case, group, Layer::MpiIo);
    let file = group.iter().max_by_key(|it| it.amount.bytes)?.doing.file?;
    let is_unrecorded = moved < ACCOUNTED * brought;
    if is_unrecorded {
        // If the ranks with records moved none of its data, those without did.
        named = case.run.unrecorded(file).filter(|_| moved < (1.0 - ACCOUNTED) * brought)?;
        count = named.len() as u32;
    }
    if count == 0 || count >= ranks {
        return None;
    }
    let hosts = BTreeSet::from_iter(members.iter().map(|&id| case.run.process(id).host));
    let hosts = case.run.knows.hosts.then_some(hosts.len() as u32);

    // A busy machine drags some requests down, but seldom all.
    let requests = group.iter().filter(|it| it.doing.kind == Kind::Request).map(|it| it.amount);
    let weighty = requests.filter(|it| it.bytes as f64 >= WEIGHTY * moved / f64::from(count));
    let best = weighty.map(|it| it.rate()).fold(0.0, f64::max);
    let is_slow = if is_unrecorded { 0.0 } else { 1.0 - fade(best, SLOW_STREAM) };
    let asked = Setup::of(case.run, Some(file)).requested("cb_nodes");
    let is_forced = stripes(case, file) == Some(1) || asked.is_some_and(|it| it == "1");
    let more = count.saturating_mul(2).max(FEWEST);
    let (wanted, weight) = match hosts {
        Some(hosts) if hosts > count => (hosts, 1.0),
        _ if count == 1 => (more, if is_forced { 1.0 } else { is_slow }),
        None if count <= ranks / RANKS_TO_ONE => (more, is_slow),
        _ => return None,
    };
    let users = case.analysis.files[file.index()].ranks.min(case.run.world_size);
    let (members, wanted) = (users.max(members.len() as u32).max(ranks), wanted.min(ranks));
    Some(Funnel { file, named, count, members, hosts, wanted, weight, is_unrecorded })
}

fn cures(case: &Case) -> Vec<Cure> {
    let family = |it: &Activity| {
        let moves =
            matches!(it.doing.kind, Kind::Request | Kind::Exchange | Kind::Library | Kind::Unsplit);
        (moves && it.amount.bytes > 0 && case.may_be_collective(it)).then(|| case.family_of(it))
    };
    let cure = |group: Vec<&Activity>| {
        let funnel = funnel(case, &group)?;
        let Funnel { count, wanted, weight, is_unrecorded, .. } = funnel;
        let saved = weight * (1.0 - f64::from(count) / f64::from(wanted));
        let mut cure = Cure::new(Depth::Pattern, move |case, saving| tell(case, saving, &funnel));
        for it in group.into_iter().filter(|it| (it.doing.kind == Kind::Request) != is_unrecorded) {
            // Lost I/O lies hidden in the time at MPI-IO, and is taken to be as fast as the rest.
            let pace = || case.storage().slowest_pace(case, it).unwrap_or(0.0) / f64::from(count);
            let io = if is_unrecorded { it.amount.bytes as f64 * pace() } else { it.nanos };
            cure.shorten(it, saved * share(io, it.nanos));
        }
        Some(cure)
    };
    case.grouped(family).into_values().filter_map(cure).collect()
}

fn tell<'a>(case: &Case, saving: &Saving<'a>, funnel: &Funnel) -> Story<'a> {
    let Funnel { file, ref named, count: few, members, hosts, wanted, is_unrecorded, .. } = *funnel;
    let (worst, own) = (saving.worst, saving.of_worst_process());
    let used = case.host_names(named.iter().copied()).len().max(1);
    let on_hosts = hosts.map(|all| format!(", on {used} of {}", plural(all.into(), "host")));
    let (on_hosts, all) = (on_hosts.unwrap_or_default(), plural(named.len() as u64, "rank"));
    let who = match named.len() {
        0 => "The log sums all ranks, so the count comes from how their bytes vary".to_owned(),
        known if known > few as usize => {
            format!("In all {all} took part{on_hosts}, with shares as uneven as {few} equal ones")
        }
        _ => format!("The I/O was done by {}{on_hosts}", case.who(named)),
    };
    let busiest = match is_unrecorded {
        true => format!(
            "The log has lost its records of {}, so its rate is taken from other files",
            saving.files()
        ),
        false => format!("The busiest took {}, at {}", time(own.took()), rate(own.amount().rate())),
    };
    let by_stripes = stripes(case, file) == Some(few);
    let how = match worst.doing.mpi_call.filter(|call| !call.is_pseudo() && !worst.doing.summed) {
        _ if by_stripes && few == 1 => {
            "for all of them, as it has a single Lustre stripe".to_owned()
        }
        Some(call) => format!("in {}, while the others waited", call.name()),
        None => "for all of them".to_owned(),
    };
    let about = if named.len() == few as usize { "" } else { "about " };
    let (few, members) = (count(few.into()), plural(members.into(), "rank"));
    let (did, name) = (words::did(worst.doing.is_write()), saving.files());
    Story::new(worst, format!("Only {about}{few} of {members} {did} {name} {how}."))
        .and(format!("{who}. {busiest}."))
        .and(format!(
            "The estimate is for {wanted} aggregators, on a file system with bandwidth to spare."
        ))
        .and(case.hint_evidence(worst.doing.file, "cb_nodes"))
        .fact("by-stripes", by_stripes)
        .aim(wanted)
        .blaming(named.clone())
}
