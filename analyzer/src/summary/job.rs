//! What ran, where, and how it ended.

use itertools::Itertools;

use crate::case::Case;
use crate::model::{self, Ending, Origin, Run, seconds};
use crate::report::{Job, Pairs};

pub fn job(case: &Case) -> Job {
    let run = case.run;
    let real = || run.processes.iter().filter(|process| !process.shared);
    let cores = case.hosts.iter().map(|host| host.cores.filter(|_| host.ranks > 0).unwrap_or(0));
    let from_log = run.origin != Origin::Trace;
    let running = real().any(|process| process.ending == Ending::Running);
    let is_seen_to_end =
        |it: &model::Process| it.ending != Ending::Unknown || it.standing.was_seen_to_end;
    Job {
        source: run.path.display().to_string(),
        run: run.number,
        runs: run.runs.len().max(1),
        command: run.command.iter().map(ToString::to_string).collect(),
        started: (run.started > 0).then(|| seconds(run.started)),
        seconds: seconds(run.duration),
        ranks: run.world_size,
        processes: real().count() as u64,
        cores: Some(cores.fold(0, u32::saturating_add)).filter(|&cores| cores > 0),
        mpi_library: run.mpi_library.as_ref().map(|_| library_name(run)),
        calls: case.analysis.call_count,
        complete: run.is_complete(),
        running,
        may_be_longer: !from_log
            && !running
            && real()
                .max_by_key(|it| (it.known_until, is_seen_to_end(it)))
                .is_some_and(|it| !is_seen_to_end(it)),
        from_log,
        shared: super::ranks::shared(case),
        counters_only: from_log && real().all(|process| process.events == 0),
        unfinished: case.analysis.hang.groups.clone(),
        hang: case.analysis.hang.hang.clone(),
        missing_ranks: run.missing_ranks().into_iter().map(|rank| rank.0).collect(),
        // A log's clocks are not aligned, which a note says.
        clock_uncertainty: run
            .clock_uncertainty
            .filter(|_| run.hosts.len() > 1 && !from_log)
            .map(seconds),
        settings: pairs(&run.settings),
        applied: crate::drivers::applied(run, &case.analysis.writers),
        filters: run.filter().is_active().then(|| run.filter().to_string()).into_iter().collect(),
    }
}

pub fn pairs(pairs: &model::Pairs) -> Pairs {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The name and version.
fn library_name(run: &Run) -> String {
    let line = crate::drivers::first_line(run);
    line.split_whitespace().filter(|word| !matches!(*word, "Version:" | "Version" | ":")).join(" ")
}
