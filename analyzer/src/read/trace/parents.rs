//! Finds which process of a run started which, and which it ended.

use rustc_hash::FxHashMap;

use super::identity::Identity;
use super::worlds::{Task, tasks};
use crate::model::standing::STANDSTILL;
use crate::model::{Ending, Process, ProcessId, Run, Span};

/// For each member, the program that it replaced, or else the one that its nearest ancestor ran
/// when it started. A process that touched no file is not in the trace, and is passed over.
///
/// A parent always starts before its child, so the links form no loop whatever the trace holds.
pub fn parents(members: &[&Identity]) -> Vec<Option<ProcessId>> {
    let mut by_start = Vec::from_iter(0..members.len());
    by_start.sort_by_key(|&at| members[at].process.started.monotonic_ns);
    let mut running = FxHashMap::<Task<'_>, ProcessId>::default();
    let mut parents = vec![None; members.len()];
    for at in by_start {
        parents[at] = tasks(members[at]).find_map(|task| running.get(&task).copied());
        running.extend(tasks(members[at]).next().map(|task| (task, ProcessId::at(at))));
    }
    parents
}

/// Finding what ran beside a process takes a pass over all others, so it is done for only so many.
const MOST_IN_THE_BACKGROUND: usize = 8;

/// A program that succeeded though its child was killed had no further use for that child, if it
/// was a worker of the same program and not stuck, or ran in the background while the job worked. The job is whole
/// if the child's last calls were saved.
pub fn dismiss_helpers(run: &mut Run) {
    let mut looks = 0..MOST_IN_THE_BACKGROUND;
    for at in 0..run.processes.len() {
        let own = &run.processes[at];
        let mut above = std::iter::successors(Some(own), |it| Some(run.process(it.parent?)));
        let is_killed =
            (own.ending, own.standing.is_known, own.rank) == (Ending::Unknown, true, None);
        if is_killed
            && let Some(parent) = above.find(|it| it.pid != own.pid)
            && (parent.ending, parent.exit_status) == (Ending::Exited, 0)
            && (parent.executable == own.executable && !stood_at_file(own)
                || looks.next().is_some() && is_in_the_background(run, own))
        {
            let own = &mut run.processes[at];
            (own.ending, own.is_dismissed, own.open_calls) = (Ending::Exited, true, Vec::new());
        }
    }
}

/// Whether it had long stood in a call on a file, as no idle worker does.
fn stood_at_file(own: &Process) -> bool {
    own.open_calls.iter().zip(&own.standing.waits).any(|(call, wait)| {
        call.stack.iter().any(|it| it.file.is_some())
            && own.known_until.saturating_sub(wait.since) >= STANDSTILL
    })
}

/// Whether processes that ended well ran for most of its life. Beside a hang nothing does.
fn is_in_the_background(run: &Run, own: &Process) -> bool {
    let life = Span::new(own.start, own.known_until);
    let ended = run.process_ids().filter(|&id| run.process(id).ending.is_normal());
    let busy = ended.flat_map(|id| run.profile(id).schedule).map(|it| {
        let (stretch, awake) = (Span::new(it.start, it.end), it.running as f64 + it.delayed as f64);
        awake * stretch.overlap(life) as f64 / stretch.length().max(1) as f64
    });
    2.0 * busy.sum::<f64>() > life.length() as f64
}
