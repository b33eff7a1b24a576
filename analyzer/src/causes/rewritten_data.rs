//! The rule `rewritten-data`.

use super::prelude::*;
use super::support::repeats::{self, BY_LIBRARY, BY_PROGRAM, NOTABLE, Repeat};
use super::support::unasked::Unasked;
use crate::advice::call_name;

rule! {
    /// Bytes are written more than once, or although the program never gave them.
    ///
    /// Typical causes are fill values, `MPI_File_preallocate`, a netCDF header that grows, a file
    /// written anew at each step, and chunks written in parts.
    ///
    /// **Fires when** more bytes are written than differ, or a call that takes no data writes some.
    /// A program's own passes count from the third. A file that takes another's name is a new file,
    /// as each checkpoint is, unless its writer read the old one or it is ever longer.
    ///
    /// **The cure** writes each of the program's bytes once.
    ///
    /// **To fix it**, turn fill values off if every value is written, leave room in the header,
    /// append, or write whole chunks. The finding says which.
    "rewritten-data"
}

/// Fill values are one more pass at most, and one close writes each cached byte once.
const TWICE: f64 = 2.5;

fn cures(case: &Case) -> Vec<Cure> {
    let cure = |own: Vec<&Activity>| {
        let repeat = repeats::of(case, true, &own);
        let repeated = repeat.map_or(0.0, |it| it.waste());
        let unasked = Unasked::of(case, &own, repeated);
        let early = unasked.map_or(0.0, |it| share(it.bytes, it.written));
        let (waste, cause) = (repeated.max(early), repeat.map(|it| it.cause()));
        let cure = match unasked.filter(|_| 2.0 * early > waste) {
            Some(it) => Cure::new(Depth::Cause, move |case, saving| it.tell(case, saving))
                .because("unasked"),
            None => {
                let repeat = repeat?;
                let truncates = |it: &&Activity| it.doing.is_write() && case.flags(it).truncate;
                let is_anew = repeat.carried.is_some() || own.iter().any(truncates);
                let is_cause = waste > NOTABLE && (repeat.cause() == BY_LIBRARY || is_anew);
                let depth = if is_cause { Depth::Cause } else { Depth::Pattern };
                Cure::new(depth, move |case, saving| tell(case, saving, repeat))
                    .because(repeat.cause())
            }
        };
        let mut cure = cure.counted().with_work(repeat.map_or(Goes::WithBytes, |it| it.work()));
        let reads_too = repeats::moves_data_around(case, &own);
        for it in own.iter().filter(|it| !matches!(it.doing.kind, Kind::PeerIo | Kind::Sync)) {
            let goes = match it.doing.outer.op() {
                Op::Write | Op::Flush => true,
                Op::Read | Op::Seek => reads_too,
                // A file that is written anew is emptied each time, or takes the old one's place.
                Op::Open | Op::Close | Op::Resize | Op::Namespace => cause == Some(BY_PROGRAM),
                _ => false,
            };
            let whole = unasked.map_or(0.0, |unasked| unasked.share_of(it));
            let again =
                if goes || it.doing.is_write() { share(waste - early, 1.0 - early) } else { 0.0 };
            // A close sends the fill values and the data alike.
            let sends = it.doing.kind == Kind::WriteBack;
            cure.shorten(it, if sends { waste } else { whole + (1.0 - whole) * again });
        }
        Some(cure)
    };
    repeats::by_file(case).filter_map(cure).collect()
}

fn tell<'a>(case: &Case, saving: &Saving<'a>, repeat: Repeat) -> Story<'a> {
    let (named, own) = (saving.of_culprits(), saving.of_worst_process());
    // The surplus bytes are with the call that wrote most, which need not be the slowest.
    let writes = named.preferring(|it| it.kind.is_leaf() && it.is_write());
    let calls = writes.ranked(|it| it.doing.outer).into_iter().map(|it| it.0);
    let outer = calls.max_by_key(|&call| writes.only(|it| it.outer == call).amount().bytes);
    let worst = named.preferring(|it| Some(it.outer) == outer).worst;
    let (doing, read) =
        (&worst.doing, named.only(|it| it.kind == Kind::Request && it.is_read()).amount().bytes);
    let reads_back = read as f64 > NOTABLE * repeat.moved;
    let (is_twice, has_hooks) = (repeat.times() < TWICE, doing.is_under_library());
    let may_fill = is_twice && doing.outer.op() == Op::Write;
    // Some releases of h5py close datasets through a call that has no hook.
    let at_close = doing.outer == Call::H5Dclose
        || doing.outer.op() == Op::Close
        || !writes.heaviest(|it| it.doing.is_under_library());
    let closes_often = case.is_reopened(worst) || doing.outer == Call::H5Dclose && !is_twice;
    let at_each_close = has_hooks && at_close && closes_often;
    let seems_filled =
        has_hooks && may_fill && !reads_back && !at_each_close && repeat.inflated == 0.0;
    let (spent, during) = (time(own.nanos()), when(own.span()));
    let story = Story::new(worst, String::new())
        .and(format!("{} spent {spent} on bytes that were written again, {during}.", own.subject()))
        .and_if(read > 0, format!("For that it also read {} back.", bytes(read)))
        .and(repeat.caveat())
        .and(repeat.carried.map(|it| {
            let sign = if it.is_read_back { "after reading the one before" } else { "ever longer" };
            format!(
                "It wrote {} versions under temporary names, {sign}.",
                count(it.versions.round() as u64)
            )
        }))
        .on_writes()
        .on_file(doing.file)
        .fact(repeat.cause(), true)
        .fact("replaced", repeat.carried.is_some_and(|it| it.is_read_back))
        .fact("filled", seems_filled)
        .fact("at-close", at_each_close)
        .fact("twice", is_twice);
    let (how, amounts) = (story.ask.answer(case, "rewritten-how").words, repeat.amounts());
    let call = call_name(case, worst);
    let (library, how) = match repeat.cause() {
        BY_LIBRARY => (Some(call), format!(" more than once{how}")),
        _ => (None, format!(" more than once{how}, in {call}")),
    };
    story.of_each_file(&named, library, ["wrote the same bytes of", &how, &amounts])
}
