//! Request sizes: histograms by count and by bytes, the same by rank, and percentiles.

use super::heatmaps::{self, Shades};
use super::page::{BOLD, CYAN, DIM, PLAIN, Page};
use crate::render::grid::{self, Grid};
use crate::render::{Measure, facts, tables};
use crate::report::{Band, Direction, Layer, Report, SizeBucket, Sizes};
use crate::text::{self, bytes};

const RANK_ROWS: usize = 8;
/// The characters of one size class in the map by rank.
const CELL: usize = 5;
const GAP: usize = 4;

/// A bar for a share of 1. Anything above nothing shows.
pub fn bar(page: &Page, share: f64, width: usize) -> String {
    let full = (share.clamp(0.0, 1.0) * width as f64).round() as usize;
    let (mark, sliver) = if page.options.unicode { ("█", "▏") } else { ("#", "|") };
    if full == 0 && share > 0.0 && width > 0 { sliver.into() } else { mark.repeat(full) }
}

pub fn show(page: &mut Page, report: &Report) {
    if report.sizes.is_empty() {
        return;
    }
    page.heading("Request sizes", "");
    for sizes in &report.sizes {
        histogram(page, sizes, &sizes.buckets);
        by_rank(page, report, sizes);
        page.blank();
    }
    page.table(&tables::percentiles(report));
}

/// The requests that took longest: in the first finding's layer, or else at the file system.
pub fn main_histogram(page: &mut Page, report: &Report, most_rows: usize) {
    let blamed = report.findings.first().and_then(|finding| finding.layer);
    let weight = |sizes: &Sizes| {
        let totals = report.layer(sizes.layer).map(|it| it.totals).unwrap_or_default();
        let reads = sizes.direction == Direction::Read;
        let lowest = matches!(sizes.layer, Layer::Posix | Layer::Stdio);
        let seconds = if reads { totals.read_seconds } else { totals.write_seconds };
        ((blamed == Some(sizes.layer), lowest), seconds)
    };
    let all = report.sizes.iter().map(|sizes| (weight(sizes), sizes));
    if let Some((_, sizes)) = all.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) {
        page.blank();
        histogram(page, sizes, &joined(sizes, most_rows));
    }
}

/// At most `most` buckets. The neighbours with the least of the calls and bytes are joined first.
fn joined(sizes: &Sizes, most: usize) -> Vec<SizeBucket> {
    let share = |bucket: &SizeBucket| -> f64 {
        let of = |measure| grid::weight(bucket, measure) / total(sizes, measure).max(1.0);
        of(Measure::Calls) + of(Measure::Bytes)
    };
    let mut buckets = sizes.buckets.clone();
    while buckets.len() > most.max(1) {
        let pair = |at: usize| share(&buckets[at - 1]) + share(&buckets[at]);
        let at = (1..buckets.len()).min_by(|&a, &b| pair(a).total_cmp(&pair(b))).unwrap_or(1);
        let (upper, lower) = (buckets.remove(at), &mut buckets[at - 1]);
        lower.max = upper.max;
        lower.calls = lower.calls.saturating_add(upper.calls);
        lower.bytes = lower.bytes.zip(upper.bytes).map(|(a, b)| a.saturating_add(b));
    }
    buckets
}

fn total(sizes: &Sizes, measure: Measure) -> f64 {
    sizes.buckets.iter().map(|bucket| grid::weight(bucket, measure)).sum()
}

fn histogram(page: &mut Page, sizes: &Sizes, buckets: &[SizeBucket]) {
    let (all_calls, all_bytes) = (total(sizes, Measure::Calls), total(sizes, Measure::Bytes));
    let room = (page.options.width.saturating_sub(49) / 2).min(20);
    let columns = |name: &str, calls: &str| format!("  {name:<20} {calls:>11} ");
    // A narrow terminal has no room for the bytes.
    let by_bytes = page.options.width >= 49 && all_bytes > 0.0;
    let second = |text: &str| if by_bytes { format!(" {text:>10} ") } else { String::new() };

    let title = format!("  {:<20}", grid::sizes_title(sizes));
    let titles = format!(" {:>11} {:room$}{}", "calls", "", second("bytes"));
    page.line(&[(BOLD, &*title), (DIM, titles.trim_end())]);
    for bucket in buckets {
        let share = |measure, all: f64| bar(page, grid::weight(bucket, measure) / all, room);
        let (calls, moved) = (share(Measure::Calls, all_calls), share(Measure::Bytes, all_bytes));
        page.line(&[
            (PLAIN, &columns(&grid::bucket_label(bucket), &text::count(bucket.calls))),
            (CYAN, &format!("{calls:room$}")),
            (PLAIN, &second(&bucket.bytes.map(bytes).unwrap_or_default())),
            (CYAN, &moved),
        ]);
    }
}

