//! The rule `hdf5-collective-broken`.

use super::support::hdf5::{self, CAUSES};
use super::support::loss::{Loss, Worst};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::usage::SMALL_REQUEST;
use crate::model::{Op, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// The program asks HDF5 for collective I/O, and HDF5 falls back to independent I/O.
    ///
    /// HDF5 does so without a word, most often because the type in memory is not the dataset's.
    /// Each rank then reads or writes every piece of its selection by itself.
    ///
    /// **Fires when** HDF5 reports a fall-back, a rank makes 50 or more requests in those calls,
    /// they are below 128 KiB on average, and the loss is 20 ms or more. A fall-back that costs
    /// nothing shows only in the table of datasets.
    ///
    /// **Seconds** are the time of those requests, less the time that their bytes take in large ones.
    ///
    /// **To fix it**, remove the cause that HDF5 gives, which the finding names.
    "hdf5-collective-broken"
}

const MANY: u64 = 50;
const FLOOR: f64 = 0.02;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, rate) = (Loss::default(), Worst::default(), hdf5::healthy_rate(case));
    for visits in case.analysis.program.libraries.by_file() {
        let mut most = 0.0_f64;
        // Requests for tiny chunks would be small in a collective too.
        for visit in visits
            .iter()
            .filter(|it| it.broken.worst.map(|it| it.1) != it.tiny.worst.map(|it| it.1))
        {
            let requests = visit.broken.spent.beneath.independent();
            if requests.calls >= MANY && requests.mean_size() < SMALL_REQUEST {
                let lost = seconds(requests.nanos) - requests.bytes as f64 / rate;
                loss.add(visit.process, Some(visit.file), visit.broken.spent.span, lost);
                worst.offer(visit, lost);
                most = most.max(lost);
            }
        }
        if most >= FLOOR {
            hdf5::claim_beneath(ledger, visits, |visit| visit.broken.spent.beneath);
        }
    }
    let visit = worst.get()?;
    let (id, spent) = (visit.broken.worst?.1, visit.broken.spent);
    let (dataset, requests) = (case.run.program.dataset(id), spent.beneath.independent());
    let causes = dataset.fallback_causes();
    let cure = CAUSES.iter().find(|cause| causes & cause.0 != 0).map(|cause| cause.2);
    Some(Draft {
        summary: format!(
            "HDF5 fell back from collective to independent I/O on {} in {}{}.",
            dataset.title(),
            case.name(Some(dataset.file)),
            hdf5::fallback_reason(causes).map(|why| format!(", because {why}")).unwrap_or_default(),
        ),
        evidence: vec![format!(
            "On {}, {} became {} of about {}, which took {}.",
            case.who(&[visit.process]),
            text::plural(spent.calls.calls, "collective call"),
            text::plural(requests.calls, "independent request"),
            text::bytes(requests.mean_size()),
            words::time(requests.nanos),
        )],
        advice: cure.unwrap_or("Look the cause up under H5Pget_mpio_no_collective_cause.").into(),
        layer: Some(Layer::Hdf5),
        dataset: Some(dataset.title()),
        source: case.dataset_source(id, |site| matches!(site.call.op(), Op::Read | Op::Write)),
        floor: FLOOR,
        loss,
    })
}
