//! Finds the files and the code of a thread's major page faults.
//!
//! The meter has their exact number. Rings sample them, each taking over where the one before
//! filled up, as those of `rings` do. With no rings, the files that gained pages get the faults.

use iotrace_format::ObjectId;
use iotrace_format::profile::{Faults, Record, Scheduled};

use super::mappings::Finder;
use super::may_sample;
use super::meter::Scale;
use super::output::Output;
use crate::record::session::Session;
use crate::sys::file::Fd;
use crate::sys::perf::{self, Copied, Counted, Ring};

/// The size in KiB of the ring that samples each fault, and the period and size of the slower ones.
type Plan = (usize, &'static [(u64, usize)]);

/// They reach 64,000 faults and 8,000.
const MAIN: Plan = (16, &[(37, 16), (1999, 16)]);
const OTHER: Plan = (4, &[(503, 8)]);
/// A sample takes half a microsecond, so the first ring ends after this many faults. It is opened
/// again when they come no faster than it can hold them.
const EACH_OF_FIRST: u64 = 1024;
/// Rings add some microseconds to a fault, whose thread leaves the core. So after this many, when
/// those of faults are full, the slowest stops all of the thread's until its next visit.
const STOP_AFTER: u64 = 64_000;
/// Room for the frame that touched the page, and for its caller if that was `memcpy`.
const SAMPLE_SIZE: usize = 512;
/// A stretch names one file for each of these bytes in the allowance, within `FILES`.
const ALLOWANCE_FOR_A_FILE: u64 = 16 << 10;
const FILES: (u64, u64) = (2, 64);
/// A thread that was off the core for less than one part in this many waited for no pages.
const SLIGHT: u64 = 16;

#[derive(Default)]
pub struct Faulting {
    /// With the faults that it will still sample.
    first: Option<(Ring, u64)>,
    slower: Vec<Ring>,
    /// The faults since they were opened.
    counted: u64,
    /// The thread, and the size of its first ring in bytes.
    owner: (u32, usize),
    /// Those of the stretch that is not yet written, each with the faults that its stack stands for.
    pending: Vec<(Faults, u64)>,
}

/// What all threads share.
pub struct Tools<'a> {
    pub session: &'static Session,
    pub output: &'a mut Output,
    pub finder: &'a mut Finder,
    pub scale: Scale,
}

impl Faulting {
    /// Without rings if the kernel gives none. Gives the leader for the thread's other rings, with
    /// the count to [`perf::start`] it with once they have joined.
    pub fn open_rings(&mut self, thread: u32, is_main: bool) -> Option<(Fd, u64)> {
        let (first, slower) = if is_main { MAIN } else { OTHER };
        let open = |leader: Option<&Fd>, counted, &(period, size): &(u64, usize)| {
            Ring::open((thread, leader), counted, period, size << 10, SAMPLE_SIZE).ok()
        };
        (self.owner, self.counted) = ((thread, first << 10), 0);
        let (slowest, others) = slower.split_last()?;
        let (last, leader) = open(None, Counted::FirstMajorFaults, slowest)?;
        self.open_first();
        let others = others.iter().filter_map(|it| open(Some(&leader), Counted::MajorFaults, it));
        self.slower = others.map(|it| it.0).chain([last]).collect();
        Some((leader, STOP_AFTER / slowest.0))
    }

    /// Whether the thread's rings have stopped, or would within too few further faults.
    pub fn is_spent(&self) -> bool {
        !self.slower.is_empty() && self.counted >= STOP_AFTER / 2
    }

    fn open_first(&mut self) {
        let ((thread, size), counted) = (self.owner, Counted::FirstMajorFaults);
        let opened = Ring::open((thread, None), counted, 1, size, SAMPLE_SIZE).ok();
        opened.iter().for_each(|(_, event)| perf::start(event, EACH_OF_FIRST));
        self.first = opened.map(|(ring, _)| (ring, EACH_OF_FIRST));
    }

    pub fn close_rings(&mut self) {
        (self.first, self.slower) = (None, Vec::new());
    }

    /// Takes in the faults of a stretch that has just ended.
    pub fn gather(&mut self, stretch: &Scheduled, tools: &mut Tools<'_>) {
        self.counted += stretch.major_faults;
        self.read_rings(stretch, tools);
        let rings = self.first.iter().map(|it| &it.0).chain(&self.slower);
        rings.for_each(|ring| ring.empty_until(ring.waiting().end));
        let is_slow = stretch.major_faults <= (self.owner.1 / SAMPLE_SIZE) as u64;
        self.first = self.first.take().and_then(|(ring, left)| {
            Some((ring, left.checked_sub(stretch.major_faults).filter(|&left| left > 0)?))
        });
        let was_sampled = self.first.is_none() && !self.slower.is_empty();
        if was_sampled && is_slow && may_sample(tools.session.settings).is_ok() {
            self.open_first();
        }
    }

