//! What a trace shows of the job's use of each file, over all the programs that the job ran.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::model::{Call, Event, FileId, Layer, Op, ProcessId, Row, Run, Scope, Sink, Span};

/// The topmost first. Settings reach a file only through these.
const LIBRARIES: [Layer; 3] = [Layer::Hdf5, Layer::Pnetcdf, Layer::MpiIo];
/// How many reads and writes of a run keep their offsets, shared out among its processes.
const MOST_ACCESSES: usize = 1 << 22;
/// These try to open their target only to see whether it is a folder.
const COPIERS: [&str; 4] = ["cp", "mv", "ln", "install"];

/// The first time that something happened, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct First(u64);

impl First {
    pub const NEVER: Self = Self(u64::MAX);
    /// It happened, and is taken to have come after all else.
    const UNDATED: Self = Self(u64::MAX - 1);

    pub fn happened(self) -> bool {
        self != Self::NEVER
    }

    fn note(&mut self, at: Self) {
        *self = at.min(*self);
    }
}

impl Default for First {
    fn default() -> Self {
        Self::NEVER
    }
}

/// A read, a mapping or a write that went to the file system. Without an offset it may sum many.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// A write's start or a read's end, so that a read which may have seen a write comes after it.
    pub at: First,
    pub is_write: bool,
    pub offset: Option<u64>,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub opened: First,
    /// It was tried as an input, and was missing or empty.
    pub missed: First,
    /// The program itself asked for its size, or may have.
    pub measured: First,
    /// Or mapped.
    pub read: First,
    /// Or resized, or made as a folder.
    pub written: First,
    pub emptied: First,
    /// Also if it was not there.
    pub removed: First,
    /// Away from this name.
    pub renamed: First,
    /// Another file or folder was renamed to this name.
    pub replaced: First,
    /// It was opened with `O_APPEND`.
    pub appends: bool,
    /// It is a folder whose names were read.
    pub is_listed: bool,
    /// The widest usual gap in its MPI views. A library may read across gaps.
    pub gap: u64,
    /// A process wrote to it and did not end normally.
    pub is_cut_off: bool,
    /// It holds an HDF5 dataset with a filter, such as compression.
    pub has_filter: bool,
    pub mpi_modes: Vec<&'static str>,
    pub accesses: Vec<Access>,
    /// The largest size that it was seen to have at an open.
    size: u64,
    /// The bytes read and written at each layer.
    moved: BTreeMap<Layer, [u64; 2]>,
}

impl Usage {
    pub fn library(&self) -> Option<Layer> {
        LIBRARIES.into_iter().find(|layer| self.moved.contains_key(layer))
    }

    /// The bytes that the program itself read and wrote, whatever a library made of them.
    pub fn asked(&self) -> [u64; 2] {
        let library = self.library();
        let own = self.moved.iter().filter(|(layer, _)| library.is_none_or(|it| it == **layer));
        own.fold([0; 2], |sum, (_, it)| [sum[0] + it[0], sum[1] + it[1]])
    }

    /// The bytes that were read, or written, at least once; more where offsets are missing.
    pub fn reached(&self, is_write: bool) -> u64 {
        let own = || self.accesses.iter().filter(|it| it.is_write == is_write);
        let range = |it: &Access| Some(Span::new(it.offset?, it.offset?.saturating_add(it.bytes)));
        let mut placed = Vec::from_iter(own().filter_map(range));
        Span::unite(&mut placed);
        let unplaced = own().filter(|it| it.offset.is_none()).map(|it| it.bytes);
        let all: u64 = unplaced.chain(placed.iter().map(|it| it.length())).sum();
        let until = placed.last().map_or(0, |it| it.end);
        if is_write || self.size == 0 { all } else { all.min(self.size.max(until)) }
    }

    fn add(&mut self, other: Self) {
        self.size = self.size.max(other.size);
        self.opened.note(other.opened);
        self.missed.note(other.missed);
        self.measured.note(other.measured);
        self.read.note(other.read);
        self.written.note(other.written);
        self.emptied.note(other.emptied);
        self.removed.note(other.removed);
        self.renamed.note(other.renamed);
        self.replaced.note(other.replaced);
        self.appends |= other.appends;
        self.is_listed |= other.is_listed;
        self.gap = self.gap.max(other.gap);
        self.is_cut_off |= other.is_cut_off;
        self.has_filter |= other.has_filter;
        self.mpi_modes.extend(other.mpi_modes);
        self.accesses.extend(other.accesses);
        for (layer, [read, written]) in other.moved {
            let sum = self.moved.entry(layer).or_default();
            *sum = [sum[0] + read, sum[1] + written];
        }
    }
}

#[derive(Default)]
pub struct Usages {
    pub files: BTreeMap<PathBuf, Usage>,
    /// How often each call was made by the program itself, and not from inside another.
    pub calls: BTreeMap<Call, u64>,
    /// How often each call failed, at any depth.
    pub failures: BTreeMap<Call, u64>,
}

