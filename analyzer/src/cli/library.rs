//! `iotrace lib`: the path of the library, for `LD_PRELOAD`.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Outcome, output};
use crate::launch::library;

const EXAMPLES: &str = "\
Examples:
  LD_PRELOAD=$(iotrace lib) mpirun -n 4 ./app
  export IOTRACE_LIBRARY=$(iotrace lib --dir $SCRATCH/lib)    if compute nodes lack your home";

/// Print the path of libiotrace.so, unpacking it first if need be
///
/// That is IOTRACE_LIBRARY, the library installed with this program, or the copy that this program
/// carries, unpacked under ~/.cache/iotrace. Many ranks may ask at once.
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// Put the library into this folder
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Outcome {
    let path = args.dir.map_or_else(library::find, |folder| library::copy_to(&folder))?;
    output::stream(|out| out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat()))
}
