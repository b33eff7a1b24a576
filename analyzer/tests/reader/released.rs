//! A real trace of each format version still opens whole.

use iotrace::model::{Call, Layer, Op};
use iotrace::read::{self, Options};

use crate::made::{Calls, warnings};

/// `planted uneven`, and then `planted storm` with a budget of 4 KiB, under MPICH on two hosts.
const VERSION_1: &[u8] = include_bytes!("../../../tests/traces/version-1.bin");

#[test]
fn version_1_opens_whole() {
    for (number, mode, writes, bytes) in
        [(1, "uneven", 8, 68 << 20), (2, "storm", 100_000, 6_400_000)]
    {
        let options = Options { run: Some(number), ..Options::default() };
        let run = read::from_bytes(VERSION_1.to_vec(), &options).unwrap();
        assert_eq!((run.is_complete(), warnings(&run)), (true, String::new()));
        assert_eq!((run.runs.len(), run.world_size, run.hosts.len()), (2, 2, 2));
        assert_eq!(run.command, ["./planted", mode, "out.dat"]);
        assert!(run.mpi_library.as_ref().unwrap().to_string().contains("4.0.2"));
        assert!(run.mpi_files[0].hints[0].effective.iter().any(|(name, _)| name == "cb_nodes"));

        let Calls { events, rows } = Calls::of(&run);
        assert_eq!(rows.is_empty(), mode == "uneven");
        assert!(events.iter().all(|event| event.call != Call::Unknown));
        let single = events.iter().map(|event| (event.call, event.file, 1, event.bytes));
        let all = single.chain(rows.iter().map(|row| (row.call, row.file, row.count, row.bytes)));
        let out = all.filter(|&(_, file, ..)| {
            file.is_some_and(|it| run.file(it).path == "/tmp/job/out.dat")
        });
        for layer in [Layer::MpiIo, Layer::Posix] {
            let written =
                out.clone().filter(|(call, ..)| (call.layer(), call.op()) == (layer, Op::Write));
            let totals =
                written.fold((0, 0), |sum, (.., calls, bytes)| (sum.0 + calls, sum.1 + bytes));
            assert_eq!(totals, (writes, bytes), "{mode}, {layer:?}");
        }
    }
}

/// `blocks_h5 out.h5 block collective` on two ranks, and then `phases 10`.
const VERSION_1_LAYERS: &[u8] = include_bytes!("../../../tests/traces/version-1-layers.bin");

#[test]
fn version_1_keeps_its_datasets_and_regions() {
    let [hdf5, regions] = [1, 2].map(|number| {
        let options = Options { run: Some(number), ..Options::default() };
        let run = read::from_bytes(VERSION_1_LAYERS.to_vec(), &options).unwrap();
        assert_eq!((run.is_complete(), warnings(&run)), (true, String::new()));
        iotrace::analyze(&run)
    });
    let [dataset] = &hdf5.datasets[..] else { panic!("{:?}", hdf5.datasets) };
    assert_eq!((&*dataset.name, &dataset.chunk_shape[..]), ("/state", &[1, 5, 16, 16, 16][..]));
    let of_all = regions.regions.iter().filter(|region| region.thread.is_none());
    assert_eq!(
        Vec::from_iter(of_all.map(|region| (&*region.name, region.count))),
        [("main", 1), ("solve", 3), ("output", 3), ("left open", 3), ("worker", 1)]
    );
}

/// Of `tests/programs/waits`, under MPICH: `views`; `flood steps` with a budget of one byte; and
/// `flood`, killed when it hung.
const VERSION_2: &[u8] = include_bytes!("../../../tests/traces/version-2.bin");

#[test]
fn version_2_opens_whole() {
    let [views, folded, hung] = [1, 2, 3].map(|number| {
        let options = Options { run: Some(number), ..Options::default() };
        let run = read::from_bytes(VERSION_2.to_vec(), &options).unwrap();
        assert_eq!((run.is_complete(), warnings(&run)), (number < 3, String::new()));
        assert!(run.world_size == 2 && run.processes.iter().all(|process| !process.damaged));
        assert!(Calls::of(&run).events.iter().all(|event| event.call != Call::Unknown));
        run
    });

    let file = &views.mpi_files[0];
    assert!(views.file(file.file).path == "/tmp/job/exchange.dat");
    assert!(file.mode.unwrap().names().eq(["MPI_MODE_CREATE", "MPI_MODE_EXCL", "MPI_MODE_RDWR"]));
    assert_eq!((file.views[0].piece, file.views[0].pieces.unwrap().count), (24, 50_001));
    assert_eq!((file.inside.len(), file.inside[0].1.rounds), (2, 6));
    assert!(views.process_ids().all(|id| !views.profile(id).samples.is_empty()));

    let Calls { events, rows } = Calls::of(&folded);
    let single = events.iter().map(|event| (event.call, 1, event.bytes));
    let all = single.chain(rows.iter().map(|row| (row.call, row.count, row.bytes)));
    for (call, expected) in [(Call::MpiIsend, (60_000, 240_000)), (Call::MpiRecv, (60_300, 0))] {
        let own = all.clone().filter(|it| it.0 == call);
        assert_eq!(own.fold((0, 0), |sum, it| (sum.0 + it.1, sum.1 + it.2)), expected);
    }

    let open = hung.processes.iter().map(|it| it.open_calls.first().map(|it| it.stack[0].call));
    assert!(open.eq([None, Some(Call::MpiRecv)]));
}
