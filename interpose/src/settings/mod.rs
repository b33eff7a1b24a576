//! The `IOTRACE_*` variables and other facts that are fixed when the library is loaded.

pub mod filter;
pub mod hints;
pub mod launch;
mod mounts;
mod rule;
mod spelling;

use iotrace_format::note::Clock;
use iotrace_format::secrets::mask_within;
use iotrace_format::{names, units};
use once_cell::race::OnceBox;

use crate::sys::{clock, environment, file, symbols, thread};
use crate::warn::quoted;
use filter::Filter;
use launch::Launch;

const DEFAULT_INTERVAL_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    All,
    Mpi,
    Off,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sampling {
    Auto,
    On,
    Off,
}

pub struct Settings {
    pub mode: Mode,
    pub output: Vec<u8>,
    pub spool: Option<Vec<u8>>,
    /// The name of the relay that `iotrace run` keeps, and whether this process is that relay.
    pub relay: Option<Vec<u8>>,
    pub is_relay: bool,
    pub filter: Filter,
    pub hints: hints::Hints,
    pub budget: Option<u64>,
    pub interval_seconds: f64,
    /// Whether command lines go into the trace.
    pub arguments: bool,
    /// What was wrong with the variables, and what is done about it.
    pub problems: Vec<String>,
    pub launch: Launch,
    pub links_mpi: bool,
    pub links_maths: bool,
    pub sampling: Sampling,
    pub directory: Vec<u8>,
    pub pid: u32,
    pub loaded: Clock,
}

impl Settings {
    /// `cat` and `sh` run by the thousand, and for less time than it takes to sample them. What
    /// computes from its start is a program of the user's, or at least needs the maths library.
    pub fn is_tool<P: AsRef<[u8]>>(&self, executable: impl FnOnce() -> Option<P>) -> bool {
        let folders = ["/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/", "/usr/lib/", "/usr/libexec/"];
        let is_system = |path: P| folders.iter().any(|it| path.as_ref().starts_with(it.as_bytes()));
        !(self.sampling == Sampling::On || self.links_maths || self.links_mpi)
            && executable().is_some_and(is_system)
    }
}

static SETTINGS: OnceBox<Settings> = OnceBox::new();

/// `None` only for calls that come before libc is ready, or from within the reading.
#[inline(always)]
pub fn get() -> Option<&'static Settings> {
    SETTINGS.get().or_else(first)
}

/// Another library's constructor may call a hook before ours has run.
#[cold]
fn first() -> Option<&'static Settings> {
    let thread = thread::current();
    if !environment::is_ready() || thread.starting.replace(true) {
        return None;
    }
    let settings = SETTINGS.get_or_init(|| Box::new(read()));
    thread.starting.set(false);
    Some(settings)
}

fn read() -> Settings {
    let mut problems = Vec::from_iter(spelling::slips());
    let mode = parsed("IOTRACE_MODE", mode, "all, mpi or off", &mut problems);
    let budget = parsed("IOTRACE_BUDGET", units::bytes, "a size such as 64MiB", &mut problems);
    let sampling = parsed("IOTRACE_SAMPLING", sampling, "auto, on or off", &mut problems);
    let libraries = symbols::loaded_libraries();
    let interval = parsed("IOTRACE_INTERVAL", interval, "a time such as 30s", &mut problems);
    // Whoever mistypes this one did not want the default.
    let arguments = parsed("IOTRACE_ARGUMENTS", switch, "on or off", &mut problems)
        .unwrap_or(environment::get("IOTRACE_ARGUMENTS").is_none());
    let output = environment::get("IOTRACE_OUTPUT").map_or(b"trace.bin".into(), expand_home);
    problems.extend(names::placeholder_problem(&output));
    problems.extend(["IOTRACE_OUTPUT", "IOTRACE_SPOOL"].into_iter().filter_map(|name| {
        let path = environment::get(name)?;
        let doubt = spelling::left_by_the_shell(path)?;
        Some(format!("{name}={} {doubt}.", quoted(&mask_within(path, 200))))
    }));
    let directory = file::working_directory();
    if file::borrow(2).is_some_and(|stderr| rustix::io::fcntl_getfd(stderr).is_err()) {
        crate::warn::lose_standard_error();
    }
    if mode != Some(Mode::Off) {
        clock::choose();
    }
    Settings {
        mode: mode.unwrap_or(Mode::All),
        output,
        spool: environment::get("IOTRACE_SPOOL").map(expand_home),
        relay: environment::get(names::RELAY).map(<[u8]>::to_vec),
        is_relay: environment::get(names::IS_RELAY).is_some(),
        hints: hints::Hints::from_environment(&mut problems),
        filter: Filter::from_environment(&directory, &mut problems),
        budget,
        interval_seconds: interval.unwrap_or(DEFAULT_INTERVAL_SECONDS),
        arguments,
        problems,
        launch: Launch::from_environment(),
        links_mpi: libraries.iter().any(|path| is_mpi_library(path.to_bytes())),
        links_maths: libraries
            .iter()
            .any(|path| environment::contains(path.to_bytes(), "/libm.so")),
        sampling: sampling.unwrap_or(Sampling::Auto),
        directory,
        pid: crate::sys::pid(),
        loaded: clock::reading(),
    }
}

fn parsed<T>(
    name: &str,
    parse: fn(&str) -> Option<T>,
    wanted: &str,
    problems: &mut Vec<String>,
) -> Option<T> {
    let value = environment::get(name)?;
    let text = String::from_utf8_lossy(value).to_lowercase();
    // Files of variables keep the quotes that a shell would take off.
    let parsed = parse(text.trim().trim_matches(['"', '\'']));
    if parsed.is_none() {
        let shown = quoted(&mask_within(value, 60));
        let instead = if name == "IOTRACE_ARGUMENTS" { "off" } else { "the default" };
        problems.push(format!(
            "{name}={shown} is not understood, so {instead} is used. Set it to {wanted}."
        ));
    }
    parsed
}

fn mode(text: &str) -> Option<Mode> {
    match text {
        "mpi" => Some(Mode::Mpi),
        _ => switch(text).map(|is_on| if is_on { Mode::All } else { Mode::Off }),
    }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "on" | "all" | "1" | "true" | "yes" | "y" | "enable" | "enabled" => Some(true),
        "off" | "none" | "0" | "false" | "no" | "n" | "disable" | "disabled" => Some(false),
        _ => None,
    }
}

fn sampling(text: &str) -> Option<Sampling> {
    match text {
        "auto" => Some(Sampling::Auto),
        _ => switch(text).map(|is_on| if is_on { Sampling::On } else { Sampling::Off }),
    }
}

fn interval(text: &str) -> Option<f64> {
    units::seconds(text).filter(|&seconds| seconds >= 0.001)
}

/// Shells leave a quoted `~` alone, and so do batch systems.
fn expand_home(path: &[u8]) -> Vec<u8> {
    match (path, environment::get("HOME")) {
        ([b'~', rest @ ..], Some(home)) if rest.first().is_none_or(|&byte| byte == b'/') => {
            [home, rest].concat()
        }
        _ => path.to_vec(),
    }
}

fn is_mpi_library(path: &[u8]) -> bool {
    path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libmpi"))
}
