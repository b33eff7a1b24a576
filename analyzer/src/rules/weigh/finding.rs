//! Makes a finding of a rule's story: its ranks, its file, its time and its line of source.

use super::Saving;
use crate::analysis::calls::layer_of;
use crate::analysis::collective::{Slow, file_of};
use crate::analysis::timeline::{Activity, Kind, Sampled};
use crate::analysis::{Span, window};
use crate::drivers::Offer;
use crate::model::{FileId, ProcessId};
use crate::report::Finding;
use crate::rules::Case;
use crate::rules::support::share;
use crate::text;

/// What to do: first what needs no change of source.
#[derive(Default)]
pub struct Advice {
    pub offer: Option<Offer>,
    pub change: String,
}

impl<T: Into<String>> From<T> for Advice {
    fn from(change: T) -> Self {
        Self { offer: None, change: change.into() }
    }
}

impl Advice {
    pub fn after(offer: Option<Offer>, change: impl Into<String>) -> Self {
        Self { offer, change: change.into() }
    }

    fn words(&self) -> String {
        match &self.offer {
            None => self.change.clone(),
            Some(offer) => {
                format!("With no rebuild, try {offer} {}", self.change).trim_end().to_owned()
            }
        }
    }
}

/// A finding in a rule's words. What it leaves out comes from the saving.
#[derive(Default)]
pub struct Story {
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: Advice,
    /// The file that the summary names, if not the one on which most was saved.
    pub file: Option<FileId>,
    /// Where the loss began, if not where most was saved.
    pub culprits: Option<Vec<ProcessId>>,
    /// The stacks to point at, if not those of the activities that were cured.
    pub stacks: Vec<Sampled>,
}

/// With this share of its time spent waiting for a core, a rank's calls seem slow.
const STARVED: f64 = 0.2;

/// A library's calls also seem slow when other work takes the cores from the ranks.
fn busy_host(case: &Case, saving: &Saving) -> Option<String> {
    let is_timed = |it: &&Activity| matches!(it.doing.kind, Kind::Exchange | Kind::Library);
    let worst = saving.worst().filter(is_timed).filter(|_| !saving.is_counted)?;
    let (mut all, mut delayed) = (0.0, 0.0);
    for stretch in case.run.profile(worst.process).schedule {
        let span = Span::new(stretch.start, stretch.end);
        let inside = span.overlap(worst.span) as f64;
        all += inside;
        delayed += inside * share(stretch.delayed as f64, span.length() as f64);
    }
    (delayed > STARVED * all && case.crowded_host().is_none()).then(|| {
        format!(
            " The host was busy, though: {} waited for a core for {} of that time, which makes calls seem slow.",
            case.who(&[worst.process]),
            text::percent(delayed / all),
        )
    })
}

impl Story {
    pub(super) fn into_finding(self, case: &Case, saving: &Saving) -> Finding {
        let named = saving.of_culprits();
        let (file, span) =
            (self.file.or_else(|| named.file()), named.span().within(window(case.run)));
        let main = named.heaviest(|it| (it.doing.call, it.doing.mpi_call));
        let (meant, slowest) =
            (named.heaviest(|it| it.doing.mpi_call).flatten(), &case.analysis.collectives.slowest);
        let shows_it = |slow: &Slow| {
            meant == Some(slow.call)
                && case.family(file_of(case.run, slow.key.0)) == case.family(file)
                && slow.cost.span.overlap(span) > 0
        };
        let dataset = named.heaviest(|it| it.doing.dataset).flatten();
        let samples = Vec::from_iter(named.saved.iter().flat_map(|&(it, saved)| {
            it.samples
                .iter()
                .map(move |&(stack, nanos)| (stack, nanos / 1e9 * (saved / it.nanos).min(1.0)))
        }));
        let is_chosen = !self.stacks.is_empty();
        let stack = case.sources.hottest(&if is_chosen {
            self.stacks.clone()
        } else {
            case.stacks(&named)
        });
        let is_sampled = is_chosen && named.activities().all(|it| it.amount.calls == 0);
        let culprits = self.culprits.unwrap_or_else(|| saving.culprits());
        let computing = saving.only(|it| matches!(it.kind, Kind::Computing | Kind::Surplus));
        Finding {
            seconds: saving.seconds,
            computing: saving.seconds * share(computing.nanos(), saving.nanos()),
            ranks: case.ranks(culprits.into_iter().map(|id| case.rank_above(id))),
            file: file.map(|file| case.path(file)),
            summary: self.summary,
            evidence: self.evidence,
            advice: self.advice.words() + &busy_host(case, saving).unwrap_or_default(),
            settings: self.advice.offer.map(|offer| offer.settings).unwrap_or_default(),
            interval: Some(span.interval()),
            layer: main.and_then(|main| layer_of(main.0)),
            close_up: slowest
                .iter()
                .position(|slow| shows_it(slow) && file_of(case.run, slow.key.0) == file)
                .or_else(|| slowest.iter().position(shows_it)),
            dataset: dataset.map(|id| case.run.program.dataset(id).title()),
            source: stack.first().cloned(),
            stack,
            code: case.sources.flame(if is_sampled { &self.stacks } else { &samples }),
            ..Finding::default()
        }
    }
}
