//! Says what became of a hint that the user added: its effect, its risk, and what to use instead.

use iotrace_format::hint::{self, CHUNK_CACHE, Hint, SIEVE_BUFFER};

use super::levers::Lever;
use super::library::Vendor;
use super::setup::Setup;
use super::{keys, risks};
use crate::model::{AddedHint, FileId, Run, program::Dataset};
use crate::report::{Applied, Pairs, Writers};
use crate::text;

/// A hint is judged on this many of its files at most, as each look goes through all opens.
const FILES: usize = 16;

const VARIABLE_OWNERS: [(&str, &[Vendor]); 4] = [
    ("OMPI_", &[Vendor::OpenMpi]),
    ("I_MPI_", &[Vendor::Intel]),
    ("MPICH_", &[Vendor::Mpich, Vendor::Intel, Vendor::Cray]),
    ("MPIR_", &[Vendor::Mpich, Vendor::Intel, Vendor::Cray]),
];

/// What is wrong with a hint whatever the job does, in sentences.
pub fn doubt(hint: &Hint) -> Option<String> {
    let risk = risks::known_beforehand(hint);
    risk.map(|why| format!("The setting {hint} can damage data. {why}"))
        .or_else(|| keys::doubt(hint))
}

pub fn applied(run: &Run, writers: &Writers) -> Vec<Applied> {
    let row = |added: &AddedHint| {
        let Hint { pattern, key, value } = added.hint.clone();
        let files = if keys::is_for_pnetcdf(&key) { 0 } else { added.files.len() as u64 };
        let no_effect = no_effect(run, writers, added);
        // A value that MPI lowered, such as a count of aggregators, may still have changed things.
        let risk = risks::in_run(run, writers, added);
        let withheld = withheld(run, writers, added);
        Applied { pattern, key, value, files, no_effect, risk, withheld }
    };
    run.added_hints.iter().map(row).collect()
}

fn withheld(run: &Run, writers: &Writers, added: &AddedHint) -> Option<String> {
    let job = Some(Setup::of(run, None)).filter(|_| added.hint.key == CHUNK_CACHE)?;
    let is_spared = |it: &Dataset| added.files.contains(&it.file) && !job.got_cache(it);
    let (dataset, filter) = risks::lossy_written(run, writers).find(|it| is_spared(it.0))?;
    Some(format!(
        "Dataset {} in {} kept its own cache: its filter {filter} may be lossy, and another cache would then change the stored values.",
        dataset.title(),
        job.name_of(dataset.file),
    ))
}

fn no_effect(run: &Run, writers: &Writers, added: &AddedHint) -> Option<String> {
    let (hint, job) = (&added.hint, Setup::of(run, None));
    let which = hint.pattern.as_ref().map_or(String::new(), |it| format!(" named {it}"));
    if hint::is_variable(&hint.key) {
        return keys::doubt(hint).or_else(|| job.why_variable_failed(hint));
    } else if hint.key == hint::ACCESS {
        let unused = format!(
            "No traced file{which} was opened for reading, or a later hint took its place."
        );
        return added.files.is_empty().then_some(unused);
    } else if keys::is_for_pnetcdf(&hint.key) {
        return job.why_pnetcdf_failed(hint);
    } else if job.uses_gio() && !hint::PROPERTIES.contains(&&*hint.key) {
        let offer = job.offer(&[Lever::OtherDriver], writers).filter(|it| !it.settings.is_empty());
        let add = offer.map(|it| format!("Add {}, or put", options(&it.settings)));
        let add = add.as_deref().unwrap_or("Put");
        return Some(format!("PnetCDF did not use MPI-IO. {add} it into PNETCDF_HINTS."));
    } else if added.files.is_empty() {
        let library = if hint::PROPERTIES.contains(&&*hint.key) { "HDF5" } else { "MPI-IO" };
        let how = if keys::is_for_writing(&hint.key) { " for writing" } else { "" };
        let unused = format!("No traced file{which} was opened{how} through {library}.");
        return keys::doubt(hint).or(Some(unused));
    }
    let on_file = |&file: &FileId| Setup::of(run, Some(file)).why_failed(hint, writers);
    let reasons: Option<Vec<String>> = added.files.iter().take(FILES).map(on_file).collect();
    reasons?.into_iter().next()
}

