//! The rule `hdf5-tiny-chunks`.

use std::collections::BTreeMap;

use super::support::code::Interface;
use super::support::hdf5::braces;
use super::support::{fade, provisos, words};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::analysis::usage::Amount;
use crate::model::program::{Dataset, Site, volume};
use crate::model::{Bytes, Call, DatasetId, Object, Op};
use crate::text;

rule! {
    /// An HDF5 dataset is cut into very many tiny chunks.
    ///
    /// HDF5 allocates, indexes and transfers each chunk by itself. Most of that time passes inside
    /// HDF5, where no MPI-IO hint reaches, and collective transfers make it worse.
    ///
    /// **Fires when** chunks are below 8 KiB, a read or write spans 8 to 16 or more on average, and
    /// the job moves 500 to 1,000 or more.
    ///
    /// **The cure** leaves of all calls on such datasets, and of flushing their index, only what
    /// their bytes take in large requests.
    ///
    /// **To fix it**, give `H5Pset_chunk` the shape of what one rank writes in one call, up to a
    /// few MiB. The finding proposes one.
    "hdf5-tiny-chunks"
}

/// Below this, HDF5's work on a chunk takes longer than moving its bytes.
const TINY_CHUNK: Bytes = 8 << 10;
const LARGEST_CHUNK: Bytes = 4 << 20;

pub fn has_tiny_chunks(dataset: &Dataset) -> bool {
    dataset.chunk_bytes().is_some_and(|size| size < TINY_CHUNK)
}

/// For each dataset with tiny chunks, how sure it is that larger ones would help.
fn suspects(case: &Case) -> BTreeMap<DatasetId, f64> {
    let is_transfer = |it: &Activity| {
        it.doing.kind == Kind::Library && matches!(it.doing.call, Call::H5Dread | Call::H5Dwrite)
    };
    let weigh = |(id, own): (DatasetId, Vec<(usize, &Activity)>)| {
        let dataset = case.run.program.dataset(id);
        let amount: Amount = own.iter().map(|it| it.1.amount).sum();
        let chunks = amount.bytes as f64
            / dataset.chunk_bytes().filter(|_| has_tiny_chunks(dataset))? as f64;
        // Where a transfer has few chunks, larger ones would not spare the program any calls.
        Some((
            id,
            fade(chunks, 500.0, 1000.0) * fade(chunks / amount.calls.max(1) as f64, 8.0, 16.0),
        ))
    };
    case.grouped(|it| it.doing.dataset.filter(|_| is_transfer(it)))
        .into_iter()
        .filter_map(weigh)
        .collect()
}

fn cure(case: &Case) -> Cure {
    let (mut cure, suspects) = (Cure::of_cause(), suspects(case));
    let files = BTreeMap::from_iter(
        suspects.iter().map(|(&id, &weight)| (case.run.program.dataset(id).file, weight)),
    );
    for (at, it) in case.activities().filter(|(_, it)| it.doing.is_under_library()) {
        let is_flush =
            matches!(it.doing.outer.op(), Op::Close | Op::Sync) && it.doing.kind != Kind::Sync;
        // A parallel file gets all its chunks when the dataset is made.
        let allocates =
            it.doing.call == Call::H5Dcreate && it.amount.calls <= suspects.len() as u64;
        let weight = match it.doing.dataset {
            Some(id) => suspects.get(&id),
            None => {
                it.doing.file.filter(|_| is_flush || allocates).and_then(|file| files.get(&file))
            }
        };
        // No shape of chunk saves the compression itself.
        if let Some(&weight) = weight.filter(|_| it.doing.kind != Kind::Compression) {
            cure.cut_excess(at, weight);
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let id = saving.only(|it| it.dataset.is_some()).heaviest(|it| it.doing.dataset)??;
    let (dataset, own) = (case.run.program.dataset(id), saving.of_worst_process());
    let worst = saving.activities().find(|it| it.doing.dataset == Some(id))?;
    let mut evidence = vec![format!(
        "{} spent {} more than the bytes need, {} of it inside HDF5 itself.",
        own.subject(case),
        words::time(own.nanos() as u64),
        text::percent(own.only(|it| it.kind == Kind::Library).nanos() / own.nanos()),
    )];
    let requests = own.only(|it| it.kind == Kind::Request && it.dataset == Some(id));
    if requests.nanos() > 0.0 {
        evidence.push(format!(
            "HDF5 made {} of {} for them.",
            text::plural(requests.amount().calls, "request"),
            requests.size()
        ));
    }
    let creates = |site: &Site| site.call == Call::H5Dcreate && site.object == Object::Dataset(id);
    let transfer = case.dataset_source(id, |site| matches!(site.call.op(), Op::Read | Op::Write));
    let ending = transfer
        .as_ref()
        .and_then(|line| Some(line.file.as_ref()?.rsplit_once('.')?.1.to_lowercase()));
    evidence.extend(
        transfer
            .filter(|line| line.line.is_some())
            .map(|line| format!("The data is transferred in {line}.")),
    );
    Some(Story {
        summary: format!(
            "Dataset {} in {} is cut into {} of {} each (chunk shape {}).",
            dataset.title(),
            case.name(Some(dataset.file)),
            text::plural(dataset.chunks()?.max(1), "chunk"),
            text::bytes(dataset.chunk_bytes()?),
            braces(&dataset.chunk),
        ),
        evidence,
        advice: advice(
            dataset,
            case.interface(worst),
            ending.is_some_and(|it| it.starts_with('f')),
        )
        .into(),
        stacks: case.stacks_where(worst, creates),
        ..Story::default()
    })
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

fn advice(dataset: &Dataset, interface: Interface, is_fortran: bool) -> String {
    let mut chunk = better_chunk(dataset);
    let (size, shape) =
        (text::bytes(volume(&chunk).saturating_mul(dataset.element_size)), braces(&chunk));
    chunk.reverse();
    let reversed =
        if is_fortran { format!(", in Fortran's order {}", braces(&chunk)) } else { String::new() };
    let contiguous = if dataset.filters.is_empty() {
        " If it never grows, it needs no chunks at all."
    } else {
        ""
    };
    let how = match interface {
        Interface::H5py => format!("chunks=({},) ({size})", shape.trim_matches(['{', '}'])),
        Interface::Netcdf => {
            format!("chunks of {shape} ({size}){reversed}, through nc_def_var_chunking")
        }
        _ => format!("chunks of {shape} ({size}){reversed}, through H5Pset_chunk"),
    };
    format!("Create the dataset with {how}.{contiguous}{}", provisos::lossy(dataset))
}
