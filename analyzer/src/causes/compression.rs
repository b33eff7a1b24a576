//! The rule `compression`.

use super::prelude::*;
use super::support::sampled;
use crate::source::{self, Code};
use crate::text::base_name;

rule! {
    /// Data is compressed or inflated.
    ///
    /// Compression often takes ten times as long as moving the bytes, and none of it shows in a
    /// read or write. Where one rank compresses for all, the others wait.
    ///
    /// **Fires when** samples fall in zlib, zstd, LZ4, bzip2, xz, szip, Blosc or their like, or a
    /// command such as `gzip` runs. With no samples, HDF5's own time on datasets with filters stands for it.
    ///
    /// **The cure** removes that time. The larger file that you would then write is not weighed.
    ///
    /// **To fix it**, use a lower level or a faster lossless method, let all ranks share the work, or
    /// compress after the job.
    "compression"
}

/// The endings of compressed files.
const PACKED: [&str; 7] = ["gz", "bz2", "xz", "zst", "lz4", "tgz", "bgz"];

/// Whether a command that only compresses, such as `gzip`, was told to do the opposite.
fn command_inflates(case: &Case, it: &Activity) -> Option<bool> {
    let process = case.run.process(it.process);
    source::compressor(&process.executable.to_string())?;
    // Where its arguments are withheld, only the largest file that it uses tells.
    if case.run.program.is_anonymous {
        let own = case.timeline.of_process(it.process).iter();
        let largest = &own.max_by_key(|it| it.amount.bytes)?.doing;
        return Some(
            PACKED.contains(&case.name(largest.file).rsplit('.').next()?) == largest.is_read(),
        );
    }
    let (name, arguments) = process.command.split_first()?;
    let asks = |word: String| match word.strip_prefix("--") {
        Some(long) => ["decompress", "uncompress", "test"].contains(&long),
        None => word.starts_with('-') && word.contains(['d', 't']),
    };
    let is_alias = ["un", "cat"].iter().any(|it| base_name(&name.to_string()).contains(it));
    Some(is_alias || arguments.iter().map(ToString::to_string).any(asks))
}

fn cures(case: &Case) -> Vec<Cure> {
    let is_sampled = case.timeline.is_sampled;
    let is_filtered = |it: &&Activity| case.dataset(it).is_some_and(|it| !it.filters.is_empty());
    let (unpacking, others): (Vec<_>, Vec<_>) =
        case.of_kind(Kind::Compression).partition(|it| command_inflates(case, it) == Some(true));
    let unsampled = case.of_kind(Kind::Library).filter(|_| !is_sampled).filter(is_filtered);
    let cure = |own: Vec<_>| Cure::new(Depth::Pattern, tell).removing(Pool::Fixed, own.into_iter());
    vec![cure(others).removing(Pool::Odd, unsampled), cure(unpacking).because("unpacking")]
}

fn tell<'a>(case: &Case, saving: &Saving<'a>) -> Story<'a> {
    let (named, worst) = (saving.of_culprits(), saving.worst);
    // One operation may compress, and another inflate.
    let samples = named.only(|it| it.operation == worst.doing.operation).samples();
    let function = case.commonest(&samples, |code| code.function.clone()).map(|it| it.0);
    let entry = |code: &Code| code.entry.clone().filter(|_| code.function == function);
    let entry = case.commonest(&samples, entry).map(|it| it.0);
    let command = command_inflates(case, worst);
    let by_call = worst.doing.stack.is_none().then(|| worst.doing.is_read());
    let inflates = command.or(function.as_deref().map(source::decodes)).or(by_call);
    let (what, file, inferred) =
        inflates.map(|it| sampled::files(case, &named, !it)).unwrap_or_default();
    let under = entry.filter(|it| Some(it) != function.as_ref()).map(|it| format!(", under {it}"));
    let place = function.map(|function| format!(", in {function}{}", under.unwrap_or_default()));
    let method = if command.is_some() {
        format!("The command does nothing else, so these are its seconds on a core.{inferred}")
    } else if named.samples().is_empty() {
        "The run has no samples, so this is HDF5's own time on datasets with filters.".into()
    } else {
        format!("The time comes from samples of the stack, {}.{inferred}", when(named.span()))
    };
    let filters = case.dataset(worst).filter(|it| !it.filters.is_empty()).map(|dataset| {
        let filters = Vec::from_iter(dataset.filters.iter().map(|filter| filter.1.to_string()));
        format!("Dataset {} has the filters {}.", dataset.title(), filters.join(", "))
    });
    let (verb, what) = (
        inflates.map_or("compressed or inflated", |it| if it { "inflated" } else { "compressed" }),
        what.unwrap_or("data".into()),
    );
    Story::new(worst, format!("{} {verb} {what}{}.", named.subject(), place.unwrap_or_default()))
        .and(saving.spent())
        .and(method)
        .and(filters)
        .and_if(
            2 * named.processes().len() <= case.run.world_size as usize,
            "The other ranks took no share in it.",
        )
        .fact("inflates", inflates == Some(true))
        .on_file(file)
}
