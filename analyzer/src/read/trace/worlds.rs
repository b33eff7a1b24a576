//! Sorts the MPI ranks of a trace into the `MPI_COMM_WORLD`s that they were part of, and those of
//! `torchrun` likewise.

use std::collections::VecDeque;

use iotrace_format::names::{TORCHRUN, TORCHRUN_SIZE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::Identity;
use crate::model::MAX_RANKS;

/// How far the wall clocks of two hosts may be apart for ranks that only time ties together.
const SKEW: u64 = 60_000_000_000;
/// How many worlds that lack ranks a further rank is tried against.
const CANDIDATES: usize = 64;

/// One process of the kernel, over all its `exec`s: host, boot, pid and start time.
pub type Task<'a> = (&'a [u8], &'a [u8], u32, u64);

/// The process, then its parent, and so on upwards.
pub fn tasks(identity: &Identity) -> impl Iterator<Item = Task<'_>> {
    let process = &identity.process;
    let (host, boot) = (&process.host[..], &process.boot_id[..]);
    process.lineage.iter().map(move |task| (host, boot, task.pid, task.start_time))
}

/// What a launcher told all the processes that it started.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Launch<'a> {
    Launcher(&'a [u8]),
    /// Job, step and restart count. An interactive step holds many commands.
    Slurm(&'a [u8], &'a [u8], Option<&'a [u8]>),
}

impl<'a> Launch<'a> {
    pub fn of(identity: &'a Identity) -> Option<Self> {
        let clue = |name| identity.clue(name);
        // Hydra's proxies are themselves started by `srun` or PALS, so its own clue comes first.
        let own =
            [TORCHRUN, "control-port", "PMIX_NAMESPACE", "PALS_APID"].into_iter().find_map(clue);
        own.map(Self::Launcher).or_else(|| {
            let (job, step) = (clue("SLURM_JOB_ID")?, clue("SLURM_STEP_ID")?);
            Some(Self::Slurm(job, step, clue("SLURM_RESTART_COUNT")))
        })
    }
}

#[derive(Clone, Copy)]
struct Member<'a> {
    at: usize,
    rank: u32,
    identity: &'a Identity,
}

/// The worlds, each as places in `processes`. None has a rank twice.
pub fn worlds(processes: &[Identity]) -> Vec<Vec<usize>> {
    let mut alike: FxHashMap<_, Vec<Member<'_>>> = FxHashMap::default();
    for (at, identity) in processes.iter().enumerate() {
        if let Some((rank, size)) = identity.world() {
            // Each host has a `torchrun` of its own, and so may have its own `iotrace run`.
            let name = identity.clue("IOTRACE_RUN").filter(|_| identity.torch_world.is_none());
            let key = (size, name, Launch::of(identity));
            alike.entry(key).or_default().push(Member { at, rank, identity });
        }
    }
    let mut worlds = Vec::new();
    for ((size, name, launch), mut members) in alike {
        let distinct = FxHashSet::from_iter(members.iter().map(|member| member.rank)).len();
        if distinct == members.len() && (name.is_some() || launch.is_some()) {
            worlds.push(members);
            continue;
        }
        members.sort_by_key(|member| member.identity.started_wall());
        let mut until = 0u64;
        let epochs = members.chunk_by(|last, next| {
            until = until.max(last.identity.alive_at_wall);
            next.identity.started_wall() <= until.saturating_add(SKEW)
        });
        worlds.extend(epochs.flat_map(|epoch| join(cells(epoch), size as usize)));
    }
    worlds.into_iter().map(|world| world.iter().map(|member| member.at).collect()).collect()
}