impl Setup<'_> {
    fn why_variable_failed(&self, hint: &Hint) -> Option<String> {
        let owners = VARIABLE_OWNERS.iter().find(|(prefix, _)| hint.key.starts_with(prefix));
        match self.variable(&hint.key) {
            _ if owners.is_some_and(|(_, vendors)| !vendors.contains(&self.vendor)) => {
                Some("It is a variable of an MPI library that the job did not use.".into())
            }
            // Only an MPI job's variables are in its trace, and only those of its libraries.
            _ if self.run.world_size == 0 || !hint::is_library_variable(&hint.key) => None,
            Some(value) if value.split(';').any(|part| part == hint.value) => None,
            Some(value) => {
                Some(format!("The ranks got {value} instead, as from the launcher's options."))
            }
            None => Some(
                "The ranks did not have this variable. Export it, or use iotrace run --hint."
                    .into(),
            ),
        }
    }

    fn why_pnetcdf_failed(&self, hint: &Hint) -> Option<String> {
        let (given, wanted) =
            (self.variable(keys::PNETCDF_HINTS).unwrap_or_default(), hint.to_string());
        if !self.uses_pnetcdf() {
            Some("The job used no variable of PnetCDF.".into())
        } else if given.split(';').all(|own| own != wanted) && !self.run.program.is_anonymous {
            Some("PnetCDF takes its own hints for all files from PNETCDF_HINTS. Set that, or use iotrace run --hint with no pattern.".into())
        } else {
            None
        }
    }

    fn why_failed(&self, hint: &Hint, writers: &Writers) -> Option<String> {
        let Hint { key, value, .. } = hint;
        if self.added(key).is_some_and(|last| last != value) {
            return Some("A later hint of the same key took its place.".into());
        }
        let why = match &**key {
            CHUNK_CACHE if self.datasets().all(|it| it.chunk.is_empty()) => {
                "No chunked dataset was used.".into()
            }
            SIEVE_BUFFER if self.uses_mpi_io() => {
                "HDF5 does not sieve a file that it opens through MPI-IO.".into()
            }
            _ if hint::PROPERTIES.contains(&&**key) => return None,
            _ => match (self.hint(key), keys::doubt(hint)) {
                (Some(used), _) if used.eq_ignore_ascii_case(value) => return None,
                (_, Some(doubt)) => return Some(doubt),
                (Some(used), _) => format!("{key}={used} is in effect."),
                // ROMIO does not report every hint that it reads, but it reads those of the table.
                (None, _) if self.honours(key) => return None,
                (None, _) => format!("{} ignores it.", self.driver_name()),
            },
        };
        Some(match self.instead(hint, writers) {
            Some(settings) => format!("{why} Use {}.", options(&settings)),
            None => why,
        })
    }

    /// The settings that do here what the hint does elsewhere.
    fn instead(&self, hint: &Hint, writers: &Writers) -> Option<Pairs> {
        let (write, number) = (hint.key.ends_with("write"), hint.value.parse::<u32>().ok());
        let lever = match (&*hint.key, &*hint.value.to_lowercase()) {
            ("romio_cb_write" | "romio_cb_read", "enable") => Some(Lever::Aggregate { write }),
            ("romio_cb_write" | "romio_cb_read", "disable") => Some(Lever::NoAggregation { write }),
            ("romio_ds_write" | "romio_ds_read", "disable") => Some(Lever::NoSieving { write }),
            ("collective_buffering", "true") => Some(Lever::Aggregate { write: true }),
            ("collective_buffering", "false") => Some(Lever::NoAggregation { write: true }),
            ("cb_nodes", _) => number.map(Lever::Aggregators),
            ("striping_factor" | "stripe_width", _) => number.map(Lever::Stripes),
            _ => None,
        };
        let is_romios = self.is_ompio() && keys::is_for_romio(&hint.key);
        let levers = lever.into_iter().chain(is_romios.then_some(Lever::OtherDriver));
        let offers = levers.filter_map(|lever| self.offer(&[lever], writers));
        offers.map(|offer| offer.settings).find(|settings| !settings.is_empty())
    }
}

fn options(settings: &Pairs) -> String {
    text::command_line(super::lines::options(settings))
}
