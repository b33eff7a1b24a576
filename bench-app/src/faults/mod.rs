//! Small workloads, each with one fault, and the same work done as iotrace advises.

mod collective;
mod communication;
mod independent;
mod posix;

use std::fmt;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use serde_json::json;

use crate::Outcome;
use crate::cli::Options;
use crate::mpi::{Access, Datatype, File, Hint, Mode, World};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// A fault has the name of the rule that reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Fault {
    /// One rank comes 250 ms late to each collective write
    #[value(alias = "late")]
    LateArrival,
    /// One rank brings 16 times the data of the others
    #[value(alias = "uneven")]
    CollectiveImbalance,
    /// Each rank writes 64 bytes at a time
    #[value(alias = "small-writes")]
    SmallWriteStorm,
    /// Each rank reads 64 bytes at a time
    SmallReadStorm,
    /// The ranks interleave 8-byte pieces in a collective write
    SlowExchange,
    /// One aggregator writes for all
    FewAggregators,
    /// The file view leaves holes
    ReadModifyWrite,
    /// Collective writes of 64 bytes each
    CollectiveStorm,
    /// The ranks interleave 4 KiB pieces with independent writes
    IndependentIo,
    /// The ranks write one after another
    SerializedIo,
    /// MPI_File_sync after every write
    SyncStorm,
    /// Each write holds a lock on the whole file
    LockWait,
    /// The file is examined, opened and closed over and over
    MetadataStorm,
    /// One rank's writes each wait for the device
    SlowWriter,
    /// Like collective writes, for an MPI that is slow to connect
    SlowFirstCollective,
    /// Window fences, for an MPI whose barrier is slow
    SlowSynchronization,
    /// Frequent reductions, for a run with more ranks than cores
    Oversubscribed,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

impl Fault {
    pub fn check(self, ranks: u32, fixed: bool) -> Result<()> {
        use Fault::*;
        if fixed && matches!(self, SlowFirstCollective | SlowSynchronization | Oversubscribed) {
            bail!("{self} is cured at launch, not with --fixed: see `iotrace explain {self}`");
        }
        let alone = matches!(self, SmallWriteStorm | SmallReadStorm | SyncStorm | MetadataStorm);
        ensure!(ranks > 1 || alone, "{self} needs 2 ranks or more: start it with `mpirun -n 2`");
        Ok(())
    }
}

/// What each workload is given.
struct Scene<'a> {
    world: &'a World,
    options: &'a Options,
    rank: u64,
    ranks: u64,
    is_culprit: bool,
    fixed: bool,
    data: Vec<u8>,
    byte: Datatype,
}

pub fn run(world: &World, options: &Options, fault: Fault) -> Result<Outcome> {
    let scene = Scene {
        world,
        options,
        rank: world.rank.into(),
        ranks: world.size.into(),
        is_culprit: world.rank == options.culprit.unwrap_or(world.size - 1),
        fixed: options.fixed,
        data: vec![world.rank as u8 | 0x80; 32 * MIB as usize],
        byte: Datatype::bytes(1),
    };
    let workload = match fault {
        Fault::LateArrival => collective::late_arrival,
        Fault::CollectiveImbalance => collective::imbalance,
        Fault::SlowExchange => collective::slow_exchange,
        Fault::FewAggregators => collective::few_aggregators,
        Fault::ReadModifyWrite => collective::read_modify_write,
        Fault::CollectiveStorm => collective::storm,
        Fault::SlowFirstCollective => collective::like_writes,
        Fault::SmallWriteStorm => independent::small_writes,
        Fault::SmallReadStorm => independent::small_reads,
        Fault::IndependentIo => independent::interleaved,
        Fault::SerializedIo => independent::in_turn,
        Fault::SyncStorm => independent::syncs,
        Fault::LockWait => posix::locks,
        Fault::MetadataStorm => posix::lookups,
        Fault::SlowWriter => posix::slow_writer,
        Fault::SlowSynchronization => communication::fences,
        Fault::Oversubscribed => communication::reductions,
    };
    world.barrier();
    let start = Instant::now();
    workload(&scene)?;
    let seconds = world.max(start.elapsed().as_secs_f64());

    let variant = if options.fixed { ", fixed" } else { "" };
    let json = json!({ "fault": fault.to_string(), "fixed": options.fixed, "ranks": world.size, "seconds": seconds });
    Ok(Outcome {
        text: format!("{fault}{variant}: {seconds:.3} s on the slowest rank"),
        json,
        passed: true,
    })
}

impl Scene<'_> {
    fn either<T>(&self, faulty: T, fixed: T) -> T {
        if self.fixed { fixed } else { faulty }
    }

    /// Runs `body` on a new, empty file. The user's hints go after the workload's, and so win.
    fn with_file(&self, hints: &[&str], body: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let mut hints = hints.iter().map(|hint| hint.parse()).collect::<Result<Vec<Hint>>>()?;
        hints.extend_from_slice(&self.options.hints);
        let file = File::open(self.world, &self.options.fname, Mode::Replace, &hints)?;
        body(&file)?;
        file.close()
    }

    fn data(&self, bytes: u64) -> &[u8] {
        &self.data[..bytes as usize]
    }

    fn write(&self, file: &File, access: Access, bytes: u64) -> Result<()> {
        file.write(access, self.data(bytes), &self.byte)
    }

    /// Where this rank's `index`-th slot lies when the ranks' slots alternate.
    fn slot(&self, index: u64, size: u64) -> u64 {
        (index * self.ranks + self.rank) * size
    }

    /// Shows this rank the first `piece` bytes of each of its slots.
    fn interleave(&self, file: &File, piece: u64, slot: u64) -> Result<()> {
        let tile = Datatype::spaced(piece as u32, slot * self.ranks);
        file.set_view(self.slot(0, slot), &self.byte, &tile)
    }
}
