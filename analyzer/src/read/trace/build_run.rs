//! Builds the model of the chosen run.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iotrace_format::note::Note;
use iotrace_format::{Scope, names};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::align::Sampler;
use super::blocks::{self, Blocks};
use super::hosts::{self, Domain};
use super::identity::Identity;
use super::index::Index;
use super::load::Loaded;
use super::objects::{OTHER_FILES, Objects, Table, UNKNOWN_FILE};
use super::overview::{Overview, overview};
use super::stream::{Stream, TraceSource, to_counter};
use super::{facts, limits, runs, standing, warnings};
use crate::model::{Ending, Layer, Process, ProcessId, Rank, Run, RunSummary, Span, Text};
use crate::read::Problem;

/// The runs of a trace. They share one list of all runs, which may be thousands long.
pub struct Runs {
    loaded: Loaded,
    path: PathBuf,
    groups: Vec<runs::Group>,
    pub all: Arc<[RunSummary]>,
}

impl Runs {
    pub fn new(loaded: Loaded, path: &Path) -> Result<Self, Problem> {
        let Loaded { index, processes, .. } = &loaded;
        if processes.is_empty() {
            let is_whole = index.processes.is_empty() && index.flaws.stray_bytes == 0;
            let none = if is_whole { Problem::NoProcess } else { Problem::NothingWhole };
            return Err(index.flaws.newer.map_or(none, Problem::Newer));
        }
        let groups = runs::group(processes);
        let all =
            groups.iter().zip(1..).map(|(it, number)| it.summary(number, processes)).collect();
        Ok(Self { loaded, path: path.to_owned(), groups, all })
    }

    pub fn choose(&self, asked: Option<usize>) -> Result<Run, Problem> {
        let mut run = self.build(runs::choose(&self.groups, &self.loaded.processes, asked)?)?;
        if asked.is_none() {
            warnings::about_other_runs(&mut run);
        }
        Ok(run)
    }

    pub fn build(&self, at: usize) -> Result<Run, Problem> {
        let Loaded { index, processes, symbols, warnings } = &self.loaded;
        let members = Vec::from_iter(self.groups[at].members.iter().map(|&at| &processes[at]));

        let mut run = Run::traced();
        (run.path, run.runs) = (self.path.clone(), self.all.clone());
        run.program.symbols = symbols.clone();
        (run.number, run.world_size) = (at + 1, self.all[at].ranks);
        run.command = self.all[at].command.clone();
        run.is_torchrun = members[0].torch_world.is_some();
        let clue = |name| members.iter().find_map(|identity| identity.clue(name));
        run.user = clue(names::USER).map(Text::from);
        run.uid = clue(names::UID).and_then(|uid| str::from_utf8(uid).ok()?.parse().ok());
        let mpi = members.iter().find_map(|identity| identity.mpi.as_ref());
        run.mpi_library = mpi.map(|mpi| Text(mpi.library.clone())).filter(|name| !name.is_empty());
        run.job_id = names::JOB_IDS.iter().find_map(|name| members[0].clue(name)).map(Text::from);
        warnings.iter().for_each(|warning| run.warn(warning));
        warnings::about_file(&mut run, index, processes.len());

        let source = read_members(&mut run, index, &members)?;
        run.set_source(source);
        super::parents::dismiss_helpers(&mut run);
        warnings::about_processes(&mut run);
        Ok(run)
    }
}

