//! Notes the hints that a program asked for, and those that MPI put into effect.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iotrace_format::ObjectId;
use iotrace_format::hint::CHOSE_ROMIO;
use iotrace_format::note::{Note, Pairs};
use iotrace_format::secrets::{is_withheld, mask_within};

use super::Outermost;
use super::abi::{self, Handle, query};
use crate::record::objects;
use crate::sys::symbols::{Symbol, foreign};

const MAX_HINTS: i32 = 40;
const MAX_VALUE: usize = 200;

foreign! {
    fn mca_base_framework_is_open(framework: *mut c_void) -> bool;
}

/// `requested` was accepted by the call that has just opened or changed `file`.
pub unsafe fn note(mpi: &Outermost, mpi_file: ObjectId, file: Handle, requested: Handle) {
    // SAFETY: the handles are valid, and the copy that MPI makes is freed once.
    let (requested, mut effective) = unsafe {
        let effective = query(|info| abi::PMPI_File_get_info(file, info)).map(|mut info| {
            let pairs = read(mpi, info);
            abi::PMPI_Info_free(&mut info);
            pairs
        });
        (read(mpi, requested), effective.unwrap_or_default())
    };
    effective.extend(open_mpi_chose_romio().then(|| (CHOSE_ROMIO.into(), "true".into())));
    objects::note_once(mpi.session, Note::Hints { mpi_file, requested, effective });
}

/// Open MPI starts its framework for collective I/O when it first chooses OMPIO for a file.
fn open_mpi_chose_romio() -> bool {
    static FRAMEWORK: Symbol = Symbol::new();
    static IS_MISSING: AtomicBool = AtomicBool::new(false);
    let found = (!IS_MISSING.load(Relaxed)).then(|| FRAMEWORK.get(c"ompi_fcoll_base_framework"));
    let Some(framework) = found.flatten() else {
        IS_MISSING.store(true, Relaxed);
        return false;
    };
    // SAFETY: the variable is a framework, of which the function reads one flag.
    unsafe { mca_base_framework_is_open(framework.as_ptr()) == Some(false) }
}

pub fn is_null(mpi: &Outermost, info: Handle) -> bool {
    [0, mpi.abi.info_null].contains(&mpi.abi.clean(info))
}

unsafe fn read(mpi: &Outermost, info: Handle) -> Pairs {
    if is_null(mpi, info) {
        return Pairs::new();
    }
    let until_nul =
        |bytes: &[u8]| Some(CStr::from_bytes_until_nul(bytes).ok()?.to_bytes().to_vec());
    let pair = |index| {
        let (mut key, mut value) = (vec![0u8; 1024], vec![0u8; 1024]);
        // SAFETY: the buffers are longer than any MPI's keys, and than the length given.
        let found = unsafe {
            abi::PMPI_Info_get_nthkey(info, index, key.as_mut_ptr().cast())?;
            query(|found| {
                abi::PMPI_Info_get(
                    info,
                    key.as_ptr().cast(),
                    1023,
                    value.as_mut_ptr().cast(),
                    found,
                )
            })?
        };
        let (key, value) = (until_nul(&key)?, mask_within(&until_nul(&value)?, MAX_VALUE));
        (found != 0 && !is_withheld(&key)).then_some((key, value))
    };
    // SAFETY: the handle is valid.
    let count = query(|count| unsafe { abi::PMPI_Info_get_nkeys(info, count) });
    (0..count.unwrap_or(0).min(MAX_HINTS)).filter_map(pair).collect()
}
