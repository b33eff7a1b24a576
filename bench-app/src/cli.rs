//! The command line.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::block::{Block, Size};
use crate::faults::Fault;
use crate::mpi::{self, Hint};

/// Writes and reads a block-distributed 3-D array of 32-bit integers with MPI-IO
#[derive(Parser)]
#[command(
    version,
    before_help = "Examples:
  mpirun -n 4 iotrace-bench -fname out.dat --size 256x256x256 --verify
  mpirun -n 2 iotrace-bench -fname out.dat --fault late-arrival
  mpirun -n 2 iotrace-bench -fname out.dat --fault late-arrival --fixed"
)]
pub struct Options {
    /// The file to write, replacing what is there. `-fname` works too
    #[arg(long, value_name = "FILE")]
    pub fname: PathBuf,
    /// The whole array, in elements
    #[arg(long, value_name = "XxYxZ", default_value = "128x128x128")]
    pub size: Size,
    /// Check every element that is read back
    #[arg(long)]
    pub verify: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// An MPI-IO hint; may be repeated
    #[arg(long = "hint", value_name = "KEY=VALUE")]
    pub hints: Vec<Hint>,
    /// Use MPI_File_write and MPI_File_read in place of the collective calls
    #[arg(long)]
    pub independent: bool,

    /// In place of the array, run a workload with this fault
    #[arg(long, help_heading = "Faults", conflicts_with_all = ["size", "verify", "independent"])]
    pub fault: Option<Fault>,
    /// Do the same work, following iotrace's advice for the fault
    #[arg(long, help_heading = "Faults", requires = "fault")]
    pub fixed: bool,
    /// The rank that is late, has more data, or is slow [default: the last]
    #[arg(long, help_heading = "Faults", requires = "fault", value_name = "RANK")]
    pub culprit: Option<u32>,
}

impl Options {
    /// Needs no MPI, so `--help` works where MPI cannot start. The error is the exit status.
    pub fn from_command_line() -> Result<Self, ExitCode> {
        let words =
            env::args_os().map(|word| if word == "-fname" { "--fname".into() } else { word });
        Self::try_parse_from(words).map_err(|error| {
            // The others stay quiet and succeed, or the launcher would end rank 0 in mid-sentence.
            let rank =
                ["PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"].into_iter().find_map(env::var_os);
            if rank.is_some_and(|rank| rank != "0") {
                return ExitCode::SUCCESS;
            }
            let _ = error.print();
            ExitCode::from(error.exit_code() as u8)
        })
    }

    /// Refuses what this many ranks cannot do. Every rank comes to the same answer.
    pub fn check(&self, ranks: u32) -> Result<()> {
        if let Some(culprit) = self.culprit {
            ensure!(
                culprit < ranks,
                "--culprit {culprit} is no rank: choose from 0 to {}",
                ranks - 1
            );
        }
        if let Some(fault) = self.fault {
            return fault.check(ranks, self.fixed);
        }
        let largest = Block::of(self.size, mpi::grid(ranks), 0);
        let countable = i32::try_from(largest.rows()).is_ok();
        ensure!(countable, "{} gives one rank 2^31 rows or more: use more ranks", self.size);
        Ok(())
    }
}
