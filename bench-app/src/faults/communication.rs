//! Workloads that only communicate. What slows them lies in how the job is launched.

use std::hint::black_box;

use anyhow::Result;

use super::Scene;

const STEPS: u32 = 100;

/// A fixed amount of work, a fraction of a millisecond.
fn compute() -> f64 {
    (0..100_000).fold(1.0, |value: f64, _| black_box(value).mul_add(0.5, 1.0))
}

pub fn fences(scene: &Scene) -> Result<()> {
    scene.world.with_window(|fence| {
        for _ in 0..STEPS {
            compute();
            fence();
        }
    });
    Ok(())
}

pub fn reductions(scene: &Scene) -> Result<()> {
    for _ in 0..2 * STEPS {
        scene.world.max(compute());
    }
    Ok(())
}
