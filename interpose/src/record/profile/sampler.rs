//! The sampled threads of a process, and the work of one visit to them.

use iotrace_format::fact::Fact;
use iotrace_format::note::Clock;
use iotrace_format::profile::{Record, Stretches, Thinner, Unsampled};

use super::output::Output;
use super::rings::Rings;
use super::schedule::Schedule;
use crate::record;
use crate::record::session::Session;
use crate::settings::{Sampling, Settings};
use crate::sys::{clock, seccomp};

/// Besides the main thread, the first few that compute and make traced calls are sampled.
const MOST_THREADS: usize = 3;

pub struct Sampler {
    threads: Vec<(Rings, Thinner)>,
    schedule: Option<Schedule>,
    stretches: Stretches,
    pub output: Output,
    /// The last visit, or the start.
    visited: Clock,
    /// Why the main thread is not sampled. No other thread tries then.
    failure: Option<Unsampled>,
    is_failure_told: bool,
    /// The threads that may still try.
    tries: u32,
}

/// One reading of two clocks. The wall clock is not needed.
fn reading() -> Clock {
    Clock { counter: clock::now(), monotonic_ns: clock::monotonic_ns(), wall_ns: 0 }
}

/// The value of one clock at an instant of the other, from two readings of both.
fn between([from, to]: [(u64, u64); 2], at: u64) -> u64 {
    let share = (at as i64 - from.0 as i64) as f64 / to.0.saturating_sub(from.0).max(1) as f64;
    from.1.saturating_add_signed((share * to.1.saturating_sub(from.1) as f64) as i64)
}

impl Sampler {
    pub fn new(settings: &Settings) -> Option<Self> {
        let failure = match settings.sampling {
            Sampling::Off => Some(Unsampled::Off),
            Sampling::Auto if seccomp::is_filtered() => Some(Unsampled::Filtered),
            _ => None,
        };
        Some(Self {
            threads: Vec::new(),
            schedule: None,
            stretches: Stretches::default(),
            output: Output::new()?,
            visited: reading(),
            failure,
            is_failure_told: false,
            tries: 64,
        })
    }

    /// Begins to sample the calling thread, unless that is done or cannot be.
    pub fn adopt(&mut self, thread: u32, is_main: bool, settings: &Settings) {
        if is_main && self.schedule.is_none() && self.tries > 0 {
            self.schedule = Schedule::begin(thread, reading());
            self.tries -= u32::from(self.schedule.is_none());
        }
        if self.failure.is_some()
            || self.threads.iter().any(|(rings, _)| rings.thread == thread)
            || !is_main && (self.tries == 0 || self.threads.len() >= MOST_THREADS)
        {
            return;
        }
        self.tries = self.tries.saturating_sub(1);
        // The program may have put up a filter since it started.
        if !is_main && settings.sampling == Sampling::Auto && seccomp::is_filtered() {
            return;
        }
        match Rings::open(thread, is_main) {
            Ok(rings) => self.threads.push((rings, Thinner::default())),
            Err(why) if is_main || self.threads.is_empty() => self.failure = Some(why),
            Err(_) => {}
        }
    }

    /// Records what happened since the last visit. The calling thread's last call began at the
    /// counter reading `call`. With `is_last`, nothing is held back.
    pub fn visit(&mut self, session: &'static Session, thread: u32, call: u64, is_last: bool) {
        if let Some(why) = self.failure.filter(|_| !self.is_failure_told) {
            self.is_failure_told = true;
            record::fact(session, &Fact::Unsampled(why));
        }
        let (now, output) = (reading(), &mut self.output);
        if thread == session.pid
            && let Some(schedule) = &mut self.schedule
            && let Some((stretch, nanos)) = schedule.advance(thread, now)
        {
            for done in self.stretches.add(stretch, nanos, &output.pace).into_iter().flatten() {
                output.push(session, &Record::Scheduled(done));
            }
        }
        let readings = [std::mem::replace(&mut self.visited, now), now];
        let counter = |at| between(readings.map(|it| (it.monotonic_ns, it.counter)), at);
        let call = between(readings.map(|it| (it.counter, it.monotonic_ns)), call);
        self.threads.retain_mut(|(rings, thinner)| {
            let (used, owner) = (rings.used(), rings.thread);
            let is_last = is_last || used.is_none();
            thinner.begin(used.unwrap_or(0), &output.pace);
            let instants = [if owner == thread { call } else { 0 }, now.monotonic_ns];
            rings.empty(used.unwrap_or(0), instants, is_last, &mut |at, weight, sample| {
                if let Some(weight) = thinner.weigh(weight, &output.pace) {
                    let innermost = sample.and_then(|sample| output.stack(session, sample));
                    let at = counter(at);
                    output.push(session, &Record::Sample { thread: owner, at, weight, innermost });
                }
            });
            if is_last && let weight @ 1.. = thinner.finish() {
                let at = now.counter;
                output
                    .push(session, &Record::Sample { thread: owner, at, weight, innermost: None });
            }
            used.is_some()
        });
        if is_last {
            let open = self.stretches.finish().into_iter();
            open.for_each(|open| output.push(session, &Record::Scheduled(open)));
            output.write(session);
        }
        output.write_when_due(session, now.monotonic_ns);
    }
}
