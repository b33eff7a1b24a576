//! The binary interface of an MPI is recognised however its libraries are split.

use std::path::PathBuf;

use iotrace_tests::{Program, Sandbox};

fn part(flags: &str, needed: &[&PathBuf]) -> PathBuf {
    let program = Program::new("programs/mock_mpi/mock.c").flags(flags.split(' '));
    let needed = needed.iter().map(|path| path.display().to_string());
    program.flags(["-Wl,--no-as-needed"]).flags(needed).build()
}

fn library(flags: &str, needed: &[&PathBuf]) -> PathBuf {
    part(&format!("-shared -fPIC {flags}"), needed)
}

fn traces_a_barrier(libraries: &[&PathBuf]) -> bool {
    let sandbox = Sandbox::new();
    sandbox.job(part("-DPROGRAM", libraries)).succeed();
    let report = sandbox.report();
    let is_traced = report["calls"].to_string().contains("MPI_Barrier");
    assert_eq!(report["warnings"].to_string().contains("binary interface"), !is_traced);
    is_traced
}

#[test]
fn handles_may_lie_apart_from_the_functions_as_in_open_mpi_6() {
    let handles = library("-DHANDLES", &[]);
    assert!(traces_a_barrier(&[&library("-DFUNCTIONS", &[&handles]), &handles]));
}

#[test]
fn a_wrapper_is_not_taken_for_the_mpi_that_it_needs() {
    let handles = library("-DHANDLES", &[]);
    let (split, whole) =
        (library("-DFUNCTIONS", &[&handles]), library("-DHANDLES -DFUNCTIONS", &[]));
    assert!(!traces_a_barrier(&[&library("-DWRAPPER", &[&split]), &split, &handles]));
    assert!(!traces_a_barrier(&[&library("-DWRAPPER", &[&whole]), &whole]));
}