/// Groups ranks under the highest ancestor that has no rank twice beneath it: their launcher on
/// that host. The groups come in order of their first member.
fn cells<'a>(members: &[Member<'a>]) -> Vec<Vec<Member<'a>>> {
    // A rank's own task, a wrapper or two, and the launcher. Above those are shells and daemons.
    let near = |member: &Member<'a>| tasks(member.identity).take(4);
    let (mut seen, mut mixed) = (FxHashSet::default(), FxHashSet::default());
    for member in members {
        mixed.extend(near(member).filter(|&task| !seen.insert((task, member.rank))));
    }
    let (mut cells, mut by_top) = (Vec::<Vec<_>>::new(), FxHashMap::default());
    for member in members {
        let top = near(member).take_while(|task| !mixed.contains(task)).last();
        let at = top.map_or(cells.len(), |top| *by_top.entry(top).or_insert(cells.len()));
        cells.resize_with(cells.len().max(at + 1), Vec::new);
        cells[at].push(*member);
    }
    cells
}

#[derive(Default)]
struct World<'a> {
    members: Vec<Member<'a>>,
    ranks: FxHashSet<u32>,
    /// For each host, the last that is known of a member there.
    until: FxHashMap<&'a [u8], u64>,
}

impl<'a> World<'a> {
    fn has_room_for(&self, member: &Member<'a>) -> bool {
        // One host has one clock, and the ranks of a world are alive together.
        let until = self.until.get(&member.identity.process.host[..]);
        !self.ranks.contains(&member.rank)
            && until.is_none_or(|&until| member.identity.started_wall() <= until)
    }

    fn add(&mut self, member: Member<'a>) {
        let until = self.until.entry(&member.identity.process.host).or_default();
        *until = member.identity.alive_at_wall.max(*until);
        self.ranks.insert(member.rank);
        self.members.push(member);
    }
}

/// Gives each cell to the earliest world with room for it, which holds whatever the clocks' skew.
fn join(cells: Vec<Vec<Member<'_>>>, size: usize) -> Vec<Vec<Member<'_>>> {
    let (mut open, mut closed) = (VecDeque::<World<'_>>::new(), Vec::new());
    for cell in cells {
        let fits = |world: &World<'_>| cell.iter().all(|member| world.has_room_for(member));
        let at = open.iter().position(fits).unwrap_or_else(|| {
            open.push_back(World::default());
            open.len() - 1
        });
        cell.into_iter().for_each(|member| open[at].add(member));
        if open[at].members.len() == size {
            closed.extend(open.remove(at));
        } else if open.len() > CANDIDATES {
            closed.extend(open.pop_front());
        }
    }
    closed.into_iter().chain(open).map(|world| world.members).collect()
}

/// Gives each rank of `torchrun` its place in the world. Its process is the last program which the
/// first one with that rank became; the others, such as `DataLoader` workers, work for it.
pub fn mark_ranks(processes: &mut [Identity]) {
    let mut claims = Vec::from_iter((0..processes.len()).filter_map(|at| {
        let identity = &processes[at];
        Some((identity.started_wall(), at, identity.clue(TORCHRUN)?, claimed_world(identity)?))
    }));
    claims.sort_unstable();
    let (mut ranks, mut latest) = (Vec::<(usize, _)>::new(), FxHashMap::default());
    for (started, at, launch, world) in claims {
        // With a fixed address, one job after another has the same variables.
        let place = *latest.entry((launch, world)).or_insert(ranks.len());
        let known = ranks.get(place).map(|&(rank, _)| &processes[rank]);
        let task = known.and_then(|rank| tasks(rank).next());
        match tasks(&processes[at]).position(|above| Some(above) == task) {
            Some(0) => ranks[place].0 = at,
            Some(_) => {}
            None if known.is_some_and(|rank| started <= rank.alive_at_wall) => {}
            None => {
                latest.insert((launch, world), ranks.len());
                ranks.push((at, world));
            }
        }
    }
    for (at, world) in ranks {
        processes[at].torch_world = Some(world);
    }
}

/// The rank and the number of ranks. An MPI that merely started alone, as on importing `mpi4py`,
/// says nothing about the job.
fn claimed_world(identity: &Identity) -> Option<(u32, u32)> {
    let size = str::from_utf8(identity.clue(TORCHRUN_SIZE)?).ok()?.parse().ok()?;
    let rank = identity.process.launch_rank?;
    let is_alone = identity.world().is_none_or(|(_, size)| size == 1);
    (is_alone && rank < size && size <= MAX_RANKS).then_some((rank, size))
}
