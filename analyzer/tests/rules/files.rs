//! A file's identity and size, streams' offsets, storage behind a server, and the tracer's share.

use iotrace::model::Call::*;
use iotrace::model::{FileId, FileSystem, Object, Overhead, OverheadOf, Row};
use iotrace::report::Report;

use crate::script::{KIB, MIB, MS, Script, assert_near, step};

fn id(file: Object) -> FileId {
    let Object::File(id) = file else { panic!("{file:?} is no file") };
    id
}

fn rename(job: &mut Script, from: Object, to: Object) {
    let names = &mut job.run.files[id(from).index()].renamed_to;
    names.retain(|&name| name != id(to));
    names.push(id(to));
    job.does(0, step(Rename, from, 0, 10).aux(u64::from(id(to).0) + 1));
}

fn whole(job: &mut Script, call: iotrace::model::Call, file: Object, mebibytes: u64) {
    job.does(0, step(Open, file, 0, 10));
    job.does(0, step(call, file, mebibytes * MIB, mebibytes * MS).at(0));
}

/// Twenty versions of `state` are written under one temporary name, or each under its own.
fn replacing(names: u64, reads_back: bool, size: fn(u64) -> u64) -> Script {
    let mut job = Script::new(1);
    let state = job.file("state");
    let temporaries =
        Vec::from_iter(('a'..).take(names as usize).map(|it| job.file(&it.to_string())));
    for version in 0..20 {
        if reads_back && version > 0 {
            whole(&mut job, Pread, state, size(version - 1));
        }
        let temporary = temporaries[(version % names) as usize];
        whole(&mut job, Pwrite, temporary, size(version));
        rename(&mut job, temporary, state);
    }
    job
}

#[test]
fn a_file_that_takes_anothers_name_is_a_new_file() {
    for names in [1, 20] {
        replacing(names, false, |_| 16).finds_nothing();
        replacing(names, false, |version| 30 + version).finds_nothing();
        replacing(names, false, |version| 8 + version * 7 % 20).finds_nothing();
    }
}

#[test]
fn a_file_that_is_read_and_replaced_is_rewritten_under_its_lasting_name() {
    for names in [1, 20] {
        let found = replacing(names, true, |_| 16).finds("rewritten-data", 0.594, &[0]);
        assert_eq!(found.file.as_deref(), Some("/data/state"));
        assert!(
            found.summary.ends_with("320 MiB for 16 MiB of different bytes: 20x over."),
            "{found:?}"
        );
        assert!(found.advice.starts_with("Gather the changes"), "{found:?}");
    }
}

#[test]
fn a_file_that_is_longer_at_each_replacement_is_a_history() {
    let found = replacing(1, false, |version| 4 + 4 * version).finds("rewritten-data", 0.76, &[0]);
    assert!(found.summary.contains("of state") && found.advice.starts_with("Append"), "{found:?}");
}

#[test]
fn throwaway_names_share_the_entry_of_the_name_that_lasts() {
    let files = replacing(20, false, |_| 16).report().files;
    let [state] = &files[..] else { panic!("{files:?}") };
    assert_eq!((&*state.path, state.temporaries, state.size), ("/data/state", 20, Some(16 * MIB)));
    assert_eq!(state.layers[0].1.bytes_written, 320 * MIB);
    let files = replacing(1, false, |_| 16).report().files;
    assert_eq!(files[0].renamed_to.as_deref(), Some("/data/state"));
}

#[test]
fn a_name_that_is_used_again_after_its_backup_is_no_temporary() {
    let mut job = Script::new(1);
    let (state, backup) = (job.file("state"), job.file("state.old"));
    whole(&mut job, Pwrite, state, 64);
    for _ in 0..5 {
        rename(&mut job, state, backup);
        whole(&mut job, Pwrite, state, 64);
    }
    let report = job.report();
    assert_eq!((&*report.findings, &report.files[0].renamed_to), (&[][..], &None));
}

#[test]
fn only_a_removal_between_the_passes_makes_another_file() {
    let passes = |removes: fn(u32) -> bool| {
        let mut job = Script::new(1);
        let file = job.file("scratch");
        for pass in 0..4 {
            whole(&mut job, Pwrite, file, 100);
            removes(pass).then(|| job.does(0, step(Unlink, file, 0, 10)));
        }
        job
    };
    passes(|_| true).finds_nothing();
    passes(|pass| pass == 3).finds("rewritten-data", 0.3, &[0]);
}

#[test]
fn a_files_size_shows_repeats_that_have_no_offsets() {
    let mut job = Script::new(1);
    let file = job.file("table");
    job.run.files[0].size = 32 * MIB;
    (0..512).for_each(|_| job.does(0, step(Fread, file, MIB, MS)));
    let found = job.finds("repeated-reads", 0.48, &[0]);
    assert!(found.summary.contains("512 MiB for about 32 MiB"), "{found:?}");
}

