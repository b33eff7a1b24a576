//! Hosts whose clocks disagree are aligned, and the stated uncertainty covers the real error.

use iotrace::model::{Call, Run};
use iotrace_format::frame::{COLLECTOR, Frame, Kind, ProcessId};
use iotrace_format::note::{Clock, Communicator, Note};
use iotrace_format::{Event, ObjectId};
use proptest::prelude::*;

use crate::made::{Calls, FILE, MS, Made, SECOND, Skew, WORLD, open, owner, trace};

const US: u64 = 1000;

fn rank(rank: u32, size: u32, skew: Skew) -> Made {
    Made::new("app", &[100], 0).rank(rank, size).host(rank, skew).clue("PMIX_NAMESPACE", "job")
}

/// One rank on each host. Each step is a barrier, and a write that all start at the same instant.
fn job(skews: &[Skew], steps: u64, period: u64, late: u64) -> Run {
    open(&trace(skews.iter().zip(0..).map(|(&skew, number)| {
        (1..=steps).fold(rank(number, skews.len() as u32, skew), |made, step| {
            let at = step * period;
            let early = if number == 1 || step == 1 || step == steps { 0 } else { late };
            let jitter = (step * 7 + u64::from(number) * 3) % 5 * US;
            made.barrier(WORLD, step, at - early - jitter, at + 10 * US + jitter).write(at + MS, 1)
        })
    })))
}

/// The most that two ranks disagree on when a write began.
fn error(run: &Run) -> u64 {
    let events = Calls::of(run).events;
    let starts = Vec::from_iter(events.iter().filter(|e| e.call == Call::Pwrite).map(|e| e.start));
    let each = starts.len() / run.processes.len();
    let apart = |step| {
        let all = || starts[step..].iter().step_by(each);
        all().max().unwrap() - all().min().unwrap()
    };
    (0..each).map(apart).max().unwrap()
}

fn skew(wall_seconds: f64, drift: f64) -> Skew {
    Skew { wall: (wall_seconds * 1e9) as i64, drift, turns_at: None }
}

#[test]
fn one_host_has_exact_times_and_no_uncertainty() {
    let run = open(&trace([Made::new("app", &[9], 0).write(250 * MS, 1).write(100 * SECOND, 1)]));
    let events = Calls::of(&run).events;
    assert!(events[0].start.abs_diff(250 * MS) <= 2, "{events:?}");
    assert!(events[1].end.abs_diff(100 * SECOND + MS) <= 2, "{events:?}");
    assert_eq!((run.clock_uncertainty, run.started), (Some(0), 1_700_000_000 * SECOND));
}

#[test]
fn a_collector_s_clock_counts_only_if_it_agrees_with_the_job_s() {
    let made = Made::new("app", &[9], 0);
    let later = made.skew.clock(20 * SECOND);
    let another_counter = Clock { counter: later.counter << 13, ..later };
    let after_a_sleep = Clock { counter: later.counter + 30 * SECOND, ..later };
    for (own, collected) in
        [(None, later), (Some(10 * MS), another_counter), (Some(10 * MS), after_a_sleep)]
    {
        let mut writer = made.writer();
        own.into_iter().for_each(|at| writer.note(&Note::Clock(made.skew.clock(at))));
        writer.event(7, &Event::new(Call::Write, FILE, made.ticks(MS), made.ticks(SECOND)), &[]);
        let mut bytes = [owner(), writer.finish()].concat();
        let (process, payload) =
            (ProcessId(made.id), &Note::Clock(collected).encode().unwrap()[..]);
        Frame { kind: Kind::Notes, process, number: COLLECTOR, payload }.append_to(&mut bytes);
        let run = open(&bytes);
        assert!(run.duration.abs_diff(SECOND) < US, "{} with {collected:?}", run.duration);
    }
}

#[test]
fn five_seconds_between_wall_clocks_vanish() {
    let run = job(&[skew(0.0, 0.0), skew(5.0, 0.0), skew(-5.0, 0.0)], 10, 100 * MS, 0);
    assert!(error(&run) < 10 * US, "{}", error(&run));
    assert!(run.clock_uncertainty.unwrap() < 50 * US, "{:?}", run.clock_uncertainty);
    assert!(run.duration < 1100 * MS, "{}", run.duration);
    assert!((run.hosts[1].clock_shift + 5 * SECOND as i64).abs() < 20 * US as i64);
}

