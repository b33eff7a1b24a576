//! Round places on an axis.

use crate::report::Interval;

/// At most about `most` multiples of 1, 2 or 5 times a power of ten, from `low` to `high`.
pub fn round(low: f64, high: f64, most: usize) -> Vec<f64> {
    let rough = (high - low) / most.max(1) as f64;
    if !rough.is_normal() || rough < 0.0 {
        return vec![low];
    }
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0);
    let step = step * power;
    let first = (low / step - 1e-9).ceil().max(0.0);
    let ticks = (0..=most).map(|index| (first + index as f64) * step);
    ticks.take_while(|tick| *tick <= high + step * 1e-9).collect()
}

/// Round instants with labels in one unit, and with the digits that tell them apart.
pub fn time(interval: Interval, most: usize) -> Vec<(f64, String)> {
    let ticks = round(interval.start, interval.end, most);
    let (scale, unit) = match interval.end {
        end if end >= 1.0 => (1.0, "s"),
        end if end >= 1e-3 => (1e3, "ms"),
        _ => (1e6, "µs"),
    };
    let step = ticks.get(1).map_or(interval.seconds() / 10.0, |second| second - ticks[0]) * scale;
    let decimals = (-step.log10() - 1e-6).ceil().clamp(0.0, 9.0) as usize;
    ticks.into_iter().map(|tick| (tick, format!("{:.decimals$} {unit}", tick * scale))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_distinct() {
        let labels = |start, end| -> Vec<_> {
            time(Interval { start, end }, 4).into_iter().map(|(_, label)| label).collect()
        };
        assert_eq!(labels(0.0, 1.31), ["0.0 s", "0.5 s", "1.0 s"]);
        assert_eq!(labels(0.0, 0.07), ["0 ms", "20 ms", "40 ms", "60 ms"]);
        assert_eq!(labels(100.001, 100.035), ["100.01 s", "100.02 s", "100.03 s"]);
        assert_eq!(labels(0.0, 0.0).len(), 1);
    }
}
