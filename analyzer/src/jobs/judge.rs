//! Gets the rows of each input: from the store if it has them, and else from a worker.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::find::Input;
use super::store::{Place, Store, key};
use super::worker::{Death, News, Task, Worker};
use super::{Job, Options, Skipped};

/// Logs are held in memory, at many times their size.
const LARGEST_LOGS: u64 = 32 << 20;
/// Traces are streamed, so only their time is limited.
const LARGEST_TRACE: u64 = 4 << 30;
/// A trace of this size keeps all threads busy by itself, so it need not share the memory.
const LARGE_TRACE: u64 = 64 << 20;

#[derive(Default)]
pub struct Outcome {
    pub jobs: Vec<(Job, Place)>,
    pub skipped: Vec<Skipped>,
    pub was_cached: bool,
    was_killed: bool,
}

/// Judges the small inputs side by side. Then it takes one at a time the large ones, and those
/// that may have been killed for what their neighbours used.
pub fn judge_all(
    inputs: &[Input],
    options: &Options,
    store: &Store,
    take: impl Fn(Outcome) + Sync,
) -> io::Result<()> {
    let is_large = |input: &&Input| matches!(input, Input::Trace(it) if it.size >= LARGE_TRACE);
    let (alone, small): (Vec<_>, Vec<_>) = inputs.iter().partition(is_large);
    let (alone, next) = (Mutex::new(alone), AtomicUsize::new(0));
    let threads = rayon::current_num_threads();
    let loops = rayon::broadcast(|_| {
        let mut worker = Worker::new((threads / small.len().max(1)).max(1), options.write_page);
        while let Some(&input) = small.get(next.fetch_add(1, Relaxed)) {
            match judge(input, options, store, &mut worker)? {
                Outcome { was_killed: true, .. } => alone.lock().push(input),
                outcome => take(outcome),
            }
        }
        io::Result::Ok(())
    });
    loops.into_iter().collect::<io::Result<()>>()?;
    let mut worker = Worker::new(threads, options.write_page);
    let mut alone = alone.into_inner().into_iter();
    alone.try_for_each(|input| judge(input, options, store, &mut worker).map(&take))
}

fn judge(
    input: &Input,
    options: &Options,
    store: &Store,
    worker: &mut Worker,
) -> io::Result<Outcome> {
    let largest = options.max_size.unwrap_or(match input {
        Input::Trace(_) => LARGEST_TRACE,
        Input::Logs(_) => LARGEST_LOGS,
    });
    let name = key((largest, Vec::from_iter(input.sources().iter().map(|source| source.stamp))));
    if let Some(known) = recall(store, name) {
        return Ok(known);
    }
    let (mut jobs, mut skipped) = (Vec::new(), Vec::new());
    let (mut may_change, mut was_killed, mut next_run) = (false, false, Some(1));
    while let Some(first_run) = next_run.take() {
        let mut current = None;
        let task = Task::Read { input: input.clone(), largest, first_run };
        let answer = worker.ask(task, &mut |news| match news {
            News::Begins { run, of } => current = Some((run, of)),
            News::Job(job) => jobs.push(*job),
            News::Skipped(file) => skipped.push(file),
            News::MayChange => may_change = true,
            News::Done => {}
        });
        if let Err(death) = answer {
            let which = current.map_or(String::new(), |(run, _)| format!("run {run}: "));
            let reason = which + death.reason();
            skipped.extend(input.sources().iter().map(|it| Skipped::new(it.path(), &reason)));
            (may_change, was_killed) = (true, was_killed || death == Death::Killed);
            next_run = current.filter(|(run, of)| run < of).map(|(run, _)| run + 1);
        }
    }
    let places = jobs.iter().map(|job| store.put(job)).collect::<io::Result<Vec<_>>>()?;
    if !may_change {
        store.remember(name, &(&places, &skipped))?;
    }
    let jobs = jobs.into_iter().zip(places).collect();
    Ok(Outcome { jobs, skipped, was_cached: false, was_killed })
}

fn recall(store: &Store, name: u64) -> Option<Outcome> {
    let (places, skipped): (Vec<Place>, _) = store.recall(name)?;
    let jobs = places.into_iter().map(|place| Some((store.get(place).ok()?, place)));
    let jobs = jobs.collect::<Option<_>>()?;
    Some(Outcome { jobs, skipped, was_cached: true, was_killed: false })
}
