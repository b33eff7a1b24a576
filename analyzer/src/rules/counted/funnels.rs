//! `few-aggregators` and `narrow-striping` from counters: many ranks' data takes a narrow way.

use super::{DIRECTIONS, File, Files};
use crate::analysis::counted::{Movers, movers, total};
use crate::model::FileId;
use crate::report::{Direction, Layer};
use crate::rules::few_aggregators::SLOW_STREAM;
use crate::rules::support::NOISE;
use crate::rules::support::loss::{Loss, Worst};
use crate::rules::{Case, Draft};
use crate::text;

/// A log names no hosts, so aggregators are few when each serves this many ranks.
const RANKS_TO_ONE: u32 = 8;
/// What takes the place of a lone aggregator or stripe. Several are doubled.
const FOR_ONE: u32 = 4;
const NARROW: u32 = 2;
const LARGE_FILE: u64 = 1 << 30;

fn wanted(now: u32) -> u32 {
    now.saturating_mul(2).max(FOR_ONE)
}

/// The stripes of the file's last component, which as a rule holds most of it.
fn stripes(case: &Case, file: FileId) -> Option<u32> {
    Some(case.run.file(file).layout.last()?.stripe_count).filter(|&count| count > 0)
}

/// Claims all of the file's reads and writes, and returns what `wanted(now)` ways would save.
fn widen(file: &mut File, loss: &mut Loss, now: u32) -> f64 {
    let saved = 1.0 - f64::from(now) / f64::from(wanted(now));
    let lost = DIRECTIONS.map(|direction| file.charge(loss, direction, saved));
    file.left = [0.0; 2];
    lost.iter().sum()
}

pub fn few_aggregators(case: &Case, files: &mut Files) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (&id, file) in files.iter_mut() {
        let (layers, ranks) = (&file.layers, file.layers.ranks());
        if !layers.is_whole(case.run) || !layers.has_collectives() {
            continue;
        }
        let Some(few) = movers(case.run, &layers.posix) else { continue };
        // If few ranks brought data, no more could have moved it.
        let bringers = movers(case.run, &layers.mpiio).map_or(ranks, |all| all.count);
        let is_lone = few.count == 1 && bringers >= FOR_ONE;
        let is_held_back = few.rate < SLOW_STREAM || is_lone && stripes(case, id) == Some(1);
        if is_held_back && (is_lone || few.count <= bringers / RANKS_TO_ONE) {
            let lost = widen(file, &mut loss, few.count);
            few.named.iter().for_each(|&process| loss.blame(process, lost));
            worst.offer((id, few), lost);
        }
    }
    let (id, few) = worst.get()?;
    let (layers, more) = (&files[&id].layers, wanted(few.count));
    let [above, beneath] = [&layers.mpiio, &layers.posix]
        .map(|tallies| DIRECTIONS.map(|direction| total(tallies, direction).longest));
    let verb = if above[Direction::Read as usize] > above[Direction::Write as usize] {
        "read"
    } else {
        "wrote"
    };
    let mut evidence = vec![
        who_moved(case, &few),
        format!(
            "The slowest rank spent {} reading and writing it at POSIX, at {}, and {} at MPI-IO.",
            text::seconds(beneath.iter().sum()),
            text::rate(few.rate),
            text::seconds(above.iter().sum()),
        ),
        format!(
            "The estimate is for {more} aggregators, on a file system with bandwidth to spare."
        ),
    ];
    let by_stripes = stripes(case, id).filter(|&stripes| stripes == few.count);
    if let Some(stripes) = by_stripes {
        let stripes = text::plural(stripes.into(), "Lustre stripe");
        evidence.insert(
            1,
            format!("The file has {stripes}, and MPI as a rule uses one aggregator for each."),
        );
    }
    Some(Draft {
        summary: format!(
            "Only {}{} of {} {verb} {} for all of them{}.",
            if few.named.is_empty() { "about " } else { "" },
            text::count(few.count.into()),
            text::plural(layers.ranks().into(), "rank"),
            case.name(Some(id)),
            if by_stripes == Some(1) { ", as it has a single Lustre stripe" } else { "" },
        ),
        evidence,
        advice: match by_stripes {
            Some(_) => restripe(more),
            None => format!("Set the hint cb_nodes={more}."),
        },
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

fn who_moved(case: &Case, few: &Movers) -> String {
    let ranks = case.ranks(few.named.iter().copied());
    let groups = ranks.chunk_by(|one, next| one + 1 == *next).count();
    let who = format!("The aggregators were {}", text::ranks(&ranks));
    match ranks.len() {
        0 => "The log sums all ranks, so the count comes from how their bytes vary.".to_owned(),
        1 => format!("The one aggregator was {}.", case.who(&few.named)),
        count if (2..=count / 2).contains(&groups) => {
            format!("{who}: {groups} groups of neighbouring ranks.")
        }
        _ => format!("{who}."),
    }
}

fn restripe(count: u32) -> String {
    format!(
        "Create the file with {count} stripes or more: lfs setstripe -c {count} on its folder, or the hint striping_factor={count}."
    )
}

pub fn narrow_striping(case: &Case, files: &mut Files) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (&id, file) in files.iter_mut() {
        let Some(stripes) = stripes(case, id).filter(|&stripes| stripes <= NARROW) else {
            continue;
        };
        let posix = &file.layers.posix;
        let size = posix.iter().map(|it| it.read.extent.max(it.write.extent)).max().unwrap_or(0);
        let ranks = movers(case.run, posix).map_or(0, |movers| movers.count);
        let moved: u64 = posix.iter().map(|tally| tally.bytes()).sum();
        if size.min(moved) >= LARGE_FILE && ranks >= wanted(stripes) {
            let lost = widen(file, &mut loss, stripes);
            worst.offer((id, stripes, size, ranks), lost);
        }
    }
    let (id, stripes, size, ranks) = worst.get()?;
    let more = wanted(stripes);
    Some(Draft {
        summary: format!(
            "About {} shared {}, which has {} on only {}.",
            text::plural(ranks.into(), "rank"),
            case.name(Some(id)),
            text::bytes(size),
            text::plural(stripes.into(), "Lustre stripe"),
        ),
        evidence: vec![format!("The estimate is for {more} stripes, each as fast as one is now.")],
        advice: restripe(more),
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}
