//! Writes of two ranks to the same bytes get a warning, unless something orders them.

use iotrace_tests::{Job, Mpi, Program, Sandbox, under_both_mpis};

under_both_mpis!(unordered_writes_are_told, ordered_writes_are_not, a_write_inside_a_sieve_is_told);

fn warnings(mpi: Mpi, mode: &str, set_up: impl FnOnce(Job) -> Job) -> Vec<String> {
    let (program, sandbox) = (Program::new("programs/overlaps.c").mpi(mpi).build(), Sandbox::new());
    set_up(sandbox.mpirun(mpi, 2, program).arg(mode)).succeed();
    let report = sandbox.report();
    let all = report.warnings().iter().filter_map(|warning| warning.as_str());
    all.filter(|warning| warning.contains("overlap")).map(str::to_owned).collect()
}

fn unordered_writes_are_told(mpi: Mpi) {
    let [warning] = &warnings(mpi, "unordered", |job| job)[..] else { panic!("not one warning") };
    for words in ["out.dat overlap,", "ranks 0 and 1 both wrote 100 B at offset 100."] {
        assert!(warning.contains(words), "{warning}");
    }
}

fn ordered_writes_are_not(mpi: Mpi) {
    for mode in ["barrier", "message", "lock", "flag", "append", "sieve", "locked-gap"] {
        let romio = |job: Job| job.env("OMPI_MCA_io", "^ompio");
        assert_eq!(warnings(mpi, mode, romio), [""; 0], "{mode}");
    }
}

fn a_write_inside_a_sieve_is_told(mpi: Mpi) {
    let told = warnings(mpi, "gap", |job| job.env("OMPI_MCA_io", "^ompio"));
    assert!(told.len() == 1 && told[0].contains("romio_ds_write=disable"), "{told:?}");
}

#[test]
fn summed_calls_still_order_writes() {
    for mode in ["barrier", "message", "lock", "sieve"] {
        let folded = |job: Job| job.env("IOTRACE_BUDGET", "1k");
        assert_eq!(warnings(Mpi::Mpich, mode, folded), [""; 0], "{mode}");
    }
}

#[test]
fn ompios_sieving_is_told_with_the_setting_that_ends_it() {
    const SETTING: &str = "OMPI_MCA_fbtl_posix_write_datasieving";
    let aggregated = |job: Job| job.env("OMPI_MCA_fcoll", "vulcan");
    let told = warnings(Mpi::OpenMpi, "records", aggregated);
    assert!(told.len() == 1 && told[0].contains(&format!("{SETTING}=0")), "{told:?}");
    assert_eq!(warnings(Mpi::OpenMpi, "records", |job| aggregated(job).env(SETTING, "0")), [""; 0]);
}
