//! Finds out how a job already has Open MPI forward variables.
//!
//! Up to version 4 there are two ways, `-x` and `mca_base_env_list`, and `mpirun` refuses a job
//! that uses both. So ours must join the one that is in use.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::command::{Starter, Word, which};

pub const LIST: &str = "mca_base_env_list";
const LONGEST_SCRIPT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Way {
    /// `-x` on the command line, or nothing.
    Options,
    /// `-x` in a file of parameters.
    TuneFile,
    /// The list is set in the environment or a file, to this value.
    List(OsString),
    /// The list is set where it can only be extended in place, or not at all.
    ListElsewhere,
}

impl Way {
    pub fn of(
        command: &[OsString],
        words: &[Word],
        inherited: &dyn Fn(&str) -> Option<OsString>,
    ) -> Self {
        let typed = command.iter().map(|word| word.to_string_lossy().into_owned());
        let scripts =
            command.iter().filter_map(|word| script(&which(word).unwrap_or_else(|| word.into())));
        let job = Vec::from_iter(typed.chain(scripts)).join("\n");
        let files = parameter_files(command, words, inherited("HOME"))
            .into_iter()
            .filter_map(|path| start_of(&path));
        let files = Vec::from_iter(files).join("\n");
        let lines = || files.lines().map(str::trim);
        let value =
            |line: &str| Some(line.strip_prefix(LIST)?.trim().strip_prefix('=')?.trim().into());
        let parameter = |name: &str| inherited(&format!("OMPI_MCA_{name}"));

        let delimiter = format!("{LIST}_delimiter");
        let is_tune_option = |word: &str| ["--tune", "-tune", "--am", "-am"].contains(&word);
        if job.contains(LIST)
            || parameter(&delimiter).is_some()
            || lines().any(|line| line.starts_with(&delimiter))
        {
            Self::ListElsewhere
        } else if let Some(list) = parameter(LIST).or_else(|| lines().find_map(value)) {
            Self::List(list)
        } else if job.split_whitespace().any(is_tune_option)
            || parameter("mca_base_envar_file_prefix").is_some()
            || lines().any(|line| line.starts_with("-x "))
        {
            Self::TuneFile
        } else {
            Self::Options
        }
    }
}

/// The user's and then the site's, for the launcher in the command or else the one on `PATH`.
fn parameter_files(command: &[OsString], words: &[Word], home: Option<OsString>) -> Vec<PathBuf> {
    let named = words.iter().position(|word| *word == Word::Starter(Starter::OpenMpi));
    let launcher = named.map_or_else(|| which("mpirun"), |at| which(&command[at]));
    let prefix =
        launcher.and_then(|path| Some(path.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let site = prefix.map(|prefix| {
        if prefix == Path::new("/usr") { "/etc/openmpi".into() } else { prefix.join("etc") }
    });
    let own = home.map(|home| Path::new(&home).join(".openmpi/mca-params.conf"));
    own.into_iter().chain(site.map(|folder| folder.join("openmpi-mca-params.conf"))).collect()
}

/// Arguments may name the job's input, which is opened only if it looks like a script.
fn script(path: &Path) -> Option<String> {
    let is_named_so = path.extension().is_some_and(|end| end == "sh" || end == "py");
    (is_named_so || which(path).is_some())
        .then(|| start_of(path))?
        .filter(|text| !text.starts_with("\x7fELF"))
}

fn start_of(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path.is_file().then_some(path)?)
        .ok()?
        .take(LONGEST_SCRIPT)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
