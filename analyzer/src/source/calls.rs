//! The program's own calls on a stack, and what their names say of their purpose.
//!
//! ```text
//! main  >  save_frame  >  put_value  >  fwrite > memcpy        three calls, each known by its place
//!       a.c:40         a.c:26        a.c:22                    and by what it calls
//! ```

use super::frames::Named;
use super::symbols::readable;
use super::{Sources, Work, runtimes};
use crate::model::program::Frame;
use crate::model::python::{Line, Owner};
use crate::report::SourceLine;
use crate::text;

/// Python's modules and functions that exist for I/O, by the starts of their dotted names, with the
/// kind of their own work.
#[rustfmt::skip]
const PYTHON: [(Work, &str); 2] = [
    (Work::Text, "json. csv. logging. yaml. tomllib. xml. pandas.io.parsers pandas.io.formats.csvs pandas.io.json \
        pandas.core.generic.NDFrame.to_csv pandas.core.generic.to_csv numpy.lib.npyio.loadtxt \
        numpy.lib.npyio.savetxt numpy.lib.npyio.genfromtxt numpy.lib._npyio_impl.loadtxt \
        numpy.lib._npyio_impl.savetxt numpy.lib._npyio_impl.genfromtxt"),
    (Work::Program, "pickle. gzip. bz2. lzma. zipfile. tarfile. shutil. shelve. dbm. glob. numpy.lib.npyio \
        numpy.lib._npyio_impl numpy.lib.format scipy.io. pandas.io. pyarrow.parquet pyarrow.feather \
        fastparquet. h5py. h5netcdf. netCDF4. tables. zarr. xarray.backends. torch.serialization. \
        torchvision.io. safetensors. joblib.numpy_pickle PIL.ImageFile. imageio. tifffile. rasterio. \
        astropy.io. nibabel. meshio. ase.io. fsspec."),
];
/// Modules whose verbs deceive: they run whatever work they were given, computing too.
const LAZY: [&str; 3] =
    ["xarray.core.dataset", "xarray.core.dataarray", "torch.utils.data.dataloader"];
/// What people call a function that does I/O.
#[rustfmt::skip]
const VERBS: [&str; 13] = [
    "read", "write", "load", "save", "dump", "print", "parse", "output", "export", "restore",
    "checkpoint", "serializ", "deserializ",
];
/// The program itself, to Fortran's compilers.
const MAIN: &str = "MAIN_";

/// The user's line or instruction that made a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Native(Frame),
    Python(usize),
    /// A thread's start, or installed code with no user's above it.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Callee<'a> {
    /// A function of the program, by its mangled name if it has one.
    Native(Option<&'a str>),
    /// By module and function.
    Python(&'a str, &'a str),
    /// Whatever lies beneath the program's innermost function.
    Beneath,
    Import,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProgramCall<'a> {
    place: Place,
    callee: Callee<'a>,
}

/// What speaks for a call's being there for I/O, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    None,
    /// A verb of I/O is among the words of its name, where it may be a noun, as in `align_read`.
    Word,
    /// Its name begins with such a verb, or it is a line of Python that makes file calls itself.
    Verb,
    /// It enters a library, which is there for I/O if file calls come of it. A function that does
    /// little but turn values into a file's text, or back, is as good as one.
    Library(Work),
    Import,
}

impl ProgramCall<'_> {
    /// `None` if it goes into a library, whose function the stack's code names.
    pub fn name(&self) -> Option<String> {
        match self.callee {
            Callee::Native(function) => {
                Some(function.map_or("(a function with no name)".into(), bare_name))
            }
            Callee::Python("", function) => Some(function.into()),
            // Packages offer their functions at the top.
            Callee::Python(module, function) => {
                Some(format!("{}.{function}", module.split('.').next().unwrap_or(module)))
            }
            Callee::Beneath => None,
            Callee::Import => Some("(imports)".into()),
        }
    }

    /// The same for all calls of one function. A call of what has no name is known only by its place.
    pub fn function(&self) -> Self {
        match self.callee {
            Callee::Native(None) | Callee::Beneath => *self,
            callee => Self { place: Place::Unknown, callee },
        }
    }

    /// Whether its time is the caller's own, unless it leads to file calls.
    pub fn is_beneath(&self) -> bool {
        self.callee == Callee::Beneath
    }

    pub fn sign(&self) -> Sign {
        match (self.callee, self.place) {
            (Callee::Import, _) => Sign::Import,
            (Callee::Beneath, Place::Python(_)) => Sign::Verb,
            (Callee::Beneath, _) => Sign::Library(Work::Program),
            (Callee::Native(function), _) => function.map_or(Sign::None, |it| sign(&bare_name(it))),
            (Callee::Python(module, _), _) if LAZY.contains(&module) => Sign::None,
            (Callee::Python(module, function), _) => {
                let name = format!("{module}.{function}");
                let has =
                    |row: &&(_, &str)| row.1.split_whitespace().any(|it| name.starts_with(it));
                PYTHON.iter().find(has).map_or_else(|| sign(function), |it| Sign::Library(it.0))
            }
        }
    }
}

