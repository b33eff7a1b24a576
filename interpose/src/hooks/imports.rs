//! Changes which functions of other modules a loaded module calls.

use std::ffi::{CStr, c_char, c_void};

use libc::{Elf64_Sym, PT_DYNAMIC, PT_GNU_RELRO};
use rustix::mm::{MprotectFlags, mprotect};

use crate::sys::modules::Module;
use crate::sys::symbols::Address;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
/// The tags of each table of relocations, and of its size: `DT_RELA` and `DT_JMPREL`.
const RELOCATIONS: [(usize, usize); 2] = [(7, 8), (23, 2)];
const STT_FUNC: u8 = 2;

/// `Elf64_Rela`
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// `instead` is given the name and the address of each function that the module imports.
///
/// # Safety
/// What it returns can stand in for that function.
pub unsafe fn rebind(
    module: &Module,
    instead: impl Fn(&CStr, Address) -> Option<Address>,
) -> Option<()> {
    let (dynamic, _) = module.segments(PT_DYNAMIC).next()?;
    let entry = |wanted: usize| {
        // SAFETY: the segment is a list of tags with values, whose addresses the loader has made whole.
        let entries = dynamic.clone().step_by(16).map(|at| unsafe { *(at as *const [usize; 2]) });
        entries.take_while(|&[tag, _]| tag != 0).find(|&[tag, _]| tag == wanted).map(|it| it[1])
    };
    let (names, symbols) =
        (entry(DT_STRTAB)? as *const c_char, entry(DT_SYMTAB)? as *const Elf64_Sym);
    let tables = RELOCATIONS.into_iter().filter_map(|(start, size)| entry(start).zip(entry(size)));
    let places = tables.flat_map(|(at, size)| (at..at + size).step_by(size_of::<Relocation>()));
    protect(module, MprotectFlags::READ | MprotectFlags::WRITE)?;
    for place in places {
        // SAFETY: the loader has followed the same tables, and stored each function's address.
        unsafe {
            let relocation = &*(place as *const Relocation);
            let symbol = &*symbols.add(relocation.symbol as usize);
            let slot = module.bias.wrapping_add(relocation.offset) as *mut *mut c_void;
            if symbol.st_shndx == 0
                && symbol.st_info & 0xf == STT_FUNC
                && let Some(bound) = Address::new(*slot)
                && let Some(new) =
                    instead(CStr::from_ptr(names.add(symbol.st_name as usize)), bound)
            {
                slot.write_volatile(new.as_ptr());
            }
        }
    }
    protect(module, MprotectFlags::READ)
}

/// Changes the pages that the loader made read-only after it had relocated them.
fn protect(module: &Module, access: MprotectFlags) -> Option<()> {
    let Some((range, _)) = module.segments(PT_GNU_RELRO).next() else { return Some(()) };
    let page = crate::sys::page_size();
    let [start, end] = [range.start, range.end].map(|address| address & !(page - 1));
    // SAFETY: the pages stay readable.
    unsafe { mprotect(start as *mut c_void, end - start, access) }.ok()
}
