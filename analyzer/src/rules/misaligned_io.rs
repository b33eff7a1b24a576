//! The rule `misaligned-io`.

use super::support::loss::{Loss, Worst};
use super::support::{NOISE, share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::program::stripes::{self, Striped};
use crate::analysis::usage::Amount;
use crate::model::{Bytes, FileId, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// Ranks' writes to a shared file straddle the boundaries of its stripes.
    ///
    /// Such a write goes to one server more than it needs, and shares a stripe with its
    /// neighbour's, so the two ranks take the lock from each other.
    ///
    /// **Fires when** two or more processes write a file on Lustre, GPFS, BeeGFS or CephFS, and at
    /// least 16 of their writes of 128 KiB or more, and a quarter of all, touch more stripes than
    /// their size needs. A write that continues the process's last one does not count. Without a
    /// Lustre layout, the block size stands for the stripe.
    ///
    /// **Seconds** are the extra stripe's share of each such write: half for a write of one
    /// stripe's size, and next to nothing for a very large one.
    ///
    /// **To fix it**, start each rank's data at a multiple of the stripe size: `H5Pset_alignment`
    /// in HDF5, the hint `nc_var_align_size` in PnetCDF, padding after a header elsewhere.
    "misaligned-io"
}

const MANY: u64 = 16;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for users in case.analysis.program.stripes.by_component() {
        let (file, writers) = (users[0].file, users.iter().filter(|it| it.writes.calls > 0));
        let sum = |part: fn(&Striped) -> Amount| users.iter().map(part).sum::<Amount>();
        let (all, straddling) = (sum(|it| it.writes), sum(|it| it.straddling));
        if writers.clone().count() < 2 || straddling.calls < MANY.max(all.calls / 4) {
            continue;
        }
        let posix = case.analysis.files[file.index()].layer(Layer::Posix);
        let extra = seconds(users.iter().map(|it| it.extra_nanos).sum());
        let left =
            ledger.claim_transfers(file, share(extra, posix.read_seconds + posix.write_seconds));
        for user in writers {
            let lost = seconds(user.extra_nanos.min(user.span.length() / 2)) * left;
            loss.add(user.process, Some(file), user.span, lost);
            worst.offer((user, straddling.calls, all.calls), lost);
        }
    }
    let (user, straddling, all) = worst.get()?;
    let (file, (offset, size)) = (case.run.file(user.file), user.example);
    let unit = stripes::unit(file, offset.saturating_add(size / 2))?;
    let noun = if file.layout.is_empty() { "block" } else { "stripe" };
    Some(Draft {
        summary: format!(
            "{} of {} to {} straddle its {noun}s of {}.",
            text::count(straddling),
            text::plural(all, "large write"),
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
        advice: advice(case, user.file, unit),
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

fn advice(case: &Case, file: FileId, unit: Bytes) -> String {
    let uses = |layer| case.analysis.files[file.index()].layer(layer).calls > 0;
    if uses(Layer::Hdf5) {
        format!("Call H5Pset_alignment(fapl, {}, {unit}) before creating the file.", unit / 8)
    } else if uses(Layer::Pnetcdf) {
        format!(
            "Pass the hints nc_header_align_size={unit} and nc_var_align_size={unit} to ncmpi_create."
        )
    } else {
        format!(
            "Pad the header and each rank's pieces so that they start at multiples of {}.",
            text::bytes(unit)
        )
    }
}
