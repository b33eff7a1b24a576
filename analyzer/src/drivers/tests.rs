//! The table's answers for the libraries' own words about themselves.

use super::{Lever, Setup, Vendor};
use crate::model::program::{Dataset, Storage};
use crate::model::*;
use crate::report::Writers;

const MPICH: &str = "MPICH Version:\t4.0.2\nMPICH configure: --with-cray";
const OPEN_MPI: &str = "Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4";
const INTEL: &str = "Intel(R) MPI Library 2021.19.2 for Linux* OS";
const CRAY: &str = "MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)";
const WRITE: bool = true;

fn pairs(text: &str) -> Pairs {
    text.split_whitespace()
        .flat_map(|it| it.split_once('='))
        .map(|(k, v)| (k.into(), v.into()))
        .collect()
}

/// One file with two stripes if it is on Lustre. Capitals in `reported` are variables.
fn job(library: &str, ranks: u32, file_system: &str, reported: &str) -> Run {
    let mut run = Run::traced();
    let (variables, effective) =
        pairs(reported).into_iter().partition(|it| it.0.0[0].is_ascii_uppercase());
    (run.world_size, run.settings) = (ranks, variables);
    run.mpi_library = Some(Text::from(library)).filter(|name| !name.is_empty());
    run.hosts.push(Host { name: "a".into(), ..Host::default() });
    run.processes.push(Process { rank: Some(Rank(0)), ..Process::default() });
    let stripes = Component { stripe_count: 2, stripe_size: 1 << 20, ..Component::default() };
    run.files.push(File {
        file_system: Some(FileSystem { name: file_system.into(), block_size: 0 }),
        layout: Vec::from_iter((file_system == "lustre").then_some(stripes)),
        ..File::default()
    });
    let hints = vec![Hints { requested: Vec::new(), effective }];
    run.mpi_files.push(MpiFile { hints, ..MpiFile::default() });
    run
}

fn offered(run: &Run, lever: Lever) -> String {
    let offer = Setup::of(run, Some(FileId(0))).offer(&[lever], &Writers::default());
    let settings = offer.iter().flat_map(|offer| &offer.settings);
    Vec::from_iter(settings.map(|(key, value)| format!("{key}={value}"))).join(" ")
}

#[test]
fn vendors_are_known_by_their_first_line() {
    for (text, vendor) in [
        (MPICH, Vendor::Mpich),
        ("MVAPICH Version: 4.1", Vendor::Mpich),
        (OPEN_MPI, Vendor::OpenMpi),
        ("Open MPI v5.0.8, package: Open MPI me@cray1 Distribution", Vendor::OpenMpi),
        (INTEL, Vendor::Intel),
        (CRAY, Vendor::Cray),
        ("", Vendor::Unknown),
    ] {
        assert_eq!(Vendor::of(&job(text, 2, "ext4", "")), vendor, "{text}");
    }
}

