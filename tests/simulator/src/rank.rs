//! One simulated process: its place in time, and the record that the library would keep of it.

use iotrace_format::event::pack_peers;
use iotrace_format::frame::{Frame, ProcessId, host_key};
use iotrace_format::note::{
    Ancestor, Communicator, Counter, End, Ending, FileSystem, Mpi, Note, Process, RankRun,
};
use iotrace_format::writer::ProcessWriter;
use iotrace_format::{Call, Event, ObjectId, Scope, Ticks, hash};

use crate::Seconds;
use crate::draw::{Draw, Rng};
use crate::machine::{HostClock, Machine};

/// `MPI_COMM_WORLD`, in every process.
pub const WORLD: ObjectId = ObjectId::FIRST;
pub const NO_OFFSET: u64 = Event::NO_OFFSET;
/// When `MPI_Init` returns.
pub const READY: Seconds = 0.05;

/// The library keeps a message call that lasts this long,
const LONG_MESSAGE: Seconds = 1e-4;
/// or that ends a stretch of this length with no other.
const LONG_STRETCH: Seconds = 1e-3;

const PROGRAM: &str = "/home/user/bin/simulation";

pub struct Rank {
    pub number: u32,
    pub now: Seconds,
    pub rng: Rng,
    /// How many calls it has recorded, or would have.
    pub events: u64,
    id: u64,
    pid: u32,
    last_message: Seconds,
    clock: HostClock,
    storage_spread: f64,
    storage_slowness: f64,
    inside: Vec<Scope>,
    /// `None` when only the job's length is wanted.
    writer: Option<ProcessWriter>,
}

/// The frame that a trace begins with.
pub fn owner_frame() -> Vec<u8> {
    let mut bytes = Vec::new();
    Frame::owner(host_key(&host_name(0), &boot_id(0))).append_to(&mut bytes);
    bytes
}

fn host_name(host: u32) -> Vec<u8> {
    format!("node{host:04}").into()
}

fn boot_id(host: u32) -> Vec<u8> {
    format!("00000000-0000-4000-8000-{host:012x}").into()
}

impl Rank {
    /// A process that has just left `MPI_Init`.
    pub fn start(machine: &Machine, number: u32, seed: u64, recorded: bool) -> Self {
        let id = hash(seed.to_le_bytes().into_iter().chain(number.to_le_bytes()));
        let degraded = machine.degraded.as_ref().filter(|(ranks, _)| ranks.contains(&number));
        let mut rank = Self {
            number,
            now: 0.0,
            rng: Rng::with_seed(id),
            events: 0,
            id,
            last_message: 0.0,
            pid: 1001 + number % machine.ranks_per_host,
            clock: machine.clocks[machine.host_of(number) as usize],
            storage_spread: machine.storage.spread,
            storage_slowness: degraded.map_or(1.0, |&(_, times)| times),
            inside: Vec::new(),
            writer: recorded.then(|| ProcessWriter::new(ProcessId(id))),
        };
        rank.now = rank.rng.between(0.0..READY / 2.0);
        let process = recorded.then(|| rank.describe(machine, seed));
        rank.note(|| Note::Process(Box::new(process.unwrap_or_default())));
        rank.call(Call::MpiInit, ObjectId::NONE, NO_OFFSET, 0, READY - rank.now);
        let world = Some((number, machine.ranks));
        rank.note(|| Note::Mpi(Mpi { world, library: machine.library.version().into() }));
        rank.define_communicator(WORLD, RankRun { first: 0, count: machine.ranks, stride: 1 });
        rank
    }

    fn describe(&self, machine: &Machine, seed: u64) -> Process {
        let host = machine.host_of(self.number);
        let ancestor =
            |pid, name: &str, traced| Ancestor { pid, start_time: 100, name: name.into(), traced };
        let mut cores = vec![0; machine.cores_per_host.div_ceil(64) as usize];
        for core in 0..machine.cores_per_host as usize {
            cores[core / 64] |= 1 << (core % 64);
        }
        Process {
            lineage: vec![
                ancestor(self.pid, "simulation", true),
                ancestor(1000, "slurmstepd", false),
            ],
            host: host_name(host),
            boot_id: boot_id(host),
            command: vec![PROGRAM.into(), "input.nml".into()],
            executable: PROGRAM.into(),
            directory: "/scratch/run".into(),
            clues: vec![
                ("SLURM_JOB_ID".into(), seed.to_string().into()),
                ("SLURM_STEP_ID".into(), "0".into()),
            ],
            launch_rank: Some(self.number),
            mpi_loaded: true,
            cores,
            counter: Counter::Cycles,
            tick_shift: HostClock::TICK_SHIFT,
            started: self.clock.read(self.now),
            ..Process::default()
        }
    }

