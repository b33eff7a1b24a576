//! Adds the user's hints to those of the program, in a copy of its info object.

use std::ffi::{CString, c_char, c_int};

use iotrace_format::hint::Hint;

use super::abi::{self, Abi, Handle, SUCCESS, query};
use super::world;
use crate::hooks::{hinted, text};
use crate::settings::hints::{Choice, Hints};
use crate::sys::symbols::foreign;
use crate::sys::table::Table;
use crate::{files, settings, sys};

foreign! {
    fn PMPI_Info_create(info: *mut Handle) -> c_int;
    fn PMPI_Info_dup(info: Handle, copy: *mut Handle) -> c_int;
    fn PMPI_Info_set(info: Handle, key: *const c_char, value: *const c_char) -> c_int;
    fn PMPI_Info_get_valuelen(info: Handle, key: *const c_char, length: *mut c_int, found: *mut c_int) -> c_int;
}

/// The hints of each open file, whether or not it is traced.
static OPEN: Table<Choice, 8192> = Table::new();

fn wanted() -> Option<(&'static Hints, Abi)> {
    let hints = settings::get().map(|it| &it.hints).filter(|it| !it.for_mpi.is_empty())?;
    Some((hints, world::abi().copied().or_else(|| sys::keeping_errno(Abi::detect))?))
}

/// Runs `open` with the info object that the file is to get. It stores the file's handle in `out`.
pub unsafe fn at_open(
    name: *const c_char,
    info: Handle,
    out: *mut u8,
    open: impl FnOnce(Handle) -> c_int,
) -> c_int {
    let Some((hints, abi)) = wanted() else { return open(info) };
    // SAFETY: the program passes a C string.
    let name = super::file::without_prefix_if_any(unsafe { text(name) });
    let choice = hints.choose(hints.for_mpi, |hint| hint.applies_to(name));
    // SAFETY: the program passes an info object, and a call that succeeds stores a handle.
    unsafe {
        let code = with(&abi, info, hints.chosen(choice), open);
        if code == SUCCESS && !choice.is_empty() {
            OPEN.insert(out.cast::<Handle>().read(), choice);
        }
        code
    }
}

/// Says in the trace which hints an open file got.
pub fn note(handle: Handle, path: &[u8]) {
    if let Some((choice, file)) =
        OPEN.get(handle).and_then(|it| Some((it, files::by_name(path, true)?)))
    {
        hinted::note(file, choice);
    }
}

/// For a later call that takes hints, which must not bring back the program's own values.
pub unsafe fn at_change(file: Handle, info: Handle, change: impl FnOnce(Handle) -> c_int) -> c_int {
    let Some((choice, (hints, abi))) = OPEN.get(file).and_then(|it| Some((it, wanted()?))) else {
        return change(info);
    };
    let is_set = |hint: &&Hint| {
        let (Ok(key), mut length) = (CString::new(&*hint.key), 0) else { return false };
        // SAFETY: the program passes an info object.
        let found = query(|found| unsafe {
            PMPI_Info_get_valuelen(info, key.as_ptr(), &mut length, found)
        });
        found.is_some_and(|found| found != 0)
    };
    let has_hints = !is_null(&abi, info);
    // SAFETY: see above.
    unsafe { with(&abi, info, hints.chosen(choice).filter(|it| has_hints && is_set(it)), change) }
}

/// `file` is null, or holds the handle of a file that is about to be closed.
pub unsafe fn at_close(file: *mut u8) {
    if !OPEN.is_empty() && !file.is_null() {
        // SAFETY: see above.
        OPEN.take(unsafe { file.cast::<Handle>().read() });
    }
}

fn is_null(abi: &Abi, info: Handle) -> bool {
    [0, abi.info_null].contains(&abi.clean(info))
}

unsafe fn with<'a>(
    abi: &Abi,
    info: Handle,
    hints: impl Iterator<Item = &'a Hint>,
    call: impl FnOnce(Handle) -> c_int,
) -> c_int {
    let as_c = |hint: &Hint| CString::new(&*hint.key).ok().zip(CString::new(&*hint.value).ok());
    let pairs = Vec::from_iter(hints.filter_map(as_c));
    if pairs.is_empty() {
        return call(info);
    }
    // SAFETY: keys and values are within every MPI's limits, and the copy is freed once.
    unsafe {
        let copy = query(|copy| {
            if is_null(abi, info) { PMPI_Info_create(copy) } else { PMPI_Info_dup(info, copy) }
        });
        let Some(mut copy) = copy else { return call(info) };
        for (key, value) in &pairs {
            PMPI_Info_set(copy, key.as_ptr(), value.as_ptr());
        }
        let code = call(copy);
        sys::keeping_errno(|| abi::PMPI_Info_free(&mut copy));
        code
    }
}
