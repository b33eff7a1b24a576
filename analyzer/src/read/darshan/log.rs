//! One log in memory: every record that is whole, and a warning for all that is not.

use rustc_hash::FxHashMap;

use super::Problem;
use super::format::{HEATMAPS, Module};
use super::header::{Entry, Header};
use super::job::{self, Job};
use super::region::{Budget, Parsed};
use super::series::{self, Heat, Layout, Traced};
use super::tally::{self, Counted};
use super::words::{Stop, Words};
use crate::model::{Layer, Text};
use crate::text::plural;

#[derive(Default)]
pub struct Log {
    pub job: Job,
    pub names: FxHashMap<u64, Text>,
    pub counted: Vec<Counted>,
    pub layouts: Vec<Layout>,
    pub heat: Vec<(Layer, Heat)>,
    pub traced: Vec<(Layer, Traced)>,
    /// Layers that lack some counters.
    pub incomplete: Vec<Layer>,
    /// Some of its bytes were lost.
    pub damaged: bool,
    pub warnings: Vec<String>,
}

impl Log {
    pub fn parse(file: &[u8], budget: &mut Budget) -> Result<Self, Problem> {
        let header = Header::parse(file)?;
        let job = Job::parse(&header)?;
        let names = header.names.records(budget, |words| job::name(words, header.minor))?;
        let mut log = Self { job, damaged: names.damaged, ..Self::default() };
        log.names.extend(names.whole);
        if names.damaged {
            log.warn("The log's list of names is damaged, so some files go by their ids.");
        }
        if log.job.duration.is_none() {
            log.warn("The log has no end time: the job did not shut Darshan down.");
        }
        let (known, skipped): (Vec<_>, Vec<_>) =
            header.modules.iter().partition(|entry| entry.module.newest() > 0);
        for entry in known {
            log.read_module(entry, budget)?;
        }
        if !skipped.is_empty() {
            let names = Vec::from_iter(skipped.iter().map(|entry| entry.module.name())).join(", ");
            log.warn(format!("These modules of the log are skipped: {names}."));
        }
        log.note_flaws();
        // The sum over a single rank is that rank's own.
        for counted in log.counted.iter_mut().filter(|_| log.job.ranks == 1) {
            (counted.key.rank, counted.tally.shared) = (Some(0), None);
        }
        Ok(log)
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Flags a module that lacks records, and says what follows from that.
    fn lacks(&mut self, module: Module, because: &str) {
        self.incomplete.extend(module.fields().map(|fields| fields.layer));
        let effect = match module {
            Module::LUSTRE => "some files have no layout",
            Module::HEATMAP => "the heatmaps may lack ranks",
            Module::DXT_POSIX | Module::DXT_MPIIO => "some calls are known only by their totals",
            _ => "its totals are too low",
        };
        self.warn(format!("The {} module is incomplete, so {effect}: {because}.", module.name()));
    }

    fn read_module(&mut self, entry: &Entry, budget: &mut Budget) -> Result<(), Problem> {
        let &Entry { module, version, .. } = entry;
        if entry.incomplete {
            self.lacks(module, "Darshan ran out of room for records in the job");
        }
        if entry.region.is_absent() {
            return Ok(());
        }
        if !(1..=module.newest()).contains(&version) {
            let newest = module.newest();
            let why = format!("it has version {version}, and this iotrace reads 1 to {newest}");
            self.lacks(module, &why);
        } else if let Some(fields) = module.fields() {
            let parse = |words: &mut Words| tally::parse(words, module, fields, version);
            let mut counted = self.records(entry, budget, parse)?;
            if self.counted.is_empty() {
                // The first module is as a rule the largest, and need not be copied.
                std::mem::swap(&mut self.counted, &mut counted);
            }
            self.counted.append(&mut counted);
        } else if module == Module::LUSTRE {
            self.layouts = self.records(entry, budget, |words| series::layout(words, version))?;
        } else if module == Module::HEATMAP {
            for heat in self.records(entry, budget, series::heat)? {
                let name = self.names.get(&heat.key.id);
                let layer = HEATMAPS.iter().find(|&&(_, known, id)| {
                    id == heat.key.id || name.is_some_and(|name| name == known)
                });
                self.heat.extend(layer.map(|&(layer, ..)| (layer, heat)));
            }
        } else {
            let layer = if module == Module::DXT_POSIX { Layer::Posix } else { Layer::MpiIo };
            let parse = |words: &mut Words| series::traced(words, module, version);
            let traced = self.records(entry, budget, parse)?;
            self.traced.extend(traced.into_iter().map(|traced| (layer, traced)));
        }
        Ok(())
    }

    fn records<T>(
        &mut self,
        entry: &Entry,
        budget: &mut Budget,
        parse: impl Fn(&mut Words) -> Parsed<T>,
    ) -> Result<Vec<T>, Problem> {
        let found = entry.region.records(budget, |words| match { *words }.key()?.rank {
            Some(rank) if rank >= self.job.ranks => Err(Stop::Invalid),
            _ => parse(words),
        })?;
        if found.damaged {
            self.damaged = true;
            let how = if entry.region.cut { "cut short" } else { "damaged" };
            self.lacks(entry.module, &format!("the log is {how}"));
        }
        Ok(found.whole)
    }

    /// Deals with what some releases are known to have recorded wrongly.
    fn note_flaws(&mut self) {
        let mixed = self.counted.extract_if(.., |counted| counted.mixed).count() as u64;
        if mixed > 0 {
            let records = plural(mixed, "record");
            let why = format!("Darshan 3.0 mixed stream calls into {records}, left out here");
            self.lacks(Module::POSIX, &why);
        }
        let overflowed = self.counted.iter().filter(|counted| counted.overflowed);
        let layers = Vec::from_iter(overflowed.map(|counted| counted.tally.layer));
        if !layers.is_empty() {
            let records = plural(layers.len() as u64, "record");
            self.warn(format!("Totals lack the bytes of {records}, whose counters overflowed."));
            self.incomplete.extend(layers);
        }
        if self.job.release.as_ref().is_some_and(|release| release == "3.2.0") {
            self.warn("Darshan 3.2.0 wrote this log, and is known to corrupt some counters.");
            for counted in &mut self.counted {
                counted.tally.common_sizes = Default::default();
            }
        }
    }
}
