//! Sets of ranks as short lists.

use super::count;

const SHOWN_RUNS: usize = 6;

/// Sorted ranks as `0-3, 8` or `0, 64, ..., 448`. A long list ends in `and 17 more`.
pub fn rank_list(ranks: &[u32]) -> String {
    let mut runs = Vec::new();
    let mut rest = ranks;
    while !rest.is_empty() && runs.len() < SHOWN_RUNS {
        let step = rest.get(1).map_or(0, |next| next.wrapping_sub(rest[0]));
        let even = |pair: &&[u32]| pair[1].wrapping_sub(pair[0]) == step;
        let length = 1 + rest.windows(2).take_while(even).count();
        let (first, last) = (rest[0], rest[length - 1]);
        let (run, length) = match (step, length) {
            (1, _) => (format!("{first}-{last}"), length),
            (_, 5..) => (format!("{first}, {}, ..., {last}", rest[1]), length),
            _ => (first.to_string(), 1),
        };
        runs.push(run);
        rest = &rest[length..];
    }
    match rest.len() {
        0 => runs.join(", "),
        more => format!("{} and {} more", runs.join(", "), count(more as u64)),
    }
}

/// `rank 3`, `ranks 0-3, 8`, `no rank`.
pub fn ranks(ranks: &[u32]) -> String {
    match ranks {
        [] => "no rank".into(),
        [rank] => format!("rank {rank}"),
        _ => format!("ranks {}", rank_list(ranks)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_strides_are_shortened() {
        assert_eq!(ranks(&[3]), "rank 3");
        assert_eq!(ranks(&[0, 1, 2, 3, 8]), "ranks 0-3, 8");
        assert_eq!(rank_list(&[0, 64, 128, 192, 256]), "0, 64, ..., 256");
        let squares: Vec<u32> = (2..12).map(|n| n * n).collect();
        assert_eq!(rank_list(&squares), "4, 9, 16, 25, 36, 49 and 4 more");
    }
}
