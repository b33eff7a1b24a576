//! Reads a process's ancestors from `/proc`. They tie processes into runs without a message or a
//! change to the environment.

use iotrace_format::note::Ancestor;

use crate::sys::environment::{contains, number, split_once};
use crate::sys::{self, file};

const MAX_ANCESTORS: usize = 12;
const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"];

/// This process and those above it. Outside a job, those above the first that is not traced tie it
/// to nothing, and reading them would be a fifth of what tracing costs a short process.
pub fn read(is_in_job: bool) -> Vec<Ancestor> {
    let (mut lineage, mut pid, mut traced) = (Vec::new(), sys::pid(), true);
    while lineage.len() < MAX_ANCESTORS
        && pid != 0
        && (traced || is_in_job)
        && let Some((ancestor, parent)) = status(pid)
    {
        traced = lineage.is_empty() || traced && is_preloaded(pid) && !is_interactive(&ancestor);
        lineage.push(Ancestor { traced, ..ancestor });
        pid = parent;
    }
    if lineage.is_empty() {
        lineage.push(Ancestor { pid, traced: true, ..Ancestor::default() });
    }
    lineage
}

/// A process and its parent's pid.
fn status(pid: u32) -> Option<(Ancestor, u32)> {
    let line = file::read(&format!("/proc/{pid}/stat"), 512);
    let named = split_once(&line, b'(')?.1;
    // The name may hold parentheses itself.
    let (name, rest) = named.split_at_checked(named.iter().rposition(|&byte| byte == b')')?)?;
    let mut fields = rest.split(|&byte| byte == b' ');
    let (parent, start_time) = (number(fields.nth(2)?)?, number(fields.nth(17)?)?);
    Some((Ancestor { pid, start_time, name: name.to_vec(), traced: false }, parent))
}

/// A `vfork` child or a fork that has not called `exec` shows its parent's variables, rightly.
fn is_preloaded(pid: u32) -> bool {
    let variables = file::read(&format!("/proc/{pid}/environ"), 1 << 20);
    let mut entries = variables.split(|&byte| byte == 0);
    entries.any(|entry| entry.starts_with(b"LD_PRELOAD=") && contains(entry, "iotrace"))
}

/// A shell with neither a script nor `-c`: each command typed into it is a job of its own.
fn is_interactive(process: &Ancestor) -> bool {
    let is_option = |word: &Vec<u8>| word.starts_with(b"-") && word != b"-c";
    process.name.starts_with(b"tmux")
        || process.name == b"screen"
        || SHELLS.iter().any(|shell| process.name == shell.as_bytes())
            && arguments(process.pid, 256).iter().skip(1).all(is_option)
}

pub fn arguments(pid: impl std::fmt::Display, limit: usize) -> Vec<Vec<u8>> {
    let line = file::read(&format!("/proc/{pid}/cmdline"), limit);
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    words.take(256).map(<[u8]>::to_vec).collect()
}

/// Hydra's variables are the same in every run, but its proxies on all hosts name one launcher.
pub fn control_port(lineage: &[Ancestor]) -> Option<Vec<u8>> {
    let proxy = lineage.iter().find(|ancestor| ancestor.name == b"hydra_pmi_proxy")?;
    arguments(proxy.pid, 1024).into_iter().skip_while(|word| word != b"--control-port").nth(1)
}
