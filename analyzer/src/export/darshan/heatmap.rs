//! One rank's HEATMAP records.

use std::io;
use std::ops::Range;

use super::container::{Container, push_words};
use crate::model::counters::Activity;
use crate::model::{Bytes, Layer, Nanos, seconds};
use crate::read::darshan::format::{HEATMAPS, Module};

/// Darshan doubles this step until the run fits.
const FIRST_STEP: Nanos = 100_000_000;
const MOST_STEPS: u64 = 200;

pub struct Heat {
    step: Nanos,
    steps: usize,
    /// For each of [`HEATMAPS`], read and written in each step; empty while the layer is idle.
    bytes: [Vec<[Bytes; 2]>; 3],
}

impl Heat {
    pub fn new(duration: Nanos) -> Self {
        let step = FIRST_STEP * duration.div_ceil(FIRST_STEP * MOST_STEPS).next_power_of_two();
        Self { step, steps: duration.div_ceil(step).max(1) as usize, bytes: Default::default() }
    }

    /// Shares `bytes` among the steps of `span` in proportion, losing none to rounding.
    pub fn add(&mut self, layer: Layer, write: bool, span: Range<Nanos>, bytes: Bytes) {
        let Some(map) = HEATMAPS.iter().position(|(own, ..)| *own == layer && bytes > 0) else {
            return;
        };
        let map = &mut self.bytes[map];
        map.resize(self.steps, [0; 2]);
        let step_of = |at: Nanos| ((at / self.step) as usize).min(self.steps - 1);
        let (last, mut given) = (step_of(span.end.max(span.start)), 0);
        for (step, both) in map[..=last].iter_mut().enumerate().skip(step_of(span.start)) {
            let mut due = bytes;
            if step < last {
                let passed = u128::from((step as u64 + 1) * self.step - span.start);
                due = (u128::from(bytes) * passed / u128::from(span.end - span.start)) as u64;
            }
            both[usize::from(write)] += due - given;
            given = due;
        }
    }

    pub fn copy(&mut self, activity: &Activity) {
        for (step, [read, written]) in (0..).zip(activity.bytes.iter().copied()) {
            let start = activity.start + step * activity.step;
            for (write, bytes) in [(false, read), (true, written)] {
                self.add(activity.layer, write, start..start + activity.step, bytes);
            }
        }
    }

    pub fn put(&self, rank: i64, log: &mut Container) -> io::Result<()> {
        let maps = HEATMAPS.iter().zip(&self.bytes);
        for (&(_, _, id), map) in maps.filter(|(_, map)| !map.is_empty()) {
            log.add(Module::HEATMAP, (id, rank), |out| {
                let pointers = [0, 0];
                push_words(out, [seconds(self.step).to_bits(), map.len() as u64]);
                push_words(out, pointers);
                push_words(out, map.iter().map(|[_, written]| *written));
                push_words(out, map.iter().map(|[read, _]| *read));
            })?;
        }
        Ok(())
    }
}
