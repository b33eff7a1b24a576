//! What an exported log holds when it is read back.

use iotrace::model::{
    Call, Event, File, FileId, Filter, Host, Layer, Op, Process, Rank, Recorded, Row, Run,
};

use crate::made::*;

fn exported(run: &Run) -> Run {
    let mut bytes = Vec::new();
    iotrace::export::darshan::write(run, &mut bytes).unwrap();
    open(bytes).unwrap()
}

/// Two ranks and a helper, each of which makes the same calls.
fn traced(rows: &[Row]) -> Run {
    let event = |call, bytes, error| {
        let (file, start, end) = (Some(FileId(0)), SECOND / 20, SECOND / 4);
        (Event { call, file, bytes, start, end, error, ..Event::default() }, Vec::new())
    };
    let events = vec![
        event(Call::Open, 0, 0),
        event(Call::Pwrite, 1001, 0),
        event(Call::Pwrite, 0, 28),
        event(Call::Fprintf, 20, 0),
        event(Call::Fflush, 20, 0),
        event(Call::MpiFileIread, 7, 0),
    ];
    let mut run = Run::traced();
    (run.world_size, run.duration, run.started) = (2, SECOND, 1_700_000_000 * SECOND);
    run.hosts.push(Host { name: "node".into(), ..Host::default() });
    run.files.push(File { path: b"/a\xff".as_slice().into(), ..File::default() });
    let ranks = [Some(Rank(0)), Some(Rank(1)), None];
    run.processes = ranks.map(|rank| Process { rank, ..Process::default() }).into();
    run.set_source(vec![Recorded { events, rows: rows.to_vec(), ..Recorded::default() }; 3]);
    run
}

#[test]
fn counters_heatmaps_and_dxt_agree_with_the_trace() {
    let run = exported(&traced(&[]));
    let stream = Stream::of(&run);
    assert_eq!((run.world_size, run.duration, run.warnings().count()), (2, SECOND, 0));
    assert_eq!(run.files[0].path, "/a\\xff");
    assert_eq!(stream.total(Layer::Posix, Op::Open), (3, 0));
    assert_eq!(stream.total(Layer::Posix, Op::Write), (3, 3003));
    assert_eq!(stream.total(Layer::Stdio, Op::Write), (3, 60));
    assert_eq!(stream.total(Layer::MpiIo, Op::Read), (3, 21));
    assert!(stream.events.len() == 6 && stream.events.iter().all(|(it, _)| it.offset.is_none()));
    let of_rank_1 = |layer| run.counters.tallies.iter().rfind(|it| it.layer == layer).unwrap();
    assert_eq!(of_rank_1(Layer::Posix).write.sizes[1], 1);
    assert_eq!(of_rank_1(Layer::MpiIo).read.nonblocking, 1);
    let heat = run.counters.activity.iter().rfind(|it| it.layer == Layer::Posix).unwrap();
    assert_eq!(heat.bytes, [[0, 250], [0, 500], [0, 251]]);
}

#[test]
fn folded_calls_are_counted_and_dxt_says_that_it_lacks_them() {
    let row =
        Row { call: Call::Write, file: Some(FileId(0)), count: 9, bytes: 90, ..Row::default() };
    let mut run = traced(&[row]);
    run.set_filter(Filter { ranks: "1".parse().ok(), ..Filter::default() });
    let run = exported(&run);
    assert_eq!(Stream::of(&run).total(Layer::Posix, Op::Write), (10, 1091));
    assert!(warns(&run, "DXT_POSIX module is incomplete") && run.warnings().count() == 1);
}

#[test]
fn an_old_log_keeps_its_counters() {
    let mut log = Log { format: "3.21", big_endian: true, incomplete: 1 << POSIX, ..Log::new(4) };
    log.posix(ALL, 8, 8 * MIB, 3.0, &[(39, 2), (43, 6), (67, 2), (68, MIB), (83, real(2.0))]);
    log.mpiio([1, 4], 8 * MIB, 9.0, &[]);
    let (before, after) = (log.run(), exported(&log.run()));
    assert_eq!(format!("{:?}", after.counters), format!("{:?}", before.counters));
}
