//! Finds the executable or library that holds an address, without a lock.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{Elf64_Ehdr, Elf64_Phdr};
use once_cell::race::OnceBox;

use super::symbols::{Address, Symbol};

const NT_GNU_BUILD_ID: u32 = 3;

/// Those that were there at the start, and so are never unloaded.
static AT_START: OnceBox<Vec<Module>> = OnceBox::new();
/// The start and end of each module that has a function which a hook calls.
static PROVIDERS: [[AtomicUsize; 2]; 8] = [const { [const { AtomicUsize::new(0) }; 2] }; 8];
/// From glibc 2.35. Before that, only a function that takes the loader's lock knows later ones.
static FIND_OBJECT: Symbol = Symbol::new();

/// A loaded module. Its slices are good while it stays loaded.
#[derive(Clone, Copy)]
pub struct Module {
    /// What was added to the addresses in its file.
    pub bias: usize,
    /// Empty for the executable.
    pub name: &'static CStr,
    headers: &'static [Elf64_Phdr],
}

/// Takes stock while it is safe to ask the loader.
pub fn prepare() {
    FIND_OBJECT.prepare(c"_dl_find_object");
    AT_START.get_or_init(|| Box::new(loaded()));
}

/// Remembers the module of a function that a hook calls. Only the constructor does this.
pub fn note_provider(function: usize) -> Option<()> {
    (!is_behind_hooks(function)).then_some(())?;
    let span = running(function)?.span()?;
    let [start, end] = PROVIDERS.iter().find(|[start, _]| start.load(Relaxed) == 0)?;
    start.store(span.start, Relaxed);
    end.store(span.end, Relaxed);
    Some(())
}

/// Whether code is libc's, or that of a library between it and our hooks.
pub fn is_behind_hooks(address: usize) -> bool {
    PROVIDERS.iter().any(|[start, end]| (start.load(Relaxed)..end.load(Relaxed)).contains(&address))
}

/// All modules, in the order in which they were loaded. This takes the loader's lock.
pub fn loaded() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and `list` is the vector below.
        unsafe {
            let info = &*info;
            if !info.dlpi_name.is_null() && !info.dlpi_phdr.is_null() {
                (*list.cast::<Vec<Module>>()).push(Module {
                    bias: info.dlpi_addr as usize,
                    name: CStr::from_ptr(info.dlpi_name),
                    headers: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                });
            }
        }
        0
    }
    let mut list = Vec::new();
    // SAFETY: `add` is given the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
    list
}

/// The module of some code that is running, and so cannot be unloaded meanwhile.
pub fn running(address: usize) -> Option<Module> {
    let Some(find) = FIND_OBJECT.cached() else {
        return AT_START.get()?.iter().find(|module| module.holds(address)).copied();
    };
    type Find = unsafe extern "C" fn(usize, *mut [usize; 16]) -> c_int;
    let mut found = [0; 16];
    // SAFETY: that is its type, and `found` is larger than a `dl_find_object`.
    if unsafe { std::mem::transmute::<Address, Find>(find)(address, &mut found) } != 0 {
        return None;
    }
    let [_flags, start, _end, link_map, ..] = found;
    // SAFETY: a link map starts with the bias and the name.
    let (bias, name) = unsafe { (link_map as *const (usize, *const c_char)).read() };
    if let Some(known) = AT_START.get()?.iter().find(|module| module.bias == bias) {
        return Some(*known);
    }
    // SAFETY: the first page is mapped, and only what lies in it is read.
    unsafe {
        let header = super::unwind::is_readable(start).then(|| &*(start as *const Elf64_Ehdr))?;
        let (at, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
        let fits = at.saturating_add(count * size_of::<Elf64_Phdr>()) <= 4096 && at % 8 == 0;
        (header.e_ident.starts_with(b"\x7fELF") && fits).then(|| Module {
            bias,
            name: CStr::from_ptr(name),
            headers: std::slice::from_raw_parts((start + at) as *const Elf64_Phdr, count),
        })
    }
}

impl Module {
    /// The addresses and the flags of its segments of one kind.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (std::ops::Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start.wrapping_add(header.p_memsz as usize), header.p_flags)
        })
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    /// All its addresses.
    pub fn span(&self) -> Option<std::ops::Range<usize>> {
        let ranges = self.segments(libc::PT_LOAD).map(|(range, _)| range);
        ranges.reduce(|first, last| first.start..last.end)
    }

    /// From an address to the end of the readable segment that holds it.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let mut loaded = self.segments(libc::PT_LOAD);
        let (range, _) =
            loaded.find(|(range, flags)| range.contains(&address) && flags & libc::PF_R != 0)?;
        // SAFETY: the loader has mapped it.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, range.end - address) })
    }

    /// The index of its unwind tables, `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<&'static [u8]> {
        let (range, _) = self.segments(libc::PT_GNU_EH_FRAME).next()?;
        self.bytes_from(range.start)?.get(..range.len())
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        self.segments(libc::PT_NOTE).find_map(|(range, _)| {
            let mut notes = self.bytes_from(range.start)?.get(..range.len())?;
            loop {
                let word = |at: usize| Some(u32::from_le_bytes(*notes.get(at..)?.first_chunk()?));
                let (name, size, kind) = (word(0)? as usize, word(4)? as usize, word(8)?);
                let rest = notes.get(12 + name.next_multiple_of(4)..)?;
                if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name)? == b"GNU\0" {
                    return rest.get(..size);
                }
                notes = rest.get(size.next_multiple_of(4)..)?;
            }
        })
    }
}
