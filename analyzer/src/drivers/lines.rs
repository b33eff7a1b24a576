//! What one types to run a job with other settings.

use iotrace_format::hint::is_variable;

use super::setup::Setup;
use crate::model::Run;
use crate::report::Pairs;
use crate::text;

const LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "srun", "aprun", "jsrun"];
/// A longer command is left for the reader to fill in.
const LONGEST_COMMAND: usize = 60;

pub(super) fn options(settings: &Pairs) -> Vec<String> {
    settings.iter().flat_map(|(key, value)| ["--hint".into(), format!("{key}={value}")]).collect()
}

/// `iotrace run` with the hints that a run had and these further ones, before a command that is
/// ready for a shell.
pub(super) fn run_line(run: &Run, further: &Pairs, command: &str) -> String {
    let had = run.added_hints.iter().map(|added| &added.hint);
    let kept = had
        .filter(|hint| further.iter().all(|(key, _)| *key != hint.key && *key != hint.full_key()));
    let kept = kept.flat_map(|hint| ["--hint".into(), hint.to_string()]);
    let words = Vec::from_iter(kept.chain(options(further)));
    format!("iotrace run {} -- {command}", text::command_line(&words))
}

pub(super) fn export_line(variables: &Pairs) -> String {
    let set = |(name, value): &(String, String)| format!("{name}={}", text::command_line([value]));
    format!("export {}", Vec::from_iter(variables.iter().map(set)).join(" "))
}

impl Setup<'_> {
    /// `text` with the line of an offer made exact, for a caller that knows the job's `command`.
    pub fn with_command(&self, text: &str, settings: &Pairs, command: &str) -> String {
        let line = |command: &str| run_line(self.run, settings, command);
        text.replace(&line(&self.command()), &line(command))
    }

    pub(super) fn line(&self, settings: &Pairs) -> String {
        // Open MPI would not pass PnetCDF's variable to other hosts, and ranks that differ hang.
        if settings.iter().all(|(key, _)| is_variable(key) && key != super::PNETCDF_HINTS) {
            export_line(settings)
        } else {
            run_line(self.run, settings, &self.command())
        }
    }

    /// A trace does not hold a launcher's options, since they may hold secrets.
    fn command(&self) -> String {
        let whole = text::command_line(&self.run.command);
        if self.run.world_size == 0 {
            let is_short = (1..=LONGEST_COMMAND).contains(&whole.len());
            return if is_short { whole } else { "...".into() };
        }
        let programs = self.run.processes.iter().filter(|process| process.rank.is_none());
        let mut names = programs.filter_map(|process| Some(process.command.first()?.to_string()));
        let launcher =
            names.find(|it| LAUNCHERS.iter().any(|known| text::base_name(it).starts_with(known)));
        let launcher = launcher.as_deref().map_or("mpirun", text::base_name);
        format!("{} ...", text::command_line([launcher]))
    }
}
