//! What the rows of the table can ask, and the values that they can quote.

use super::{Ask, levers};
use crate::case::{Case, merging, words};
use crate::drivers::{Setup, Vendor};
use crate::model::{Bytes, Interface};
use crate::source::statement;
use crate::text;
use crate::timeline::Activity;

/// A call is cut up if it is this many times as large as the requests that it makes.
const CUT_UP: Bytes = 4;
/// HDF5 reads its headers and indexes in pieces below this size.
const HDF5_METADATA: Bytes = 4096;

/// In a smaller file, opening costs more than the bytes do.
const SMALL_FILE: Bytes = 1 << 20;
/// The sizes of gfortran's buffers, unless its variables say otherwise.
const FORTRAN_BUFFERS: [(&str, &str, Bytes); 2] = [
    ("formatted", "GFORTRAN_FORMATTED_BUFFER_SIZE", 8 << 10),
    ("unformatted", "GFORTRAN_UNFORMATTED_BUFFER_SIZE", 128 << 10),
];
/// Where package managers put programs, whose users have no source at hand.
const PACKAGED: &str =
    "/usr/bin/*|/usr/sbin/*|/usr/lib*|/bin/*|*conda*/bin/*|*mamba*/bin/*|*/opt/spack/*";

/// A `*` in the pattern stands for any text.
fn is_like(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    inside
        .and_then(|it| middle.split('*').try_fold(it, |it, part| Some(it.split_once(part)?.1)))
        .is_some()
}

fn is_like_any(text: &str, patterns: &str) -> bool {
    patterns.split('|').any(|pattern| is_like(text, pattern))
}

/// Which of gfortran's buffers has the size of an activity's requests: it reads a whole one, and
/// writes one out once it is half full.
fn fortran_buffer(case: &Case, it: &Activity) -> &'static str {
    let fits = |&&(_, name, size): &&(_, _, Bytes)| {
        let set = Setup::of(case.run, None).variable(name).and_then(|it| it.parse().ok());
        let size: Bytes = set.unwrap_or(size);
        (size / 2..=size).contains(&it.amount.mean_size())
    };
    FORTRAN_BUFFERS.iter().find(fits).map_or("", |it| it.0)
}

