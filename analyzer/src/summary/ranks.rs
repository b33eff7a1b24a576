//! The tables of ranks, hosts, helper programs and threads.

use std::collections::BTreeMap;

use super::tallies;
use crate::case::Case;
use crate::lists::Lists;
use crate::model::{self, seconds};
use crate::report::{HelperSummary, HostSummary, Layer, RankSummary, Report, ThreadSummary, Work};
use crate::tables::totals::Effort;

/// Darshan rounds the bytes of each step, which may cost this share.
const HEATMAP_ERROR: f64 = 0.01;

pub fn ranks(case: &Case) -> Vec<RankSummary> {
    let (run, analysis) = (case.run, case.analysis);
    let has_hosts = names_hosts(case);
    let mut lanes: BTreeMap<u32, (RankSummary, Effort)> = BTreeMap::new();
    for id in run.process_ids() {
        let (Some(rank), process) = (analysis.lanes.label(id), run.process(id)) else { continue };
        let new =
            || (RankSummary { rank, ended: true, ..RankSummary::default() }, Effort::default());
        let (summary, effort) = lanes.entry(rank).or_insert_with(new);
        let totals = &analysis.processes[id.index()];
        effort.merge(&totals.effort);
        summary.communication_seconds += seconds(totals.effort.nanos[Layer::Mpi as usize]);
        summary.child_seconds += seconds(totals.in_children);
        summary.host = has_hosts.then(|| process.host.index());
        summary.program = (!analysis.lanes.are_ranks).then(|| case.program(id));
        summary.waited_seconds += seconds(case.timeline.collectives.waited[id.index()]);
        summary.ended &= process.ending.is_normal();
        summary.known_until = summary.known_until.max(seconds(process.known_until));
        if run.knows.between_calls {
            *summary.io.get_or_insert(0.0) += case.timeline.io_of(id) / 1e9;
        }
    }
    let twice = tallies::counted_twice(case);
    let summary = |(summary, effort): (RankSummary, Effort)| RankSummary {
        work: once(effort, twice.get(&Some(summary.rank))),
        ..summary
    };
    lanes.into_values().map(summary).collect()
}

/// Darshan's heatmap has each rank's bytes where its counters have only the sum. If it holds them
/// all, the table takes them from there, and agrees with the picture.
pub fn add_bytes_from_heatmap(case: &Case, report: &mut Report) {
    if case.run.filter().is_active() || !report.hosts.is_empty() {
        return;
    }
    let ways: [fn(&mut Work) -> &mut u64; 2] =
        [|it| &mut it.bytes_read, |it| &mut it.bytes_written];
    for (way, bytes) in ways.into_iter().enumerate() {
        let mut drawn = BTreeMap::<Option<u32>, u64>::new();
        for it in case.run.counters.activity.iter().filter(|it| it.layer != model::Layer::MpiIo) {
            *drawn.entry(case.analysis.lanes.label(it.process)).or_default() +=
                it.bytes.iter().map(|both| both[way]).sum::<u64>();
        }
        let shared = *bytes(&mut report.job.shared);
        let own: u64 = report.ranks.iter_mut().map(|it| *bytes(&mut it.work)).sum();
        let missing = drawn.values().sum::<u64>().abs_diff(own + shared);
        if shared > 0 && missing as f64 <= HEATMAP_ERROR * shared as f64 {
            for rank in &mut report.ranks {
                let known = bytes(&mut rank.work);
                *known = drawn.get(&Some(rank.rank)).map_or(*known, |&it| it.max(*known));
            }
            *bytes(&mut report.job.shared) = 0;
        }
    }
}

/// The work that the input has only as sums over all ranks.
pub fn shared(case: &Case) -> Work {
    let mut effort = Effort::default();
    let all = case.run.processes.iter().zip(&case.analysis.processes);
    all.filter(|(process, _)| process.shared).for_each(|(_, totals)| effort.merge(&totals.effort));
    once(effort, tallies::counted_twice(case).get(&None))
}

fn once(effort: Effort, counted_twice: Option<&f64>) -> Work {
    let work = effort.work();
    Work { io_seconds: (work.io_seconds - counted_twice.unwrap_or(&0.0)).max(0.0), ..work }
}

/// In a Darshan log only DXT names hosts, and only for the ranks that read or wrote.
fn names_hosts(case: &Case) -> bool {
    case.run.knows.hosts || case.hosts.iter().all(|host| !host.name.is_empty())
}

pub fn hosts(case: &Case) -> Vec<HostSummary> {
    if !names_hosts(case) {
        return Vec::new();
    }
    let mut efforts = vec![Effort::default(); case.hosts.len()];
    for (process, totals) in case.run.processes.iter().zip(&case.analysis.processes) {
        if !process.shared {
            efforts[process.host.index()].merge(&totals.effort);
        }
    }
    let summary = |(host, effort): (&HostSummary, Effort)| HostSummary {
        work: effort.work(),
        ..host.clone()
    };
    case.hosts.iter().zip(efforts).map(summary).collect()
}

pub fn helpers(case: &Case) -> Vec<HelperSummary> {
    let mut programs: BTreeMap<String, (u64, Effort)> = BTreeMap::new();
    for id in case.run.process_ids() {
        let is_helper = case.analysis.lanes.lane(id).is_none() && !case.run.process(id).shared;
        if is_helper && case.run.keeps_process(id) {
            let (processes, effort) = programs.entry(case.program(id)).or_default();
            *processes += 1;
            effort.merge(&case.analysis.processes[id.index()].effort);
        }
    }
    let summary = |(program, (processes, effort)): (String, (u64, Effort))| HelperSummary {
        program,
        processes,
        work: effort.work(),
    };
    programs.into_iter().map(summary).most_first(|helper| helper.work.io_seconds)
}

pub fn threads(case: &Case) -> Vec<ThreadSummary> {
    let threads = &case.analysis.threads;
    let summary = |(&ordinal, (ranks, effort)): (&u32, &(u32, Effort))| ThreadSummary {
        ordinal,
        ranks: *ranks,
        work: effort.work(),
    };
    threads.iter().filter(|_| threads.len() > 1).map(summary).collect()
}
