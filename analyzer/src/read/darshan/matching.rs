//! Works out which of DXT's MPI-IO calls were collective, and which belong together.
//!
//! DXT does not say. The counters tell how many calls on a file were collective, and so how many
//! each rank made: the n-th of every rank are one collective. A rank with more calls than that has
//! independent ones too, and its collectives are those that overlap the other ranks' the most.
//!
//! ```text
//! rank 0   [w] [=====]   [w] [w]  [======]
//! rank 1      [======]          [========]
//! ```

use std::collections::BTreeMap;

use iotrace_format::note::RankRun;
use rustc_hash::FxHashMap;

use super::calls::{Calls, Step};
use super::rows::mpi_call;
use crate::model::counters::Flow;
use crate::model::{
    Call, CommId, Communicator, FileId, Layer, MpiFile, MpiFileId, Nanos, Object, ProcessId, Run,
};

/// Hands out each MPI file and communicator once.
#[derive(Default)]
pub struct Handles {
    files: FxHashMap<(FileId, Option<CommId>), MpiFileId>,
    communicators: FxHashMap<Vec<u32>, CommId>,
}

impl Handles {
    pub fn object(&mut self, run: &mut Run, file: FileId, communicator: Option<CommId>) -> Object {
        Object::MpiFile(*self.files.entry((file, communicator)).or_insert_with(|| {
            run.mpi_files.push(MpiFile { file, communicator, ..MpiFile::default() });
            MpiFileId::at(run.mpi_files.len() - 1)
        }))
    }

    fn communicator(&mut self, run: &mut Run, ranks: Vec<u32>) -> CommId {
        *self.communicators.entry(ranks).or_insert_with_key(|ranks| {
            let runs = ranks.chunk_by(|one, next| one + 1 == *next);
            let runs = runs.map(|it| RankRun { first: it[0], count: it.len() as u32, stride: 1 });
            run.communicators
                .push(Communicator { size: ranks.len() as u32, members: runs.collect() });
            CommId::at(run.communicators.len() - 1)
        })
    }
}

/// The reads, or the writes, of one log on one file.
#[derive(Default)]
struct Group {
    counted: Flow,
    opened_together: bool,
    /// Each rank with the places of its calls among its steps, in order of start.
    members: Vec<(u32, Vec<usize>)>,
}

/// Ranks of one communicator, each with the places of its collectives, equally many.
type Team = Vec<(u32, Vec<usize>)>;

/// `logs` has for each rank a value that tells its log from the others.
pub fn find_collectives(
    run: &mut Run,
    calls: &mut [Calls],
    logs: &[ProcessId],
    handles: &mut Handles,
) {
    let mut matched: BTreeMap<Object, Vec<(bool, Team)>> = BTreeMap::new();
    for ((_, file, write), group) in groups(run, calls, logs) {
        let teams = teams(&group, calls);
        // Once the collectives are found, the rest are known not to be.
        let collective = if teams.is_empty() { group.counted.collective } else { 0 };
        let call = mpi_call(&Flow { collective, ..group.counted }, write);
        let object = handles.object(run, file, None);
        for (rank, places) in &group.members {
            for (ordinal, &at) in (1..).zip(places) {
                let step = &mut calls[*rank as usize].steps[at];
                (step.call, step.object) = (call, object);
                step.ordinal = if call.is_collective() { ordinal } else { 0 };
            }
        }
        for team in teams {
            let communicator = handles.communicator(run, team.iter().map(|it| it.0).collect());
            let object = handles.object(run, file, Some(communicator));
            matched.entry(object).or_default().push((write, team));
        }
    }
    let mut bounds = Vec::new();
    for (object, teams) in matched {
        label(object, &teams, calls);
        let bound = |(_, team): &(bool, Team)| (team.len(), exit_gap(team, calls));
        bounds.extend(teams.iter().map(bound).filter(|&(ranks, _)| ranks > 1));
    }
    let all = bounds.iter().filter(|bound| bound.0 == run.world_size as usize).map(|bound| bound.1);
    let bound = all.min().or_else(|| bounds.iter().map(|bound| bound.1).max());
    run.clock_uncertainty = bound.or(run.clock_uncertainty);
}

/// Each rank's clock starts at its own `MPI_Init`. Ranks tend to leave a collective together, so
/// how far their exits differ in the median call stands for how far the clocks may.
fn exit_gap(team: &Team, calls: &[Calls]) -> Nanos {
    let apart = |nth: usize| {
        let ends = team.iter().map(|(rank, at)| calls[*rank as usize].steps[at[nth]].segment.end);
        ends.clone().max().unwrap_or(0) - ends.min().unwrap_or(0)
    };
    let mut gaps = Vec::from_iter((0..team[0].1.len()).map(apart));
    gaps.sort_unstable();
    gaps[gaps.len() / 2]
}

