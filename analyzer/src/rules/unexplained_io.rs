//! The rule `unexplained-io`.

use super::support::{blame, words};
use super::weigh::{Depth, Pool};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{Layer, Op};
use crate::text;

rule! {
    /// I/O took time that is neither a plain transfer nor explained by another rule.
    ///
    /// Typical causes lie outside the job: a file system that others keep busy, a cache that ran
    /// full, a host short of memory. In a Darshan log it is also all time in MPI-IO or HDF5 beyond
    /// the slowest rank's POSIX time, which counters cannot split.
    ///
    /// **Fires when** calls are left that took 3 to 6 times as long as like ones in the same run
    /// and ran below 100 MB/s, or when the whole job moved a file at under 10 MB/s.
    ///
    /// **The cure** makes them as quick as the others. It is weighed after all other rules.
    ///
    /// **To fix it**, first run again: if the time moves or goes, it was the machine's. The finding
    /// names the call and the file, and what to try next.
    "unexplained-io"
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default().at_depth(Depth::Rest);
    let is_odd = |at: usize| case.prices()[at][Pool::Odd as usize] > 0.0;
    case.activities()
        .filter(|(at, it)| it.doing.is_io() && is_odd(*at))
        .for_each(|(at, _)| cure.cut(at, Pool::Odd, 1.0));
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let call = named.heaviest(|it| it.doing.call)?;
    let like = named.only(|it| it.call == call);
    let (worst, own) = (like.worst()?, like.of_worst_process());
    let (amount, files) = (own.amount(), like.files(case));
    if case.is_summed(worst) && !worst.doing.kind.is_leaf() {
        return Some(in_counters(case, worst, saving));
    }
    let mut evidence = vec![format!(
        "{} spent {} in {}{}, {}.",
        own.subject(case),
        words::time(own.activities().map(|it| it.nanos as u64).sum()),
        text::plural(amount.calls, "such call"),
        if worst.doing.kind == Kind::Request {
            format!(" of {}, at {}", own.size(), text::rate(amount.rate()))
        } else {
            String::new()
        },
        words::when(own.span()),
    )];
    let usual = case.storage().pace(case, worst).filter(|_| worst.doing.kind == Kind::Request);
    evidence.extend(usual.map(|pace| {
        format!(
            "Large {}s in this run usually got {}.",
            words::way(worst.doing.is_write()),
            text::rate(1e9 / pace)
        )
    }));
    evidence.extend(
        (worst.doing.outer != call && !case.is_summed(worst))
            .then(|| format!("They were made inside {}.", case.program_call(worst))),
    );
    let is_direct = worst.doing.file.is_some_and(|file| case.run.file(file).opened.direct);
    evidence.extend(
        is_direct.then(|| "The file was opened with O_DIRECT, so no cache helps.".to_owned()),
    );
    let inside = if worst.doing.kind.is_leaf() { "" } else { "the library's own part of " };
    let next = match call.op() {
        _ if !worst.doing.kind.is_leaf() => {
            "If it stays, let iotrace tune try the library's settings."
        }
        Op::Close | Op::Sync => {
            "If it stays, the call is writing out what was cached: try the file on faster storage."
        }
        _ if is_direct => {
            "If it stays, try the file without O_DIRECT, and sync it where it must be on the device."
        }
        _ => {
            "If it stays, try the file on another file system, or on a host's own disk if no other host uses it and the job copies it back."
        }
    };
    Some(Story {
        summary: format!(
            "{} lost time in {inside}{} on {files}, and no known cause explains it.",
            like.subject(case),
            call.name()
        ),
        evidence,
        advice: format!(
            "Run again: if the time moves or goes, the machine or the file system was busy. {next}"
        )
        .into(),
        ..Story::default()
    })
}

fn in_counters(case: &Case, worst: &Activity, saving: &Saving) -> Story {
    let named = saving.of_culprits();
    let layer = worst.doing.call.layer();
    let title = crate::analysis::calls::layer_of(worst.doing.call).unwrap_or_default().title();
    let beneath = case
        .of_kind(Kind::Request)
        .any(|(_, it)| it.doing.file == worst.doing.file && it.amount.bytes > 0);
    let is_missing = !beneath || case.run.counters.incomplete.contains(&Layer::Posix);
    Story {
        summary: format!(
            "{title} on {} took longer than the slowest rank's calls {}, and counters cannot tell why.",
            named.files(case),
            if layer == Layer::MpiIo { "at POSIX" } else { "beneath it" },
        ),
        evidence: vec![blame::spent(case, saving), match is_missing {
            true => "Some POSIX records beneath are missing, so part of it may be plain reads and writes.".into(),
            false => "It may be waiting for late ranks, exchanging data, or aggregators that take turns.".into(),
        }],
        advice: "Trace the job, which splits this time: iotrace run -- COMMAND.".into(),
        ..Story::default()
    }
}
