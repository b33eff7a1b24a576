//! One thread's part of the profile: its stretches, its page faults and its samples.

use iotrace_format::profile::{Record, Scheduled, Stretches, Thinner, Unsampled};

use super::faults::{Faulting, Tools};
use super::may_sample;
use super::meter::{Meter, Reader};
use super::rings::Rings;
use crate::sys::perf;

/// A thread that ran for less than one part in this many of a step was idle.
const IDLE: u64 = 16;

pub struct Followed {
    pub id: u32,
    pub meter: Meter,
    is_main: bool,
    stretches: Stretches,
    faulting: Faulting,
    rings: Option<(Rings, Thinner)>,
    /// Its CPU time at the last round, and how much that had grown since the one before.
    pub at_round: (u64, u64),
}

/// What is the same for all threads in one visit.
pub struct Visit<'a> {
    pub tools: Tools<'a>,
    pub counts_fetches: bool,
    /// The CPU time that stretches, written or open, stand for.
    pub accounted: &'a mut u64,
}

impl Followed {
    pub fn new(id: u32, is_main: bool, meter: Meter) -> Self {
        let (stretches, faulting) = Default::default();
        Self { id, meter, is_main, stretches, faulting, rings: None, at_round: (meter.cpu, 0) }
    }

    pub fn is_sampled(&self) -> bool {
        self.rings.is_some()
    }

    pub fn open_rings(&mut self) -> Result<(), Unsampled> {
        let leader = self.faulting.open_rings(self.id, self.is_main);
        let rings = Rings::open(self.id, self.is_main, leader.as_ref().map(|it| &it.0));
        leader.inspect(|(leader, most)| perf::start(leader, *most));
        self.rings = Some((rings.inspect_err(|_| self.close_rings())?, Thinner::default()));
        Ok(())
    }

    pub fn close_rings(&mut self) {
        self.rings = None;
        self.faulting.close_rings();
    }

    /// Records what the thread did since it was last read, and says whether it still exists. Its
    /// last call began at the monotonic time `call`. With `is_last`, nothing is held back.
    pub fn read(&mut self, visit: &mut Visit<'_>, by: Reader, call: u64, is_last: bool) -> bool {
        let stretches = self.meter.advance(self.id, visit.tools.scale.1, by);
        for (mut stretch, nanos) in stretches.into_iter().flatten().flatten() {
            *visit.accounted += stretch.running;
            stretch.fetched = stretch.fetched.filter(|_| visit.counts_fetches);
            let [earlier, own] = self.stretches.add(stretch, nanos, &visit.tools.output.pace);
            self.write(earlier, visit);
            if stretch.major_faults > 0 {
                self.faulting.gather(&stretch, &mut visit.tools);
            } else if stretch.minor_faults > 0 {
                self.faulting.gather_read_ahead(&stretch, nanos, &mut visit.tools);
            }
            self.write(own, visit);
        }
        let is_last = is_last || stretches.is_none();
        let is_spent = self.faulting.is_spent();
        let is_outgrown = self.rings.as_ref().is_some_and(|it| it.0.are_outgrown());
        let renews = (is_spent || is_outgrown) && may_sample(visit.tools.session.settings).is_ok();
        self.empty_rings(&mut visit.tools, call, is_last || is_spent || renews);
        if renews && !is_last {
            self.close_rings();
            let _ = self.open_rings();
        }
        if is_last {
            let open = self.stretches.finish();
            self.write(open, visit);
        }
        stretches.is_some()
    }

    /// Only the main thread's idle time is written. What little the others ran goes to one sum.
    fn write(&mut self, stretch: Option<Scheduled>, visit: &mut Visit<'_>) {
        let Some(stretch) = stretch else { return };
        let Tools { session, output, .. } = &mut visit.tools;
        let step = output.pace.step();
        let has_read = stretch.major_faults > 0 || stretch.fetched > Some(0);
        if self.is_main || stretch.running >= step / IDLE || has_read && step != u64::MAX {
            output.push(session, &Record::Stretch { thread: self.id, stretch });
            self.faulting.write(self.id, &mut visit.tools);
        } else {
            *visit.accounted -= stretch.running;
            self.faulting.discard();
        }
    }

    fn empty_rings(&mut self, tools: &mut Tools<'_>, call: u64, is_last: bool) {
        let Some((rings, thinner)) = &mut self.rings else { return };
        let (Tools { session, output, scale, .. }, thread) = (tools, self.id);
        let used = rings.used().unwrap_or(0);
        thinner.begin(used, &output.pace);
        rings.empty(used, [call, scale.1.nanos], is_last, &mut |at, weight, sample| {
            if let Some(weight) = thinner.weigh(weight, &output.pace) {
                let innermost = sample.and_then(|sample| output.stack(session, sample));
                let at = scale.counter_at(at);
                output.push(session, &Record::Sample { thread, at, weight, innermost });
            }
        });
        if is_last && let weight @ 1.. = thinner.finish() {
            let at = scale.1.counter;
            output.push(session, &Record::Sample { thread, at, weight, innermost: None });
        }
    }
}
