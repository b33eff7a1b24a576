//! The rule `text-formatting`.

use super::prelude::*;
use super::support::sampled;

rule! {
    /// Numbers are printed as text, or parsed from it.
    ///
    /// Turning one number into digits takes as long as writing a hundred of them in binary. The
    /// time passes in `printf`, `scanf`, C++ streams or Fortran's runtime, so a larger buffer or a
    /// faster disk gains little.
    ///
    /// **Fires when** time passes in `fprintf` or `fscanf`, or samples fall in such code.
    ///
    /// **The cure** removes that time, but for what copying the bytes takes.
    ///
    /// **To fix it**, use a binary format, or write less often.
    "text-formatting"
}

/// The starts of the names in Fortran's runtimes, whose transfers have one name for both directions.
const FORTRAN: [&str; 2] = ["_gfortran", "for_"];
/// Calls and samples are each mentioned from this share of the loss.
const WORTH_SAYING: f64 = 0.1;

fn cures(case: &Case) -> Vec<Cure> {
    vec![Cure::new(Depth::Pattern, tell).removing(Pool::Fixed, case.of_kind(Kind::Text))]
}

fn tell<'a>(case: &Case, saving: &Saving<'a>) -> Story<'a> {
    let (named, worst, is_sampled) =
        (saving.of_culprits(), saving.worst, saving.worst.doing.stack.is_some());
    let (hooked, unhooked) =
        (named.only(|it| it.stack.is_none()), named.only(|it| it.stack.is_some()));
    let entry =
        case.commonest(&named.samples(), |code| code.entry.clone().or(code.function.clone()));
    let call =
        entry.map(|it| it.0).filter(|_| is_sampled).unwrap_or(worst.doing.call.name().into());
    let (operation, is_fortran) =
        (case.operation(worst), FORTRAN.iter().any(|it| call.starts_with(it)));
    let by_name = match () {
        () if crate::source::decodes(&call) => Some(false),
        () if is_fortran && !call.contains("write") => None,
        () => Some(true),
    };
    let is_write = operation.filter(|_| is_sampled).and_then(|it| it.is_write()).or(by_name);
    let parses = is_write == Some(false);
    let verb = match is_write {
        Some(true) => "formatted text",
        Some(false) => "parsed text",
        None => "worked on numbers as text",
    };
    let ways = [true, false].into_iter().filter(|&way| is_write.is_none_or(|it| it == way));
    let found = ways.map(|way| sampled::files(case, &named, way)).find(|it| it.1.is_some());
    let (files, file, inferred) = found.unwrap_or_default();
    let files = files
        .map(|it| format!(" {} {it}", if parses { "from" } else { "for" }))
        .unwrap_or_default();
    let function = match operation {
        Some(operation) if case.is_python(worst) => &operation.name,
        _ if is_fortran => "Fortran's formatted I/O",
        _ => &call,
    };
    let (calls, moved) = (plural(hooked.amount().calls, "call"), bytes(hooked.amount().bytes));
    let matters = |part: &Saving| part.nanos() > WORTH_SAYING * named.nanos();
    Story::new(worst, format!("{} {verb}{files}, in {function}.", named.subject()))
        .and(saving.spent())
        .and_if(
            matters(&hooked),
            format!(
                "{calls} of {} moved {moved} of {}.",
                hooked.worst.doing.call.name(),
                hooked.files()
            ),
        )
        .and_if(
            matters(&unhooked),
            format!(
                "The time outside stream calls comes from samples of the stack, {}.{inferred}",
                when(unhooked.span())
            ),
        )
        .fact("parses", parses)
        .value("call", call)
        .on_file(file)
}
