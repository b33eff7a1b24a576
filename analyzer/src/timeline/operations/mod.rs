//! Finds the *operations*: the program's own calls whose purpose is I/O.
//!
//! On a stack the outermost such call counts, and all time beneath it is I/O.

mod blur;
mod evidence;
mod sites;
mod volume;
mod workers;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::sites::{Like, Sited, likes};
pub use self::volume::{SMALL_CALL, Use, Volume};
use super::activity::{Activities, Activity, Doing};
use super::family::Family;
use super::setting::Setting;
use super::track::Track;
use crate::model::ProcessId;
use crate::model::program::Site;
use crate::model::python::Stay;
use crate::report::SourceLine;
use crate::source::{ProgramCall, Sign, Sources, Work, statement};

/// An operation goes one way if it moves this share of its bytes so.
const ONE_WAY: f64 = 0.9;

pub struct Operation {
    pub name: String,
    /// The stack with most of its time, and its depth among that one's calls.
    call: (usize, usize),
    pub sign: Sign,
    /// It is one call of installed code, and not a function of the user's.
    is_installed: bool,
    /// In all processes.
    volume: Volume,
}

impl Operation {
    /// The user's line that called it.
    pub fn line(&self, sources: &Sources) -> Option<SourceLine> {
        sources.line_of_call(self.call.0, self.call.1)
    }

    /// The stack with most of its time.
    pub fn stack(&self) -> usize {
        self.call.0
    }

    /// Whether its data goes to datasets. Any text that it makes, such as a message, is not theirs.
    pub fn is_binary(&self) -> bool {
        self.is_installed && self.volume.wrapping > 0.0
    }

    /// `None` if it goes both ways, or neither.
    pub fn is_write(&self) -> Option<bool> {
        let is_most =
            |way: &bool| self.volume.bytes[usize::from(*way)] > ONE_WAY * self.volume.moved();
        [false, true].into_iter().find(is_most)
    }
}

#[derive(Default)]
pub struct Operations {
    pub all: Vec<Operation>,
    by_stack: Vec<Option<u32>>,
    /// For each kind of outermost call on a family of files, the share that each operation made.
    shares: FxHashMap<Like, Vec<(u32, f64)>>,
    main_stays: FxHashMap<ProcessId, Vec<Stay>>,
}

/// By stack, the weight of the samples outside calls.
fn sampled(tracks: &[Track], stacks: usize) -> Vec<f64> {
    let mut weights = vec![0.0; stacks];
    let threads = tracks.iter().flat_map(|track| track.threads.iter().chain([track]));
    for (sample, _) in threads.flat_map(|it| &it.samples).filter(|it| it.1 == Activities::COMPUTING)
    {
        weights[sample.stack] += sample.weight as f64;
    }
    weights
}

impl Operations {
    pub fn find(setting: &Setting, tracks: &[Track], sources: &Sources) -> Self {
        let (run, mut found) = (setting.run, Self::default());
        if run.program.sites.is_empty() {
            return found;
        }
        let (sites, stacks) = (sites::share_out(setting, tracks), 0..run.program.stacks.len());
        let calls = Vec::from_par_iter(stacks.into_par_iter().map(|it| sources.calls(it)));
        let sampled = sampled(tracks, calls.len());
        let signs = evidence::judge(&calls, &sites, &sampled, sources);
        let outermost = |calls: &Vec<ProgramCall>| {
            calls.iter().position(|it| signs.contains_key(&it.function()))
        };
        let depths = Vec::from_iter(calls.iter().map(outermost));
        let call = |stack: usize| Some(calls[stack][depths[stack]?]);

        // Few calls have their stack noted. Those of which none has count with the function's others.
        let mut numbers = FxHashMap::default();
        let on_files = sites.iter().filter(|it| it.site.file.is_some());
        for (stack, call) in on_files.filter_map(|it| Some((it.site.stack, call(it.site.stack)?))) {
            let number = *numbers.entry(call).or_insert_with(|| {
                let (name, sign) = (call.name().unwrap_or_default(), signs[&call.function()]);
                let volume = Volume::default();
                let is_installed = call.is_beneath() || sign == Sign::Library(Work::Program);
                found.all.push(Operation { name, call: (stack, 0), sign, is_installed, volume });
                found.all.len() as u32 - 1
            });
            numbers.entry(call.function()).or_insert(number);
        }
        let number =
            |call: ProgramCall| numbers.get(&call).or(numbers.get(&call.function())).copied();
        found.by_stack = (0..calls.len()).map(|stack| number(call(stack)?)).collect();

        found.choose_stacks(&depths, sampled, &run.program.sites);
        found.main_stays = workers::main_stays(run, tracks);
        found.join_workers(tracks, sources);
        found.add_sites(&sites, sources);
        found
    }

    /// `depths` and the `weights` of the samples are by stack.
    fn choose_stacks(&mut self, depths: &[Option<usize>], mut weights: Vec<f64>, sites: &[Site]) {
        sites.iter().for_each(|it| weights[it.stack] += it.nanos as f64);
        let mut heaviest = vec![-1.0; self.all.len()];
        for (stack, weight) in weights.into_iter().enumerate() {
            if let Some((number, depth)) = self.by_stack[stack].zip(depths[stack])
                && weight > heaviest[number as usize]
            {
                heaviest[number as usize] = weight;
                self.all[number as usize].call = (stack, depth);
            }
        }
    }

    /// Gives each its calls. A call into a library gets its name here, if it can from one that moves data.
    fn add_sites(&mut self, sites: &[Sited], sources: &Sources) {
        for &Sited { site, like, share, volume } in sites {
            let shares = self.shares.entry(like).or_default();
            let Some(number) = self.by_stack[site.stack] else { continue };
            match shares.iter_mut().find(|it| it.0 == number) {
                Some(known) => known.1 += share,
                None => shares.push((number, share)),
            }
            self.all[number as usize].volume.add(volume, 1.0);
        }
        let mut on_files = Vec::from_iter(sites.iter().filter(|it| it.site.file.is_some()));
        on_files.sort_by_key(|it| it.volume.moved() == 0.0);
        for Sited { site, .. } in on_files {
            let operation = self.by_stack[site.stack].map(|it| &mut self.all[it as usize]);
            if let Some(operation) = operation.filter(|it| it.name.is_empty()) {
                let entry = sources.cached_code(site.stack).entry.as_deref();
                let entry = entry.map(|it| statement(it).unwrap_or(it));
                operation.name = entry.unwrap_or(site.call.name()).into();
            }
        }
    }

    /// The one that the time of a sample or a stay belongs to. An import also runs the modules.
    pub fn at_work(&self, stack: usize) -> Option<u32> {
        let number = (*self.by_stack.get(stack)?)?;
        (self.all[number as usize].sign != Sign::Import).then_some(number)
    }

    /// Those that an activity is part of, each with its share of it.
    pub fn of(&self, doing: &Doing, families: &[Family]) -> impl Iterator<Item = (u32, f64)> {
        let of_calls = likes(doing, families).find_map(|like| self.shares.get(&like));
        let of_calls = of_calls.filter(|_| doing.stack.is_none());
        let own = doing.operation.map(|it| (it, 1.0));
        own.into_iter().chain(of_calls.into_iter().flatten().copied())
    }

    /// What each one did in some activities, such as those of one process.
    pub fn uses(&self, activities: &[Activity], families: &[Family]) -> FxHashMap<u32, Use> {
        let mut uses = FxHashMap::<u32, Use>::default();
        for it in activities {
            for (number, share) in self.of(&it.doing, families) {
                uses.entry(number).or_default().add(it, share);
            }
        }
        uses
    }
}
