//! Decides which trials count, by setting each beside all the unchanged runs so far.

use super::files::Guard;
use super::outputs::{Likeness, Outputs};
use super::work::Work;
use super::{Flaw, Rejection, Trial};
use crate::report::{Applied, Pairs, Report};
use crate::text;

/// What is kept of a run that came to its end.
pub struct Evidence {
    number: usize,
    settings: Pairs,
    pub work: Work,
    pub outputs: Outputs,
    /// Writes of two ranks overlapped.
    overlaps: bool,
    /// Why its own trace shows its settings to be unsafe.
    risk: Option<String>,
    /// Why its settings did nothing.
    no_effect: Option<String>,
}

impl Evidence {
    pub fn new(trial: &Trial, report: &Report, work: Work, outputs: Outputs) -> Self {
        Self {
            number: trial.number,
            settings: trial.settings.clone(),
            work,
            outputs,
            overlaps: report.data_warnings().next().is_some(),
            risk: applied(report, &trial.settings).find_map(|it| it.risk.clone()),
            no_effect: no_effect(report, &trial.settings),
        }
    }
}

fn applied<'a>(report: &'a Report, settings: &Pairs) -> impl Iterator<Item = &'a Applied> {
    report.job.applied.iter().filter(|it| settings.iter().any(|(key, _)| *key == it.full_key()))
}

fn no_effect(report: &Report, settings: &Pairs) -> Option<String> {
    // A variable whose name suggests a secret, as MAX_TOKENS does, is kept out of the trace.
    let is_told = |key: &str| !iotrace_format::secrets::is_withheld(key.as_bytes());
    if report.job.applied.is_empty() && settings.iter().any(|(key, _)| is_told(key)) {
        return Some("the settings did not reach the job".into());
    }
    let ours = applied(report, settings);
    let failures: Vec<_> = ours.map(|applied| applied.no_effect.as_ref()).collect::<Option<_>>()?;
    Some(format!("the settings had no effect. {}", failures.first()?.trim_end_matches('.')))
}

pub struct Review<'a> {
    all: &'a [Evidence],
    unchanged: Vec<&'a Evidence>,
    guard: &'a Guard,
}

impl<'a> Review<'a> {
    pub fn new(all: &'a [Evidence], guard: &'a Guard) -> Self {
        Self { all, unchanged: all.iter().filter(|it| it.settings.is_empty()).collect(), guard }
    }

    /// A later unchanged run can clear a trial as well as condemn it.
    pub fn judge(&self, trial: &mut Trial) {
        let Some(own) = self.evidence(trial).filter(|it| !it.settings.is_empty()) else { return };
        let usual = Vec::from_iter(self.unchanged.iter().map(|it| &it.work));
        let comparison = self.compare(own);
        let differs = comparison.iter().find_map(|(path, likeness)| match likeness {
            Likeness::Differs(how) => Some(format!("{} {how}", text::typed_path(path))),
            _ => None,
        });
        let overlaps = (own.overlaps && self.unchanged.iter().all(|it| !it.overlaps))
            .then(|| "writes of two ranks overlapped, which can damage the file".into());
        let risk = own.risk.as_ref().map(|why| why.trim_end_matches('.'));
        let flaws = [
            (Flaw::Failed, own.work.failure(&usual)),
            (Flaw::Failed, own.work.shortfall(&usual, &own.settings)),
            (Flaw::OtherOutputs, differs),
            (Flaw::OtherOutputs, overlaps),
            (Flaw::OtherOutputs, risk.map(|why| format!("its settings can damage data. {why}"))),
            (Flaw::NoEffect, own.no_effect.clone()),
        ];
        trial.rejected =
            flaws.into_iter().find_map(|(flaw, reason)| Some(Rejection { flaw, reason: reason? }));
        trial.is_suspect = trial.rejected.as_ref().is_some_and(|it| it.flaw != Flaw::NoEffect)
            || comparison.iter().any(|(_, likeness)| *likeness == Likeness::InDoubt);
    }

    /// What was compared for this trial, and what could not be.
    pub fn describe(&self, trial: &Trial) -> Vec<String> {
        self.evidence(trial).map_or(Vec::new(), |it| it.outputs.describe(&self.compare(it)))
    }

    fn evidence(&self, trial: &Trial) -> Option<&'a Evidence> {
        self.all.iter().find(|it| it.number == trial.number)
    }

    fn compare(&self, own: &Evidence) -> Vec<(&'a std::path::PathBuf, Likeness)> {
        let usual = Vec::from_iter(self.unchanged.iter().map(|it| &it.outputs));
        own.outputs.compare(&usual, &own.settings, |path| self.guard.left.is_log(path))
    }
}
