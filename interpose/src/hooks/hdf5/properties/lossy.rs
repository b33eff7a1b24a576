//! Keeps the user's chunk cache away from datasets whose stored values it could change.
//!
//! A chunk that leaves the cache half written goes through its filter again, so a lossy filter stores
//! other values with another cache. A dataset takes its cache from its file, unless its own access
//! list has one or it is open already. So one that is being created gets a list with the cache that
//! its file would have had, and one that is being opened is opened with such a list first.

use std::ffi::{CStr, CString, c_int, c_uint, c_void};

use iotrace_format::hint::is_lossless;

use super::{DEFAULT, Lists, class, done};
use crate::hooks::bound::{Library, Words};
use crate::hooks::hdf5::queries::{Id, Queries};
use crate::sys::symbols::Address;
use crate::sys::table::Table;

const READ_WRITE: c_uint = 1;
/// `H5I_DATASET` and `H5D_VIRTUAL`.
const DATASET: c_int = 5;
const VIRTUAL: c_int = 3;
/// In a dataset's list, this leaves a value to the file.
const FROM_FILE: Cache = Cache { slots: usize::MAX, bytes: usize::MAX };

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cache {
    pub slots: usize,
    pub bytes: usize,
}

/// The caches that the program chose for files that it may write: its first under a key with no
/// name, and any other by the file's name.
static OWN: Table<Cache, 256> = Table::new();

fn key(library: &Library, name: &[u8]) -> usize {
    library.key(iotrace_format::hash(name.iter().copied()) >> 16)
}

/// Notes the cache that a file would have had. If there is no room, it has to keep that.
pub fn remember(library: &Library, name: &[u8], own: Cache) -> bool {
    match OWN.get(key(library, b"")) {
        None => OWN.insert(key(library, b""), own),
        Some(usual) if usual == own => {
            OWN.take(key(library, name));
            true
        }
        Some(_) => OWN.insert(key(library, name), own),
    }
}

pub struct Guard<'a> {
    pub hdf5: &'a Queries,
    pub lists: &'a Lists,
    pub library: &'a Library,
}

// HDF5 checks ids itself, and every id that is released here is our own.
impl Guard<'_> {
    /// Whether a dataset with this creation list may store other values than it is given. The
    /// sources of a virtual one may, and they take its cache.
    pub fn may_lose(&self, creation: Id) -> bool {
        let (hdf5, none) = (self.hdf5, std::ptr::null_mut::<c_uint>());
        // SAFETY: no name and no values are asked for.
        unsafe {
            let filter =
                |at| hdf5.H5Pget_filter2(creation, at, &mut 0, &mut 0, none, 0, none.cast(), none);
            let is_safe = |at: c_int| filter(at as c_uint).is_some_and(|it| is_lossless(it as u32));
            creation != DEFAULT
                && (!(0..hdf5.H5Pget_nfilters(creation).unwrap_or(0)).all(is_safe)
                    || hdf5.H5Pget_layout(creation) == Some(VIRTUAL))
        }
    }

    /// A copy of the access list `given`, with what it leaves to the file as the program had it.
    pub fn own_list(&self, given: Id, file: &[u8]) -> Option<Id> {
        let own = OWN.get(key(self.library, file)).or(OWN.get(key(self.library, b"")))?;
        let (it, mut asked, mut weight) = (self.lists, FROM_FILE, -1.0_f64);
        // SAFETY: each property has the size of its variable.
        unsafe {
            let get =
                |name: &CStr, value: *mut c_void| done(it.H5Pget(given, name.as_ptr(), value));
            let has_cache = given != DEFAULT
                && get(c"rdcc_nslots", (&raw mut asked.slots).cast()).is_some()
                && get(c"rdcc_nbytes", (&raw mut asked.bytes).cast()).is_some()
                && get(c"rdcc_w0", (&raw mut weight).cast()).is_some();
            let list = match has_cache {
                true => it.H5Pcopy(given),
                false => it.H5Pcreate(class(self.library, c"H5P_CLS_DATASET_ACCESS_ID_g")?),
            };
            let or_own = |asked, own| if asked == usize::MAX { own } else { asked };
            let (slots, bytes) = (or_own(asked.slots, own.slots), or_own(asked.bytes, own.bytes));
            list.filter(|&id| id > 0)
                .inspect(|&id| _ = it.H5Pset_chunk_cache(id, slots, bytes, weight))
        }
    }

    /// If `function` would open a dataset that may lose values, opens that first with the program's
    /// own cache. The id has to stay open until the program has its own.
    pub unsafe fn open_first(&self, function: &str, words: &Words, given: Id) -> Option<Id> {
        type Open = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> Id;
        OWN.get(key(self.library, b""))?;
        let (it, [a, b, c, d, e, f, ..]) = (self.lists, *words);
        // SAFETY: these are the function's own arguments, and none that opens has more.
        unsafe {
            let open = std::mem::transmute::<Address, Open>(self.library.function(function)?);
            let probe =
                Some(crate::sys::keeping_errno(|| open(a, b, c, d, e, f))).filter(|&id| id > 0)?;
            let found = self.is_exposed(probe).then(|| {
                let (path, file) =
                    (CString::new(self.hdf5.name(probe)).ok()?, self.hdf5.file_name(probe)?);
                Some((path, file, it.H5Oopen(probe, c"/".as_ptr(), DEFAULT).filter(|&id| id > 0)?))
            });
            it.H5Idec_ref(probe);
            let (path, file, root) = found??;
            let list = self.own_list(given, &file);
            let held = list.and_then(|list| it.H5Dopen2(root, path.as_ptr(), list));
            list.into_iter().chain([root]).for_each(|id| _ = it.H5Idec_ref(id));
            held.filter(|&id| id > 0)
        }
    }

    /// Whether an object is a dataset that may lose values, in a file that may be written.
    fn is_exposed(&self, id: Id) -> bool {
        let (it, mut intent) = (self.lists, READ_WRITE);
        // SAFETY: the intent is one number.
        unsafe {
            let creation =
                (self.hdf5.kind(id) == Some(DATASET)).then(|| self.hdf5.H5Dget_create_plist(id));
            let Some(creation) = creation.flatten().filter(|&list| list > 0) else { return false };
            let may_lose = self.may_lose(creation);
            it.H5Idec_ref(creation);
            if let Some(file) =
                may_lose.then(|| it.H5Iget_file_id(id)).flatten().filter(|&id| id > 0)
            {
                it.H5Fget_intent(file, &mut intent);
                it.H5Idec_ref(file);
            }
            may_lose && intent & READ_WRITE != 0
        }
    }
}