fn read_members(
    run: &mut Run,
    index: &Index,
    members: &[&Identity],
) -> Result<TraceSource, Problem> {
    let (mut domains, domain_of) = hosts::domains(run, members);
    run.processes = describe(members, domain_of.iter().map(|&at| &domains[at]));
    for (process, parent) in run.processes.iter_mut().zip(super::parents::parents(members)) {
        process.parent = parent;
    }
    let mut objects = Objects::default();
    let (tables, standings) = read_notes(run, &mut objects, index, members)?;

    let overviews = members.par_iter().zip(&tables).zip(&domain_of);
    let overviews = overviews.map_init(Vec::new, |buffer, ((identity, table), &domain)| {
        let blocks = blocks::resolve(&index.processes[identity.frames], &index.pieces, buffer)?;
        let aligns = run.hosts.len() > 1 && identity.world().is_some();
        let mut sampler = aligns.then(|| Sampler::new(run));
        let overview = overview(&blocks, &index.pieces, table, sampler.as_mut(), buffer)?;
        if let Some(sampler) = sampler {
            let counter = |ticks| to_counter(ticks, identity.process.tick_shift);
            domains[domain].meetings.lock().add(sampler, counter);
        }
        Ok((blocks, overview))
    });
    let overviews: Vec<(Blocks, Overview)> = overviews.collect::<io::Result<_>>()?;

    let mut stand_in = |name: &str, used: fn(&Overview) -> bool| {
        overviews.iter().any(|(_, overview)| used(overview)).then(|| objects.file(run, name.into()))
    };
    let other_files = stand_in(OTHER_FILES, |overview| overview.uses_other_files);
    let unknown_file = stand_in(UNKNOWN_FILE, |overview| overview.uses_unknown_file);
    let profiles = std::mem::take(&mut objects.profiles);
    objects.finish(run);

    let (mut streams, mut findings) = (Vec::new(), Vec::new());
    for (at, ((blocks, overview), table)) in overviews.into_iter().zip(tables).enumerate() {
        let (clock, tick_shift) = (domain_of[at], members[at].process.tick_shift);
        if let Some(Span { start, end }) = overview.span.known() {
            let [start, end] = [start, end].map(|ticks| to_counter(ticks, tick_shift));
            domains[clock].span.join(Span::new(start, end));
        }
        if !members[at].ending.is_normal() {
            domains[clock].span.join(Span::new(u64::MAX, standings[at].last(tick_shift)));
        }
        // Blocks that a process never delivered are part of its not having ended.
        let process = &mut run.processes[at];
        process.damaged =
            blocks.damaged || overview.malformed || blocks.has_gap && process.ending.is_normal();
        streams.push(Stream { places: blocks.places, table, clock, tick_shift });
        findings.push(overview);
    }
    let timelines = hosts::timelines(run, domains, members[0].started_wall());
    let pieces = index.pieces.clone();
    let source = TraceSource { pieces, streams, profiles, timelines, other_files, unknown_file };
    check_totals(&source, &findings)?;
    for ((id, overview), standing) in run.process_ids().zip(findings).zip(standings) {
        place_in_time((run, id), members[id.index()], (overview, standing), &source);
    }
    Ok(source)
}

/// The processes, but for what only their calls can tell.
fn describe<'a>(
    members: &[&'a Identity],
    domains: impl Iterator<Item = &'a Domain>,
) -> Vec<Process> {
    // Thousands of ranks have one command between them.
    let mut programs = FxHashMap::<_, (Arc<[Text]>, Arc<Text>)>::default();
    let describe = |(identity, domain): (&'a Identity, &Domain)| {
        let note = &identity.process;
        let (command, executable) = programs
            .entry((&note.command, &note.executable))
            .or_insert_with(|| {
                let command = note.command.iter().cloned().map(Text).collect();
                (command, Arc::new(Text(note.executable.clone())))
            })
            .clone();
        Process {
            rank: identity.world().map(|(rank, _)| Rank(rank)),
            launch_rank: note.launch_rank.map(Rank),
            host: domain.host,
            pid: note.lineage.first().map_or(0, |task| task.pid),
            command,
            executable,
            mpi_loaded: note.mpi_loaded || identity.mpi.is_some(),
            cores: hosts::count_cores(&note.cores),
            ending: identity.ending,
            ..Process::default()
        }
    };
    members.iter().copied().zip(domains).map(describe).collect()
}

