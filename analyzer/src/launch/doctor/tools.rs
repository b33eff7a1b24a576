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
    let name = match given {
        [] => found()?,
        [name] => name.clone(),
        _ => return Some(given.to_vec()),
    };
    Some(vec![name, "-n".into(), "2".into()])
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
