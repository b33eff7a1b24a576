//! How each process used each file: the evidence for rules about requests to the file system.

use super::Span;
use super::calls::{Calls, Route};
use crate::model::{Bytes, FileId, Nanos, Op, ProcessId};
use crate::report::{Direction, Layer};

/// Below this size the fixed cost of a request is a large part of its time on any file system.
pub const SMALL_REQUEST: Bytes = 128 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub calls: u64,
    pub bytes: Bytes,
    pub nanos: Nanos,
}

impl Amount {
    pub fn mean_size(&self) -> Bytes {
        self.bytes / self.calls.max(1)
    }

    /// In bytes a second.
    pub fn rate(&self) -> f64 {
        self.bytes as f64 * 1e9 / self.nanos.max(1) as f64
    }
}

impl std::ops::AddAssign for Amount {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.bytes += other.bytes;
        self.nanos += other.nanos;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

/// The reads or the writes of a [`Usage`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    /// Requests to the file system below [`SMALL_REQUEST`], and the others.
    pub small: Amount,
    pub large: Amount,
    /// Small stdio calls, which mostly stop at the stream's buffer.
    pub buffered: Amount,
    /// The MPI-IO calls above the requests.
    pub mpi: Amount,
    /// Bytes a second of the fastest large request.
    pub best_rate: f32,
    /// The commonest size of the small requests, if most have one.
    pub usual: Vote<Bytes>,
    /// When the small requests were made.
    pub small_span: Span,
    /// Small requests that a stream passed on because it was flushed or unbuffered.
    pub flushes: u64,
    /// Small requests that did not start where the one before ended.
    pub jumps: u64,
    /// The offsets that small requests reached.
    pub extent: Span,
    next_offset: Option<Bytes>,
}

/// Finds the value with more than half of the weight, if there is one (Boyer and Moore).
#[derive(Clone, Copy, Debug, Default)]
pub struct Vote<T> {
    pub leader: T,
    pub lead: u64,
}

impl<T: PartialEq> Vote<T> {
    #[inline(always)]
    pub fn add(&mut self, value: T, weight: u64) {
        if self.leader == value {
            self.lead += weight;
        } else if self.lead >= weight {
            self.lead -= weight;
        } else {
            *self = Self { leader: value, lead: weight - self.lead };
        }
    }
}

impl Flow {
    pub fn all(&self) -> Amount {
        [self.small, self.large, self.buffered].into_iter().sum()
    }

    #[inline(always)]
    fn request(&mut self, calls: &Calls, amount: Amount) {
        let size = calls.mean_size();
        if size >= SMALL_REQUEST {
            self.large += amount;
            self.best_rate = self.best_rate.max(size as f32 * 1e9 / calls.shortest.max(1) as f32);
            return;
        }
        self.small += amount;
        self.usual.add(size, calls.count);
        self.small_span.join(calls.span);
        if calls.layer == Layer::Stdio {
            self.flushes += calls.count;
        }
        if let Some(offsets) = calls.offsets {
            let before = self.next_offset.replace(offsets.next);
            self.jumps += offsets.jumps + u64::from(before.is_some_and(|at| at != offsets.first));
            self.extent.join(offsets.extent);
        }
    }

    /// Offsets mean nothing across files, so they are not merged.
    pub fn merge(&mut self, other: &Self) {
        self.small += other.small;
        self.large += other.large;
        self.buffered += other.buffered;
        self.mpi += other.mpi;
        self.best_rate = self.best_rate.max(other.best_rate);
        self.usual.add(other.usual.leader, other.usual.lead);
        self.small_span.join(other.small_span);
        self.flushes += other.flushes;
    }
}

/// What one process did to one file by one route.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub process: ProcessId,
    /// `None` for the sum of the process's many lesser files.
    pub file: Option<FileId>,
    /// How many files it stands for.
    pub files: u32,
    pub route: Route,
    /// By [`Direction`].
    pub flows: [Flow; 2],
    /// Reads made inside an MPI-IO write; they are not in `flows`.
    pub read_back: Amount,
    pub syncs: Amount,
    pub locks: Amount,
    /// Opens, closes, stats and changes of names.
    pub metadata: Amount,
    /// Seeks, which come with small requests and go with them.
    pub seek_nanos: Nanos,
    /// Time in outermost calls.
    pub outer: Nanos,
    pub span: Span,
    /// How many threads of the process did I/O at once: what turns its times into wall-clock time.
    pub concurrency: f64,
}

