//! How the owner of a program gets larger requests, in the words of its own interface.

use super::case::Case;
use super::code::Interface;
use super::provisos::{
    self, BUFFERED, COLLECTIVE, IF_MOVED, LARGER_BUFFER, NO_OTHER_WRITER, POSTED, READERS, SYNCS,
    UNCHANGED,
};
use super::small::{program_calls, uses_collectives};
use super::storage::LARGE;
use super::{hdf5, merging, words};
use crate::analysis::timeline::{Activity, Doing};
use crate::drivers::{Lever, Setup};
use crate::model::{Bytes, Call, Layer, Op};
use crate::rules::weigh::Advice;

/// HDF5 reads its headers and indexes in pieces below this size.
const HDF5_METADATA: Bytes = 4096;
/// `std::ostream::flush` in the libraries of GCC and LLVM.
const CPP_FLUSH: [&str; 2] =
    ["_ZNSo5flushEv", "_ZNSt3__113basic_ostreamIcNS_11char_traitsIcEEE5flushEv"];
const FORTRAN_FLUSH: [&str; 4] =
    ["_gfortran_st_flush", "_gfortran_flush_i4", "_gfortran_flush_i8", "for_flush"];

/// How the program's owner gets larger requests than those of an activity.
pub fn advice(case: &Case, it: &Activity, is_interleaved: bool) -> Advice {
    let (doing, interface): (&Doing, _) = (&it.doing, case.interface(it));
    let (write, way) = (doing.is_write(), words::way(doing.is_write()));
    let asked = program_calls(case, it);
    let is_cut_up =
        asked.mean_size() >= 4 * it.amount.mean_size().max(1) && doing.outer != doing.call;
    if doing.call.layer() == Layer::Stdio && write {
        return format!("Let the stream buffer: drop the fflush (or std::endl) after each record, or give an unbuffered stream a buffer with setvbuf. {SYNCS} Keep them too if other processes append to the file.").into();
    }
    if doing.outer.layer() == Layer::Hdf5 && !hdf5::moves_values(doing.outer) && !case.is_summed(it)
    {
        let offer = case.offer(doing.file, Lever::MetadataBlock(LARGE as u64)).filter(|_| write);
        return Advice::after(
            offer,
            format!(
                "These requests are HDF5's metadata. Keep fewer and larger datasets, groups and attributes in the file, and flush it less often. {SYNCS} {IF_MOVED}"
            ),
        );
    }
    if doing.is_in_collective() && (is_cut_up || doing.outer.op() == Op::Other) {
        let offer = merging::of(case, it).and_then(|way| {
            way.sieve.or_else(|| case.offer(doing.file, Lever::Aggregate { write }))
        });
        return Advice::after(
            offer,
            format!(
                "The collective calls did not merge the ranks' pieces. {}",
                larger_pieces(case, it)
            ),
        );
    }
    let is_shared = doing
        .mpi_call
        .and(doing.file)
        .is_some_and(|file| case.analysis.files[file.index()].ranks > 1);
    if is_interleaved || is_cut_up && is_shared && !uses_collectives(case, it, write) {
        return join(case, it);
    }
    let gathered = if write { BUFFERED } else { UNCHANGED };
    match interface {
        Interface::Hdf5 | Interface::H5py | Interface::Netcdf if is_cut_up => {
            let dataset = doing.dataset.map(|id| case.run.program.dataset(id));
            let offer = dataset.filter(|it| it.chunk.is_empty()).and_then(|_| case.offer(doing.file, Lever::SieveBuffer(4 * LARGE as u64)));
            let lossy = dataset.map(provisos::lossy).unwrap_or_default();
            Advice::after(offer, format!("Each call is cut into these pieces by the dataset's layout. Give the dataset chunks in the shape of what one call selects.{lossy}"))
        }
        _ if is_cut_up => larger_pieces(case, it).into(),
        Interface::H5py => format!("Slice 1 MiB or more in each {way} of the dataset, along its last axis or in whole chunks. {gathered}").into(),
        Interface::Hdf5 => format!("Give each H5D{way} 1 MiB or more, selected so that it is contiguous in the dataset or covers whole chunks. {gathered}").into(),
        Interface::Pnetcdf if !posts(case, it) => format!("Post the pieces with ncmpi_iput_var* or ncmpi_iget_var*, and finish many of them in one ncmpi_wait_all. {POSTED}").into(),
        Interface::Pnetcdf => format!("Post more before each wait, and give each rank whole rows of a variable. {POSTED}").into(),
        Interface::Netcdf if doing.outer == doing.call && !case.is_summed(it) => format!("netCDF moves a classic file in blocks of this size, however large the call. Open the file with nc__create or nc__open and a buffer of 1 MiB, and use each variable in its own order. {LARGER_BUFFER}").into(),
        Interface::Other if case.library_in_log(it).is_some() => format!("The file's name suggests that an I/O library makes the requests. Raise its buffer, or give it more data in each call. {LARGER_BUFFER}").into(),
        Interface::Netcdf | Interface::Other => format!("The requests come from {}. Raise that library's buffer, and if the calls are small, give it more data in each. {LARGER_BUFFER}", case.program_call(it)).into(),
        _ if write && case.is_python(it) => format!("Open the file with buffering=1048576, and drop any flush after each record. {SYNCS} {LARGER_BUFFER}").into(),
        _ if case.is_python(it) => format!("Open the file with buffering=1048576, or read it whole. {UNCHANGED}").into(),
        _ if write && case.is_under(it, &CPP_FLUSH) => format!("The stream is flushed after each record. Write '\\n' in place of std::endl, and drop any flush() in the loop. {SYNCS}").into(),
        _ if write && case.is_under(it, &FORTRAN_FLUSH) => format!("The unit is flushed after each record. Take the FLUSH out of the loop. {SYNCS}").into(),
        _ if write => format!("Gather the records in memory and write 1 MiB or more at a time. {BUFFERED}").into(),
        _ => format!("Read 1 MiB or more at a time and take the records from memory. {UNCHANGED}").into(),
    }
}

