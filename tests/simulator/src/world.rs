//! All the ranks of a running job, and what they do together outside MPI-IO.

use iotrace_format::event::sequence;
use iotrace_format::note::RankRun;
use iotrace_format::{Call, ObjectId};

use crate::Seconds;
use crate::draw::Draw;
use crate::machine::Machine;
use crate::rank::{NO_OFFSET, Rank, WORLD, owner_frame, synchronise};

pub struct World<'a> {
    pub machine: &'a Machine,
    pub ranks: Vec<Rank>,
    collectives: u64,
    parts: u64,
    last_object: ObjectId,
}

impl<'a> World<'a> {
    pub fn start(machine: &'a Machine, seed: u64, recorded: bool) -> Self {
        let ranks = (0..machine.ranks).map(|rank| Rank::start(machine, rank, seed, recorded));
        Self { machine, ranks: ranks.collect(), collectives: 0, parts: 0, last_object: WORLD }
    }

    /// Begins a part of the job. A job and its cured twin have the same luck in the same part, so
    /// that the difference between them is the cure's alone.
    pub fn next_part(&mut self) {
        self.parts += 1;
        self.ranks.iter_mut().for_each(|rank| rank.reseed(self.parts));
    }

    /// An id that no process has used. Each may define it in its own way.
    pub fn new_object(&mut self) -> ObjectId {
        self.last_object.0 += 1;
        self.last_object
    }

    pub fn members(&mut self, run: RankRun) -> Vec<&mut Rank> {
        let from_first = self.ranks[run.first as usize..].iter_mut();
        from_first.step_by(run.stride as usize).take(run.count as usize).collect()
    }

    pub fn compute(&mut self, seconds: Seconds) {
        for rank in &mut self.ranks {
            rank.now += seconds * (1.0 + self.machine.compute_spread * rank.rng.bell());
        }
    }

    /// A collective on `MPI_COMM_WORLD` that goes on for `extra` once all have met.
    pub fn communicate(&mut self, call: Call, bytes: u64, extra: Seconds) {
        self.collectives += 1;
        let mut ranks: Vec<_> = self.ranks.iter_mut().collect();
        for rank in &mut ranks {
            rank.enter(call, WORLD, sequence(0, self.collectives));
        }
        synchronise(self.machine, &mut ranks);
        let moving = (bytes * ranks.len() as u64) as f64 / self.machine.network_bandwidth;
        let rest = (extra + moving) * ranks[0].rng.jitter(0.1);
        for rank in ranks {
            rank.now += rest;
            rank.leave(NO_OFFSET, bytes);
        }
    }

    /// When the last rank gets to where it now stands.
    pub fn end(&self) -> Seconds {
        self.ranks.iter().map(|rank| rank.now).fold(0.0, f64::max)
    }

    /// Ends the job, and gives its trace.
    pub fn finish(self) -> Vec<u8> {
        let end = self.end();
        let mut trace = owner_frame();
        for rank in self.ranks {
            trace.extend(rank.finish(end));
        }
        trace
    }
}