#[test]
fn each_driver_is_offered_only_what_works_in_it() {
    let (ufs, lustre) = ("romio_filesystem_type=UFS:", "romio_filesystem_type=LUSTRE:");
    let (nfs, no_sieving) = ("romio_filesystem_type=NFS:", Lever::NoSieving { write: WRITE });
    let safe = "OMPI_MCA_fbtl_posix_write_datasieving=0";
    for (run, lever, wanted) in [
        (
            job(MPICH, 8, "ext4", "cb_nodes=1"),
            Lever::Aggregators(4),
            "cb_nodes=4 cb_config_list=*:4",
        ),
        (job(MPICH, 8, "ext4", "cb_nodes=4"), Lever::Aggregators(4), ""),
        (job("", 8, "ext4", ""), Lever::Aggregators(4), "cb_nodes=4 cb_config_list=*:4"),
        (job(MPICH, 8, "lustre", ufs), Lever::Stripes(8), ""),
        (job(MPICH, 8, "lustre", lustre), Lever::Stripes(8), "striping_factor=8"),
        (job(MPICH, 8, "lustre", lustre), Lever::Stripes(2), ""),
        (job(MPICH, 8, "lustre", lustre), Lever::LargerRounds(1 << 26), "striping_unit=67108864"),
        (job(MPICH, 8, "lustre", ufs), Lever::LargerRounds(1 << 26), "cb_buffer_size=67108864"),
        (job(MPICH, 8, "ext4", "cb_buffer_size=67108864"), Lever::LargerRounds(1 << 26), ""),
        (
            job(MPICH, 8, "lustre", lustre),
            Lever::Aggregators(8),
            "cb_nodes=8 cb_config_list=*:8 romio_lustre_co_ratio=4",
        ),
        (job(CRAY, 8, "lustre", ""), Lever::Aggregators(8), "cray_cb_nodes_multiplier=4"),
        (job(INTEL, 8, "ext4", nfs), no_sieving, "I_MPI_FILESYSTEM=on romio_ds_write=disable"),
        (job(INTEL, 8, "nfs", nfs), no_sieving, ""),
        (job(INTEL, 8, "ext4", ufs), no_sieving, "romio_ds_write=disable"),
        (job(INTEL, 8, "ext4", ufs), Lever::OtherDriver, ""),
        (job(OPEN_MPI, 8, "ext4", ""), no_sieving, safe),
        (job(OPEN_MPI, 8, "ext4", safe), no_sieving, ""),
        (job(OPEN_MPI, 8, "ext4", "OMPI_MCA_io=^ompio"), no_sieving, "romio_ds_write=disable"),
        (job(OPEN_MPI, 8, "ext4", ""), Lever::Aggregators(2), &format!("cb_nodes=2 {safe}")),
        (job(OPEN_MPI, 2, "ext4", ""), Lever::Aggregators(2), ""),
        (
            job(OPEN_MPI, 2, "ext4", safe),
            Lever::Aggregate { write: WRITE },
            "OMPI_MCA_fcoll=vulcan",
        ),
        (job(OPEN_MPI, 8, "ext4", ""), Lever::Aggregate { write: WRITE }, ""),
        (job(OPEN_MPI, 8, "lustre", ""), Lever::Stripes(8), &format!("stripe_width=8 {safe}")),
        (job("Open MPI v4.1.6", 8, "lustre", safe), Lever::Stripes(8), "striping_factor=8"),
        (
            job(OPEN_MPI, 8, "ext4", ""),
            Lever::LargerRounds(1 << 26),
            &format!("cb_buffer_size=67108864 {safe}"),
        ),
        (job(MPICH, 8, "ext4", ""), Lever::Alignment(1 << 20), ""),
    ] {
        assert_eq!(offered(&run, lever), wanted, "{:?} {lever:?}", run.mpi_library);
    }
}

#[test]
fn ompio_merges_nothing_on_two_ranks_unless_it_is_told_to() {
    let merges =
        |ranks, set| Setup::of(&job(OPEN_MPI, ranks, "ext4", set), None).merges_collectives();
    assert!(!merges(2, "") && !merges(8, "OMPI_MCA_fcoll=individual"));
    assert!(merges(3, "") && merges(2, "OMPI_MCA_fcoll=vulcan") && merges(2, "OMPI_MCA_io=^ompio"));
}

#[test]
fn what_open_mpi_only_echoes_is_not_in_effect() {
    let run = job(OPEN_MPI, 8, "ext4", "romio_cb_write=enable cb_nodes=4 mine=1");
    let setup = Setup::of(&run, None);
    assert_eq!(
        ["romio_cb_write", "cb_nodes", "mine"].map(|key| setup.hint(key)),
        [None, Some("4".into()), None]
    );
    let run = job(OPEN_MPI, 8, "ext4", "OMPI_MCA_io=romio321 cb_nodes=4");
    assert_eq!(Setup::of(&run, None).hint("cb_nodes").as_deref(), Some("1"));
}

#[test]
fn pnetcdf_without_mpi_io_is_offered_mpi_io_and_no_alignment() {
    let mut run = job(MPICH, 8, "ext4", "");
    run.mpi_files.clear();
    run.program.datasets.push(Dataset { storage: Storage::Record, ..Dataset::default() });
    assert_eq!(offered(&run, Lever::OtherDriver), "nc_driver=mpiio romio_ds_write=disable");
    assert_eq!(offered(&run, Lever::NoAggregation { write: WRITE }), "");
    assert_eq!(offered(&run, Lever::Alignment(1 << 20)), "");
    run.mpi_library = Some(OPEN_MPI.into());
    let without_sieve = "nc_driver=mpiio OMPI_MCA_fbtl_posix_write_datasieving=0";
    assert_eq!(offered(&run, Lever::OtherDriver), without_sieve);
}

