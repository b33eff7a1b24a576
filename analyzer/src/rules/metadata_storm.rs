//! The rule `metadata-storm`.

use std::collections::BTreeMap;

use super::support::blame::Storm;
use super::support::imports::Imports;
use super::support::provisos::{IF_MOVED, KEPT_OPEN, LOCAL, UNCHANGED};
use super::support::{share, words};
use super::weigh::{Depth, Pool};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Doing, Kind};
use crate::analysis::usage::Amount;
use crate::model::{Call, FileId, Layer, Op, ProcessId};
use crate::text;

rule! {
    /// Files are opened, closed or looked up very many times.
    ///
    /// On a parallel file system each such call goes to a metadata server that all jobs share.
    /// Python's imports make many, since each looks in every folder of `sys.path`.
    ///
    /// **Fires when** a process makes 50 to 100 or more opens, closes, stats, listings, renames and
    /// removals, failed ones included, with under about 1 MiB moved for each.
    ///
    /// **The cure** removes those calls, and the work of MPI-IO, HDF5 or PnetCDF on each open and
    /// close around them. A file that is opened for each record has its writes joined too. With
    /// Python's search of `sys.path` goes the interpreter's work on each folder, which is measured
    /// from the pauses between the look-ups.
    ///
    /// **To fix it**, keep files open between uses, put many small files into one, and let one rank
    /// look for a file and tell the others. Still close a file before another process uses it.
    "metadata-storm"
}

fn is_lookup(doing: &Doing) -> bool {
    doing.kind == Kind::Metadata && doing.call.op() != Op::Seek
}

fn cure(case: &Case) -> Cure {
    let (mut cure, mut reopened) = (Cure::default(), BTreeMap::new());
    for (at, it) in case.activities().filter(|(_, it)| is_lookup(&it.doing)) {
        let fixed = f64::from(case.prices()[at][Pool::Fixed as usize]);
        cure.cut(at, Pool::Fixed, f64::from(u8::from(fixed > 0.0)));
        if it.doing.call.op() == Op::Open && it.doing.outer != it.doing.call && it.doing.pace == 0 {
            reopened.insert(case.family_of(it), fixed);
        }
    }
    // What a library does in each open and close goes with them, its small requests too.
    let is_reopening = |doing: &Doing| {
        matches!(doing.outer.op(), Op::Open | Op::Close)
            && doing.outer.layer() != Layer::Posix
            && !is_lookup(doing)
            || doing.outer.layer() == Layer::Hdf5
                && !super::support::hdf5::moves_values(doing.outer)
                && doing.is_read()
    };
    for (at, it) in
        case.activities().filter(|(_, it)| is_reopening(&it.doing) && !case.is_summed(it))
    {
        match (reopened.get(&case.family_of(it)), it.doing.kind) {
            (Some(&fixed), Kind::Request) => cure.cut_excess(at, fixed),
            (Some(&fixed), _) => cure.shorten(at, fixed),
            (None, _) => {}
        }
    }
    // Opening a file anew is why a library has that work at all.
    let mut reopeners = BTreeMap::new();
    let mut appended = BTreeMap::new();
    for (at, it) in case.of_kind(Kind::Metadata) {
        let fixed = f64::from(case.prices()[at][Pool::Fixed as usize]);
        if fixed > 0.0 && it.doing.call.op() == Op::Open && case.is_reopened(it) {
            reopeners.insert(it.process, fixed);
            if is_opened_for_each_write(case, it) {
                appended.insert(it.doing.file, fixed);
                cure.depth = Depth::Cause;
            } else if it.doing.is_under_library() {
                cure.depth = Depth::Cause;
            }
        }
    }
    // No buffer outlives a close, so such writes are joined only by keeping the file open.
    for (at, it) in case.of_kind(Kind::Request).filter(|(_, it)| !case.is_synchronous(it)) {
        if let Some(&fixed) = appended.get(&it.doing.file).filter(|_| it.doing.is_write()) {
            cure.cut(at, Pool::Fixed, fixed);
        }
    }
    // h5py and Fortran's runtime open and close through calls that only samples show.
    for (at, it) in case.of_kind(Kind::Library) {
        if let Some((stack, &fixed)) = it.doing.stack.zip(reopeners.get(&it.process)) {
            let entry =
                case.sources.cached_code(stack as usize).entry.as_deref().unwrap_or_default();
            if ["open", "close", "dec_ref"].iter().any(|part| entry.contains(part)) {
                cure.shorten(at, fixed);
            }
        }
    }
    Imports::of(case).inspect(|imports| shorten_search(case, imports, &mut cure));
    cure
}

/// Whether the program opens a file, adds one record to it, and closes it.
fn is_opened_for_each_write(case: &Case, it: &Activity) -> bool {
    it.doing.file.filter(|_| !it.doing.is_under_library()).is_some_and(|file| {
        let totals = case.analysis.files[file.index()].layer(crate::report::Layer::Posix);
        (totals.opens / 2..=totals.opens).contains(&totals.writes)
            && !case.run.file(file).opened.truncate
    })
}

/// Whether it is named as SQLite names the journal of another file of the run.
fn is_journal(case: &Case, file: FileId) -> bool {
    let database = case.run.file(file).path.as_bytes().strip_suffix(b"-journal");
    database.is_some_and(|path| case.run.files.iter().any(|it| it.path.as_bytes() == path))
}

