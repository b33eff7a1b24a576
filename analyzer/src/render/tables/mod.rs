//! The report's tables. Each takes the most rows that it may have.

mod operations;
mod value;
mod work;

use std::collections::HashMap;

use super::facts::{TRIFLE, is_helpers, shape, storage, transfer};
use super::groups::{self, FileGroup};
use super::known;
use crate::lists::Lists;
use crate::report::{Dataset, Layer, Pairs, Report, Spread, Totals};
use Format::{Bytes, Count, Id, Path, Seconds, Share, Text, Tree};
pub use operations::{
    functions, notable, notable_operations, notable_steps, operations, page_faults, steps,
};
pub use value::{Format, Table, Value};
pub(crate) use value::{cells, row};
pub use work::{helpers, hosts, ranks, threads};

const EVERY_FILE: &str = "Every file";

/// The account in its finer parts.
pub fn account(report: &Report) -> Table {
    let whole = report.account.seconds();
    let parts = report.account.parts.iter().filter(|part| part.seconds > 0.0);
    let rows = parts.map(|it| row![it.title, it.seconds, it.seconds / whole, it.group.title()]);
    let columns = [("Part", Text), ("Time", Seconds), ("Of run", Share), ("Counts as", Text)];
    Table::new("Account", &columns, rows, usize::MAX)
}

pub fn layers(report: &Report) -> Table {
    let slowest = if report.job.ranks > 0 { "Slowest rank" } else { "Slowest process" };
    let spread = [("Min", Seconds), ("Mean", Seconds), ("Max", Seconds), (slowest, Id)];
    let moved = [("Calls", Count), ("Written", Bytes), ("Read", Bytes), ("Failed", Count)];
    let line = |name: String, time: Spread, rest| {
        let slowest = time.max_rank.filter(|_| time.max > 0.0);
        [row![name, time.min, time.mean, time.max, slowest], rest].concat()
    };
    let mut rows = Vec::new();
    for layer in report.layers.iter().filter(|layer| layer.idle_because.is_none()) {
        let totals = layer.totals;
        let moved = row![totals.calls, totals.bytes_written, totals.bytes_read, totals.failed];
        let mut own = line(layer.layer.title().into(), layer.seconds, moved);
        if !known::is_measured(report, layer) {
            [1, 2, 3, 6, 7].into_iter().for_each(|column| own[column] = Value::Unknown);
        }
        rows.push(own);
        for nesting in report.nestings.iter().filter(|nesting| nesting.upper == layer.layer) {
            let name = format!("  {} beneath", nesting.lower.title());
            rows.push(line(name, nesting.lower_seconds, vec![Value::Empty; 4]));
        }
    }
    let columns = [&[("Layer", Tree)][..], &spread, &moved].concat();
    Table::new("Layers", &columns, rows, usize::MAX)
        .because("the log only counts that layer's opens")
}

pub fn calls(report: &Report, limit: usize) -> Table {
    let names = [("Call", Text), ("Time", Seconds), ("Calls", Count), ("Each", Seconds)];
    let columns = [&names[..], &[("Bytes", Bytes), ("Failed", Count), ("Layer", Text)]].concat();
    let rows = report.calls.iter().map(|call| {
        let (time, count) = (known::seconds(report, call), known::count(call));
        let each = time.filter(|_| call.count > 0).map(|time| time / call.count as f64);
        let (time, count) = (Value::known(time), Value::known(count));
        let bytes = Some(call.bytes).filter(|&bytes| bytes > 0);
        row![&*call.name, time, count, each, bytes, call.failed, call.layer.title()]
    });
    Table::new("Calls", &columns, rows, limit).because(match report.job.from_log {
        true => "Darshan counts opens, seeks and their like apart, and times them together",
        false => "that time belongs to calls that are counted in other rows",
    })
}

