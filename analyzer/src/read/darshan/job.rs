//! The job's record, and the names of files.

use super::Problem;
use super::format::{JOB_SIZE, METADATA_SIZE};
use super::header::Header;
use super::region::Parsed;
use super::words::{Stop, Words, until_nul};
use crate::model::{MAX_NANOS, MAX_RANKS, Nanos, Text};

/// Paths have at most 4,096 bytes, and a dataset's name holds two.
const MAX_NAME: usize = 8200;

#[derive(Default)]
pub struct Job {
    /// Nanoseconds since 1970.
    pub started: u64,
    /// `None` in the live copy that a job leaves if it never shuts Darshan down.
    pub duration: Option<Nanos>,
    pub ranks: u32,
    pub id: i64,
    pub uid: Option<u32>,
    /// Darshan kept the arguments joined by spaces.
    pub command: Vec<Text>,
    /// Each mount point with its type, the longest first.
    pub mounts: Vec<(Text, String)>,
    /// The release that wrote the log, such as `3.4.0`.
    pub release: Option<Text>,
}

impl Job {
    pub fn parse(header: &Header) -> Result<Self, Problem> {
        let damaged = || Problem::Damaged("job record");
        let bytes = header.job.contents(16 * JOB_SIZE).ok_or_else(damaged)?;
        let words = Words { rest: &bytes, big_endian: header.job.big_endian };
        let (job, ranks) = Self::fields(words, header.minor).map_err(|_| damaged())?;
        match u32::try_from(ranks) {
            Ok(0) => Err(damaged()),
            Ok(ranks @ ..=MAX_RANKS) => Ok(Self { ranks, ..job }),
            _ => Err(Problem::Ranks(ranks)),
        }
    }

    fn fields(mut words: Words, minor: u32) -> Result<(Self, u64), Stop> {
        let uid = u32::try_from(words.word()?).ok();
        let mut instant = || {
            let seconds = words.known()?.unwrap_or(0);
            let nanos = if minor < 41 { 0 } else { words.known()?.unwrap_or(0) };
            let instant = seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
            if instant >> 63 == 0 { Ok(instant) } else { Err(Stop::Invalid) }
        };
        let (started, ended) = (instant()?, instant()?);
        // Older logs have whole seconds, and Darshan counts both the first and the last.
        let rounding = if minor < 41 { 1_000_000_000 } else { 0 };
        let duration = ended.checked_sub(started).filter(|&time| ended > 0 && time < MAX_NANOS / 4);
        let (ranks, id) = (words.word()?, words.word()? as i64);
        let metadata = until_nul(words.bytes(METADATA_SIZE as u64)?);
        let release = lines(metadata).find_map(|line| line.strip_prefix(b"lib_ver="));

        let mut text = lines(until_nul(words.rest));
        let command = text.next().unwrap_or_default().split(|&byte| byte == b' ');
        let command = command.filter(|word| !word.is_empty()).map(Text::from).collect();
        let mut mounts = Vec::from_iter(text.filter_map(|line| {
            let (kind, point) = line.split_at(memchr::memchr(b'\t', line)?);
            Some((Text::from(&point[1..]), Text::from(kind).to_string()))
        }));
        mounts.sort_by_key(|(point, _)| std::cmp::Reverse(point.0.len()));
        mounts.truncate(256);
        let (duration, release) = (duration.map(|time| time + rounding), release.map(Text::from));
        Ok((Self { started, duration, ranks: 0, id, uid, command, mounts, release }, ranks))
    }

    /// The login name, which only the name that Darshan gave the log holds: `USER_PROGRAM_idJOB…`.
    pub fn user(&self, log: &std::path::Path) -> Option<Text> {
        let program = self.command.first()?.to_string();
        let rest = format!("_{}_id{}", crate::text::base_name(&program), self.id);
        let (user, _) = log.file_name()?.to_str()?.split_once(&rest)?;
        (!user.is_empty()).then(|| user.into())
    }

    /// The type of the file system that holds `path`.
    pub fn file_system(&self, path: &Text) -> Option<&str> {
        let holds = |point: &[u8]| {
            let below = path.0.strip_prefix(point.strip_suffix(b"/").unwrap_or(point));
            below.is_some_and(|below| below.first().is_none_or(|&next| next == b'/'))
        };
        self.mounts.iter().find(|(point, _)| holds(&point.0)).map(|(_, kind)| kind.as_str())
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// An id and its name, which has a length before it in format 3.00 and a zero after it since.
pub fn name(words: &mut Words, minor: u32) -> Parsed<(u64, Text)> {
    let id = words.word()?;
    let length = match minor {
        0 => words.half()? as usize,
        _ => memchr::memchr(0, words.rest).unwrap_or(words.rest.len()) + 1,
    };
    if id == 0 || length > MAX_NAME {
        return Err(Stop::Invalid);
    }
    Ok(((id, until_nul(words.bytes(length as u64)?).into()), length))
}
