//! The rule `hdf5-collective-broken`.

use super::support::hdf5::{self, CAUSES};
use super::support::{larger, small, words};
use super::weigh::Depth;
use super::{Case, Cure, Saving, Story};
use crate::model::Op;
use crate::text;

rule! {
    /// The program asks HDF5 for collective I/O, and HDF5 falls back to independent I/O.
    ///
    /// HDF5 does so without a word, most often because the type in memory is not the dataset's.
    /// Each rank then reads or writes every piece of its selection by itself.
    ///
    /// **Fires when** HDF5 reports a fall-back, and a rank makes many small requests in those
    /// calls. A fall-back that costs nothing shows only in the table of datasets.
    ///
    /// **The cure** merges those requests.
    ///
    /// **To fix it**, remove the cause that HDF5 gives, which the finding names.
    "hdf5-collective-broken"
}

fn cure(case: &Case) -> Cure {
    let cure = small::merge(case, &Default::default(), |it| {
        let dataset = it.doing.dataset.map(|id| case.run.program.dataset(id));
        // Requests for tiny chunks would be small in a collective too.
        let fell_back = dataset.is_some_and(|it| {
            it.fallback_causes() != 0 && !super::hdf5_tiny_chunks::has_tiny_chunks(it)
        });
        fell_back
            && matches!(it.doing.outer.op(), Op::Read | Op::Write)
            && !it.doing.is_in_collective()
    });
    cure.at_depth(Depth::Cause)
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let requests = small::requests(case, saving).calls;
    let (worst, own) = (requests.worst()?, requests.of_worst_process());
    let dataset = case.run.program.dataset(worst.doing.dataset?);
    let (causes, amount) = (dataset.fallback_causes(), own.amount());
    let change = CAUSES.iter().find(|cause| causes & cause.0 != 0).map(|cause| cause.2);
    let mut advice =
        change.unwrap_or("Look the cause up under H5Pget_mpio_no_collective_cause.").to_owned();
    advice += &larger::needed_to_merge(case, worst, worst.doing.is_write());
    Some(Story {
        summary: format!(
            "HDF5 fell back from collective to independent I/O on {} in {}{}.",
            dataset.title(),
            case.name(Some(dataset.file)),
            hdf5::fallback_reason(causes).map(|why| format!(", because {why}")).unwrap_or_default(),
        ),
        evidence: vec![format!(
            "On {}, the calls became {} of {}, which took {}.",
            case.who(&own.culprits()),
            text::plural(amount.calls, "independent request"),
            own.size(),
            words::time(amount.nanos),
        )],
        advice: advice.into(),
        ..Story::default()
    })
}
