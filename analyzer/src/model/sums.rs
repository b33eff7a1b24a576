//! Small sums and shares that every stage after reading works with.

use derive_more::{Add, AddAssign, Sum};

use super::{Bytes, Nanos};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum)]
pub struct Amount {
    pub calls: u64,
    pub bytes: Bytes,
    pub nanos: Nanos,
}

impl Amount {
    pub fn mean_size(&self) -> Bytes {
        self.bytes / self.calls.max(1)
    }

    pub fn mean_nanos(&self) -> f64 {
        self.nanos as f64 / self.calls.max(1) as f64
    }

    /// In bytes a second.
    pub fn rate(&self) -> f64 {
        self.bytes as f64 * 1e9 / self.nanos.max(1) as f64
    }
}

/// Finds the value with more than half of the weight, if there is one (Boyer and Moore).
#[derive(Clone, Copy, Debug, Default)]
pub struct Vote<T> {
    pub leader: T,
    pub lead: u64,
}

impl<T: PartialEq> Vote<T> {
    #[inline(always)]
    pub fn add(&mut self, value: T, weight: u64) {
        if self.leader == value {
            self.lead += weight;
        } else if self.lead >= weight {
            self.lead -= weight;
        } else {
            *self = Self { leader: value, lead: weight - self.lead };
        }
    }
}

/// `part / whole`, kept between 0 and 1.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

/// 0 up to `from`, and rising evenly to 1 at `to`. It stands where a threshold would make a cliff.
pub fn fade(value: f64, (from, to): (f64, f64)) -> f64 {
    share(value - from, to - from)
}

/// How many equal shares would be as concentrated as these.
pub fn effective_count(shares: impl Iterator<Item = f64>) -> f64 {
    let (sum, squares) =
        shares.fold((0.0, 0.0), |(sum, squares), it| (sum + it, squares + it * it));
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}