impl Ask<'_> {
    /// Whether all of a row's conditions hold.
    pub(super) fn fits(&self, case: &Case, conditions: &str) -> bool {
        conditions.split_whitespace().all(|condition| {
            let plain = condition.trim_start_matches('!');
            let (key, choices) = plain.split_once('=').unwrap_or(("", plain));
            let is_chosen = |text: &str| is_like_any(text, choices);
            let holds = match key {
                "" => (choices.split('|'))
                    .any(|it| self.facts.contains(&it) || self.fact(case, it) == Some(true)),
                "under" => case.is_under(self.about, is_chosen),
                "loads" => (case.run.program.modules.iter())
                    .any(|it| is_chosen(text::base_name(&text::decode(&it.path)))),
                // An option's value may be a word of its own.
                "argument" => {
                    let words = &case.run.process(self.about.process).command;
                    words.iter().any(|it| is_chosen(&it.to_string()))
                        || words.windows(2).any(|it| is_chosen(&format!("{}{}", it[0], it[1])))
                }
                "can" => choices.split('|').any(|it| self.offer(case, it).flatten().is_some()),
                key => self.value(case, key).is_some_and(|it| is_chosen(&it)),
            };
            holds == (plain == condition)
        })
    }

    /// `None` for a name that only a cause can set.
    pub(super) fn fact(&self, case: &Case, name: &str) -> Option<bool> {
        let (it, doing) = (self.about, &self.about.doing);
        Some(match name {
            "else" => true,
            "stdio" => case.interface(it) == Interface::Stdio,
            "hdf5" => case.interface(it) == Interface::Hdf5,
            "netcdf" => case.interface(it) == Interface::Netcdf,
            "pnetcdf" => case.interface(it) == Interface::Pnetcdf,
            "library" => case.interface(it) == Interface::Other,
            "python" => case.is_python(it),
            "fortran" => statement(&case.program_call_beneath(it)).is_some(),
            "gfortran" => case.program_call_beneath(it).starts_with("_gfortran_"),
            "sqlite" => case.is_under(it, |name| name == "sqlite3_step"),
            "packaged" => {
                let path = case.run.process(it.process).executable.to_string();
                is_like_any(&path, PACKAGED) && text::interpreter(&path).is_none()
            }
            "many-files" => case.has_kin(it),
            "small-files" => case.moved_in_each_kin(it) < SMALL_FILE,
            "jumps" => case.jumps(it),
            "ranks" => case.run.world_size > 1,
            "intel-mpi" => Vendor::of(case.run) == Vendor::Intel,
            "write" => self.write,
            "inner" => doing.outer != doing.call,
            "hooked" => doing.is_under_library(),
            "mpi" => doing.mpi_call.is_some(),
            "collective" => doing.is_in_collective(),
            "turns" => {
                let all = &case.timeline.tracks[it.process.index()].turns;
                all.iter().any(|turns| turns.holds(&case.timeline.families, doing))
            }
            "summed" => doing.summed,
            "inferred" => doing.file.is_some_and(|file| case.run.file(file).interface.is_some()),
            "metadata" => doing.is_for_hdf5_metadata(),
            // The writes have about the size and the number of a dataset's chunks.
            "flushes-chunks" => case.run.program.datasets.iter().any(|own| {
                let size =
                    own.chunk_bytes().filter(|_| Some(own.file) == doing.file && doing.is_write());
                size.is_some_and(|size| it.amount.mean_size().checked_div(size) == Some(1))
                    && own.chunks().is_some_and(|chunks| chunks >= it.amount.calls / 2)
            }),
            "tiny" => it.amount.mean_size() < HDF5_METADATA,
            "shared" => case.users(it) > 1,
            "direct" => case.flags(it).direct,
            "synchronous" => case.is_synchronous(it),
            "reopened" => case.is_reopened(it),
            "view" => case.view(doing.file).is_some(),
            "posts" => case.posts(it),
            "has-collectives" => case.uses_collectives(it, self.write),
            "merging-pays" => merging::of(case, it).is_some(),
            "dataset" => doing.dataset.is_some(),
            "chunked" => case.dataset(it).is_some_and(|it| !it.chunk.is_empty()),
            "across-rows" => {
                case.dataset(it).zip(case.view(doing.file)).is_some_and(|(it, view)| {
                    let row = it.shape.last().map(|length| length.saturating_mul(it.element_size));
                    view.piece == it.element_size && row == view.piece.checked_add(view.gap)
                })
            }
            "filtered" => case.dataset(it).is_some_and(|it| !it.filters.is_empty()),
            "written" => {
                let writers = &case.analysis.writers;
                writers.is_partial || doing.file.is_some_and(|it| writers.files.contains_key(&it))
            }
            "cut-up" => {
                let each = it.amount.mean_size().max(1).saturating_mul(CUT_UP);
                doing.outer != doing.call && case.program_calls(it).mean_size() >= each
            }
            _ => return None,
        })
    }

    /// What the cause says goes before what the activity does.
    pub(super) fn value(&self, case: &Case, name: &str) -> Option<String> {
        if let Some((_, value)) = self.values.iter().find(|it| it.0 == name) {
            return Some(value.clone());
        }
        let (it, doing) = (self.about, &self.about.doing);
        if let Some(variable) = name.strip_prefix('$') {
            return Some(Setup::of(case.run, None).variable(variable).unwrap_or_default());
        }
        Some(match name {
            "package" => case.package_call(it).unwrap_or_default(),
            "statement" => statement(&case.program_call_beneath(it)).unwrap_or_default().to_owned(),
            "buffer" => fortran_buffer(case, it).to_owned(),
            "call" => case.program_call(it),
            "operation" => case.operation(it).map(|it| it.name.clone()).unwrap_or_default(),
            "hook" => doing.outer.name().to_owned(),
            "op" => format!("{:?}", doing.outer.op()).to_lowercase(),
            "way" => words::way(self.write).to_owned(),
            "file" => case.name(doing.file),
            "fs" => case.file_system(doing.file).to_owned(),
            "program" => case.program(it.process),
            "aim" => self.aim.to_string(),
            "aim-size" => text::bytes(self.aim),
            "cache" => case.dataset(it).and_then(levers::cache_for).unwrap_or(0).to_string(),
            // A setting for a file may reach any dataset in it.
            "filter" => (case.run.program.datasets.iter().filter(|it| Some(it.file) == doing.file))
                .find_map(|it| Some(format!("{} of {}", it.lossy_filter()?, it.title())))
                .unwrap_or_default(),
            "to-merge" => levers::needed_to_merge(case, it, self.write),
            _ => return None,
        })
    }
}
