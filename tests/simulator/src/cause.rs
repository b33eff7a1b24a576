//! The causes of slowness, each as a change to a job and the cure for it.

use std::ops::Range;

use clap::ValueEnum;
use iotrace_format::Call;

use crate::activity::{Activity, Checkpoint, Delay, Interface, Placement, Stream};
use crate::draw::{Draw, Rng};
use crate::healthy::aggregate;
use crate::job::Job;
use crate::mpiio::{Direction, Interleaving};
use crate::{KIB, MIB, Seconds};

/// A cause has the name of the rule that ought to report it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Cause {
    LateArrival,
    CollectiveImbalance,
    SlowExchange,
    FewAggregators,
    SlowFirstCollective,
    ReadModifyWrite,
    CollectiveStorm,
    SmallWriteStorm,
    SmallReadStorm,
    IndependentIo,
    SerializedIo,
    SyncStorm,
    LockWait,
    MetadataStorm,
    SlowWriter,
    SlowSynchronization,
    Oversubscribed,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.to_possible_value().expect("none is skipped").get_name())
    }
}

/// One planting of a cause. The same seed gives the same fault, cured or not.
pub(crate) struct Planting<'a> {
    pub job: &'a mut Job,
    pub rng: Rng,
    /// Roughly what it should cost in each step.
    pub seconds: Seconds,
    pub cured: bool,
}

/// The ranks to blame, if it is not all of them.
pub(crate) type Culprits = Option<Range<u32>>;

