//! The comparison in a few sentences, the largest change first.

use super::{Change, Diff, OUTSIDE};
use crate::render::tables::member;
use crate::render::verdict::{self, Tone, Verdict};
use crate::report::Severity;
use crate::text::{percent, ratio, seconds};

/// A change below this share of the longer run is not worth a headline.
const NOTABLE: f64 = 0.02;

impl Diff<'_> {
    /// The call, or the time outside all calls, that changed most, if any changed much.
    pub fn largest(&self) -> Option<&Change> {
        let size = |change: &Change| change.seconds().abs();
        let outside = self.layers.iter().find(|change| change.name == OUTSIDE);
        let traced = self.calls.first().or(self.layers.iter().find(|it| it.name != OUTSIDE));
        let least = NOTABLE * self.before.job.seconds.max(self.after.job.seconds);
        // A late rank's delay is also its peers' wait, and the call says more.
        let outside = outside.filter(|it| traced.is_none_or(|call| size(it) > 1.5 * size(call)));
        outside.or(traced).filter(|change| size(change) > least)
    }

    pub fn headline(&self) -> String {
        let Some(change) = self.largest() else {
            return format!("No call's time changed by {} of the run.", percent(NOTABLE));
        };
        let place = if change.name == OUTSIDE { "" } else { "in " };
        let verb = if change.seconds() < 0.0 { "fell" } else { "rose" };
        format!(
            "Time {place}{} {verb} from {} to {} per {}.",
            change.name,
            seconds(change.before.seconds),
            seconds(change.after.seconds),
            member(self.after),
        )
    }

    /// The length of the runs, and what became of the findings.
    pub fn detail(&self) -> String {
        let (before, after) = (self.before.job.seconds, self.after.job.seconds);
        let factor = before.max(after) / before.min(after);
        let partial = match [self.before, self.after].map(|report| report.job.complete) {
            [true, true] => None,
            [false, true] => Some("The first run is not"),
            [true, false] => Some("The second run is not"),
            [false, false] => Some("Neither run is"),
        };
        let pace = match factor {
            _ if partial.is_some() || !factor.is_finite() || factor < 1.05 => String::new(),
            _ if after < before => format!(", {} faster", ratio(factor)),
            _ => format!(", {} slower", ratio(factor)),
        };
        let mut length =
            format!("The run went from {} to {}{pace}.", seconds(before), seconds(after));
        length
            .extend(partial.map(|which| format!(" {which} complete, so the two may not compare.")));
        let states =
            [([true, false], "Cleared"), ([false, true], "New"), ([true, true], "Remaining")];
        let findings = states.into_iter().filter_map(|(alarms, label)| {
            let alike = self.findings.iter().filter(|change| change.alarms() == alarms);
            let mut rules: Vec<_> = alike.map(|change| change.finding.rule).collect();
            rules.dedup();
            (!rules.is_empty()).then(|| format!(" {label}: {}.", rules.join(", ")))
        });
        let healthy = Verdict::of(self.after).tone == Tone::Healthy;
        length
            + &findings.collect::<String>()
            + if healthy { " The second run is healthy." } else { "" }
    }

    /// Good if it got faster, bad if it got slower.
    pub fn tone(&self) -> Tone {
        match self.largest().map(Change::seconds) {
            Some(change) if change < 0.0 => Tone::Healthy,
            Some(_) => Tone::Slow(Severity::High),
            None => Tone::Neutral,
        }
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
