//! Replaces a run's paths, hosts, arguments and user, so that its reports can be shared.
//!
//! It works on the model, before any sentence is made, so no output can show what it took out.

mod paths;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::model::{Origin, Pairs, Run, Text, Unseen};
use paths::Paths;
use words::Private;

/// `inputs` are the files that the run was read from.
pub fn anonymize(run: &mut Run, inputs: &[PathBuf]) {
    let private = Private::of(run, inputs);
    run.reword_warnings(|warning| private.warning(warning));
    run.hide_file_patterns();
    let hide = |pairs: &mut Pairs| pairs.iter_mut().for_each(words::hide_setting);
    hide(&mut run.settings);
    for hints in run.mpi_files.iter_mut().flat_map(|file| &mut file.hints) {
        hide(&mut hints.requested);
        hide(&mut hints.effective);
    }
    hide_added_hints(run);

    // A log's dataset goes by its whole name if its file cannot be told from that.
    for tally in &mut run.counters.tallies {
        let path = &run.files[tally.file.index()].path;
        if let Some(dataset) = tally.dataset.as_mut().filter(|dataset| dataset.name == *path) {
            dataset.name = Text::default();
        }
    }
    let mut paths = Paths::default();
    run.files.iter_mut().for_each(|file| file.path = paths.replace(&file.path));
    commands(run);
    for (host, number) in run.hosts.iter_mut().zip(1..).filter(|(host, _)| !host.name.is_empty()) {
        host.name = format!("host-{number}").into();
    }
    run.path = if run.origin == Origin::Trace { "trace.bin" } else { "job.darshan" }.into();
    (run.user, run.uid, run.job_id) = (None, None, None);
    run.program.is_anonymous = true;
    hide_scripts(run);
}

/// The names of functions and of installed modules stay, as those in a binary do.
fn hide_scripts(run: &mut Run) {
    let mut scripts = IndexSet::new();
    for line in &mut run.program.python {
        line.file = format!("script-{}.py", number(&mut scripts, line.file.clone()));
    }
}

/// A hint that the user added may name files. One that a withheld variable carried is dropped, as
/// it can no longer be told whether it took effect.
fn hide_added_hints(run: &mut Run) {
    let is_withheld = |key: &str| {
        run.settings.iter().any(|(name, value)| *name == key && *value == words::WITHHELD)
    };
    run.added_hints.retain_mut(|added| {
        let hint = &mut added.hint;
        let mut setting = (Text::from(&*hint.key), Text::from(&*hint.value));
        words::hide_setting(&mut setting);
        hint.value = setting.1.to_string();
        hint.pattern = hint.pattern.take().map(|_| words::WITHHELD.into());
        let is_lost = hint.key.starts_with("nc_") && is_withheld("PNETCDF_HINTS");
        !is_withheld(&hint.key) && !is_lost
    });
}

fn commands(run: &mut Run) {
    let mut names = Commands::default();
    run.command = names.command(&run.command);
    for other in Arc::make_mut(&mut run.runs) {
        (other.name, other.command) = (None, names.command(&other.command));
    }
    // Thousands of ranks have one command between them.
    let mut shared = FxHashMap::<_, (Arc<[Text]>, Arc<Text>)>::default();
    for process in &mut run.processes {
        let replaced = shared.entry((process.command.clone(), process.executable.clone()));
        let replaced = replaced.or_insert_with_key(|(command, executable)| {
            (names.command(command).into(), names.program(executable).into())
        });
        (process.command, process.executable) = replaced.clone();
        for task in process.standing.look.iter_mut().flat_map(|look| &mut look.tasks) {
            task.program = names.program(&task.program);
        }
    }
    for unseen in &mut run.unseen {
        if let Unseen::StaticProgram(path) = unseen {
            *path = names.program(path);
        }
    }
}

/// Programs whose names say nothing about the user.
const COMMON_PROGRAMS: [&str; 18] = [
    "python",
    "sh",
    "bash",
    "perl",
    "mpirun",
    "mpiexec",
    "srun",
    "orted",
    "prted",
    "prterun",
    "hydra_pmi_proxy",
    "torchrun",
    "cat",
    "cp",
    "dd",
    "gzip",
    "rm",
    "tar",
];

/// The number that stands for each program, and for each argument.
#[derive(Default)]
struct Commands {
    programs: IndexSet<String>,
    arguments: IndexSet<Text>,
}

/// Numbers names from 1, as they first come.
fn number<T: std::hash::Hash + Eq>(known: &mut IndexSet<T>, name: T) -> usize {
    known.insert_full(name).0 + 1
}

impl Commands {
    fn program(&mut self, path: &Text) -> Text {
        let path = path.to_string();
        let name = crate::text::base_name(&path);
        if name.is_empty() || is_common_program(name) {
            return name.into();
        }
        format!("program-{}", number(&mut self.programs, name.into())).into()
    }

    fn command(&mut self, words: &[Text]) -> Vec<Text> {
        let program = words.first().map(|path| self.program(path));
        let argument = |word: &Text| format!("arg-{}", number(&mut self.arguments, word.clone()));
        program.into_iter().chain(words.iter().skip(1).map(argument).map(Text::from)).collect()
    }
}

fn is_common_program(name: &str) -> bool {
    let name = [".mpich", ".openmpi"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let is_version = |rest: &str| rest.len() < 5 && rest.parse::<f32>().is_ok();
    COMMON_PROGRAMS.contains(&name) || name.strip_prefix("python").is_some_and(is_version)
}
