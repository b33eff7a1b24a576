//! Applications with nothing wrong, which are also what causes are planted in.

use crate::MIB;
use crate::activity::{Activity, Checkpoint, Stream};
use crate::draw::{Draw, Rng};
use crate::machine::Machine;
use crate::mpiio::{Direction, Interleaving};

/// How an application does its regular I/O.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Shape {
    /// Collective writes of a large block for each rank.
    SharedBlocks,
    /// Large interleaved pieces, through an aggregator on each host.
    Aggregated,
    /// Groups of ranks, each with its own communicator and file.
    Subfiles,
    FilePerRank,
    /// Collective reads, then collective writes.
    ReadAndWrite,
    /// Hardly any I/O but a chatty log.
    ComputeBound,
}

impl Shape {
    /// Its activities. Each moves about `bytes` for each rank and step.
    pub(crate) fn activities(self, rng: &mut Rng, machine: &Machine, bytes: u64) -> Vec<Activity> {
        let ranks = machine.ranks;
        let calls = rng.u64(1..=3);
        let bytes = (bytes / calls).next_multiple_of(MIB);
        let checkpoint = |name, direction| Checkpoint {
            calls,
            ..Checkpoint::new(name, ranks, direction, bytes)
        };
        let mut output = checkpoint("checkpoint", Direction::Write);
        let mut activities = Vec::new();
        match self {
            Self::SharedBlocks => {}
            Self::Aggregated => {
                aggregate(&mut output, machine, rng.one_of(&[MIB / 16, MIB / 4, MIB]))
            }
            Self::Subfiles => output.split(rng.u32(2..=8).min(ranks / 2).max(1), rng.bool()),
            Self::ReadAndWrite => {
                activities.push(Activity::Checkpoint(checkpoint("input", Direction::Read)))
            }
            Self::FilePerRank => {
                return vec![Activity::Stream(Stream::new("state", ranks, calls, bytes))];
            }
            Self::ComputeBound => {
                return vec![Activity::Log { lines: rng.whole_magnitude(100, 3000) }];
            }
        }
        activities.push(Activity::Checkpoint(output));
        if rng.bool() {
            activities.push(Activity::Log { lines: rng.u64(1..100) });
        }
        activities
    }
}

/// Sends a checkpoint through enough aggregators to use all of the machine's bandwidth.
pub(crate) fn aggregate(checkpoint: &mut Checkpoint, machine: &Machine, piece: u64) {
    checkpoint.view = Some(Interleaving { piece, slot: piece });
    checkpoint.cb_nodes = (machine.hosts() == 1).then_some(machine.ranks);
}
