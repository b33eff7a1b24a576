//! The rule `single-writer`.

use std::collections::BTreeMap;

use super::support::code::Interface;
use super::support::provisos::IF_MOVED;
use super::support::{effective_count, fade, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::counted;
use crate::analysis::timeline::{Activity, Family, Kind};
use crate::model::{Layer, Origin, ProcessId};
use crate::text;

rule! {
    /// One rank, or a few, read or write while the others wait.
    ///
    /// Either they gather the data of all, or they have a file of their own, such as a diagnostic.
    /// The others wait in the next message or collective, which may be far from any file call.
    ///
    /// **Fires when** at most half of the ranks move the data of a file, or of files with like
    /// names, outside MPI-IO's collectives.
    ///
    /// **The cure** takes the plain transfer, and leaves the cost of small requests, text or
    /// compression to their rules. If the ranks sent each other at least a quarter as many bytes,
    /// it shares the transfer among all hosts, or all ranks of a lone host. Otherwise it
    /// takes the transfer off the path of the others.
    ///
    /// **To fix it**, let every rank write its own part, or do the I/O in the background or less
    /// often.
    "single-writer"
}

type Group<'a> = Vec<(usize, &'a Activity)>;

struct Few {
    count: f64,
    ranks: f64,
    named: Vec<ProcessId>,
    /// The data came from the other ranks, or went to them.
    is_for_all: bool,
}

fn groups<'a>(case: &Case<'a>) -> BTreeMap<(Family, bool), Group<'a>> {
    let counts = |it: &Activity| {
        let owner = case.run.process(case.rank_above(it.process));
        (owner.shared || case.run.rank_of(owner).is_some())
            && matches!(it.doing.kind, Kind::Request | Kind::Buffered | Kind::Sync)
    };
    case.grouped(|it| counts(it).then(|| (case.family_of(it), !it.doing.is_read())))
}

fn sent(case: &Case) -> f64 {
    let is_message =
        |it: &&Activity| it.doing.call.layer() == Layer::Mpi && it.doing.kind != Kind::PeerIo;
    case.timeline().activities.iter().filter(is_message).map(|it| it.amount.bytes as f64).sum()
}

fn few(case: &Case, group: &Group, sent: f64) -> Option<Few> {
    let ranks = if case.run.world_size > 0 {
        f64::from(case.run.world_size)
    } else {
        case.analysis.lanes.labels.len() as f64
    };
    let mut bytes = BTreeMap::new();
    for (_, it) in group {
        let owner = case.run.rank_of(case.run.process(case.rank_above(it.process)));
        bytes.entry(owner).or_insert((it.process, 0.0)).1 += it.amount.bytes as f64;
    }
    let (all, most) =
        bytes.values().fold((0.0, 0.0_f64), |(all, most), it| (all + it.1, most.max(it.1)));
    let (mut count, mut named) = (effective_count(bytes.values().map(|it| it.1)), Vec::new());
    named.extend(bytes.values().filter(|it| it.1 >= most / 4.0).map(|it| it.0));
    if let Some((_, summed)) = group.iter().find(|it| case.stands_for(it.1) > 1) {
        let tallies = counted::kept(case.run).filter(|it| {
            Some(it.file) == summed.doing.file && it.layer == summed.doing.call.layer()
        });
        let movers = counted::movers(case.run, &Vec::from_iter(tallies))?;
        (count, named) = (movers.count.into(), movers.named);
    }
    // A filter or a log's lost records would make all the ranks look like few.
    let is_whole = case.run.filter().ranks.is_none() && case.run.counters.incomplete.is_empty();
    let is_for_all = case.run.origin != Origin::Trace || sent >= all / 4.0;
    (is_whole && ranks > 1.0 && all > 0.0).then_some(Few { count, ranks, named, is_for_all })
}

fn cure(case: &Case) -> Cure {
    let (mut cure, sent) = (Cure::default(), sent(case));
    // Counting the movers of a sum over ranks looks through the whole log, so slight files are left out.
    let matters = |group: &Group| {
        group.iter().map(|it| it.1.nanos).sum::<f64>() * 1000.0 >= case.run.duration as f64
    };
    for group in groups(case).into_values().filter(matters) {
        let Some(few) = few(case, &group, sent) else { continue };
        let part = few.count / few.ranks;
        let shared = few.count / few.ranks.min(case.links());
        let saved =
            (1.0 - fade(part, 0.55, 0.65)) * if few.is_for_all { 1.0 - shared } else { 1.0 };
        let is_own = |it: &Activity| {
            !it.doing.is_in_collective() && (it.doing.mpi_call.is_none() || !case.is_summed(it))
        };
        for &(at, _) in group.iter().filter(|it| is_own(it.1)) {
            // The plain part of small requests is only a bound: merged, they may leave far less.
            let is_sure = 1.0 - f64::from(case.prices()[at][Pool::Fixed as usize]);
            cure.cut(at, Pool::Plain, saved * is_sure);
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let worst = named.worst()?;
    let is_write = !worst.doing.is_read();
    let few = few(case, groups(case).get(&(case.family_of(worst), is_write))?, sent(case))?;
    let like = named.only(|it| it.is_read() != is_write);
    let (own, way) = (like.of_worst_process(), words::way(is_write));
    let who = match few.named[..] {
        [] => format!("About {}", text::plural(few.count.round() as u64, "rank")),
        _ => case.subject(&few.named),
    };
    let (bytes, files, verb) =
        (text::bytes(like.amount().bytes), like.files(case), words::did(is_write));
    let to = if is_write { "to" } else { "from" };
    let waited = if case.run.origin == Origin::Trace {
        "while the other ranks waited"
    } else {
        "and the other ranks took no share"
    };
    let together = if is_write {
        " All ranks must then create the same objects, with the same arguments."
    } else {
        ""
    };
    let change = match case.interface(worst) {
        _ if !few.is_for_all => format!(
            "Take this I/O off the ranks that others wait for: {way} less or less often, or do it in the background, on a buffer that nothing else uses meanwhile.{}",
            if is_write { " A crash then loses more work." } else { "" }
        ),
        Interface::Hdf5 => format!(
            "Open the file on all ranks with H5Pset_fapl_mpio, and let each {way} its own part.{together}"
        ),
        Interface::H5py => format!(
            "Open the file on all ranks with driver=\"mpio\", and let each {way} its own part.{together}"
        ),
        Interface::Netcdf => format!(
            "Open the file on all ranks with nc_create_par or nc_open_par, and let each {way} its own part.{together}"
        ),
        _ => format!(
            "Let every rank {way} its own part, at its own offset or in a file of its own. If the program has a parallel format, choose that. {IF_MOVED}"
        ),
    };
    Some(Story {
        summary: format!("{who} of {} {verb} {bytes} {to} {files}, {waited}.", text::count(few.ranks as u64)),
        evidence: vec![
            format!(
                "That took {}, at {}, {}.",
                words::time(own.activities().map(|it| it.nanos as u64).sum()),
                text::rate(own.amount().rate()),
                words::when(own.span()),
            ),
            match few.is_for_all {
                true => "The estimate is for equal shares, on a file system with bandwidth to spare.".into(),
                false => "The data did not pass between the ranks, so the estimate is for none of it on the others' path.".into(),
            },
        ],
        advice: change.into(),
        culprits: Some(few.named),
        ..Story::default()
    })
}
