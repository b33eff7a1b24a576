//! The end-to-end tests, one module per topic.

mod accuracy;
mod advice;
mod benchmark;
mod command_line;
mod communication;
mod darshan;
mod diff;
mod exports;
mod harness;
mod hazards;
mod hosts;
mod html;
mod install;
mod launch;
mod planted;
mod recording;
mod runs;
mod simulator;
mod strace;
mod survival;
mod trouble;
