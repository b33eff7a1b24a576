//! The rule `text-formatting`.

use super::support::{blame, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::Kind;
use crate::text;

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

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    case.of_kind(Kind::Text).for_each(|(at, _)| cure.cut(at, Pool::Fixed, 1.0));
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let (named, worst) = (saving.of_culprits(), saving.worst()?);
    let (own, hooked) = (named.of_worst_process(), named.only(|it| it.stack.is_none()));
    let samples = Vec::from_iter(named.activities().flat_map(|it| it.samples.iter().copied()));
    let entry = case.commonest(&samples, |code| code.entry.clone().or(code.function.clone()));
    let function = entry
        .map(|it| it.0)
        .filter(|_| worst.doing.stack.is_some())
        .unwrap_or(worst.doing.call.name().into());
    let is_fortran = function.starts_with("_gfortran") || function.starts_with("for_");
    let parses = ["scan", "strto", "ato", "read", "extract", "_get", ">>"]
        .iter()
        .any(|it| function.contains(it));
    let verb = match () {
        // The runtime's transfers have one name for both directions.
        () if is_fortran && !parses && !function.contains("write") => "worked on numbers as text",
        () if parses => "parsed text",
        () => "formatted text",
    };
    let function =
        if is_fortran { format!("Fortran's formatted I/O ({function})") } else { function };
    let served = match worst.doing.stack {
        None => named.file().map(|file| (hooked.files(case), file)),
        Some(_) if verb.starts_with("worked") => [true, false]
            .into_iter()
            .find_map(|is_write| blame::files_served(case, &named, is_write)),
        Some(_) => blame::files_served(case, &named, !parses),
    };
    let (files, file) = served.unzip();
    let mut evidence = vec![blame::spent(case, saving)];
    if hooked.nanos() > named.nanos() / 10.0 {
        let (amount, files) = (hooked.amount(), hooked.files(case));
        let calls = text::plural(amount.calls, "call");
        evidence.push(format!(
            "{calls} of {} moved {} of {files}.",
            hooked.worst()?.doing.call.name(),
            text::bytes(amount.bytes)
        ));
    }
    if hooked.nanos() < named.nanos() * 0.9 {
        evidence.push(format!(
            "The time outside stream calls comes from samples of the stack, {}.{}",
            words::when(own.span()),
            if file.is_some() && worst.doing.stack.is_some() { blame::INFERRED } else { "" }
        ));
    }
    Some(Story {
        summary: format!(
            "{} {verb}{}, in {function}.",
            named.subject(case),
            files.map(|files| format!(" {} {files}", if parses { "from" } else { "for" })).unwrap_or_default(),
        ),
        evidence,
        file,
        advice: match () {
            () if is_fortran => "Use unformatted I/O: open the file with access='stream', and read or write whole arrays. The file's readers and writers must all change. A larger buffer gains little.",
            () if case.is_python(worst) => "Keep the numbers in a binary format, such as numpy.save or HDF5, if the file's readers can follow.",
            () if parses => "Make a binary copy of the input once, and read that. Make it anew whenever the input changes.",
            () => "Choose a binary output format if the program has one that keeps the precision you need, and the file's readers know it. Or write less often, if a crash may lose that much more. In the source, fwrite whole arrays. A larger buffer gains little.",
        }
        .into(),
        ..Story::default()
    })
}
