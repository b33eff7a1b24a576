//! The rule `narrow-striping`.

use super::prelude::*;
use crate::access::SMALL_REQUEST;
use crate::case::Movers;

rule! {
    /// A large file that many ranks share lies on few Lustre stripes.
    ///
    /// Each stripe is on one storage target, so all ranks queue for the same few. Where the stripes
    /// leave only a few aggregators, `few-aggregators` reports it.
    ///
    /// **Fires when** the file, or a component of its progressive layout, has at most 4 stripes,
    /// at least twice as many ranks read or write it, and each stripe carries 8 to 16 MiB or more
    /// in large requests. A Darshan log has no offsets, so there the last component is judged.
    ///
    /// **The cure** spreads the reads and writes over up to four times the stripes, and no more
    /// than ranks. That takes each new target to be as fast as the present ones.
    ///
    /// **To fix it**, run `lfs setstripe -c N` on the folder before the file is created. For a file
    /// that exists, `lfs migrate -c N FILE` restripes it and keeps its data.
    "narrow-striping"
}

/// With more stripes than this, the targets are seldom what holds a job back.
const NARROW: u32 = 4;
/// A client's cache takes fewer bytes than these for a stripe without waiting for its target.
const PER_STRIPE: (f64, f64) = ((8 << 20) as f64, (16 << 20) as f64);
/// No more than this many times the stripes are trusted to be as fast as the present ones.
const GAIN: u32 = 4;
/// With fewer ranks than these for each stripe, more targets would have too few to feed them.
const SHARERS: u32 = 2;

struct Narrow {
    file: FileId,
    component: usize,
    stripes: u32,
    ranks: u32,
    wanted: u32,
    bytes: u64,
}

fn cures(case: &Case) -> Vec<Cure> {
    // For each file, the narrow component that took most time, with its requests.
    let mut busiest: BTreeMap<FileId, (usize, Amount)> = BTreeMap::new();
    for users in case.analysis.stripes.by_component() {
        let (file, component) = (users[0].file, users[0].component);
        let amount: Amount = users.iter().flat_map(|it| [it.reads, it.writes]).sum();
        let is_narrow =
            case.run.file(file).layout.get(component).is_some_and(|it| it.stripe_count <= NARROW);
        let known = busiest.entry(file).or_default();
        if is_narrow && amount.nanos > known.1.nanos {
            *known = (component, amount);
        }
    }
    let cure = |(file, requests): (FileId, Vec<&Activity>)| {
        let (layout, all) =
            (&case.run.file(file).layout, requests.iter().map(|it| it.amount).sum::<Amount>());
        let placed = busiest.get(&file).filter(|_| requests.iter().all(|it| !it.doing.summed));
        let (component, amount) = *placed.unwrap_or(&(layout.len().checked_sub(1)?, all));
        let stripes =
            Some(layout[component].stripe_count).filter(|it| (1..=NARROW).contains(it))?;
        let ranks = Movers::of(case, requests.iter().copied()).count.round() as u32;
        let found = Narrow {
            file,
            component,
            stripes,
            ranks,
            wanted: ranks.min(GAIN * stripes),
            bytes: amount.bytes,
        };
        let saved = fade(amount.bytes as f64 / f64::from(stripes), PER_STRIPE)
            * share(amount.nanos as f64, all.nanos as f64)
            * (1.0 - f64::from(stripes) / f64::from(found.wanted));
        let cure = Cure::new(Depth::Pattern, move |case, saving| tell(case, saving, &found));
        (ranks >= SHARERS * stripes && case.run.world_size > 0)
            .then(|| cure.saving(saved, requests.into_iter()))
    };
    let is_large =
        |it: &Activity| it.doing.kind == Kind::Request && it.amount.mean_size() >= SMALL_REQUEST;
    case.grouped(|it| it.doing.file.filter(|_| is_large(it))).into_iter().filter_map(cure).collect()
}

fn tell<'a>(case: &Case, saving: &Saving<'a>, found: &Narrow) -> Story<'a> {
    let (file, wanted, own) = (Some(found.file), found.wanted, saving.of_worst_process());
    let layout = &case.run.file(found.file).layout;
    let part = &layout[found.component];
    let (start, end) = (bytes(part.start), part.end.map_or("the end".into(), bytes));
    let (ranks, stripes) =
        (plural(found.ranks.into(), "rank"), plural(found.stripes.into(), "Lustre stripe"));
    let (name, moved) = (saving.files(), bytes(found.bytes));
    let (took, rate) = (time(own.took()), rate(own.amount().rate()));
    Story::new(
        saving.worst,
        format!("{ranks} shared {name}, and moved {moved} through only {stripes}."),
    )
    .and(format!("The slowest rank spent {took} reading and writing it, at {rate}."))
    .and(format!("The estimate is for {wanted} stripes, each as fast as one is now."))
    .and_if(
        layout.len() > 1,
        format!("The layout is progressive; this is its part from {start} to {end}."),
    )
    .and(case.hint_evidence(file, "striping_factor"))
    .aim(wanted)
    .pointing_at(case.stacks_where(saving.worst, |site| site.call.op() == Op::Open))
}
