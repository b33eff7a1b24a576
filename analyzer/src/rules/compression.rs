//! The rule `compression`.

use super::support::code::Interface;
use super::support::{blame, words};
use super::weigh::Pool;
use super::{Case, Cure, Saving, Story};
use crate::analysis::timeline::{Activity, Kind};
use crate::model::program::Dataset;

rule! {
    /// Data is compressed or inflated.
    ///
    /// Compression often takes ten times as long as moving the bytes, and none of it shows in a
    /// read or write. Where one rank compresses for all, the others wait.
    ///
    /// **Fires when** samples fall in zlib, zstd, LZ4, bzip2, xz, szip, Blosc or their like. In a
    /// run with no samples, HDF5's own time on datasets with filters stands for it.
    ///
    /// **The cure** removes that time. The larger file that you would then write is not weighed.
    ///
    /// **To fix it**, use a lower level or a faster lossless method, let all ranks share the work, or
    /// compress after the job.
    "compression"
}

fn filtered<'a>(case: &Case<'a>, it: &Activity) -> Option<&'a Dataset> {
    Some(case.run.program.dataset(it.doing.dataset?)).filter(|dataset| !dataset.filters.is_empty())
}

fn cure(case: &Case) -> Cure {
    let (mut cure, is_sampled) = (Cure::default(), case.timeline().is_sampled());
    for (at, it) in case.activities() {
        match it.doing.kind {
            Kind::Compression => cure.cut(at, Pool::Fixed, 1.0),
            Kind::Library if !is_sampled && filtered(case, it).is_some() => {
                cure.cut(at, Pool::Odd, 1.0)
            }
            _ => {}
        }
    }
    cure
}

fn tell(case: &Case, saving: &Saving) -> Option<Story> {
    let (named, worst) = (saving.of_culprits(), saving.worst()?);
    let samples = Vec::from_iter(named.activities().flat_map(|it| it.samples.iter().copied()));
    let function = case.commonest(&samples, |code| code.function.clone()).map(|it| it.0);
    let entry = case.commonest(&samples, |code| code.entry.clone()).map(|it| it.0);
    let inflates = |name: &String| {
        ["inflate", "decomp", "uncomp", "decod", "gzread"]
            .iter()
            .any(|it| name.to_lowercase().contains(it))
    };
    let verb = if function.as_ref().map_or(worst.doing.is_read(), inflates) {
        "inflated"
    } else {
        "compressed"
    };
    let inferred = || blame::files_served(case, &named, verb == "compressed");
    let (what, file) = named.file().map(|file| (named.files(case), file)).or_else(inferred).unzip();
    let what = what.unwrap_or("data".into());
    let under = entry
        .filter(|entry| Some(entry) != function.as_ref())
        .map(|entry| format!(", under {entry}"));
    let place = function.map(|function| format!(", in {function}{}", under.unwrap_or_default()));
    let own = named.of_worst_process();
    let mut evidence = vec![
        blame::spent(case, saving),
        match place {
            Some(_) => {
                let inferred = if file == named.file() { "" } else { blame::INFERRED };
                format!(
                    "The time comes from samples of the stack, {}.{inferred}",
                    words::when(own.span())
                )
            }
            None => "The run has no samples, so this is HDF5's own time on datasets with filters."
                .into(),
        },
    ];
    if let Some(dataset) = filtered(case, worst) {
        let filters = Vec::from_iter(dataset.filters.iter().map(|filter| filter.1.to_string()));
        evidence.push(format!(
            "Dataset {} has the filters {}.",
            dataset.title(),
            filters.join(", ")
        ));
    }
    let is_alone =
        case.run.world_size > 1 && 2 * named.culprits().len() <= case.run.world_size as usize;
    evidence.extend(is_alone.then(|| "The other ranks took no share in it.".to_owned()));
    let change = match case.interface(worst) {
        _ if verb == "inflated" => {
            "Keep a copy that is not compressed for runs that read it often, or a copy made with a faster lossless method such as zstd or LZ4. Make it anew whenever the original changes."
        }
        Interface::H5py => {
            "Create the dataset with no compression, or with the faster compression=\"lzf\" if only h5py will read it: HDF5's own tools cannot."
        }
        Interface::Hdf5 => {
            "Lower the level of H5Pset_deflate, or drop it and compress into a new file after the job with h5repack. Keep the old file until the new one lists every dataset: h5repack leaves out those whose filter it lacks."
        }
        Interface::Netcdf => {
            "Drop nc_def_var_deflate, and compress into a new file after the job with nccopy -d. Or use nc_def_var_zstandard, if every reader has that filter."
        }
        _ => {
            "Write the data plain and compress it after the job, or choose a lower level, or a faster lossless method such as zstd if the file's readers know it."
        }
    };
    Some(Story {
        summary: format!("{} {verb} {what}{}.", named.subject(case), place.unwrap_or_default(),),
        evidence,
        file,
        advice: change.into(),
        ..Story::default()
    })
}
