//! Searches folders for traces and logs, and puts the logs of one job together.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iotrace_format::frame::MAGIC;
use iotrace_format::names::PARTS_ENDING;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::choice::Label;
use super::store::{Store, key};
use super::users::Users;
use super::{Options, Skipped};
use crate::read::{self, Problem, darshan};

/// A log's header and job record lie within this many bytes.
const START: u64 = 16 << 10;
/// Job ids are used again, so a log belongs to a job only if it starts this soon after another ends.
const PAUSE: u64 = 3600 * 1_000_000_000;
/// A file with such a name that is neither a trace nor a log is damaged, and not just something else.
const ENDINGS: [&str; 5] = [".darshan", ".darshan_partial", ".darshan.gz", ".bin", ".bin.gz"];
/// How many files are looked into at a time.
const BATCH: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    /// serde would refuse a `Path` that is not UTF-8.
    path: Box<OsStr>,
    /// With a trace's parts.
    pub size: u64,
    /// Changes when the file does.
    pub stamp: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    Trace(Source),
    Logs(Box<[Source]>),
}

#[derive(Default)]
pub struct Found {
    pub traces: Vec<Input>,
    /// The logs of each job, with its user's number.
    pub logs: Vec<(Option<u32>, Input)>,
    /// What the names of all logs tell, wanted or not.
    pub users: Users,
    /// Parquet files to merge.
    pub tables: Vec<PathBuf>,
    pub skipped: Vec<Skipped>,
}

/// What the first bytes of a file say.
#[derive(Serialize, Deserialize)]
enum Kind {
    Trace,
    Log(Head, Label),
    Table,
    Damaged(String),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Head {
    uid: Option<u32>,
    id: i64,
    started: u64,
    ended: u64,
}

/// A file, and whether the user named it.
type Listed = (Source, bool);

struct Search<'a> {
    options: &'a Options,
    found: Found,
    /// Each with whether it passes the filters.
    logs: Vec<(Head, bool, Source)>,
    tables_in_folders: Vec<PathBuf>,
    has_jobs: bool,
}

pub fn find(paths: &[PathBuf], options: &Options, store: &Store) -> io::Result<Found> {
    let (found, logs, tables_in_folders) = Default::default();
    let mut search = Search { options, found, logs, tables_in_folders, has_jobs: false };
    let (mut seen, mut batch) = (FxHashSet::default(), Vec::new());
    for path in paths {
        let mut walk = WalkDir::new(path).follow_links(true).into_iter();
        let mut listed = Vec::new();
        while let Some(entry) = walk.next() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((status, entry)) if status.is_dir() => {
                    if !seen.insert((status.dev(), status.ino())) || holds_parts(&entry) {
                        walk.skip_current_dir();
                    }
                }
                Ok((status, entry)) if status.is_file() => {
                    let source = Source::new(entry.path(), &status);
                    listed.push((source, entry.depth() == 0, (status.dev(), status.ino())));
                }
                Ok((_, entry)) if entry.depth() == 0 || has_our_ending(entry.path()) => {
                    search.skip(entry.path(), Problem::Special);
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    // A link to a folder above has no error of its own, and hides nothing.
                    if let Some(error) = error.into_io_error() {
                        search.skip(&path, error);
                    }
                }
            }
        }
        // Of several names for one file, every pass must take the same.
        listed.sort_unstable_by(|a, b| a.0.path.cmp(&b.0.path));
        for (source, is_named, identity) in listed {
            if seen.insert(identity) && search.may_have(source.path()) {
                batch.push((source, is_named));
            }
            if batch.len() == BATCH {
                search.sort_out(std::mem::take(&mut batch), store)?;
            }
        }
    }
    search.sort_out(batch, store)?;
    Ok(search.finish())
}

