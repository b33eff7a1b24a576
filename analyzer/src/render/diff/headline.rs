//! The comparison in a few sentences, none of which claims what chance could explain.

use itertools::Itertools;

use super::{Change, Diff, FindingChange, OUTSIDE};
use crate::render::facts::member;
use crate::report::{Group, Severity};
use crate::text::{ratio, seconds};
use crate::verdict::{self, Tone, Verdict, sentences};

/// Two single runs of one job differ by up to this share, and by this many seconds however short.
const NOISE_SHARE: f64 = 0.05;
const NOISE_SECONDS: f64 = 0.05;
/// A late rank's delay is also its peers' wait, and the call says more. So the time outside all
/// calls is named only if it changed this many times as much.
const OUTSIDE_LEAD: f64 = 1.5;
/// With less than this share of the run's change, I/O is not given the credit or the blame.
const EXPLAINS: f64 = 1.0 / 3.0;
const MAIN_DIFFERENCES: usize = 3;

/// What may become of a finding, in the order in which it is told.
const FATES: [&str; 8] = [
    "Cleared",
    "New",
    "Worse",
    "Remaining",
    "Only in the first run, with no proven gain",
    "Smaller, with no proven gain",
    "Only in the second run, with no proven loss",
    "Larger, with no proven loss",
];

