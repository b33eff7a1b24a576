//! What a trace shows of the job's use of each file, over all the programs that the job ran.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::model::{Call, Event, FileId, Layer, Op, ProcessId, Row, Run, Scope, Sink};

/// The topmost first. Settings reach a file only through these.
const LIBRARIES: [Layer; 3] = [Layer::Hdf5, Layer::Pnetcdf, Layer::MpiIo];
/// How many reads and writes of a run keep their offsets, shared out among its processes.
const MOST_ACCESSES: usize = 1 << 22;
/// These look at their target only to see whether it is a folder.
const COPIERS: [&str; 4] = ["cp", "mv", "ln", "install"];

/// The first time that something happened, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct First(u64);

impl First {
    pub const NEVER: Self = Self(u64::MAX);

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
    /// Away from this name. The trace does not say where to.
    pub renamed: First,
    /// The widest usual gap in its MPI views. A library may read across gaps.
    pub gap: u64,
    /// A process wrote to it and did not end normally.
    pub is_cut_off: bool,
    pub mpi_modes: Vec<&'static str>,
    pub accesses: Vec<Access>,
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

    fn add(&mut self, other: Self) {
        self.opened.note(other.opened);
        self.missed.note(other.missed);
        self.measured.note(other.measured);
        self.read.note(other.read);
        self.written.note(other.written);
        self.emptied.note(other.emptied);
        self.removed.note(other.removed);
        self.renamed.note(other.renamed);
        self.gap = self.gap.max(other.gap);
        self.is_cut_off |= other.is_cut_off;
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
        for (file, mut usage) in run.files.iter().zip(files) {
            // The trace does not say which open had `O_TRUNC`.
            if file.opened.truncate {
                let is_only_opened = !usage.written.happened() && !usage.read.happened();
                usage.emptied.note(if is_only_opened { usage.opened } else { usage.written });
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
    /// Files that a `stat` did not find. Runtimes ask so just before they make a file; it was a
    /// search for an input only if the process opened and closed another file first.
    absent: FxHashMap<FileId, First>,
    /// Those of them since which it has opened another.
    passed: FxHashMap<FileId, First>,
}

/// One call, or a row of like ones.
struct Calls {
    call: Call,
    /// The innermost call around it.
    parent: Option<Call>,
    file: Option<FileId>,
    count: u64,
    offset: Option<u64>,
    bytes: u64,
    start: u64,
    end: u64,
    has_failed: bool,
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
            usage.is_cut_off = usage.written.happened() && !process.ending.is_normal();
        }
        scan
    }

    fn take(&mut self, it: Calls) {
        let counts = self.calls.entry(it.call).or_default();
        counts[0] += if it.parent.is_none() { it.count } else { 0 };
        counts[1] += if it.has_failed { it.count } else { 0 };
        let Some(file) = it.file.filter(|_| !it.call.is_pseudo()) else { return };
        let (start, end) = (First(self.started + it.start), First(self.started + it.end));
        if it.parent.is_none() && !self.is_copier {
            self.follow_search(&it, file, start);
        }
        let (usage, op, layer) =
            (self.files.entry(file).or_default(), it.call.op(), it.call.layer());
        if matches!(layer, Layer::Hdf5 | Layer::Pnetcdf) && !it.has_failed {
            usage.moved.entry(layer).or_default();
        }
        match (it.call, op) {
            (Call::Unlink | Call::MpiFileDelete, _) => usage.removed.note(start),
            _ if it.has_failed => return,
            (Call::Rename, _) => usage.renamed.note(start),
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
            let (at, offset) = (if is_write { start } else { end }, it.offset);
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

    /// Notes the files that the program tried as inputs in vain.
    fn follow_search(&mut self, it: &Calls, file: FileId, at: First) {
        let mut miss = |file, at| self.files.entry(file).or_default().missed.note(at);
        match (it.call.op(), it.has_failed) {
            (Op::Open, true) => miss(file, at),
            (Op::Read, false) if it.bytes == 0 => miss(file, at),
            (Op::Stat, true) => _ = self.absent.entry(file).or_insert(at),
            (Op::Open, false)
                if self.absent.remove(&file).or(self.passed.remove(&file)).is_none() =>
            {
                self.passed.extend(self.absent.drain());
            }
            (Op::Close, false) => {
                self.passed.drain().for_each(|(file, at)| miss(file, at));
            }
            _ => {}
        }
    }
}

impl Sink for Scan {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        let &Event { call, file, offset, bytes, start, end, error, .. } = event;
        let (parent, has_failed) = (inside.last().map(|scope| scope.call), error != 0);
        self.take(Calls { call, parent, file, count: 1, offset, bytes, start, end, has_failed });
    }

    fn row(&mut self, row: &Row) {
        let &Row { call, parent, file, count, bytes, first, last, failed, .. } = row;
        let (start, end, has_failed) = (first, last, failed);
        self.take(Calls { call, parent, file, count, offset: None, bytes, start, end, has_failed });
    }
}
