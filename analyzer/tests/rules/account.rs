//! The account, the critical path, and the rules that only those make possible.

use iotrace::model::Call::*;
use iotrace::model::{ProcessId, Unseen};
use iotrace::report::Report;

use crate::script::*;

/// In milliseconds: I/O, computing, communication, the tracer, unknown.
#[track_caller]
fn assert_account(report: &Report, expected: [u64; 5]) {
    let groups = report.account.groups().map(|(_, seconds)| (seconds * 1e3).round() as u64);
    assert_eq!(groups, expected, "{:#?}", report.account.parts);
    assert_near(report.account.seconds(), report.job.seconds);
}

#[test]
fn each_second_is_booked_once_on_the_rank_that_set_the_pace() {
    let mut job = Script::new(2);
    let file = job.file("own");
    job.compute(0, 300 * MS);
    job.compute(1, 100 * MS);
    job.barrier();
    job.does(1, step(Pwrite, file, 64 * MIB, 200 * MS));
    job.compute(0, 50 * MS);
    job.together(|_| step(MpiAllreduce, WORLD, 64 * MIB, 40 * MS));
    let report = job.report();
    assert_account(&report, [200, 300, 40, 0, 0]);
    let ranks = Vec::from_iter(report.account.path.iter().map(|step| step.rank));
    assert_eq!(ranks[..2], [Some(0), Some(1)]);
}

#[test]
fn the_path_keeps_io_that_is_the_lesser_part_of_its_step() {
    let mut job = Script::new(1);
    let file = job.file("own");
    job.compute(0, 300 * MS);
    job.does(0, step(Pwrite, file, MIB, 2 * MS));
    job.compute(0, 300 * MS);
    let account = job.report().account;
    let around_the_write: f64 = account.path_io[498..502].iter().sum();
    assert_near(around_the_write, 0.002);
    assert_near(account.path_io.iter().sum(), account.io);
}

#[test]
fn a_chain_of_messages_leads_back_to_the_rank_and_file_where_it_began() {
    let mut job = Script::new(8);
    let (probe, (_, shared)) = (job.file("probe"), job.shared_file("out.dat"));
    job.does(3, step(Pwrite, probe, 64 * MIB, 500 * MS));
    for (rank, sender) in (4..11).zip(3..).map(|(rank, sender)| (rank % 8, sender % 8)) {
        job.waits_for(rank, sender);
        job.compute(rank, MS);
    }
    job.together(|_| step(MpiFileClose, shared, 0, 10));
    assert_eq!(job.finds("single-writer", 0.5, &[3]).file.unwrap(), "/data/probe");
}

#[test]
fn a_rank_that_writes_what_the_others_sent_it_saves_all_but_its_share() {
    let mut job = Script::new(4);
    let file = job.file("out.dat");
    job.together(|_| step(MpiGather, WORLD, 16 * MIB, MS));
    job.does(0, step(Pwrite, file, 64 * MIB, 400 * MS));
    job.barrier();
    job.finds("single-writer", 0.3, &[0]);
}

#[test]
fn uneven_computing_that_delays_no_file_call_is_no_finding() {
    let mut job = Script::new(2);
    let (_, shared) = job.shared_file("out.dat");
    for _ in 0..20 {
        job.compute(1, 100 * MS);
        job.together(|_| step(MpiAllreduce, WORLD, 8, 5));
        job.together(|_| step(MpiFileWriteAll, shared, MIB, 100));
    }
    job.finds_nothing();
}

#[test]
fn a_script_is_as_slow_as_the_child_that_it_waits_for() {
    let mut job = Script::new(2);
    job.run.world_size = 0;
    job.run.processes.iter_mut().for_each(|process| process.rank = None);
    let child = &mut job.run.processes[1];
    (child.parent, child.pid, child.start) = (Some(ProcessId(0)), 0, 100_000_000);
    let file = job.file("log");
    job.compute(1, 100 * MS);
    (0..1000).for_each(|_| job.does(1, step(Write, file, 8, 400)));
    job.compute(0, 500 * MS);
    job.run.processes[0].pid = 1;
    let report = job.report();
    assert_account(&report, [400, 100, 0, 0, 0]);
    assert!((report.findings[0].seconds - 0.4).abs() < 0.01, "{:?}", report.findings);
}

#[test]
fn a_gain_fades_with_the_size_of_the_requests_and_has_no_cliff() {
    let gain = |bytes| {
        let mut job = Script::new(1);
        let file = job.file("out.dat");
        job.run.files[0].opened.sync = true;
        (0..200).for_each(|_| job.does(0, step(Write, file, bytes, 5 * MS)));
        let found = job.report().findings.remove(0);
        assert!(found.rule == "sync-storm" && found.summary.contains("O_SYNC"), "{found:?}");
        found.seconds
    };
    assert!((gain(131_071) - gain(131_072)).abs() < 1e-3 && gain(MIB) < gain(131_072));
}

/// Each rank reads or writes the same 64 MiB so many times, at 10 ms for each 8 MiB.
fn passes(ranks: u32, call: iotrace::model::Call, times: u64) -> Script {
    let mut job = Script::new(ranks);
    let file = job.file("data");
    for rank in job.ranks() {
        (0..8 * times)
            .for_each(|n| job.does(rank, step(call, file, 8 * MIB, 10 * MS).at(n % 8 * 8 * MIB)));
    }
    job
}

#[test]
fn bytes_that_move_again_count_unless_it_is_the_programs_second_pass() {
    let found = passes(8, Pread, 1).finds("repeated-reads", 0.07, &[0, 1, 2, 3, 4, 5, 6, 7]);
    assert!(
        found.summary.ends_with("512 MiB for 64 MiB of different bytes: 8x over."),
        "{found:?}"
    );
    passes(1, Pwrite, 10).finds("rewritten-data", 0.72, &[0]);
    passes(1, Pread, 2).finds_nothing();
}

#[test]
fn one_slow_open_is_named_with_its_flag() {
    let mut job = Script::new(1);
    let file = job.file("old.dat");
    job.run.files[0].opened.truncate = true;
    job.does(0, step(Open, file, 0, 900 * MS));
    assert!(job.finds("slow-metadata", 0.9, &[0]).summary.contains("O_TRUNC"));
}

#[test]
fn io_that_cannot_be_seen_is_in_the_account() {
    let mut job = Script::new(1);
    let file = job.file("data");
    job.does(0, step(Mmap, file, MIB, 1));
    job.run.unseen.push(Unseen::IoUring);
    assert_eq!(job.report().account.unseen.len(), 2);
}

#[test]
fn narrow_striping_never_says_to_remove_an_input() {
    let mut job = Script::new(8);
    let file = job.file("input");
    let stripe =
        iotrace::model::Component { stripe_size: MIB, stripe_count: 1, ..Default::default() };
    job.run.files[0].layout.push(stripe);
    for rank in job.ranks() {
        job.does(rank, step(Pread, file, 64 * MIB, 800 * MS).at(rank as u64 * 64 * MIB));
    }
    let advice = job.finds("narrow-striping", 0.6, &[0, 1, 2, 3, 4, 5, 6, 7]).advice;
    assert_eq!(advice, "Restripe the file with lfs migrate -c 4, which keeps its data.");
}
