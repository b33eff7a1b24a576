//! Damaged and hostile logs.

use iotrace::model::{Layer, Op, Run};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::made::*;
use crate::{hostile, pipeline};

/// Rank `r` writes `1 << r` bytes, so that a total tells whose records it has.
fn sample(packing: Packing) -> Log {
    let mut log = Log { packing, ..Log::new(4) };
    log.mpiio([0, 4], 4 * MIB, 1.0, &[]);
    log.add(LUSTRE, 1, (FILE, ALL), log.words(&[56, 1, 0, MIB, 1, 17]));
    for rank in 0..4 {
        log.posix(rank, 1, 1 << rank, 1.0, &[]);
        log.dxt(DXT_MPIIO, 2, rank, &[(1.0, 2.0)]);
        log.heat(rank, [1; 10]);
    }
    log
}

fn written(run: &Run) -> u64 {
    let (calls, bytes) = Stream::of(run).total(Layer::Posix, Op::Write);
    assert!(bytes < 16 && calls == u64::from(bytes.count_ones()), "a record was made up");
    bytes
}

#[test]
fn a_cut_at_any_byte_gives_an_error_or_what_is_whole() {
    for packing in [Packing::Zlib, Packing::Bzip2, Packing::Plain] {
        let (bytes, mut most) = (sample(packing).bytes(), None);
        for length in (0..bytes.len()).step_by(if packing == Packing::Zlib { 1 } else { 23 }) {
            let run = open(bytes[..length].to_vec()).ok();
            assert!(run.as_ref().is_none_or(|run| !run.is_complete() && warns(run, "cut short")));
            let now = run.as_ref().map(written);
            assert!(now >= most, "{packing:?} cut at {length}");
            most = now;
        }
        assert_eq!(most, Some(15));
    }
}

#[test]
fn a_flipped_bit_costs_one_rank_at_most_and_is_reported() {
    let bytes = sample(Packing::Zlib).bytes();
    let names = u64::from_le_bytes(bytes[32..40].try_into().unwrap()) as usize;
    let mut lost = 0;
    for at in names..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        let run = open(flipped).unwrap();
        let missing = 15 - written(&run);
        assert!(missing.count_ones() <= 1, "byte {at}");
        assert!(missing == 0 || warns(&run, "POSIX module is incomplete"), "byte {at}");
        lost |= missing;
    }
    assert_eq!(lost, 15);
}

#[test]
fn any_numbers_give_an_error_or_a_run_that_keeps_its_promises() {
    assert!(pipeline::exercise(hostile::log(&[])));
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(8), None);
    let config = ProptestConfig { rng_seed, failure_persistence, ..ProptestConfig::with_cases(64) };
    let outcome =
        TestRunner::new(config).run(&prop::collection::vec(any::<u8>(), 0..200), |plan| {
            pipeline::exercise(hostile::log(&plan));
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let refusal = |log: Log| open(log.bytes()).err().unwrap();
    assert!(refusal(Log::new(1 << 40)).contains("past the limit of 1048576"));
    let newer = refusal(Log { format: "3.50", ..Log::new(1) });
    assert!(newer.contains("3.50") && newer.contains("3.41"));
    assert!(refusal(Log { format: "2.06", ..Log::new(1) }).contains("before Darshan 3.0"));

    let mut log = Log::new(8);
    (0..8).for_each(|rank| log.posix(rank, 1, 1 << 62, 0.0, &[]));
    assert!(refusal(log).contains("more than any job"));

    // Each of these records has 40 bytes, and takes ten times that in memory.
    let mut log = Log::new(1);
    let record = log.words(&[FILE, 0, 1, 0, 0]);
    log.modules.insert(3, (1, vec![record.repeat(200_000)]));
    assert!(refusal(log).contains("unpacks past the limit"));
}

#[test]
fn a_count_with_no_data_behind_it_takes_no_memory() {
    let mut log = sample(Packing::Zlib);
    log.add(DXT_POSIX, 1, (FILE, 0), log.counters(104, &[(9, 1 << 34)]));
    let run = log.run();
    assert!(warns(&run, "DXT_POSIX module is incomplete") && written(&run) == 15);
}
