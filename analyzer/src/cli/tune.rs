//! `iotrace tune`: runs a job several times, to find the settings under which it is fastest.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::{Outcome, output, tell, warn, whole_number};
use crate::launch::{self, Plan, Role, library};
use crate::report::Pairs;
use crate::tune::{Job, Stop, show, wishes};
use crate::{drivers, text};

const EXAMPLES: &str = "\
Examples:
  iotrace tune -- mpirun -n 64 ./app                     find the best settings in up to 8 runs
  iotrace tune --prepare 'rm -f out.nc' -- srun ./app    start each run without the old output
  iotrace tune --try GDAL_CACHEMAX=256,1024 -- ./app     also try values of your own
  iotrace tune --dry-run -- srun ./app                   list the plan, and run nothing";

const FOLDER: &str = "iotrace-tune";
const RUNS: usize = 8;
const MOST_RUNS: usize = 1000;
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Find the hints and settings under which a job is fastest
///
/// The job runs several times, and writes its outputs each time. If it changes files that it reads,
/// or appends to them, it runs only once unless --prepare puts them back. The settings to try come from what
/// its trace shows. The best is confirmed against the unchanged job, and printed as lines for your
/// job script. Ctrl-C keeps the results so far.
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// The most runs of the job, all counted [default: 8, and one for each value of --try]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    runs: Option<usize>,
    /// Values of a variable or a hint to try first; may be repeated
    #[arg(long = "try", value_name = "[PATTERN:]KEY=VALUE,...")]
    wishes: Vec<String>,
    /// A shell command to run before each run, to put back the files that the job changes
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<String>,
    /// A new or empty folder for each run's trace and output [default: iotrace-tune, numbered]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// List the plan, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// The job, with its launcher if it has one
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    let wishes = wishes::parse(&args.wishes)?;
    let runs = args.runs.unwrap_or((RUNS + wishes.len()).min(MOST_RUNS));
    ensure!(
        (1..=MOST_RUNS).contains(&runs),
        "--runs takes 1 to {MOST_RUNS}; with 4 or more a gain can be confirmed"
    );
    let library = library::find()?;
    let plan = Plan::new(&args.command, &library, None, &launch::hints::gather(&[])?)?;
    ensure!(
        plan.role == Role::Job,
        "tune starts the job itself, so put the launcher after it: iotrace tune -- srun ./app"
    );
    let notice = format!(
        "The job will run up to {}, and write its outputs each time.",
        text::plural(runs as u64, "time")
    );
    let mut doubts = Vec::new();
    for wish in &wishes {
        doubts.extend(
            launch::hints::gather(&[show::settings(wish)])?.last().and_then(drivers::doubt),
        );
    }
    doubts.dedup();
    doubts.iter().for_each(|it| warn(it));
    if args.dry_run {
        return list(&args, &wishes, &plan, notice).map(|()| ExitCode::SUCCESS);
    }
    let folder = make_folder(args.output.as_deref())?;
    tell(&format!(
        "iotrace: {notice} What it prints goes to {}, with the traces.",
        text::typed_path(&folder)
    ));
    let progress = |line: &str| tell(&format!("iotrace: {line}"));
    // It holds signals back, so it lives until the results are out.
    let mut job =
        Job::new(&args.command, args.prepare.as_deref(), &wishes, &library, &folder, &progress);
    let tuning = job.tune(runs);
    if args.json {
        output::print(&format!("{:#}\n", show::json(&tuning)))?;
    } else {
        output::print(&show::text(&tuning))?;
    }
    match tuning.stopped {
        None => Ok(ExitCode::SUCCESS),
        Some(Stop::Interrupted) => Ok(ExitCode::from(INTERRUPTED)),
        Some(stop) => bail!("{stop}"),
    }
}

fn list(args: &Args, wishes: &[Pairs], plan: &Plan, notice: String) -> Result<()> {
    let prepare = args.prepare.as_ref().map(|line| format!("Before each run: {line}"));
    let wishes = wishes.iter().map(|it| format!("To try: {}", show::settings(it)));
    let steps = [
        "First it runs unchanged, and is diagnosed. If no setting can help, that is the only run.",
        "If it changes files that it reads, or appends to them, it goes on only if --prepare puts them back.",
        "Then the most promising settings are tried, each diagnosed again. The trace decides among:",
        "  ROMIO: cb_nodes, cb_config_list, cb_buffer_size, romio_cb_write, romio_ds_write and their kin for reads",
        "  Open MPI: OMPI_MCA_fcoll, cb_nodes, cb_buffer_size, data sieving, ROMIO in place of OMPIO",
        "  Intel MPI and PnetCDF: I_MPI_FILESYSTEM, nc_driver",
        "  HDF5: hdf5_chunk_cache, hdf5_sieve_buffer, hdf5_alignment, hdf5_metadata_block",
        "  Inputs that are not cached, and are then dropped from the cache before each run: access",
        "  The program's own variables that a finding names",
        "  Lustre: the stripes of new files",
        "Last, the fastest and the unchanged job run again in turn, to tell a gain from noise.",
    ];
    let opening =
        [notice, format!("The job: {}", plan.typed)].into_iter().chain(prepare).chain(wishes);
    let lines = Vec::from_iter(opening.chain(steps.map(String::from)));
    if args.json {
        return output::print(&format!(
            "{:#}\n",
            serde_json::json!({ "best": null, "trials": [], "plan": lines })
        ));
    }
    output::print(&text::printable_lines(lines))
}

/// Nothing of an earlier search is overwritten.
fn make_folder(named: Option<&Path>) -> Result<PathBuf> {
    let numbered = (2..).map(|number| format!("{FOLDER}-{number}").into());
    for folder in [named.unwrap_or(FOLDER.as_ref()).to_owned()].into_iter().chain(numbered) {
        let context =
            || format!("cannot make the folder {}; name another with -o", folder.display());
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && named.is_none() => continue,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_empty = folder.read_dir().with_context(context)?.next().is_none();
                ensure!(is_empty, "{} is not empty; name a new folder with -o", folder.display());
            }
            made => made.with_context(context)?,
        }
        return folder.canonicalize().with_context(context);
    }
    unreachable!("the numbers do not run out")
}
