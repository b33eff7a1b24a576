//! Turns tallies into rows, less the calls that DXT has one by one.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::matching::Handles;
use super::series::Segment;
use crate::model::counters::{Flow, Tally};
use crate::model::{Amount, Call, FileId, Layer, Nanos, Object, ProcessId, Row, Run, SizeRange};

/// The call that stands for each of a layer's counters: open, read, write, seek, sync, metadata.
fn stand_ins(layer: Layer) -> [Call; 6] {
    use Call::*;
    match layer {
        Layer::Stdio => [Fopen, Fread, Fwrite, Fseek, Fflush, SumStdioMetadata],
        Layer::MpiIo => {
            [MpiFileOpen, SumMpiRead, SumMpiWrite, MpiFileSeek, MpiFileSync, SumMpiMetadata]
        }
        Layer::Hdf5 => {
            [SumHdf5Open, SumHdf5Read, SumHdf5Write, Unknown, SumHdf5Flush, SumHdf5Metadata]
        }
        Layer::Pnetcdf => [SumNcOpen, SumNcRead, SumNcWrite, Unknown, SumNcSync, SumNcMetadata],
        _ => [Open, Read, Write, Lseek, Fsync, SumPosixMetadata],
    }
}

pub fn plain_call(layer: Layer, write: bool) -> Call {
    stand_ins(layer)[1 + usize::from(write)]
}

/// The most exact name that fits every call of `flow`.
pub fn mpi_call(flow: &Flow, write: bool) -> Call {
    let calls = match flow {
        Flow { calls: 1.., collective: 0, nonblocking: 0, .. } => {
            [Call::MpiFileRead, Call::MpiFileWrite]
        }
        Flow { calls: calls @ 1.., collective, .. } if calls == collective => {
            [Call::MpiFileReadAll, Call::MpiFileWriteAll]
        }
        _ => [Call::SumMpiRead, Call::SumMpiWrite],
    };
    calls[usize::from(write)]
}

/// `shared` has for each rank the process with its log's shared records.
pub fn add(run: &mut Run, calls: &mut [Calls], shared: &[ProcessId], handles: &mut Handles) {
    let mut tallies = std::mem::take(&mut run.counters.tallies);
    let seen = seen(&tallies, calls, shared);
    let above = calls_above(&tallies);
    run.counters.summed = vec![false; run.files.len()];
    for (at, tally) in tallies.iter_mut().enumerate() {
        let seen = seen.get(&at).copied().unwrap_or_default();
        tally.read.traced = seen[0].calls >= tally.read.calls;
        tally.write.traced = seen[1].calls >= tally.write.calls;
        run.counters.summed[tally.file.index()] |=
            matches!(tally.layer, Layer::Posix | Layer::MpiIo)
                && !(tally.read.traced && tally.write.traced);
        let object = match tally.layer {
            Layer::MpiIo => handles.object(run, tally.file, None),
            _ => Object::File(tally.file),
        };
        let parents = above.get(&tally.file).filter(|_| tally.layer == Layer::Posix);
        let rows = rows(tally, seen, parents.copied().unwrap_or_default());
        let rows = rows.into_iter().filter(|row| (row.count, row.bytes, row.busy) != (0, 0, 0));
        let file = Some(tally.file);
        calls[tally.process.index()].rows.extend(rows.map(|row| Row { object, file, ..row }));
    }
    run.counters.tallies = tallies;
}

/// What DXT has of each flow, by the tally's place: a rank's own if it has one, and else the shared one.
fn seen(tallies: &[Tally], calls: &[Calls], shared: &[ProcessId]) -> FxHashMap<usize, [Amount; 2]> {
    let mut seen: FxHashMap<usize, [Amount; 2]> = FxHashMap::default();
    if calls.iter().all(|calls| calls.steps.is_empty()) {
        return seen;
    }
    let keys = tallies.iter().map(|tally| (tally.process, tally.file, tally.layer));
    let places = FxHashMap::from_iter(keys.zip(0..));
    for ((rank, calls), &shared) in (0..).map(ProcessId).zip(calls).zip(shared) {
        for step in &calls.steps {
            let place = |process| places.get(&(process, step.file, step.call.layer()));
            if let Some(&at) = place(rank).or_else(|| place(shared)) {
                let Segment { bytes, start, end, .. } = step.segment;
                seen.entry(at).or_default()[usize::from(step.is_write())] +=
                    Amount { calls: 1, bytes, nanos: end - start };
            }
        }
    }
    seen
}

/// For each file of MPI-IO, the calls that its POSIX reads, writes and metadata are taken to serve.
fn calls_above(tallies: &[Tally]) -> FxHashMap<FileId, [Option<Call>; 3]> {
    let mut above: FxHashMap<FileId, [Option<Call>; 3]> = FxHashMap::default();
    for tally in tallies.iter().filter(|tally| tally.layer == Layer::MpiIo) {
        let calls = above.entry(tally.file).or_insert([None, None, Some(Call::SumMpiMetadata)]);
        for (write, flow) in [(false, &tally.read), (true, &tally.write)] {
            let (known, call) = (&mut calls[usize::from(write)], mpi_call(flow, write));
            if flow.calls > 0 {
                let agrees = known.is_none_or(|known| known == call);
                *known = Some(if agrees { call } else { plain_call(Layer::MpiIo, write) });
            }
        }
    }
    // A file that MPI-IO only wrote is read for the sake of those writes.
    above.values_mut().for_each(|calls| calls[0] = calls[0].or(calls[1]));
    above
}

fn rows(tally: &Tally, seen: [Amount; 2], parents: [Option<Call>; 3]) -> [Row; 9] {
    let [open, _, _, seek, sync, metadata] = stand_ins(tally.layer);
    let row = |call, count, span: &Range<Nanos>| Row {
        call,
        parent: parents[2],
        count,
        first: span.start,
        last: span.end,
        ..Row::default()
    };
    let moved = |flow: &Flow, write: bool| {
        let call = match tally.layer {
            Layer::MpiIo => mpi_call(flow, write),
            layer => plain_call(layer, write),
        };
        let seen = seen[usize::from(write)];
        Row {
            parent: parents[usize::from(write)],
            sizes: if flow.calls > 0 { flow.size_range() } else { SizeRange::ANY },
            bytes: flow.bytes.saturating_sub(seen.bytes),
            busy: if flow.traced { 0 } else { flow.busy.saturating_sub(seen.nanos) },
            ..row(call, flow.calls.saturating_sub(seen.calls), &flow.span)
        }
    };
    let other = |call, count| row(call, count, &tally.open);
    // Darshan adds the time of syncs to that of writes, so it shows once no write is left.
    let known = tally.write.traced && tally.syncs > 0;
    let sync_time = if known { tally.write.busy.saturating_sub(seen[1].nanos) } else { 0 };
    [
        moved(&tally.read, false),
        moved(&tally.write, true),
        // A dataset's opens are not its file's.
        other(open, if tally.dataset.is_some() { 0 } else { tally.opens }),
        other(Call::Stat, tally.stats),
        other(seek, tally.seeks),
        other(Call::MpiFileSetView, tally.views),
        Row { busy: sync_time, ..other(sync, tally.syncs) },
        Row { busy: tally.metadata_time, ..other(metadata, 0) },
        Row { busy: tally.wait_time, ..other(Call::SumNcWait, 0) },
    ]
}
