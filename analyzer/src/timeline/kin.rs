//! How the processes of a run are related: parents, children, ranks and launchers.

use rustc_hash::FxHashMap;

use super::track::Ending;
use crate::model::{self, Nanos, ProcessId, Run, Span};

/// A parent shares a wait among at most this many of its children.
pub const LENDERS: usize = 64;

pub struct Kin {
    /// By process, in order of start. What a child became through `exec` is a child too.
    pub children: Vec<Vec<ProcessId>>,
    /// By process, the one that has it among its children.
    owners: Vec<Option<ProcessId>>,
    /// By process, the one whose progress decided when it began.
    pub starters: Vec<Option<ProcessId>>,
    /// By process, whether it is a launcher or a daemon beside the ranks.
    bystanders: Vec<bool>,
    /// By process, whether another child of its parent lived beside it.
    pub has_company: Vec<bool>,
    /// From the first rank's start to the last one's end, and that one.
    ranks: Option<(Span, ProcessId)>,
    /// The last image of each child, by its parent and process id.
    by_pid: FxHashMap<(ProcessId, u32), Vec<ProcessId>>,
}

impl Kin {
    pub fn of(run: &Run) -> Self {
        let life = |id| run.process(id).life();
        let pid = |id| run.process(id).pid;
        let mut by_start = Vec::from_iter(run.process_ids());
        by_start.sort_by_key(|&id| (!run.process(id).shared, life(id).start));
        let count = by_start.len();
        let mut kin = Self {
            children: vec![Vec::new(); count],
            owners: vec![None; count],
            starters: vec![None; count],
            bystanders: vec![false; count],
            has_company: vec![false; count],
            ranks: None,
            by_pid: FxHashMap::default(),
        };
        let mut under_rank = vec![false; count];
        let mut root: Option<ProcessId> = None;
        for id in by_start {
            let process = run.process(id);
            let parent = process.parent.filter(|&it| it != id && life(it).start <= process.start);
            // A shell that uses no file is not in the trace, so its commands stand for it.
            let replaced = parent.filter(|&it| {
                let is_gone = run.process(it).ending == model::Ending::Replaced
                    && life(it).end <= process.start;
                pid(it) == process.pid || is_gone && kin.owners[it.index()].is_some()
            });
            kin.owners[id.index()] = replaced.map_or(parent, |it| kin.owners[it.index()]);
            if let Some(owner) = kin.owners[id.index()] {
                kin.children[owner.index()].push(id);
                kin.by_pid.entry((owner, pid(replaced.unwrap_or(id)))).or_default().push(id);
            }
            under_rank[id.index()] =
                process.rank.is_some() || parent.is_some_and(|it| under_rank[it.index()]);
            kin.bystanders[id.index()] =
                run.world_size > 0 && !under_rank[id.index()] && !process.shared;
            // With no parent in the trace, it was started by the launcher or after the last command.
            let leads = |root: &ProcessId| {
                run.process(*root).rank.is_none()
                    && (run.world_size > 0 || life(*root).end <= process.start)
            };
            kin.starters[id.index()] = parent.or(root.filter(leads));
            if parent.is_none()
                && root.is_none_or(|root| process.shared || life(root).end <= process.start)
            {
                root = Some(id);
            }
            if process.rank.is_some() {
                let (span, last) = kin.ranks.get_or_insert((life(id), id));
                *last = if life(id).end > span.end { id } else { *last };
                span.join(life(id));
            }
        }
        for children in &kin.children {
            let mut latest: Option<ProcessId> = None;
            for &child in children {
                let is_beside = |&other: &ProcessId| {
                    life(other).end > life(child).start && pid(other) != pid(child)
                };
                if let Some(other) = latest.filter(is_beside) {
                    (kin.has_company[other.index()], kin.has_company[child.index()]) = (true, true);
                }
                latest = latest.filter(|&it| life(it).end > life(child).end).or(Some(child));
            }
        }
        kin
    }

    pub fn is_bystander(&self, id: ProcessId) -> bool {
        self.bystanders[id.index()]
    }

    /// The parent of a process, if that ended first.
    pub fn outlived(&self, run: &Run, id: ProcessId) -> Option<ProcessId> {
        let end = |id| run.process(id).known_until;
        self.owners[id.index()].filter(|&it| (run.process(id).start..end(id)).contains(&end(it)))
    }

    /// Where a process's stretches must be cut.
    pub fn marks(&self, run: &Run, id: ProcessId) -> Vec<(Nanos, Ending)> {
        let outlived = |other| (run.process(other).known_until, Ending::Outlived(other));
        let mut marks = Vec::new();
        let own = self.children[id.index()].iter().map(|&child| (run.process(child).start, child));
        let ranks =
            self.ranks.filter(|_| self.is_bystander(id)).map(|(span, last)| (span.start, last));
        for (start, other) in own.chain(ranks) {
            marks.push((start, Ending::Cut));
            marks.push(outlived(other));
        }
        let parent = self.outlived(run, id).filter(|_| !self.is_bystander(id));
        marks.extend(parent.map(outlived));
        marks
    }

    /// When there was another process to wait for: in order, and disjoint.
    pub fn waits_during(&self, run: &Run, id: ProcessId) -> Vec<Span> {
        let life = |&child| run.process(child).life();
        let mut spans = Vec::from_iter(self.children[id.index()].iter().map(life));
        spans.extend(self.ranks.filter(|_| self.is_bystander(id)).map(|ranks| ranks.0));
        Span::unite(&mut spans);
        spans
    }

    /// The child that a wait was for. Without its id, it is the last to end during the wait.
    pub fn awaited(&self, run: &Run, id: ProcessId, pid: u32, wait: Span) -> Option<ProcessId> {
        let (children, end) = (&self.children[id.index()], |&it: &_| run.process(it).known_until);
        if let Some(images) = self.by_pid.get(&(id, pid)) {
            return images.iter().copied().filter(|it| end(it) <= wait.end).max_by_key(end);
        }
        let born = children.partition_point(|&child| run.process(child).start <= wait.end);
        let recent = children[..born].iter().rev().take(LENDERS).copied();
        recent.filter(|it| (wait.start..=wait.end).contains(&end(it))).max_by_key(end)
    }

    /// A process that nobody started or that ended last. The others count where they are waited for.
    pub fn finishers(&self, run: &Run) -> Vec<ProcessId> {
        let last = run.process_ids().max_by_key(|&id| run.process(id).known_until);
        let counts = |&id: &ProcessId| {
            let process = run.process(id);
            process.rank.is_some() || process.parent.is_none() || Some(id) == last
        };
        run.process_ids().filter(counts).collect()
    }
}