impl Usage {
    pub fn flow(&self, direction: Direction) -> &Flow {
        &self.flows[usize::from(direction == Direction::Write)]
    }

    /// Time in this usage's calls as wall-clock seconds.
    pub fn wall(&self, nanos: Nanos) -> f64 {
        nanos as f64 / 1e9 / self.concurrency
    }

    /// Time that independent MPI-IO reads and writes spent in the library itself.
    pub fn library_nanos(&self) -> Nanos {
        let above = self.flows.iter().map(|flow| flow.mpi.nanos).sum::<Nanos>();
        let beneath = self.flows.iter().map(|flow| flow.all().nanos).sum::<Nanos>();
        let beneath = beneath + self.read_back.nanos + self.locks.nanos + self.seek_nanos;
        if self.route == Route::Independent { above.saturating_sub(beneath) } else { 0 }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, calls: &Calls) {
        self.span.join(calls.span);
        self.outer += if calls.within == 0 { calls.nanos } else { 0 };
        let amount = Amount { calls: calls.count, bytes: calls.bytes, nanos: calls.nanos };
        let flow = &mut self.flows[usize::from(calls.direction != Direction::Read)];
        if !calls.reaches_file_system() {
            if calls.layer == Layer::MpiIo && calls.direction != Direction::Other {
                flow.mpi += amount;
            }
            return;
        }
        match calls.call.op() {
            Op::Read | Op::Write | Op::Flush if calls.failed => {}
            Op::Read if calls.mpi_call.is_some_and(|call| call.op() == Op::Write) => {
                self.read_back += amount;
            }
            Op::Read | Op::Write => {
                let held = calls.layer == Layer::Stdio && !calls.unbuffered;
                if held && calls.mean_size() < SMALL_REQUEST {
                    flow.buffered += amount;
                } else {
                    flow.request(calls, amount);
                }
            }
            Op::Flush if calls.bytes > 0 => {
                flow.request(calls, amount);
                flow.buffered.bytes = flow.buffered.bytes.saturating_sub(calls.bytes);
            }
            Op::Sync => self.syncs += amount,
            Op::Lock => self.locks += amount,
            Op::Open | Op::Close | Op::Stat | Op::Namespace => self.metadata += amount,
            Op::Seek => self.seek_nanos += calls.nanos,
            _ => {}
        }
    }

    /// The phases of a nonblocking call have no direction, so its read-backs show only now.
    pub(super) fn settle(&mut self) {
        let [reads, writes] = &mut self.flows;
        if reads.mpi.calls == 0 && writes.mpi.calls > 0 {
            self.read_back += std::mem::take(reads).all();
        }
    }

    fn merge(&mut self, other: &Self) {
        self.files += other.files;
        self.flows.iter_mut().zip(&other.flows).for_each(|(own, other)| own.merge(other));
        self.read_back += other.read_back;
        self.syncs += other.syncs;
        self.locks += other.locks;
        self.metadata += other.metadata;
        self.seek_nanos += other.seek_nanos;
        self.outer += other.outer;
        self.span.join(other.span);
    }
}

/// Keeps the `most` usages of one process that took longest, and sums the others by route.
pub(super) fn condense(usages: &mut Vec<Usage>, most: usize) {
    if usages.len() <= most {
        return;
    }
    let time = |usage: &Usage| usage.outer.max(usage.flows.iter().map(|f| f.all().nanos).sum());
    usages.sort_by_cached_key(|usage| std::cmp::Reverse(time(usage)));
    let mut sums: Vec<Usage> = Vec::new();
    for usage in usages.drain(most..) {
        let at = sums.iter().position(|sum| sum.route == usage.route).unwrap_or_else(|| {
            let Usage { process, route, concurrency, .. } = usage;
            sums.push(Usage { process, route, concurrency, ..Usage::default() });
            sums.len() - 1
        });
        sums[at].merge(&usage);
    }
    usages.extend(sums);
}
