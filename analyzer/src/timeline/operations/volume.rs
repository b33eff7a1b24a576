//! Sums what file calls did.

use crate::model::{Bytes, Call, FileId, Op};
use crate::timeline::{Activity, Kind};

/// Encoding or decoding takes between these nanoseconds for a byte: a binary format's, and Python's
/// for text. A function that works for longer computes what it writes.
const CODING: (f64, f64) = (5.0, 250.0);
/// The nanoseconds that setting up a file may be taken to need.
const SETTING_UP: f64 = 1e6;
/// The most that a wrapper works around a library's call on a dataset. h5py takes a quarter of it.
const WRAPPING: f64 = 100_000.0;
/// In a smaller call, a library's work on the call outweighs that on its contents.
pub const SMALL_CALL: Bytes = 64 << 10;

/// With this share of an operation's bytes a file is its only one. The rest is as a rule modules
/// that it imports, or lines of a log.
const ONE_FILE: f64 = 0.9;

/// What some file calls did.
#[derive(Clone, Copy, Default)]
pub struct Volume {
    /// Read, and written.
    pub bytes: [f64; 2],
    pub opens: f64,
    pub calls: f64,
    /// The most nanoseconds of work that go with its small calls on datasets.
    pub wrapping: f64,
}

impl Volume {
    pub fn of(it: &Activity) -> Self {
        let (doing, calls, op) = (&it.doing, it.amount.calls as f64, it.doing.call.op());
        if !doing.kind.is_leaf() && !matches!(doing.call, Call::Fprintf | Call::Fscanf) {
            let is_small = doing.kind == Kind::Library
                && doing.dataset.is_some()
                && (matches!(op, Op::Read | Op::Write) || doing.call == Call::H5DsetExtent)
                && it.amount.mean_size() < SMALL_CALL;
            return Self {
                wrapping: if is_small { calls * WRAPPING } else { 0.0 },
                ..Self::default()
            };
        }
        let moved = |way| if op == way { it.amount.bytes as f64 } else { 0.0 };
        let opens = if op == Op::Open && !doing.failed { calls } else { 0.0 };
        Self { bytes: [moved(Op::Read), moved(Op::Write)], opens, calls, wrapping: 0.0 }
    }

    pub fn add(&mut self, other: Self, share: f64) {
        self.bytes = [0, 1].map(|way| self.bytes[way] + other.bytes[way] * share);
        self.opens += other.opens * share;
        self.calls += other.calls * share;
        self.wrapping += other.wrapping * share;
    }

    /// The most nanoseconds of a function's own work that these calls explain.
    pub fn most_work(&self) -> f64 {
        CODING.1 * self.moved() + SETTING_UP * self.opens + self.wrapping
    }

    /// The part of an operation's `work` that is for its files and not for their bytes. Where either
    /// could explain it, the files get no more than is usual.
    pub fn setting_up(&self, work: f64) -> f64 {
        let usual = (work - CODING.0 * self.moved()).min(SETTING_UP * self.opens);
        usual.max(work - CODING.1 * self.moved()).max(0.0)
    }

    pub fn moved(&self) -> f64 {
        self.bytes[0] + self.bytes[1]
    }
}

/// What an operation did with files.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub volume: Volume,
    /// For reads and for writes.
    files: [Option<Busiest>; 2],
}

#[derive(Clone, Copy)]
struct Busiest {
    file: FileId,
    /// It stands for others.
    is_many: bool,
    /// The bytes of the calls on it, and on all files.
    own: f64,
    all: f64,
}

impl Use {
    pub(super) fn add(&mut self, it: &Activity, share: f64) {
        self.volume.add(Volume::of(it), share);
        // A library may keep what it is given until the file is closed, so its own calls count too.
        let way = [Op::Read, Op::Write].iter().position(|&op| op == it.doing.call.op());
        let bytes = it.amount.bytes as f64 * share;
        let Some((way, file)) = way.zip(it.doing.file).filter(|_| bytes > 0.0) else { return };
        let new = Busiest { file, is_many: false, own: 0.0, all: 0.0 };
        let known = self.files[way].get_or_insert(new);
        if file != known.file && bytes > known.own {
            *known = Busiest { all: known.all, ..new };
        }
        known.all += bytes;
        if file == known.file {
            (known.own, known.is_many) = (known.own + bytes, known.is_many || it.files > 1);
        }
    }

    /// The file that it mostly wrote, or read, and whether there are others.
    pub fn file(&self, is_write: bool) -> Option<(FileId, bool)> {
        self.files[usize::from(is_write)]
            .map(|it| (it.file, it.is_many || it.own < ONE_FILE * it.all))
    }
}
