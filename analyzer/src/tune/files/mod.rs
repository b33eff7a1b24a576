//! Keeps the user's files from harm: says whether the job may run again, and what the runs left.
//!
//! ```text
//! disk (a survey before and after) + the trace's usage -> change -> hazard -> restore
//! ```

mod change;
pub mod disk;
mod hazard;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use change::{Change, Changes};

use super::usage::Usages;
use super::{Stop, Trial, show};
use disk::{Before, Stamp, Survey};
use hazard::Hazard;
use restore::AtRisk;

pub struct Guard {
    /// The working folder.
    tree: PathBuf,
    /// Other folders that the job is known to use.
    folders: BTreeSet<PathBuf>,
    /// That of our traces and logs.
    ours: PathBuf,
    has_prepare: bool,
    at_risk: AtRisk,
    /// Text that is let grow with each run.
    logs: BTreeSet<PathBuf>,
    /// Each file that a run has changed.
    left: BTreeMap<PathBuf, Left>,
}

/// How the last run that changed a file left it.
struct Left {
    run: usize,
    /// It was there before or after some run.
    is_expected: bool,
    is_there: bool,
    is_cut_off: bool,
}

impl Guard {
    pub fn new(command: &[OsString], ours: &Path, has_prepare: bool) -> Self {
        let words = command[1..].iter().filter_map(|word| word.to_str()?.rsplit('=').next());
        let folders = words.filter(|word| word.contains('/')).filter_map(|word| {
            let path = Path::new(word);
            (if path.is_dir() { path } else { path.parent()? }).canonicalize().ok()
        });
        Self {
            tree: std::env::current_dir().unwrap_or_default(),
            folders: folders.collect(),
            ours: ours.to_owned(),
            has_prepare,
            at_risk: AtRisk::default(),
            logs: BTreeSet::new(),
            left: BTreeMap::new(),
        }
    }

    pub fn survey(&self) -> Survey {
        Survey::take(&self.tree, &self.folders, &self.ours).settled()
    }

