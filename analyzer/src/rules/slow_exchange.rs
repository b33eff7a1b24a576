//! The rule `slow-exchange`.

use super::support::provisos::IF_MOVED;
use super::support::{larger, merging, words};
use super::weigh::{Advice, Pool};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::drivers::{Lever, Setup};
use crate::model::{Bytes, Layer, Op};
use crate::text;

rule! {
    /// The MPI library's own work in a collective outweighs what its bytes need.
    ///
    /// All ranks have arrived and none is reading or writing: the library is working through
    /// datatypes and sending data to the aggregators. Its cost grows with the number of pieces in
    /// the file views, so tiny pieces are the usual cause.
    ///
    /// **Fires when** most of a file's collective reads, writes or `MPI_File_set_view` calls, by
    /// number or by bytes, spend longer in the library than their bytes need at 500 MB/s. With
    /// views of pieces below 256 B, that rate is 1 GB/s.
    ///
    /// **The cure** leaves what the bytes need at twice that rate.
    ///
    /// **To fix it**, give each rank larger contiguous pieces of the file, or turn the exchange
    /// off. If the pieces are already large, make fewer rounds of it, and check the network.
    "slow-exchange"
}

/// Below this size the work on a piece outweighs copying it.
const SMALL_PIECE: Bytes = 4096;
const LARGE_ROUND: Bytes = 64 << 20;

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    for (at, it) in
        case.of_kind(Kind::Exchange).filter(|(_, it)| it.doing.call.layer() == Layer::MpiIo)
    {
        let exchanges = matches!(it.doing.call.op(), Op::Read | Op::Write | Op::View)
            || it.doing.call.is_pseudo();
        let is_usual = case.view(it.doing.file).is_some_and(|view| view.piece < SMALL_PIECE)
            || case.series_of(it).is_none_or(|series| series.is_mostly(&series.slow));
        if exchanges && is_usual && !case.is_summed(it) {
            cure.cut(at, Pool::Odd, 1.0);
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let call = saving.heaviest(|it| it.doing.call)?;
    let like = saving.only(|it| it.call == call);
    let (worst, own) = (like.worst()?, like.of_worst_process());
    let (file, series) = (worst.doing.file, case.series_of(worst));
    let mut evidence = Vec::from_iter(series.filter(|series| series.all.bytes > 0).map(|series| {
        let calls = text::plural(series.all.count, "call");
        format!(
            "{calls} moved {}, {}.",
            text::bytes(series.all.bytes),
            words::when(series.all.span)
        )
    }));
    evidence.extend(case.view_evidence(file));
    evidence.extend(
        worst
            .doing
            .is_under_library()
            .then(|| format!("The calls were made inside {}.", case.program_call(worst))),
    );
    evidence.extend(case.hint_evidence(file, "cb_buffer_size"));
    let views = saving.only(|it| it.call.op() == Op::View && it.call != call).of_worst_process();
    evidence.extend((views.nanos() > own.nanos() / 20.0).then(|| {
        format!("The estimate includes {} in MPI_File_set_view.", words::time(views.nanos() as u64))
    }));
    let library: f64 = own.activities().map(|it| it.nanos).sum();
    Some(Story {
        summary: format!(
            "{} on {} spent {} in the MPI library after all ranks had arrived{}.",
            series.map_or(call, |series| series.call).name(),
            like.files(case),
            words::time(library as u64),
            series
                .filter(|series| series.all.io > 0)
                .map(|series| format!(", against {} of I/O", words::time(series.all.io)))
                .unwrap_or_default(),
        ),
        evidence,
        advice: advice(case, worst),
        culprits: Some(saving.activities().map(|it| it.process).collect()),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity) -> Advice {
    let file = it.doing.file;
    // Who turned the exchange on did so because the ranks' own requests were slow.
    let no_exchange = || {
        case.offer(file, Lever::NoAggregation { write: !it.doing.is_read() })
            .filter(|_| !Setup::of(case.run, file).was_told_to_merge())
    };
    let has_small_pieces = case.view(file).is_some_and(|view| view.piece < SMALL_PIECE);
    match it.doing.call.op() {
        Op::View if !it.doing.is_under_library() => format!(
            "Build the file type from fewer, larger blocks, and set the view once. {IF_MOVED}"
        )
        .into(),
        Op::View => larger::larger_pieces(case, it).into(),
        _ if has_small_pieces => {
            Advice::after(merging::without_exchange(case, it), larger::larger_pieces(case, it))
        }
        _ => Advice::after(
            case.offer(file, Lever::LargerRounds(LARGE_ROUND)).or_else(no_exchange),
            "If the data in memory is in many small pieces, pack it first.",
        ),
    }
}
