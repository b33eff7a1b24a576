//! The tables of what each rank, host, helper program and thread did.

use super::value::Format::{self, Bytes, Count, Id, Seconds, Text};
use super::value::{Table, Value, row};
use crate::lists::Lists;
use crate::render::known::{self, KnownWork};
use crate::report::Report;

/// A table whose rows have columns of their own, then those of a [`KnownWork`].
fn work_table(
    title: &'static str,
    own: &[(&'static str, Format)],
    rows: impl Iterator<Item = (Vec<Value>, KnownWork)>,
    limit: usize,
) -> Table {
    let time = [("In file calls", Seconds), ("Written", Bytes), ("Read", Bytes), ("Calls", Count)];
    let columns = [own, &time, &[("MPI-IO", Seconds), ("POSIX", Seconds)]].concat();
    let rows = rows.map(|(own, work)| {
        let moved = [work.bytes_written, work.bytes_read, work.calls].map(Value::known);
        let layers = [work.mpiio_seconds, work.posix_seconds].map(unless_zero);
        [&own[..], &[Value::known(work.io_seconds)], &moved, &layers].concat()
    });
    Table::new(title, &columns, rows, limit)
}

fn unless_zero(seconds: Option<f64>) -> Value {
    if seconds == Some(0.0) { Value::Empty } else { Value::known(seconds) }
}

/// Most I/O time first.
pub fn ranks(report: &Report, limit: usize) -> Table {
    let (title, id) = if report.job.ranks > 0 { ("Ranks", "Rank") } else { ("Processes", "No.") };
    let own = [
        (id, Id),
        ("Program", Text),
        ("Host", Text),
        ("State", Text),
        ("Waited", Seconds),
        ("No core", Seconds),
        ("For children", Seconds),
        ("I/O", Seconds),
    ];
    let ranks = report.ranks.iter().most_first(|it| it.work.io_seconds.max(it.io.unwrap_or(0.0)));
    let rows = ranks.into_iter().map(|rank| {
        let host = rank.host.and_then(|host| report.hosts.get(host)).map(|host| &*host.name);
        let state = (!rank.ended).then_some("not ended");
        let waited = unless_zero(known::waited(report, rank));
        let (delayed, children) = (rank.core.delayed, unless_zero(Some(rank.child_seconds)));
        let own =
            row![rank.rank, rank.program.clone(), host, state, waited, delayed, children, rank.io];
        (own, KnownWork::of(report, rank.work, 1))
    });
    work_table(title, &own, rows, limit).because(why(report))
}

pub fn hosts(report: &Report, limit: usize) -> Table {
    let hosts = report.hosts.iter().most_first(|it| it.work.io_seconds);
    let rows = hosts.into_iter().map(|host| {
        (row![&*host.name, host.ranks, host.cores], KnownWork::of(report, host.work, host.ranks))
    });
    let own = [("Host", Text), ("Ranks", Count), ("Cores", Count)];
    work_table("Hosts", &own, rows, limit).because(why(report))
}

fn why(report: &Report) -> &'static str {
    match &report.job {
        job if job.shared.calls > 0 => "Darshan kept only the sums over all ranks",
        job if job.from_log => "the log has only sums of these calls",
        _ => "most collectives cannot be split",
    }
}

pub fn helpers(report: &Report, limit: usize) -> Table {
    let rows = report.helpers.iter();
    let rows = rows.map(|it| (row![&*it.program, it.processes], KnownWork::of(report, it.work, 0)));
    work_table("Helper processes", &[("Program", Text), ("Processes", Count)], rows, limit)
}

pub fn threads(report: &Report, limit: usize) -> Table {
    let rows = report.threads.iter();
    let rows = rows.map(|it| (row![it.ordinal, it.ranks], KnownWork::of(report, it.work, 0)));
    work_table("Threads", &[("Thread", Id), ("Ranks", Count)], rows, limit)
}
