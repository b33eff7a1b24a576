//! The rule `independent-io`.

use super::support::{larger, small, words};
use super::{Case, Cure, Saving, Story};
use crate::text;

rule! {
    /// Ranks interleave small independent accesses to a shared file.
    ///
    /// No rank can join its own pieces, since those of other ranks lie between them. Only a
    /// collective call lets the library merge them into large requests.
    ///
    /// **Fires when** several ranks each make many small requests in the same range of one file,
    /// mostly with a jump before each, and the file's data does not mostly go through collective
    /// calls. Where the program's own calls are below 512 B, their size is the first problem, and
    /// `small-write-storm` or `small-read-storm` reports them.
    ///
    /// **The cure** is that of `small-write-storm`.
    ///
    /// **To fix it**, describe each rank's pieces with `MPI_File_set_view`, and use
    /// `MPI_File_write_all` or `MPI_File_read_all`. Sending a piece takes about 1 µs, so where a
    /// request takes little more, as on a host's own disk, give each rank larger pieces instead.
    "independent-io"
}

fn cure(case: &Case) -> Cure {
    let interleaved = [false, true].map(|is_write| small::interleaved(case, is_write));
    small::merge(case, &interleaved, |it| {
        small::only_pattern_is_wrong(case, &interleaved[usize::from(it.doing.is_write())], it)
    })
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let storm = small::requests(case, saving);
    let requests = &storm.calls;
    let own = requests.of_worst_process();
    Some(Story {
        summary: format!(
            "{} interleaved {} independent requests of {} in {}.",
            storm.subject(case),
            text::count(requests.amount().calls),
            requests.size(),
            requests.files(case),
        ),
        evidence: vec![format!(
            "{} spent {} in {} of them, {}, and jumped before most.",
            own.subject(case),
            words::time(own.amount().nanos),
            text::count(own.amount().calls),
            words::when(own.span()),
        )],
        advice: larger::join(case, requests.worst()?),
        culprits: Some(storm.culprits.clone()),
        ..Story::default()
    })
}