    fn read_rings(&mut self, stretch: &Scheduled, tools: &mut Tools<'_>) {
        let Self { first, slower, pending, .. } = self;
        let (samples, overflowed) = weighed(first.as_ref(), slower, stretch.major_faults);
        let whole = |object, count| {
            let (start, end) = (stretch.start, stretch.end);
            Faults { start, end, count, object, innermost: None }
        };
        let sampled: u64 = samples.iter().map(|it| it.1).sum();
        let unsampled = stretch.major_faults.saturating_sub(sampled);
        // The rings may also have been opened only after most of the faults.
        if !overflowed && unsampled > sampled {
            for (file, count) in tools.finder.share_out(tools.session, unsampled) {
                keep(pending, whole(file, count), None, tools);
            }
        }
        // Faults that outlasted the rings went on as the sampled ones did.
        let all = if overflowed { stretch.major_faults } else { sampled };
        let time = |sample: &(Copied<'_>, u64)| tools.scale.counter_at(sample.0.monotonic_ns);
        if let Some((first, last)) = samples.first().map(time).zip(samples.last().map(time)) {
            // A sample is taken when its fault is over.
            let each =
                if sampled > 1 { last.saturating_sub(first) / (sampled - 1) } else { u64::MAX };
            let start = first.saturating_sub(each.saturating_mul(2)).max(stretch.start);
            let later = each.saturating_mul(2 * unsampled);
            let end = last.saturating_add(if overflowed { later } else { 0 }).min(stretch.end);
            let mut so_far = 0;
            for (sample, weight) in &samples {
                let count = (so_far + weight) * all / sampled - so_far * all / sampled;
                so_far += weight;
                let object = tools.finder.place(tools.session, sample.address, count);
                let faults = Faults { start: start.min(end), end, ..whole(object, count) };
                keep(pending, faults, Some(sample), tools);
            }
        }
    }

    /// A stretch with no major fault may still have waited for pages that were being read ahead.
    pub fn gather_read_ahead(&mut self, stretch: &Scheduled, nanos: u64, tools: &mut Tools<'_>) {
        let known = stretch.running + stretch.delayed + stretch.slept + stretch.waited;
        let has_signs = stretch.fetched > Some(0) || nanos.saturating_sub(known) > nanos / SLIGHT;
        if has_signs && let Some(object) = tools.finder.streamed(stretch.minor_faults) {
            let (start, end) = (stretch.start, stretch.end);
            keep(
                &mut self.pending,
                Faults { start, end, count: 0, object, innermost: None },
                None,
                tools,
            );
        }
    }

    pub fn write(&mut self, thread: u32, tools: &mut Tools<'_>) {
        for (faults, _) in self.pending.drain(..) {
            tools.output.push(tools.session, &Record::Faults { thread, faults });
        }
    }

    pub fn discard(&mut self) {
        self.pending.clear();
    }
}

/// The samples in order, each with the faults that it stands for, and whether they skip some.
fn weighed<'a>(
    first: Option<&'a (Ring, u64)>,
    slower: &'a [Ring],
    faults: u64,
) -> (Vec<(Copied<'a>, u64)>, bool) {
    let (mut samples, mut covered, mut left) = (Vec::new(), 0, faults);
    let first = first.map(|(ring, room)| (ring, faults > *room));
    let mut skips = first.is_none();
    for (ring, has_ended) in first.into_iter().chain(slower.iter().map(|ring| (ring, false))) {
        let waiting = ring.waiting();
        let is_full = has_ended || ring.is_full(&waiting);
        for sample in ring.samples(waiting) {
            if sample.monotonic_ns > covered && left > 0 {
                let weight = ring.period.min(left);
                (covered, left) = (sample.monotonic_ns, left - weight);
                samples.push((sample, weight));
            }
        }
        if !is_full {
            break;
        }
        skips = true;
    }
    let skips = skips && !samples.is_empty();
    (samples, skips)
}

/// Joins faults to the others on their file. The stack is that of the weightiest sample.
fn keep(
    pending: &mut Vec<(Faults, u64)>,
    mut new: Faults,
    sample: Option<&Copied<'_>>,
    tools: &mut Tools<'_>,
) {
    let most = (tools.output.pace.allowance / ALLOWANCE_FOR_A_FILE).clamp(FILES.0, FILES.1);
    if pending.len() as u64 >= most && pending.iter().all(|it| it.0.object != new.object) {
        new.object = ObjectId::NONE;
    }
    if pending.iter().all(|it| it.0.object != new.object) {
        pending.push((Faults { count: 0, ..new }, 0));
    }
    for (kept, weight) in pending.iter_mut().filter(|it| it.0.object == new.object) {
        (kept.end, kept.count) = (kept.end.max(new.end), kept.count + new.count);
        if let Some(sample) = sample.filter(|_| new.count > *weight) {
            (kept.innermost, *weight) = (tools.output.stack(tools.session, sample), new.count);
        }
    }
}
