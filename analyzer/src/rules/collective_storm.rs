//! The rule `collective-storm`.

use std::collections::BTreeMap;

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::{share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::Span;
use crate::analysis::calls::{Route, direction_of, layer_of};
use crate::analysis::collective::file_of;
use crate::analysis::collective::series::{healthy_latency, is_tiny};
use crate::analysis::usage::Amount;
use crate::model::{Call, Object, Op, ProcessId, seconds};
use crate::report::Direction;
use crate::text;

rule! {
    /// There are very many tiny collectives, for I/O or for communication.
    ///
    /// Every collective makes all its ranks meet, however little it carries. A typical case is a
    /// loop that calls `MPI_Allgatherv` or `MPI_File_write_all` once for each item or each rank.
    ///
    /// **Fires when** a communicator sees 50 or more calls of one kind with under 16 KiB a rank.
    /// Communication counts only where the calls follow each other with less work between them
    /// than they take and than a barrier may, so a solver's one reduction in each step is not
    /// reported.
    ///
    /// **Seconds** are the time of those calls from the last rank's entry, the I/O in them included.
    ///
    /// **To fix it**, gather the items in a buffer and make one call for all of them.
    "collective-storm"
}

const MANY: u64 = 50;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    // A storm may run over many files, and on into calls that were folded.
    let kind = |object, call| (case.run.communicator_of(object), call);
    let mut kinds: BTreeMap<_, (Amount, u32)> = BTreeMap::new();
    let matched = case.series().filter(|(_, series)| series.tiny.count > 0 && series.ranks > 1);
    for (_, series) in matched.clone() {
        let bytes = series.tiny.bytes / u64::from(series.ranks);
        let sum = kinds.entry(kind(series.object, series.call)).or_default();
        sum.0 += Amount { calls: series.tiny.count, bytes, nanos: series.tiny.path() };
        sum.1 = series.ranks;
    }
    let folded = folded(case);
    for (&(object, call), (amount, ..)) in &folded {
        let sum = kinds.entry(kind(object, call)).or_default();
        sum.0 += *amount;
        sum.1 = case.group_size(object).unwrap_or(0);
    }
    kinds.retain(|_, (amount, _)| amount.calls >= MANY);

    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    let mut files: BTreeMap<_, u64> = BTreeMap::new();
    for (at, series) in
        matched.clone().filter(|(_, series)| kinds.contains_key(&kind(series.object, series.call)))
    {
        let lost = ledger.claim_io(at, series.tiny.io) + ledger.claim_rest(at, series.tiny.rest);
        loss.add_group(case, series.object, series.tiny.span, lost);
        worst.offer((series.object, series.call), lost);
        *files.entry((file_of(case.run, series.object), direction_of(series.call))).or_default() +=
            series.tiny.count;
    }
    for (&(object, call), &(amount, span, ref processes)) in &folded {
        if kinds.contains_key(&kind(object, call)) {
            let lost = seconds(amount.nanos) * (1.0 - ledger.waiting_for_cores);
            processes.iter().for_each(|&id| loss.add(id, file_of(case.run, object), span, lost));
            worst.offer((object, call), lost);
            *files.entry((file_of(case.run, object), direction_of(call))).or_default() +=
                amount.calls;
        }
    }
    for (at, usage) in case.usages().filter(|(_, usage)| usage.route == Route::Collective) {
        for direction in [Direction::Read, Direction::Write] {
            let (calls, small) = (files.get(&(usage.file, direction)), usage.flow(direction).small);
            let theirs = share(calls.copied().unwrap_or(0) as f64, small.calls as f64);
            ledger.claim(at, Pool::of(direction), (small.nanos as f64 * theirs).ceil() as u64);
        }
    }
    let (object, call) = worst.get()?;
    let (amount, ranks) = kinds[&kind(object, call)];
    let tiny = matched.map(|(_, series)| (series.object, series.call));
    let like =
        tiny.chain(folded.keys().copied()).filter(|it| kind(it.0, it.1) == kind(object, call));
    let files = like.map(|(object, _)| file_of(case.run, object)).collect();
    let on =
        file_of(case.run, object).map(|file| format!(" on {}", case.names(Some(file), &files)));
    let carried = match amount.mean_size() {
        0 => String::new(),
        size => format!(", with {} a rank on average", text::bytes(size)),
    };
    let mut evidence = vec![format!(
        "Each call took {} once its {} were there, {}.",
        words::time(amount.nanos / amount.calls),
        text::plural(ranks.into(), "rank"),
        words::when(loss.span),
    )];
    if ranks >= 8 && amount.calls.is_multiple_of(ranks.into()) {
        evidence.push(
            "The number of calls is a multiple of the number of ranks, as in a loop over ranks."
                .into(),
        );
    }
    Some(Draft {
        summary: format!(
            "{}{} was called {}{carried}.",
            call.name(),
            on.unwrap_or_default(),
            text::plural(amount.calls, "time")
        ),
        evidence,
        advice: match call {
            Call::MpiBarrier | Call::MpiWinFence => {
                "Synchronize once after the loop, not in every pass.".into()
            }
            _ if call.op() == Op::Communicate => format!(
                "Pack the items into one buffer and call {} once for all of them.",
                call.name()
            ),
            _ => format!(
                "Gather each rank's records in memory and call {} once, with 1 MiB or more a rank.",
                call.name()
            ),
        },
        layer: layer_of(call),
        loss,
        ..Draft::default()
    })
}

/// The tiny folded calls of the rank that spent least in them, and so waited least for others,
/// with all ranks that made them.
fn folded(case: &Case) -> BTreeMap<(Object, Call), (Amount, Span, Vec<ProcessId>)> {
    let mut least = BTreeMap::new();
    let all = &case.analysis.collectives.folded;
    for own in all.chunk_by(|a, b| (a.process, a.object, a.call) == (b.process, b.object, b.call)) {
        let (object, call) = (own[0].object, own[0].call);
        let Some(ranks) = case.group_size(object).filter(|&ranks| ranks > 1) else { continue };
        let mut span = Span::default();
        let small = own.iter().filter(|folded| is_tiny(call, folded.amount.mean_size(), 0, 0));
        let amount: Amount =
            small.inspect(|folded| span.join(folded.span)).map(|folded| folded.amount).sum();
        // Folding hides lateness, which must not pass for the calls' own cost.
        let own_cost = healthy_latency(ranks).saturating_mul(amount.calls) as f64;
        let amount = Amount {
            nanos: (amount.nanos as f64 * share(own_cost, amount.nanos as f64)) as u64,
            ..amount
        };
        let sum = least.entry((object, call)).or_insert((amount, span, Vec::new()));
        sum.2.push(own[0].process);
        if amount.nanos < sum.0.nanos {
            (sum.0, sum.1) = (amount, span);
        }
    }
    least.retain(|&(_, call), (amount, span, _)| {
        amount.calls > 0
            && is_tiny(call, 0, amount.nanos, span.length().saturating_sub(amount.nanos))
    });
    least
}
