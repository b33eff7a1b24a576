//! The rule `collective-storm`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::code::Interface;
use super::support::price::STORM;
use super::support::provisos::{self, BUFFERED, POSTED, UNCHANGED};
use super::support::storage::LARGE;
use super::support::{fade, larger, share, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::collective::series::{TINY, healthy_latency};
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{Call, Layer, Op};
use crate::text;

rule! {
    /// There are very many tiny collectives, for I/O or for communication.
    ///
    /// Every collective makes all its ranks meet, however little it carries. A typical case is a
    /// loop that calls `MPI_Allgatherv` or `MPI_File_write_all` once for each item or each rank.
    ///
    /// **Fires when** a communicator sees 25 to 50 or more calls of one kind with under 16 KiB a
    /// rank. Communication counts only where the calls follow each other with less work between
    /// them than they take and than a barrier may, so a solver's one reduction in each step is not
    /// reported.
    ///
    /// **The cure** merges those calls, and the small requests inside them.
    ///
    /// **To fix it**, gather the items in a buffer and make one call for all of them.
    "collective-storm"
}

/// The share of an activity's calls that are tiny and, for communication, back to back.
fn tiny_share(case: &Case, it: &Activity) -> f64 {
    let ranks = case.group_size(it.doing.object).unwrap_or(0);
    match it.doing.call.op() {
        _ if ranks < 2 || it.amount.mean_size() >= TINY => 0.0,
        Op::Read | Op::Write => {
            // A rank that brings nothing to a large call makes no tiny one.
            let matched = case.series_of(it).map_or(1.0, |series| {
                share(series.tiny.count as f64, it.amount.calls.min(series.all.count) as f64)
            });
            if case.is_summed(it) { 0.0 } else { matched }
        }
        Op::Communicate => match case.series_of(it) {
            Some(series) if series.all.count >= it.amount.calls / 2 => {
                share(series.tiny.count as f64, series.all.count as f64)
            }
            _ => {
                let between = it.span.length().saturating_sub(it.amount.nanos);
                let own =
                    it.amount.nanos.min(healthy_latency(ranks).saturating_mul(it.amount.calls));
                f64::from(u8::from(between <= own))
            }
        },
        _ => 0.0,
    }
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::of_cause();
    cure.is_counted = true;
    let kind =
        |it: &Activity| (it.process, case.run.communicator_of(it.doing.object), it.doing.call);
    let tiny = Vec::from_iter(
        case.of_kind(Kind::Exchange)
            .map(|(at, it)| (at, it, tiny_share(case, it)))
            .filter(|it| it.2 > 0.0),
    );
    let (mut counts, mut storms) = (BTreeMap::new(), BTreeMap::new());
    tiny.iter().for_each(|&(_, it, share)| {
        *counts.entry(kind(it)).or_insert(0.0) += share * it.amount.calls as f64
    });
    for (at, it, tiny) in tiny {
        let merged = tiny * fade(counts[&kind(it)], STORM.1 / 2.0, STORM.1);
        // What a barrier takes beyond the usual is `slow-synchronization`.
        if matches!(it.doing.call, Call::MpiBarrier | Call::MpiWinFence) {
            cure.cut(at, Pool::Plain, merged);
        } else {
            cure.shorten(at, merged * (1.0 - it.amount.mean_size() as f64 / LARGE));
        }
        *storms.entry((it.process, case.family_of(it), it.doing.call)).or_insert(0.0) +=
            merged * it.amount.calls as f64;
    }
    for (at, it) in
        case.activities().filter(|(_, it)| matches!(it.doing.kind, Kind::Request | Kind::Lock))
    {
        if let Some(calls) =
            it.doing.mpi_call.and_then(|call| storms.get(&(it.process, case.family_of(it), call)))
        {
            // A call that its view cuts into many requests still makes them once it is merged.
            cure.cut(at, Pool::Fixed, share(2.0 * calls, it.amount.calls as f64));
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let exchanges = saving.only(|it| it.kind == Kind::Exchange);
    let call = saving.heaviest(|it| it.doing.mpi_call.unwrap_or(it.doing.call))?;
    let like = exchanges.only(|it| it.call == call).with_like_calls(case);
    let (worst, own) = (like.worst()?, like.of_worst_process());
    let (amount, ranks) = (own.amount(), case.group_size(worst.doing.object)?);
    let on = if call.layer() == Layer::MpiIo {
        format!(" on {}", own.files(case))
    } else {
        String::new()
    };
    let objects = BTreeSet::from_iter(own.activities().map(|it| it.doing.object));
    let of_any_size = case.of_kind(Kind::Exchange).map(|it| it.1).filter(|it| {
        (it.process, it.doing.call) == (worst.process, call) && objects.contains(&it.doing.object)
    });
    let all = of_any_size.map(|it| it.amount.calls).sum::<u64>().max(amount.calls);
    let size = text::bytes(like.amount().mean_size());
    let carried = match like.amount().mean_size() {
        _ if all > amount.calls => {
            format!(", {} of them with {size} a rank on average", text::count(amount.calls))
        }
        0 => String::new(),
        _ => format!(", with {size} a rank on average"),
    };
    let mut evidence = vec![format!(
        "Each call took {} on {}, {}.",
        words::time(amount.nanos / amount.calls.max(1)),
        case.who(&[worst.process]),
        words::when(own.span()),
    )];
    let others = Vec::from_iter(
        exchanges
            .by(|it| it.doing.call)
            .into_iter()
            .filter(|it| it.0 != call && it.1 >= exchanges.nanos() / 20.0),
    );
    evidence.extend(others.iter().map(|&(other, _)| {
        let own = exchanges.only(|it| it.call == other).of_worst_process();
        let calls = own.with_like_calls(case).amount().calls;
        format!(
            "The estimate includes {} of {}, which are as small.",
            text::plural(calls, "call"),
            other.name()
        )
    }));
    if worst.doing.is_under_library() {
        evidence.push(format!("They were made inside {}.", case.program_call(worst)));
    } else if ranks >= 8 && amount.calls.is_multiple_of(ranks.into()) {
        evidence.push(
            "The number of calls is a multiple of the number of ranks, as in a loop over ranks."
                .into(),
        );
    }
    Some(Story {
        summary: format!("{}{on} was called {}{carried}.", call.name(), text::plural(all, "time")),
        evidence,
        advice: advice(case, worst).into(),
        culprits: Some(like.activities().map(|it| it.process).collect()),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity) -> String {
    let (call, own) = (it.doing.call, case.program_call(it));
    match case.interface(it) {
        Interface::Pnetcdf if larger::posts(case, it) => format!("Post more requests before each ncmpi_wait_all. {POSTED}"),
        Interface::Pnetcdf => format!("Post the pieces with ncmpi_iput_var* or ncmpi_iget_var*, and finish many of them in one ncmpi_wait_all. {POSTED}"),
        Interface::H5py => format!("Gather the records in an array, and assign or slice many of them at once. {}", provisos::fewer(&it.doing)),
        Interface::Hdf5 | Interface::Netcdf | Interface::Other => format!("Call {own} less often, with more in each call. {}", provisos::fewer(&it.doing)),
        _ if matches!(call, Call::MpiBarrier | Call::MpiWinFence) => "Synchronize once after the loop, not in every pass. That is safe only if no pass reads or overwrites what another rank wrote in an earlier one.".into(),
        _ if call.op() == Op::Communicate => format!("Pack the items into one buffer and call {own} once for all of them."),
        _ if call.op() == Op::Write => format!("Gather each rank's records in memory and call {own} once, with 1 MiB or more a rank. {BUFFERED}"),
        _ => format!("Gather each rank's records in memory and call {own} once, with 1 MiB or more a rank. {UNCHANGED}"),
    }
}
