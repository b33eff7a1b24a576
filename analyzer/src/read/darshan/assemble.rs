//! Joins logs into one run: its processes, hosts and files, and the records that refer to them.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Problem;
use super::calls::{Calls, Step};
use super::log::Log;
use super::place::{Place, arrange};
use super::series::Traced;
use super::tally::Counted;
use super::{files, matching, rows};
use crate::model::counters::{Activity, Extreme};
use crate::model::{
    Ending, File, FileId, FileSystem, Host, HostId, Layer, Origin, Process, ProcessId, Rank, Run,
    Text,
};

pub fn run(mut logs: Vec<(&Path, Log)>) -> Result<Run, Problem> {
    let mut run = Run::default();
    (run.origin, run.number) = (Origin::Darshan, 1);
    let places = arrange(&mut logs, &mut run)?;
    if let Some((path, log)) = logs.first() {
        (run.path, run.command) = (path.into(), log.job.command.clone());
        (run.user, run.uid) = (log.job.user(path), log.job.uid);
    }
    // Each rank counts from its own start, and the log does not say how those differ.
    run.clock_uncertainty = (run.world_size == 1).then_some(0);
    run.hosts.push(Host::default());
    let mut assembly = Assembly { run, ..Assembly::default() };
    for ((_, log), place) in logs.iter().zip(&places) {
        assembly.add_ranks(log, place);
    }
    for ((_, log), place) in logs.into_iter().zip(&places) {
        assembly.add_records(log, place);
    }
    assembly.finish()
}

#[derive(Default)]
struct Assembly {
    run: Run,
    files: FxHashMap<Text, FileId>,
    hosts: FxHashMap<Text, HostId>,
    /// For each process.
    calls: Vec<Calls>,
    /// For each rank, the process that has its log's shared records.
    sums: Vec<ProcessId>,
    warned: FxHashSet<String>,
}

impl Assembly {
    fn add_ranks(&mut self, log: &Log, place: &Place) {
        let command: Arc<[Text]> = log.job.command.as_slice().into();
        let process = Process {
            executable: Arc::new(command.first().cloned().unwrap_or_default()),
            command,
            mpi_loaded: true,
            start: place.time.start,
            known_until: place.time.end,
            ending: if log.job.duration.is_some() { Ending::Exited } else { Ending::Unknown },
            damaged: log.damaged,
            ..Process::default()
        };
        let ranks = self.run.processes.len() as u32..place.ranks.end;
        let ranks = ranks.map(|rank| Process { rank: Some(Rank(rank)), ..process.clone() });
        self.run.processes.extend(ranks);
    }

    fn add_records(&mut self, mut log: Log, place: &Place) {
        let rank = |rank: u32| ProcessId(place.ranks.start + rank);
        let shared = ProcessId::at(self.run.processes.len());
        if log.counted.iter().any(|counted| counted.key.rank.is_none()) {
            let first = self.run.process(rank(0)).clone();
            self.run.processes.push(Process { rank: None, shared: true, ..first });
        }
        self.sums.resize(place.ranks.end as usize, shared);
        self.calls.resize_with(self.run.processes.len(), Calls::default);

        self.run.counters.tallies.reserve(log.counted.len());
        for counted in std::mem::take(&mut log.counted) {
            let process = counted.key.rank.map_or(shared, rank);
            self.add_tally(&log, counted, process, place);
        }
        for (layer, traced) in std::mem::take(&mut log.traced) {
            if let Some(process) = traced.key.rank.map(rank) {
                self.add_calls(&log, layer, traced, process, place);
            }
        }
        for layout in std::mem::take(&mut log.layouts) {
            let file = self.file(&log, name(&log, layout.key.id));
            let file = &mut self.run.files[file.index()];
            file.file_system = Some(FileSystem { name: "lustre".into(), block_size: 0 });
            // A progressive layout grows, and each rank saw it as it was at its own close.
            if layout.components.len() > file.layout.len() {
                file.layout = layout.components;
            }
            file.place_on(layout.targets);
        }
        self.run.counters.activity.extend(log.heat.into_iter().filter_map(|(layer, heat)| {
            let (process, start) = (rank(heat.key.rank?), place.instant(heat.start));
            Some(Activity { process, layer, start, step: heat.step.max(1), bytes: heat.bytes })
        }));
        self.run.counters.incomplete.extend(log.incomplete);
        for warning in log.warnings {
            if self.warned.insert(warning.clone()) {
                self.run.warn(warning);
            }
        }
    }

