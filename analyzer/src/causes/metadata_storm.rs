//! The rule `metadata-storm`.

use super::prelude::*;
use crate::report;
use crate::source::Sign;
use crate::timeline::Family;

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
    /// close around them, and an operation's setting up of each file. The reads of small files are
    /// joined too, as are the writes to a file that is opened for each record. With a search of many
    /// paths goes the program's work from one to the next, up to 50 microseconds each.
    ///
    /// **To fix it**, keep files open between uses, put many small files into one, and let one rank
    /// look for a file and tell the others. Still close a file before another process uses it.
    "metadata-storm"
}

/// The endings of what Python's imports open.
const MODULES: [&str; 4] = [".py", ".pyc", ".so", "__pycache__"];
/// Parts of the names of library functions that open and close files.
const OPENING: [&str; 3] = ["open", "close", "dec_ref"];
/// So many kinds of call are listed.
const LISTED: usize = 3;

/// Why a process makes so many.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Why {
    Imports,
    /// It opens a file, adds one record to it, and closes it.
    ForEachRecord,
    /// A library opens the same file again and again, and does all its work on that anew.
    Reopening,
    Other,
}

fn is_lookup(doing: &Doing) -> bool {
    matches!(doing.kind, Kind::Metadata | Kind::WriteBack) && doing.call.op() != Op::Seek
}

/// Where no stack tells, `listed` has the folders that were listed: Python lists each of `sys.path`
/// once, and then asks at each import whether it has changed.
fn why(case: &Case, own: &[&Activity], listed: &BTreeSet<Family>) -> Why {
    let is_import = |it: &Activity| {
        if let Some(operation) = case.operation(it).filter(|_| !case.run.program.python.is_empty())
        {
            return operation.sign == Sign::Import;
        }
        let searches = it.doing.call == Call::Stat && it.amount.calls > 2 * u64::from(it.files);
        let path = it.doing.file.map(|file| case.path(file)).unwrap_or_default();
        searches && listed.contains(&case.family_of(it))
            || MODULES.iter().any(|it| path.ends_with(it))
    };
    let has_a_write_each = |file: FileId| {
        let used = &case.analysis.files[file.index()];
        let [stream, plain] = [report::Layer::Stdio, report::Layer::Posix].map(|it| used.layer(it));
        let opens = plain.opens.max(stream.opens);
        plain.writes.max(stream.writes) >= opens / 2
            && plain.writes <= opens
            && !case.run.file(file).opened.truncate
    };
    match own.iter().find(|it| it.doing.call.op() == Op::Open && case.is_reopened(it)) {
        _ if case.is_python(own[0]) && own.iter().any(|it| is_import(it)) => Why::Imports,
        Some(it) if it.doing.is_under_library() => Why::Reopening,
        Some(it) if it.doing.file.is_some_and(has_a_write_each) => Why::ForEachRecord,
        _ => Why::Other,
    }
}