impl Usages {
    pub fn add(&mut self, run: &Run) {
        let scan = |id| Scan::of(run, ProcessId::at(id));
        let scans: Vec<_> = (0..run.processes.len()).into_par_iter().map(scan).collect();
        let mut files = vec![Usage::default(); run.files.len()];
        for scan in scans {
            scan.files.into_iter().for_each(|(id, usage)| files[id.index()].add(usage));
            for (call, [own, failed]) in scan.calls {
                *self.calls.entry(call).or_default() += own;
                *self.failures.entry(call).or_default() += failed;
            }
        }
        for it in &run.mpi_files {
            let usage = &mut files[it.file.index()];
            usage.mpi_modes.extend(it.mode.iter().flat_map(|mode| mode.names()));
            usage.gap = it.views.iter().map(|view| view.gap).fold(usage.gap, u64::max);
        }
        for dataset in &run.program.datasets {
            files[dataset.file.index()].has_filter |= !dataset.filters.is_empty();
        }
        for (file, mut usage) in run.files.iter().zip(files) {
            usage.size = file.size;
            // The open itself may be in a row, which has no flags.
            if file.opened.truncate {
                usage.emptied.note(First::UNDATED);
            }
            let path = Path::new(OsStr::from_bytes(file.path.as_bytes()));
            if path.is_absolute() {
                self.files.entry(path.to_owned()).or_default().add(usage);
            }
        }
    }
}

/// Goes through the calls of one process.
#[derive(Default)]
struct Scan {
    started: u64,
    is_copier: bool,
    /// For accesses with their offsets.
    room: usize,
    files: FxHashMap<FileId, Usage>,
    /// Those of the program itself, and those that failed.
    calls: FxHashMap<Call, [u64; 2]>,
}

impl Scan {
    fn of(run: &Run, id: ProcessId) -> Self {
        let process = run.process(id);
        let program = process.executable.to_string();
        let mut scan = Self {
            started: run.started,
            is_copier: COPIERS.contains(&crate::text::base_name(&program)),
            room: MOST_ACCESSES / run.processes.len(),
            ..Self::default()
        };
        run.stream_unfiltered(id, &mut scan);
        for usage in scan.files.values_mut() {
            usage.is_cut_off =
                usage.written.happened() && (!process.ending.is_normal() || process.is_dismissed);
        }
        scan
    }

    /// A single call comes as a row of one, and only it has an `offset`.
    fn take(&mut self, it: &Row, offset: Option<u64>) {
        let counts = self.calls.entry(it.call).or_default();
        counts[0] += if it.parent.is_none() { it.count } else { 0 };
        counts[1] += if it.failed { it.count } else { 0 };
        let Some(file) = it.file.filter(|_| !it.call.is_pseudo()) else { return };
        let (start, end) = (First(self.started + it.first), First(self.started + it.last));
        let (usage, op, layer) =
            (self.files.entry(file).or_default(), it.call.op(), it.call.layer());
        // A `stat` in vain says nothing, since runtimes ask so before they make a file.
        let is_miss = if it.failed { op == Op::Open } else { op == Op::Read && it.bytes == 0 };
        if is_miss && it.parent.is_none() && !self.is_copier {
            usage.missed.note(start);
        }
        if matches!(layer, Layer::Hdf5 | Layer::Pnetcdf) && !it.failed {
            usage.moved.entry(layer).or_default();
        }
        match (it.call, op) {
            (Call::Unlink | Call::MpiFileDelete, _) => usage.removed.note(start),
            _ if it.failed => return,
            (Call::Rename, _) => usage.renamed.note(start),
            (Call::ListDirectory, _) => usage.is_listed = true,
            (Call::H5Fcreate | Call::NcCreate, _) => usage.emptied.note(start),
            (Call::Truncate, _) if it.bytes == 0 => usage.emptied.note(start),
            (Call::Truncate | Call::Fallocate | Call::Mkdir, _) => usage.written.note(start),
            (_, Op::Open) => usage.opened.note(start),
            (_, Op::Stat | Op::Seek) if it.parent.is_none() && layer == Layer::Posix => {
                usage.measured.note(start);
            }
            (_, Op::Read | Op::Write) => {
                usage.moved.entry(layer).or_default()[usize::from(op == Op::Write)] += it.bytes;
            }
            _ => {}
        }

        // What MPI reads in order to write it back, as in a sieve, the program never sees.
        let is_hidden =
            it.parent.is_some_and(|it| it.layer() == Layer::MpiIo && it.op() != Op::Read);
        let (is_write, is_read) = (op == Op::Write, op == Op::Read || it.call == Call::Mmap);
        if it.bytes == 0 || !(is_write || is_read && !is_hidden) {
            return;
        }
        match is_write {
            true => usage.written.note(start),
            false => usage.read.note(if it.count > 1 { start } else { end }),
        }
        if matches!(layer, Layer::Posix | Layer::Stdio) {
            let at = if is_write { start } else { end };
            let has_room = self.room > 0;
            self.room -= usize::from(has_room);
            let is_like = |it: &&mut Access| it.is_write == is_write && it.offset.is_none();
            match usage.accesses.iter_mut().rev().take(2).find(is_like).filter(|_| !has_room) {
                Some(sum) if is_write => sum.bytes += it.bytes,
                Some(sum) => (sum.at, sum.bytes) = (sum.at.max(at), sum.bytes + it.bytes),
                None => {
                    let offset = offset.filter(|_| has_room);
                    usage.accesses.push(Access { at, is_write, offset, bytes: it.bytes });
                }
            }
        }
    }
}

impl Sink for Scan {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let &Event { call, file, bytes, start: first, end: last, .. } = event;
        let (parent, failed) = (inside.last().map(|scope| scope.call), event.error != 0);
        let row = Row { call, parent, file, failed, bytes, first, last, ..Row::default() };
        self.take(&Row { count: 1, ..row }, event.offset);
        let Some(file) = file.filter(|_| !failed) else { return };
        let at = First(self.started + first);
        if event.truncates() {
            self.files.entry(file).or_default().emptied.note(at);
        } else if event.appends() {
            self.files.entry(file).or_default().appends = true;
        } else if let Some(target) = event.new_name() {
            self.files.entry(target).or_default().replaced.note(at);
        }
    }

    fn row(&mut self, row: &Row) {
        self.take(row, None);
    }
}
