//! The rule `late-arrival`.

use std::collections::BTreeMap;

use super::support::{share, words};
use super::{Case, Cure, Saving, Story};
use crate::analysis::Span;
use crate::analysis::timeline::{Kind, Late, Sampled};
use crate::model::{Call, Event, Object, ProcessId, Scope};
use crate::source::Work;
use crate::text;

rule! {
    /// Ranks wait in a collective file call for one that computed for longer.
    ///
    /// The wait shows as time in the call on every rank but the guilty one, which looks fastest.
    /// It may reach the call through other ranks' messages, and a call that does not synchronize
    /// passes it on, often to `MPI_File_close`. The finding names the rank where it began, and the
    /// function, region or child process in which that rank spent the extra time.
    ///
    /// **Fires when** the same ranks compute for longer than the others more often than chance
    /// allows, or one delay of 0.1 s or more stands far out. Lateness below the uncertainty of the
    /// clocks never counts. A rank that is late through I/O of its own is reported by the rule for
    /// that I/O. Uneven computing that delays no file call is no finding.
    ///
    /// **The cure** shares the extra work evenly, so with two ranks it saves half of the wait.
    ///
    /// **To fix it**, share the late rank's extra work out, or move it out of the way. Tuning the
    /// collective itself gains nothing.
    "late-arrival"
}

/// The descendants of a late rank that lived while it fell behind.
fn children<'a>(case: &'a Case, late: &'a Late) -> impl Iterator<Item = ProcessId> + 'a {
    case.run.process_ids().filter(move |&id| {
        let process = case.run.process(id);
        late.in_children > 0.0
            && process.rank.is_none()
            && Span::new(process.start, process.known_until).overlap(late.span) > 0
            && case.rank_above(id) == late.process
    })
}

fn cure(case: &Case) -> Cure {
    let (mut cure, timeline) = (Cure::default(), case.timeline());
    case.of_kind(Kind::Surplus).for_each(|(at, _)| cure.shorten(at, 1.0));
    for late in timeline.late.iter().filter(|late| late.in_children > 0.0).take(1000) {
        let own = children(case, late).flat_map(|child| timeline.of_process(child));
        let computing =
            Vec::from_iter(own.filter(|&at| timeline.activities[at].doing.kind == Kind::Computing));
        let all: f64 = computing.iter().map(|&at| timeline.activities[at].nanos).sum();
        computing.into_iter().for_each(|at| cure.shorten(at, share(late.in_children, all)));
    }
    cure
}

fn holds(spans: &[Span], time: u64) -> bool {
    spans.get(spans.partition_point(|span| span.end < time)).is_some_and(|span| span.start <= time)
}

/// The function in which the late rank had most time beyond a punctual one's, with its samples.
fn function(case: &Case, late: &Late, spans: &[Span]) -> Option<(String, Vec<Sampled>)> {
    let mut leads: BTreeMap<&String, (f64, Vec<Sampled>)> = BTreeMap::new();
    for (process, sign) in [(late.process, 1.0), (late.punctual, -1.0)] {
        for sample in case.run.profile(process).samples.iter().filter(|it| holds(spans, it.at)) {
            let code = case.sources.cached_code(sample.stack);
            let Some(name) = code.function.as_ref().filter(|_| code.work == Work::Program) else {
                continue;
            };
            let (lead, stacks) = leads.entry(name).or_default();
            *lead += sign * sample.weight as f64;
            stacks.extend((sign > 0.0).then_some((sample.stack, sample.weight as f64 / 1e9)));
        }
    }
    let (name, (lead, stacks)) = leads.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    let surplus: f64 = case
        .timeline()
        .late
        .iter()
        .filter(|it| it.process == late.process)
        .map(|it| it.surplus)
        .sum();
    (lead >= surplus / 4.0).then(|| (name.clone(), stacks))
}

/// Likewise the innermost region.
fn region(case: &Case, late: &Late, spans: &[Span]) -> Option<String> {
    let regions = &case.run.program.regions;
    let mut leads = vec![0.0; regions.len()];
    for (process, sign) in
        [(late.process, 1.0), (late.punctual, -1.0)].into_iter().filter(|_| !regions.is_empty())
    {
        case.run.stream_unfiltered(process, &mut |event: &Event, _: &[Scope]| {
            if let (Call::Region, Object::Region(id)) = (event.call, event.object) {
                let from = spans.partition_point(|span| span.end <= event.start);
                let inside = spans[from..].iter().take_while(|span| span.start < event.end);
                let overlap: u64 =
                    inside.map(|span| span.overlap(Span::new(event.start, event.end))).sum();
                // A punctual rank's time in file calls is its wait.
                leads[id.index()] += sign * overlap.saturating_sub(event.bytes) as f64;
            }
        });
    }
    let most = leads.iter().copied().fold(late.surplus / 2.0, f64::max);
    leads.iter().rposition(|&lead| lead >= 0.9 * most).map(|at| regions[at].name.to_string())
}

