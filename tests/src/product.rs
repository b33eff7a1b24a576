//! Finds the product's files, and first brings them up to date.
//!
//! `IOTRACE_TEST_BIN` names a folder that already holds `libiotrace.so`, `iotrace` and `analyze`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::Mpi;
use crate::lock::Cores;

/// The top of the repository.
pub fn root() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("tests/ is inside the workspace")
}

/// Cargo's target folder.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// `libiotrace.so`, always optimised: that is the code which runs in users' signal handlers.
pub fn library() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    once(&PATH, || folder_with("iotrace-interpose", true).join("libiotrace.so"))
}

/// The `iotrace` command, in the profile under test.
pub fn iotrace() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    once(&PATH, || folder_with("iotrace", !cfg!(debug_assertions)).join("iotrace"))
}

/// The `analyze` command, in the profile under test.
pub fn analyze() -> PathBuf {
    iotrace().with_file_name("analyze")
}

/// `iotrace-bench` for one MPI. Each has its own target folder, as `mpi-sys` ignores a new `MPICC`.
pub fn bench(mpi: Mpi) -> &'static Path {
    static PATHS: [OnceLock<PathBuf>; 2] = [OnceLock::new(), OnceLock::new()];
    once(&PATHS[mpi as usize], || {
        let target = target_dir().join(mpi.name());
        let mut cargo = cargo_build("iotrace-bench", true);
        cargo.env("MPICC", mpi.tool("mpicc")).arg("--target-dir").arg(&target);
        build(cargo);
        target.join("release/iotrace-bench")
    })
}

/// A command of the Python environment that `scripts/setup.sh` makes, such as `python`.
pub fn python_tool(name: &str) -> PathBuf {
    let path = target_dir().join("venv/bin").join(name);
    assert!(path.exists(), "{} is missing: run scripts/setup.sh", path.display());
    path
}

fn once(path: &'static OnceLock<PathBuf>, make: impl FnOnce() -> PathBuf) -> &'static Path {
    path.get().unwrap_or_else(|| {
        // Cores first: a test that runs alone may be the next to ask for this path.
        let _cores = Cores::claim(false);
        path.get_or_init(make)
    })
}

fn folder_with(package: &str, release: bool) -> PathBuf {
    if let Some(folder) = env::var_os("IOTRACE_TEST_BIN") {
        return root().join(folder);
    }
    build(cargo_build(package, release));
    target_dir().join(if release { "release" } else { "debug" })
}

fn cargo_build(package: &str, release: bool) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(["build", "--quiet", "--package", package]);
    cargo.args(release.then_some("--release"));
    // Build scripts watch some of the variables that cargo sets for a test, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// Runs a compiler, and fails with its messages.
pub(crate) fn build(mut command: Command) {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot start {command:?}: {error}; scripts/setup.sh installs the tools")
    });
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{messages}");
}
