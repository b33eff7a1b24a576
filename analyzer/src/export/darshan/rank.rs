//! Turns the calls of one rank into its counters, heatmaps and DXT records.

use std::collections::BTreeMap;
use std::io;

use super::ALL_RANKS;
use super::container::{Container, push_words};
use super::heatmap::Heat;
use super::record::Record;
use crate::model::{
    Event, FileId, HostId, Layer, Op, ProcessId, Row, Run, Scope, Sink, SizeRange, seconds,
};
use crate::read::darshan::format::{HOST_NAME_SIZE, Module};

/// With this many calls held, DXT records are written, and the rank gets further ones.
const MOST_SEGMENTS: usize = 1 << 21;

pub struct RankWriter<'a, 'b> {
    run: &'a Run,
    rank: i64,
    host: HostId,
    log: &'b mut Container<'a>,
    /// Whether the calls go into counters, and into the heatmaps.
    pub counts: bool,
    pub draws: bool,
    pub heat: Heat,
    records: BTreeMap<(FileId, Layer), Option<Record>>,
    /// Reads, then writes, as they stand in a DXT record.
    segments: BTreeMap<(FileId, Layer), [Vec<[u64; 4]>; 2]>,
    held: usize,
    outcome: io::Result<()>,
}

fn dxt(layer: Layer) -> Option<Module> {
    match layer {
        Layer::Posix => Some(Module::DXT_POSIX),
        Layer::MpiIo => Some(Module::DXT_MPIIO),
        _ => None,
    }
}

impl<'a, 'b> RankWriter<'a, 'b> {
    pub fn new(run: &'a Run, rank: i64, log: &'b mut Container<'a>) -> Self {
        let (host, records, segments, held) = Default::default();
        let (heat, outcome) = (Heat::new(run.duration), Ok(()));
        Self {
            run,
            rank,
            host,
            log,
            counts: true,
            draws: true,
            heat,
            records,
            segments,
            held,
            outcome,
        }
    }

    pub fn stream(&mut self, process: ProcessId) -> io::Result<()> {
        let host = self.run.process(process).host;
        if host != self.host {
            self.put_segments()?;
            self.host = host;
        }
        self.run.stream(process, self);
        std::mem::replace(&mut self.outcome, Ok(()))
    }

    pub fn put(&mut self, file: FileId, record: &Record) -> io::Result<()> {
        let id = self.log.id(file)?;
        self.log.add(record.module, (id, self.rank), |out| record.write(out))
    }

    pub fn finish(mut self) -> io::Result<()> {
        for ((file, _), record) in std::mem::take(&mut self.records) {
            record.map_or(Ok(()), |record| self.put(file, &record))?;
        }
        self.put_segments()?;
        self.heat.put(self.rank, self.log)
    }

    fn put_segments(&mut self) -> io::Result<()> {
        self.held = 0;
        for ((file, layer), [reads, writes]) in std::mem::take(&mut self.segments) {
            let Some(module) = dxt(layer) else { continue };
            let mut host = self.run.host(self.host).name.0.escape_ascii().collect::<Vec<u8>>();
            host.truncate(HOST_NAME_SIZE - 1);
            host.resize(HOST_NAME_SIZE, 0);
            let id = self.log.id(file)?;
            self.log.add(module, (id, self.rank), |out| {
                let shared = 0;
                push_words(out, [shared]);
                out.extend(host);
                push_words(out, [writes.len() as u64, reads.len() as u64]);
                push_words(out, writes.into_iter().chain(reads).flatten());
            })?;
        }
        Ok(())
    }

    /// Returns the record that took them, if any did.
    fn add(&mut self, row: &Row, file: FileId, single: bool) -> Option<&mut Record> {
        let (run, layer) = (self.run, row.call.layer());
        // A Darshan log's sums have no place in time, and its shared ones no rank.
        let placed = single || run.counters.tallies.is_empty() && self.rank != ALL_RANKS;
        if let Some(write) = direction(row).filter(|_| self.draws && placed) {
            self.heat.add(layer, write, row.first..row.last, row.bytes);
        }
        if !self.counts {
            return None;
        }
        let record = self.records.entry((file, layer)).or_insert_with(|| {
            Record::new(layer, run.file(file).file_system.as_ref().map_or(0, |it| it.block_size))
        });
        let alone =
            run.communicator_of(row.object).is_some_and(|id| run.communicator(id).size == 1);
        record.as_mut()?.add_row(row, alone);
        record.as_mut()
    }
}

/// Whether they write; `None` unless they move data.
fn direction(row: &Row) -> Option<bool> {
    let op = row.call.op();
    matches!(op, Op::Read | Op::Write).then_some(op == Op::Write)
}

impl Sink for RankWriter<'_, '_> {
    fn event(&mut self, event: &Event, _inside: &[Scope]) {
        let &Event { call, object, bytes, start, end, .. } = event;
        let Some(file) = event.file.filter(|_| event.error == 0 && !call.is_pseudo()) else {
            return;
        };
        let (sizes, busy) = (SizeRange { min: bytes, max: bytes }, event.duration());
        let row = Row { call, object, sizes, count: 1, bytes, busy, ..Row::default() };
        let row = Row { first: start, last: end, ..row };
        let record = self.add(&row, file, true);
        let Some(write) = direction(&row) else { return };
        if let Some(record) = record {
            record.add_pattern(event, write);
        }
        if dxt(call.layer()).is_some() && self.outcome.is_ok() {
            let [start, end] = [start, end].map(|at| seconds(at).to_bits());
            let segment = [event.offset.unwrap_or(u64::MAX), bytes, start, end];
            self.segments.entry((file, call.layer())).or_default()[usize::from(write)]
                .push(segment);
            self.held += 1;
            if self.held == MOST_SEGMENTS {
                self.outcome = self.put_segments();
            }
        }
    }

    fn row(&mut self, row: &Row) {
        if let Some(file) = row.file.filter(|_| !row.failed && !row.call.is_pseudo()) {
            self.add(row, file, false);
            if let Some(module) = direction(row).and(dxt(row.call.layer())) {
                self.log.flag_incomplete(module);
            }
        }
    }
}
