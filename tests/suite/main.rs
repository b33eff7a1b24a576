//! The end-to-end tests, one module per topic.

mod benchmark;
mod exports;
mod harness;
mod hosts;
mod runs;
