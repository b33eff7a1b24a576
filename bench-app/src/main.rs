//! `iotrace-bench`: the collective darray benchmark, and workloads with a known fault.

mod block;
mod cli;
mod darray;
mod faults;
mod mpi;

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Options;
use crate::mpi::World;

/// What a workload measured, for people and for scripts.
struct Outcome {
    text: String,
    json: serde_json::Value,
    passed: bool,
}

fn main() -> ExitCode {
    let options = match Options::from_command_line() {
        Ok(options) => options,
        Err(status) => return status,
    };
    let world = World::start();
    let status = match options.check(world.size) {
        Ok(()) => run(&world, &options).unwrap_or_else(|error| {
            // One write, so that the ranks' lines do not mingle.
            let line = format!("iotrace-bench: rank {}: {error:#}\n", world.rank);
            eprint!("{line}");
            // The other ranks may be waiting for this one in a collective.
            world.abort()
        }),
        Err(error) if world.rank == 0 => {
            eprintln!("iotrace-bench: {error}");
            ExitCode::from(2)
        }
        Err(_) => ExitCode::SUCCESS,
    };
    world.finish();
    status
}

fn run(world: &World, options: &Options) -> Result<ExitCode> {
    let outcome = match options.fault {
        Some(fault) => faults::run(world, options, fault)?,
        None => darray::run(world, options)?,
    };
    if world.rank != 0 {
        return Ok(ExitCode::SUCCESS);
    }
    println!("{}", if options.json { outcome.json.to_string() } else { outcome.text });
    Ok(if outcome.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
