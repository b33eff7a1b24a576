//! Tells from a stack what kind of work a thread was doing.
//!
//! Only the frames inside the program's innermost call count:
//!
//! ```text
//! main > save > nc_put_vara > H5Dwrite > deflate > memcpy     Compression
//!               entry                    function
//! ```

use super::frames::Named;
use super::libraries::Library;
use super::symbols::readable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Work {
    #[default]
    Program,
    Compression,
    /// Formatting or parsing text, but not on behalf of an I/O library or MPI.
    Text,
    /// Other work in an I/O library.
    Library,
    Mpi,
    Tracer,
}

impl Work {
    /// The name in JSON and in tables.
    pub(crate) const fn key(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Compression => "compression",
            Self::Text => "text",
            Self::Library => "library",
            Self::Mpi => "mpi",
            Self::Tracer => "tracer",
        }
    }
}

/// The default is the code of an empty stack, of which nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Code {
    pub work: Work,
    /// For [`Work::Library`] the one that the program called; else the one that did the work.
    pub library: Option<String>,
    /// The library function that the program called. `None` if the stack does not reach that far.
    pub entry: Option<String>,
    /// The function that tells most: `deflate`, or the program's own innermost one.
    pub function: Option<String>,
}

/// What a frame's code does. Our hook of `fprintf` is the only sign of the `fprintf` beneath it.
fn is_text(frame: &Named<'_>) -> bool {
    let is_hook = |name: &str| name.contains("printf") || name.contains("scanf");
    frame.does(Work::Text) || frame.does(Work::Tracer) && frame.function.is_some_and(is_hook)
}

/// Whether a function of a compressor, or for text, is one that inflates or parses.
pub(crate) fn decodes(function: &str) -> bool {
    const PARTS: &str = "inflate decomp uncomp decod read scan strto stoa extract num_get >> from_ \
        fromstring string_to dec2flt tokenize";
    let name = function.to_lowercase().replace("thread", "");
    name.starts_with("ato") || PARTS.split(' ').any(|it| name.contains(it))
}

impl Code {
    /// Whether it would serve reads, and writes, if it is work that may as well stay in memory.
    pub(crate) fn ways(&self) -> Option<[bool; 2]> {
        // Fortran's runtime has one name for both directions, and for transfers to strings.
        if self.library.as_deref() == Some("libgfortran") {
            return Some([true; 2]);
        }
        let codes = matches!(self.work, Work::Text | Work::Compression);
        self.function.as_deref().filter(|_| codes).map(|it| [decodes(it), !decodes(it)])
    }

    pub(super) fn of(stack: &[Named<'_>]) -> Self {
        let own = stack.iter().position(Named::is_program);
        let inside = &stack[..own.unwrap_or(stack.len())];
        let Some((work, library)) = work(inside) else {
            let function = own.and_then(|own| stack[own].function).map(readable);
            return Self { function, ..Self::default() };
        };
        let mut of_libraries = inside.iter().filter(|frame| frame.library().is_some());
        let entry = of_libraries.next_back().filter(|_| own.is_some()).and_then(|it| it.function);
        let named = inside.iter().filter_map(|frame| Some((frame, frame.function?)));
        let function = match work {
            Work::Compression => {
                let mut theirs = named.filter(|(frame, _)| frame.does(work));
                theirs.clone().rfind(|(_, name)| library.has(name)).or(theirs.next_back())
            }
            Work::Text => named.clone().rfind(|(frame, _)| is_text(frame)),
            // Only the hook means something to the user.
            Work::Tracer => None,
            _ => named.clone().find(|(frame, _)| frame.does(work)),
        };
        let function = function.map(|(_, name)| name).or(entry);
        let is_hook = work == Work::Text && library.work == Work::Tracer;
        let library = Some(if is_hook { "libc" } else { library.name }.into());
        Self { work, library, entry: entry.map(readable), function: function.map(readable) }
    }
}

/// `None` if the frames are all a runtime's, whose work is the program's.
fn work(inside: &[Named<'_>]) -> Option<(Work, &'static Library)> {
    let outermost = |work| Some((work, inside.iter().rfind(|it| it.does(work))?.library()?));
    // Our deeper work runs on a stack of its own, where the frames end.
    let is_on_our_stack =
        |frame: &Named<'_>| frame.function.is_some_and(|it| it.contains("call_on_stack"));
    if inside.first()?.does(Work::Tracer) || inside.last().is_some_and(is_on_our_stack) {
        return outermost(Work::Tracer);
    }
    // Fortran's runtime is an I/O library too, but the text that it makes is the program's.
    let is_fortran = |library: &Library| library.name == "libgfortran";
    let libraries = inside.iter().filter_map(Named::library);
    let mut working = libraries.filter(|it| it.work != Work::Tracer && it.work != Work::Text);
    let innermost = working.clone().find(|library| !is_fortran(library));
    let text = inside.iter().rfind(|frame| is_text(frame)).and_then(Named::library);
    match innermost {
        Some(library) if library.work == Work::Library => outermost(Work::Library),
        // `gzprintf` formats before it compresses.
        Some(library) if library.work == Work::Mpi || text.is_none() => {
            Some((library.work, library))
        }
        _ => {
            let fortran = working.find(|library| is_fortran(library));
            let text = text.map(|library| (Work::Text, fortran.unwrap_or(library)));
            text.or(fortran.map(|library| (Work::Library, library)))
        }
    }
}