fn groups(
    run: &Run,
    calls: &[Calls],
    logs: &[ProcessId],
) -> BTreeMap<(ProcessId, FileId, bool), Group> {
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for ((rank, calls), &log) in (0..).zip(calls).zip(logs) {
        let steps = &calls.steps;
        let mut places = Vec::from_iter(0..steps.len());
        places.retain(|&at| steps[at].call.layer() == Layer::MpiIo);
        let key = |at: usize| (log, steps[at].file, steps[at].is_write());
        places.sort_by_key(|&at| (key(at), steps[at].segment.start));
        for places in places.chunk_by(|&one, &next| key(one) == key(next)) {
            groups.entry(key(places[0])).or_default().members.push((rank, places.to_vec()));
        }
    }
    for tally in run.counters.tallies.iter().filter(|tally| tally.layer == Layer::MpiIo) {
        let log = logs.get(tally.process.index()).copied().unwrap_or(tally.process);
        for (write, flow) in [(false, &tally.read), (true, &tally.write)] {
            if let Some(group) = groups.get_mut(&(log, tally.file, write)) {
                group.counted.calls += flow.calls;
                group.counted.collective += flow.collective;
                group.counted.nonblocking += flow.nonblocking;
                group.opened_together |= tally.collective_opens > 0;
            }
        }
    }
    groups
}

/// None, unless the calls bear out the counters.
fn teams(group: &Group, calls: &[Calls]) -> Vec<Team> {
    let Group { counted, members, .. } = group;
    let traced: usize = members.iter().map(|(_, places)| places.len()).sum();
    if counted.collective == 0 || traced as u64 != counted.calls {
        return Vec::new();
    }
    if !group.opened_together {
        let alone = members.iter().filter(|_| counted.collective == counted.calls);
        return alone.map(|member| vec![member.clone()]).collect();
    }
    let each = counted.collective as usize / members.len();
    let fewest = members.iter().map(|(_, places)| places.len()).min();
    if each * members.len() != counted.collective as usize || fewest != Some(each) {
        return Vec::new();
    }
    let mut spans = vec![(Nanos::MAX, 0); each];
    for (rank, places) in members.iter().filter(|(_, places)| places.len() == each) {
        for (span, &at) in spans.iter_mut().zip(places) {
            let segment = &calls[*rank as usize].steps[at].segment;
            *span = (span.0.min(segment.start), span.1.max(segment.end));
        }
    }
    let team = members
        .iter()
        .map(|(rank, places)| Some((*rank, choose(&calls[*rank as usize].steps, places, &spans)?)));
    team.collect::<Option<Team>>().into_iter().collect()
}

/// For each span in turn, the call that overlaps it the most and leaves enough for the rest.
fn choose(steps: &[Step], mut places: &[usize], spans: &[(Nanos, Nanos)]) -> Option<Vec<usize>> {
    /// Bounds the search, which a hostile log could make quadratic.
    const LOOK: usize = 256;
    if places.len() == spans.len() {
        return Some(places.to_vec());
    }
    let mut chosen = Vec::with_capacity(spans.len());
    for &(start, end) in spans {
        let spare = &places[..=places.len() - (spans.len() - chosen.len())];
        let first = spare.partition_point(|&at| steps[at].segment.end < start);
        let overlaps = spare.iter().enumerate().skip(first).take(LOOK).map_while(|(nth, &at)| {
            let segment = &steps[at].segment;
            Some((segment.end.min(end).checked_sub(segment.start.max(start))?, nth))
        });
        let (_, best) = overlaps.max()?;
        chosen.push(places[best]);
        places = &places[best + 1..];
    }
    Some(chosen)
}

/// Numbers the reads and writes on one object together, by the first rank's clock.
fn label(object: Object, teams: &[(bool, Team)], calls: &mut [Calls]) {
    let mut order = Vec::new();
    for (write, team) in teams {
        let (rank, places) = &team[0];
        let starts = places.iter().map(|&at| calls[*rank as usize].steps[at].segment.start);
        order.extend(starts.enumerate().map(|(nth, start)| (start, nth, *write, team)));
    }
    order.sort_by_key(|&(start, nth, ..)| (start, nth));
    for (ordinal, (_, nth, write, team)) in (1..).zip(order) {
        let call = if write { Call::MpiFileWriteAll } else { Call::MpiFileReadAll };
        for (rank, places) in team {
            let step = &mut calls[*rank as usize].steps[places[nth]];
            (step.call, step.object, step.ordinal) = (call, object, ordinal);
        }
    }
}