#[test]
fn a_files_size_shows_that_each_rank_read_all_of_it() {
    let mut job = Script::new(2);
    let file = job.file("table");
    job.run.files[0].size = 256 * MIB;
    job.ranks().for_each(|rank| job.does(rank, step(Fread, file, 256 * MIB, 400 * MS)));
    let found = job.finds("repeated-reads", 0.2, &[0, 1]);
    assert!(found.advice.starts_with("Read each part on one rank"), "{found:?}");
}

fn on_server(name: &str) -> (Script, impl Fn(&mut Script, &str) -> Object) {
    let system = FileSystem { name: name.into(), block_size: 4096 };
    let file = move |job: &mut Script, name: &str| {
        let file = job.file(name);
        job.run.files[id(file).index()].file_system = Some(system.clone());
        file
    };
    (Script::new(1), file)
}

#[test]
fn small_reads_that_take_about_a_trip_each_are_all_latency() {
    for (open, lost) in [(550, 0.273), (3000, 0.257)] {
        let (mut job, file) = on_server("fuse");
        let file = file(&mut job, "records");
        job.does(0, step(Open, file, 0, open));
        (0..500).for_each(|at| job.does(0, step(Pread, file, 8 * KIB, 600).at(at * MIB)));
        job.finds("small-read-storm", lost, &[0]);
    }
}

fn part(report: &Report, key: &str) -> f64 {
    report.account.parts.iter().filter(|part| part.key == key).map(|part| part.seconds).sum()
}

/// Each file's close takes 2 ms, and 20 ms for each mebibyte.
fn frames(system: &str, size: u64) -> Report {
    let (mut job, file) = on_server(system);
    for frame in 0..200 {
        let file = file(&mut job, &format!("frame.{frame}"));
        job.does(0, step(Open, file, 0, 500));
        job.does(0, step(Pwrite, file, size, 0).at(0));
        job.does(0, step(Close, file, 0, 2 * MS + 20 * MS * size / MIB));
    }
    job.report()
}

#[test]
fn a_close_that_sends_the_file_is_writing() {
    let report = frames("nfs", 4 * MIB);
    assert_near(part(&report, "writes"), 16.4);
    assert_near(part(&report, "metadata"), 0.1);
    assert_eq!(report.findings, []);
    assert_near(part(&frames("lustre", 4 * MIB), "writes"), 0.0);
    // Tiny files still pay for their number, and not for their bytes.
    let found = &frames("nfs", KIB).findings[0];
    assert!(found.rule == "metadata-storm" && found.seconds > 0.45, "{found:?}");
}

#[test]
fn the_tracers_share_is_what_the_process_measured() {
    let share = |overhead: Option<Overhead>| {
        let mut job = Script::new(1);
        let file = job.file("out");
        job.run.processes[0].overhead = overhead.map(Box::new);
        job.compute(0, 1000 * MS);
        let (count, bytes, busy, last) = (10_000_000, 40_000_000, 10_000_000, 1_000_000_000);
        let row = Row { call: Fwrite, count, bytes, busy, last, ..Row::default() };
        job.recorded[0].rows.push(Row { object: file, file: Some(id(file)), ..row });
        job.report().account.tracer
    };
    let kinds = vec![OverheadOf { call: Fwrite.code(), nanos: 5_000_000, counted: 9_000_000 }];
    let measured = Overhead { timing: 30_000, counting: 2000, is_last: true, age: 0, kinds };
    assert_near(share(Some(measured.clone())), 0.030 + 0.018 + 0.005);
    assert_near(share(Some(Overhead { is_last: false, ..measured })), 0.020 + 0.005);
    assert_near(share(None), 0.0);
}

#[test]
fn a_call_that_stalls_does_not_take_the_tracers_share_of_the_others() {
    let mut job = Script::new(1);
    let file = job.file("in");
    let kinds = vec![OverheadOf { call: Fread.code(), nanos: 0, counted: 10_000_000 }];
    let measured = Overhead { timing: 30_000, counting: 40_000, is_last: true, age: 0, kinds };
    job.run.processes[0].overhead = Some(Box::new(measured));
    job.compute(0, 1000 * MS);
    job.does(0, step(Fread, file, 1, 50 * MS));
    let (count, busy, last) = (10_000_000, 5_000_000, 1_000_000_000);
    let row = Row { call: Fread, count, bytes: count, busy, last, ..Row::default() };
    job.recorded[0].rows.push(Row { object: file, file: Some(id(file)), ..row });
    assert_near(job.report().account.tracer, 0.4);
}
