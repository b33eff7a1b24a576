//! Reads traces and explains where the I/O time went.

pub mod cli;
pub mod export;
pub mod model;
pub mod read;

pub mod render;
pub mod report;
pub mod text;
