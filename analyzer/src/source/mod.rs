//! Turns sampled stacks into functions, kinds of work and lines of the user's code.
//!
//! Functions and kinds of work come from symbol tables, and are cheap. Only lines need DWARF.

mod anonymous;
mod binary;
mod calls;
mod code;
mod flame;
mod fortran;
mod frames;
mod instructions;
mod libraries;
mod look_up;
mod ompio;
mod python;
mod runtimes;
mod symbols;
mod unsampled;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use iotrace_format::symbols::{Line, Lines};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use self::binary::Binary;
pub(crate) use self::calls::{ProgramCall, Sign};
pub(crate) use self::code::{Code, Work, decodes};
pub(crate) use self::fortran::statement;
use self::frames::Known;
pub(crate) use self::libraries::compressor;
pub(crate) use self::look_up::everything;
pub(crate) use self::ompio::Part;
use self::symbols::readable;
pub(crate) use self::unsampled::{unknown_python, why_unsampled};
use crate::model::program::{Frame, Program, Site};
use crate::report::SourceLine;
use crate::text;

/// How many callers are given with a line.
const CALLERS: usize = 4;
/// Of many stacks, the heaviest are enough to find the heaviest line.
const MOST_RESOLVED: usize = 2000;

/// Opens binaries only for what is asked, and only if the trace lacks it. Threads may share it.
pub struct Sources<'a> {
    program: &'a Program,
    modules: OnceLock<Vec<Known>>,
    codes: Vec<OnceLock<Box<Code>>>,
    binaries: Mutex<BTreeMap<usize, Result<Binary, String>>>,
    /// The number that stands for each source file, if their names are withheld.
    aliases: Mutex<BTreeMap<String, usize>>,
    lines: Mutex<FxHashMap<Frame, Vec<SourceLine>>>,
}

/// Each stack once, with the sum of its weights; the heaviest first.
fn summed(stacks: &[(usize, f64)]) -> Vec<(usize, f64)> {
    let mut sums = BTreeMap::<usize, f64>::new();
    stacks.iter().for_each(|&(stack, weight)| *sums.entry(stack).or_default() += weight);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    sums
}

/// The first of the items with most weight, where those with one key count together.
fn heaviest<T, K: Ord>(items: &[(T, f64)], key: impl Fn(&T) -> Option<K>) -> Option<&T> {
    let mut sums = BTreeMap::<K, (usize, f64)>::new();
    for (at, (item, weight)) in items.iter().enumerate() {
        if let Some(key) = key(item) {
            sums.entry(key).or_insert((at, 0.0)).1 += weight;
        }
    }
    let (at, _) = sums.into_values().max_by(|(a, x), (b, y)| x.total_cmp(y).then(b.cmp(a)))?;
    Some(&items[at].0)
}

/// What makes two places the same: their line or, failing that, their function.
fn place(at: &SourceLine) -> (Option<String>, Option<u32>, Option<String>, Option<u64>) {
    let is_bare = at.line.is_none() && at.function.is_none();
    let address = is_bare.then_some(at.offset);
    (at.file.clone(), at.line, at.function.clone(), address)
}

impl<'a> Sources<'a> {
    pub fn new(program: &'a Program) -> Self {
        let codes = program.stacks.iter().map(|_| OnceLock::new()).collect();
        let (modules, binaries, aliases, lines) = Default::default();
        Self { program, modules, codes, binaries, aliases, lines }
    }

    /// The kind of work on a stack, which is a place in [`Program::stacks`].
    pub(crate) fn cached_code(&self, stack: usize) -> &Code {
        self.codes[stack].get_or_init(|| {
            let frames = self.frames(stack);
            let mut code = Code::of(&frames);
            if code.work == Work::Program {
                code.function = self.python_function(stack, &frames).or(code.function);
            }
            Box::new(code)
        })
    }

    /// Whether a stack passes through a function or a library whose name, as the linker has it, is
    /// `wanted`.
    pub(crate) fn passes(&self, stack: usize, wanted: impl Fn(&str) -> bool) -> bool {
        self.program.stacks[stack].native.iter().any(|&it| {
            let module = text::decode(&self.program.modules[it.module].path);
            self.function(it).is_some_and(&wanted) || wanted(text::base_name(&module))
        })
    }

    /// Whether a stack ends in a runtime's own code, which mostly waits for other threads.
    pub(crate) fn is_spinning(&self, stack: usize) -> bool {
        let innermost = self.program.stacks[stack].native.first();
        innermost.is_some_and(|it| runtimes::spins(&self.program.modules[it.module].path))
    }

    /// Whether the program called the C++ runtime, which has the streams and strings.
    pub(crate) fn is_in_cxx_runtime(&self, stack: usize) -> bool {
        let frames = self.frames(stack);
        let mut inside = frames.iter().take_while(|it| !it.is_program());
        inside.any(|it| runtimes::is_cxx(&self.program.modules[it.frame.module].path))
    }

