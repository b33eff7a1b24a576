//! `late-arrival`, and how lateness is traced back and charged.

use iotrace::model::Call::*;
use iotrace::model::{CommId, Communicator, Object};
use iotrace_format::note::RankRun;

use crate::script::*;

fn write_all(job: &mut Script, (plain, shared): (Object, Object)) {
    job.together(|_| step(MpiFileWriteAll, shared, MIB, MS).with(0, step(Pwrite, plain, MIB, MS)));
}

/// Four steps, in each of which the ranks do `work` and then write together.
fn steps(ranks: u32, work: impl Fn(&mut Script)) -> Script {
    let mut job = Script::new(ranks);
    let file = job.shared_file("out.dat");
    for _ in 0..4 {
        work(&mut job);
        write_all(&mut job, file);
    }
    job
}

#[test]
fn a_rank_that_computes_longer_is_named() {
    let found =
        steps(4, |job| job.compute(2, 50 * MS)).finds("late-arrival", 0.2 * 3.0 / 4.0, &[2]);
    assert_eq!(
        found.summary,
        "Ranks waited in MPI_File_write_all on out.dat for rank 2, which was computing, or in calls that are not traced."
    );
    assert_eq!((found.file.as_deref(), found.close_up), (Some("/data/out.dat"), Some(0)));
}

#[test]
fn a_rank_that_waits_for_an_untraced_child_is_late() {
    let waits = |job: &mut Script| {
        job.ranks().for_each(|rank| job.compute(rank, MS));
        job.does(2, step(WaitChild, Object::None, 0, 200 * MS));
    };
    let found = steps(4, waits).finds("late-arrival", 0.8 * 3.0 / 4.0, &[2]);
    assert!(found.summary.contains("waiting for a child process"), "{}", found.summary);
}

#[test]
fn all_of_a_late_group_is_named() {
    let late = |job: &mut Script| (8..12).for_each(|rank| job.compute(rank, 300 * MS));
    steps(32, late).finds("late-arrival", 1.2 * 28.0 / 32.0, &[8, 9, 10, 11]);
}

#[test]
fn the_cause_is_what_the_others_did_not_do() {
    let mut job = Script::new(2);
    let (file, log) = (job.shared_file("out.dat"), job.file("log.1"));
    for rank in 0..2 {
        let own = job.file(&format!("own.{rank}"));
        job.does(rank, step(Write, own, 64 * MIB, 900 * MS));
    }
    job.does(1, step(Write, log, 32 * MIB, 400 * MS));
    (0..2).for_each(|rank| job.compute(rank, 2000 * MS));
    write_all(&mut job, file);
    let report = job.report();
    assert!(
        report.collectives.slowest[0].sentence.contains("for rank 1, which was writing log.1.")
    );
}

#[test]
fn a_wait_that_moves_to_the_close_is_still_found() {
    let mut job = Script::new(2);
    let (plain, shared) = job.shared_file("out.dat");
    for _ in 0..4 {
        job.compute(1, 250 * MS);
        for rank in 0..2 {
            job.does(
                rank,
                step(MpiFileWriteAtAll, shared, MIB, MS).with(0, step(Pwrite, plain, MIB, MS)),
            );
        }
    }
    job.together(|_| step(MpiFileClose, shared, 0, 10));
    assert!(job.finds("late-arrival", 0.5, &[1]).summary.contains("MPI_File_close"));
}

#[test]
fn lateness_from_a_storm_is_charged_to_the_storm_alone() {
    let mut job = Script::new(2);
    let (file, log) = (job.shared_file("out.dat"), job.file("log"));
    (0..1000).for_each(|_| job.does(1, step(Write, log, 0, 500)));
    write_all(&mut job, file);
    job.finds("small-write-storm", 0.5, &[1]);
}

#[test]
fn the_tracers_own_delivery_is_not_blamed_on_the_rank() {
    steps(2, |job| job.does(1, step(Delivery, Object::None, 0, 300 * MS))).finds_nothing();
}

#[test]
fn ranks_that_are_last_by_turns_and_by_little_are_noise() {
    let mut job = Script::new(4);
    let file = job.shared_file("out.dat");
    for pass in 0..40 {
        job.ranks()
            .for_each(|rank| job.compute(rank, (100 + 10 * ((rank + pass) as u64 % 4)) * MS));
        write_all(&mut job, file);
    }
    job.finds_nothing();
}

#[test]
fn a_group_that_waited_for_one_of_its_ranks_is_not_blamed_in_turn() {
    let mut job = Script::new(8);
    let members = vec![RankRun { first: 0, count: 3, stride: 1 }];
    job.run.communicators.push(Communicator { size: 3, members });
    let (_, shared) = job.file_of_group("out.dat", CommId(1));
    job.compute(1, 500 * MS);
    job.among(0..3, |_| step(MpiFileOpen, shared, 0, 0));
    job.barrier();
    job.compute(0, 2000 * MS);
    job.finds("late-arrival", 0.5 * 2.0 / 3.0, &[1]);
}

#[test]
fn groups_that_wait_at_the_same_time_lose_that_time_once() {
    let mut job = Script::new(4);
    for first in [0, 2] {
        let members = vec![RankRun { first, count: 2, stride: 1 }];
        job.run.communicators.push(Communicator { size: 2, members });
        let (_, shared) = job.file_of_group(&format!("out.{first}"), CommId(1 + first / 2));
        let first = first as usize;
        job.compute(first + 1, 500 * MS);
        job.among(first..first + 2, |_| step(MpiFileOpen, shared, 0, 10));
    }
    job.compute(0, 1000 * MS);
    job.finds("late-arrival", 0.25, &[1, 3]);
}

#[test]
fn extra_work_after_longer_sweeps_is_still_what_the_cure_shares() {
    let work = |job: &mut Script| {
        for _ in 0..2 {
            job.ranks().for_each(|rank| job.compute(rank, 1000 * MS));
            job.ranks().for_each(|rank| job.waits_for(rank, (rank + 1) % 4));
        }
        job.compute(2, 800 * MS);
    };
    steps(4, work).finds("late-arrival", 3.2 * 3.0 / 4.0, &[2]);
}