#[test]
fn cray_is_known_by_its_own_name_and_its_lock_mode_is_never_set() {
    let on = |system| {
        let mut run = job(CRAY, 8, system, "");
        run.mpi_files[0].hints[0].effective =
            vec![("romio_filesystem_type".into(), "CRAY ADIO:".into())];
        run
    };
    assert_eq!(offered(&on("lustre"), Lever::Aggregators(8)), "cray_cb_nodes_multiplier=4");
    assert_eq!(offered(&on("gpfs"), Lever::Aggregators(8)), "cb_nodes=8");
    let offer = Setup::of(&on("lustre"), None).offer(&[Lever::Aggregators(8)], &Writers::default());
    assert!(
        offer.unwrap().to_string().contains("cray_cb_write_lock_mode=2. That changes the locking")
    );
}

#[test]
fn an_input_that_is_not_whole_rules_nothing_out() {
    let (run, unknown) =
        (job("", 8, "lustre", ""), Writers { is_partial: true, ..Writers::default() });
    let offer = |levers: &[Lever]| Setup::of(&run, Some(FileId(0))).offer(levers, &unknown);
    assert_eq!(offer(&[Lever::NoAggregation { write: WRITE }]), None);
    let more = offer(&[Lever::Aggregators(4)]).unwrap();
    assert!(more.settings.is_empty() && more.to_string().contains("safe only if"), "{more:?}");
    assert!(offer(&[Lever::NoAggregation { write: false }]).unwrap().settings.is_empty());
    assert!(!offer(&[Lever::NoSieving { write: false }]).unwrap().settings.is_empty());

    let mut run = job(MPICH, 8, "ext4", "");
    run.program.datasets.push(Dataset { chunk: vec![8], ..Dataset::default() });
    let cache = Setup::of(&run, None).offer(&[Lever::ChunkCache(1 << 24)], &unknown).unwrap();
    let words = cache.to_string();
    assert!(cache.settings.is_empty() && words.contains("lossy filter"), "{words}");
    assert!(words.contains("no two processes"), "{words}");
}

#[test]
fn no_chunk_cache_is_offered_to_a_job_that_writes_through_a_lossy_filter() {
    let is_offered = |filter: u32, is_written: bool| {
        let (mut run, mut writers) = (job(MPICH, 1, "ext4", ""), Writers::default());
        let (chunk, filters) = (vec![8], vec![(filter, Text::default())]);
        run.program.datasets.push(Dataset { chunk, filters, ..Dataset::default() });
        writers.datasets.extend(is_written.then_some(DatasetId(0)));
        Setup::of(&run, None).offer(&[Lever::ChunkCache(1 << 24)], &writers).is_some()
    };
    assert!(is_offered(1, true) && is_offered(6, false));
    assert!(!is_offered(6, true) && !is_offered(32013, true));
}

#[test]
fn a_line_is_ready_for_a_shell() {
    let line = |library, lever| {
        Setup::of(&job(library, 8, "ext4", ""), None)
            .offer(&[lever], &Writers::default())
            .unwrap()
            .to_string()
    };
    assert_eq!(
        line(MPICH, Lever::Aggregators(2)),
        "`iotrace run --hint cb_nodes=2 --hint 'cb_config_list=*:2' -- mpirun ...`."
    );
    assert_eq!(line(OPEN_MPI, Lever::OtherDriver), "`export OMPI_MCA_io='^ompio'`.");
}

#[test]
fn a_script_gets_each_librarys_own_form_unless_the_program_would_win() {
    let lines = |run: &Run| {
        let settings = vec![("cb_nodes".into(), "4".into()), ("cb_buffer_size".into(), "8".into())];
        Setup::of(run, None).script_lines(&settings, "srun a").join("\n")
    };
    let file = "printf '%s\\n' 'cb_nodes 4' 'cb_buffer_size 8' >romio.hints";
    for (library, start) in [
        (MPICH, file),
        (OPEN_MPI, "export OMPI_MCA_io_ompio_num_aggregators=4 OMPI_MCA_io_ompio_bytes_per_agg=8"),
        (INTEL, "export I_MPI_FILESYSTEM_CB_NODES=4\nprintf"),
        (CRAY, "export MPICH_MPIIO_HINTS='*:cb_nodes=4:cb_buffer_size=8'"),
    ] {
        let script = lines(&job(library, 8, "ext4", ""));
        assert!(script.starts_with(start), "{script}");
    }
    let mut run = job(MPICH, 8, "ext4", "");
    run.mpi_files[0].hints[0].requested = pairs("cb_nodes=1");
    assert!(
        lines(&run).ends_with("iotrace run -q --hint cb_nodes=4 --hint cb_buffer_size=8 -- srun a")
    );
    run.program.datasets.push(Dataset { storage: Storage::Record, ..Dataset::default() });
    assert!(lines(&run).starts_with("export PNETCDF_HINTS=cb_nodes=4\n"));
}
