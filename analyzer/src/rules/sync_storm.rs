//! The rule `sync-storm`.

use std::collections::BTreeSet;

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::analysis::collective::file_of;
use crate::model::{Bytes, Nanos, Op};
use crate::report::{Direction, Layer};
use crate::text;

rule! {
    /// Files are synced again and again, with little written in between.
    ///
    /// Each `fsync` or `MPI_File_sync` waits for the storage device, however little is new. One
    /// sync after a large checkpoint is the price of safety, and is not reported.
    ///
    /// **Fires when** a process syncs 10 times or more, with under 4 MiB written for each.
    ///
    /// **Seconds** are the time of all its syncs but one, and the MPI library's time in
    /// `MPI_File_sync`.
    ///
    /// **To fix it**, sync once, when a checkpoint is complete.
    "sync-storm"
}

const MANY: u64 = 10;
/// After this much, a sync's time goes to the data and would be spent anyway.
const WORTH_A_SYNC: Bytes = 4 << 20;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, mut counts) = (Loss::default(), Worst::default(), Vec::new());
    let mut files = BTreeSet::new();
    for own in case.usages_by_process() {
        // A file's writes and its syncs may come by different routes.
        let by_file = own.chunk_by(|a, b| a.1.file == b.1.file).map(|same| {
            let syncs: u64 = same.iter().map(|(_, usage)| usage.syncs.calls).sum();
            let written: Bytes =
                same.iter().map(|(_, usage)| usage.flow(Direction::Write).all().bytes).sum();
            (same, syncs, written / syncs.max(1))
        });
        let hasty: Vec<_> =
            by_file.filter(|&(_, syncs, each)| syncs > 0 && each < WORTH_A_SYNC).collect();
        let count: u64 = hasty.iter().map(|(_, syncs, _)| syncs).sum();
        if count < MANY {
            continue;
        }
        counts.push((own[0].1.process, count));
        for (same, _, each) in hasty {
            for &(at, usage) in same {
                let lost = ledger.claim_all(at, Pool::Sync) * (1.0 - 1.0 / count as f64);
                loss.add_usage(usage, lost);
                worst.offer((usage, each), lost);
                files.insert(usage.file);
            }
        }
    }
    let (usage, each) = worst.get()?;
    for (at, series) in case.series().filter(|(_, series)| series.call.op() == Op::Sync) {
        if files.contains(&file_of(case.run, series.object)) {
            loss.add_group(case, series.object, series.all.span, ledger.claim_rest(at, Nanos::MAX));
        }
    }
    let call = if usage.route == Route::Collective { "MPI_File_sync" } else { "fsync" };
    let (who, total) = (loss.subject(case), loss.of_culprits(counts).sum());
    Some(Draft {
        summary: format!("{who} synced {} {}.", loss.files(case), text::plural(total, "time")),
        evidence: vec![format!(
            "{} spent {} in {} of {}: {} each, with {} written in between.",
            case.subject(&[usage.process]),
            words::time(usage.syncs.nanos),
            text::plural(usage.syncs.calls, "sync"),
            case.name(usage.file),
            words::time(usage.syncs.nanos / usage.syncs.calls.max(1)),
            text::bytes(each),
        )],
        advice: format!("Take {call} out of the loop, and sync once when the data is complete."),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}
