//! The rule `narrow-striping`.

use super::support::loss::{Loss, Worst};
use super::support::{NOISE, share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::program::stripes::Striped;
use crate::analysis::usage::Amount;
use crate::model::{Bytes, FileId, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// A large file that many ranks share lies on few Lustre stripes.
    ///
    /// Each stripe is on one storage target, so all ranks queue for the same few. ROMIO and Cray
    /// MPICH also take the number of aggregators from the stripes.
    ///
    /// **Fires when** the file, or a component of its progressive layout, has at most 4 stripes,
    /// at least twice as many ranks use the file, and each stripe carries 16 MiB or more in large
    /// requests. A Darshan log has no offsets: there the file must have at most 2 stripes and 1 GiB.
    ///
    /// **Seconds** are what the reads and writes would shrink by with up to four times the stripes,
    /// and no more than ranks. That takes each new target to be as fast as the present ones.
    ///
    /// **To fix it**, run `lfs setstripe -c N` on the folder, or pass the hint `striping_factor`.
    /// Either acts only when the file is created, so remove the old one.
    "narrow-striping"
}

const NARROW: u32 = 4;
const PER_STRIPE: Bytes = 16 << 20;
const GAIN: u32 = 4;

fn moved(striped: &Striped) -> Amount {
    [striped.reads, striped.writes].into_iter().sum()
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for users in case.analysis.program.stripes.by_component() {
        let (file, all) = (users[0].file, users.iter().map(moved).sum::<Amount>());
        let Some(component) = case.run.file(file).layout.get(users[0].component) else { continue };
        let (stripes, ranks) = (component.stripe_count, sharers(case, file));
        let is_narrow = (1..=NARROW).contains(&stripes) && ranks >= 2 * stripes;
        if !is_narrow
            || all.bytes / u64::from(stripes) < PER_STRIPE
            || case.run.counters.is_summed(file)
        {
            continue;
        }
        let wanted = ranks.min(GAIN * stripes);
        let posix = case.analysis.files[file.index()].layer(Layer::Posix);
        let part = share(seconds(all.nanos), posix.read_seconds + posix.write_seconds);
        let saved =
            ledger.claim_transfers(file, part) * (1.0 - f64::from(stripes) / f64::from(wanted));
        for user in users {
            let lost = seconds(moved(user).nanos.min(user.span.length())) * saved;
            loss.add(user.process, Some(file), user.span, lost);
            worst.offer((user, all.bytes, ranks, wanted), lost);
        }
    }
    let (user, bytes, ranks, wanted) = worst.get()?;
    let layout = &case.run.file(user.file).layout;
    let component = &layout[user.component];
    let mut evidence = vec![
        format!(
            "{} spent {} reading and writing it, at {}.",
            case.subject(&[user.process]),
            words::time(moved(user).nanos),
            text::rate(moved(user).rate()),
        ),
        format!("The estimate is for {wanted} stripes, each as fast as one is now."),
    ];
    if layout.len() > 1 {
        let end = component.end.map_or("the end".into(), text::bytes);
        evidence.push(format!(
            "The layout is progressive; this is its part from {} to {end}.",
            text::bytes(component.start)
        ));
    }
    evidence.extend(case.hint_evidence(Some(user.file), "striping_factor"));
    let by_hint = if case.mpi_files(Some(user.file)).is_empty() {
        String::new()
    } else {
        format!(", or pass the hint striping_factor={wanted}")
    };
    Some(Draft {
        summary: format!(
            "{} shared {}, and moved {} through only {}.",
            text::plural(ranks.into(), "rank"),
            case.name(Some(user.file)),
            text::bytes(bytes),
            text::plural(component.stripe_count.into(), "Lustre stripe"),
        ),
        evidence,
        advice: format!(
            "Remove the file, and create it with {wanted} stripes or more: run lfs setstripe -c {wanted} on its folder{by_hint}."
        ),
        layer: Some(Layer::Posix),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

fn sharers(case: &Case, file: FileId) -> u32 {
    if case.run.world_size == 0 { 0 } else { case.analysis.files[file.index()].ranks }
}