#[test]
fn a_rank_that_is_really_late_stays_late() {
    let run = job(&[skew(0.0, 0.0), skew(-5.0, 5e-5)], 20, SECOND, 300 * MS);
    assert!(error(&run) < 20 * US, "{}", error(&run));
    assert!(run.clock_uncertainty.unwrap() < 50 * US, "{:?}", run.clock_uncertainty);
}

#[test]
fn a_drift_that_turns_round_is_followed() {
    let turning = Skew { turns_at: Some(37 * SECOND), ..skew(1.0, 8e-5) };
    let run = job(&[skew(0.0, 0.0), turning], 100, SECOND, 0);
    assert!(error(&run) < 100 * US, "{}", error(&run));
    assert!(error(&run) <= run.clock_uncertainty.unwrap());
}

#[test]
fn with_no_synchronising_call_nothing_is_claimed() {
    let run = open(&trace([0, 1].map(|n| rank(n, 2, skew(n.into(), 0.0)).write(MS, 1))));
    assert_eq!(run.clock_uncertainty, None);
}

#[test]
fn drift_after_the_last_synchronising_call_counts_as_uncertainty() {
    let made = |n| {
        let made = rank(n, 2, skew(0.0, f64::from(n) * 9e-5));
        made.barrier(WORLD, 1, MS, MS + 10 * US).write(1000 * SECOND, 1)
    };
    let run = open(&trace([0, 1].map(made)));
    assert!(error(&run) > 80 * MS);
    assert!(error(&run) <= run.clock_uncertainty.unwrap(), "{:?}", run.clock_uncertainty);
}

#[test]
fn a_large_drift_that_only_a_slow_last_call_shows_is_within_the_uncertainty() {
    // The fast host may also leave that call early, which hides a part of its drift.
    for early in [0, 4 * MS] {
        let made = |n| {
            let made = rank(n, 2, skew(0.0, f64::from(n) * 0.01));
            let left = SECOND + 60 * MS - u64::from(n) * early;
            let made = made.barrier(WORLD, 1, MS, MS + 10 * US).write(SECOND, 1);
            made.barrier(WORLD, 2, SECOND + MS, left)
        };
        let run = open(&trace([0, 1].map(made)));
        assert!(error(&run) <= run.clock_uncertainty.unwrap(), "{:?}", run.clock_uncertainty);
    }
}

#[test]
fn ranks_of_mpich_may_finalize_one_after_another() {
    let made = |n| {
        let made = rank(n, 2, skew(0.0, 0.0)).barrier(WORLD, 1, MS, MS + 10 * US);
        made.write(SECOND, 1).finalize(10 * SECOND + u64::from(n) * SECOND)
    };
    let run = open(&trace([0, 1].map(made)));
    assert!(error(&run) < 50 * US, "{}", error(&run));
}

#[test]
fn hosts_are_aligned_through_a_chain_of_communicators() {
    let pair = |mut made: Made, key: u32| {
        let id = ObjectId(10 + key);
        let members = Vec::new();
        made.notes.push(Note::Communicator(Communicator {
            id,
            key: id.0.into(),
            size: 2,
            rank: 0,
            members,
        }));
        made.barrier(id, 1, u64::from(key) * MS, u64::from(key) * MS + 10 * US)
    };
    let [a, b, c] = [0, 1, 2].map(|n| rank(n, 3, skew(f64::from(n) * 5.0, 0.0)));
    let ranks = [pair(a, 1), pair(b, 2), pair(pair(c, 1), 2)];
    let run = open(&trace(ranks.map(|made| made.write(10 * MS, 1))));
    assert!(error(&run) < 10 * US, "{}", error(&run));
    assert!(run.clock_uncertainty.unwrap() < MS, "{:?}", run.clock_uncertainty);
}

proptest! {
    #![proptest_config(crate::damage::seeded(48))]

    #[test]
    fn the_uncertainty_covers_the_error(
        hosts in prop::collection::vec((-10.0..10.0, -1.0..1.0), 2..5),
        drift in prop::sample::select(vec![0.0, 4e-5, 1e-3, 2e-2]),
        steps in 2..300u64,
    ) {
        let skews = Vec::from_iter(hosts.iter().map(|&(wall, share): &(f64, f64)| skew(wall, share * drift)));
        let run = job(&skews, steps, 100 * MS, 0);
        let uncertainty = run.clock_uncertainty.unwrap();
        prop_assert!(error(&run) <= uncertainty, "{} > {uncertainty}", error(&run));
        prop_assert!(uncertainty < 200 * US, "{uncertainty}");
    }
}
