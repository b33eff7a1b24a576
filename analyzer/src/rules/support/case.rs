//! A run with its analysis, and the questions that rules ask of both.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::price::{self, Price};
use super::storage::Storage;
use crate::analysis::Analysis;
use crate::analysis::collective::{Delay, Series, file_of};
use crate::analysis::timeline::{Activity, Doing, Family, Kind, Timeline};
use crate::analysis::usage::Usage;
use crate::model::program::Site;
use crate::model::{Call, FileId, Layer, MpiFile, Object, Origin, ProcessId, Run, View};
use crate::report::HostSummary;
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
    /// The matched collectives of each kind, over files of like names.
    kinds: BTreeMap<(Family, Call), Series>,
    storage: OnceLock<Storage<'a>>,
    prices: OnceLock<Vec<Price>>,
    /// The sites of each kind of call, summed over files of like names.
    pub(super) like_sites: OnceLock<BTreeMap<(Family, Call), Vec<Site>>>,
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
            kinds: BTreeMap::new(),
            storage: OnceLock::new(),
            prices: OnceLock::new(),
            like_sites: OnceLock::new(),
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
            if series.all.count > 0 {
                let doing = Doing {
                    object: series.object,
                    file: file_of(run, series.object),
                    ..Doing::default()
                };
                let kind = case.kinds.entry((analysis.timeline.family(&doing), series.call));
                kind.and_modify(|sum| sum.merge(series)).or_insert_with(|| series.clone());
            }
        }
        case
    }

    pub(crate) fn timeline(&self) -> &'a Timeline {
        &self.analysis.timeline
    }

    /// Those that the filter lets through, with their places.
    pub(crate) fn activities(
        &self,
    ) -> impl Iterator<Item = (usize, &'a Activity)> + Clone + use<'a> {
        self.timeline().activities.iter().enumerate().filter(|(_, it)| !it.doing.dropped)
    }

    pub(crate) fn of_kind(
        &self,
        kind: Kind,
    ) -> impl Iterator<Item = (usize, &'a Activity)> + Clone + use<'a> {
        self.activities().filter(move |(_, it)| it.doing.kind == kind)
    }

    /// The activities that are `wanted`, grouped by a key.
    pub(crate) fn grouped<K: Ord>(
        &self,
        key: impl Fn(&'a Activity) -> Option<K>,
    ) -> BTreeMap<K, Vec<(usize, &'a Activity)>> {
        let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
        for (at, it) in self.activities() {
            key(it).into_iter().for_each(|key| groups.entry(key).or_default().push((at, it)));
        }
        groups
    }

    pub(crate) fn storage(&self) -> &Storage<'a> {
        self.storage.get_or_init(|| Storage::fit(self))
    }

    /// By activity.
    pub(crate) fn prices(&self) -> &[Price] {
        self.prices.get_or_init(|| price::all(self, self.storage()))
    }

    pub(crate) fn family_of(&self, activity: &Activity) -> Family {
        self.timeline().family(&activity.doing)
    }

    /// The matched collectives that an activity is, or is made in.
    pub(crate) fn series_of(&self, activity: &Activity) -> Option<&Series> {
        let (family, call) =
            (self.family_of(activity), activity.doing.mpi_call.unwrap_or(activity.doing.call));
        if !call.is_pseudo() {
            return self.kinds.get(&(family, call));
        }
        let like =
            self.kinds.range((family, Call::Unknown)..).take_while(|entry| entry.0.0 == family);
        like.map(|entry| entry.1).find(|series| series.call.is_span())
    }

    /// How many ranks' calls an activity sums.
    pub(crate) fn stands_for(&self, activity: &Activity) -> u32 {
        if self.run.process(activity.process).shared { self.run.world_size.max(1) } else { 1 }
    }

    /// How many ranks can move data at once without slowing each other. On a cluster, the ranks of
    /// a host share its link.
    pub(crate) fn links(&self) -> f64 {
        match self.hosts.iter().filter(|host| host.ranks > 0).count() {
            hosts @ 2.. => hosts as f64,
            _ => f64::INFINITY,
        }
    }

    /// Past the tracer's limit, one name stands for all further files.
    pub(crate) fn is_one_file(&self, file: FileId) -> bool {
        self.run.file(file).path != crate::read::OTHER_FILES
    }

    /// Whether each process opens an activity's file several times, or for a stat looks it up.
    pub(crate) fn is_reopened(&self, activity: &Activity) -> bool {
        let is_stat = activity.doing.call.op() == crate::model::Op::Stat;
        activity.doing.file.filter(|&file| self.is_one_file(file)).is_some_and(|file| {
            let used = &self.analysis.files[file.index()];
            let totals = used.layers.iter().map(|layer| used.layer(layer.0));
            let most = totals.map(|it| if is_stat { it.stats } else { it.opens }).max();
            most.unwrap_or(0) >= 4 * u64::from(used.ranks.max(1))
        })
    }

    /// Whether only counters tell of it.
    pub(crate) fn is_summed(&self, activity: &Activity) -> bool {
        let has_events = matches!(activity.doing.call.layer(), Layer::Posix | Layer::MpiIo)
            && activity.doing.kind != Kind::Library
            && matches!(activity.doing.call.op(), crate::model::Op::Read | crate::model::Op::Write)
            && activity.doing.file.is_some_and(|file| !self.run.counters.is_summed(file));
        self.run.origin != Origin::Trace && !has_events
    }

    /// Whether it writes a file that was opened so that each write waits for the device.
    pub(crate) fn is_synchronous(&self, activity: &Activity) -> bool {
        let flags = activity.doing.file.map(|file| self.run.file(file).opened);
        activity.doing.is_write() && flags.is_some_and(|flags| flags.sync || flags.data_sync)
    }

    /// The rank that started a process, or else the process itself.
    pub(crate) fn rank_above(&self, process: ProcessId) -> ProcessId {
        let lineage = std::iter::successors(Some(process), |&id| self.run.process(id).parent);
        lineage.take(64).find(|&id| self.run.process(id).rank.is_some()).unwrap_or(process)
    }

    /// With their places.
    pub fn usages(&self) -> impl Iterator<Item = (usize, &'a Usage)> + Clone + use<'a> {
        self.analysis.usages.iter().enumerate()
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

    /// The host with the most ranks to a core, if that is more than one.
    pub fn crowded_host(&self) -> Option<&HostSummary> {
        let load = |host: &HostSummary| {
            host.cores.map_or(0.0, |cores| f64::from(host.ranks) / f64::from(cores))
        };
        self.hosts.iter().filter(|host| load(host) > 1.0).max_by(|a, b| load(a).total_cmp(&load(b)))
    }
}
