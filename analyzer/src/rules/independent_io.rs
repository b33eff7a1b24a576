//! The rule `independent-io`.

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::small::{self, Small};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::calls::Route;
use crate::report::{Direction, Layer};
use crate::text;

rule! {
    /// Ranks interleave small independent accesses to a shared file.
    ///
    /// No rank can join its own pieces, since those of other ranks lie between them. Only a
    /// collective call lets the library merge them into large requests.
    ///
    /// **Fires when** several ranks each make 50 or more requests below 128 KiB in the same range
    /// of one file, mostly with a jump before each, and the file's data does not mostly go through
    /// collective calls. Where the program's own calls are below 512 B, their size is the first
    /// problem, and `small-write-storm` or `small-read-storm` reports them.
    ///
    /// **Seconds** are the time of those requests and of the MPI library's work on them, less the
    /// time that their bytes take in large requests.
    ///
    /// **To fix it**, describe each rank's pieces with `MPI_File_set_view`, and use
    /// `MPI_File_write_all` or `MPI_File_read_all`.
    "independent-io"
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, mut flows) = (Loss::default(), Worst::default(), Vec::new());
    for direction in [Direction::Write, Direction::Read] {
        let small = Small::of(case, direction);
        for &(at, usage) in
            small.usages.iter().filter(|(_, usage)| small.only_pattern_is_wrong(usage))
        {
            let lost = small.claim(ledger, at, usage) + ledger.claim_all(at, Pool::Library);
            loss.add(usage.process, usage.file, usage.flow(direction).small_span, lost);
            worst.offer((usage, direction), lost);
            flows.extend((lost > 0.0).then_some((usage.process, usage.flow(direction))));
        }
    }
    let (usage, direction) = worst.get()?;
    let (flow, way) = (usage.flow(direction), direction.name());
    let (requests, size) = small::count_and_size(loss.of_culprits(flows));
    let has_view = usage.route == Route::Independent && case.view(usage.file).is_some();
    Some(Draft {
        summary: format!(
            "{} interleaved {} independent requests of {size} in {}.",
            loss.subject(case),
            text::count(requests),
            loss.files(case),
        ),
        evidence: vec![format!(
            "{} spent {} in {}, {}, and jumped before {} of them.",
            case.subject(&[usage.process]),
            words::time(flow.small.nanos),
            text::plural(flow.small.calls, way),
            words::when(flow.small_span),
            text::count(flow.jumps),
        )],
        advice: if has_view {
            format!(
                "The file view is already set: call MPI_File_{way}_all in place of the independent {way}."
            )
        } else {
            small::use_collectives(way)
        },
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}