impl Planting<'_> {
    pub fn plant(mut self, cause: Cause) -> Culprits {
        match cause {
            Cause::LateArrival => return self.late_arrival(),
            Cause::CollectiveImbalance => return self.imbalance(),
            Cause::SmallWriteStorm => return self.small_requests(Direction::Write),
            Cause::SmallReadStorm => return self.small_requests(Direction::Read),
            Cause::SlowWriter => return self.slow_writer(),
            Cause::SlowExchange => self.slow_exchange(),
            Cause::FewAggregators => self.few_aggregators(),
            Cause::SlowFirstCollective => self.slow_first_collective(),
            Cause::ReadModifyWrite => self.read_modify_write(),
            Cause::CollectiveStorm => self.collective_storm(),
            Cause::IndependentIo => self.independent_io(),
            Cause::SerializedIo => self.serialized_io(),
            Cause::SyncStorm => self.sync_storm(),
            Cause::LockWait => self.lock_wait(),
            Cause::MetadataStorm => self.metadata_storm(),
            Cause::SlowSynchronization => self.slow_synchronization(),
            Cause::Oversubscribed => self.oversubscribed(),
        }
        None
    }

    fn ranks(&self) -> u32 {
        self.job.machine.ranks
    }

    fn either<T>(&self, faulty: T, cured: T) -> T {
        if self.cured { cured } else { faulty }
    }

    fn add(&mut self, activity: Activity) {
        self.job.activities.push(activity);
    }

    /// The bytes, in whole MiB, that each of `active` processes moves in `seconds`.
    fn bytes_in(&self, seconds: Seconds, active: u32) -> u64 {
        let bytes = seconds * self.job.machine.share(active).bandwidth;
        (bytes as u64).clamp(MIB, 2000 * MIB).next_multiple_of(MIB)
    }

    /// How many calls of `each` seconds fill a step. The limits keep the trace small, yet a storm.
    fn calls_of(&self, each: Seconds, active: u32, fewest_in_job: u64) -> u64 {
        let most = (300_000 / u64::from(active)).max(fewest_in_job);
        let steps = u64::from(self.job.steps);
        ((self.seconds / each) as u64).clamp(fewest_in_job.div_ceil(steps), most.div_ceil(steps))
    }

    fn checkpoint(&mut self, name: &'static str, bytes: u64) -> Checkpoint {
        let direction = self.rng.one_of(&[Direction::Write, Direction::Write, Direction::Read]);
        Checkpoint::new(name, self.ranks(), direction, bytes)
    }

    /// A checkpoint that takes a fraction of the cause's time, perhaps on sub-communicators.
    fn modest_checkpoint(&mut self, name: &'static str) -> Checkpoint {
        let seconds = self.seconds * self.rng.between(0.05..0.4);
        let mut checkpoint = self.checkpoint(name, self.bytes_in(seconds, self.ranks()));
        if self.ranks() >= 8 && self.rng.chance(0.3) {
            checkpoint.split(self.rng.u32(2..=4), self.rng.bool());
        }
        checkpoint
    }

    fn late_arrival(&mut self) -> Culprits {
        let mut checkpoint = self.modest_checkpoint("restart");
        checkpoint.calls = self.rng.u64(1..=3);
        if checkpoint.groups.len() == 1 && self.rng.bool() {
            aggregate(&mut checkpoint, &self.job.machine, MIB / 4);
        }
        let (rank, writing) = (self.rng.u32(..self.ranks()), self.rng.chance(0.3));
        // With two causes, it may be late for the other one's collective.
        let joins = self.rng.bool();
        if !matches!(self.job.activities.last(), Some(Activity::Checkpoint(last)) if joins && last.calls <= 3)
        {
            self.add(Activity::Checkpoint(checkpoint));
        }
        if let Some(Activity::Checkpoint(checkpoint)) = self.job.activities.last_mut() {
            let seconds = self.seconds / checkpoint.calls as f64;
            checkpoint.delay = (!self.cured).then_some(Delay { rank, seconds, writing });
        }
        Some(rank..rank + 1)
    }

    fn imbalance(&mut self) -> Culprits {
        let mut checkpoint = self.modest_checkpoint("particles");
        let rank = self.rng.u32(..self.ranks());
        let surplus = self.bytes_in(self.seconds, 1).max(3 * checkpoint.transfer.bytes);
        checkpoint.transfer.surplus = self.either(Some((rank, surplus)), None);
        checkpoint.transfer.bytes += self.either(0, surplus / u64::from(self.ranks()));
        self.add(Activity::Checkpoint(checkpoint));
        Some(rank..rank + 1)
    }

    fn slow_exchange(&mut self) {
        let piece = self.rng.one_of(&[4, 8, 8, 16, 24]);
        let machine = &self.job.machine;
        let pieces = self.seconds / machine.per_piece / f64::from(1 + machine.ranks_per_host);
        let mut checkpoint =
            self.checkpoint("fields", (pieces as u64 * piece).next_multiple_of(256 * KIB));
        aggregate(&mut checkpoint, &self.job.machine, self.either(piece, 256 * KIB));
        self.add(Activity::Checkpoint(checkpoint));
    }

    fn few_aggregators(&mut self) {
        let few = self.rng.u32(1..=(self.job.machine.hosts() / 8).clamp(1, 4));
        let total = self.bytes_in(self.seconds, few) * u64::from(few);
        let bytes = (total / u64::from(self.ranks())).next_multiple_of(64 * KIB);
        let mut checkpoint = self.checkpoint("history", bytes);
        aggregate(&mut checkpoint, &self.job.machine, 64 * KIB);
        checkpoint.cb_nodes = self.either(Some(few), checkpoint.cb_nodes);
        self.add(Activity::Checkpoint(checkpoint));
    }

    fn slow_first_collective(&mut self) {
        let mut checkpoint = self.modest_checkpoint("plot");
        checkpoint.calls = self.rng.u64(1..=3);
        checkpoint.transfer.setup = self.either(self.seconds * f64::from(self.job.steps), 0.0);
        self.add(Activity::Checkpoint(checkpoint));
    }

    fn read_modify_write(&mut self) {
        let (piece, times) = (self.rng.one_of(&[4 * KIB, 16 * KIB, 64 * KIB]), self.rng.u64(2..=8));
        let bytes =
            (self.bytes_in(self.seconds / 2.0, self.ranks()) / times).next_multiple_of(piece);
        let mut checkpoint = Checkpoint::new("slices", self.ranks(), Direction::Write, bytes);
        aggregate(&mut checkpoint, &self.job.machine, piece);
        checkpoint.view = Some(Interleaving { piece, slot: piece * self.either(times, 1) });
        self.add(Activity::Checkpoint(checkpoint));
    }

    fn collective_storm(&mut self) {
        let (ranks, bytes) = (self.ranks(), self.rng.whole_magnitude(8, 512));
        let machine = &self.job.machine;
        if self.rng.bool() {
            let many = self.calls_of(machine.share(ranks).latency, ranks, 400);
            let checkpoint = self.checkpoint("probes", self.either(bytes, bytes * many));
            return self.add(Activity::Checkpoint(Checkpoint {
                calls: self.either(many, 1),
                ..checkpoint
            }));
        }
        let call = self.rng.one_of(&[Call::MpiAllgatherv, Call::MpiAllreduce, Call::MpiAlltoall]);
        // These calls cost something for each rank, however little each brings.
        let extra =
            if call == Call::MpiAllreduce { 0.0 } else { machine.hop * f64::from(ranks) / 4.0 };
        let many = self.calls_of(machine.rendezvous(ranks as usize) + extra, ranks, 1000);
        let (calls, bytes) = self.either((many, bytes), (1, bytes * many));
        self.add(Activity::Communicate { call, calls, bytes, between: 1e-6, extra });
    }

    fn small_requests(&mut self, direction: Direction) -> Culprits {
        let first = self.rng.u32(..self.ranks());
        let some = first..self.ranks().min(first + self.rng.u32(1..=4));
        let ranks = if self.rng.bool() { some } else { 0..self.ranks() };
        let active = ranks.len() as u32;
        let many = self.calls_of(self.job.machine.share(active).latency, active, 400);
        let small = self.rng.whole_magnitude(8, 2048);
        let (calls, bytes) = self.either((many, small), (1, small * many));
        let (interface, placement) = self.rng.one_of(&[
            (Interface::Posix, Placement::OwnFile),
            (Interface::Posix, Placement::OwnRegion),
            (Interface::MpiIo, Placement::OwnRegion),
            (direction.choose(Interface::Posix, Interface::FlushedStdio), Placement::OwnFile),
        ]);
        let plain = Stream::new(direction.choose("mesh", "records"), 0, calls, bytes);
        self.add(Activity::Stream(Stream {
            ranks: ranks.clone(),
            direction,
            interface,
            placement,
            ..plain
        }));
        Some(ranks)
    }

    fn independent_io(&mut self) {
        let (ranks, piece) =
            (self.ranks(), self.rng.one_of(&[KIB / 2, KIB, 2 * KIB, 8 * KIB, 32 * KIB]));
        let share = self.job.machine.share(ranks);
        let calls = self.calls_of(share.transfer(piece) + 2.0 * share.latency, ranks, 200);
        let mut collective = self.checkpoint("grid", calls * piece);
        aggregate(&mut collective, &self.job.machine, piece);
        let independent = Stream {
            direction: collective.transfer.direction,
            interface: self.rng.one_of(&[Interface::MpiIo, Interface::MpiView]),
            placement: Placement::Interleaved,
            ..Stream::new("grid", ranks, calls, piece)
        };
        self.add(self.either(Activity::Stream(independent), Activity::Checkpoint(collective)));
    }

    fn serialized_io(&mut self) {
        let bytes = self.bytes_in(self.seconds / f64::from(self.ranks()), 1);
        let (interface, placement) = self.rng.one_of(&[
            (Interface::Posix, Placement::OwnFile),
            (Interface::Posix, Placement::OwnRegion),
            (Interface::MpiIo, Placement::OwnRegion),
        ]);
        let plain = Stream::new("dump", self.ranks(), 1, bytes);
        self.add(Activity::Stream(Stream { interface, placement, in_turn: !self.cured, ..plain }));
    }

    fn sync_storm(&mut self) {
        let (ranks, bytes) = (self.ranks(), self.rng.whole_magnitude(64, 64 * KIB));
        let calls = self.calls_of(self.job.machine.storage.sync, 2 * ranks, 60);
        let sync_each = !self.cured;
        let posix = Stream { sync_each, ..Stream::new("journal", ranks, calls, bytes) };
        let mpi = Checkpoint {
            calls,
            sync_each,
            ..Checkpoint::new("journal", ranks, Direction::Write, bytes)
        };
        let activity =
            if self.rng.bool() { Activity::Stream(posix) } else { Activity::Checkpoint(mpi) };
        self.add(activity);
    }

    fn lock_wait(&mut self) {
        let (ranks, bytes) = (self.ranks(), self.rng.one_of(&[MIB, 4 * MIB]));
        let round = self.job.machine.share(1).transfer(bytes) * f64::from(ranks);
        let plain = Stream::new("results", ranks, self.calls_of(round, 3 * ranks, 8), bytes);
        self.add(Activity::Stream(Stream {
            placement: Placement::OwnRegion,
            locked: !self.cured,
            ..plain
        }));
    }

    fn metadata_storm(&mut self) {
        let many = self.calls_of(self.job.machine.share(self.ranks()).latency, self.ranks(), 200);
        let opens = self.rng.bool();
        self.add(Activity::Lookups { calls: self.either(many, 4), opens });
    }

    fn slow_writer(&mut self) -> Culprits {
        let (ranks, times) = (self.ranks(), self.rng.magnitude(4.0..20.0));
        let machine = &self.job.machine;
        let span = if self.rng.bool() && machine.hosts() > 2 { machine.ranks_per_host } else { 1 };
        let first = self.rng.u32(..ranks) / span * span;
        let culprits = first..ranks.min(first + span);
        let bytes = self.bytes_in(self.seconds / times / 2.0, ranks);
        let own = Activity::Stream(Stream::new("output", ranks, 2, bytes));
        let shared =
            Checkpoint { calls: 2, ..Checkpoint::new("output", ranks, Direction::Write, bytes) };
        let activity = if self.rng.bool() { own } else { Activity::Checkpoint(shared) };
        self.add(activity);
        self.job.machine.degraded = self.either(Some((culprits.clone(), times)), None);
        Some(culprits)
    }

    fn slow_synchronization(&mut self) {
        let call = self.rng.one_of(&[Call::MpiBarrier, Call::MpiWinFence]);
        let slow = self.rng.magnitude(2e-3..5e-2);
        let (calls, between) =
            (self.calls_of(slow, self.ranks(), 30), slow * self.rng.between(0.1..1.0));
        self.add(Activity::Communicate {
            call,
            calls,
            bytes: 0,
            between,
            extra: self.either(slow, 0.0),
        });
    }

    fn oversubscribed(&mut self) {
        let cores = (self.job.machine.ranks_per_host / self.rng.u32(2..=4)).max(1);
        self.job.machine.cores_per_host = self.either(cores, self.job.machine.cores_per_host);
        let calls = self.calls_of(5e-3, self.ranks(), 30);
        let (call, bytes, between) = (Call::MpiAllreduce, 64 * KIB, 2e-3);
        self.add(Activity::Communicate { call, calls, bytes, between, extra: 0.0 });
    }
}