    /// Takes in what run `number` did since `earlier`.
    pub fn changes<'a>(
        &mut self,
        number: usize,
        earlier: &Survey,
        usages: &'a Usages,
    ) -> Changes<'a> {
        let used = usages.files.iter().filter(|it| it.1.written.min(it.1.renamed).happened());
        self.folders.extend(used.filter_map(|(path, _)| Some(path.parent()?.to_owned())));
        let mut changes = change::find(usages, earlier, &self.survey(), &self.tree);
        changes.retain(|path, _| !path.starts_with(&self.ours));
        for (path, change) in &changes {
            let is_there = change.after.is_some();
            let was_there = matches!(change.before, Before::File(_))
                || self.left.get(path).is_some_and(|it| it.is_expected);
            let is_cut_off = change.usage.is_some_and(|it| it.is_cut_off);
            let is_expected = is_there || was_there;
            self.left.insert(path.clone(), Left { run: number, is_expected, is_there, is_cut_off });
        }
        changes
    }

    /// Learns from the first run which files must be put back.
    pub fn learn(&mut self, changes: &Changes) {
        for (path, change) in changes {
            let shown = Hazard::shown(change);
            let was_there = shown.is_some() || matches!(change.before, Before::File(_));
            match shown.or_else(|| Hazard::foreseen(change)) {
                Some(Hazard::Logged) if self.has_prepare || !was_there => {}
                Some(Hazard::Unseen) if self.has_prepare => {}
                Some(hazard) => {
                    let first = if was_there { change.before } else { Before::Absent };
                    self.at_risk.add(path, hazard, first);
                }
                None => {}
            }
        }
    }

    /// Stops the search if a later run built on a file in a way that the first did not show.
    /// `broken` are the files that the runs before it had left in doubt.
    pub fn check(&mut self, changes: &Changes, broken: &[PathBuf]) -> Result<(), Stop> {
        let mut found = Vec::new();
        for (path, change) in changes.iter().filter(|it| !self.at_risk.contains(it.0)) {
            match Hazard::shown(change) {
                Some(Hazard::Logged) => _ = self.logs.insert(path.clone()),
                // To finish a file that was cut short makes it grow, too.
                Some(Hazard::Appended) if broken.contains(path) => {}
                Some(Hazard::Unseen) | None => {}
                Some(hazard) => found.push((path, hazard)),
            }
        }
        refuse(
            "The search stopped, because the last run built on files that an earlier one had left:",
            &found,
            "They may now hold the work of more than one run. Remove or restore them, and have --prepare do so before each run.",
        )
    }

    pub fn allow_run(&self) -> Result<(), Stop> {
        let opening =
            "The job ran only once, because a second run would not start from the same files:";
        if self.has_prepare { Ok(()) } else { self.ask_for_prepare(opening) }
    }

    /// Has `prepare` run, and stops the search unless that put back each file at risk.
    pub fn restore(
        &mut self,
        is_first: bool,
        prepare: impl FnOnce() -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let earlier = is_first.then(|| self.survey());
        self.at_risk.note_left();
        prepare()?;
        if let Some(earlier) = earlier {
            self.at_risk.note_prepared(&earlier, &self.survey());
        }
        refuse(
            "The search stopped, because --prepare did not put these files back as the first run found them:",
            &self.at_risk.unrestored(),
            "Have --prepare copy each from a spare, or remove it if the job should start without it.",
        )
    }

    fn ask_for_prepare(&self, opening: &str) -> Result<(), Stop> {
        let Some(example) = self.at_risk.example() else { return Ok(()) };
        let example = crate::text::command_line(&[example]);
        let remedy = format!(
            "They are now as one run of the job leaves them.\nTo go on, give a command that puts them back before each run, such as --prepare {example}."
        );
        refuse(opening, &self.at_risk.hazards(), &remedy)
    }

    pub fn is_log(&self, path: &Path) -> bool {
        self.logs.contains(path)
    }

    /// The files that are not known to be as a whole, good run leaves them.
    pub fn suspects(&self, trials: &[Trial]) -> Vec<PathBuf> {
        let is_good = |run| trials.iter().any(|it| it.number == run && !it.is_suspect);
        let last_good = trials.iter().rfind(|it| !it.is_suspect).map(|it| it.number);
        let is_suspect = |(path, left): &(&PathBuf, &Left)| match Stamp::of(path) {
            Some(_) => left.is_cut_off || !is_good(left.run),
            // `--prepare` has removed it, for a run that then did not make it.
            None if is_good(left.run) => left.is_there && Some(left.run) == last_good,
            None => left.is_expected && Some(left.run) > last_good,
        };
        let files = self.left.iter().filter(|(path, _)| !self.is_log(path));
        files.filter(is_suspect).map(|(path, _)| path.clone()).collect()
    }

    /// `has_ended_well` if no stop has named the files at risk already.
    pub fn notes(&self, has_ended_well: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if has_ended_well && !self.has_prepare {
            let opening = "A second run would not have started from the same files:";
            if let Err(Stop::Unsafe { explanation, .. }) = self.ask_for_prepare(opening) {
                notes.push(explanation);
            }
        }
        if !self.logs.is_empty() {
            let logs = show::paths(&self.logs);
            notes.push(format!(
                "Each run appended to {logs}, so that is not as one run leaves it. --prepare can remove or restore it."
            ));
        }
        notes
    }
}

/// An error if any were `found`.
fn refuse(opening: &str, found: &[(&PathBuf, Hazard)], remedy: &str) -> Result<(), Stop> {
    if found.is_empty() {
        return Ok(());
    }
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    found.iter().for_each(|(path, hazard)| kinds.entry(hazard.words()).or_default().push(*path));
    let rows = kinds.iter().map(|(words, paths)| format!("  {}: {words}\n", show::paths(paths)));
    Err(Stop::Unsafe {
        files: found.iter().map(|(path, _)| (*path).clone()).collect(),
        explanation: format!("{opening}\n{}{remedy}", String::from_iter(rows)),
    })
}
