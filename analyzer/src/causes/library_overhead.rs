//! The rule `library-overhead`.

use super::prelude::*;
use crate::advice::call_name;
use crate::source::statement;
use crate::tables::calls::layer_of;
use crate::timeline::SMALL_CALL;

rule! {
    /// An I/O library is busy with work of its own, and not with the file system.
    ///
    /// Typical causes are selections built from many blocks, type conversion, very many objects or
    /// calls, and a stream that is read a character at a time. The finding names the function.
    ///
    /// **Fires when** the time in HDF5, PnetCDF or independent MPI-IO calls, less the calls beneath
    /// them, is more than copying their bytes explains; when samples fall in a library that has no
    /// hooks, such as netCDF or ADIOS2; or when a stream gets very many tiny calls.
    ///
    /// **The cure** removes that time, but for the copying, and a wrapper's work around small calls.
    ///
    /// **To fix it**, give the library fewer and simpler calls.
    "library-overhead"
}

/// So many other functions are mentioned, from this share of the loss.
const OTHERS: (usize, f64) = (2, 0.1);

fn cures(case: &Case) -> Vec<Cure> {
    let is_own = |it: &&Activity| !it.doing.call.is_pseudo() || it.doing.stack.is_some();
    let mut cure = Cure::new(Depth::Pattern, tell)
        .removing(Pool::Odd, case.of_kind(Kind::Library).filter(is_own))
        .removing(Pool::Fixed, case.of_kind(Kind::Buffered));
    for it in case.of_kind(Kind::Operation) {
        let used = it.doing.operation.map(|number| case.timeline.use_by(number, it.process));
        cure.shorten(it, share(used.unwrap_or_default().volume.wrapping, it.nanos));
    }
    vec![cure]
}

fn tell<'a>(case: &Case, saving: &Saving<'a>) -> Story<'a> {
    let function = |it: &Activity| match it.doing.stack {
        Some(_) => {
            let call = case.program_call(it);
            statement(&call).map_or_else(|| call.clone(), Into::into)
        }
        None => it.doing.outer.name().to_owned(),
    };
    // Where work goes with small calls, only those tell of the cause.
    let is_wrapped =
        saving.only(|it| it.kind == Kind::Operation).nanos() > OTHERS.1 * saving.nanos();
    let inside =
        saving.preferring(|it| it.stack.is_none() || !is_wrapped && it.kind != Kind::Operation);
    let (named, own) = (inside.of_culprits(), inside.of_worst_process());
    let (functions, like) = (own.ranked(function), own.like_most(function));
    let (worst, name) = (like.worst, function(like.worst));
    let library = match worst.doing.stack {
        Some(stack) => case.sources.cached_code(stack as usize).library.as_deref(),
        None => layer_of(worst.doing.call).map(|layer| layer.title()),
    };
    let amount = like.only(|it| it.call == worst.doing.call).amount();
    let calls = match amount.calls {
        0 => format!(", by samples of the stack, {}", when(worst.span)),
        calls if amount.bytes == 0 => format!(" in {}", plural(calls, "call")),
        calls => {
            format!(" in {}, with {} on average", plural(calls, "call"), bytes(amount.mean_size()))
        }
    };
    let hottest = case.commonest(&like.samples(), |code| code.function.clone());
    let hottest = hottest.filter(|it| {
        it.0 != case.program_call(worst) && it.0 != name && statement(&it.0).is_none()
    });
    let library = library
        .map_or("an I/O library", |it| if it == "libgfortran" { "Fortran's runtime" } else { it });
    let (called, on) = (call_name(case, worst), named.on_files());
    let (who, mainly) = (named.subject(), if functions.len() > 1 { "above all " } else { "" });
    let moved = |call| {
        case.activities()
            .filter(|it| it.doing.call == call)
            .map(|it| it.amount.bytes as f64)
            .sum::<f64>()
    };
    let story = Story::new(
        worst,
        format!("{who} lost time inside {library} itself, {mainly}in {called}{on}."),
    )
    .and(saving.spent())
    .and(format!("{name} took {}{calls}.", time(like.nanos())))
    .and(
        hottest.map(|(inner, share)| format!("{} of its samples were in {inner}.", percent(share))),
    )
    .fact("small-calls", amount.mean_size() < SMALL_CALL)
    .fact("reads", moved(Call::H5Dread) > moved(Call::H5Dwrite));
    let others =
        functions.iter().skip(1).take(OTHERS.0).filter(|it| it.1 >= OTHERS.1 * own.nanos());
    others.fold(story, |story, (name, nanos)| {
        story.and(format!("{name} took another {}.", time(*nanos)))
    })
}
