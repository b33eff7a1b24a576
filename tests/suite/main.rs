//! The end-to-end tests, one module per topic.

mod benchmark;
mod command_line;
mod darshan;
mod diff;
mod exports;
mod harness;
mod hosts;
mod html;
mod runs;
mod planted;
