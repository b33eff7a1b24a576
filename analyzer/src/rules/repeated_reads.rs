//! The rule `repeated-reads`.

use super::support::code::Interface;
use super::support::provisos::{self, UNCHANGED};
use super::support::repeats::{self, Repeat};
use super::support::{hdf5, larger, merging, small, words};
use super::weigh::{Advice, Depth};
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::drivers::Lever;
use crate::model::Op;
use crate::text;

rule! {
    /// The same bytes are read more than once, by one rank or by all.
    ///
    /// Typical causes are an input that every rank reads whole, and an HDF5 chunk cache that is too
    /// small, so that each call reads and inflates the same chunks again.
    ///
    /// **Fires when** more bytes of a file are read than differ. What a library or other ranks
    /// repeat counts whole. A program's own passes count once there are more than two.
    ///
    /// **The cure** reads each byte once, and saves the same share of parsing and inflating it.
    ///
    /// **To fix it**, read each part on one rank and send it to those that need it, keep in memory
    /// what you read, or raise the chunk cache.
    "repeated-reads"
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    cure.is_counted = true;
    for (file, own) in repeats::by_file(case) {
        let Some(repeat) = repeats::of(case, file, false, &own) else { continue };
        // Reads for the sake of a write, or of HDF5's metadata, have rules of their own.
        let is_read =
            |it: &Activity| it.doing.outer.op() == Op::Read && it.doing.kind != Kind::PeerIo;
        if !super::rewritten_data::moves_data_around(case, file, &own) {
            own.iter()
                .filter(|(_, it)| is_read(it))
                .for_each(|&(at, _)| cure.shorten(at, repeat.waste()));
            if repeat.by_library * repeat.by_ranks > repeat.by_program.max(1.5) {
                cure.depth = Depth::Cause;
            }
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let file = named.file()?;
    let worst = named.activities().find(|it| it.doing.file == Some(file))?;
    let repeat = repeats::of(case, file, false, repeats::by_file(case).get(&file)?)?;
    let (name, call, amounts) = (case.name(Some(file)), case.program_call(worst), repeat.amounts());
    let own = named.of_worst_process();
    let mut evidence = vec![format!(
        "{} spent {} on bytes that had been read before, in {call}.",
        own.subject(case),
        words::time(own.nanos() as u64)
    )];
    let others = named.by(|it| it.doing.file).len() as u64 - 1;
    evidence.extend((others > 0).then(|| {
        format!(
            "The estimate includes {} read in the same way.",
            text::plural(others, "other file")
        )
    }));
    evidence.extend(repeat.caveat());
    let dataset = worst.doing.dataset.map(|id| case.run.program.dataset(id));
    if let Some((chunk, cache)) = dataset.and_then(|it| it.chunk_bytes().zip(it.chunk_cache)) {
        evidence.push(format!(
            "A chunk has {}, and the chunk cache {}.",
            text::bytes(chunk),
            text::bytes(cache)
        ));
    }
    Some(Story {
        summary: match () {
            () if repeat.by_ranks >= repeat.by_library.max(repeat.by_program) => {
                format!("{} read the same bytes of {name}: {amounts}.", named.subject(case))
            }
            () if repeat.by_library > repeat.by_program => {
                let call = if worst.doing.outer.is_pseudo() || case.library_in_log(worst).is_some()
                {
                    "The I/O library"
                } else {
                    &call
                };
                format!("{call} read the same bytes of {name} again and again: {amounts}.")
            }
            () => format!("{} read {name} again and again: {amounts}.", named.subject(case)),
        },
        evidence,
        advice: advice(case, worst, &repeat),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity, repeat: &Repeat) -> Advice {
    let (file, dataset) = (it.doing.file, it.doing.dataset.map(|id| case.run.program.dataset(id)));
    let by_library = repeat.by_library > repeat.by_ranks.max(repeat.by_program);
    // A buffer is emptied at each close, so a larger one would only read more.
    let is_anew = case.is_reopened(it);
    match dataset.and_then(hdf5::cache_for) {
        Some(cache) if by_library => {
            let how = match case.interface(it) {
                Interface::H5py => format!("pass rdcc_nbytes={cache} to h5py.File"),
                Interface::Netcdf => format!("call nc_set_var_chunk_cache with {cache} bytes"),
                _ => format!("give H5Pset_chunk_cache {cache} bytes"),
            };
            // h5py's setting is for all datasets of the file.
            let writers = &case.analysis.writers;
            let may_be_written = |file: &_| writers.is_partial || writers.files.contains_key(file);
            let change = format!(
                "The chunk cache cannot hold the chunks in use. In the source, {how}, or read whole chunks.{}",
                provisos::lossy_in(case, file.filter(may_be_written))
            );
            Advice::after(case.offer(file, Lever::ChunkCache(cache)), change)
        }
        None if by_library && dataset.is_some() && it.doing.mpi_call.is_none() => Advice::after(
            dataset
                .and_then(hdf5::sieve_for)
                .filter(|_| !is_anew)
                .and_then(|bytes| case.offer(file, Lever::SieveBuffer(bytes))),
            "HDF5's sieve buffer reads the gaps of each selection too. Read along the last dimension, or store the dataset in chunks shaped as you read it.",
        ),
        _ if it.doing.mpi_call.is_some()
            && !it.doing.is_in_collective()
            && case.view(file).is_some() =>
        {
            Advice::after(
                merging::without_sieve(case, it, false),
                format!(
                    "MPI reads the gaps of each rank's view too. {}",
                    larger::use_collectives(case, it)
                ),
            )
        }
        _ if by_library && it.doing.mpi_call.is_some() => Advice::after(
            merging::without_sieve(case, it, false)
                .filter(|_| !small::uses_collectives(case, it, false)),
            format!(
                "MPI reads the gaps between the pieces too. {}",
                larger::larger_pieces(case, it)
            ),
        ),
        _ if repeat.by_ranks >= repeat.by_program => format!(
            "Read each part on one rank only, and send it to the others that need it. {UNCHANGED}"
        )
        .into(),
        _ => format!("Keep what was read in memory, and do not read it again. {UNCHANGED}").into(),
    }
}