fn by_rank(page: &mut Page, report: &Report, sizes: &Sizes) {
    if sizes.rows.len() < 2
        || sizes.rows.len() != report.timeline.rows.len()
        || sizes.buckets.is_empty()
        || sizes.rows.iter().all(Vec::is_empty)
    {
        return;
    }
    let member = facts::member(report);
    let per_rank = |(buckets, band): (&Vec<SizeBucket>, &Band)| -> Vec<_> {
        let ranks = f64::from(band.last.saturating_sub(band.first)) + 1.0;
        let share = |it: &SizeBucket| {
            (it.min, it.calls as f64 / ranks, it.bytes.map(|all| all as f64 / ranks))
        };
        buckets.iter().map(share).collect()
    };
    let rows: Vec<_> = sizes.rows.iter().zip(&report.timeline.rows).map(per_rank).collect();
    if rows.windows(2).all(|pair| pair[0] == pair[1]) {
        let single = report.timeline.rows.iter().all(|band| band.first == band.last);
        let each =
            if single { member.into() } else { format!("{member}, on average over neighbours") };
        return page.paragraph(4, DIM, &format!("The same on every {each}."));
    }
    let labels = heatmaps::labels(&grid::bands(&report.timeline.rows, RANK_ROWS));
    let margin = labels.first().map_or(0, String::len).max(member.len() + 3) + 2;
    let maps = [Measure::Calls, Measure::Bytes].map(|it| (it, grid::by_size(sizes, it, RANK_ROWS)));
    let maps: Vec<_> = maps.into_iter().filter(|(_, grid)| grid::largest([grid]) > 0.0).collect();
    // Calls and bytes stand side by side.
    let room = (page.options.width - margin) / maps.len().max(1) - GAP;
    let columns = sizes.buckets.len().clamp(1, room);
    let cell = (room / columns).min(CELL);
    let (every, width) = (CELL.div_ceil(cell), (cell * columns).max(CELL));
    let heads = sizes.buckets[..columns].iter().step_by(every);
    let heads: String = heads.map(|it| format!("{:1$}", short(it), every * cell)).collect();
    let shades =
        |(measure, grid): &(Measure, Grid)| Shades::new(page, *measure, grid::largest([grid]));
    let shades: Vec<_> = maps.iter().map(shades).collect();

    let side_by_side = |text: &dyn Fn(Measure) -> String| -> String {
        maps.iter().map(|(it, _)| format!("{:width$.width$}{:GAP$}", text(*it), "")).collect()
    };
    let titles = side_by_side(&|measure| measure.title().into());
    page.line(&[(DIM, format!("{:margin$}{titles}", "").trim_end())]);
    let heads = side_by_side(&|_| heads.clone());
    page.line(&[(DIM, format!("{:>margin$}{heads}", format!("{member} ")).trim_end())]);
    for (row, label) in labels.iter().enumerate() {
        let mut line = vec![(PLAIN, format!("{label:>margin$}"))];
        for ((_, grid), shades) in maps.iter().zip(&shades) {
            line.extend(shades.marks(&grid[row][..columns], cell));
            line.push((PLAIN, " ".repeat(width + GAP - cell * columns)));
        }
        page.line(&line);
    }
    for ((measure, _), shades) in maps.iter().zip(&shades) {
        page.paragraph(4, DIM, &format!("{}: {}", measure.title(), shades.legend("none")));
    }
}

/// The bucket's least size in at most four characters.
fn short(bucket: &SizeBucket) -> String {
    let power = bucket.min.max(1).ilog2() as usize / 10;
    format!("{}{}", bucket.min >> (10 * power), ["", "K", "M", "G", "T", "P", "E"][power])
}
