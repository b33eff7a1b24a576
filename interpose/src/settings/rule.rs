//! One entry of `IOTRACE_INCLUDE` or `IOTRACE_EXCLUDE`, and the paths that it matches.
//!
//! A folder is often left out because its server hangs. So links in an entry are followed only when
//! a path is first judged, and on a file server only once the process has turned to that server.

use once_cell::race::OnceBox;

use super::filter::below;
use super::mounts::Mounts;
use crate::sys::memory::Slot;
use crate::sys::paths;
use crate::sys::{environment, file};
use crate::warn::quoted;

pub struct Rule {
    pub includes: bool,
    /// Absolute, with its links as they were typed.
    spelled: Vec<u8>,
    resolved: Slot<Resolved>,
}

struct Resolved {
    pattern: Vec<u8>,
    /// The mount point beneath which links are yet to be followed.
    waits_for: Option<Vec<u8>>,
    /// Those that the process is known to use.
    in_use: Vec<Vec<u8>>,
}

fn mounts() -> &'static Mounts {
    static MOUNTS: OnceBox<Mounts> = OnceBox::new();
    MOUNTS.get_or_init(|| Box::new(Mounts::read()))
}

fn is_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?".contains(byte))
}

/// The entries of a list. A comma, a semicolon or a space may be part of a name, so it separates
/// only where a path or a pattern plainly begins.
fn entries(list: &[u8]) -> Vec<&[u8]> {
    let begins = |rest: &[u8]| {
        ["/", "~", "*", "./", "../"].iter().any(|start| rest.starts_with(start.as_bytes()))
    };
    let (mut entries, mut start) = (Vec::new(), 0);
    for (at, byte) in list.iter().chain(b":").enumerate() {
        let rest = list.get(at + 1..).unwrap_or_default().trim_ascii_start();
        if *byte == b':' || b",; \t\n".contains(byte) && (rest.is_empty() || begins(rest)) {
            entries.extend(list.get(start..at).map(<[u8]>::trim_ascii).filter(|it| !it.is_empty()));
            start = at + 1;
        }
    }
    entries
}

fn doubt(entry: &[u8]) -> Option<&'static str> {
    let own = entry.iter().find_map(|byte| match byte {
        b',' | b';' => {
            Some("is taken as one path. Put : between paths, or ? for a comma in a name")
        }
        b'[' | b'{' | b'|' | b'^' | b'\\' => {
            Some("is taken as it stands. The only patterns are *, ** and ?")
        }
        _ => None,
    });
    own.or_else(|| super::spelling::left_by_the_shell(entry))
}

impl Rule {
    /// The entries of a variable. Relative ones start at `directory`.
    pub fn list(
        name: &str,
        includes: bool,
        directory: &[u8],
        problems: &mut Vec<String>,
    ) -> Vec<Self> {
        let entries = entries(environment::get(name).unwrap_or_default());
        problems.extend(entries.iter().find_map(|entry| {
            let shown = quoted(&iotrace_format::secrets::mask_within(entry, 200));
            Some(format!("{shown} in {name} {}.", doubt(entry)?))
        }));
        let rule = |entry: &[u8]| {
            let is_anywhere =
                is_pattern(entry) && !entry.contains(&b'/') || entry.starts_with(b"**");
            let base = if is_anywhere { b"/**" } else { directory };
            let spelled = paths::joined(base, &super::expand_home(entry));
            Self { includes, spelled, resolved: Slot::empty() }
        };
        entries.into_iter().map(rule).collect()
    }

    pub fn is_pattern(&self) -> bool {
        is_pattern(&self.spelled)
    }

    /// Follows the links that can be followed, given that the process uses the path `used`.
    pub fn resolve_near(&self, used: &[u8]) -> &'static [u8] {
        let known = self.resolved.get();
        let is_due = |mount: &Vec<u8>| {
            below(used, mount).is_some() && mounts().server_of(used) == Some(mount)
        };
        if let Some(known) = known.filter(|known| !known.waits_for.as_ref().is_some_and(is_due)) {
            return &known.pattern;
        }
        let mut in_use = known.map_or_else(Vec::new, |known| known.in_use.clone());
        let (here, typed) =
            (file::working_directory(), environment::get("PWD").unwrap_or_default());
        let servers = [used, &here, typed].into_iter().filter_map(|it| mounts().server_of(it));
        in_use.extend(servers.map(<[u8]>::to_vec));
        let mut waits_for = None;
        let pattern = paths::walk(Vec::new(), &self.spelled, true, |path, _| {
            match mounts().server_of(path) {
                _ if waits_for.is_some() || is_pattern(path) => {}
                // A mount point is no link.
                Some(mount) if mount == path => {}
                Some(mount) if !in_use.iter().any(|it| it == mount) => {
                    waits_for = Some(mount.to_vec())
                }
                _ => return file::read_link(path),
            }
            None
        });
        let resolved: &Resolved = Box::leak(Box::new(Resolved { pattern, waits_for, in_use }));
        self.resolved.set(Some(resolved));
        &resolved.pattern
    }

    /// The length of the start of a resolved path that this matches, in whole names.
    pub fn reach(&self, path: &[u8]) -> Option<usize> {
        let pattern = self.resolve_near(path);
        match below(path, pattern) {
            Some(_) => Some(pattern.len()),
            None => is_pattern(pattern).then(|| reach_of_pattern(pattern, path))?,
        }
    }
}

fn reach_of_pattern(pattern: &[u8], path: &[u8]) -> Option<usize> {
    let wanted = Vec::from_iter(pattern.split(|&byte| byte == b'/'));
    let names = Vec::from_iter(path.split(|&byte| byte == b'/'));
    let name_fits = |pattern: &&[u8], name: &&[u8]| {
        fits(pattern, name, |&byte| byte == b'*', |&wanted, &byte| wanted == b'?' || wanted == byte)
    };
    let mut starts = (1..=names.len()).filter_map(|count| names.get(..count));
    let start = starts.find(|start| fits(&wanted, start, |name| *name == b"**", name_fits))?;
    Some(start.iter().map(|name| name.len() + 1).sum::<usize>() - 1)
}

/// Matches items against a pattern in which a star stands for any number of them. It does not
/// recurse, since a signal handler's stack may be small.
fn fits<T>(
    pattern: &[T],
    items: &[T],
    is_star: impl Fn(&T) -> bool,
    is_like: impl Fn(&T, &T) -> bool,
) -> bool {
    let (mut at, mut next, mut retry) = (0, 0, None);
    while let Some(item) = items.get(next) {
        (at, next) = match (pattern.get(at), retry) {
            (Some(star), _) if is_star(star) => *retry.insert((at + 1, next)),
            (Some(wanted), _) if is_like(wanted, item) => (at + 1, next + 1),
            (_, Some((after_star, from))) => *retry.insert((after_star, from + 1)),
            _ => return false,
        };
    }
    pattern.iter().skip(at).all(is_star)
}