/// Whether the kernel says that a rank mostly slept.
fn slept(case: &Case, process: ProcessId, spans: &[Span]) -> bool {
    let schedule = case.run.profile(process).schedule;
    let inside = schedule.iter().filter(|it| holds(spans, it.start.midpoint(it.end)));
    let (all, awake) = inside.fold((0, 0), |(all, awake), it| {
        (all + it.end.saturating_sub(it.start), awake + it.running + it.delayed)
    });
    awake < all / 4
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let mut culprits = Vec::from_iter(saving.culprits().into_iter().map(|id| case.rank_above(id)));
    let process = case.rank_above(saving.heaviest(|it| case.rank_above(it.process))?);
    let mut own =
        Vec::from_iter(case.timeline().late.iter().filter(|late| late.process == process));
    let late = *own.iter().max_by(|a, b| a.surplus.total_cmp(&b.surplus))?;
    if saving.activities().any(|it| it.doing.kind == Kind::Computing) {
        culprits.push(process);
    }
    culprits.sort_unstable();
    culprits.dedup();
    own.sort_by_key(|late| late.span);
    let spans = Vec::from_iter(own.iter().map(|late| late.span));
    let child = children(case, late)
        .max_by_key(|&id| case.run.process(id).known_until - case.run.process(id).start);
    let is_waiting = late.in_children > late.surplus / 2.0;
    let child = child.filter(|_| is_waiting);
    let (function, stacks) = function(case, late, &spans).filter(|_| !is_waiting).unzip();
    let doing = match (&function, child) {
        (_, Some(child)) => format!("waiting for its child process {}", case.program(child)),
        _ if is_waiting => "waiting for a child process that made no traced call".to_owned(),
        (Some(function), _) => format!("in {function}"),
        _ if slept(case, process, &spans) => "asleep, or in a call that is not traced".to_owned(),
        _ => "computing, or in calls that are not traced".to_owned(),
    };
    let within =
        region(case, late, &spans).map(|name| format!(", in region {name}")).unwrap_or_default();
    let (call, who) = (late.call.outer.name(), case.who(&culprits));
    let call = if own.iter().all(|it| it.call.outer == late.call.outer) {
        call.to_owned()
    } else {
        format!("calls such as {call}")
    };
    let waited: u64 = own.iter().map(|late| late.waited).sum();
    let mut evidence = vec![
        format!(
            "{} waited, {}: {} in all, and at most {} at a time.",
            text::plural(own.len() as u64, "collective call"),
            words::when(Span::new(spans[0].start, spans[spans.len() - 1].end)),
            words::time(waited),
            words::time(own.iter().map(|late| late.waited).max()?),
        ),
        "The estimate is for the extra work shared evenly among the ranks.".to_owned(),
    ];
    evidence.extend(function.is_none().then(|| calls_around(case, late)).flatten());
    let files = own.iter().map(|it| it.call.file).filter(Option::is_some).collect();
    Some(Story {
        summary: format!(
            "Ranks waited in {call}{} for {who}, which {} {doing}{within}.",
            late.call.file.map(|file| format!(" on {}", case.names(Some(file), &files))).unwrap_or_default(),
            if culprits.len() > 1 { "were" } else { "was" },
        ),
        evidence,
        advice: format!("Share the extra work of {who} among all ranks, or move it off the path to this call. Tuning the collective itself will not help.").into(),
        file: late.call.file,
        culprits: Some(culprits),
        stacks: stacks.unwrap_or_default(),
    })
}

/// With no samples, the calls before and after the longest stretch are all that places it.
fn calls_around(case: &Case, late: &Late) -> Option<String> {
    let (mut previous, mut longest) = (None::<Event>, None);
    case.run.stream_unfiltered(late.process, &mut |event: &Event, inside: &[Scope]| {
        if inside.is_empty()
            && !event.call.is_pseudo()
            && let Some(before) = previous.replace(*event)
        {
            let gap = Span::new(before.end, event.start).overlap(late.span);
            longest = longest.max(Some((gap, before.call, event.call)));
        }
    });
    let (_, before, after) = longest.filter(|it| it.0 > 0)?;
    Some(format!("Its longest stretch lay between {} and {}.", before.name(), after.name()))
}