impl Diff<'_> {
    /// The seconds by which the two runs may differ by chance.
    pub(crate) fn noise(&self) -> f64 {
        let of = |run: &crate::report::Report| run.account.noise.max(NOISE_SHARE * run.job.seconds);
        of(self.before).max(of(self.after)).max(NOISE_SECONDS)
    }

    /// The call, or the time outside all calls, that changed most, if by more than the noise.
    pub fn largest(&self) -> Option<&Change> {
        let size = |change: &Change| change.seconds().abs();
        let outside = self.layers.iter().find(|change| change.name == OUTSIDE);
        let traced = self.calls.first().or(self.layers.iter().find(|it| it.name != OUTSIDE));
        let outside =
            outside.filter(|it| traced.is_none_or(|call| size(it) > OUTSIDE_LEAD * size(call)));
        outside.or(traced).filter(|change| size(change) > self.noise())
    }

    fn io(&self) -> Option<&Change> {
        self.account.iter().find(|change| change.name == Group::Io.key())
    }

    /// Each run's wait for a core, if they differ by enough to matter. That is the machine's doing.
    fn core_waits(&self) -> Option<[f64; 2]> {
        let runs = [self.before, self.after];
        let waits = runs.map(|run| {
            run.account.parts.iter().find(|it| it.key == "no_core").map_or(0.0, |it| it.seconds)
        });
        let [before, after] = [0, 1].map(|at| waits[at] / runs[at].job.seconds);
        let matters =
            (before - after).abs() > NOISE_SHARE && waits[0].max(waits[1]) > NOISE_SECONDS;
        (matters && before.max(after) < 1.0).then_some(waits)
    }

    /// The lengths that are compared.
    fn net_lengths(&self) -> [f64; 2] {
        let [before, after] = self.core_waits().unwrap_or_default();
        [self.before.job.seconds - before, self.after.job.seconds - after]
    }

    /// The first length over the second, if the change is proven.
    pub(crate) fn speedup(&self) -> Option<f64> {
        let [before, after] = self.net_lengths();
        self.proven_change().map(|_| before / after)
    }

    fn run_change(&self) -> f64 {
        let [before, after] = self.net_lengths();
        after - before
    }

    /// Whether a change of some part is beyond the noise, and the run changed with it.
    fn moved_the_run(&self, change: f64) -> bool {
        let run = self.run_change();
        let is_fair =
            self.before.job.complete && self.after.job.complete && self.unlike().is_empty();
        // What a wait for a core hides is not proven either.
        let is_seen = run * (self.after.job.seconds - self.before.job.seconds) > 0.0;
        is_fair && is_seen && change * run > 0.0 && change.abs().min(run.abs()) > self.noise()
    }

    pub(crate) fn is_beyond_noise(&self, finding: &FindingChange) -> bool {
        self.moved_the_run(finding.seconds())
    }

    /// The change in the run's length, if I/O or the findings account for much of it. Computing
    /// that takes longer on a busy machine is no news about the job.
    pub(crate) fn proven_change(&self) -> Option<f64> {
        let run = self.run_change();
        let findings = self.findings.iter().map(FindingChange::seconds).sum();
        let explains =
            |change: f64| self.moved_the_run(change) && change.abs() >= EXPLAINS * run.abs();
        (explains(findings) || self.io().is_some_and(|io| explains(io.seconds()))).then_some(run)
    }

    pub fn headline(&self) -> String {
        if !self.unlike().is_empty() {
            return format!("These runs are unlike: {}.", self.unlike().join("; "));
        }
        let io_changed = self.io().is_some_and(|io| io.seconds().abs() > self.noise());
        let io = self.io().map(|io| match io_changed {
            true => format!("I/O {}.", moved(io)),
            false => format!(
                "I/O cost {} before and {} after, which is within the noise.",
                seconds(io.before.seconds),
                seconds(io.after.seconds)
            ),
        });
        let call = self.largest().map(|change| {
            let place = if change.name == OUTSIDE { "" } else { "in " };
            // A call's time also holds waits for a rank or a core, and the tracer's work.
            let is_more = self.io().is_some_and(|io| {
                change.before.seconds > io.before.seconds || change.after.seconds > io.after.seconds
            });
            let has_aside = is_more && change.name != OUTSIDE;
            let aside = if has_aside { ", waits and tracing included," } else { "" };
            let (name, member) = (&change.name, member(self.after));
            format!("Time {place}{name}{aside} {} per {member}.", moved(change))
        });
        match [io, call] {
            [None, None] => "No call's time changed by more than the noise.".into(),
            // The cure of a late rank shortens computing, and shows in the calls that waited.
            [io, call] if self.proven_change().is_some() && !io_changed => sentences([call, io]),
            said => sentences(said),
        }
    }

    /// The length of the runs, and what became of the findings.
    pub fn detail(&self) -> String {
        if !self.unlike().is_empty() {
            let [before, after] = [self.before, self.after].map(|run| {
                format!("{}, with {} of I/O", seconds(run.job.seconds), seconds(run.account.io))
            });
            return format!(
                "So their times say nothing of speed: the first took {before}, and the second \
                 {after}. If they did the same work, add --same-work."
            );
        }
        let data = self.likeness.other_data.as_ref();
        let data = data.map(|it| format!("The runs are taken to do the same work, though {it}."));
        let listed = FATES.map(|label| {
            let alike = self.findings.iter().filter(|it| self.fate(it) == Some(label));
            let rules = alike.map(|it| it.finding.rule).dedup().join(", ");
            (!rules.is_empty()).then(|| format!("{label}: {rules}."))
        });
        let healthy = Verdict::of(self.after).tone == Tone::Healthy;
        let healthy = healthy.then(|| "The second run is healthy.".into());
        sentences([Some(self.lengths()), data].into_iter().chain(listed).chain([healthy]))
    }

    /// What became of a finding; `None` if it is low or absent in both runs.
    fn fate(&self, finding: &FindingChange) -> Option<&'static str> {
        let [cleared, new, worse, remaining, only_first, smaller, only_second, larger] = FATES;
        let is_in_both = finding.before.and(finding.after).is_some();
        Some(match (finding.alarms(), self.is_beyond_noise(finding), is_in_both) {
            ([false, false], ..) => return None,
            ([true, true], ..) => remaining,
            ([true, false], true, _) => cleared,
            ([true, false], false, false) => only_first,
            ([true, false], false, true) => smaller,
            ([false, true], true, false) => new,
            ([false, true], true, true) => worse,
            ([false, true], false, false) => only_second,
            ([false, true], false, true) => larger,
        })
    }

    fn lengths(&self) -> String {
        let (before, after) = (self.before.job.seconds, self.after.job.seconds);
        let noise = seconds(self.noise());
        let gain = |it: f64| match it > 1.0 {
            true => format!("{} faster", ratio(it)),
            false => format!("{} slower", ratio(1.0 / it)),
        };
        let speedup = self.speedup().filter(|it| it.is_normal());
        let waits = self.core_waits().map(|waits| {
            let [before, after] = waits.map(seconds);
            format!(". That includes waits for a core, of {before} and {after}. Without them")
        });
        let partial = |which| format!(". {which} complete, so the two may not compare.");
        let end = match [self.before, self.after].map(|report| report.job.complete) {
            [false, true] => partial("The first run is not"),
            [true, false] => partial("The second run is not"),
            [false, false] => partial("Neither run is"),
            _ if self.run_change().abs() <= self.noise() => match waits {
                Some(waits) => format!("{waits} the runs differ by less than they may by chance."),
                None => format!(". Two runs of this job may differ by {noise} by chance."),
            },
            _ if speedup.is_some() => {
                let gain = speedup.map(gain).unwrap_or_default();
                waits.map_or(format!(", {gain}."), |waits| {
                    format!("{waits} it is about {gain}, but a busy machine slows other work too.")
                })
            }
            _ => match self.account.first().filter(|it| it.name != Group::Io.key()) {
                Some(group) => {
                    format!(", but not through its I/O: {} time {}.", group.name, moved(group))
                }
                None => ", but neither its I/O nor a finding accounts for that.".into(),
            },
        };
        format!("The run went from {} to {}{end}", seconds(before), seconds(after))
    }

    /// Good if it is proven faster, bad if slower.
    pub fn tone(&self) -> Tone {
        match self.proven_change() {
            Some(change) if change < 0.0 => Tone::Healthy,
            Some(_) => Tone::Slow(Severity::High),
            None => Tone::Neutral,
        }
    }

    /// The first few things that differ in how the runs were set up, a line each.
    pub fn main_differences(&self) -> Vec<String> {
        let lines = self.differences.iter().take(MAIN_DIFFERENCES).map(|it| {
            let [before, after] = [&it.before, &it.after].map(super::tables::value);
            let kind =
                if it.kind.starts_with("hint") { format!("{} ", it.kind) } else { "".into() };
            format!("{kind}{}: {before} → {after}", it.name)
        });
        let more = self.differences.len().checked_sub(MAIN_DIFFERENCES).filter(|&it| it > 0);
        lines.chain(more.map(|more| format!("and {more} more, under \"What differs\""))).collect()
    }

    /// What either trace lacks, which may account for a change.
    pub fn warnings(&self) -> Vec<String> {
        let sides = [("Before", self.before), ("After", self.after)].into_iter();
        let warnings = sides.flat_map(|(side, report)| {
            verdict::warnings(report).into_iter().map(move |warning| format!("{side}: {warning}"))
        });
        warnings.collect()
    }
}

fn moved(change: &Change) -> String {
    let verb = if change.seconds() < 0.0 { "fell" } else { "rose" };
    format!("{verb} from {} to {}", seconds(change.before.seconds), seconds(change.after.seconds))
}