pub fn percentiles(report: &Report) -> Table {
    let columns = [
        ("Requests", Text),
        ("Size p50", Bytes),
        ("p90", Bytes),
        ("p99", Bytes),
        ("max", Bytes),
        ("Latency p50", Seconds),
        ("p90", Seconds),
        ("p99", Seconds),
        ("max", Seconds),
    ];
    let known = report.sizes.iter().filter(|sizes| sizes.size.or(sizes.latency).is_some());
    let rows = known.map(|sizes| {
        let [size, latency] = [sizes.size, sizes.latency]
            .map(|all| all.map_or([None; 4], |all| [all.p50, all.p90, all.p99, all.max].map(Some)));
        let size = size.map(|bytes| Value::from(bytes.map(|bytes| bytes as u64)));
        let name = super::grid::sizes_title(sizes);
        [&[name.into()][..], &size, &latency.map(Value::from)].concat()
    });
    Table::new("Percentiles", &columns, rows, usize::MAX)
}

/// The ranks' files, with like names folded.
pub fn file_groups(report: &Report, limit: usize) -> Table {
    let groups = groups::group(report.files.iter().filter(|file| !is_helpers(report, file)));
    Table { finer: Some(EVERY_FILE), ..file_table("Files", report, groups.into_iter(), limit) }
}

/// The same with the headline's file first, and without paths that were only looked up and took
/// next to none of the time.
pub(super) fn notable_files(report: &Report, limit: usize) -> Table {
    let groups = groups::group(report.files.iter().filter(|file| !is_helpers(report, file)));
    let least = groups.first().map_or(0.0, |top| TRIFLE * top.seconds);
    let path = crate::verdict::named_file(report);
    let (named, others): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| group.files.iter().any(|file| file.goes_by(path)));
    let notable = others.into_iter().filter(|group| {
        let totals = group.totals();
        group.seconds >= least || totals.reads > 0 || totals.writes > 0
    });
    file_table("Files", report, named.into_iter().chain(notable), limit)
}

pub fn helper_files(report: &Report, limit: usize) -> Table {
    let groups = groups::group(report.files.iter().filter(|file| is_helpers(report, file)));
    file_table("Helpers' files", report, groups.into_iter(), limit)
}

pub fn every_file(report: &Report, limit: usize) -> Table {
    file_table(EVERY_FILE, report, report.files.iter().map(FileGroup::single), limit)
}

fn file_table<'a>(
    title: &'static str,
    report: &Report,
    groups: impl Iterator<Item = FileGroup<'a>>,
    limit: usize,
) -> Table {
    let members = if report.job.ranks > 0 { "Ranks" } else { "Processes" };
    let faults = report.page_faults.iter().filter_map(|it| Some((it.path.as_ref()?, it.seconds)));
    let faults = HashMap::<_, _>::from_iter(faults);
    let rows = groups.map(|group| {
        let faults = group.files.iter().filter_map(|file| faults.get(&file.path).copied());
        let is_mapped = group.files.iter().any(|file| file.mapped);
        let is_stored_into = group.files.iter().any(|file| file.mapped_to_write);
        let (totals, first) = (group.totals(), group.files[0]);
        let several = (group.files.len() > 1).then_some(group.files.len() as u64);
        let used = |layer: &Layer| group.files.iter().any(|file| file.layer(*layer).is_some());
        let layers: Vec<_> = Layer::ALL.into_iter().filter(used).map(Layer::title).collect();
        cells! {
            "File", Path: group.name;
            "Files", Count: several;
            "Time", Seconds: group.seconds;
            "Page faults", Seconds: faults.reduce(|sum, more| sum + more);
            "Written", Bytes: Value::known((!is_stored_into).then_some(totals.bytes_written));
            "Read", Bytes: Value::known(Some(totals.bytes_read).filter(|&it| it > 0 || !is_mapped));
            "Writes", Count: totals.writes;
            "Reads", Count: totals.reads;
            members, Count: several.is_none().then_some(first.ranks);
            "Opens", Count: totals.opens;
            "Stats", Count: totals.stats;
            "Failed", Count: totals.failed;
            "Flags", Text: super::facts::flags(&group.files);
            "Layers", Text: layers.join(", ");
            "System", Text: first.file_system.clone();
        }
    });
    Table::of(title, rows, limit).because("a mapped file is read and written with no call")
}

