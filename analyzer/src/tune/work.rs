//! How much a run did and how its processes ended, by its trace: an exit status can hide both.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use iotrace_format::hint;

use super::files::Changes;
use super::usage::Usages;
use crate::model::{Call, Ending, Layer, Op, Process, Run};
use crate::report::Pairs;
use crate::text;

/// Logs and the like differ from run to run by this many bytes, or by one part in [`ROUGHLY`].
pub const LOG_SLACK: u64 = 4096;
pub const ROUGHLY: u64 = 10;

/// How the processes of a run ended.
#[derive(Default)]
pub struct Endings {
    /// What went wrong with the ranks of an MPI program.
    pub fault: Option<String>,
    /// How long the longest MPI program ran, which may be past the command's end.
    pub longest: Duration,
    ranks: u64,
    /// How many processes ended badly, by their program and way in words.
    bad: BTreeMap<String, usize>,
}

impl Endings {
    pub fn add(&mut self, run: &Run) {
        let ranks = |has: fn(&Process) -> bool| {
            let found = run.processes.iter().filter(|it| has(it)).filter_map(|it| it.rank);
            Vec::from_iter(found.map(|rank| rank.0))
        };
        let faults = [
            (ranks(|it| it.ending == Ending::Aborted), "called MPI_Abort"),
            (ranks(|it| !it.ending.is_normal()), "crashed or did not end"),
            (run.missing_ranks().iter().map(|rank| rank.0).collect(), "left no trace"),
        ];
        if let Some((ranks, what)) = faults.iter().find(|(ranks, _)| !ranks.is_empty()) {
            self.fault.get_or_insert(format!("{} {what}", text::ranks(ranks)));
        }
        self.ranks += u64::from(run.world_size);
        for process in &run.processes {
            if process.rank.is_some() {
                self.longest = self.longest.max(Duration::from_nanos(process.known_until));
            }
            let way = match process.exit_status {
                _ if !process.ending.is_normal() || process.is_dismissed => "crashed or was killed",
                0 => continue,
                _ => "exited with an error",
            };
            let program = process.executable.to_string();
            *self.bad.entry(format!("{} {way}", text::base_name(&program))).or_default() += 1;
        }
    }
}

/// Something that a setting must leave as it is.
#[derive(Clone, Copy, Default)]
struct Amount {
    what: &'static str,
    count: u64,
    /// How far it may fall short by chance.
    slack: u64,
    /// A second run of the unchanged job that has much less of it has skipped work.
    is_essential: bool,
    /// A cache of the program's own may spare some of it.
    has_repeats: bool,
}

#[derive(Default)]
pub struct Work {
    amounts: Vec<Amount>,
    bad_endings: BTreeMap<String, usize>,
    failures: BTreeMap<Call, u64>,
}

impl Work {
    /// `ours` is the folder of our own logs.
    pub fn of(endings: &Endings, usages: &Usages, changes: &Changes, ours: &Path) -> Self {
        let files = |has_library: bool| {
            let own = usages.files.iter().filter(|it| !it.0.starts_with(ours)).map(|it| it.1);
            own.filter(move |it| it.library().is_some() == has_library)
        };
        let bytes = |has_library, way: usize| files(has_library).map(|it| it.asked()[way]).sum();
        let reached = |is_write| files(false).map(|it| it.reached(is_write)).sum();
        let calls = |is: fn(Call) -> bool| -> u64 {
            usages.calls.iter().filter(|(call, _)| is(**call)).map(|(_, count)| count).sum()
        };
        let exact = |what, count| Amount { what, count, is_essential: true, ..Amount::default() };
        let rough = |what, count: u64, least: u64| {
            let slack = least.max(count / ROUGHLY);
            Amount { what, count, slack, ..Amount::default() }
        };
        let with_repeats = |amount| Amount { has_repeats: true, ..amount };
        let outputs = changes.values().filter(|it| it.usage.is_some() && it.after.is_some());
        let amounts = vec![
            exact("ranks", endings.ranks),
            exact("calls of MPI_Finalize", calls(|it| it == Call::MpiFinalize)),
            exact("bytes written through MPI-IO, HDF5 or PnetCDF", bytes(true, 1)),
            exact("bytes read through MPI-IO, HDF5 or PnetCDF", bytes(true, 0)),
            Amount { is_essential: false, ..exact("files written", outputs.count() as u64) },
            with_repeats(rough("bytes written to other files", bytes(false, 1), LOG_SLACK)),
            with_repeats(rough("bytes read from other files", bytes(false, 0), LOG_SLACK)),
            rough("different bytes written to other files", reached(true), LOG_SLACK),
            rough("different bytes read from other files", reached(false), LOG_SLACK),
            rough("collectives", calls(|it| it.layer() == Layer::Mpi && it.is_collective()), 0),
        ];
        // Looking for a file, a lock or an attribute in vain is everyday work.
        let matters = |call: Call| match call.op() {
            Op::Read | Op::Write | Op::Sync | Op::Flush | Op::Close => true,
            Op::Open | Op::Resize | Op::View => {
                !matches!(call.layer(), Layer::Posix | Layer::Stdio)
            }
            _ => false,
        };
        let mut failures = usages.failures.clone();
        failures.retain(|&call, count| *count > 0 && matters(call));
        Self { amounts, bad_endings: endings.bad.clone(), failures }
    }

    /// What went worse than in any of the `unchanged` runs.
    pub fn failure(&self, unchanged: &[&Self]) -> Option<String> {
        let is_new = |(what, count): &(&String, &usize)| {
            unchanged.iter().all(|it| it.bad_endings.get(*what) < Some(count))
        };
        if let Some((what, _)) = self.bad_endings.iter().find(is_new) {
            return Some(what.clone());
        }
        let (call, count) = self.failures.iter().find(|(call, count)| {
            unchanged.iter().all(|it| it.failures.get(call).is_none_or(|usual| usual < count))
        })?;
        Some(format!("{} of {} failed", text::plural(*count, "call"), call.name()))
    }

    /// Where it did less than the `unchanged` runs, by more than they differ from each other.
    pub fn shortfall(&self, unchanged: &[&Self], settings: &Pairs) -> Option<String> {
        let is_the_programs = |key| hint::is_variable(key) && !hint::is_library_variable(key);
        let may_cache = settings.iter().any(|(key, _)| is_the_programs(key));
        let mut due = self.amounts.iter().enumerate().filter(|it| !(may_cache && it.1.has_repeats));
        due.find_map(|(at, own)| {
            let usual = || unchanged.iter().map(|it| it.amounts[at]);
            let (least, most) =
                (usual().min_by_key(|it| it.count)?, usual().map(|it| it.count).max()?);
            (own.count + least.slack + (most - least.count) < least.count)
                .then(|| own.beside(least))
        })
    }

    /// Where a later run of the unchanged job did under half of what the `first` did.
    pub fn skipped(&self, first: &Self) -> Option<String> {
        let mut pairs = self.amounts.iter().zip(&first.amounts);
        let (own, first) =
            pairs.find(|(own, first)| own.is_essential && 2 * own.count < first.count)?;
        Some(own.beside(*first))
    }
}

impl Amount {
    fn beside(self, usual: Self) -> String {
        let (count, usual) = (text::count(self.count), text::count(usual.count));
        format!("it did less work ({}: {count}, not {usual})", self.what)
    }
}
