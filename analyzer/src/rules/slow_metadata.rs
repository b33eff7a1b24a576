//! The rule `slow-metadata`.

use super::support::provisos::{IF_MOVED, UNCHANGED};
use super::support::words;
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::Kind;
use crate::model::{Call, Op};
use crate::text;

rule! {
    /// A few opens, truncations, removals or listings take long.
    ///
    /// An open with `O_TRUNC`, or a removal, frees all of the old file before it returns. A listing
    /// reads every name in the folder. Any of them may also wait for a busy metadata server.
    ///
    /// **Fires when** such calls take over 5 to 10 ms each, or more where many ranks queue, and are
    /// too few to be a `metadata-storm`.
    ///
    /// **The cure** makes them as quick as such calls usually are.
    ///
    /// **To fix it**, write under a new name and remove old files outside the job, and keep
    /// folders small.
    "slow-metadata"
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    for (at, it) in case.of_kind(Kind::Metadata) {
        if matches!(it.doing.call.op(), Op::Open | Op::Stat | Op::Resize | Op::Namespace)
            || case.is_summed(it) && it.doing.call != Call::Lseek
        {
            cure.cut(at, Pool::Odd, 1.0);
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let call = named.heaviest(|it| it.doing.call)?;
    let like = named.only(|it| it.call == call);
    let (worst, own) = (like.worst()?, like.of_worst_process());
    let truncates = call.op() == Op::Open
        && worst.doing.file.is_some_and(|file| case.run.file(file).opened.truncate);
    let name = match call {
        _ if case.is_summed(worst) => "opens, closes and stats".to_owned(),
        _ if truncates => format!("{} with O_TRUNC", call.name()),
        _ => call.name().to_owned(),
    };
    let amount = own.amount();
    let mut evidence = vec![format!(
        "{} made {}, {}{}.",
        own.subject(case),
        text::plural(amount.calls, "such call"),
        words::when(own.span()),
        if amount.calls > 1 {
            format!(": {} each", words::time(amount.nanos / amount.calls))
        } else {
            String::new()
        },
    )];
    evidence.extend(
        (worst.doing.outer != call && !case.is_summed(worst))
            .then(|| format!("It was made inside {}.", case.program_call(worst))),
    );
    let server = "If that does not help, the metadata server was slow: run again to see whether it stays so, and then ask your site.";
    Some(Story {
        summary: format!(
            "{} spent {}{} in {name} on {}.",
            like.subject(case),
            if like.culprits().len() > 1 || case.stands_for(worst) > 1 { "up to " } else { "" },
            text::seconds(own.activities().map(|it| it.nanos).sum::<f64>() / 1e9),
            like.files(case),
        ),
        evidence,
        advice: match call {
            _ if truncates => format!("Truncating frees the old contents first. Write under a new name, if whatever reads the file can find that, and remove old files outside the job. Do not just drop O_TRUNC, which leaves the old contents behind the new. {server}"),
            Call::Rmdir => format!("Removing a folder that held many files takes long. Leave that for a step after the job, or spread the files over more folders. {IF_MOVED}"),
            Call::Truncate | Call::Unlink | Call::Rename => "Freeing a large file's space takes long. Leave old files for a step after the job, or write under new names. That is safe only if nothing takes an old file for a new one.".into(),
            Call::Fallocate => "Reserving space is slow on this file system. Turn preallocation off, and compare. A full disk then shows only in mid-write, so check every write, and keep it for a file that is mapped.".into(),
            Call::ListDirectory => format!("Keep fewer files in the folder, or list it once on one rank. {UNCHANGED}"),
            _ => format!("Keep the file in a folder with few entries, and let fewer ranks open it at once. {IF_MOVED} {server}"),
        }
        .into(),
        ..Story::default()
    })
}
