//! What the rules share: the facts of a case, the price of each activity, and words for both.

pub mod blame;
pub mod case;
pub mod code;
pub mod hdf5;
pub mod imports;
pub mod larger;
pub mod merging;
mod mpi;
pub mod price;
pub mod provisos;
mod released;
pub mod repeats;
pub mod small;
pub mod storage;
pub mod words;

/// `part / whole`, kept between 0 and 1.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

/// 0 up to `from`, and rising evenly to 1 at `to`. It stands where a threshold would make a cliff.
pub fn fade(value: f64, from: f64, to: f64) -> f64 {
    share(value - from, to - from)
}

/// How many equal shares would be as concentrated as these.
pub fn effective_count(shares: impl Iterator<Item = f64>) -> f64 {
    let (sum, squares) =
        shares.fold((0.0, 0.0), |(sum, squares), it| (sum + it, squares + it * it));
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}
