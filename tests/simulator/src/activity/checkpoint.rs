//! Collective I/O: in each step, each group of ranks writes or reads one shared file.

use iotrace_format::Call;
use iotrace_format::note::RankRun;

use crate::Seconds;
use crate::mpiio::{Direction, Interleaving, MpiFile, Transfer};
use crate::world::World;

/// What keeps one rank from a collective.
#[derive(Clone, Copy, Debug)]
pub struct Delay {
    pub rank: u32,
    pub seconds: Seconds,
    /// It writes a file of its own meanwhile; otherwise it computes.
    pub writing: bool,
}

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub name: &'static str,
    /// The communicators, each with a file of its own.
    pub groups: Vec<RankRun>,
    pub calls: u64,
    /// Its `setup` is paid in the job's first call only.
    pub transfer: Transfer,
    pub view: Option<Interleaving>,
    pub cb_nodes: Option<u32>,
    pub sync_each: bool,
    pub delay: Option<Delay>,
}

impl Checkpoint {
    /// One call on `MPI_COMM_WORLD`, with a block for each rank.
    pub fn new(name: &'static str, ranks: u32, direction: Direction, bytes: u64) -> Self {
        Self {
            name,
            groups: vec![RankRun { first: 0, count: ranks, stride: 1 }],
            calls: 1,
            transfer: Transfer { direction, bytes, surplus: None, setup: 0.0 },
            view: None,
            cb_nodes: None,
            sync_each: false,
            delay: None,
        }
    }

    /// Splits the world into runs of neighbours, or deals its ranks out like cards.
    pub fn split(&mut self, groups: u32, dealt: bool) {
        let ranks = self.groups[0].count;
        let group = |index: u32| match (dealt, index * ranks / groups) {
            (true, _) => {
                let count = (ranks - index).div_ceil(groups);
                RankRun { first: index, count, stride: groups as i32 }
            }
            (false, first) => {
                RankRun { first, count: (index + 1) * ranks / groups - first, stride: 1 }
            }
        };
        self.groups = (0..groups).map(group).collect();
    }

    pub fn run(&self, world: &mut World, step: u32) {
        for (index, &members) in self.groups.iter().enumerate() {
            let part = if self.groups.len() > 1 { format!(".part{index}") } else { String::new() };
            let name = format!("{}.{step:04}{part}.dat", self.name);
            let mut file = MpiFile::open(world, members, &name, self.cb_nodes);
            if let Some(view) = self.view {
                file.set_view(world, view);
            }
            for call in 0..self.calls {
                if let Some(delay) = self.delay {
                    delay.strike(world, members);
                }
                let setup = if (step, call) == (0, 0) { self.transfer.setup } else { 0.0 };
                file.transfer(world, Transfer { setup, ..self.transfer });
                if self.sync_each {
                    file.sync(world);
                }
            }
            file.close(world);
        }
    }
}

impl Delay {
    fn strike(self, world: &mut World, members: RankRun) {
        let (machine, file) = (world.machine, world.new_object());
        let mut ranks = world.members(members).into_iter();
        let Some(rank) = ranks.find(|rank| rank.number == self.rank) else { return };
        if !self.writing {
            rank.now += self.seconds;
            return;
        }
        let share = machine.share(1);
        rank.define_file(machine, file, || format!("diagnostics.{}", self.rank));
        rank.ask(Call::Open, file, share.latency);
        let bytes = (self.seconds * share.bandwidth) as u64;
        rank.request(Call::Write, file, 0, bytes, share.transfer(bytes));
        rank.ask(Call::Close, file, 2e-6);
    }
}
