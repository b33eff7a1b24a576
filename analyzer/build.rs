//! Builds `libiotrace.so` for the `iotrace` binary to carry, since `cargo install` installs no library.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

fn main() {
    if let Err(problem) = check_platform().and_then(|()| provide_library()) {
        println!("cargo::error={problem}");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn check_platform() -> Result<(), String> {
    let target = variable("TARGET");
    let supported = ["x86_64-", "aarch64-"].iter().any(|arch| target.starts_with(arch))
        && target.ends_with("-linux-gnu");
    supported.then_some(()).ok_or_else(|| {
        format!("iotrace supports only Linux with glibc, on x86-64 or 64-bit Arm, and not {target}")
    })
}

fn provide_library() -> Result<(), String> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo set no OUT_DIR")?);
    let carried = out.join("libiotrace.so");
    println!("cargo::rerun-if-changed=build.rs");
    // Only a release carries it, so that an edit to the library rebuilds nothing else.
    let is_check = variable("RUSTC_WORKSPACE_WRAPPER").contains("clippy-driver")
        || env::var_os("CARGO_CFG_FUZZING").is_some();
    let done = if variable("PROFILE") == "release" && !is_check {
        fs::copy(build_library(&out.join("nested"))?, &carried).map(drop)
    } else {
        fs::write(&carried, [])
    };
    done.map_err(|error| format!("cannot write {}: {error}", carried.display()))
}

/// The outer cargo holds the lock on its target folder, so this build has one of its own.
fn build_library(target_dir: &Path) -> Result<PathBuf, String> {
    for input in ["../interpose", "../Cargo.toml", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let target = variable("TARGET");
    let status = Command::new(env::var_os("CARGO").ok_or("cargo set no CARGO")?)
        .args(["build", "--locked", "--release", "--manifest-path", "../interpose/Cargo.toml"])
        .args(["--target", &target, "--target-dir"])
        .arg(target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        // Whatever the user's own profile says: thread cancellation unwinds through the hooks.
        .env("CARGO_PROFILE_RELEASE_PANIC", "unwind")
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3")
        // This halves what the loader has to write in each process.
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .stdout(Stdio::null())
        .status()
        .map_err(|error| format!("cannot start cargo to build libiotrace.so: {error}"))?;
    if !status.success() {
        return Err("building libiotrace.so failed; the compiler's messages follow".into());
    }
    Ok(target_dir.join(target).join("release/libiotrace.so"))
}