    pub(crate) fn part_of_ompio(&self, stack: usize) -> Option<Part> {
        Part::of(&self.frames(stack))
    }

    /// The line from which most time of `sites` came.
    pub fn busiest<'s>(&self, sites: impl IntoIterator<Item = &'s Site>) -> Option<SourceLine> {
        let stacks = Vec::from_iter(sites.into_iter().map(|it| (it.stack, it.nanos as f64)));
        self.hottest(&stacks).into_iter().next()
    }

    /// The program's own line with most weight, then its callers; empty if no stack has one.
    pub(crate) fn hottest(&self, stacks: &[(usize, f64)]) -> Vec<SourceLine> {
        let heavy = summed(stacks).into_iter().take(MOST_RESOLVED);
        let mut chains = Vec::from_iter(heavy.map(|(stack, weight)| (self.chain(stack), weight)));
        let mut hottest = Vec::new();
        // A loop's weight is spread over its lines, so the function is chosen before the line.
        let function = |chain: &Vec<SourceLine>| chain.first().map(|it| it.function.clone());
        let chosen = heaviest(&chains, function).and_then(function);
        chains.retain(|(chain, _)| function(chain) == chosen);
        for depth in 0..=CALLERS {
            let key = |chain: &Vec<SourceLine>| chain.get(depth).map(place);
            let Some(line) = heaviest(&chains, key).map(|chain| chain[depth].clone()) else {
                break;
            };
            chains.retain(|(chain, _)| key(chain) == Some(place(&line)));
            hottest.push(line);
        }
        hottest
    }

    /// The user's lines on a stack, innermost first.
    fn chain(&self, stack: usize) -> Vec<SourceLine> {
        let mut chain = self.python_chain(stack);
        if let Some(line) = self.python_without_user(stack) {
            return if chain.is_empty() { vec![line] } else { chain };
        }
        for named in self.frames(stack).iter().filter(|named| named.library().is_none()) {
            let mut lines = self.lines.lock();
            chain.extend_from_slice(
                lines.entry(named.frame).or_insert_with(|| self.shown_lines(named.frame)),
            );
            // An interpreter's frames all say the same.
            let path = text::decode(&self.program.modules[named.frame.module].path);
            if chain.len() > CALLERS || !chain.is_empty() && runtimes::interpreter(&path).is_some()
            {
                break;
            }
        }
        chain
    }

    /// Fails with a clause that says why there is no line.
    fn lines_at(&self, frame: Frame) -> Result<Lines, String> {
        if let Some(stored) = self.modules()[frame.module].symbols.lines.get(&frame.address) {
            return Ok(stored.clone());
        }
        let (mut binaries, module) = (self.binaries.lock(), &self.program.modules[frame.module]);
        let binary = binaries.entry(frame.module).or_insert_with(|| Binary::open(module));
        binary.as_ref().map(|binary| binary.lines(frame.address)).map_err(String::clone)
    }

    /// The user's lines at a frame: several if functions were inlined, innermost first, and none if
    /// it is in a runtime.
    fn resolve(&self, frame: Frame) -> Vec<SourceLine> {
        let module = &self.program.modules[frame.module];
        let path = text::decode(&module.path);
        if runtimes::is_library(&path) {
            return Vec::new();
        }
        let bare = SourceLine { module: path, offset: frame.address, ..SourceLine::default() };
        if let Some(language) = runtimes::interpreter(&bare.module) {
            let why = format!("the call came from {language}, whose lines could not be read");
            let module = text::base_name(&bare.module).to_owned();
            return vec![SourceLine { module, unresolved_because: Some(why), ..bare }];
        }
        let symbol = self.function(frame);
        let why = match self.lines_at(frame) {
            Ok(Lines { inlined, .. }) if !inlined.is_empty() => {
                let is_own =
                    |it: &Line| !runtimes::is_function(it.function.as_deref(), Some(&it.file));
                let shown = |Line { function, file, line }| {
                    let (function, file) =
                        (function.as_deref().map(readable), Some(file.to_string()));
                    SourceLine { function, file, line: Some(line), ..bare.clone() }
                };
                return inlined.into_iter().filter(is_own).map(shown).collect();
            }
            Ok(Lines { is_stripped: true, .. }) => "the binary is stripped".into(),
            Ok(_) => "it was compiled without -g".into(),
            Err(why) => why,
        };
        let demangled = symbol.map(symbols::demangled);
        if runtimes::is_function(demangled.as_deref(), None) {
            return Vec::new();
        }
        vec![SourceLine { function: symbol.map(readable), unresolved_because: Some(why), ..bare }]
    }
}
