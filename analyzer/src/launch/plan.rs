//! Works out how a command is to be run traced: its words, its variables and its trace.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use iotrace_format::hint::{self, Hint};
use iotrace_format::names;

use super::command;
use super::environment::{self, variable};
use super::forward::{Forwarding, Variables, preload, reaches_every_host};
use super::patience::{Patience, Wait};

/// How much of the job is beneath this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `iotrace run -- srun ./app`
    Job,
    /// `srun iotrace run -- ./app`
    Rank(u32),
}

pub struct Plan {
    pub role: Role,
    /// Absolute, with its placeholders filled.
    pub trace: PathBuf,
    /// Programs in the command that no preloaded library reaches.
    pub static_programs: Vec<PathBuf>,
    /// The user's command, as a shell would take it.
    pub typed: String,
    pub started: SystemTime,
    /// The job's `IOTRACE_RUN`.
    pub(super) name: OsString,
    pub(super) library: PathBuf,
    pub(crate) patience: Patience,
    words: Vec<OsString>,
    pub(super) variables: Variables,
}

impl Plan {
    /// `command` is not empty. `output` takes the place of `IOTRACE_OUTPUT`.
    /// `hints`, if there are any, take the place of `IOTRACE_HINTS`.
    pub fn new(
        command: &[OsString],
        library: &Path,
        output: Option<&Path>,
        hints: &[Hint],
    ) -> Result<Self> {
        let kinds = command::read(command);
        let rank =
            environment::rank_among_several().filter(|_| command::launcher(&kinds).is_none());
        let role = rank.map_or(Role::Job, Role::Rank);
        let program = command::programs(&kinds).next().unwrap_or(command[0].as_ref());
        let patience = Patience::default();
        let trace = in_folder(trace_path(output, program, role)?, &patience);
        let started = SystemTime::now();
        let stamp = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        let unique = format!("{}-{stamp:x}", std::process::id());
        let made_up = || format!("run-{unique}").into();
        let name = variable("IOTRACE_RUN").unwrap_or_else(made_up);

        let named =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut variables: Variables = named
            .filter(|(name, value)| name.starts_with("IOTRACE_") && !value.is_empty())
            .collect();
        let theirs = variable("LD_PRELOAD").unwrap_or_default();
        variables.insert("LD_PRELOAD".into(), preload(library, &theirs));
        variables.insert("IOTRACE_OUTPUT".into(), without_placeholders(&trace));
        variables.insert(names::RELAY.into(), unique.into());
        variables.extend(super::hints::variables(hints));
        if !hints.is_empty()
            && (role != Role::Job || reaches_every_host(command, &kinds, &variable))
        {
            variables.insert(hint::EVERY_RANK.into(), "1".into());
        }
        let mut words = command.to_vec();
        // Ranks could not agree on a name, and have nothing left to forward.
        if role == Role::Job {
            variables.insert("IOTRACE_RUN".into(), name.clone());
            let forwarding = Forwarding { library, variables: &variables, inherited: &variable };
            let (changed, added) = forwarding.apply(command, &kinds);
            words = changed;
            variables.extend(added);
        }
        let static_programs = command::programs(&kinds).filter(|path| command::is_static(path));
        let static_programs: Vec<_> = static_programs.map(Path::to_owned).collect();
        let is_mixed = command::programs(&kinds).count() > static_programs.len();
        if let Some(program) = static_programs.first().filter(|_| is_mixed && !hints.is_empty()) {
            let program = program.display();
            bail!(
                "{program} is statically linked, so its ranks would lack the hints and hang the others; link it without -static"
            );
        }
        let typed = command::typed(command);
        let library = library.to_owned();
        Ok(Self {
            role,
            trace,
            static_programs,
            typed,
            started,
            name,
            library,
            patience,
            words,
            variables,
        })
    }

    /// For after the job, if the trace's file system did not answer before it.
    pub(crate) fn look_again(&mut self) {
        self.trace = in_folder(self.trace.clone(), &self.patience);
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(&self.variables);
        command
    }

    /// The variables and the command, as a shell would take them.
    pub fn shown(&self) -> String {
        let quoted = |word: &OsString| crate::text::command_line([word.display()]);
        let variables =
            self.variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        Vec::from_iter(variables.chain(self.words.iter().map(quoted))).join(" ")
    }
}

/// Settled here once, since the library on another host does not know where the job started.
fn trace_path(output: Option<&Path>, program: &Path, role: Role) -> Result<PathBuf> {
    let pattern = output.map(OsString::from).or_else(|| variable("IOTRACE_OUTPUT"));
    let job = environment::job_id().unwrap_or_else(|| match role {
        Role::Job => std::process::id().to_string().into(),
        Role::Rank(_) => std::os::unix::process::parent_id().to_string().into(),
    });
    let pattern = pattern.unwrap_or_else(|| "trace.bin".into());
    if let Some(problem) = names::placeholder_problem(pattern.as_bytes())
        && matches!(role, Role::Job | Role::Rank(0))
    {
        // A closed standard error must not keep the job from starting.
        let _ = writeln!(std::io::stderr(), "iotrace: warning: {problem}");
    }
    let mut path = expand(&pattern, &job, program.file_name().unwrap_or_default());
    if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), variable("HOME")) {
        path = Path::new(&home).join(rest);
    }
    if pattern.as_bytes().ends_with(b"/") {
        path.push("trace.bin");
    }
    std::path::absolute(path)
        .context("cannot tell the working directory; change to one that exists")
}

/// The trace, if `path` may be its folder. The library does the same where this gets no answer.
fn in_folder(path: PathBuf, patience: &Patience) -> PathBuf {
    let answer = patience.run(&path, Wait::Short, || vec![path.is_dir().into()], drop);
    if answer == Some(vec![1]) { path.join("trace.bin") } else { path }
}

fn expand(pattern: &OsStr, job: &OsStr, program: &OsStr) -> PathBuf {
    let path = names::fill_placeholders(pattern.as_bytes(), job.as_bytes(), program.as_bytes());
    OsString::from_vec(path).into()
}

/// The setting that names exactly this path.
pub fn without_placeholders(path: &Path) -> OsString {
    let pieces = Vec::from_iter(path.as_os_str().as_bytes().split(|&byte| byte == b'%'));
    OsString::from_vec(pieces.join(&b"%%"[..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_once() {
        let path = expand("a/%p-%j-%%j-%x%".as_ref(), "7/1".as_ref(), "app".as_ref());
        assert_eq!(path, Path::new("a/app-7_1-%j-%x%"));
        assert_eq!(expand(&without_placeholders(&path), "".as_ref(), "".as_ref()), path);
    }
}
