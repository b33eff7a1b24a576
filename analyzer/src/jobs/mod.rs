//! Many jobs at once: finds them, judges each as `analyze` would, and sums them up.
//!
//! ```text
//! paths -> find -> judge (workers: reading) -> store -> copies, users -> totals, repeats
//!                              Parquet files -^                       -> table, pages
//! ```
//!
//! The jobs' rows stay in the store, which is a file, so that memory grows by little for each job.

mod choice;
mod copies;
mod find;
mod job;
mod judge;
pub mod pages;
mod reading;
mod repeats;
mod store;
pub mod table;
mod totals;
mod users;
mod worker;

use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use choice::{Choice, Shard};
pub use job::{Job, Loss, UNKNOWN};
pub use repeats::Repeat;
pub use store::Store;
use store::{Place, key};
pub use totals::{Total, Totals};
use users::Users;
pub use worker::serve;

pub struct Options {
    pub choice: Choice,
    pub shard: Option<Shard>,
    /// The most bytes that one job's files may have, in place of the usual limits.
    pub max_size: Option<u64>,
    pub write_page: worker::WritePage,
}

/// A file that gave no job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    pub source: String,
    pub reason: String,
}

impl Skipped {
    fn new(path: &std::path::Path, reason: impl ToString) -> Self {
        Self { source: crate::text::path(path), reason: reason.to_string() }
    }
}

/// The jobs, and what they add up to.
pub struct Survey {
    store: Store,
    users: Users,
    places: Vec<Place>,
    pub options: Options,
    pub totals: Totals,
    pub repeats: Vec<Repeat>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// Jobs that the store knew from an earlier pass.
    pub cached: usize,
}

impl Survey {
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// Most curable core-hours first, and then most unexplained ones.
    pub fn jobs(&self) -> impl Iterator<Item = io::Result<Job>> {
        self.places.iter().map(|&place| row(&self.store, place, &self.users, &self.options.choice))
    }
}

/// The store has a job as its files tell it. This is the job as the survey shows it.
fn row(store: &Store, place: Place, users: &Users, choice: &Choice) -> io::Result<Job> {
    let mut job: Job = store.get(place)?;
    job.user = job.uid.map(|uid| users.name(uid)).or(job.user);
    choice.narrow(&mut job);
    Ok(job)
}

/// What is kept in memory of a job.
#[derive(Clone, Copy)]
struct Entry {
    /// What the jobs are ranked by: curable and unexplained core-hours, and the start.
    order: [f64; 3],
    fingerprint: u64,
    place: Place,
    was_cached: bool,
}

/// What has been found so far.
#[derive(Default)]
struct Harvest {
    entries: Vec<Entry>,
    users: Users,
    skipped: Vec<Skipped>,
    warnings: BTreeSet<String>,
}

impl Harvest {
    fn add(&mut self, mut job: Job, place: Place, was_cached: bool, choice: &Choice) {
        let label = job.label();
        self.users.learn(&label);
        if choice.may_keep(&label) {
            // A job with none of the wanted losses stays for now, as it may have a copy with some.
            choice.narrow(&mut job);
            let started = job.started.unwrap_or(0.0);
            let order = [job.core_hours_curable, job.core_hours_unexplained, started];
            let fingerprint = match &*job.fingerprint {
                "" => key((&job.source, job.run, started.to_bits())),
                known => key(known),
            };
            self.entries.push(Entry { order, fingerprint, place, was_cached });
        }
    }
}

/// Fails only if the store does. What is wrong with an input is in [`Survey::skipped`].
pub fn survey(
    paths: &[PathBuf],
    options: Options,
    store: Store,
    progress: &ProgressBar,
) -> io::Result<Survey> {
    crate::threads::start();
    let choice = &options.choice;
    let find::Found { traces, logs, users, tables, skipped } = find::find(paths, &options, &store)?;
    let mut harvest = Harvest { users, skipped, ..Harvest::default() };
    let shards = merge(&tables, &options, &store, &mut harvest)?;
    let harvest = Mutex::new(harvest);
    let take = |outcome: judge::Outcome| {
        let mut harvest = harvest.lock();
        for (job, place) in outcome.jobs {
            harvest.add(job, place, outcome.was_cached, choice);
        }
        harvest.skipped.extend(outcome.skipped);
        progress.inc(1);
    };
    progress.set_length((traces.len() + logs.len()) as u64);
    judge::judge_all(&traces, &options, &store, take)?;
    // By now all logins are known, so the logs of other users need not be read.
    let is_wanted = |uid| choice.keeps_number(uid, &harvest.lock().users);
    let logs = logs.into_iter().filter(|(uid, _)| uid.is_none_or(is_wanted));
    let logs = Vec::from_iter(logs.map(|(_, input)| input));
    progress.set_length((traces.len() + logs.len()) as u64);
    judge::judge_all(&logs, &options, &store, take)?;
    drop((traces, logs));

    let Harvest { mut entries, users, mut skipped, warnings } = harvest.into_inner();
    skipped.extend(copies::remove(&mut entries, &store)?);
    skipped.sort_unstable();
    skipped.dedup();
    entries.sort_by(|a, b| {
        let pairs = b.order.iter().zip(&a.order);
        pairs.fold(std::cmp::Ordering::Equal, |so_far, (b, a)| so_far.then(b.total_cmp(a)))
    });

    let (mut sums, mut series) = (totals::Sums::default(), repeats::Series::default());
    let (mut places, mut cached) = (Vec::new(), 0);
    for Entry { place, was_cached, .. } in entries {
        let mut job = row(&store, place, &users, choice)?;
        if choice.narrow(&mut job) && choice.keeps_user(&job, &users) {
            sums.add(&job);
            series.add(&job, place);
            places.push(place);
            cached += usize::from(was_cached);
        }
    }
    let (totals, repeats) = (sums.finish(), series.finish(&store)?);
    let warnings = warnings.into_iter().chain(choice::missing_shards(&shards)).collect();
    Ok(Survey { store, users, places, options, totals, repeats, skipped, warnings, cached })
}

/// Keeps a fault of ours, or of a library, on one file from ending a pass over a million.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Takes in the jobs of earlier surveys, and says which shards those were.
fn merge(
    tables: &[PathBuf],
    options: &Options,
    store: &Store,
    harvest: &mut Harvest,
) -> io::Result<Vec<Shard>> {
    let mut shards = Vec::new();
    for path in tables {
        let (before, mut stored) = (harvest.entries.len(), Ok(()));
        let mut add = |job: Job| match store.put(&job) {
            Ok(place) => harvest.add(job, place, false, &options.choice),
            Err(error) => stored = Err(error),
        };
        let read = guarded(|| table::read_parquet(path, &mut add));
        match read.unwrap_or_else(|| Err(worker::Death::Fault.reason().into())) {
            Ok(about) => {
                harvest.skipped.extend(about.skipped);
                harvest.warnings.extend(about.warnings);
                shards.extend(about.shard);
            }
            Err(reason) => {
                harvest.entries.truncate(before);
                harvest.skipped.push(Skipped::new(path, reason));
            }
        }
        stored?;
    }
    Ok(shards)
}
