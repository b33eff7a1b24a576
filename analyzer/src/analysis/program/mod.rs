//! Measures what lies above MPI-IO and below POSIX: datasets, regions and stripes.

pub mod libraries;
pub mod regions;
pub mod stripes;

use self::libraries::Libraries;
use self::regions::Regions;
use self::stripes::Stripes;
use super::calls::is_library;
use super::usage::SMALL_REQUEST;
use crate::model::{Event, ProcessId, Repeats, Row, Run, Scope};

/// One worker's part of the first pass, and then the sum of all.
#[derive(Default)]
pub struct Measures {
    pub libraries: Libraries,
    pub regions: Regions,
    pub stripes: Stripes,
}

pub struct Scanner<'a> {
    run: &'a Run,
    libraries: libraries::Scanner,
    regions: Option<regions::Scanner>,
    stripes: Option<stripes::Scanner>,
}

impl<'a> Scanner<'a> {
    pub fn new(run: &'a Run) -> Self {
        let is_striped = run.files.iter().any(|file| stripes::unit(file, 0).is_some());
        Self {
            run,
            libraries: libraries::Scanner::default(),
            regions: (!run.program.regions.is_empty()).then(Default::default),
            stripes: is_striped.then(Default::default),
        }
    }

    /// `kept` tells whether the call passes the filter, which regions ignore.
    #[inline(always)]
    pub fn event(&mut self, event: &Event, inside: &[Scope], kept: bool) {
        if let Some(regions) = &mut self.regions {
            regions.event(event);
        }
        if let Some(parent) = inside.last().filter(|parent| is_library(parent.call.layer())) {
            self.libraries.child(event, parent);
        } else if kept && is_library(event.call.layer()) {
            self.libraries.call(event);
        }
        if let Some(stripes) = self.stripes.as_mut().filter(|_| kept) {
            stripes.event(self.run, event);
        }
    }

    pub(super) fn repeats(&mut self, repeats: Repeats) {
        if let Some(regions) = &mut self.regions {
            repeats.for_each(|event| regions.event(&event));
        }
        if let Some(stripes) = self.stripes.as_mut().filter(|_| repeats.like.bytes >= SMALL_REQUEST)
        {
            repeats.for_each(|event| stripes.event(self.run, &event));
        }
    }

    pub fn row(&mut self, row: &Row, kept: bool) {
        if let Some(regions) = &mut self.regions {
            regions.row(row);
        }
        if kept {
            self.libraries.row(row);
            self.stripes.iter_mut().for_each(|stripes| stripes.row(self.run, row));
        }
    }

    /// `label` is the rank that the process is shown as, if it is shown as one.
    pub fn end_process(&mut self, id: ProcessId, label: Option<u32>, into: &mut Measures) {
        std::mem::take(&mut self.libraries).finish(self.run, id, &mut into.libraries);
        if let Some((regions, label)) = self.regions.as_mut().map(std::mem::take).zip(label) {
            regions.finish(self.run, id, label, &mut into.regions);
        }
        if let Some(stripes) = self.stripes.as_mut().map(std::mem::take) {
            stripes.finish(self.run, id, &mut into.stripes);
        }
    }
}

impl Measures {
    pub fn merge(&mut self, other: Self) {
        self.libraries.merge(other.libraries);
        self.regions.merge(other.regions);
        self.stripes.merge(other.stripes);
    }
}

/// How many of a process's files are kept as evidence, those with most time first.
fn files_kept(run: &Run) -> usize {
    (200_000 / run.processes.len().max(1)).clamp(4, 4096)
}
