//! Makes small traces call by call, and looks at what was read.

use iotrace::model::{Event, Row, Run, Scope, Sink};
use iotrace::read::{self, Options};
use iotrace_format::event::sequence;
use iotrace_format::frame::{Frame, HEADER_SIZE, Header, ProcessId};
use iotrace_format::note::{self, Ancestor, Clock, Communicator, End, Ending, Note, RankRun};
use iotrace_format::writer::ProcessWriter;
use iotrace_format::{self as format, Call, ObjectId};

pub const SECOND: u64 = 1_000_000_000;
pub const MS: u64 = 1_000_000;
pub const WORLD: ObjectId = ObjectId(2);
pub const FILE: ObjectId = ObjectId(3);
const BOOT: u64 = 1000 * SECOND;
const WALL: u64 = 1_700_000_000 * SECOND;

/// How a host's clocks differ from true time.
#[derive(Clone, Copy, Default)]
pub struct Skew {
    pub wall: i64,
    pub drift: f64,
    /// The drift reverses at this true time.
    pub turns_at: Option<u64>,
}

impl Skew {
    pub fn clock(self, time: u64) -> Clock {
        let drifted = self.turns_at.map_or(time as f64, |at| at as f64 - at.abs_diff(time) as f64);
        let own = time.saturating_add_signed((drifted * self.drift) as i64);
        let wall_ns = (WALL + own).saturating_add_signed(self.wall);
        Clock { counter: (BOOT + own) * 3, monotonic_ns: BOOT + own, wall_ns }
    }
}

/// A process to be written. Times are true nanoseconds.
#[derive(Clone)]
pub struct Made {
    pub id: u64,
    pub start: u64,
    pub skew: Skew,
    pub note: note::Process,
    world: Option<(u32, u32)>,
    pub notes: Vec<Note>,
    events: Vec<(Call, ObjectId, u64, u64, u64, u64)>,
}

impl Made {
    /// `pids` is the process and its traced ancestors; above them is an untraced shell.
    pub fn new(program: &str, pids: &[u32], start: u64) -> Self {
        let task = |pid, traced| Ancestor { pid, start_time: 1, name: Vec::new(), traced };
        let note = note::Process {
            lineage: pids.iter().map(|&pid| task(pid, true)).chain([task(1, false)]).collect(),
            host: "node0".into(),
            boot_id: "boot".into(),
            command: vec![program.into()],
            counter: note::Counter::Cycles,
            tick_shift: 2,
            ..Default::default()
        };
        let notes = vec![Note::File { id: FILE, path: format!("/data/{program}").into() }];
        let id = format::hash(format!("{program} {pids:?} {start}").into_bytes());
        Self { id, start, skew: Skew::default(), note, world: None, notes, events: Vec::new() }
    }

    pub fn rank(mut self, rank: u32, size: u32) -> Self {
        self.world = Some((rank, size));
        let members = vec![RankRun { first: 0, count: size, stride: 1 }];
        self.notes.push(Note::Communicator(Communicator {
            id: WORLD,
            key: 1,
            size,
            rank,
            members,
        }));
        self
    }

    pub fn host(mut self, number: u32, skew: Skew) -> Self {
        (self.note.host, self.skew) = (format!("node{number}").into(), skew);
        self.id ^= u64::from(number);
        self
    }

    pub fn clue(mut self, name: &str, value: &str) -> Self {
        self.note.clues.push((name.into(), value.into()));
        self
    }

    pub fn write(mut self, at: u64, bytes: u64) -> Self {
        self.events.push((Call::Pwrite, FILE, at, at + MS, bytes, 0));
        self
    }

    pub fn barrier(mut self, on: ObjectId, number: u64, start: u64, end: u64) -> Self {
        self.events.push((Call::MpiBarrier, on, start, end, 0, sequence(0, number)));
        self
    }

    pub fn finalize(mut self, at: u64) -> Self {
        self.events.push((Call::MpiFinalize, ObjectId::NONE, at, at + MS, 0, 0));
        self
    }

    /// A writer that holds the process's first notes.
    pub fn writer(&self) -> ProcessWriter {
        let mut writer = ProcessWriter::new(ProcessId(self.id));
        let started = self.skew.clock(self.start);
        writer.note(&Note::Process(Box::new(note::Process { started, ..self.note.clone() })));
        if self.world.is_some() {
            writer.note(&Note::Mpi(note::Mpi { world: self.world, library: "MPICH".into() }));
        }
        self.notes.iter().for_each(|note| writer.note(note));
        writer
    }

    pub fn ticks(&self, time: u64) -> u64 {
        self.skew.clock(time).counter >> self.note.tick_shift
    }

    /// Its frames, with a normal end after its last call, or a second after its start.
    pub fn frames(&self) -> Vec<u8> {
        let mut writer = self.writer();
        let mut last = self.start + SECOND;
        for (at, &(call, object, start, end, bytes, aux)) in self.events.iter().enumerate() {
            let event = format::Event::new(call, object, self.ticks(start), self.ticks(end));
            writer.event(7, &format::Event { bytes, aux, ..event }, &[]);
            last = last.max(end);
            if at % 4 == 3 {
                writer.flush();
            }
        }
        writer.flush();
        self.end(writer, last)
    }

    pub fn end(&self, mut writer: ProcessWriter, time: u64) -> Vec<u8> {
        let clock = self.skew.clock(time);
        writer.note(&Note::Clock(clock));
        writer.note(&Note::End(End { counter: clock.counter, how: Ending::Exit }));
        writer.finish()
    }
}

pub fn owner() -> Vec<u8> {
    Frame::owner(1).header().to_vec()
}

pub fn trace(processes: impl IntoIterator<Item = Made>) -> Vec<u8> {
    owner().into_iter().chain(processes.into_iter().flat_map(|made| made.frames())).collect()
}

/// The frames of an undamaged trace, each with its header.
pub fn split(mut trace: &[u8]) -> Vec<(Header, &[u8])> {
    let next = || {
        let header = Header::parse(trace)?;
        Some((header, trace.split_off(..HEADER_SIZE + header.length as usize)?))
    };
    std::iter::from_fn(next).collect()
}

pub fn try_open(trace: &[u8]) -> Result<Run, read::Error> {
    read::from_bytes(trace.to_vec(), &Options::default())
}

pub fn open(trace: &[u8]) -> Run {
    try_open(trace).unwrap()
}

/// All that a run streams, process after process.
#[derive(Default)]
pub struct Calls {
    pub events: Vec<Event>,
    pub rows: Vec<Row>,
}

impl Sink for Calls {
    fn event(&mut self, event: &Event, _: &[Scope]) {
        self.events.push(*event);
    }

    fn row(&mut self, row: &Row) {
        self.rows.push(*row);
    }
}

impl Calls {
    pub fn of(run: &Run) -> Self {
        let mut calls = Self::default();
        run.process_ids().for_each(|id| run.stream(id, &mut calls));
        calls
    }

    pub fn bytes(&self) -> u64 {
        let rows = self.rows.iter().map(|row| row.bytes);
        self.events.iter().map(|event| event.bytes).chain(rows).sum()
    }
}

pub fn warnings(run: &Run) -> String {
    Vec::from_iter(run.warnings()).join("\n")
}
