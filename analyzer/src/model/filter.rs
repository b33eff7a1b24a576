//! The filters that narrow a run, parsed as people type them.

use std::ffi::OsStr;
use std::fmt;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::{Nanos, Rank, Text};

/// A filter that cannot be understood, with an example of one that can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(String);

/// Which calls to look at. The default lets all through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Calls on a file that matches any of these.
    pub files: Vec<PathPattern>,
    pub ranks: Option<RankSet>,
    /// Calls that began at or after this instant.
    pub from: Option<Nanos>,
    /// Calls that began before this instant.
    pub to: Option<Nanos>,
}

impl Filter {
    pub fn is_active(&self) -> bool {
        self.narrows_calls() || self.ranks.is_some()
    }

    pub(super) fn narrows_calls(&self) -> bool {
        !self.files.is_empty() || self.from.is_some() || self.to.is_some()
    }
}

/// The options that give this filter.
impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = self.files.iter().map(|file| format!("--file '{file}'"));
        let ranks = self.ranks.iter().map(|ranks| format!("--ranks {ranks}"));
        let times = [("from", self.from), ("to", self.to)]
            .into_iter()
            .filter_map(|(name, at)| Some(format!("--{name} {}", super::seconds(at?))));
        out.write_str(&Vec::from_iter(files.chain(ranks).chain(times)).join(" "))
    }
}

/// A glob for a file or a folder above it. Unless it starts with `/`, it may match at any depth.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{typed}")]
pub struct PathPattern {
    typed: String,
    globs: GlobSet,
}

impl PathPattern {
    pub(super) fn hide(&mut self) {
        self.typed = "<withheld>".into();
    }

    pub fn matches(&self, path: &Text) -> bool {
        let path = Path::new(OsStr::from_bytes(path.as_bytes()));
        self.globs.is_match(path)
    }
}

impl FromStr for PathPattern {
    type Err = FilterError;

    fn from_str(typed: &str) -> Result<Self, FilterError> {
        let refuse = |why: &str| FilterError(format!("{why}; try a name or a glob like '*.h5'"));
        if typed.is_empty() {
            return Err(refuse("the pattern is empty"));
        }
        // The terminal's tables shorten a path with dots.
        let whole = typed.strip_prefix("...").map_or(typed.to_owned(), |end| format!("*{end}"));
        let mut tail = whole.trim_end_matches('/');
        while let Some(rest) = ["./", "../", "~/"].iter().find_map(|p| tail.strip_prefix(p)) {
            tail = rest;
        }
        let depth = if typed.starts_with('/') { "" } else { "**/" };
        let mut globs = GlobSetBuilder::new();
        // A name such as `out[1].dat` or `a{b` is also tried as it stands.
        for form in [tail.to_owned(), globset::escape(&tail.replace('\\', "\\\\"))] {
            for below in ["", "/**"] {
                if let Ok(glob) = Glob::new(&format!("{depth}{form}{below}")) {
                    globs.add(glob);
                }
            }
        }
        Ok(Self {
            typed: typed.to_owned(),
            globs: globs.build().map_err(|_| refuse("the pattern is too long"))?,
        })
    }
}

/// Ranks such as `0-3,8`, or `64-` for all from 64 on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn contains(&self, rank: Rank) -> bool {
        self.0.iter().any(|range| range.contains(&rank.0))
    }
}

impl FromStr for RankSet {
    type Err = FilterError;

    fn from_str(typed: &str) -> Result<Self, FilterError> {
        let refuse = |why: String| FilterError(format!("{why}; write ranks like 0-3,8"));
        let plain = typed.trim().trim_matches(['[', ']']);
        let plain = plain.replace("..", "-").replace('\u{2013}', "-");
        let plain = Vec::from_iter(plain.split('-').map(str::trim)).join("-");
        let mut ranges = Vec::new();
        for part in plain.split([',', ' ']).filter(|part| !part.is_empty()) {
            // Most likely the thousands of a rank, as reports print it.
            if part.len() > 1
                && part.starts_with('0')
                && !part.starts_with("0-")
                && !ranges.is_empty()
            {
                return Err(refuse(format!(
                    "{part:?} follows a comma, which separates ranks and not thousands"
                )));
            }
            let rank = |text: &str| {
                let parsed = text.parse::<u32>();
                parsed.map_err(|_| refuse(format!("{part:?} is no rank or range")))
            };
            let range = match part.split_once('-') {
                Some((first, "")) => rank(first)?..=u32::MAX,
                Some((first, last)) => rank(first)?..=rank(last)?,
                None => rank(part)?..=rank(part)?,
            };
            if range.is_empty() {
                return Err(refuse(format!("the range {part} runs backwards")));
            }
            ranges.push(range);
        }
        if ranges.is_empty() {
            return Err(refuse("no rank is named".into()));
        }
        Ok(Self(ranges))
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|range| match range.clone().into_inner() {
            (first, u32::MAX) => format!("{first}-"),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        out.write_str(&Vec::from_iter(parts).join(","))
    }
}

/// Reads a time from the start of the run: `1.5`, `1.5s`, `200 ms`, `2min`, `1:30` or `1h30m`.
pub fn parse_seconds(typed: &str) -> Result<Nanos, FilterError> {
    let seconds = iotrace_format::units::seconds(typed).ok_or_else(|| {
        let examples =
            "give seconds from the start of the run with no comma, like 1.5, 200ms or 1:30";
        FilterError(format!("{typed:?} is not a time; {examples}"))
    })?;
    Ok((seconds * 1e9).round() as Nanos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_read_as_people_type_them() {
        for typed in ["0-3,8", " 0 - 3, 8 ", "0..3 8", "[0-3,8]", "0\u{2013}3,8,"] {
            assert_eq!(typed.parse::<RankSet>().unwrap().to_string(), "0-3,8");
        }
        assert!("4-".parse::<RankSet>().unwrap().contains(Rank(99_999)));
        for typed in ["", "3-1", "-1", "a", "1-2-3", "0-1,023", "99999999999"] {
            assert!(typed.parse::<RankSet>().is_err(), "{typed}");
        }
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        for typed in ["90", "9e1", "90s", "1.5 min", "1:30", "0:01:30", "1m30s", "90000MS"] {
            assert_eq!(parse_seconds(typed), Ok(90_000_000_000), "{typed}");
        }
        for typed in ["", "-1", "nan", "inf", "s", "1 parsec", "1m30", "1,5", "1,163 s", "1:2:3:4"]
        {
            assert!(parse_seconds(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_pattern_matches_names_paths_and_folders() {
        let path = Text::from("/scratch/run[1]/out.h5");
        let matches = |typed: &str| typed.parse::<PathPattern>().unwrap().matches(&path);
        for typed in ["*.h5", "out.h5", "./out.h5", "/scratch/", "/scr*", "run[1]", "*out*", "/"] {
            assert!(matches(typed), "{typed}");
        }
        for typed in ["ut.h5", "/out.h5", "*.h", "/scr", "a{b"] {
            assert!(!matches(typed), "{typed}");
        }
    }
}
