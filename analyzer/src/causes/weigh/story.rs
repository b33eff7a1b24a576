//! A finding in its rule's words, and all that follows from its saving: ranks, file, time and line.

use super::Saving;
use super::change::{Change, SLIGHT};
use crate::advice::Ask;
use crate::case::Case;
use crate::causes::support::chunks;
use crate::model::{FileId, ProcessId, Span, share};
use crate::report::Finding;
use crate::tables::calls::layer_of;
use crate::text;
use crate::timeline::collective::Slow;
use crate::timeline::{Activity, Doing, Kind, Sampled};
use crate::verdict::cost::listed;

/// With this share of its time spent waiting for a core, a rank's calls seem slow.
const STARVED: f64 = 0.2;

pub struct Story<'a> {
    pub summary: String,
    /// Should the finding be on several files: who did it, if not its processes, and the summary's
    /// words before and after the files' name.
    of_many: Option<(Option<String>, String, String)>,
    evidence: Vec<String>,
    pub ask: Ask<'a>,
    file: Option<FileId>,
    culprits: Option<Vec<ProcessId>>,
    stacks: Vec<Sampled>,
}

impl<'a> Story<'a> {
    /// The advice will be for the calls of `about`.
    pub fn new(about: &'a Activity, summary: String) -> Self {
        let (of_many, evidence, file, culprits, stacks) = Default::default();
        Self { summary, of_many, evidence, ask: Ask::about(about), file, culprits, stacks }
    }

    /// A summary whose `amounts` are those of one file, though the finding may be on many. Its
    /// subject is the `library`, or else the processes of `named`.
    pub fn of_each_file(
        mut self,
        named: &Saving,
        library: Option<String>,
        [did, how, amounts]: [&str; 3],
    ) -> Self {
        let who = library.clone().unwrap_or_else(|| named.subject());
        let file = named.case.name(self.ask.about.doing.file);
        self.summary = format!("{who} {did} {file}{how}: {amounts}.");
        let after = format!("{how}. In one of them: {amounts}.");
        Self { of_many: Some((library, did.into(), after)), ..self }
    }

    /// Adds a sentence of evidence, if there is one.
    pub fn and(mut self, sentence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(sentence.into());
        self
    }

    pub fn and_if(self, holds: bool, sentence: impl Into<String>) -> Self {
        self.and(holds.then(|| sentence.into()))
    }

    /// Gives the table of advice a fact to choose by.
    pub fn fact(mut self, name: &'static str, holds: bool) -> Self {
        self.ask.facts.extend(holds.then_some(name));
        self
    }

    pub fn value(mut self, name: &'static str, value: impl ToString) -> Self {
        self.ask.values.push((name, value.to_string()));
        self
    }

    /// The count or the size that the cure aims at.
    pub fn aim(mut self, aim: impl Into<u64>) -> Self {
        self.ask.aim = aim.into();
        self
    }

    /// The change is to the file's writes, whatever the activity does.
    pub fn on_writes(mut self) -> Self {
        self.ask.write = true;
        self
    }

    /// The file that the summary names, if not the one on which most was saved.
    pub fn on_file(self, file: Option<FileId>) -> Self {
        Self { file, ..self }
    }

    /// Where the loss began, if not where most was saved.
    pub fn blaming(self, culprits: impl IntoIterator<Item = ProcessId>) -> Self {
        Self { culprits: Some(culprits.into_iter().collect()), ..self }
    }

    /// The stacks to point at, if not those of the activities that were cured.
    pub fn pointing_at(self, stacks: Vec<Sampled>) -> Self {
        Self { stacks, ..self }
    }
}

