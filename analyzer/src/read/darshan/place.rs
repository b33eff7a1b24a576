//! Gives each of a job's logs its place among the run's ranks and on its clock.

use std::ops::Range;
use std::path::Path;

use super::Problem;
use super::log::Log;
use crate::model::{MAX_NANOS, MAX_RANKS, Nanos, Run};
use crate::text::{self, plural};

/// A rank's clock starts a little before or after the job's. An instant much later is false.
const GRACE: Nanos = 60_000_000_000;

#[derive(Clone)]
pub struct Place {
    pub ranks: Range<u32>,
    pub time: Range<Nanos>,
}

impl Place {
    /// An instant of the log, on the run's clock.
    pub fn instant(&self, at: Nanos) -> Nanos {
        self.time.start.saturating_add(at).min(self.time.end)
    }

    pub fn span(&self, span: &Range<Nanos>) -> Range<Nanos> {
        self.instant(span.start)..self.instant(span.end.max(span.start))
    }
}

fn duration(log: &Log) -> Nanos {
    let limit = log.job.duration.map_or(MAX_NANOS / 4, |duration| 2 * duration + GRACE);
    let tallies = log.counted.iter().map(|counted| &counted.tally);
    let counted =
        tallies.flat_map(|tally| [tally.open.end, tally.read.span.end, tally.write.span.end]);
    let traced = log.traced.iter().flat_map(|(_, traced)| traced.segments.iter().flatten());
    let ends = counted.chain(traced.map(|segment| segment.end)).chain(log.job.duration);
    ends.filter(|&end| end <= limit).max().unwrap_or(0)
}

/// Orders the logs, the widest first, and sets the run's start, length and size.
pub fn arrange(logs: &mut [(&Path, Log)], run: &mut Run) -> Result<Vec<Place>, Problem> {
    logs.sort_by_key(|(path, log)| (std::cmp::Reverse(log.job.ranks), log.job.started, *path));
    run.started = logs.iter().map(|(_, log)| log.job.started).min().unwrap_or(0);
    let mut places: Vec<Place> = Vec::new();
    for (at, (_, log)) in logs.iter().enumerate() {
        // The ranks of a job that never shut Darshan down leave a log each.
        let part = |log: &Log| {
            let job = &log.job;
            (job.duration.is_none() && job.ranks > 1).then_some((job.id, job.ranks))
        };
        let ranks = match at.checked_sub(1) {
            Some(last) if part(log).is_some() && part(log) == part(&logs[last].1) => {
                places[last].ranks.clone()
            }
            _ => run.world_size..run.world_size + log.job.ranks,
        };
        let start = log.job.started - run.started;
        let time = start..start + duration(log);
        if ranks.end > MAX_RANKS {
            return Err(Problem::Ranks(ranks.end.into()));
        }
        if time.end > MAX_NANOS {
            return Err(Problem::Apart);
        }
        (run.world_size, run.duration) = (ranks.end, run.duration.max(time.end));
        places.push(Place { ranks, time });
    }
    explain(logs, &places, run);
    Ok(places)
}

fn explain(logs: &[(&Path, Log)], places: &[Place], run: &mut Run) {
    const NAMED: usize = 3;
    if places.iter().any(|place| place.ranks.start > 0) {
        let starts = logs.iter().zip(places).take(NAMED).map(|((path, _), place)| {
            format!("{} at rank {}", text::base_name(&path.to_string_lossy()), place.ranks.start)
        });
        run.warn(format!(
            "The ranks of {} are numbered on, by most ranks and then by start: {}{}.",
            plural(logs.len() as u64, "log"),
            Vec::from_iter(starts).join(", "),
            if logs.len() > NAMED { ", and so on" } else { "" },
        ));
    }
    let ids = std::collections::BTreeSet::from_iter(logs.iter().map(|(_, log)| log.job.id));
    if ids.len() > 1 {
        run.warn(format!(
            "The logs have {} different job ids, and are read as one job.",
            ids.len()
        ));
    } else {
        run.job_id = ids.first().map(|id| id.to_string().into());
    }
}
