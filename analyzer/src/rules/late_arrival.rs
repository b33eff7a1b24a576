//! The rule `late-arrival`.

use super::support::ledger::Pool;
use super::support::loss::{Loss, Worst};
use super::support::{NOISE, share, words};
use super::{Case, Draft, Ledger};
use crate::analysis::Span;
use crate::analysis::calls::layer_of;
use crate::analysis::collective::{Delay, Habit, file_of};
use crate::analysis::traceback::{Activity, Cause};
use crate::model::{Nanos, seconds};
use crate::text;

rule! {
    /// Ranks wait in a collective for one that was busy elsewhere.
    ///
    /// The wait shows as time in the collective on every rank but the guilty one, which looks
    /// fastest. iotrace compares what the last rank and a typical rank did since they last met,
    /// and names the difference: other I/O, other MPI calls, or computing. A call that does not
    /// synchronize passes the wait on, often to `MPI_File_close`.
    ///
    /// **Fires when** the same ranks are late more often than chance allows, or one delay of 0.2 s
    /// or more stands out from the scatter of the other ranks. Lateness below the uncertainty of
    /// the clocks never counts.
    ///
    /// **Seconds** run from the median rank's entry to the last one's. Lateness that another rule
    /// explains, such as a long previous write or a storm of small ones, is charged to that rule.
    ///
    /// **To fix it**, move the late rank's extra work out of the way, or share it out. Tuning the
    /// collective itself gains nothing.
    "late-arrival"
}

/// No scheduler holds a rank back for this long by chance.
const BLATANT: Nanos = 200_000_000;
/// A habit must be this many times the lateness of the other ranks.
const DOMINANCE: f64 = 3.0;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let habitual = habitual(case);
    ledger.explained.sort_unstable();
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    let (mut causes, mut count) = (Vec::new(), 0);
    for delay in &case.analysis.collectives.delays {
        let is_blatant = delay.stark && delay.nanos >= BLATANT;
        if !is_blatant && !habitual[delay.last.index()] {
            continue;
        }
        let real = if is_blatant { 1.0 } else { 1.0 - ledger.waiting_for_cores };
        let open = seconds(delay.nanos) * real * unexplained(&ledger.explained, delay.span);
        let from = causes.len();
        causes.extend(
            delay
                .causes
                .iter()
                .map(|cause| (cause, open * cause.share * unclaimed(case, ledger, delay, cause))),
        );
        let lost: f64 = causes[from..].iter().map(|cause| cause.1).sum();
        loss.add_group(case, delay.object, delay.span, lost);
        loss.blame(delay.last, lost);
        // Of ranks that are late together only one is last, but all are to blame.
        for &id in delay
            .company
            .iter()
            .filter(|&&id| id != delay.last && (is_blatant || habitual[id.index()]))
        {
            loss.blame(id, lost);
        }
        worst.offer(delay, lost);
        count += u64::from(lost > 0.1 * seconds(delay.nanos));
    }
    let delay = worst.get()?;
    let lost = loss.seconds(case);
    let (culprits, causes) = (loss.culprits(case), words::main_causes(causes));
    let (main, total) = (causes.first()?.0, causes.iter().map(|cause| cause.1).sum::<f64>());
    let who = case.who(&culprits);
    let was = if culprits.len() > 1 { "were" } else { "was" };
    let mut evidence = vec![format!(
        "{} waited, {}. The costliest wait was {}, for {}.",
        text::plural(count.max(1), "collective"),
        words::when(loss.span),
        words::time(delay.nanos),
        case.who(&[delay.last]),
    )];
    for (cause, seconds) in causes
        .iter()
        .filter(|cause| causes.len() > 1 && cause.1 >= 0.1 * total && cause.1 < 0.9 * total)
    {
        evidence.push(format!(
            "For {} of the delay the late rank was {}.",
            text::percent(seconds / total),
            case.doing(cause)
        ));
    }
    Some(Draft {
        summary: format!(
            "Ranks waited {} in {}{} for {who}, which {was} {}.",
            text::seconds(lost),
            if causes_one_call(case, delay, lost) {
                delay.call.name().to_owned()
            } else {
                format!("collectives such as {}", delay.call.name())
            },
            case.on(delay.object),
            case.doing(main),
        ),
        evidence,
        advice: advice(case, main, &who),
        layer: layer_of(delay.call),
        floor: NOISE,
        loss,
        ..Draft::default()
    })
}