/// Without its list of parameters.
fn bare_name(mangled: &str) -> String {
    let name = readable(mangled).replace("(anonymous namespace)::", "");
    name.split(['(', '[']).next().unwrap_or_default().to_owned()
}

/// Only the function's own name can be a verb. Its class or module is a word at most.
fn sign(name: &str) -> Sign {
    let name = name.split('<').next().unwrap_or(name);
    let is_verb = |word: &String| VERBS.iter().any(|verb| word.starts_with(verb));
    let is_clone = |it: &&str| ["part", "isra", "constprop", "cold", "lto_priv"].contains(it);
    let parts = name.split([':', '.']).take_while(|it| !is_clone(it));
    let own = words(parts.last().unwrap_or(name));
    match () {
        // As in `load_and_train`.
        () if own.iter().any(|word| word == "and") => Sign::None,
        () if own.first().is_some_and(is_verb) => Sign::Verb,
        () if words(name).iter().any(is_verb) => Sign::Word,
        () => Sign::None,
    }
}

/// Of `snake_case` and `camelCase`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for (letter, next) in name.chars().zip(name.chars().skip(1).chain([' '])) {
        // A word may follow an abbreviation, as in `TIFFReadTile`.
        let begins = letter.is_uppercase() && (last.is_lowercase() || next.is_lowercase());
        spaced.extend(begins.then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        last = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

impl Sources<'_> {
    /// Outermost first.
    pub fn calls(&self, stack: usize) -> Vec<ProgramCall<'_>> {
        if self.is_import(stack) {
            return vec![ProgramCall { place: Place::Unknown, callee: Callee::Import }];
        }
        let (mut calls, mut place) = (Vec::new(), Place::Unknown);
        let lines = &self.program.stacks[stack].python;
        for (depth, &at) in lines.iter().rev().enumerate() {
            let Line { module, function, owner, .. } = &self.program.python[at];
            if depth > 0 && *owner != Owner::Import && function != "<module>" {
                calls.push(ProgramCall { place, callee: Callee::Python(module, function) });
            }
            place = if *owner == Owner::User { Place::Python(at) } else { place };
        }
        let mut frames = self.frames(stack);
        if !lines.is_empty() {
            self.keep_inside_python(&mut frames);
        }
        frames.retain(Named::is_program);
        let is_installed = |it: &Named<'_>| {
            let path = text::decode(&self.program.modules[it.frame.module].path);
            runtimes::interpreter(&path).is_some()
        };
        let is_users_line = lines.first().is_some_and(|&at| place == Place::Python(at));
        if is_users_line && frames.iter().all(is_installed) {
            calls.push(ProgramCall { place, callee: Callee::Beneath });
            return calls;
        }
        for named in frames.iter().rev() {
            if !named.function.is_some_and(|it| it == "main" || it.starts_with(MAIN)) {
                calls.push(ProgramCall { place, callee: Callee::Native(named.function) });
            }
            place = if lines.is_empty() { Place::Native(named.frame) } else { place };
        }
        let is_native = matches!(place, Place::Native(_));
        calls.extend(is_native.then_some(ProgramCall { place, callee: Callee::Beneath }));
        calls
    }

    /// The function of an installed package that the user's innermost Python line called.
    pub fn package_call(&self, stack: usize) -> Option<String> {
        let own = self.python(stack).position(|it| it.owner == Owner::User)?;
        let is_wrapper = |it: &Line| it.module.is_empty() || it.function.ends_with("wrapper");
        let inside = Vec::from_iter(self.python(stack).take(own));
        let called = inside.into_iter().rfind(|it| !is_wrapper(it))?;
        let callee = Callee::Python(&called.module, &called.function);
        (called.owner == Owner::Installed && !self.is_import(stack))
            .then(|| ProgramCall { place: Place::Unknown, callee }.name())?
    }

    /// Whether a sample fell beneath one of our hooks.
    pub fn is_in_hook(&self, stack: usize) -> bool {
        self.frames(stack).iter().any(|it| it.does(Work::Tracer))
    }

    /// The user's line that made the call at `depth` among a stack's [`Self::calls`].
    pub fn line_of_call(&self, stack: usize, depth: usize) -> Option<SourceLine> {
        match self.calls(stack).get(depth)?.place {
            Place::Native(frame) => self.shown_lines(frame).into_iter().next(),
            Place::Python(at) => Some(super::python::shown(&self.program.python[at])),
            Place::Unknown => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_most_if_it_begins_with_the_verb() {
        for (name, wanted) in [
            ("write_frame", Sign::Verb),
            ("Foam::Time::writeObject", Sign::Verb),
            ("fields::savetxt.part.0", Sign::Verb),
            ("Trainer._save_checkpoint", Sign::Verb),
            ("align_read", Sign::Word),
            ("TIFFReadEncodedTile", Sign::Word),
            ("LAMMPS_NS::ReadData::command", Sign::Word),
            ("load_and_train", Sign::None),
            ("spread_charges", Sign::None),
            ("solve<Writer>", Sign::None),
        ] {
            assert_eq!(sign(name), wanted, "{name}");
        }
    }
}
