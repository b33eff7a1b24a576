//! `read-modify-write` from counters: POSIX wrote more than MPI-IO was given, and read meanwhile.

use super::Files;
use crate::analysis::counted::total;
use crate::report::Layer;
use crate::rules::support::loss::{Loss, Worst};
use crate::rules::support::share;
use crate::rules::{Case, Draft};
use crate::text;

const AMPLIFIED: f64 = 1.05;

pub fn check(case: &Case, files: &mut Files) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (&id, file) in files.iter_mut().filter(|(_, file)| file.layers.is_whole(case.run)) {
        let [[asked_for, asked], [read, written]] = [&file.layers.mpiio, &file.layers.posix]
            .map(|tallies| super::DIRECTIONS.map(|direction| total(tallies, direction)));
        let times = written.bytes as f64 / asked.bytes as f64;
        if asked.bytes == 0 || times < AMPLIFIED || read.span.overlap(written.span) == 0 {
            continue;
        }
        let shares = [1.0 - share(asked_for.bytes as f64, read.bytes as f64), 1.0 - 1.0 / times];
        let mut lost = 0.0;
        for (direction, share) in super::DIRECTIONS.into_iter().zip(shares) {
            lost += file.charge(&mut loss, direction, share);
            file.left[direction as usize] *= 1.0 - share;
        }
        worst.offer((id, asked_for, asked, read, written, times), lost);
    }
    let (file, asked_for, asked, read, written, times) = worst.get()?;
    let mut evidence = vec![format!(
        "It got {} of {} in all, while MPI-IO was asked to read {}.",
        text::plural(read.calls, "POSIX read"),
        text::bytes(read.bytes),
        if asked_for.calls > 0 { text::bytes(asked_for.bytes) } else { "nothing".to_owned() },
    )];
    if read.bytes == 0 {
        evidence.push("The reads found no data, since they lay past the end of the file.".into());
    }
    evidence.push("All its POSIX calls are taken to be the MPI library's.".into());
    Some(Draft {
        summary: format!(
            "Writes with gaps made the MPI library read {} back, and write {} to store {}: {times:.1} times as much.",
            case.name(Some(file)),
            text::bytes(written.bytes),
            text::bytes(asked.bytes),
        ),
        evidence,
        advice: if asked.collective > asked.calls / 2 {
            "Leave no gaps in what one collective call writes: pack the data in the file, or write more of it in each call."
        } else {
            "Write with MPI_File_write_all, so that the ranks' pieces fill each other's gaps, or pack the data."
        }
        .to_owned(),
        layer: Some(Layer::Posix),
        loss,
        ..Draft::default()
    })
}
