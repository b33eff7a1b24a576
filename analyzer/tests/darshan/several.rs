//! Several logs as one run.

use iotrace::model::{Layer, Op, Run};
use iotrace::read::{self, Options};

use crate::made::*;

fn together(files: &[Vec<u8>]) -> Result<Run, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter((0..files.len()).map(|at| folder.path().join(at.to_string())));
    paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    read::open(&paths, &Options::default()).map_err(|error| error.to_string())
}

fn writing(mut log: Log, rank: i64) -> Vec<u8> {
    log.posix(rank, 1, 10, 1.0, &[]);
    log.bytes()
}

#[test]
fn logs_share_files_and_a_clock_and_each_counts_once() {
    let later = writing(Log { time: (1_700_000_200, 1_700_000_300), ..Log::new(1) }, 0);
    let run = together(&[later.clone(), writing(Log::new(4), ALL), later]).unwrap();
    let stream = Stream::of(&run);
    assert_eq!((run.world_size, run.files.len(), run.duration), (5, 1, 300 * SECOND));
    assert_eq!(stream.total(Layer::Posix, Op::Write), (2, 20));
    assert_eq!(stream.rows[0].first, 201 * SECOND);
    assert!(warns(&run, "0 at rank 4") && warns(&run, "counted once") && !warns(&run, "job ids"));
}

#[test]
fn the_live_logs_of_a_killed_job_share_its_ranks() {
    let live = Log { time: (1_700_000_000, 0), packing: Packing::Plain, ..Log::new(2) };
    let run = together(&[writing(live.clone(), 0), writing(live, 1)]).unwrap();
    assert_eq!((run.world_size, run.duration, run.is_complete()), (2, 99 * SECOND, false));
    assert_eq!(Stream::of(&run).total(Layer::Posix, Op::Write), (2, 20));
}

#[test]
fn strangers_are_pointed_out() {
    let log = Log::new(1).bytes();
    let other = Log { job_id: 1, ..Log::new(1) }.bytes();
    assert!(warns(&together(&[log.clone(), other]).unwrap(), "2 different job ids"));
    let old = Log { time: (1, 2), ..Log::new(1) }.bytes();
    assert!(together(&[log.clone(), old]).err().unwrap().contains("months apart"));
    assert!(together(&[log, b"text".into()]).err().unwrap().contains("1: this is not a Darshan"));
}
