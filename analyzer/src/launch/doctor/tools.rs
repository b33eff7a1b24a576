//! Chooses the launcher and the compiler that the user would.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::launch::command::{self, Starter, Word, which};
use crate::launch::environment::variable;

/// What was given, or else what is on `PATH`. A launcher without options starts two ranks.
pub fn launcher(given: &[OsString]) -> Option<Vec<OsString>> {
    let found = || {
        // Outside an allocation `srun` would queue a job that nobody asked for.
        let srun = variable("SLURM_JOB_ID").map(|_| "srun");
        let mut names = ["mpirun", "mpiexec"].into_iter().chain(srun);
        names.find(|name| which(name).is_some()).map(OsString::from)
    };
    let words = match given {
        [] => vec![found()?],
        [line] => words(line),
        _ => given.to_vec(),
    };
    let ranks = if words.len() == 1 { vec!["-n".into(), "2".into()] } else { Vec::new() };
    Some([words, ranks].concat())
}

/// A command that may have come with its options in one word, as `MPICC="mpicc -m64"` does.
pub fn words(line: &OsStr) -> Vec<OsString> {
    let text = line.to_str().filter(|text| !text.trim().is_empty() && which(line).is_none());
    text.map_or_else(|| vec![line.into()], |text| text.split_whitespace().map(Into::into).collect())
}

/// `MPICC`, the compiler beside the launcher (`mpicc.mpich` for `mpirun.mpich`), or the one on `PATH`.
pub fn compiler(launcher: &[OsString]) -> Option<OsString> {
    let sibling = || {
        let words = command::read(launcher);
        let is_mpi = |word: &Word| matches!(word, Word::Starter(Starter::OpenMpi | Starter::Hydra));
        let path = which(&launcher[words.iter().position(is_mpi)?])?;
        let plain = path.with_file_name("mpicc");
        let suffix = path.extension().unwrap_or(OsStr::new(""));
        which(plain.with_extension(suffix)).or_else(|| which(plain))
    };
    let cray = || variable("CRAYPE_VERSION").and_then(|_| which("cc"));
    variable("MPICC")
        .or_else(|| sibling().or_else(|| which("mpicc")).or_else(cray).map(PathBuf::into_os_string))
}