fn cures(case: &Case) -> Vec<Cure> {
    let kinds = [
        (Why::Imports, Depth::Pattern, "imports"),
        (Why::ForEachRecord, Depth::Cause, "for-each-record"),
        (Why::Reopening, Depth::Cause, "reopening"),
        (Why::Other, Depth::Pattern, "other"),
    ];
    let mut cures = kinds.map(|(why, depth, cause)| {
        Cure::new(depth, move |_, saving| tell(saving, why).fact(cause, true)).because(cause)
    });
    let listings = case.activities().filter(|it| it.doing.call == Call::ListDirectory);
    let listed = listings.map(|it| case.family_of(it)).collect();
    let in_storm = |it: &Activity| is_lookup(&it.doing) && case.price(it, Pool::Fixed) > 0.0;
    // Each with the share that goes: of a family's opens, a process's opens, and its stats.
    let (mut opened, mut reopeners, mut searchers) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (family, own) in case.grouped(|it| in_storm(it).then(|| case.family_of(it))) {
        let why = why(case, &own, &listed);
        for it in own {
            let (fixed, op) = (case.price(it, Pool::Fixed), it.doing.call.op());
            cures[why as usize].cut(it, Pool::Fixed, 1.0);
            if op == Op::Open && it.doing.pace == 0 {
                opened.insert(family, (why, fixed));
                reopeners.extend(case.is_reopened(it).then_some((it.process, (why, fixed))));
            } else if op == Op::Stat {
                let most = searchers.entry(it.process).or_insert((0, (why, fixed)));
                *most =
                    if it.amount.calls > most.0 { (it.amount.calls, (why, fixed)) } else { *most };
            }
        }
    }
    for it in case.activities().filter(|it| !is_lookup(&it.doing) && !it.doing.summed) {
        let (doing, on_file) = (&it.doing, opened.get(&case.family_of(it)));
        let entry =
            |stack| case.sources.cached_code(stack as usize).entry.as_deref().unwrap_or_default();
        let in_open =
            matches!(doing.outer.op(), Op::Open | Op::Close) && doing.outer.layer() != Layer::Posix;
        let found = match (doing.kind, doing.stack) {
            (Kind::Search, _) => searchers.get(&it.process).map(|it| &it.1),
            // h5py and Fortran's runtime open and close through calls that only samples show.
            (Kind::Library, Some(stack)) => reopeners
                .get(&it.process)
                .filter(|_| OPENING.iter().any(|it| entry(stack).contains(it))),
            // What a library does in each open and close goes with them, its small requests too.
            _ if in_open || doing.is_for_hdf5_metadata() && doing.is_read() => on_file,
            // No buffer outlives a close, so such writes are joined only by keeping the file open.
            (Kind::Request, _) if doing.is_write() && !case.is_synchronous(it) => {
                on_file.filter(|it| it.0 == Why::ForEachRecord)
            }
            _ => None,
        };
        // The reads of small files can be joined once the files are.
        let is_piece = doing.kind == Kind::Request && doing.is_read() && !case.is_reopened(it);
        if let Some(&(why @ Why::Other, fixed)) = on_file.filter(|_| is_piece && found.is_none()) {
            cures[why as usize].shorten(it, fixed * case.storage().fixed_share(case, it));
        }
        match found {
            Some(&(why, fixed)) if doing.kind == Kind::Request => {
                cures[why as usize].cut_excess(it, fixed)
            }
            Some(&(why, fixed)) => cures[why as usize].shorten(it, fixed),
            None => {}
        }
    }
    cures.map(|cure| cure.around(Kind::Metadata).with_work(Goes::WithFiles)).into()
}

fn tell<'a>(saving: &Saving<'a>, why: Why) -> Story<'a> {
    // "And other files" takes in the calls on which nothing is saved.
    let (named, case) = (saving.preferring(is_lookup).storm(), saving.case);
    let (processes, has_others) = (named.processes(), named.activities().any(|it| it.files > 1));
    let is_theirs = |it: &&Activity| {
        has_others && processes.binary_search(&it.process).is_ok() && !case.is_python(it)
    };
    let all = named.with(case.activities().filter(|it| is_lookup(&it.doing)).filter(is_theirs));
    let (worst, own, calls) = (all.worst, all.of_worst_process(), all.ranked(|it| it.doing.call));
    // A path may have several kinds of call, so the kind with most paths tells how many there are.
    let mut paths = BTreeMap::new();
    own.activities().for_each(|it| *paths.entry(it.doing.call).or_insert(0) += u64::from(it.files));
    let paths = plural(paths.into_values().max().unwrap_or(0).max(1), "path");
    let mostly = calls
        .first()
        .filter(|it| calls.len() > 1 && it.1 > all.nanos() / 2.0 && !worst.doing.summed);
    let mostly =
        mostly.map(|it| format!(", with most of the time in {}", it.0.name())).unwrap_or_default();
    let what = match why {
        Why::Imports => format!("metadata calls for Python's imports, on about {paths}"),
        _ => format!("opens, closes and other metadata calls on {}{mostly}", all.files()),
    };
    let shares = calls
        .iter()
        .take(LISTED)
        .map(|it| format!("{} {}", it.0.name(), percent(it.1 / all.nanos())));
    let search = saving.only(|it| it.kind == Kind::Search).of_worst_process().nanos();
    Story::new(worst, format!("{} made {} {what}.", all.subject(), count(all.amount().calls)))
        .and(format!("{}: {} each.", all.spent_in_them(), time(own.amount().mean_nanos())))
        .and_if(calls.len() > 1, format!("Of their time: {}.", Vec::from_iter(shares).join(", ")))
        .and_if(
            search > 0.0,
            format!("Its own work between the look-ups took another {}.", time(search)),
        )
        .and(all.made_inside())
        .fact(
            "one-file",
            all.lasting_files().len() == 1
                && !has_others
                && worst.doing.file.is_some_and(|it| case.is_one_file(it)),
        )
        .fact("probes", worst.doing.outer.op() == Op::Stat || worst.doing.failed)
        .blaming(all.processes())
}