impl Search<'_> {
    fn is_ours(&self, name: impl std::hash::Hash) -> bool {
        self.options.shard.is_none_or(|shard| shard.has(name))
    }

    /// Darshan puts the job's id into a log's name, which spares a shard most of the others' logs.
    fn may_have(&self, path: &Path) -> bool {
        id_in_name(path).is_none_or(|id| self.is_ours(id))
    }

    /// Whether a file that belongs to no job with an id is this shard's.
    fn has(&self, path: &Path) -> bool {
        id_in_name(path).map_or_else(|| self.is_ours(path), |id| self.is_ours(id))
    }

    fn skip(&mut self, path: &Path, reason: impl ToString) {
        if self.has(path) {
            self.found.skipped.push(Skipped::new(path, reason));
        }
    }

    fn sort_out(&mut self, batch: Vec<Listed>, store: &Store) -> io::Result<()> {
        let look = |(source, _): &Listed| match store.recall(source.stamp) {
            Some(kind) => Ok(Ok(kind)),
            None => match kind(source.path()) {
                Ok(kind) => store.remember(source.stamp, &kind).map(|_| Ok(kind)),
                unreadable => Ok(unreadable),
            },
        };
        let kinds = batch.par_iter().map(look).collect::<io::Result<Vec<_>>>()?;
        for ((source, is_named), kind) in batch.into_iter().zip(kinds) {
            let path = source.path();
            self.has_jobs |= matches!(kind, Ok(Kind::Trace | Kind::Log(..)));
            match kind {
                Ok(Kind::Log(head, label)) => {
                    self.found.users.learn(&label);
                    let id = if head.id > 0 { head.id } else { head.started as i64 };
                    if id_in_name(path).is_some() || self.is_ours(id) {
                        self.logs.push((head, self.options.choice.may_keep(&label), source));
                    }
                }
                Ok(Kind::Trace) if self.has(path) => {
                    self.found.traces.push(Input::Trace(source.with_parts()));
                }
                Ok(Kind::Table) if self.has(path) => {
                    let tables =
                        if is_named { &mut self.found.tables } else { &mut self.tables_in_folders };
                    tables.push(path.into());
                }
                Ok(Kind::Other) if is_named || has_our_ending(path) => {
                    let problem = if source.size == 0 { Problem::Empty } else { Problem::Foreign };
                    self.skip(path, problem);
                }
                Ok(Kind::Damaged(why)) => self.skip(path, why),
                Ok(_) => {}
                Err(error) => self.skip(path, error),
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Found {
        // Beside logs, a Parquet file is likely to hold those same jobs.
        if !self.has_jobs {
            self.found.tables.append(&mut self.tables_in_folders);
        }
        self.logs.sort_by_key(|(head, ..)| *head);
        let mut logs = self.logs.into_iter().peekable();
        while let Some((mut job, mut is_wanted, first)) = logs.next() {
            let mut sources = vec![first];
            while let Some((head, wanted, source)) = logs.next_if(|(next, ..)| job.has(next)) {
                (job.ended, is_wanted) = (job.ended.max(head.ended), is_wanted || wanted);
                sources.push(source);
            }
            self.found.logs.extend(is_wanted.then(|| (job.uid, Input::Logs(sources.into()))));
        }
        self.found
    }
}

impl Head {
    /// Whether a log that starts no earlier is of the same job.
    fn has(&self, next: &Self) -> bool {
        let latest = if self.id > 0 { self.ended.saturating_add(PAUSE) } else { self.started };
        (self.uid, self.id) == (next.uid, next.id) && next.started <= latest
    }
}

impl Input {
    pub fn sources(&self) -> &[Source] {
        match self {
            Self::Trace(trace) => std::slice::from_ref(trace),
            Self::Logs(logs) => logs,
        }
    }
}

impl Source {
    fn new(path: &Path, status: &Metadata) -> Self {
        let stamp = key((path, status.ino(), status.len(), status.mtime(), status.mtime_nsec()));
        Self { path: path.as_os_str().into(), size: status.len(), stamp }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    fn with_parts(mut self) -> Self {
        for path in read::parts(self.path()).unwrap_or_default() {
            if let Ok(part) = path.metadata().map(|status| Self::new(&path, &status)) {
                (self.size, self.stamp) = (self.size + part.size, key((self.stamp, part.stamp)));
            }
        }
        self
    }
}

fn kind(path: &Path) -> io::Result<Kind> {
    let mut start = Vec::with_capacity(START as usize);
    File::open(path)?.take(START).read_to_end(&mut start)?;
    if start.starts_with(b"\x1f\x8b") && !darshan::sniff(&start) {
        let packed = std::mem::take(&mut start);
        // The stream is cut off where the reading stopped; what came before that is enough.
        let _ = flate2::bufread::GzDecoder::new(&packed[..]).take(START).read_to_end(&mut start);
    }
    if darshan::sniff(&start) {
        return Ok(match darshan::job(&start) {
            Ok(job) => {
                let darshan::Job { uid, id, started, .. } = job;
                let ended = started.saturating_add(job.duration.unwrap_or(0));
                let label = Label::new(started, job.user(path).as_ref(), uid, &job.command);
                Kind::Log(Head { uid, id, started, ended }, label)
            }
            Err(problem) => Kind::Damaged(problem.to_string()),
        });
    }
    Ok(match start {
        _ if start.starts_with(&MAGIC) => Kind::Trace,
        _ if start.starts_with(b"PAR1") => Kind::Table,
        _ => Kind::Other,
    })
}

/// The 123 of `user_program_id123-456_….darshan`.
fn id_in_name(path: &Path) -> Option<i64> {
    let (_, rest) = path.file_name()?.to_str()?.strip_suffix(".darshan")?.rsplit_once("_id")?;
    rest.split_once(['-', '_'])?.0.parse().ok().filter(|&id| id > 0)
}

fn has_our_ending(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.as_os_str().as_bytes().ends_with(ending.as_bytes()))
}

/// Whether it is the folder of a trace's other hosts, which are read with that trace.
fn holds_parts(folder: &DirEntry) -> bool {
    let trace = folder.path().as_os_str().as_bytes().strip_suffix(PARTS_ENDING.as_bytes());
    let trace = trace.map(|trace| Path::new(OsStr::from_bytes(trace)));
    trace.is_some_and(|trace| trace.is_file() && matches!(kind(trace), Ok(Kind::Trace)))
}
