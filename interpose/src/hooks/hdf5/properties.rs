//! Sets the properties that the user asked for, in the access list of one call.
//!
//! A file's list is changed in place and put back afterwards, since a copy of one that holds a
//! communicator is a collective call.

mod lossy;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use iotrace_format::hint::{ALIGNMENT, CHUNK_CACHE, METADATA_BLOCK, SIEVE_BUFFER};

use self::lossy::{Cache, Guard};
use super::queries::{Id, Queries};
use crate::hooks::bound::{Library, Words, queries};
use crate::hooks::{hinted, mpi, text};
use crate::settings::hints::{Choice, Hints};
use crate::sys::symbols::{self, Address};
use crate::{files, settings};

const DEFAULT: Id = 0;
const READ_WRITE: usize = 1;
/// The place of the access list in a call that takes none.
const NO_LIST: usize = usize::MAX;
/// The cache's hash table gets a slot for this many bytes, which suits all but tiny chunks.
const BYTES_PER_SLOT: usize = 8 << 10;
const MOST_SLOTS: usize = 100_000;

queries! {
    /// The functions of one HDF5 that setting its properties takes.
    Lists {
        fn H5Pcreate(class: Id) -> Id;
        fn H5Pcopy(list: Id) -> Id;
        fn H5Idec_ref(id: Id) -> c_int;
        fn H5Pget(list: Id, name: *const c_char, value: *mut c_void) -> c_int;
        fn H5Oopen(location: Id, name: *const c_char, list: Id) -> Id;
        fn H5Dopen2(location: Id, name: *const c_char, list: Id) -> Id;
        fn H5Iget_file_id(id: Id) -> Id;
        fn H5Fget_intent(file: Id, intent: *mut c_uint) -> c_int;
        fn H5Pget_userblock(list: Id, size: *mut u64) -> c_int;
        fn H5Pget_cache(list: Id, unused: *mut c_int, slots: *mut usize, bytes: *mut usize, weight: *mut f64) -> c_int;
        fn H5Pset_cache(list: Id, unused: c_int, slots: usize, bytes: usize, weight: f64) -> c_int;
        fn H5Pget_chunk_cache(list: Id, slots: *mut usize, bytes: *mut usize, weight: *mut f64) -> c_int;
        fn H5Pset_chunk_cache(list: Id, slots: usize, bytes: usize, weight: f64) -> c_int;
        fn H5Pget_sieve_buf_size(list: Id, size: *mut usize) -> c_int;
        fn H5Pset_sieve_buf_size(list: Id, size: usize) -> c_int;
        fn H5Pget_alignment(list: Id, threshold: *mut u64, alignment: *mut u64) -> c_int;
        fn H5Pset_alignment(list: Id, threshold: u64, alignment: u64) -> c_int;
        fn H5Pget_meta_block_size(list: Id, size: *mut u64) -> c_int;
        fn H5Pset_meta_block_size(list: Id, size: u64) -> c_int;
        fn H5Eget_current_stack() -> Id;
        fn H5Eset_current_stack(stack: Id) -> c_int;
    }
}

/// What we may change in a file's access list.
#[derive(Clone, Copy, Default)]
struct Values {
    slots: usize,
    cache: usize,
    weight: f64,
    sieve: usize,
    threshold: u64,
    alignment: u64,
    block: u64,
}

/// The arguments of a call with our properties. Dropping it undoes the change.
pub struct Changed {
    pub words: Words,
    lists: &'static Lists,
    /// The list that was changed, or a dataset that is held open for the call.
    list: Id,
    /// `None` if that is our own.
    before: Option<Values>,
}

impl Drop for Changed {
    fn drop(&mut self) {
        // SAFETY: the list is open. The errors of the program's call are set aside meanwhile.
        unsafe {
            let errors = self.lists.H5Eget_current_stack().filter(|&stack| stack > 0);
            match self.before {
                Some(before) => self.lists.write(self.list, before),
                None => self.lists.H5Idec_ref(self.list).map(drop),
            };
            errors.map(|stack| self.lists.H5Eset_current_stack(stack));
        }
    }
}

