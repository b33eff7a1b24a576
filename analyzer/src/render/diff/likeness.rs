//! Whether two runs did the same work, so that one can be called faster.
//!
//! They must be one program on as many ranks, asking for as much data. A cure may change the bytes
//! too, so other amounts still count as the same work where the runs show a cure and no other size.

use super::Difference;
use crate::render::facts::{file_count, is_helpers};
use crate::report::{FileSummary, Finding, Report, Severity, Totals};
use crate::text::{base_name, bytes, count, interpreter, plural, script};
use crate::verdict::cost::UNEXPLAINED;

/// Amounts are the same within this share of the larger, and these bytes of logs and headers.
const SAME_AMOUNT: (f64, f64) = (0.1, 4096.0);
/// Computing is the same within this share, and tells of the work from this share of the shorter run.
const SAME_COMPUTING: f64 = 0.25;
const TELLING_COMPUTING: f64 = 0.25;
/// A loss of these seconds would have been a finding.
const WOULD_SHOW: f64 = 0.1;
/// The rules whose cure changes how many bytes the program asks for.
const OF_BYTES: [&str; 6] = [
    "compression",
    "intermediate-file",
    "page-faults",
    "repeated-reads",
    "rewritten-data",
    "text-formatting",
];

#[derive(Default)]
pub struct Likeness {
    /// How the runs are unlike, each as a clause; empty if they are alike.
    pub unlike: Vec<String>,
    /// How the data differs, as a clause, where that is put down to a cure.
    pub other_data: Option<String>,
}

impl Likeness {
    pub fn of(runs: [&Report; 2], differences: &[Difference]) -> Self {
        let mut unlike = Vec::new();
        if let [Some(before), Some(after)] = runs.map(program)
            && before != after
        {
            unlike.push(format!("they ran {before} and {after}"));
        }
        // Without MPI, and with it on one rank, a program does the same.
        let [before, after] = runs.map(|run| u64::from(run.job.ranks));
        if before.max(1) != after.max(1) {
            let ranks = |ranks| if ranks == 0 { "no MPI".into() } else { plural(ranks, "rank") };
            unlike.push(format!("they had {} and {}", ranks(before), ranks(after)));
        }
        let mut other_data = other_data(runs);
        if !unlike.is_empty() || other_data.is_some() && !shows_a_cure(runs, differences) {
            unlike.extend(other_data.take());
        }
        Self { unlike, other_data }
    }
}

fn program(run: &Report) -> Option<&str> {
    let name = base_name(run.job.command.first()?);
    Some(script(&run.job.command).or(interpreter(name)).unwrap_or(name))
}

/// Bytes written and read.
type Data = [u64; 2];

fn sum(run: &Report, of: fn(&FileSummary) -> Data) -> Data {
    let files = run.files.iter().filter(|file| !is_helpers(run, file)).map(of);
    files.fold([0; 2], |sum, more| [0, 1].map(|way| sum[way].saturating_add(more[way])))
}

fn data(totals: &Totals) -> Data {
    [totals.bytes_written, totals.bytes_read]
}

/// What reached the file system.
fn moved(file: &FileSummary) -> Data {
    data(&file.lowest_totals().sum())
}

/// What the program handed to its topmost library, whatever that made of it.
fn asked(file: &FileSummary) -> Data {
    let above = file.layers.iter().filter(|it| it.0 < crate::report::Layer::Stdio);
    let top = above.filter(|it| data(&it.1) != [0; 2]).min_by_key(|it| it.0);
    top.map_or_else(|| moved(file), |it| data(&it.1))
}

/// The part of the file that was used, however often.
fn used(file: &FileSummary) -> Data {
    let [written, read] = moved(file);
    [written.max(read).min(file.size.unwrap_or(u64::MAX)), 0]
}

fn whole(data: Data) -> f64 {
    data[0] as f64 + data[1] as f64
}

fn is_same([before, after]: [Data; 2]) -> bool {
    let slack = SAME_AMOUNT.0 * whole(before).max(whole(after)) + SAME_AMOUNT.1;
    (0..2).all(|way| before[way].abs_diff(after[way]) as f64 <= slack)
}

fn other_data(runs: [&Report; 2]) -> Option<String> {
    let [before, after] = runs.map(|run| sum(run, asked));
    if whole(before).max(whole(after)) <= SAME_AMOUNT.1 {
        // With no data, the files are the work.
        let [before, after] = runs.map(file_count);
        let is_other =
            before.abs_diff(after) as f64 > (SAME_AMOUNT.0 * before.max(after) as f64).max(1.0);
        return is_other
            .then(|| format!("they used {} and {}", count(before), plural(after, "file")));
    }
    if is_same([before, after]) || is_same(runs.map(|run| sum(run, moved))) {
        return None;
    }
    let ways = (0..2).filter(|&way| !is_same([before, after].map(|data| [data[way], 0])));
    let verbs = ["wrote", "read"];
    let clause =
        |way: usize| format!("{} {} and {}", verbs[way], bytes(before[way]), bytes(after[way]));
    Some(format!("they {}", Vec::from_iter(ways.map(clause)).join(", and ")))
}

/// A size is as a rule a number on the command line. Where one changed, only the cure of a cause that
/// wastes bytes explains other amounts.
fn shows_a_cure(runs: [&Report; 2], differences: &[Difference]) -> bool {
    let mut cured = [runs, [runs[1], runs[0]]].into_iter().flat_map(|[with, without]| {
        let other = whole(sum(without, asked));
        with.findings.iter().filter(move |it| {
            // Bytes that a cause wastes are no measure of the work.
            let own = whole(sum(with, if OF_BYTES.contains(&it.rule) { used } else { asked }));
            is_gone(it, (other / own.max(1.0)).min(1.0), without)
        })
    });
    if numbers(runs[0]) != numbers(runs[1]) {
        return cured.any(|it| OF_BYTES.contains(&it.rule));
    }
    let is_tuned = differences.iter().any(|it| matches!(it.kind, "setting" | "hint asked for"));
    let same_files = is_same(runs.map(|run| sum(run, used)));
    same_files || is_tuned || cured.next().is_some() || computed_the_same(runs)
}

/// Whether a run lacks a loss that it would show if it only had `scale` times the data.
fn is_gone(finding: &Finding, scale: f64, run: &Report) -> bool {
    let like = run.findings.iter().filter(|it| it.rule == finding.rule);
    let (expected, found) = (scale * finding.seconds, like.map(|it| it.seconds).sum::<f64>());
    let is_cause = finding.severity > Severity::Low && finding.rule != UNEXPLAINED;
    is_cause && expected >= WOULD_SHOW && found < expected / 2.0
}

fn computed_the_same(runs: [&Report; 2]) -> bool {
    let [before, after] = runs.map(|run| run.account.computing);
    before.min(after) >= (1.0 - SAME_COMPUTING) * before.max(after)
        && before.min(after) >= TELLING_COMPUTING * runs[0].job.seconds.min(runs[1].job.seconds)
}

/// Those among the arguments: `16m`, `count=100`, `-n100`, but not `out2.dat`.
fn numbers(run: &Report) -> Vec<&str> {
    let words = run.job.command.iter().skip(1).flat_map(|it| it.split([' ', '=', ',']));
    let values =
        words.map(|word| word.strip_prefix('-').and_then(|it| it.get(1..)).unwrap_or(word));
    values.filter(|it| it.starts_with(|first: char| first.is_ascii_digit())).collect()
}
