//! Looks at the threads of one Python process, and notices which have moved.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use iotrace_format::note::Counter;
use iotrace_format::python::{Frame, Interpreter, Reader};
use iotrace_format::{ObjectId, budget, units};
use rustix::fs::{FlockOperation, fcntl_lock};

use super::records::Records;
use crate::launch::environment;
use crate::read;

/// The mean time between two looks at first.
const FIRST_STEP: Duration = Duration::from_millis(10);
/// The step doubles with each such part of the allowance that is spent, so that each doubling of a
/// run's length takes as many bytes. It stops at 10 s, for the sake of a thread that gets stuck.
const PARTS: u64 = 16;
const MOST_DOUBLINGS: u64 = 10;
/// Records wait for so many steps, since each frame has a header.
const STEPS_PER_FRAME: u32 = 32;

#[derive(PartialEq, Eq)]
pub enum Refusal {
    NotYet,
    Never,
}

pub struct Process {
    /// The folder of its spool, and its trace.
    pub destination: (PathBuf, Vec<u8>),
    /// It reads nothing after an `exec`, nor from another process that gets the same pid.
    memory: File,
    /// Its spool, locked against another `iotrace run` above or below this one.
    _claim: File,
    interpreter: Interpreter,
    counter: Counter,
    /// The last look, by both clocks.
    looked: Option<(Instant, u64)>,
    /// The threads that were in Python at the last look.
    threads: BTreeMap<u32, (Vec<Frame>, ObjectId)>,
    /// The thread of each state at the last look.
    ids: BTreeMap<u64, u32>,
    records: Records,
    allowance: u64,
}

/// The bytes that a process's records may take. The ranks of a large job share 128 MiB.
fn allowance() -> u64 {
    let budget = environment::variable("IOTRACE_BUDGET").and_then(|it| units::bytes(it.to_str()?));
    let shared = (128 << 20) / u64::from(environment::ranks().unwrap_or(1).max(1));
    budget.map_or(shared.min(1 << 20), budget::for_samples).max(32 << 10)
}

impl Process {
    pub fn open(spool: &Path, pid: u32, is_wanted: impl Fn() -> bool) -> Result<Self, Refusal> {
        let (file, header) = read::open_spool(spool).ok_or(Refusal::NotYet)?;
        let interpreter = header.python.filter(|_| is_wanted()).ok_or(Refusal::Never)?;
        let memory = File::open(format!("/proc/{pid}/mem")).map_err(|_| Refusal::Never)?;
        // The pid may be of another namespace, or the process may have become another program.
        let inode = file.metadata().map_err(|_| Refusal::Never)?.ino().to_string();
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        let is_spool = |line: &str| line.split(' ').nth(4) == Some(&inode);
        String::from_utf8_lossy(&maps)
            .lines()
            .any(is_spool)
            .then_some(())
            .ok_or(Refusal::NotYet)?;
        let claim = File::options().write(true).open(spool).map_err(|_| Refusal::Never)?;
        // Closing any descriptor of the file would give the lock up.
        drop(file);
        fcntl_lock(&claim, FlockOperation::NonBlockingLockExclusive).map_err(|_| Refusal::Never)?;
        Ok(Self {
            destination: (spool.parent().unwrap_or(spool).to_owned(), header.output),
            memory,
            _claim: claim,
            interpreter,
            counter: header.counter,
            looked: None,
            threads: BTreeMap::new(),
            ids: BTreeMap::new(),
            records: Records::new(header.process),
            allowance: allowance(),
        })
    }

    fn step(&self) -> Duration {
        FIRST_STEP * (1 << (self.records.written * PARTS / self.allowance).min(MOST_DOUBLINGS))
    }

    /// Steps vary by chance, so that they do not keep time with a loop of the program.
    pub fn due(&self) -> Instant {
        let step = |counter: u64| self.step().mul_f64(0.75 + (counter % 101) as f64 / 200.0);
        self.looked.map_or_else(Instant::now, |(looked, counter)| looked + step(counter))
    }

    /// Says whether the process is still there.
    pub fn look_if_due(&mut self, now: Instant) -> bool {
        // A little early is better than another wake-up.
        if now + FIRST_STEP / 2 < self.due() {
            return true;
        }
        let Some(counter) = read::read_counter(self.counter) else { return false };
        let before = self.looked.map_or(counter, |(_, before)| before);
        let is_whole = self.look(before.midpoint(counter)).is_some();
        if !is_whole && self.memory.read_exact_at(&mut [0], self.interpreter.runtime).is_err() {
            self.note_gone();
            return false;
        }
        self.looked = Some((now, counter));
        true
    }

    /// A thread whose frames changed while they were read counts as staying where it was.
    fn look(&mut self, since: u64) -> Option<()> {
        let copy = |address, into: &mut [u8]| self.memory.read_exact_at(into, address).is_ok();
        let mut reader = Reader::new(self.interpreter, &copy)?;
        // The kernel clears the id of a thread that is killed, which has not left its line for that.
        let id =
            |(id, state): (Option<u32>, u64)| Some((state, id.or(self.ids.get(&state).copied())?));
        let states = Vec::from_iter(reader.threads()?.into_iter().filter_map(id));
        self.ids = BTreeMap::from_iter(states.iter().copied());
        let mut before = std::mem::take(&mut self.threads);
        for (state, thread) in states {
            let frames = reader.frames(state);
            if frames.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let old = before.remove(&thread);
            let frames = frames.filter(|new| old.as_ref().is_none_or(|(old, _)| old != new));
            let new = frames.and_then(|frames| {
                let lines = reader.lines(&frames, |line| self.records.line(line))?;
                Some((frames, self.records.stack(lines)))
            });
            if let Some((_, stack)) = new
                && old.as_ref().is_none_or(|(_, old)| *old != stack)
            {
                self.records.moved(since, thread, stack);
            }
            self.threads.extend(new.or(old).map(|it| (thread, it)));
        }
        before.into_keys().for_each(|thread| self.records.moved(since, thread, ObjectId::NONE));
        Some(())
    }

    pub fn note_gone(&mut self) {
        self.looked.into_iter().for_each(|(_, counter)| self.records.gone(counter));
    }

    /// The frames of a trace that are due, or with `all` any that there are.
    pub fn take_frames(&mut self, all: bool) -> Vec<u8> {
        let wait = (self.step() * STEPS_PER_FRAME).min(FIRST_STEP * (1 << MOST_DOUBLINGS));
        self.records.take_frames(if all { Duration::ZERO } else { wait })
    }
}