/// A library's calls also seem slow when other work takes the cores from the ranks.
fn busy_host(case: &Case, saving: &Saving) -> Option<String> {
    let is_timed = matches!(saving.worst.doing.kind, Kind::Exchange | Kind::Library);
    let worst = (is_timed && !saving.is_counted).then_some(saving.worst)?;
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

fn renamed(case: &Case, file: FileId) -> Option<String> {
    (case.lasting(file) != file).then(|| {
        let (path, name) = (case.path(file), case.name(Some(file)));
        format!("{name} got its name by a rename, from {}.", text::base_name(&path))
    })
}

/// The part of a loss that is not in the calls which the finding counts.
fn on_work(saving: &Saving) -> Option<String> {
    let is_work =
        |it: &Doing| saving.has_work && it.operation.is_some() || it.kind == Kind::Operation;
    let work = saving.only(is_work).of_worst_process();
    let names = work.ranked(|it| saving.case.operation(it).map(|it| it.name.clone()));
    let names = names.into_iter().filter(|it| it.1 >= SLIGHT * work.nanos()).filter_map(|it| it.0);
    let names = Some(listed(names.collect())).filter(|it| !it.is_empty())?;
    (work.nanos() >= SLIGHT * saving.of_worst_process().nanos()).then(|| {
        let time = text::seconds(work.nanos() / 1e9);
        format!("The loss includes {time} of the work between the file calls of {names}.")
    })
}

/// The part of a loss that is in other calls than those of the `kind` which the finding counts.
fn on_other_calls(saving: &Saving, kind: Kind) -> Option<String> {
    let own = saving.of_worst_process();
    let others = own.only(|it| {
        it.kind != kind && it.kind != Kind::WriteBack && it.stack.is_none() && !it.call.is_pseudo()
    });
    let calls = others.ranked(|it| it.doing.call).into_iter();
    let calls = calls.filter(|it| it.1 >= SLIGHT * others.nanos()).map(|it| it.0.name().into());
    let calls = Some(listed(calls.collect())).filter(|it| !it.is_empty())?;
    (others.nanos() >= SLIGHT * own.nanos()).then(|| {
        let time = text::seconds(others.nanos() / 1e9);
        format!("The loss includes another {time} in {calls}.")
    })
}

/// The file that a summary names, so that the finding's place is the same; else the costliest.
fn file_in(summary: &str, named: &Saving, all: &Saving) -> Option<FileId> {
    let is_named = |&file: &FileId| {
        let name = format!(" {}", all.case.name(Some(file)));
        let mut rests = summary.match_indices(&name).map(|it| &summary[it.0 + name.len()..]);
        rests.any(|rest| {
            rest.trim_start_matches([',', '.', ':']).chars().next().is_none_or(char::is_whitespace)
        })
    };
    let costliest = named.file()?;
    let others = all.ranked(|it| it.doing.file).into_iter().filter_map(|it| it.0);
    [costliest].into_iter().chain(others).find(is_named).or(Some(costliest))
}

/// The cure that saves most tells its own part, and the others are counted.
pub(super) fn finding(change: &Change, saving: &Saving) -> Finding {
    let case = saving.case;
    let owners = change.cures.iter().enumerate();
    let owners = owners.flat_map(|(number, cure)| cure.keeps.keys().map(move |&at| (at, number)));
    let owners = rustc_hash::FxHashMap::from_iter(owners);
    let owner = |it: &Activity| owners[&(it.place as usize)];
    let own = saving.like_most(owner);
    let mut story = chunks::describe(case, (change.cures[owner(own.worst)].tell)(case, &own));
    let (names, others) = (saving.names(), saving.beside(&own));
    let is_many = !others.saved.is_empty() || own.activities().any(|it| it.files > 1);
    match story.of_many.take() {
        Some((library, did, after)) if is_many => {
            let who = library.unwrap_or_else(|| saving.of_culprits().subject());
            story.summary = format!("{who} {did} {}{after}", names.words)
        }
        _ if !others.saved.is_empty() => {
            story.summary += &format!(" The same holds for {}.", others.files())
        }
        // Its rule names one file, and that stands for a family.
        _ if names.folder.is_some()
            && !story.summary.contains(" files")
            && !story.summary.contains(" paths") =>
        {
            story.evidence.push(format!("The loss is on {}.", names.words))
        }
        _ => {}
    }

    let named = own.of_culprits();
    let file = story.file.or_else(|| file_in(&story.summary, &named, &own));
    let span = saving.span().within(case.run.span());
    let (meant, slowest) =
        (named.heaviest(|it| it.doing.mpi_call), &case.timeline.collectives.slowest);
    let family = |file: Option<FileId>| file.map(|file| case.timeline.families[file.index()]);
    let shows_it = |slow: &Slow| {
        meant == Some(slow.call)
            && family(case.run.file_of(slow.key.0)) == family(file)
            && slow.cost.span.overlap(span) > 0
    };
    let on_file = slowest.iter().position(|it| shows_it(it) && case.run.file_of(it.key.0) == file);
    let samples = Vec::from_iter(named.saved.iter().flat_map(|&(it, saved)| {
        let share = (saved / it.nanos).min(1.0);
        it.samples.iter().map(move |&(stack, nanos)| (stack, nanos / 1e9 * share))
    }));
    let is_sampled = !story.stacks.is_empty() && named.activities().all(|it| it.amount.calls == 0);
    let code = case.sources.flame(if is_sampled { &story.stacks } else { &samples });
    let stacks = if story.stacks.is_empty() { case.stacks(&named.saved) } else { story.stacks };
    let mut stack = case.sources.hottest(&stacks);
    // A package's threads have no line of the user's, but the operation that they serve has.
    if stack.iter().all(|it| it.line.is_none()) {
        let called = case.operation(named.worst).and_then(|it| it.line(case.sources));
        stack = called.filter(|it| it.line.is_some()).map_or(stack, |it| vec![it]);
    }
    let culprits = story.culprits.unwrap_or_else(|| saving.culprits());
    let between = saving.only(|it| {
        matches!(
            it.kind,
            Kind::Computing | Kind::Sleep | Kind::Blocked | Kind::Surplus | Kind::Search
        )
    });
    let renamed = file.filter(|_| names.folder.is_none()).and_then(|file| renamed(case, file));
    let beside = change.cures[owner(own.worst)].needs.and_then(|kind| on_other_calls(&named, kind));
    story.evidence.extend([renamed, beside, on_work(&named)].into_iter().flatten());
    let outside_io = saving.saved.iter().filter(|it| !it.0.doing.is_io()).map(|&(it, saved)| {
        // Messages in an operation are I/O.
        let is_message = matches!(it.doing.kind, Kind::Messages | Kind::Exchange);
        let shares = case.timeline.operations_of(it).filter(|_| is_message);
        saved * (1.0 - shares.map(|it| it.1).sum::<f64>()).max(0.0)
    });
    let advice = story.ask.answer(case, change.rule.name);
    story.evidence.extend(
        advice.words.is_empty().then(|| "iotrace knows no change that cures this here.".into()),
    );
    Finding {
        rule: change.rule.name,
        seconds: saving.seconds,
        computing: saving.seconds * share(between.nanos(), saving.nanos()),
        outside_io: saving.seconds * share(outside_io.sum(), saving.nanos()),
        ranks: case.ranks(culprits.into_iter().map(|id| case.rank_above(id))),
        file: file.map(|file| case.path(case.lasting(file))),
        folder: names.folder,
        summary: story.summary,
        evidence: story.evidence,
        advice: (advice.words + &busy_host(case, saving).unwrap_or_default()).trim().to_owned(),
        settings: advice.settings,
        alternatives: advice.alternatives,
        interval: Some(span.interval()),
        layer: layer_of(named.heaviest(|it| (it.doing.call, it.doing.mpi_call)).0),
        close_up: on_file.or_else(|| slowest.iter().position(shows_it)),
        dataset: named
            .preferring(|it| it.stack.is_none())
            .heaviest(|it| it.doing.dataset)
            .map(|id| case.run.program.dataset(id).title()),
        source: stack.first().cloned(),
        stack,
        code,
        ..Finding::default()
    }
}
