//! Tells Python's search for modules from a program's own look-ups.

use std::collections::BTreeSet;

use super::case::Case;
use crate::analysis::timeline::{Activity, Family, Kind};
use crate::model::{Call, Event, Op, ProcessId, Scope};

const MODULES: [&str; 4] = [".py", ".pyc", ".so", "__pycache__"];
/// So many pauses between look-ups are enough to tell the usual one.
const PAUSES: usize = 100_000;

pub struct Imports {
    /// The folders that were listed. Python lists each of `sys.path` once, and then asks at each
    /// import whether it has changed.
    listed: BTreeSet<Family>,
}

impl Imports {
    /// `None` if the run imported nothing from a traced file.
    pub fn of(case: &Case) -> Option<Self> {
        let is_module = |path: &[u8]| path.ends_with(b".pyc") || path.ends_with(b".py");
        case.run.files.iter().find(|file| is_module(file.path.as_bytes()))?;
        let listings = case.activities().filter(|(_, it)| it.doing.call == Call::ListDirectory);
        Some(Self { listed: listings.map(|(_, it)| case.family_of(it)).collect() })
    }

    /// Whether it asks one folder after another for a module.
    pub fn searches(&self, case: &Case, it: &Activity) -> bool {
        (it.doing.kind, it.doing.call) == (Kind::Metadata, Call::Stat)
            && it.amount.calls > 2 * u64::from(it.files)
            && self.listed.contains(&case.family_of(it))
            && case.is_python(it)
    }

    pub fn has(&self, case: &Case, it: &Activity) -> bool {
        let path = it.doing.file.map(|file| case.path(file)).unwrap_or_default();
        self.searches(case, it)
            || case.is_python(it) && MODULES.iter().any(|ending| path.ends_with(ending))
    }

    /// The nanoseconds that the interpreter works on each folder: the usual pause between the
    /// look-up of one and that of the next, in which nothing else runs.
    pub fn work_on_each(&self, case: &Case, process: ProcessId) -> f64 {
        let (mut pauses, mut last) = (Vec::new(), None::<Event>);
        case.run.stream_unfiltered(process, &mut |event: &Event, _: &[Scope]| {
            let family = event.file.map(|file| case.timeline().families[file.index()]);
            let is_search = event.call.op() == Op::Stat
                && family.is_some_and(|family| self.listed.contains(&family));
            let before = std::mem::replace(&mut last, is_search.then_some(*event));
            let before = before.filter(|it| it.thread == event.thread && it.file != event.file);
            if let Some(before) = before.filter(|_| is_search && pauses.len() < PAUSES) {
                pauses.push(event.start.saturating_sub(before.end));
            }
        });
        pauses.sort_unstable();
        pauses.get(pauses.len() / 2).map_or(0.0, |&pause| pause as f64)
    }
}