    fn add_tally(&mut self, log: &Log, counted: Counted, process: ProcessId, place: &Place) {
        let (mut tally, mut path) = (counted.tally, name(log, counted.key.id));
        if let Some(dataset) = &mut tally.dataset {
            (path, dataset.name) = split(path, counted.file_id.and_then(|id| log.names.get(&id)));
        }
        (tally.process, tally.file) = (process, self.file(log, path));
        self.run.files[tally.file.index()].mapped |= counted.mapped;
        for span in [&mut tally.open, &mut tally.read.span, &mut tally.write.span] {
            *span = place.span(span);
        }
        if let Some(shared) = &mut tally.shared {
            shared.ranks = place.ranks.clone();
            for extreme in [&mut shared.fastest, &mut shared.slowest] {
                let real = extreme.filter(|extreme| extreme.rank.0 < log.job.ranks);
                *extreme =
                    real.map(|it| Extreme { rank: Rank(place.ranks.start + it.rank.0), ..it });
            }
        }
        self.run.counters.tallies.push(tally);
    }

    fn add_calls(&mut self, log: &Log, layer: Layer, traced: Traced, id: ProcessId, place: &Place) {
        let file = self.file(log, name(log, traced.key.id));
        if !traced.host.is_empty() {
            let hosts = &mut self.run.hosts;
            let host = self.hosts.entry(traced.host).or_insert_with_key(|name| {
                hosts.push(Host { name: name.clone(), ..Host::default() });
                HostId::at(hosts.len() - 1)
            });
            self.run.processes[id.index()].host = *host;
        }
        for (write, segments) in [false, true].into_iter().zip(traced.segments) {
            let steps = segments.into_iter().map(|mut segment| {
                (segment.start, segment.end) =
                    (place.instant(segment.start), place.instant(segment.end));
                Step::new(segment, file, rows::plain_call(layer, write))
            });
            self.calls[id.index()].steps.extend(steps);
        }
    }

    fn file(&mut self, log: &Log, path: Text) -> FileId {
        *self.files.entry(path).or_insert_with_key(|path| {
            let name = log.job.file_system(path).map(str::to_owned);
            let file_system = name.map(|name| FileSystem { name, block_size: 0 });
            self.run.files.push(File { path: path.clone(), file_system, ..File::default() });
            FileId::at(self.run.files.len() - 1)
        })
    }

    fn finish(self) -> Result<Run, Problem> {
        let Self { mut run, mut calls, sums, .. } = self;
        check_sums(&run, &calls)?;
        place_shared_processes(&mut run);
        run.counters.incomplete.sort();
        run.counters.incomplete.dedup();
        let mut handles = matching::Handles::default();
        matching::find_collectives(&mut run, &mut calls, &sums, &mut handles);
        rows::add(&mut run, &mut calls, &sums, &mut handles);
        files::settle(&mut run);
        for (process, calls) in run.processes.iter_mut().zip(&mut calls) {
            calls.finish(process);
        }
        run.set_source(calls);
        Ok(run)
    }
}

/// Puts them on a host that exists anyway, and drops the nameless host if no rank is on it.
fn place_shared_processes(run: &mut Run) {
    let (ranks, shared) = run.processes.split_at_mut(run.world_size as usize);
    shared.iter_mut().for_each(|process| process.host = ranks[0].host);
    if ranks.iter().all(|rank| rank.host.0 > 0) {
        run.hosts.remove(0);
        run.processes.iter_mut().for_each(|process| process.host.0 -= 1);
    }
}

/// Later stages add counts, bytes and times without a check.
fn check_sums(run: &Run, calls: &[Calls]) -> Result<(), Problem> {
    let counted = run.counters.tallies.iter().flat_map(|tally| {
        let others = tally.opens + tally.stats + tally.seeks + tally.syncs + tally.views;
        let flows = [&tally.read, &tally.write].into_iter();
        let calls = flows.flat_map(|flow| flow.sizes.into_iter().chain([flow.calls]));
        calls.chain([others, tally.bytes(), tally.busy()])
    });
    let steps = calls.iter().flat_map(|calls| &calls.steps).map(|step| &step.segment);
    let traced = steps.flat_map(|segment| [segment.bytes, segment.end - segment.start]);
    let heat = run.counters.activity.iter().flat_map(|it| it.bytes.as_flattened()).copied();
    let sum = counted.chain(traced).chain(heat).fold(0, u64::saturating_add);
    if sum >> 62 == 0 { Ok(()) } else { Err(Problem::Sums) }
}

fn name(log: &Log, id: u64) -> Text {
    log.names.get(&id).cloned().unwrap_or_else(|| format!("<record {id}>").into())
}

/// A dataset goes by `file:name`, and either part may hold more colons.
fn split(whole: Text, file: Option<&Text>) -> (Text, Text) {
    let bytes = whole.as_bytes();
    if let Some(file) = file {
        let name = bytes.strip_prefix(file.as_bytes()).and_then(|rest| rest.strip_prefix(b":"));
        return (file.clone(), name.unwrap_or(bytes).into());
    }
    match memchr::memmem::find(bytes, b":/").or_else(|| memchr::memrchr(b':', bytes)) {
        Some(at) => (bytes[..at].into(), bytes[at + 1..].into()),
        None => (whole.clone(), whole),
    }
}
