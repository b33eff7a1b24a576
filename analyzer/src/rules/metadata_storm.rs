//! The rule `metadata-storm`.

use std::collections::BTreeSet;

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::analysis::collective::file_of;
use crate::analysis::usage::Amount;
use crate::model::{Nanos, Op};
use crate::report::Layer;
use crate::text;

rule! {
    /// Files are opened, closed or looked up very many times.
    ///
    /// On a parallel file system each such call goes to a metadata server that all jobs share.
    ///
    /// **Fires when** a process makes 100 or more opens, closes, stats, renames and removals, failed
    /// ones included, with under 1 MiB moved for each.
    ///
    /// **Seconds** are the time of those calls, and the MPI library's time in `MPI_File_open` and
    /// `MPI_File_close` around them.
    ///
    /// **To fix it**, keep files open between uses, put many small files into one, and let one rank
    /// look for a file and tell the others.
    "metadata-storm"
}

pub(super) const MANY: u64 = 100;
pub(super) const WORTH_A_CALL: u64 = 1 << 20;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, mut counts) = (Loss::default(), Worst::default(), Vec::new());
    let mut through_mpi = BTreeSet::new();
    for own in case.usages_by_process() {
        let by_file = own.chunk_by(|a, b| a.1.file == b.1.file).filter(|same| {
            let calls: u64 = same.iter().map(|(_, usage)| usage.metadata.calls).sum();
            let flows = same.iter().flat_map(|(_, usage)| &usage.flows);
            calls > 0
                && flows.map(|flow| flow.all().bytes.max(flow.mpi.bytes)).sum::<u64>() / calls
                    < WORTH_A_CALL
        });
        let by_file: Vec<_> = by_file.collect();
        let files: u64 = by_file.iter().map(|same| u64::from(same[0].1.files)).sum();
        let usages = || by_file.iter().copied().flatten();
        let sum: Amount = usages().map(|(_, usage)| usage.metadata).sum();
        if sum.calls < MANY {
            continue;
        }
        counts.push((own[0].1.process, sum.calls));
        let mut own_loss = 0.0;
        for &(at, usage) in usages() {
            let lost = ledger.claim(at, Pool::Metadata, usage.metadata.nanos);
            loss.add_usage(usage, lost);
            own_loss += lost;
            through_mpi.extend((usage.route == Route::Collective).then_some(usage.file));
        }
        worst.offer((own[0].1.process, sum, files), own_loss);
    }
    let (process, sum, files) = worst.get()?;
    for (at, series) in
        case.series().filter(|(_, series)| matches!(series.call.op(), Op::Open | Op::Close))
    {
        let file = file_of(case.run, series.object);
        if through_mpi.contains(&file) || through_mpi.contains(&None) {
            loss.add_group(case, series.object, series.all.span, ledger.claim_rest(at, Nanos::MAX));
        }
    }
    let (who, total) = (loss.subject(case), text::count(loss.of_culprits(counts).sum()));
    let summary = format!(
        "{who} made {total} opens, closes and other metadata calls on {}.",
        loss.files(case)
    );
    Some(Draft {
        summary,
        evidence: vec![format!(
            "{} spent {} in {} of them on {}: {} each.",
            case.subject(&[process]),
            words::time(sum.nanos),
            text::count(sum.calls),
            text::plural(files, "path"),
            words::time(sum.nanos / sum.calls),
        )],
        advice: if sum.calls / files.max(1) >= 10 {
            "The same files come up again and again. Open each once and keep it open, and remember what a stat said."
        } else {
            "Put the data of the many small files into a few large ones, and do not probe for files on every rank."
        }
        .to_owned(),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}