/// Whether the program already uses PnetCDF's nonblocking calls on the file.
pub fn posts(case: &Case, it: &Activity) -> bool {
    let is_post = |call| {
        matches!(
            call,
            Call::NcIput
                | Call::NcIget
                | Call::NcBput
                | Call::NcWait
                | Call::NcWaitAll
                | Call::SumNcWait
        )
    };
    is_post(it.doing.outer)
        || case
            .activities()
            .any(|(_, other)| is_post(other.doing.call) && other.doing.file == it.doing.file)
}

pub fn larger_pieces(case: &Case, it: &Activity) -> String {
    match case.interface(it) {
        Interface::Pnetcdf | Interface::Netcdf => {
            "Split each variable among the ranks along its first dimension, so that a rank's part is contiguous in the file.".into()
        }
        Interface::Hdf5 | Interface::H5py => {
            let own = it.doing.dataset.map(|id| provisos::lossy(case.run.program.dataset(id)));
            let lossy = own.unwrap_or_else(|| provisos::lossy_in(case, it.doing.file));
            format!("Give the dataset chunks in the shape of one rank's selection, or split it among the ranks along its first dimension.{lossy}")
        }
        _ => {
            format!("Lay the file out so that a rank's pieces are 64 KiB or more: for example, one block for each rank. {READERS}")
        }
    }
}

/// For requests that interleave with those of other ranks: the cheapest way to join them.
pub fn join(case: &Case, it: &Activity) -> Advice {
    let layout = larger_pieces(case, it);
    match merging::of(case, it).map(|way| way.sieve) {
        Some(None) => use_collectives(case, it).into(),
        Some(sieve) => Advice::after(sieve, layout),
        None => format!("{layout} A collective would gain little here, since sending a piece costs about as much as its request.").into(),
    }
}

pub fn use_collectives(case: &Case, it: &Activity) -> String {
    let (file, way) = (it.doing.file, words::way(it.doing.is_write()));
    let may_be_metadata =
        case.library_in_log(it).is_some() && it.amount.mean_size() < HDF5_METADATA;
    let change = match case.interface(it) {
        Interface::Hdf5 if may_be_metadata => format!(
            "This seems to be an HDF5 file, where requests of this size are often metadata: call {}(fapl, 1) before opening it. If they are data, make H5D{way} collective with H5Pset_dxpl_mpio.",
            if it.doing.is_write() {
                "H5Pset_coll_metadata_write"
            } else {
                "H5Pset_all_coll_metadata_ops"
            }
        ),
        Interface::Other => {
            format!(
                "Turn on collective {way}s in the library through which the program uses the file."
            )
        }
        Interface::H5py => {
            "Make the transfer collective: put it inside `with dataset.collective:` on all ranks."
                .to_owned()
        }
        Interface::Hdf5 => format!(
            "Select all of a rank's pieces for one H5D{way}, and make that collective with H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE)."
        ),
        Interface::Netcdf => {
            "Make the variable collective with nc_var_par_access(ncid, varid, NC_COLLECTIVE)."
                .to_owned()
        }
        Interface::Pnetcdf => {
            "Stay in collective mode, and use the calls whose names end in _all.".to_owned()
        }
        _ if case.view(file).is_some() => format!(
            "The file view is already set: call MPI_File_{way}_all in place of the independent {way}."
        ),
        _ => format!(
            "Describe all of a rank's pieces with MPI_File_set_view and {way} them in one MPI_File_{way}_all, so that the library merges them."
        ),
    };
    format!("{change} {}", as_collective(case, it, it.doing.is_write()))
}

/// What it takes for independent calls to become collective ones.
pub fn as_collective(case: &Case, it: &Activity, write: bool) -> String {
    let alone = if write { format!(" {NO_OTHER_WRITER}") } else { String::new() };
    format!("{COLLECTIVE}{alone}{}", needed_to_merge(case, it, write))
}

/// On few ranks OMPIO's collectives merge nothing unless they are told to, and on more they sieve.
pub fn needed_to_merge(case: &Case, it: &Activity, write: bool) -> String {
    let setup = Setup::of(case.run, it.doing.file.filter(|_| it.doing.mpi_call.is_some()));
    let (lever, why) = match setup.merges_collectives() {
        false => (Lever::Aggregate { write }, "This MPI merges the ranks' pieces only after"),
        true if write && setup.ompio_may_sieve() => {
            (Lever::NoSieving { write }, "This MPI's collective writes are safe only after")
        }
        true => return String::new(),
    };
    let offer = setup.offer(&[lever], &case.analysis.writers);
    offer.map(|offer| format!(" {why} {offer}")).unwrap_or_default()
}
