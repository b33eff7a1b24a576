//! The rule `metadata-storm`.

use std::collections::BTreeMap;

use super::support::{share, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Doing, Kind};
use crate::model::{Call, Layer, Op};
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
    /// close around them.
    ///
    /// **To fix it**, keep files open between uses, put many small files into one, and let one rank
    /// look for a file and tell the others.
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
    cure
}

/// Whether a Python process looks for modules: in folders, or for files that hold them.
fn is_import(case: &Case, it: &Activity, imports: bool) -> bool {
    let Some(file) = it.doing.file.filter(|_| imports && case.is_python(it)) else { return false };
    let path = case.path(file);
    let is_module =
        [".py", ".pyc", ".so", "__pycache__"].iter().any(|ending| path.ends_with(ending));
    let is_unread =
        || case.analysis.files[file.index()].layers.iter().all(|layer| layer.1.bytes() == 0);
    is_module || it.doing.call.op() == Op::Stat && is_unread()
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let lookups = saving.only(is_lookup).of_culprits().with_like_calls(case);
    let (worst, own) = (lookups.worst()?, lookups.of_worst_process());
    let amount = own.amount();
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
        (calls.len() > 1).then(|| format!("Of that time: {}.", Vec::from_iter(shares).join(", "))),
    );

    let imports = case.run.files.iter().any(|file| file.path.as_bytes().ends_with(b".pyc"));
    let importing = lookups
        .by(|it| is_import(case, it, imports))
        .get(&true)
        .map_or(0.0, |&it| share(it, lookups.nanos()));
    let is_reopened =
        worst.amount.calls / u64::from(worst.files.max(1)) / u64::from(case.stands_for(worst)) >= 4;
    // "And other files" takes in those on which nothing is saved.
    let culprits = lookups.culprits();
    let is_theirs =
        |it: &&Activity| is_lookup(&it.doing) && culprits.binary_search(&it.process).is_ok();
    let total = match lookups.activities().any(|it| it.files > 1) {
        true => case.activities().map(|it| it.1).filter(is_theirs).map(|it| it.amount.calls).sum(),
        false => lookups.amount().calls,
    };
    let (who, total) = (lookups.subject(case), text::count(total));
    let mostly = calls.first().filter(|it| calls.len() > 1 && it.1 > lookups.nanos() / 2.0);
    let mostly = mostly.map(|it| format!(", with most of the time in {}", it.0.name()));
    let mut summary = format!(
        "{who} made {total} opens, closes and other metadata calls on {}{}.",
        lookups.files(case),
        mostly.unwrap_or_default()
    );
    let advice = match worst.doing.outer {
        _ if importing > 0.5 => {
            summary = format!("{who} made {total} metadata calls for Python's imports, on about {}.", text::plural(paths, "path"));
            "Shorten PYTHONPATH and sys.path, and put the folders with most imports first. On many ranks, start from a container image or a copy of the environment on each host's own disk.".to_owned()
        }
        call if call != worst.doing.call && call.layer() != Layer::Stdio && is_reopened && !case.is_summed(worst) => {
            let name = if case.is_python(worst) && call.layer() == Layer::Hdf5 { "h5py.File".into() } else { case.program_call(worst) };
            evidence.push(format!("They are made inside {name}, whose own work counts too."));
            "The same file is opened again and again. Open it once, and keep it open.".to_owned()
        }
        Call::Mkdir | Call::Rmdir | Call::Unlink | Call::Rename => "Make and remove fewer files and folders: put their data into a few large files, or keep short-lived ones on a host's own disk.".into(),
        _ if is_reopened => "The same files come up again and again. Open each once and keep it open, and remember what a stat said.".into(),
        _ => "Put the data of the many small files into a few large ones, and do not probe for files on every rank.".into(),
    };
    Some(Story {
        summary,
        evidence,
        advice: advice.into(),
        culprits: Some(culprits),
        ..Story::default()
    })
}
