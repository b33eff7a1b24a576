//! Writes a run as a Darshan log, in the module versions that Darshan 3.5.0 reads.

mod container;
mod heatmap;
mod job;
mod rank;
mod record;

use std::collections::BTreeMap;
use std::io::{self, Write};

use container::Container;
use rank::RankWriter;
use record::Record;

use crate::lists::Lists;
use crate::model::{Origin, Process, ProcessId, Run};
use crate::read::darshan::format::Module;

/// The rank of a record that sums all ranks.
const ALL_RANKS: i64 = -1;

/// Holds one rank's records at a time; the rest waits in temporary files.
pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let mut log = Container::new(run);
    // A log's own counters say more than the rows made of them, but cannot be cut up.
    let filter = run.filter();
    let cut = filter.ranks.is_some() || filter.from.is_some() || filter.to.is_some();
    let copy = run.origin == Origin::Darshan && !cut;
    let tallies = run.counters.tallies.iter().filter(|tally| copy && run.keeps_file(tally.file));
    let tallies = tallies.grouped(|tally| tally.process);
    let activity =
        run.counters.activity.iter().filter(|_| !filter.is_active()).grouped(|it| it.process);

    let (ranks, size) = ranks(run);
    for (rank, processes) in ranks {
        let mut writer = RankWriter::new(run, rank, &mut log);
        (writer.counts, writer.draws) = (!copy, activity.is_empty());
        for process in processes {
            writer.stream(process)?;
            for tally in tallies.get(&process).into_iter().flatten() {
                if let Some(record) = Record::copied(tally) {
                    writer.put(tally.file, &record)?;
                }
            }
            activity.get(&process).into_iter().flatten().for_each(|one| writer.heat.copy(one));
        }
        writer.finish()?;
    }
    super::check_whole(run)?;

    let lost = run.processes.iter().any(Process::lacks_calls) || !run.missing_ranks().is_empty();
    for module in [Module::POSIX, Module::MPIIO, Module::STDIO] {
        if lost || module.fields().is_some_and(|it| run.counters.incomplete.contains(&it.layer)) {
            log.flag_incomplete(module);
        }
    }
    log.finish(&job::record(run, size), out)
}

/// The processes under each of the log's ranks, and how many ranks it has.
///
/// Darshan knows only ranks. A helper goes under the rank that started it, or else under rank 0;
/// where nothing has a rank, each process becomes one.
fn ranks(run: &Run) -> (BTreeMap<i64, Vec<ProcessId>>, i64) {
    let known = |process: &Process| process.rank.or(process.launch_rank).map(|rank| rank.0);
    let any = run.processes.iter().any(|process| known(process).is_some());
    let in_world = |rank: &u32| run.world_size == 0 || *rank < run.world_size;
    let ranks = run.process_ids().grouped(|&id| match run.process(id) {
        Process { shared: true, .. } => ALL_RANKS,
        process if any => known(process).filter(in_world).unwrap_or(0).into(),
        _ => id.0.into(),
    });
    let size = ranks.keys().next_back().map_or(1, |last| last + 1).max(run.world_size.into());
    (ranks, size)
}
