//! Decides which paths are traced.

use super::rule::Rule;
use crate::sys::environment::{self, contains};
use crate::sys::paths;

const SYSTEM: [&str; 32] = [
    "/proc",
    "/sys",
    "/dev",
    "/etc",
    "/boot",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/snap",
    "/run",
    "/var/run",
    "/var/lib",
    "/var/cache",
    "/var/spool",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/include",
    "/usr/etc",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/share",
    "/usr/local/etc",
];
const NOT_SYSTEM: [&str; 3] = ["/dev/shm", "/run/user", "/run/media"];

/// What MPI libraries, and we, keep directly in a temporary folder.
const RUNTIME_NAMES: [&str; 16] = [
    "ompi.",
    "openmpi-sessions",
    "pmix",
    "prte.",
    "prted.",
    "prterun.",
    "vader_segment",
    "sm_segment",
    "osc_",
    "open_mpi.",
    "mpich_shar_tmp",
    "mpich_shm",
    "ucx_shm",
    "psm2_shm",
    "Intel_MPI_",
    "iotrace-spool-",
];

pub struct Filter {
    rules: Vec<Rule>,
    temporary: Option<Vec<u8>>,
}

impl Filter {
    /// This touches no file system.
    pub fn from_environment(directory: &[u8], problems: &mut Vec<String>) -> Self {
        let mut rules = Rule::list("IOTRACE_INCLUDE", true, directory, problems);
        rules.extend(Rule::list("IOTRACE_EXCLUDE", false, directory, problems));
        Self { rules, temporary: environment::get("TMPDIR").map(paths::normalized) }
    }

    /// The program has used a path as it is spelled here, so the server of its start is in use.
    pub fn notice(&self, spelled: &[u8]) {
        self.rules.iter().for_each(|rule| _ = rule.resolve_near(spelled));
    }

    /// Whether a path is left out by its spelling alone. That spares the look for links among its
    /// folders, for what an interpreter probes by the thousand.
    pub fn is_plainly_system(&self, spelled: &[u8]) -> bool {
        (spelled.starts_with(b"/usr/") || spelled.starts_with(b"/sys/"))
            && !contains(spelled, "..")
            && !self.traces(spelled)
    }

    /// The longest match decides, then a plain path before a pattern, and the user's before a default.
    pub fn traces(&self, path: &[u8]) -> bool {
        let users = self.rules.iter().filter_map(|rule| Some((rule.reach(path)?, rule)));
        let users = users.max_by_key(|&(reach, rule)| (reach, !rule.is_pattern()));
        let users = users.map(|(reach, rule)| (reach, rule.includes));
        let reach = |prefix: &&str| below(path, prefix.as_bytes()).map(|_| prefix.len());
        let system = SYSTEM.iter().find_map(reach).map(|reach| (reach, false));
        // `/dev/shm` is traced by default, but not against the user's `IOTRACE_EXCLUDE=/`.
        let spared = NOT_SYSTEM.iter().find_map(reach).map(|reach| (reach, true));
        let spared = spared.filter(|_| users.is_none_or(|(_, includes)| includes));
        let longest = [system, spared, users].into_iter().flatten().max_by_key(|&(reach, _)| reach);
        longest.is_none_or(|(_, includes)| includes) && !self.belongs_to_mpi(path)
    }

    fn belongs_to_mpi(&self, path: &[u8]) -> bool {
        let folders = [&b"/tmp"[..], b"/dev/shm"].into_iter().chain(self.temporary.as_deref());
        let mut inside = folders.filter_map(|folder| below(path, folder));
        let name = paths::split_name(path).1;
        inside.any(|rest| RUNTIME_NAMES.iter().any(|start| rest.starts_with(start.as_bytes())))
            || path.starts_with(b"/memfd:")
            // UCX looks for this as it is loaded, before `MPI_Init`.
            || name == b"ucx.conf"
            // OMPIO's probe for locking, and its and ROMIO's shared file pointers.
            || name.ends_with(b".sm") && contains(name, "_cid-")
            || contains(name, ".locktest.")
            || name.starts_with(b".") && contains(name, ".shfp.")
    }
}

/// What follows `folder` in `path`, if the path is that folder or lies in it.
#[inline(always)]
pub fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    // Most folders differ in their first letter, which spares the call that compares them.
    (folder.len() < 2 || path.get(1) == folder.get(1)).then_some(())?;
    match path.strip_prefix(folder)? {
        [b'/', rest @ ..] => Some(rest),
        rest => (rest.is_empty() || folder == b"/").then_some(rest),
    }
}
