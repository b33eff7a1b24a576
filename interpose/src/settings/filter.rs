//! Decides which paths are traced.

use crate::files::paths;
use crate::sys::environment::{self, contains};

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
    /// The user's prefixes, and whether each includes.
    rules: Vec<(Vec<u8>, bool)>,
    temporary: Option<Vec<u8>>,
}

impl Filter {
    pub fn from_environment() -> Self {
        let prefixes = |name, included| {
            let list = environment::get(name).unwrap_or_default().split(|&byte| byte == b':');
            let named = list.map(<[u8]>::trim_ascii).filter(|prefix| !prefix.is_empty());
            named.filter_map(move |prefix| {
                Some((paths::resolve(libc::AT_FDCWD, &super::expand_home(prefix), true)?, included))
            })
        };
        Self {
            rules: prefixes("IOTRACE_INCLUDE", true)
                .chain(prefixes("IOTRACE_EXCLUDE", false))
                .collect(),
            temporary: environment::get("TMPDIR").map(paths::normalized),
        }
    }

    /// The longest prefix decides, and the user's come before the defaults of the same length.
    pub fn traces(&self, path: &[u8]) -> bool {
        let defaults = SYSTEM.iter().map(|prefix| (prefix.as_bytes(), false));
        let defaults = defaults.chain(NOT_SYSTEM.iter().map(|prefix| (prefix.as_bytes(), true)));
        let rules =
            defaults.chain(self.rules.iter().map(|(prefix, included)| (&prefix[..], *included)));
        let matching = rules.filter(|(prefix, _)| below(path, prefix).is_some());
        // `/dev/shm` is traced by default, but not against the user's `IOTRACE_EXCLUDE=/`.
        let matching = matching.filter(|&(prefix, included)| !included || !self.overrules(prefix));
        matching.max_by_key(|(prefix, _)| prefix.len()).is_none_or(|(_, included)| included)
            && !self.belongs_to_mpi(path)
    }

    fn overrules(&self, prefix: &[u8]) -> bool {
        let users = self.rules.iter().filter(|(outer, _)| below(prefix, outer).is_some());
        users.max_by_key(|(outer, _)| outer.len()).is_some_and(|(_, included)| !included)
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
            || contains(name, "_cid-") && name.ends_with(b".sm")
            || contains(name, ".locktest.")
            || name.starts_with(b".") && contains(name, ".shfp.")
    }
}

/// What follows `folder` in `path`, if the path is that folder or lies in it.
pub fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(folder)? {
        [b'/', rest @ ..] => Some(rest),
        rest => (rest.is_empty() || folder == b"/").then_some(rest),
    }
}
