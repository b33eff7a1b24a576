//! The end-to-end tests, one module per topic.

mod benchmark;
mod harness;