    /// Makes the luck of this part of the job independent of the parts before it.
    pub fn reseed(&mut self, part: u64) {
        self.rng = Rng::with_seed(hash([self.id, part].into_iter().flat_map(u64::to_le_bytes)));
    }

    pub fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(writer) = &mut self.writer {
            writer.note(&note());
        }
    }

    pub fn define_file(&mut self, machine: &Machine, id: ObjectId, name: impl FnOnce() -> String) {
        let (magic, block_size) = (machine.storage.magic, machine.storage.block_size);
        self.note(|| Note::File { id, path: format!("/scratch/run/{}", name()).into() });
        self.note(|| Note::FileSystem(FileSystem { file: id, magic, block_size }));
    }

    pub fn define_communicator(&mut self, id: ObjectId, members: RankRun) {
        let RankRun { first, count, stride } = members;
        // A key need only be the same on all members, and hashing each of them would be quadratic.
        let key = hash([first, count, stride as u32].into_iter().flat_map(u32::to_le_bytes));
        let rank = (self.number - first) / stride as u32;
        let members = vec![members];
        self.note(|| Note::Communicator(Communicator { id, key, size: count, rank, members }));
    }

    #[inline]
    fn ticks(&self) -> Ticks {
        self.clock.counter(self.now) >> HostClock::TICK_SHIFT
    }

    #[inline]
    fn record(&mut self, event: &Event) {
        self.events += 1;
        if let Some(writer) = &mut self.writer {
            writer.event(self.pid, event, &self.inside);
        }
    }

    /// A call that takes exactly `seconds` and makes no others.
    #[inline]
    pub fn call(
        &mut self,
        call: Call,
        object: ObjectId,
        offset: u64,
        bytes: u64,
        seconds: Seconds,
    ) {
        const BETWEEN_CALLS: Seconds = 1e-7;
        let start = self.ticks();
        self.now += seconds;
        self.record(&Event { offset, bytes, ..Event::new(call, object, start, self.ticks()) });
        self.now += BETWEEN_CALLS;
    }

    /// A request to the file system, which on a quiet day would take `seconds`.
    pub fn request(
        &mut self,
        call: Call,
        file: ObjectId,
        offset: u64,
        bytes: u64,
        seconds: Seconds,
    ) {
        let seconds = seconds * self.storage_slowness * self.rng.jitter(self.storage_spread);
        self.call(call, file, offset, bytes, seconds);
    }

    /// A request that moves no data.
    pub fn ask(&mut self, call: Call, file: ObjectId, seconds: Seconds) {
        self.request(call, file, NO_OFFSET, 0, seconds);
    }

    /// A message call that returns at `until`.
    pub fn message(&mut self, call: Call, peers: &[u32], bytes: u64, until: Seconds) {
        let (start, (aux, offset)) = (self.ticks(), pack_peers(peers));
        let kept = until - self.now >= LONG_MESSAGE || self.now - self.last_message >= LONG_STRETCH;
        (self.now, self.last_message) = (until, until);
        if kept {
            let event = Event::new(call, ObjectId::NONE, start, self.ticks());
            self.record(&Event { aux, offset, bytes, ..event });
        }
    }

    pub fn enter(&mut self, call: Call, object: ObjectId, aux: u64) {
        self.inside.push(Scope { call, object, start: self.ticks(), aux });
    }

    pub fn leave(&mut self, offset: u64, bytes: u64) {
        let Scope { call, object, start, aux } = self.inside.pop().expect("a call was entered");
        self.record(&Event { offset, bytes, aux, ..Event::new(call, object, start, self.ticks()) });
    }

    pub fn wait_until(&mut self, time: Seconds) {
        self.now = self.now.max(time);
    }

    /// Ends the process, and gives its frames. It waits in `MPI_Finalize` for a rank that is `last`.
    pub fn finish(mut self, last: Seconds) -> Vec<u8> {
        let waits = (last - self.now).max(0.0);
        self.call(Call::MpiFinalize, ObjectId::NONE, NO_OFFSET, 0, waits + 0.002);
        let clock = self.clock.read(self.now);
        self.note(|| Note::End(End { counter: clock.counter, how: Ending::Exit }));
        self.note(|| Note::Clock(clock));
        self.writer.map(ProcessWriter::finish).unwrap_or_default()
    }
}

/// When the last of `ranks` gets to where it now stands.
pub fn latest(ranks: &[&mut Rank]) -> Seconds {
    ranks.iter().map(|rank| rank.now).fold(0.0, f64::max)
}

/// No rank goes on until all are here and have heard of it.
pub fn synchronise(machine: &Machine, ranks: &mut [&mut Rank]) {
    let (last, news) = (latest(ranks), machine.rendezvous(ranks.len()));
    for rank in ranks {
        rank.now = last + news * rank.rng.between(0.7..1.3);
    }
}
