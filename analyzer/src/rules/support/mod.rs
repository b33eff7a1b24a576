//! What the rules share: the facts of a case, the accounts of time, and words for both.

pub mod case;
pub mod hdf5;
pub mod ledger;
mod libraries;
pub mod loss;
pub mod mpi;
pub mod small;
mod source;
pub mod verdict;
pub mod words;

/// A busy machine can stall a process for nearly this many seconds, so a smaller loss that rests
/// on comparing times says nothing.
pub const NOISE: f64 = 0.1;

/// `part / whole`, kept between 0 and 1.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}
