//! The rule `repeated-reads`.

use super::prelude::*;
use super::support::repeats::{self, BY_LIBRARY, BY_RANKS, Repeat};
use crate::advice::call_name;
use crate::source::{Code, decodes};

rule! {
    /// The same bytes are read more than once, by one rank or by all.
    ///
    /// Typical causes are an input that every rank reads whole, and an HDF5 chunk cache that is too
    /// small, so that each call reads and inflates the same chunks again.
    ///
    /// **Fires when** more bytes of a file are read than differ. What a library or other ranks
    /// repeat counts whole. A program's own passes count once there are more than two. A file that is
    /// replaced, or emptied and written anew, has new bytes.
    ///
    /// **The cure** reads each byte once, and saves the same share of parsing and inflating it.
    ///
    /// **To fix it**, read each part on one rank and send it to those that need it, keep in memory
    /// what you read, or raise the chunk cache.
    "repeated-reads"
}

/// From this many times over, a library's or the ranks' repeats explain a file's other requests.
const NOTABLE: f64 = 1.5;
/// With this share of all bytes that a process read, a file is the source of what it decoded.
const ONLY_INPUT: f64 = 0.9;

/// The inflating and parsing that no operation ties to a file, each with its share of the activity, by the file
/// that is its process's only input.
fn loose_decoding<'a>(case: &Case<'a>) -> BTreeMap<FileId, Vec<(&'a Activity, f64)>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let is_loose = |it: &&Activity| it.doing.stack.is_some() && it.doing.operation.is_none();
    for it in case.of_kind(Kind::Compression).chain(case.of_kind(Kind::Text)).filter(is_loose) {
        let mut read = BTreeMap::<_, f64>::new();
        let own = case.timeline.of_process(it.process).iter();
        for it in own.filter(|it| it.doing.kind.is_leaf() && it.doing.is_read()) {
            *read.entry(it.doing.file).or_default() += it.amount.bytes as f64;
        }
        let least = ONLY_INPUT * read.values().sum::<f64>();
        let way = |code: &Code| code.function.as_deref().filter(|it| decodes(it)).map(drop);
        let file = read.iter().find(|it| *it.1 > least).and_then(|it| *it.0);
        if let Some((file, ((), share))) = file.zip(case.commonest(&it.samples, way)) {
            all.entry(case.lasting(file)).or_default().push((it, share));
        }
    }
    all
}

fn cures(case: &Case) -> Vec<Cure> {
    let loose = loose_decoding(case);
    let cure = |own: Vec<&Activity>| {
        let repeat =
            repeats::of(case, false, &own).filter(|_| !repeats::moves_data_around(case, &own))?;
        let decoding = loose.get(&case.lasting(own[0].doing.file?)).map_or(&[][..], Vec::as_slice);
        let is_cause = repeat.by_library * repeat.by_ranks > repeat.by_program.max(NOTABLE)
            || !decoding.is_empty();
        let depth = if is_cause { Depth::Cause } else { Depth::Pattern };
        let busiest = own.iter().max_by_key(|it| (it.doing.is_read(), it.amount.bytes))?.place;
        let mut cure = Cure::new(depth, move |case, saving| tell(case, saving, repeat, busiest));
        decoding.iter().for_each(|&(it, share)| cure.shorten(it, share * repeat.waste()));
        // Reads for the sake of a write, or of HDF5's metadata, have rules of their own.
        let reads = own
            .into_iter()
            .filter(|it| it.doing.outer.op() == Op::Read && it.doing.kind != Kind::PeerIo);
        Some(
            cure.because(repeat.cause())
                .counted()
                .with_work(repeat.work())
                .saving(repeat.waste(), reads),
        )
    };
    repeats::by_file(case).filter_map(cure).collect()
}

/// `busiest` is the place of the file's main reads, for when all that is saved is decoding.
fn tell<'a>(case: &Case<'a>, saving: &Saving<'a>, repeat: Repeat, busiest: u32) -> Story<'a> {
    let (named, own) = (saving.of_culprits(), saving.of_worst_process());
    let worst = Some(named.worst).filter(|it| it.doing.file.is_some());
    let worst = worst.unwrap_or(&case.timeline.activities[busiest as usize]);
    let call = call_name(case, worst);
    let library = if worst.doing.outer.is_pseudo() || !case.run.knows.nesting {
        "The I/O library"
    } else {
        &call
    };
    let (library, did, how) = match repeat.cause() {
        BY_RANKS => (None, "read the same bytes of", ""),
        BY_LIBRARY => (Some(library.into()), "read the same bytes of", " again and again"),
        _ => (None, "read", " again and again"),
    };
    let sizes = case.dataset(worst).and_then(|it| it.chunk_bytes().zip(it.chunk_cache));
    Story::new(worst, String::new())
        .of_each_file(&named, library, [did, how, &repeat.amounts()])
        .on_file(worst.doing.file)
        .and(format!(
            "{} spent {} on bytes that had been read before, in {call}.",
            own.subject(),
            time(own.nanos())
        ))
        .and(repeat.caveat())
        .and(
            sizes.map(|it| {
                format!("A chunk has {}, and the chunk cache {}.", bytes(it.0), bytes(it.1))
            }),
        )
        .fact(repeat.cause(), true)
        .fact("by-commands", named.processes().len() > 1 && case.run.world_size == 0)
}
