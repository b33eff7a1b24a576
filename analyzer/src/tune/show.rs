//! The results of a search as text and as JSON.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use super::judge::Times;
use super::{Stop, Trial, Tuning};
use crate::report::Pairs;
use crate::text::{self, typed_path};

/// A longer list of files is cut short.
const MOST_PATHS: usize = 10;

pub fn paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    let mut paths = paths.into_iter();
    let list = paths.by_ref().take(MOST_PATHS).map(|it| typed_path(it.as_ref())).join(", ");
    match paths.count() {
        0 => list,
        more => format!("{list} and {} more", text::count(more as u64)),
    }
}

pub fn settings(settings: &Pairs) -> String {
    let pairs = settings.iter().map(|(key, value)| format!("{key}={value}")).join(" ");
    if pairs.is_empty() { "unchanged".into() } else { pairs }
}

pub fn outcome(trial: &Trial) -> String {
    match (&trial.rejected, trial.seconds.map(text::seconds), trial.io_seconds.map(text::seconds)) {
        (Some(why), ..) => format!("rejected: {}", why.reason),
        (None, Some(all), Some(io)) => format!("{all}, of which {io} in I/O"),
        (None, all, _) => all.unwrap_or_default(),
    }
}

pub fn text(tuning: &Tuning) -> String {
    let mut paragraphs = Vec::new();
    if !tuning.trials.is_empty() {
        paragraphs.extend([table(&tuning.trials).join("\n"), tuning.conclusion.clone()]);
    }
    paragraphs.push(tuning.notes.join("\n"));
    if !tuning.suspect_files.is_empty() {
        paragraphs.push(format!(
            "Do not use these files, which may be missing, half-written or wrong: {}.\nRestore any that the job reads, and run it again without iotrace tune.",
            paths(&tuning.suspect_files)
        ));
    }
    if let Some(best) = &tuning.best {
        paragraphs.push(format!("For your job script:\n  {}", best.trial.lines.join("\n  ")));
    }
    if let Some(first) = tuning.trials.first().map(|first| typed_path(&first.trace)) {
        paragraphs.push(match &tuning.best {
            Some(best) => format!("Next: iotrace diff {first} {}", typed_path(&best.trial.trace)),
            None => format!("Next: iotrace analyze {first}"),
        });
    }
    paragraphs.retain(|it| !it.is_empty());
    text::printable_lines(paragraphs.join("\n\n").lines())
}

/// One row for each set of settings. They come last, since they may be long.
fn table(trials: &[Trial]) -> Vec<String> {
    let line = |[runs, time, io, spread, settings]: [&str; 5]| {
        format!("{runs:<8} {time:>9} {io:>9} {spread:>9}  {settings}")
    };
    let mut lines = vec![line(["Runs", "Time", "I/O", "Spread", "Settings"])];
    for trial in trials.iter().unique_by(|trial| &trial.settings) {
        let own = || trials.iter().filter(|other| other.settings == trial.settings);
        let all = Times::of(trials, &trial.settings);
        let io = Times::from_iter(own().filter_map(|it| it.io_seconds));
        let figures = [all.usual().or(trial.seconds), io.usual(), all.spread()];
        let [time, io, spread] = figures.map(|seconds| seconds.map_or("-".into(), text::seconds));
        let runs = own().map(|it| it.number).join(",");
        lines.push(line([&runs, &time, &io, &spread, &settings(&trial.settings)]));
        lines.extend(
            own().filter(|it| it.rejected.is_some()).map(|it| line(["", "", "", "", &outcome(it)])),
        );
    }
    lines
}

pub fn json(tuning: &Tuning) -> Value {
    let object = |pairs: &Pairs| Value::from_iter(pairs.iter().cloned());
    let best = tuning.best.as_ref().map(|best| {
        json!({
            "settings": object(&best.trial.settings),
            "speedup": best.speedup(),
            "seconds": best.seconds,
            "unchanged_seconds": best.unchanged_seconds,
            "lines": best.trial.lines,
            "trace": best.trial.trace.to_string_lossy(),
        })
    });
    let trials = tuning.trials.iter().map(|trial| {
        json!({
            "run": trial.number,
            "settings": object(&trial.settings),
            "seconds": trial.seconds,
            "io_seconds": trial.io_seconds,
            "spread": Times::of(&tuning.trials, &trial.settings).spread(),
            "rejected": trial.rejected.as_ref().map(|why| &why.reason),
            "trace": trial.trace.to_string_lossy(),
            "log": trial.log.to_string_lossy(),
        })
    });
    let all = |files: &[PathBuf]| Value::from_iter(files.iter().map(|it| it.to_string_lossy()));
    let at_risk = match &tuning.stopped {
        Some(Stop::Unsafe { files, .. }) => &files[..],
        _ => &[],
    };
    json!({
        "best": best,
        "trials": Value::from_iter(trials),
        "conclusion": tuning.conclusion,
        "notes": tuning.notes,
        "files_to_prepare": all(at_risk),
        "suspect_files": all(&tuning.suspect_files),
        "stopped": tuning.stopped.as_ref().map(Stop::to_string),
    })
}
