//! Writes a trace of chosen dimensions, a rank at a time, in little memory.
//!
//! The ranks keep to a timetable, so none needs to know of another. In each period a rank makes
//! its POSIX calls, computes, and joins a collective write for which it writes its own block.

use std::io::{self, Write};

use iotrace_format::event::sequence;
use iotrace_format::note::Note;
use iotrace_format::{Call, ObjectId};

use crate::draw::{Draw, Rng};
use crate::machine::{Library, Machine};
use crate::rank::{NO_OFFSET, READY, Rank, WORLD, owner_frame};
use crate::{KIB, MIB, Seconds};

const SHARED: ObjectId = ObjectId(WORLD.0 + 1);
const MPI_FILE: ObjectId = ObjectId(WORLD.0 + 2);
const FIRST_OWN: u32 = WORLD.0 + 3;

/// The calls that every rank makes once: `MPI_Init`, two barriers, `MPI_Finalize`, and the shared
/// file's open and close at both layers.
const FIXED_CALLS: u64 = 8;
const POSIX_CALL: Seconds = 2e-5;
const BLOCK_WRITE: Seconds = 2e-3;

/// The dimensions of a trace.
#[derive(Clone, Debug, clap::Args)]
pub struct Large {
    /// Calls in all
    #[arg(long, default_value_t = 1_000_000)]
    pub events: u64,
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=1 << 17))]
    pub ranks: u32,
    /// Files besides the shared one. With fewer files than ranks, ranks share them
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    pub files: u32,
    /// Collective writes, each of which is two calls on every rank
    #[arg(long, default_value_t = 10)]
    pub collectives: u64,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Large {
    /// The fewest events that the other dimensions allow: each file is opened, written and closed.
    pub fn fewest_events(&self) -> u64 {
        let per_rank = self.collectives.saturating_mul(2).saturating_add(FIXED_CALLS);
        per_rank.saturating_mul(self.ranks.into()).saturating_add(3 * self.opens())
    }

    fn opens(&self) -> u64 {
        self.files.max(self.ranks).into()
    }

    /// Writes a trace of exactly `events` calls.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let refuse = |reason: String| Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        let Some(spare) = self.events.checked_sub(self.fewest_events()) else {
            return refuse(format!(
                "these dimensions need --events {} or more",
                self.fewest_events()
            ));
        };
        let most_files = ObjectId::LIMIT - FIRST_OWN;
        if self.files.div_ceil(self.ranks) > most_files {
            return refuse(format!("a rank can have {most_files} files: raise --ranks"));
        }
        let machine = Machine::draw(&mut Rng::with_seed(self.seed), self.ranks, Library::Romio);
        let transfers = spare + self.opens();
        let ranks = u64::from(self.ranks);
        // One more than a rank's calls in a period, each at its slowest, with opens and closes.
        let calls = (3 * transfers.div_ceil(ranks)).div_ceil(self.collectives + 1) + 3;
        let period = calls as f64 * POSIX_CALL * 3.0 + BLOCK_WRITE * 3.0;
        out.write_all(&owner_frame())?;
        for number in 0..self.ranks {
            let share = |total: u64| total / ranks + u64::from(u64::from(number) < total % ranks);
            let files = share(self.opens());
            let own =
                OwnFiles { files, calls: files + share(spare), done: 0, offset: 0, open: None };
            out.write_all(&self.rank(&machine, number, own, period))?;
        }
        out.flush()
    }

    fn rank(&self, machine: &Machine, number: u32, mut own: OwnFiles, period: Seconds) -> Vec<u8> {
        let mut rank = Rank::start(machine, number, self.seed, true);
        rank.define_file(machine, SHARED, || "checkpoint.dat".into());
        rank.note(|| Note::MpiFile { id: MPI_FILE, file: SHARED, communicator: WORLD });
        let meet = |rank: &mut Rank, time: Seconds, call, object, aux| {
            let early = rank.rng.between(0.0..2e-5);
            rank.wait_until(time - early);
            rank.enter(call, object, aux);
            rank.now = time + rank.rng.between(5e-6..1e-5);
        };
        let start = READY + 0.002;
        meet(&mut rank, start - 0.001, Call::MpiBarrier, WORLD, sequence(0, 1));
        rank.leave(NO_OFFSET, 0);
        meet(&mut rank, start, Call::MpiFileOpen, MPI_FILE, sequence(1, 1));
        rank.ask(Call::Open, SHARED, POSIX_CALL);
        rank.leave(NO_OFFSET, 0);

        let periods = self.collectives + 1;
        for index in 1..=periods {
            let due = (u128::from(own.calls) * u128::from(index) / u128::from(periods)) as u64;
            own.work_until(due, &mut rank, machine, self);
            let (time, aux) = (start + index as f64 * period, sequence(1, index + 1));
            if index < periods {
                let offset = ((index - 1) * u64::from(self.ranks) + u64::from(number)) * MIB;
                meet(&mut rank, time, Call::MpiFileWriteAtAll, MPI_FILE, aux);
                rank.request(Call::Pwrite, SHARED, offset, MIB, BLOCK_WRITE);
                rank.leave(offset, MIB);
            } else {
                meet(&mut rank, time, Call::MpiFileClose, MPI_FILE, aux);
                rank.ask(Call::Close, SHARED, POSIX_CALL);
                rank.leave(NO_OFFSET, 0);
                meet(&mut rank, time + 0.001, Call::MpiBarrier, WORLD, sequence(0, 2));
                rank.leave(NO_OFFSET, 0);
            }
        }
        rank.finish(0.0)
    }
}

/// A rank's progress through its files, which get equal parts of its calls.
struct OwnFiles {
    files: u64,
    calls: u64,
    done: u64,
    offset: u64,
    open: Option<u64>,
}

impl OwnFiles {
    fn work_until(&mut self, due: u64, rank: &mut Rank, machine: &Machine, large: &Large) {
        while self.done < due {
            let (done, files, calls) =
                (u128::from(self.done), u128::from(self.files), u128::from(self.calls));
            let index = (done * files / calls) as u64;
            let file_ends = (u128::from(index + 1) * calls).div_ceil(files) as u64;
            let file = ObjectId(FIRST_OWN + index as u32);
            let place = index * u64::from(large.ranks) + u64::from(rank.number);
            if self.open.replace(index) != Some(index) {
                rank.define_file(machine, file, || {
                    format!("out/part.{:06}", place % u64::from(large.files))
                });
                rank.ask(Call::Open, file, POSIX_CALL);
                self.offset = (place / u64::from(large.files)) << 40;
            }
            let call = if place % 4 == 3 { Call::Pread } else { Call::Pwrite };
            while self.done < due.min(file_ends) {
                // Runs of one size, as programs make them.
                let bytes = KIB << (self.done / 64 % 7);
                let seconds = POSIX_CALL * (0.5 + rank.rng.f64());
                rank.call(call, file, self.offset, bytes, seconds);
                self.offset += bytes;
                self.done += 1;
            }
            if self.done == file_ends {
                rank.ask(Call::Close, file, POSIX_CALL / 10.0);
            }
        }
    }
}