fn read_notes(
    run: &mut Run,
    objects: &mut Objects,
    index: &Index,
    members: &[&Identity],
) -> Result<(Vec<Table>, Vec<standing::Facts>), Problem> {
    let is_news = |note: &Note| !matches!(note, Note::Process(_) | Note::Clock(_));
    let read = |identity: &&Identity| identity.notes_and_facts(index, is_news);
    let (mut tables, mut complaints) = (Vec::new(), BTreeMap::new());
    let mut standings = Vec::new();
    // A batch at a time, as all ranks together may name a great many files.
    for batch in members.chunks(64) {
        for (notes, facts) in batch.par_iter().map(read).collect::<io::Result<Vec<_>>>()? {
            let lost = &mut run.processes[tables.len()].lost_calls;
            for note in &notes {
                match note {
                    Note::Lost { calls } => *lost = lost.saturating_add(*calls),
                    Note::Warning(text) => *complaints.entry(Text(text.clone())).or_insert(0) += 1,
                    _ => {}
                }
            }
            let (process, mut table) =
                (ProcessId::at(tables.len()), objects.add(run, notes, &facts));
            standings.push(standing::Facts::gather(run, objects, &table, &facts));
            table.stacks = FxHashMap::default();
            facts.into_iter().for_each(|fact| _ = facts::add(run, process, &table, fact));
            tables.push(table);
            Problem::check("files", run.files.len() as u64, limits::FILES)?;
        }
    }
    warnings::from_library(run, complaints);
    Ok((tables, standings))
}

fn check_totals(source: &TraceSource, overviews: &[Overview]) -> Result<(), Problem> {
    let rates = Vec::from_iter(source.timelines.iter().map(|timeline| timeline.steepest()));
    let (mut calls, mut bytes, mut nanos) = (0.0, 0.0, 0.0);
    for (stream, overview) in source.streams.iter().zip(overviews) {
        calls += overview.events as f64 + overview.folded_calls as f64;
        bytes += overview.bytes as f64;
        nanos += overview.busy as f64 * (1u64 << stream.tick_shift) as f64 * rates[stream.clock];
    }
    Problem::check("calls", calls as u64, limits::TOTAL)?;
    Problem::check("bytes", bytes as u64, limits::TOTAL)?;
    Problem::check("nanoseconds in calls", nanos as u64, limits::TOTAL)
}

fn place_in_time(
    (run, id): (&mut Run, ProcessId),
    identity: &Identity,
    (overview, mut standing): (Overview, standing::Facts),
    source: &TraceSource,
) {
    let (process, stream) = (&mut run.processes[id.index()], &source.streams[id.index()]);
    let timeline = &source.timelines[stream.clock];
    let mut translator = source.translator(id);
    let mut span = |ticks: Span| (translator.time(ticks.start), translator.time(ticks.end));
    process.start = timeline.at(identity.process.started.counter);
    process.known_until = timeline.at(identity.alive_at);
    if let Some((first, last)) = overview.span.known().map(&mut span) {
        process.start = process.start.min(first);
        process.known_until = process.known_until.max(last);
    }
    process.folded_span = overview.folded_span.known().map(span);
    (process.events, process.folded_calls) = (overview.events, overview.folded_calls);
    let named = |((object, call), count)| Some((stream.table.get(object)?.0, call, count));
    process.collectives = overview.collectives.into_iter().filter_map(named).collect();
    process.collectives.sort_unstable();
    // A rank that exits from within a long wait has been ended, and has not finished.
    let is_waiting = |scope: &Scope| {
        let start = timeline.at(to_counter(scope.start, stream.tick_shift));
        let waited = process.known_until.saturating_sub(start);
        scope.call.layer() != Layer::Tracer && waited >= standing::PAUSE
    };
    let main = overview.threads.iter().find(|it| it.0 == process.pid && process.rank.is_some());
    if process.ending == Ending::Exited && main.and_then(|it| it.2.last()).is_some_and(is_waiting) {
        process.ending = Ending::Unknown;
        standing.gone = Some(identity.alive_at);
        standing.place((run, id), overview.threads, (timeline, translator), true);
    } else if !process.ending.is_normal() {
        process.known_until =
            process.known_until.max(timeline.at(standing.last(stream.tick_shift)));
        // It may have gone on after its spool was read.
        let last = to_counter(overview.span.end, stream.tick_shift).max(identity.alive_at);
        let is_known = identity.collected.is_some_and(|read| read.counter >= last);
        standing.place((run, id), overview.threads, (timeline, translator), is_known);
    }
}
