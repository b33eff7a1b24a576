//! Quantities with units, to three significant digits.

use chrono::{DateTime, Timelike};

/// `512 B`, `4 KiB`, `1.5 MiB`.
pub fn bytes(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let (mut value, mut unit) = (bytes as f64, 0);
    while value >= 1023.5 {
        (value, unit) = (value / 1024.0, unit + 1);
    }
    format!("{} {}", significant(value), UNITS[unit])
}

/// A length of time: `3.5 ms`, `41.2 s`, and past three digits `19.4 min` or `10.4 h`.
pub fn seconds(seconds: f64) -> String {
    match seconds.abs() {
        3597.0.. => format!("{} h", significant(seconds / 3600.0)),
        999.5.. => format!("{} min", significant(seconds / 60.0)),
        _ => instant(seconds),
    }
}

/// A point in a run, such as `37,517 s`. In hours, two that are minutes apart would read alike.
pub fn instant(seconds: f64) -> String {
    let (scale, unit) = match seconds.abs() {
        size if !(0.5e-9..0.9995).contains(&size) => (1.0, "s"),
        size if size >= 0.9995e-3 => (1e3, "ms"),
        size if size >= 0.9995e-6 => (1e6, "µs"),
        _ => (1e9, "ns"),
    };
    format!("{} {unit}", significant(seconds * scale))
}

/// `3,604`, `1.5`, `0.000273`.
pub fn amount(value: f64) -> String {
    match format!("{value:.2e}").parse::<f64>() {
        Ok(rounded) if rounded < 1.0 => rounded.to_string(),
        _ => significant(value),
    }
}

/// `1.2 GiB/s`.
pub fn rate(bytes_per_second: f64) -> String {
    format!("{}/s", bytes(bytes_per_second as u64))
}

/// `1,234,567`.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `1 rank`, `4,096 ranks`, `2 processes`.
pub fn plural(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// A share of 1 as `38%`. What is not quite nothing or all never reads `0%` or `100%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if !percent.is_finite() || percent <= 0.0 => "0%".into(),
        percent if percent < 1.0 => "<1%".into(),
        percent if percent > 99.0 && percent < 99.9999 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// `3.9x`, `120x`.
pub fn ratio(ratio: f64) -> String {
    let rounded = if ratio >= 10.0 {
        ratio.round()
    } else if ratio >= 1.0 {
        (ratio * 10.0).round() / 10.0
    } else {
        ratio
    };
    format!("{}x", significant(rounded))
}

/// Seconds since 1970 as `2024-02-29 13:05 UTC`.
pub fn date(unix_seconds: f64) -> String {
    let at = DateTime::from_timestamp(unix_seconds.clamp(0.0, 1e12) as i64, 0).unwrap_or_default();
    format!("{} {:02}:{:02} UTC", at.date_naive(), at.hour(), at.minute())
}

fn significant(value: f64) -> String {
    let size = value.abs();
    let digits = if size >= 99.95 {
        count(size.round() as u64)
    } else {
        let fixed = format!("{size:.*}", if size >= 9.995 { 1 } else { 2 });
        fixed.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    if value < 0.0 && digits != "0" { format!("-{digits}") } else { digits }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_change_unit_where_rounding_would_reach_it() {
        let shown = [0, 1023, 1024, 1536, (1 << 20) - 1, 10 << 20, u64::MAX].map(bytes);
        let wanted = ["0 B", "1,023 B", "1 KiB", "1.5 KiB", "1 MiB", "10 MiB", "16 EiB"];
        assert_eq!(shown, wanted);
    }

    #[test]
    fn times_keep_three_digits() {
        let shown = [0.0, 32e-9, 0.00099999, 0.5, 41.24, 999.4, -2.0].map(seconds);
        let wanted = ["0 s", "32 ns", "1 ms", "500 ms", "41.2 s", "999 s", "-2 s"];
        assert_eq!(shown, wanted);
        let long = [999.5, 3596.0, 3597.0, 37517.0, -7200.0].map(seconds);
        assert_eq!(long, ["16.7 min", "59.9 min", "1 h", "10.4 h", "-2 h"]);
        assert_eq!(instant(37517.0), "37,517 s");
    }

    #[test]
    fn shares_never_round_to_nothing_or_all() {
        let shown = [0.0, f64::NAN, 0.001, 0.38, 0.999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "0%", "<1%", "38%", ">99%", "100%"]);
    }

    #[test]
    fn dates_know_leap_days() {
        assert_eq!(date(0.0), "1970-01-01 00:00 UTC");
        assert_eq!(date(1_709_211_900.0), "2024-02-29 13:05 UTC");
    }
}
