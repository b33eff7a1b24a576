//! The rule `sync-storm`.

use std::collections::{BTreeMap, BTreeSet};

use super::support::blame::Storm;
use super::support::code::Interface;
use super::support::provisos::{KEPT_OPEN, SYNCS};
use super::support::words;
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::Kind;
use crate::model::Op;
use crate::text;

rule! {
    /// Files are synced again and again, with little written in between.
    ///
    /// Each `fsync`, `MPI_File_sync` or parallel `H5Fflush` waits for the storage device, however
    /// little is new. So does each write to a file that was opened with `O_SYNC` or `O_DSYNC`. One
    /// sync after a large checkpoint is the price of safety, and is not reported.
    ///
    /// **Fires when** a process syncs 5 to 10 times or more, with under 8 MiB written for each.
    ///
    /// **The cure** syncs once. A sync is taken to cost as much as writing 1 MiB, so the time that
    /// the device needs for the data stays. The libraries' work in each sync goes too.
    ///
    /// **To fix it**, sync once, when a checkpoint is complete. Keep the syncs after which another
    /// rank or program reads the data, and those that must survive a crash.
    "sync-storm"
}

fn cure(case: &Case) -> Cure {
    let (mut cure, mut storms) = (Cure::of_cause(), BTreeMap::new());
    // A flag is known for a file, and not for each rank, so one rank that is slow is not put on it.
    let stragglers = BTreeSet::from_iter(
        super::slow_writer::stragglers(case).into_iter().flat_map(|it| it.places),
    );
    for (at, it) in case.activities() {
        let fixed = f64::from(case.prices()[at][Pool::Fixed as usize]);
        let is_flagged =
            it.doing.kind == Kind::Request && case.is_synchronous(it) && !stragglers.contains(&at);
        if fixed > 0.0 && (it.doing.kind == Kind::Sync || is_flagged) {
            cure.cut(at, Pool::Fixed, 1.0);
            storms.insert((case.family_of(it), it.doing.outer), fixed);
        }
    }
    for (at, it) in case.activities().filter(|(_, it)| {
        it.doing.outer.op() == Op::Sync && !matches!(it.doing.kind, Kind::Sync | Kind::PeerIo)
    }) {
        storms
            .get(&(case.family_of(it), it.doing.outer))
            .into_iter()
            .for_each(|&fixed| cure.shorten(at, fixed));
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let waits = saving
        .only(|it| it.kind == Kind::Sync || it.kind == Kind::Request && it.outer.op() != Op::Sync);
    let kind = waits.heaviest(|it| it.doing.kind)?;
    let Storm { culprits, calls: named } = Storm::of(case, &waits.only(|it| it.kind == kind));
    let (worst, own) = (named.worst()?, named.of_worst_process());
    let (who, files, amount) = (case.subject(&culprits), named.files(case), own.amount());
    let each = words::time(amount.nanos / amount.calls.max(1));
    let spent = format!(
        "{} spent {} in {} of them: {each} each",
        own.subject(case),
        words::time(amount.nanos),
        text::count(amount.calls)
    );
    if kind == Kind::Request {
        let flag = if case.run.file(worst.doing.file?).opened.sync { "O_SYNC" } else { "O_DSYNC" };
        let writes = text::plural(named.amount().calls, "write");
        return Some(Story {
            summary: format!("{who} made {writes} of {} to {files}, which was opened with {flag}, so each waited for the device.", named.size()),
            evidence: vec![format!("{spent}, at {}.", text::rate(amount.rate()))],
            advice: format!("Open the file without {flag}, and call fdatasync once when the data is complete. A crash before then loses what was not yet synced, and readers on other hosts may not see it, so sync wherever that matters.").into(),
            culprits: Some(culprits),
            ..Story::default()
        });
    }
    let call = if case.interface(worst) == Interface::H5py {
        "File.flush()".to_owned()
    } else {
        case.program_call(worst)
    };
    Some(Story {
        summary: format!("{who} synced {files} {}.", text::plural(named.amount().calls, "time")),
        evidence: vec![format!("{spent}, in {call}.")],
        advice: match worst.doing.outer.op() {
            _ if case.is_under(worst, &["sqlite3_step"]) => {
                "SQLite syncs at each commit. Put many rows into one transaction. A crash loses the rows that are not yet committed, and readers do not see them.".into()
            }
            Op::Sync => {
                format!("Take {call} out of the loop, and call it once when the data is complete. {SYNCS}")
            }
            _ => format!(
                "Each {call} syncs the file. Call it less often, and keep the file open in between. {SYNCS} {KEPT_OPEN}"
            ),
        }
        .into(),
        culprits: Some(culprits),
        ..Story::default()
    })
}
