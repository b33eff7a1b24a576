//! A run with its analysis, and the questions that rules ask of both.

use std::collections::BTreeMap;

use crate::analysis::Analysis;
use crate::analysis::collective::{Delay, Series, file_of};
use crate::analysis::usage::{Amount, Usage};
use crate::model::{FileId, MpiFile, Object, ProcessId, Run, View};
use crate::report::{Direction, HostSummary};
use crate::source::Sources;

pub struct Case<'a> {
    pub run: &'a Run,
    pub analysis: &'a Analysis,
    /// By host, without their work.
    pub hosts: Vec<HostSummary>,
    pub sources: Sources<'a>,
    delays: BTreeMap<Object, Vec<&'a Delay>>,
    mpi_files: BTreeMap<FileId, Vec<&'a MpiFile>>,
    series: BTreeMap<FileId, Vec<(usize, &'a Series)>>,
}

impl<'a> Case<'a> {
    pub fn new(run: &'a Run, analysis: &'a Analysis) -> Self {
        let host = |host: &crate::model::Host| HostSummary {
            name: host.name.to_string(),
            cores: (host.cores > 0).then_some(host.cores),
            ..HostSummary::default()
        };
        let mut hosts: Vec<_> = run.hosts.iter().map(host).collect();
        for process in run.processes.iter().filter(|process| process.rank.is_some()) {
            hosts[process.host.index()].ranks += 1;
        }
        let mut case = Self {
            run,
            analysis,
            hosts,
            sources: Sources::new(&run.program),
            delays: BTreeMap::new(),
            mpi_files: BTreeMap::new(),
            series: BTreeMap::new(),
        };
        for delay in &analysis.collectives.delays {
            case.delays.entry(delay.object).or_default().push(delay);
        }
        for mpi_file in &run.mpi_files {
            case.mpi_files.entry(mpi_file.file).or_default().push(mpi_file);
        }
        for (at, series) in analysis.collectives.series.iter().enumerate() {
            if let Some(file) = file_of(run, series.object) {
                case.series.entry(file).or_default().push((at, series));
            }
        }
        case
    }

    /// With their places, as the ledger takes them.
    pub fn usages(&self) -> impl Iterator<Item = (usize, &'a Usage)> + Clone + use<'a> {
        self.analysis.usages.iter().enumerate()
    }

    /// The usages of one process after another.
    pub fn usages_by_process(&self) -> impl Iterator<Item = Vec<(usize, &'a Usage)>> + use<'a> {
        let mut places = 0..;
        let processes = self.analysis.usages.chunk_by(|a, b| a.process == b.process);
        processes
            .map(move |own| own.iter().zip(&mut places).map(|(usage, at)| (at, usage)).collect())
    }

    /// Those with matched calls, with their places.
    pub fn series(&self) -> impl Iterator<Item = (usize, &'a Series)> + Clone + use<'a> {
        self.analysis
            .collectives
            .series
            .iter()
            .enumerate()
            .filter(|(_, series)| series.all.count > 0)
    }

    /// All on one file, matched or not, with their places.
    pub fn series_on(&self, file: FileId) -> &[(usize, &'a Series)] {
        self.series.get(&file).map_or(&[], Vec::as_slice)
    }

    pub fn delays_of(&self, object: Object) -> impl Iterator<Item = &'a Delay> {
        self.delays.get(&object).into_iter().flatten().copied()
    }

    pub fn aggregators(&self, object: Object) -> &'a [ProcessId] {
        self.analysis.collectives.aggregators.get(&object).map_or(&[], Vec::as_slice)
    }

    pub fn group_size(&self, object: Object) -> Option<u32> {
        Some(self.run.communicator(self.run.communicator_of(object)?).size)
    }

    /// The traced ranks that take part in collectives on `object`.
    pub fn members(&self, object: Object) -> impl Iterator<Item = ProcessId> + use<'a> {
        let run = self.run;
        let ranks = run
            .communicator_of(object)
            .into_iter()
            .flat_map(|group| run.communicator(group).ranks());
        ranks.filter_map(|rank| run.by_rank(rank))
    }

    /// The file as each communicator opened it.
    pub fn mpi_files(&self, file: Option<FileId>) -> &[&'a MpiFile] {
        file.and_then(|file| self.mpi_files.get(&file)).map_or(&[], Vec::as_slice)
    }

    /// The commonest view with gaps.
    pub fn view(&self, file: Option<FileId>) -> Option<&'a View> {
        self.mpi_files(file).iter().flat_map(|open| &open.views).find(|view| view.piece > 0)
    }

    /// The path without its digits, which the files of all ranks and steps have in common.
    pub fn family(&self, file: Option<FileId>) -> Vec<u8> {
        let path = file.iter().flat_map(|&file| self.run.file(file).path.as_bytes());
        path.copied().filter(|byte| !byte.is_ascii_digit()).collect()
    }

    pub fn file_system(&self, file: Option<FileId>) -> &'a str {
        let system = file.and_then(|file| self.run.file(file).file_system.as_ref());
        system.map_or("", |system| &system.name)
    }

    /// The bytes a second that one process got from large requests, if the job made enough to tell.
    pub fn large_rate(&self, direction: Direction) -> Option<f64> {
        let large: Amount = self.usages().map(|(_, usage)| usage.flow(direction).large).sum();
        (large.bytes >= 4 << 20).then(|| large.rate())
    }

    /// The host with the most ranks to a core, if that is more than one.
    pub fn crowded_host(&self) -> Option<&HostSummary> {
        let load = |host: &HostSummary| {
            host.cores.map_or(0.0, |cores| f64::from(host.ranks) / f64::from(cores))
        };
        self.hosts.iter().filter(|host| load(host) > 1.0).max_by(|a, b| load(a).total_cmp(&load(b)))
    }
}
