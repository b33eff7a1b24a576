//! Python's frames on a stack: the user's lines among them, and their place among the native ones.
//!
//! ```text
//! <module> (train.py:40) > save (train.py:17) > h5py._hl.dataset.Dataset.__setitem__ > H5Dwrite
//!          the user's, with the line of a finding                installed             native
//! ```

use super::frames::Named;
use super::{CALLERS, Sources, runtimes};
use crate::model::python::{Line, Owner};
use crate::report::SourceLine;
use crate::text;

/// The start of the names of the interpreter's functions that run a Python frame.
pub(super) const EVALUATION: &str = "_PyEval_EvalFrame";
/// The `module` of a line of Python, which is in no binary.
const MODULE: &str = "Python";

pub(super) fn shown(it: &Line) -> SourceLine {
    SourceLine {
        function: Some(it.function.clone()),
        file: Some(it.file.clone()),
        line: Some(it.line),
        module: MODULE.into(),
        ..SourceLine::default()
    }
}

impl<'a> Sources<'a> {
    /// The Python frames of a stack, innermost first. An import stands as one frame.
    pub fn python(
        &self,
        stack: usize,
    ) -> impl DoubleEndedIterator<Item = &'a Line> + Clone + use<'a> {
        let program = self.program;
        program.stacks[stack].python.iter().map(|&line| &program.python[line])
    }

    /// Whether a stack is in an import. What a module of the user's does as it is imported is not.
    pub fn is_import(&self, stack: usize) -> bool {
        self.python(stack).next().is_some_and(|line| line.owner == Owner::Import)
    }

    /// The user's Python lines, innermost first.
    pub(super) fn python_chain(&self, stack: usize) -> Vec<SourceLine> {
        let own = self.python(stack).filter(|it| it.owner == Owner::User);
        own.take(CALLERS + 1).map(shown).collect()
    }

    /// For a stack that has Python frames and no line of the user's, as in a package's own threads.
    pub(super) fn python_without_user(&self, stack: usize) -> Option<SourceLine> {
        let why = "only installed Python code was on this thread's stack";
        self.python(stack).next().map(|innermost| SourceLine {
            function: Some(innermost.name()),
            module: MODULE.into(),
            unresolved_because: Some(why.into()),
            ..SourceLine::default()
        })
    }

    /// The Python frames as a flame graph names them, outermost first.
    pub(super) fn python_path(&self, stack: usize) -> Vec<String> {
        let name = |it: &Line| match it.owner {
            Owner::User => format!("{} ({}:{})", it.function, text::base_name(&it.file), it.line),
            Owner::Installed => it.name(),
            Owner::Import => "(import)".into(),
        };
        self.python(stack).rev().map(name).collect()
    }

    /// Leaves out the native frames for which a stack's Python frames stand: all from the
    /// interpreter's innermost call outwards.
    pub(super) fn keep_inside_python(&self, frames: &mut Vec<Named<'_>>) {
        let evaluates = |it: &Named<'_>| it.function.is_some_and(|it| it.starts_with(EVALUATION));
        frames.truncate(frames.iter().position(evaluates).unwrap_or(frames.len()));
        // In a stripped interpreter, parts of that function have no name.
        let inside = frames.iter().rposition(|it| self.is_interpreter(it));
        frames.truncate(inside.map_or(frames.len(), |it| it + 1));
        while frames.pop_if(|it| self.is_interpreter(it)).is_some() {}
    }

    /// The Python function to name for time in the interpreter, or in an extension with no names.
    pub(super) fn python_function(&self, stack: usize, frames: &[Named<'_>]) -> Option<String> {
        let innermost = self.python(stack).next().filter(|_| !frames.is_empty())?;
        let own = frames.iter().find(|it| it.is_program());
        let name = || match innermost.owner {
            Owner::Import => "(import)".into(),
            _ => innermost.name(),
        };
        own.is_none_or(|it| it.function.is_none() || self.is_interpreter(it)).then(name)
    }

    fn is_interpreter(&self, frame: &Named<'_>) -> bool {
        let path = text::decode(&self.program.modules[frame.frame.module].path);
        frame.library().is_none() && runtimes::is_python(&path)
    }
}
