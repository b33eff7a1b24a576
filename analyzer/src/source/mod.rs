//! Turns sampled stacks into lines of the user's code, from the binaries as they are now.

mod binary;
mod runtimes;

use std::collections::BTreeMap;

use parking_lot::Mutex;

use self::binary::Binary;
use crate::model::program::{Frame, Program, Site};
use crate::report::SourceLine;
use crate::text;

/// Opens each binary at most once, and only when a line in it is asked for.
pub struct Sources<'a> {
    program: &'a Program,
    binaries: Mutex<BTreeMap<usize, Result<Binary, String>>>,
}

impl<'a> Sources<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, binaries: Mutex::default() }
    }

    /// The line from which most samples of `sites` came.
    pub fn busiest<'s>(&self, sites: impl IntoIterator<Item = &'s Site>) -> Option<SourceLine> {
        let mut stacks: BTreeMap<usize, u64> = BTreeMap::new();
        for site in sites {
            let sum = stacks.entry(site.stack).or_default();
            *sum = sum.saturating_add(site.samples);
        }
        let (stack, _) = stacks.into_iter().rev().max_by_key(|&(_, samples)| samples)?;
        self.line(&self.program.stacks[stack])
    }

    /// The innermost frame that is the user's. `None` if the stack holds only libraries.
    fn line(&self, stack: &[Frame]) -> Option<SourceLine> {
        let mut binaries = self.binaries.lock();
        stack.iter().find_map(|frame| {
            let module = &self.program.modules[frame.module];
            let path = text::decode(&module.path);
            if runtimes::is_library(&path) {
                return None;
            }
            let bare = SourceLine { module: path, offset: frame.address, ..SourceLine::default() };
            if let Some(language) = runtimes::interpreter(&bare.module) {
                let why = format!("the call came from {language}, whose lines are not recorded");
                let module = text::base_name(&bare.module).to_owned();
                return Some(SourceLine { module, unresolved_because: Some(why), ..bare });
            }
            match binaries.entry(frame.module).or_insert_with(|| Binary::open(module)) {
                Ok(binary) => binary.resolve(bare),
                Err(why) => Some(SourceLine { unresolved_because: Some(why.clone()), ..bare }),
            }
        })
    }
}
