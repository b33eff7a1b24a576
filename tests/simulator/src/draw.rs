//! The random distributions that the simulator draws from.

use std::ops::Range;

pub use fastrand::Rng;

pub trait Draw {
    fn between(&mut self, range: Range<f64>) -> f64;

    /// Each order of magnitude is equally likely.
    fn magnitude(&mut self, range: Range<f64>) -> f64 {
        self.between(range.start.ln()..range.end.ln()).exp()
    }

    fn whole_magnitude(&mut self, low: u64, high: u64) -> u64 {
        self.magnitude(low as f64..high as f64).round() as u64
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.between(0.0..1.0) < probability
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0.0..choices.len() as f64) as usize]
    }

    /// A factor near 1: bell-shaped with deviation `spread`, and a rare stall far above that.
    fn jitter(&mut self, spread: f64) -> f64 {
        let bell: f64 = (0..3).map(|_| self.between(-1.0..1.0)).sum();
        let stall = if self.chance(0.002) { self.between(3.0..8.0) } else { 0.0 };
        1.0 + spread * (bell + stall)
    }
}

impl Draw for Rng {
    fn between(&mut self, range: Range<f64>) -> f64 {
        range.start + self.f64() * (range.end - range.start)
    }
}
