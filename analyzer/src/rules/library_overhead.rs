//! The rule `library-overhead`.

use super::support::code::Interface;
use super::support::provisos::{self, BUFFERED, IF_MOVED, LARGER_BUFFER, SYNCS, UNCHANGED};
use super::support::storage::LARGE;
use super::support::{blame, larger, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::model::{Call, Layer, Op};
use crate::text;

rule! {
    /// An I/O library is busy with work of its own, and not with the file system.
    ///
    /// Typical causes are selections built from many blocks, type conversion, very many objects or
    /// calls, and a stream that is read a character at a time. The finding names the function.
    ///
    /// **Fires when** the time in HDF5, PnetCDF or independent MPI-IO calls, less the calls beneath
    /// them, is more than copying their bytes explains; when samples fall in a library that has no
    /// hooks, such as netCDF or ADIOS2; or when a stream gets very many tiny calls.
    ///
    /// **The cure** removes that time, but for the copying.
    ///
    /// **To fix it**, give the library fewer and simpler calls.
    "library-overhead"
}

fn cure(case: &Case) -> Cure {
    let mut cure = Cure::default();
    for (at, it) in
        case.activities().filter(|(_, it)| !it.doing.call.is_pseudo() || it.doing.stack.is_some())
    {
        match it.doing.kind {
            Kind::Library if !case.is_summed(it) => cure.cut(at, Pool::Odd, 1.0),
            Kind::Buffered => cure.cut(at, Pool::Fixed, 1.0),
            _ => {}
        }
    }
    cure
}

/// The function that the program called.
fn function(case: &Case, it: &Activity) -> String {
    let sampled = it.doing.stack.map(|stack| case.sources.cached_code(stack as usize));
    match sampled {
        Some(code) => code
            .entry
            .clone()
            .or(code.function.clone())
            .or(code.library.clone())
            .unwrap_or_default(),
        None => it.doing.outer.name().to_owned(),
    }
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let named = saving.of_culprits();
    let own = named.of_worst_process();
    let mut functions = Vec::from_iter(own.by(|it| function(case, it)));
    functions.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (name, nanos) = functions.first()?;
    let like = Vec::from_iter(own.activities().filter(|it| function(case, it) == *name));
    let worst = *like.first()?;
    let samples = Vec::from_iter(like.iter().flat_map(|it| it.samples.iter().copied()));
    let library = match worst.doing.stack {
        Some(stack) => case
            .sources
            .cached_code(stack as usize)
            .library
            .clone()
            .unwrap_or("an I/O library".into()),
        None => crate::analysis::calls::layer_of(worst.doing.call)?.title().to_owned(),
    };
    let calls = like.iter().filter(|it| it.doing.call == worst.doing.call).map(|it| it.amount);
    let amount: crate::analysis::usage::Amount = calls.sum();
    let mut evidence = vec![blame::spent(case, saving)];
    let took = format!("{name} took {}", text::seconds(nanos / 1e9));
    evidence.push(match amount.calls {
        0 => format!("{took}, by samples of the stack, {}.", words::when(worst.span)),
        calls if amount.bytes > 0 => format!(
            "{took} in {}, with {} on average.",
            text::plural(calls, "call"),
            text::bytes(amount.mean_size())
        ),
        calls => format!("{took} in {}.", text::plural(calls, "call")),
    });
    let hottest = case.commonest(&samples, |code| code.function.clone()).filter(|it| it.0 != *name);
    evidence.extend(
        hottest.map(|(inner, share)| {
            format!("{} of its samples were in {inner}.", text::percent(share))
        }),
    );
    let others = functions[1..].iter().take(2).filter(|it| it.1 >= own.nanos() / 10.0);
    evidence.extend(
        others.map(|(name, nanos)| format!("{name} took another {}.", text::seconds(nanos / 1e9))),
    );
    let on =
        worst.doing.file.map(|file| format!(" on {}", case.name(Some(file)))).unwrap_or_default();
    Some(Story {
        summary: format!(
            "{} lost time inside {library} itself, {}in {name}{on}.",
            named.subject(case),
            if functions.len() > 1 { "above all " } else { "" },
        ),
        evidence,
        advice: advice(case, worst, name, amount.mean_size()).into(),
        ..Story::default()
    })
}

fn advice(case: &Case, it: &Activity, function: &str, size: u64) -> String {
    let is_transfer = matches!(it.doing.outer.op(), Op::Read | Op::Write);
    match it.doing.outer {
        _ if function.starts_with("H5Sselect") || function.starts_with("H5Scombine") => {
            let moved = |call| {
                let own = case.of_kind(Kind::Library).filter(|(_, other)| other.doing.call == call);
                own.map(|(_, other)| other.amount.bytes as f64).sum::<f64>()
            };
            let reads = moved(Call::H5Dread) > moved(Call::H5Dwrite);
            format!(
                "Each block that is added to a selection costs more than the one before. Pass all points to one H5Sselect_elements, or {}.",
                if reads { "read the whole range and pick in memory" } else { "give each rank fewer and larger blocks" }
            )
        }
        call if call.layer() == Layer::Stdio && it.doing.is_read() => format!("Move whole blocks with fread, and give the stream a buffer of 1 MiB with setvbuf. {UNCHANGED}"),
        call if call.layer() == Layer::Stdio => format!("Move whole blocks with fwrite, and give the stream a buffer of 1 MiB with setvbuf. {BUFFERED} {LARGER_BUFFER}"),
        Call::NcWait | Call::NcWaitAll | Call::NcIput | Call::NcBput | Call::NcIget => {
            format!("PnetCDF sorts and joins every piece of the requests. {}", larger::larger_pieces(case, it))
        }
        _ if is_transfer && (size as f64) < LARGE / 16.0 => format!("Call {} less often, with more data in each call. {}", case.program_call(it), provisos::fewer(&it.doing)),
        _ if is_transfer => "The calls are large, so the work is on their contents. Give the buffer in memory the type that the file has, and select regular blocks that are contiguous in both.".into(),
        call if call.op() == Op::Sync => format!(
            "Take {} out of the loop, and call it once when the data is complete. {SYNCS}",
            if case.interface(it) == Interface::H5py { "File.flush()".into() } else { case.program_call(it) }
        ),
        _ if function.starts_with("H5") && case.is_python(it) => format!("Look each dataset up once and keep it in a variable, and keep fewer and larger datasets, groups and attributes. {IF_MOVED}"),
        call if call.layer() == Layer::Hdf5 => format!("Keep fewer and larger datasets, groups and attributes, and keep those that you use open. {IF_MOVED}"),
        _ => format!("Call {function} less often, or with simpler arguments. {} The sampled code shows where its time goes.", provisos::fewer(&it.doing)),
    }
}