/// Whether calls like that of `delay` hold nearly all of the `lost` seconds.
fn causes_one_call(case: &Case, delay: &Delay, lost: f64) -> bool {
    let like = case.delays_of(delay.object).filter(|other| other.call == delay.call);
    like.map(|other| seconds(other.nanos)).sum::<f64>() >= 0.8 * lost
}

/// By process, whether it is late too often for chance.
fn habitual(case: &Case) -> Vec<bool> {
    let habits = &case.analysis.collectives.habits;
    let ranks = f64::from(case.run.world_size.max(2));
    let is_habit = |habit: &Habit| {
        let (late, by_chance) = (habit.late as f64, habit.by_chance as f64);
        // The mean over all ranks holds this rank's own part.
        let others = (by_chance * ranks - late).max(0.0) / (ranks - 1.0);
        // Delays of very unequal length count as fewer.
        let times = (late / 1e3).powi(2) / habit.squares.max(1) as f64;
        let is_significant = times * (late / by_chance.max(1.0)).ln() >= (100.0 * ranks).ln();
        let is_repeated = times >= 2.5 || (times >= 1.8 && habit.late >= BLATANT);
        let is_stark = is_repeated && habit.stark >= habit.late / 2;
        (late >= DOMINANCE * others && (is_significant || is_stark))
            || (is_significant && times >= 8.0)
    };
    habits.iter().map(|habit| habit.count > 1 && is_habit(habit)).collect()
}

/// The share of `span` outside the sorted, disjoint `explained`.
fn unexplained(explained: &[Span], span: Span) -> f64 {
    let from = explained.partition_point(|other| other.end <= span.start);
    let overlapping = explained[from..].iter().take_while(|other| other.start < span.end);
    1.0 - share(
        overlapping.map(|other| other.overlap(span)).sum::<Nanos>() as f64,
        span.length() as f64,
    )
}

/// The share of a cause's time that is this rule's to charge.
fn unclaimed(case: &Case, ledger: &Ledger, delay: &Delay, cause: &Cause) -> f64 {
    let file = file_of(case.run, cause.object);
    let left = |file, pools: &[Pool]| ledger.usage_left(delay.last, file, pools);
    let is_same_group =
        case.run.communicator_of(cause.object) == case.run.communicator_of(delay.object);
    match cause.activity {
        // Equal work at unequal speed is chance, unless `slow-writer` finds that it is not.
        _ if cause.same_work => 0.0,
        Activity::Waiting | Activity::Starting | Activity::Tracing => 0.0,
        // That time is on the earlier call's critical path, where other rules have weighed it.
        Activity::FileCollective | Activity::Communicating if is_same_group => 0.0,
        Activity::FileCollective | Activity::Communicating => case
            .analysis
            .collectives
            .find(cause.object, cause.call)
            .map_or(0.0, |at| ledger.series_left(at)),
        Activity::Reading => left(file, &[Pool::Read, Pool::Library]),
        Activity::Writing => left(file, &[Pool::Write, Pool::ReadBack, Pool::Lock, Pool::Library]),
        Activity::Syncing => left(None, &[Pool::Sync]),
        Activity::Locking => left(file, &[Pool::Lock]),
        Activity::Metadata => left(None, &[Pool::Metadata]),
        Activity::InLibrary if file.is_some_and(|file| ledger.libraries.contains(&file)) => 0.0,
        Activity::Computing | Activity::InLibrary => 1.0,
    }
}

fn advice(case: &Case, cause: &Cause, who: &str) -> String {
    let name = case.name(file_of(case.run, cause.object));
    let fix = match cause.activity {
        Activity::Computing => format!(
            "Share the extra work of {who} among all ranks, or move it off the path to this call."
        ),
        Activity::FileCollective | Activity::Communicating => {
            format!(
                "Let all ranks share in the {} that keeps {who} back, or overlap it with the others' work.",
                cause.call.name()
            )
        }
        _ => format!(
            "Take the I/O on {name} off {who}: make it rarer, share it among the ranks, or do it in the background."
        ),
    };
    fix + " Tuning the collective itself will not help."
}