pub fn datasets<'a>(report: &'a Report, limit: usize) -> Table {
    // Datasets of one name in a series of files are one row, with the layout of the costliest.
    let series = report
        .datasets
        .iter()
        .grouped(|it| (&it.name, it.file.replace(|it: char| it.is_ascii_digit(), "")));
    let sum = |all: Vec<&'a Dataset>| (all.iter().map(|it| &it.totals).sum::<Totals>(), all);
    let series = series.into_values().map(sum).most_first(|(totals, _)| totals.seconds());
    let rows = series.iter().map(|(totals, all)| {
        let dataset = all[0];
        let files = match all.iter().filter(|it| it.file != dataset.file).count() {
            0 => dataset.file.clone(),
            others => format!("{} and {others} more", dataset.file),
        };
        // A Darshan log cannot tell it.
        let own = Some(all.iter().map(|it| it.own_seconds).sum::<f64>()).filter(|&it| it > 0.0);
        cells! {
            "Dataset", Path: &*dataset.name;
            "Time", Seconds: totals.seconds();
            "In library", Seconds: own;
            "Written", Bytes: totals.bytes_written;
            "Read", Bytes: totals.bytes_read;
            "Calls", Count: totals.calls;
            "Shape", Text: shape(&dataset.shape);
            "Element", Bytes: dataset.element_size;
            "Storage", Text: storage(dataset);
            "Transfer", Text: transfer(dataset);
            "File", Path: files;
            "Source", Path: dataset.source.as_ref().map(ToString::to_string);
        }
    });
    Table::of("Datasets", rows, limit)
}

pub fn regions(report: &Report, limit: usize) -> Table {
    region_tree("Regions", report, false, limit)
}

pub fn thread_regions(report: &Report, limit: usize) -> Table {
    region_tree("Regions by thread", report, true, limit)
}

fn region_tree(title: &'static str, report: &Report, by_thread: bool, limit: usize) -> Table {
    let all = [("Min", Seconds), ("Mean", Seconds), ("Max", Seconds), ("Of run", Share)];
    let io = [("File calls: min", Seconds), ("mean", Seconds), ("max", Seconds), ("of run", Share)];
    let columns = [&[("Region", Tree), ("Thread", Id)][..], &all, &io, &[("Entered", Count)]];
    let spread = |time: Spread| row![time.min, time.mean, time.max, time.mean / report.job.seconds];
    let rows = report.regions.iter().filter(|it| it.thread.is_some() == by_thread).map(|region| {
        let name = "  ".repeat(region.depth.min(16) as usize) + &region.name;
        let (all, io) = (spread(region.seconds), spread(region.io_seconds));
        [row![name, region.thread], all, io, row![region.count]].concat()
    });
    Table::new(title, &columns.concat(), rows, limit)
}

pub fn settings(report: &Report, limit: usize) -> Table {
    let rows = report.job.settings.iter().map(|(name, value)| row![&**name, &**value]);
    Table::new("Settings", &[("Variable", Text), ("Value", Text)], rows, limit)
}

pub fn hints(report: &Report, limit: usize) -> Table {
    let value = |pairs: &Pairs, name: &str| {
        pairs.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    };
    let detailed = report.files.iter().filter_map(|file| Some((file, file.detail.as_ref()?)));
    let rows = detailed.flat_map(|(file, detail)| {
        let (asked, used) = (&detail.hints_requested, &detail.hints_in_effect);
        let unasked = used.iter().filter(move |(name, _)| value(asked, name).is_none());
        asked.iter().chain(unasked).map(move |(name, _)| {
            let in_effect = value(used, name).unwrap_or_else(|| "(not reported)".into());
            row![&**name, value(asked, name), in_effect, &*file.path]
        })
    });
    let columns = [("Hint", Text), ("Asked for", Text), ("In effect", Text), ("File", Path)];
    Table::new("Hints", &columns, rows, limit)
}
