//! The rule `misaligned-io`.

use std::collections::BTreeMap;

use super::support::code::Interface;
use super::support::provisos::READERS;
use super::support::{fade, share, words};
use super::weigh::Advice;
use super::{Case, Cure, Saving, Story};
use crate::analysis::program::stripes::{self, Striped};
use crate::analysis::timeline::{Activity, Kind};
use crate::analysis::usage::{Amount, SMALL_REQUEST};
use crate::drivers::Lever;
use crate::model::Bytes;
use crate::text;

rule! {
    /// Ranks' writes to a shared file straddle the boundaries of its stripes.
    ///
    /// Such a write goes to one server more than it needs, and shares a stripe with its
    /// neighbour's, so the two ranks take the lock from each other.
    ///
    /// **Fires when** two or more processes write a file on Lustre, GPFS or CephFS, and 8 to 16 or
    /// more of their writes of 128 KiB or more touch more stripes than their size needs. A write
    /// that continues the process's last one does not count. Without a Lustre layout, the block
    /// size stands for the stripe.
    ///
    /// **The cure** saves the extra stripe's share of each such write: half for a write of one
    /// stripe's size, and next to nothing for a very large one.
    ///
    /// **To fix it**, start each rank's data at a multiple of the stripe size: `H5Pset_alignment`
    /// in HDF5, padding after a header elsewhere.
    "misaligned-io"
}

fn sum(users: &[Striped], part: fn(&Striped) -> Amount) -> Amount {
    users.iter().map(part).sum()
}

fn cure(case: &Case) -> Cure {
    let (mut cure, mut extra) = (Cure::default(), BTreeMap::new());
    for users in case.analysis.program.stripes.by_component() {
        let writers = users.iter().filter(|it| it.writes.calls > 0);
        let weight = fade(sum(users, |it| it.straddling).calls as f64, 8.0, 16.0);
        for user in writers.clone().filter(|_| writers.clone().nth(1).is_some()) {
            let (lost, all) = extra.entry((user.process, Some(user.file))).or_insert((0.0, 0.0));
            (*lost, *all) =
                (*lost + weight * user.extra_nanos as f64, *all + user.writes.nanos as f64);
        }
    }
    for (at, it) in case
        .of_kind(Kind::Request)
        .filter(|(_, it)| it.doing.is_write() && it.amount.mean_size() >= SMALL_REQUEST)
    {
        extra
            .get(&(it.process, it.doing.file))
            .into_iter()
            .for_each(|&(lost, all)| cure.shorten(at, share(lost, all)));
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let worst = saving.worst()?;
    let components = case
        .analysis
        .program
        .stripes
        .by_component()
        .filter(|users| Some(users[0].file) == worst.doing.file);
    let users = components.max_by_key(|users| sum(users, |it| it.straddling).nanos)?;
    let user = users.iter().max_by_key(|it| it.extra_nanos)?;
    let (file, (offset, size)) = (case.run.file(user.file), user.example);
    let unit = stripes::unit(file, offset.saturating_add(size / 2))?;
    let noun = if file.layout.is_empty() { "block" } else { "stripe" };
    Some(Story {
        summary: format!(
            "{} of {} to {} straddle its {noun}s of {}.",
            text::count(sum(users, |it| it.straddling).calls),
            text::plural(sum(users, |it| it.writes).calls, "large write"),
            case.name(Some(user.file)),
            text::bytes(unit),
        ),
        evidence: vec![format!(
            "{} spent {} in {} of them. The first, of {}, began {} into a {noun}.",
            case.subject(&[user.process]),
            words::time(user.straddling.nanos),
            text::count(user.straddling.calls),
            text::bytes(size),
            text::bytes(offset % unit),
        )],
        advice: advice(case, worst, unit),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity, unit: Bytes) -> Advice {
    let (offer, size) = (case.offer(it.doing.file, Lever::Alignment(unit)), text::bytes(unit));
    match case.interface(it) {
        Interface::H5py => Advice::after(offer, format!("In the source, pass alignment_threshold={} and alignment_interval={unit} to h5py.File.", unit / 8)),
        Interface::Hdf5 => Advice::after(offer, format!("In the source, call H5Pset_alignment(fapl, {}, {unit}) before creating the file.", unit / 8)),
        Interface::Pnetcdf => format!("Pass the hint nc_var_align_size={unit} to ncmpi_create. Since PnetCDF 1.13 that aligns only the first variable, so also make each rank's part a multiple of {size}.").into(),
        _ => Advice::after(offer, format!("Pad the header and each rank's pieces so that they start at multiples of {size}. {READERS}")),
    }
}