/// Takes the interpreter's work on each folder out of the processes' computing.
fn shorten_search(case: &Case, imports: &Imports, cure: &mut Cure) {
    let mut saved = BTreeMap::new();
    for (at, it) in case.activities().filter(|(_, it)| imports.searches(case, it)) {
        *saved.entry(it.process).or_insert(0.0) +=
            f64::from(case.prices()[at][Pool::Fixed as usize]) * it.amount.calls as f64;
    }
    let busiest = saved.iter().filter(|it| *it.1 > 0.0).max_by(|a, b| a.1.total_cmp(b.1));
    let each = busiest.map_or(0.0, |(&process, _)| imports.work_on_each(case, process));
    for (at, it) in case.of_kind(Kind::Computing) {
        cure.shorten(at, share(each * saved.get(&it.process).unwrap_or(&0.0), it.nanos));
    }
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let Storm { culprits, calls: lookups } = Storm::of(case, &saving.only(is_lookup));
    let (worst, own) = (lookups.worst()?, lookups.of_worst_process());
    // "And other files" takes in the calls on which nothing is saved.
    let has_others = lookups.activities().any(|it| it.files > 1);
    let made = |by: &Saving, processes: &[ProcessId]| -> Amount {
        let theirs = case
            .activities()
            .map(|it| it.1)
            .filter(|it| is_lookup(&it.doing) && processes.binary_search(&it.process).is_ok());
        if has_others { theirs.map(|it| it.amount).sum() } else { by.amount() }
    };
    let (total, amount) = (made(&lookups, &culprits).calls, made(&own, &own.culprits()));
    // A path may have several kinds of call, so the kind with most paths tells how many there are.
    let mut paths = BTreeMap::new();
    own.activities().for_each(|it| *paths.entry(it.doing.call).or_insert(0) += u64::from(it.files));
    let paths = paths.into_values().max().unwrap_or(0).max(1);
    let mut evidence = vec![format!(
        "{} spent {} in {} of them: {} each.",
        own.subject(case),
        words::time(amount.nanos),
        text::count(amount.calls),
        words::time(amount.nanos / amount.calls.max(1)),
    )];
    let mut calls = Vec::from_iter(lookups.by(|it| it.doing.call));
    calls.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shares = calls
        .iter()
        .take(3)
        .map(|it| format!("{} {}", it.0.name(), text::percent(it.1 / lookups.nanos())));
    evidence.extend(
        (calls.len() > 1)
            .then(|| format!("Of the time lost: {}.", Vec::from_iter(shares).join(", "))),
    );

    let imports = Imports::of(case);
    let importing = lookups
        .by(|it| imports.as_ref().is_some_and(|imports| imports.has(case, it)))
        .get(&true)
        .map_or(0.0, |&it| share(it, lookups.nanos()));
    let searching = saving.only(|it| it.kind == Kind::Computing).of_worst_process().nanos();
    evidence.extend((searching > own.nanos() / 10.0).then(|| {
        format!(
            "Python's own work between the look-ups took another {}.",
            words::time(searching as u64)
        )
    }));
    let is_reopened = case.is_reopened(worst);
    let (who, total) = (case.subject(&culprits), text::count(total));
    let mostly = calls.first().filter(|it| calls.len() > 1 && it.1 > lookups.nanos() / 2.0);
    let mostly = mostly
        .filter(|_| !case.is_summed(worst))
        .map(|it| format!(", with most of the time in {}", it.0.name()));
    let mut summary = format!(
        "{who} made {total} opens, closes and other metadata calls on {}{}.",
        lookups.files(case),
        mostly.unwrap_or_default()
    );
    let advice = match worst.doing.outer {
        _ if importing > 0.5 => {
            summary = format!("{who} made {total} metadata calls for Python's imports, on about {}.", text::plural(paths, "path"));
            "Shorten PYTHONPATH and sys.path, and put the folders with most imports first, unless two of them hold modules of the same name. On many ranks, start from a container image or a copy of the environment on each host's own disk.".to_owned()
        }
        call if call != worst.doing.call && call.layer() != Layer::Stdio && is_reopened && !case.is_summed(worst) => {
            let name = if case.is_python(worst) && call.layer() == Layer::Hdf5 { "h5py.File".into() } else { case.program_call(worst) };
            evidence.push(format!("They are made inside {name}, whose own work counts too."));
            format!("The same file is opened again and again. Open it once, and keep it open. {KEPT_OPEN}")
        }
        _ if lookups.file().is_some_and(|file| is_journal(case, file)) => "SQLite makes its journal anew for each transaction. Put many rows into one. A crash loses the rows that are not yet committed.".into(),
        Call::Mkdir | Call::Rmdir | Call::Unlink | Call::Rename => format!("Make and remove fewer files and folders: put their data into a few large files, or keep short-lived ones on a host's own disk. {LOCAL} Keep a rename that replaces a file in one step. {IF_MOVED}"),
        call if call.op() == Op::Stat && is_reopened => format!("The same files are looked up again and again. Remember what a stat said. {UNCHANGED}"),
        _ if is_reopened && is_opened_for_each_write(case, worst) => format!("The file is opened anew for each record. Open it once and keep it open, so that a buffer can gather the records. {KEPT_OPEN}"),
        _ if is_reopened => format!("The same files come up again and again. Open each once and keep it open. {KEPT_OPEN}"),
        call if call.op() == Op::Stat || worst.doing.failed => format!("List the folder once in place of asking for each file, and let one rank do so for all. {UNCHANGED}"),
        _ => format!("Put the data of the many small files into a few large ones. {IF_MOVED}"),
    };
    Some(Story {
        summary,
        evidence,
        advice: advice.into(),
        culprits: Some(culprits),
        ..Story::default()
    })
}
