//! What a process did in a stretch of time, and how that differs from another process.

use crate::analysis::Span;
use crate::model::{Bytes, Call, Layer, Nanos, Object, Op};

/// Files and collectives that a profile tells apart.
const NAMED: usize = 8;
/// Smaller shares of a delay are not kept as causes.
const SLIGHT: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// In no traced call, which includes point-to-point messages.
    #[default]
    Computing,
    Reading,
    Writing,
    Syncing,
    Locking,
    /// Opens, stats and the other file calls that move no data.
    Metadata,
    FileCollective,
    Communicating,
    /// In a collective that was itself held up by a late rank.
    Waiting,
    /// In HDF5 or PnetCDF, and in no call beneath.
    InLibrary,
    /// Not yet through `MPI_Init`.
    Starting,
    /// The tracer delivered its data.
    Tracing,
}

impl Activity {
    const ALL: [Self; 12] = [
        Self::Computing,
        Self::Reading,
        Self::Writing,
        Self::Syncing,
        Self::Locking,
        Self::Metadata,
        Self::FileCollective,
        Self::Communicating,
        Self::Waiting,
        Self::InLibrary,
        Self::Starting,
        Self::Tracing,
    ];

    /// `None` for an event that takes none of its thread's time.
    #[inline]
    pub(super) fn of(call: Call) -> Option<Self> {
        Some(match (call.layer(), call.op()) {
            _ if call == Call::Delivery => Self::Tracing,
            _ if call.is_span() && call.layer() != Layer::Posix => return None,
            (Layer::Mpi, Op::Communicate) => Self::Communicating,
            (Layer::Mpi, _) => Self::Starting,
            (Layer::MpiIo, _) if call.is_collective() => Self::FileCollective,
            (Layer::Hdf5 | Layer::Pnetcdf, _) => Self::InLibrary,
            (Layer::Posix | Layer::Stdio | Layer::MpiIo, op) => match op {
                Op::Read => Self::Reading,
                Op::Write | Op::Flush => Self::Writing,
                Op::Sync => Self::Syncing,
                Op::Lock => Self::Locking,
                _ => Self::Metadata,
            },
            _ => return None,
        })
    }
}

/// One reason why a rank was late.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cause {
    pub activity: Activity,
    /// The call and its object that explain most of it.
    pub call: Call,
    pub object: Object,
    /// Of the delay.
    pub share: f64,
    /// The typical rank read or wrote as much, only faster.
    pub same_work: bool,
}

#[derive(Clone, Copy, Debug)]
struct Named {
    activity: Activity,
    call: Call,
    object: Object,
    nanos: i64,
}

impl Named {
    #[inline]
    fn is_like(&self, other: &Self) -> bool {
        (self.activity, self.call, self.object) == (other.activity, other.call, other.object)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    length: Nanos,
    nanos: [i64; Activity::ALL.len()],
    bytes: [Bytes; Activity::ALL.len()],
    named: Vec<Named>,
}

impl Profile {
    pub fn new(span: Span) -> Self {
        Self { length: span.length(), ..Self::default() }
    }

    #[inline]
    pub fn add(
        &mut self,
        activity: Activity,
        call: Call,
        object: Object,
        nanos: Nanos,
        bytes: Bytes,
    ) {
        let nanos = nanos as i64;
        self.nanos[activity as usize] += nanos;
        self.bytes[activity as usize] = self.bytes[activity as usize].saturating_add(bytes);
        let new = Named { activity, call, object, nanos };
        if let Some(named) = self.named.iter_mut().find(|named| named.is_like(&new)) {
            named.nanos += nanos;
        } else if self.named.len() < NAMED {
            self.named.push(new);
        } else if let Some(least) = self.named.iter_mut().min_by_key(|named| named.nanos)
            && least.nanos < nanos
        {
            *least = new;
        }
    }

    /// Takes time that was added to HDF5 or PnetCDF, but was spent in calls beneath them.
    #[inline]
    pub fn lift(&mut self, nanos: Nanos) {
        self.nanos[Activity::InLibrary as usize] -= nanos as i64;
    }

    fn time(&self, activity: Activity) -> f64 {
        let time = |activity: Activity| self.nanos[activity as usize].max(0) as f64;
        match activity {
            Activity::Computing => {
                (self.length as f64 - Activity::ALL.map(time).iter().sum::<f64>()).max(0.0)
            }
            _ => time(activity),
        }
    }

    pub fn excess_over(&self, typical: &Self) -> Vec<Cause> {
        let excess = |activity| (self.time(activity) - typical.time(activity)).max(0.0);
        let total: f64 = Activity::ALL.map(excess).iter().sum();
        let notable =
            Activity::ALL.into_iter().filter(|&activity| excess(activity) > total * SLIGHT);
        let cause = |activity| {
            let (call, object) = self.explanation(typical, activity, excess(activity) as i64);
            let way = activity as usize;
            let same_work = matches!(
                activity,
                Activity::Reading | Activity::Writing | Activity::FileCollective
            ) && typical.bytes[way] > 0
                && self.bytes[way] <= typical.bytes[way].saturating_add(typical.bytes[way] / 4)
                && self.objects(activity) <= typical.objects(activity);
            Cause { activity, call, object, share: excess(activity) / total, same_work }
        };
        let mut causes: Vec<_> = notable.map(cause).collect();
        causes.sort_by(|a, b| b.share.total_cmp(&a.share));
        causes
    }

    fn objects(&self, activity: Activity) -> usize {
        self.named.iter().filter(|named| named.activity == activity).count()
    }

    /// The call whose extra time comes closest to `excess`. The longest may be one that every rank
    /// makes, each on a file of its own.
    fn explanation(&self, typical: &Self, activity: Activity, excess: i64) -> (Call, Object) {
        let distance = |named: &&Named| {
            let shared = typical.named.iter().find(|other| other.is_like(named));
            (named.nanos - shared.map_or(0, |other| other.nanos)).abs_diff(excess)
        };
        let best =
            self.named.iter().filter(|named| named.activity == activity).min_by_key(distance);
        best.map(|named| (named.call, named.object)).unwrap_or_default()
    }
}