/// `None` if the call of `function` with these arguments stays as it is.
#[inline]
pub unsafe fn change(
    function: *const c_char,
    words: &Words,
    library: &'static Library,
) -> Option<Changed> {
    let hints = settings::get().map(|it| &it.hints).filter(|it| !it.for_hdf5.is_empty())?;
    // SAFETY: the function's name is a C string, and gives the meaning of the arguments.
    unsafe {
        let function = CStr::from_ptr(function).to_str().ok()?;
        let (does, at) = match function {
            "H5Fopen" => (Does::OpenFile, 2),
            "H5Fcreate" => (Does::OpenFile, 3),
            "H5Dcreate_anon" => (Does::CreateDataset, 4),
            "H5Dcreate2" => (Does::CreateDataset, 6),
            "H5Dopen2" => (Does::OpenDataset, 2),
            "H5Oopen" | "H5Ropen_object" => (Does::OpenObject, 2),
            "H5Rdereference2" => (Does::OpenObject, 1),
            "H5Oopen_by_idx" => (Does::OpenObject, 5),
            "H5Dopen1" | "H5Rdereference1" | "H5Oopen_by_addr" | "H5Oopen_by_token" => {
                (Does::OpenObject, NO_LIST)
            }
            _ => return None,
        };
        let hdf5 = Queries::of(library)?;
        let lists = library.lists.get_or_init(|| Box::new(Lists::load(library)));
        let (call, guard) =
            (Call { hints, lists, words: *words, at }, Guard { hdf5, lists, library });
        hdf5.silently(|| match does {
            Does::OpenFile => call.for_file(library),
            Does::CreateDataset if guard.may_lose(*words.get(at - 1)? as Id) => {
                let file = hdf5.file_name(*words.first()? as Id)?;
                Some(call.with(guard.own_list(call.given(), &file)?, None))
            }
            Does::CreateDataset => call.for_dataset(hdf5),
            Does::OpenDataset | Does::OpenObject => {
                let held = guard.open_first(function, words, call.given());
                let held = held.map(|list| Changed { words: *words, lists, list, before: None });
                held.or_else(|| {
                    matches!(does, Does::OpenDataset).then(|| call.for_dataset(hdf5))?
                })
            }
        })
    }
}

#[derive(Clone, Copy)]
enum Does {
    OpenFile,
    /// Its creation list comes just before its access list.
    CreateDataset,
    OpenDataset,
    /// It may be a dataset, which then has its file's cache.
    OpenObject,
}

struct Call {
    hints: &'static Hints,
    lists: &'static Lists,
    words: Words,
    /// Which argument is the access list.
    at: usize,
}

impl Call {
    fn given(&self) -> Id {
        self.words.get(self.at).map_or(DEFAULT, |&word| word as Id)
    }

    fn value<T: std::str::FromStr>(&self, choice: Choice, key: &str) -> Option<T> {
        self.hints.chosen(choice).filter(|hint| hint.key == key).last()?.value.parse().ok()
    }

    fn with(&self, list: Id, before: Option<Values>) -> Changed {
        let mut words = self.words;
        words.iter_mut().skip(self.at).take(1).for_each(|word| *word = list as usize);
        Changed { words, lists: self.lists, list, before }
    }

    unsafe fn for_file(&self, library: &Library) -> Option<Changed> {
        let ([name, flags, creation, ..], creates) = (self.words, self.at == 3);
        // SAFETY: the program passes a C string. HDF5 checks ids itself.
        unsafe {
            let (name, mut user_block) = (text(name as *const c_char), 0);
            if creates && creation as Id != DEFAULT {
                self.lists.H5Pget_userblock(creation as Id, &mut user_block);
            }
            let writes = creates || flags & READ_WRITE != 0;
            let choice = self.hints.choose(self.hints.for_hdf5, |hint| {
                // HDF5 refuses to create a file whose user block does not fit the alignment.
                let suits = match hint.key.as_str() {
                    ALIGNMENT => writes && user_block == 0,
                    METADATA_BLOCK => writes,
                    _ => true,
                };
                suits && hint.applies_to(mpi::without_prefix_if_any(name))
            });
            if choice.is_empty() {
                return None;
            }
            let (changed, old) = match self.given() {
                DEFAULT => {
                    let list = self
                        .lists
                        .H5Pcreate(class(library, c"H5P_CLS_FILE_ACCESS_ID_g")?)
                        .filter(|&id| id > 0)?;
                    (self.with(list, None), self.lists.read(list)?)
                }
                list => self.lists.read(list).map(|old| (self.with(list, Some(old)), old))?,
            };
            let own = Cache { slots: old.slots, bytes: old.cache };
            let cache = self.value(choice, CHUNK_CACHE);
            let cache = cache.filter(|_| !writes || lossy::remember(library, name, own));
            let alignment = self.value(choice, ALIGNMENT);
            let new = Values {
                slots: cache.map_or(old.slots, |bytes| slots_for(bytes, old.slots)),
                cache: cache.unwrap_or(old.cache),
                weight: old.weight,
                sieve: self.value(choice, SIEVE_BUFFER).unwrap_or(old.sieve),
                // Aligning small objects too could make the file many times larger.
                threshold: alignment.map_or(old.threshold, |bytes: u64| bytes.div_ceil(2)),
                alignment: alignment.unwrap_or(old.alignment),
                block: self.value(choice, METADATA_BLOCK).unwrap_or(old.block),
            };
            self.lists.write(changed.list, new)?;
            files::by_name(mpi::meant(name), true).inspect(|&file| hinted::note(file, choice));
            Some(changed)
        }
    }

