//! Explains a job that has not ended: where each rank stands, who waits for whom, and why.
//!
//! ```text
//! stands (each process) -> waits (who for whom; the circle) -> groups (like ranks) -> words
//!                          order (the first call that differs) ------------------------^
//! ```

mod groups;
mod order;
mod stands;
mod waits;
mod words;

pub use order::mismatches;

use rustc_hash::FxHashMap;

use self::stands::{Doing, Stand};
use self::waits::Waits;
use crate::model::standing::STANDSTILL;
use crate::model::{Nanos, Process, ProcessId, Run, Span, seconds};
use crate::report::{Hang, Interval, Unfinished};
use crate::source::Sources;

#[derive(Default)]
pub struct Explanation {
    /// The groups of like processes that have not ended, and what they come to.
    pub groups: Vec<Unfinished>,
    pub hang: Option<Hang>,
    /// The processes that the hang holds, and from when on.
    pub held: FxHashMap<ProcessId, Nanos>,
}

pub fn explain(run: &Run, sources: &Sources) -> Explanation {
    let is_open =
        |it: &Process| !it.ending.is_normal() && (run.world_size == 0 || run.rank_of(it).is_some());
    // A log with no end does not say which call a rank was in; a warning has the rest.
    if !run.knows.nesting || !run.processes.iter().any(is_open) {
        return Explanation::default();
    }
    let stands = stands::all(run);
    let waits = Waits::of(run, &stands);
    let groups = groups::of(run, sources, &stands, &waits);
    let Some(first) = groups.first() else { return Explanation::default() };
    let lost = standstill(&stands, &waits);
    let teller = words::Teller::new(run, &stands, &waits);
    let is_deadlock = waits.in_circle.contains(&true);
    let difference = lost.and_then(|_| order::first_difference(run, sources, &stands, &groups));
    let differ = difference.is_some();
    let polls = stands.iter().zip(&waits.in_circle).any(|it| *it.1 && it.0.wait.polled.is_some());
    let unless =
        polls.then(|| "Only a time limit in the program's loop of tests could end it.".into());
    let shown = groups.iter().filter(|it| run.keeps_process(it.stand.id));
    let unfinished = shown.map(|group| teller.unfinished(group)).collect();
    let hang = Hang {
        is_deadlock,
        lost: lost.map(|it| Interval { start: seconds(it.start), end: seconds(it.end) }),
        summary: teller.summary(&groups, lost, is_deadlock),
        evidence: difference.into_iter().chain(unless).chain(teller.unknown()).collect(),
        advice: lost.map(|_| teller.advice(&groups, is_deadlock, differ)).unwrap_or_default(),
        ranks: teller.suspects(&groups),
        file: first.stand.file().map(|file| run.file(file).path.to_string()),
        stack: first.lines.clone(),
    };
    let held = stands.iter().filter(|it| {
        (it.is_helpless() || it.doing == Doing::FileSystem)
            && !it.doing.is_over()
            && it.untraced().is_none()
    });
    let held = held.filter_map(|it| Some((it.id, lost?.start.max(it.since)))).collect();
    Explanation { groups: unfinished, hang: Some(hang), held }
}

/// From when to when the job could not get on, if that is so: a circle of waits has closed, all wait,
/// or some wait for what has ended or does not answer.
fn standstill(stands: &[Stand], waits: &Waits) -> Option<Span> {
    let span = |them: &mut dyn Iterator<Item = &Stand>| {
        let each = them.map(|it| Span::new(it.since, it.until));
        each.reduce(|all, one| Span::new(all.start.max(one.start), all.end.max(one.end)))
    };
    let is_long = |span: &Span| span.length() >= STANDSTILL;
    let circle = span(&mut stands.iter().zip(&waits.in_circle).filter(|it| *it.1).map(|it| it.0));
    let present = || stands.iter().filter(|it| it.doing != Doing::Ended);
    let all = span(&mut present()).filter(|_| present().all(|it| it.is_helpless()));
    let mut held = stands.iter().filter(|it| it.doing == Doing::FileSystem);
    let in_vain = waits.all.iter().filter_map(|wait| {
        let lost = wait.absent.iter().map(|&at| &stands[at]).find(|it| it.doing.is_over())?;
        let Span { start, end } = span(&mut wait.waiters.iter().map(|&at| &stands[at]))?;
        // A message may have been sent before its sender ended.
        Some(Span::new(start.max(lost.until), end)).filter(is_long)
    });
    circle.or(all.filter(is_long)).or(span(&mut held)).or(in_vain.min())
}
