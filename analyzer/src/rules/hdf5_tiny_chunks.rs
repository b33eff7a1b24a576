//! The rule `hdf5-tiny-chunks`.

use super::support::hdf5::{self, braces};
use super::support::loss::{Loss, Worst};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::analysis::program::libraries::Visit;
use crate::model::program::{Dataset, volume};
use crate::model::{Bytes, Call, Nanos, Op, seconds};
use crate::report::{Layer, SourceLine};
use crate::text;

rule! {
    /// An HDF5 dataset is cut into very many tiny chunks.
    ///
    /// HDF5 allocates, indexes and transfers each chunk by itself. Most of that time passes inside
    /// HDF5, where no MPI-IO hint reaches, and collective transfers make it worse.
    ///
    /// **Fires when** chunks are below 8 KiB, a read or write spans 16 or more on average, a
    /// process moves 1,000 or more, and the loss is 20 ms or more.
    ///
    /// **Seconds** are the time in all calls on such datasets and in flushing their index, less
    /// waits for other ranks and the time that the bytes take in large requests.
    ///
    /// **To fix it**, give `H5Pset_chunk` the shape of what one rank writes in one call, up to a
    /// few MiB. The finding proposes one.
    "hdf5-tiny-chunks"
}

const MANY: u64 = 1000;
const FLOOR: f64 = 0.02;
/// Bytes a second through a compression filter, which no chunk shape saves.
const FILTER_RATE: f64 = 30e6;
const LARGEST_CHUNK: Bytes = 4 << 20;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst, rate) = (Loss::default(), Worst::default(), hdf5::healthy_rate(case));
    for visits in case.analysis.program.libraries.by_file() {
        let faulty = visits.iter().filter(|visit| visit.tiny.chunks >= MANY);
        // The rank that waited least shows what the collectives cost in themselves.
        let Some(collective) = faulty.clone().map(|it| it.tiny.spent.beneath.collective).min()
        else {
            continue;
        };
        let mut most = 0.0_f64;
        for (visit, (_, id)) in faulty.filter_map(|visit| Some((visit, visit.tiny.worst?))) {
            let (spent, is_filtered) =
                (visit.tiny.spent, !case.run.program.dataset(id).filters.is_empty());
            let rate = if is_filtered { rate.min(FILTER_RATE) } else { rate };
            let taken = spent.own() + spent.beneath.independent().nanos + collective + index(visit);
            let lost = seconds(taken) - spent.calls.bytes as f64 / rate;
            let mut span = spent.span;
            span.join(visit.flushes.span);
            loss.add(visit.process, Some(visit.file), span, lost);
            worst.offer((visit, id), lost);
            most = most.max(lost);
        }
        if most > 0.0 {
            hdf5::claim_beneath(ledger, visits, |visit| {
                let mut spent = visit.tiny.spent;
                spent.merge(&visit.flushes);
                spent.beneath
            });
        }
    }
    let (visit, id) = worst.get()?;
    let (dataset, spent) = (case.run.program.dataset(id), visit.tiny.spent);
    let mut evidence = vec![format!(
        "{} spent {} on {}, {} of it inside HDF5 itself.",
        case.subject(&[visit.process]),
        words::time(spent.calls.nanos),
        text::plural(visit.tiny.chunks, "tiny chunk"),
        text::percent(spent.own() as f64 / spent.calls.nanos.max(1) as f64),
    )];
    let requests = spent.beneath.independent();
    if requests.calls >= MANY {
        let (calls, size) =
            (text::plural(requests.calls, "request"), text::bytes(requests.mean_size()));
        evidence.push(format!("HDF5 made {calls} of about {size} for them."));
    }
    let source = case.dataset_source(id, |site| site.call == Call::H5Dcreate);
    let transfer = case.dataset_source(id, |site| matches!(site.call.op(), Op::Read | Op::Write));
    if let Some(line) = transfer.filter(|line| line.line.is_some() && Some(line) != source.as_ref())
    {
        evidence.push(format!("The data is transferred in {line}."));
    }
    Some(Draft {
        summary: format!(
            "Dataset {} in {} is cut into {} of {} each (chunk shape {}).",
            dataset.title(),
            case.name(Some(dataset.file)),
            text::plural(dataset.chunks()?.max(1), "chunk"),
            text::bytes(dataset.chunk_bytes()?),
            braces(&dataset.chunk),
        ),
        evidence,
        advice: advice(dataset, source.as_ref()),
        layer: Some(Layer::Hdf5),
        dataset: Some(dataset.title()),
        floor: FLOOR,
        source,
        loss,
    })
}

/// The time of flushing the file, which for such a dataset goes to its index of chunks.
fn index(visit: &Visit) -> Nanos {
    visit.flushes.own() + visit.flushes.beneath.writes.nanos
}

/// What one call transfers, halved along the slowest dimensions until it is small enough.
fn better_chunk(dataset: &Dataset) -> Vec<u64> {
    let box_is_larger =
        !dataset.block.is_empty() && volume(&dataset.block) > volume(&dataset.chunk);
    let mut chunk = if box_is_larger { dataset.block.clone() } else { dataset.shape.clone() };
    for at in 0..chunk.len() {
        while chunk[at] > 1 && volume(&chunk).saturating_mul(dataset.element_size) > LARGEST_CHUNK {
            chunk[at] = chunk[at].div_ceil(2);
        }
        chunk[at] = chunk[at].max(1);
    }
    chunk
}

fn advice(dataset: &Dataset, source: Option<&SourceLine>) -> String {
    let mut chunk = better_chunk(dataset);
    let size = text::bytes(volume(&chunk).saturating_mul(dataset.element_size));
    let shape = braces(&chunk);
    let ending =
        source.and_then(|line| Some(line.file.as_ref()?.rsplit_once('.')?.1.to_lowercase()));
    chunk.reverse();
    let reversed = match ending {
        Some(ending) if ending.starts_with('f') => {
            format!(", in Fortran's order {}", braces(&chunk))
        }
        _ => String::new(),
    };
    let contiguous = if dataset.filters.is_empty() {
        " If it never grows, it needs no chunks at all."
    } else {
        ""
    };
    format!(
        "Create the dataset with chunks of {shape} ({size}){reversed}, through H5Pset_chunk.{contiguous}"
    )
}