    /// A dataset without a list of its own has its file's cache. netCDF gives each a list.
    unsafe fn for_dataset(&self, hdf5: &Queries) -> Option<Changed> {
        let ([location, ..], given) = (self.words, Some(self.given()).filter(|&id| id != DEFAULT)?);
        let name = hdf5.file_name(location as Id)?;
        let name = mpi::without_prefix_if_any(&name);
        let choice = self.hints.choose(self.hints.for_hdf5, |hint| hint.applies_to(name));
        let (bytes, mut old) = (self.value(choice, CHUNK_CACHE)?, Values::default());
        // SAFETY: HDF5 checks ids itself, and stores one value in each place.
        unsafe {
            done(self.lists.H5Pget_chunk_cache(
                given,
                &mut old.slots,
                &mut old.cache,
                &mut old.weight,
            ))?;
            let changed = self.with(self.lists.H5Pcopy(given).filter(|&id| id > 0)?, None);
            done(self.lists.H5Pset_chunk_cache(
                changed.list,
                slots_for(bytes, old.slots),
                bytes,
                old.weight,
            ))?;
            Some(changed)
        }
    }
}

impl Lists {
    unsafe fn read(&self, list: Id) -> Option<Values> {
        let mut it = Values::default();
        // SAFETY: HDF5 checks the id, and stores one value in each place.
        unsafe {
            done(self.H5Pget_cache(list, &mut 0, &mut it.slots, &mut it.cache, &mut it.weight))?;
            done(self.H5Pget_sieve_buf_size(list, &mut it.sieve))?;
            done(self.H5Pget_alignment(list, &mut it.threshold, &mut it.alignment))?;
            done(self.H5Pget_meta_block_size(list, &mut it.block))?;
        }
        Some(it)
    }

    unsafe fn write(&self, list: Id, it: Values) -> Option<()> {
        // SAFETY: HDF5 checks the id and the values.
        unsafe {
            done(self.H5Pset_cache(list, 0, it.slots, it.cache, it.weight))?;
            done(self.H5Pset_sieve_buf_size(list, it.sieve))?;
            done(self.H5Pset_alignment(list, it.threshold, it.alignment))?;
            done(self.H5Pset_meta_block_size(list, it.block))
        }
    }
}

fn done(status: Option<c_int>) -> Option<()> {
    (status? >= 0).then_some(())
}

/// A prime, as HDF5 advises.
fn slots_for(bytes: usize, at_least: usize) -> usize {
    let wanted = (bytes / BYTES_PER_SLOT).min(MOST_SLOTS);
    let is_prime = |&count: &usize| (2..=count.isqrt()).all(|factor| count % factor != 0);
    (wanted..2 * MOST_SLOTS).find(is_prime).unwrap_or(wanted).max(at_least)
}

/// If the executable names this variable, the library uses the executable's copy and not its own.
fn class(library: &Library, name: &CStr) -> Option<Id> {
    // SAFETY: the variable is an id.
    let read = |at: Address| Some(unsafe { at.cast::<Id>().read() }).filter(|&id| id > 0);
    read(library.function(name.to_str().ok()?)?).or_else(|| read(symbols::global(name)?))
}
