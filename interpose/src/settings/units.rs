//! Sizes and times as people type them, in lower case.

fn split(text: &str) -> Option<(f64, &str)> {
    let at = text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len());
    let (digits, unit) = text.split_at_checked(at)?;
    let number: f64 = digits.trim().replace('_', "").parse().ok()?;
    (number >= 0.0).then_some((number, unit))
}

/// `64m`, `64 MiB` and `64MB` are all 64 times 2^20, as they are to Slurm.
pub fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = split(text)?;
    let unit = ["bytes", "byte", "b"].iter().find_map(|end| unit.strip_suffix(end)).unwrap_or(unit);
    let power = match unit {
        "" => 0,
        "k" | "ki" => 10,
        "m" | "mi" => 20,
        "g" | "gi" => 30,
        "t" | "ti" => 40,
        _ => return None,
    };
    Some((number * (1u64 << power) as f64) as u64)
}

pub fn seconds(text: &str) -> Option<f64> {
    let (number, unit) = split(text)?;
    let scale = match unit {
        "ms" => 0.001,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    Some(number * scale).filter(|&seconds| seconds >= 0.001)
}
