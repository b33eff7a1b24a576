//! A module's symbol tables: the function at an address, and the one that a call there went to.

use std::borrow::Cow;
use std::fs::File;
use std::hash::BuildHasher;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use iotrace_format::symbols::{Name, Spot};
use object::elf::{Rela64, STT_FUNC, Sym64};
use object::read::elf::{Rela, Sym};
use object::{Architecture, LittleEndian as Le, Object, ObjectSection, ObjectSegment, ReadCache};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{fortran, instructions};

#[derive(Default)]
pub struct Tables {
    /// The string tables, one after the other.
    strings: Vec<u8>,
    /// In order of address, each with the start of its name.
    functions: Vec<(Range<u64>, usize)>,
    /// Hashes of the names of the functions, aliases included.
    defined: FxHashSet<u64>,
    /// The name for each slot that the loader fills with a function's address.
    imports: FxHashMap<u64, usize>,
    /// The module's file, and the addresses of each of its segments with their place in it.
    path: PathBuf,
    segments: Vec<(Range<u64>, u64)>,
    is_arm: bool,
    /// The unnamed functions of libgfortran that only formatted transfers reach.
    formatted: Vec<Range<u64>>,
}

type Elf<'a> = object::File<'a, &'a ReadCache<File>>;

fn section<'a, T: object::Pod>(elf: &Elf<'a>, name: &str) -> &'a [T] {
    let data = elf.section_by_name(name).and_then(|section| section.data().ok());
    data.and_then(|data| object::pod::slice_from_all_bytes(data).ok()).unwrap_or_default()
}

fn with_elf(path: Option<&Path>, read: impl FnOnce(&Elf<'_>)) {
    let Some(data) = path.and_then(|path| File::open(path).ok()).map(ReadCache::new) else {
        return;
    };
    if let Ok(elf) = object::File::parse(&data) {
        read(&elf);
    }
}

impl Tables {
    /// Reads a binary and its separate debug file. What cannot be read names nothing.
    pub fn read(binary: Option<&Path>, debug: Option<&Path>) -> Self {
        let mut symbols =
            Self { path: binary.map(Into::into).unwrap_or_default(), ..Self::default() };
        with_elf(debug, |elf| _ = symbols.add_table(elf, ".symtab", ".strtab"));
        with_elf(binary, |elf| symbols.add_binary(elf));
        // Of several names for one function, the public one is the plainest.
        let mut functions = std::mem::take(&mut symbols.functions);
        functions.sort_by_cached_key(|(range, name)| {
            let name = symbols.string(*name);
            (range.start, name.starts_with('_'), name.len())
        });
        functions.dedup_by_key(|(range, _)| range.start);
        Self { functions, ..symbols }
    }

    fn add_binary(&mut self, elf: &Elf<'_>) {
        self.add_table(elf, ".symtab", ".strtab");
        let base = self.add_table(elf, ".dynsym", ".dynstr");
        let dynamic = section::<Sym64<Le>>(elf, ".dynsym");
        for slot in [".rela.plt", ".rela.dyn"].iter().flat_map(|it| section::<Rela64<Le>>(elf, it))
        {
            if let index @ 1.. = slot.r_sym(Le, false)
                && let Some(symbol) = dynamic.get(index as usize)
            {
                self.imports.insert(slot.r_offset(Le), base + symbol.st_name(Le) as usize);
            }
        }
        self.is_arm = elf.architecture() == Architecture::Aarch64;
        for segment in elf.segments() {
            let (start, (offset, size)) = (segment.address(), segment.file_range());
            self.segments.push((start..start.saturating_add(size), offset));
        }
        if self.defines("_gfortran_st_write") && !self.is_arm {
            let part = |name| {
                let section = elf.section_by_name(name)?;
                Some((section.address(), section.data().ok()?))
            };
            if let [Some(code), Some(constants), Some(index)] =
                [".text", ".rodata", ".eh_frame_hdr"].map(part)
            {
                self.formatted = fortran::formatting_functions(code, constants, index);
            }
        }
    }

    /// Returns where the table's strings start.
    fn add_table(&mut self, elf: &Elf<'_>, table: &str, strings: &str) -> usize {
        let base = self.strings.len();
        self.strings.extend_from_slice(section(elf, strings));
        self.strings.push(0);
        for symbol in section::<Sym64<Le>>(elf, table) {
            let (start, size) = (symbol.st_value(Le), symbol.st_size(Le));
            if symbol.st_type() == STT_FUNC && !symbol.is_undefined(Le) && size > 0 {
                let name = base + symbol.st_name(Le) as usize;
                self.functions.push((start..start.saturating_add(size), name));
                self.defined.insert(FxBuildHasher.hash_one(self.string(name)));
            }
        }
        base
    }

    /// Without a version, or the suffix of a part or a copy that the compiler made.
    fn string(&self, at: usize) -> &str {
        let rest = self.strings.get(at..).unwrap_or_default();
        let whole = &rest[..memchr::memchr2(0, b'@', rest).unwrap_or(0)];
        let is_rust = whole.starts_with(b"_ZN") && whole.contains(&b'$');
        let end = memchr::memchr(b'.', whole).filter(|_| !is_rust).unwrap_or(whole.len());
        str::from_utf8(&whole[..end]).unwrap_or_default()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(&FxBuildHasher.hash_one(name))
    }

    /// What is known of each of these return addresses.
    pub fn spots(
        &self,
        addresses: impl IntoIterator<Item = u64>,
    ) -> impl Iterator<Item = (u64, Spot)> {
        let (file, mut names) = (File::open(&self.path).ok(), FxHashMap::<usize, Name>::default());
        addresses.into_iter().map(move |address| {
            let mut name = |at| names.entry(at).or_insert_with(|| self.string(at).into()).clone();
            // The call is the instruction before.
            let call = address.saturating_sub(1);
            let slot = file.as_ref().and_then(|file| self.slot_called(file, address));
            let spot = Spot {
                function: self.function(call).map(&mut name).filter(|name| !name.is_empty()),
                callee: slot.and_then(|slot| self.imports.get(&slot).copied()).map(name),
                is_formatted_transfer: self.formatted.iter().any(|range| range.contains(&call)),
            };
            (address, spot)
        })
    }

    /// The name of the function whose extent holds `address`.
    fn function(&self, address: u64) -> Option<usize> {
        let after = self.functions.partition_point(|(range, _)| range.start <= address);
        let (range, name) = &self.functions[after.checked_sub(1)?];
        range.contains(&address).then_some(*name)
    }

    /// The slot that the call before a return address went through. Many exported functions end in
    /// a jump to an unnamed one and leave no frame, so only their caller can name them.
    fn slot_called(&self, file: &File, return_address: u64) -> Option<u64> {
        let read = |address: u64, bytes: &mut [u8]| {
            let (range, offset) =
                self.segments.iter().find(|(range, _)| range.contains(&address))?;
            file.read_exact_at(bytes, offset.checked_add(address - range.start)?).ok()
        };
        let find = if self.is_arm { instructions::arm_slot } else { instructions::x86_slot };
        find(return_address, &read)
    }
}

/// A demangler also takes plain names for those of types, such as `t` for `unsigned short`.
pub fn demangled(name: &str) -> Cow<'_, str> {
    if name.starts_with('_') { addr2line::demangle_auto(name.into(), None) } else { name.into() }
}

/// A mangled name as its programmer would write it.
pub fn readable(name: &str) -> String {
    if let Some((module, procedure)) = name.strip_prefix("__").and_then(|it| it.split_once("_MOD_"))
    {
        return format!("{module}::{procedure}");
    }
    // libstdc++'s stream operators are inlined, and leave only these to be seen.
    if name.starts_with("_ZNSo9_M_insert") {
        return "std::ostream::operator<<".into();
    } else if name.starts_with("_ZNSi10_M_extract") {
        return "std::istream::operator>>".into();
    }
    // glibc's headers turn a call of `fprintf` or `fscanf` into one of these.
    let checked = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("_chk"));
    let standard = || ["__isoc99_", "__isoc23_"].iter().find_map(|it| name.strip_prefix(it));
    let name = demangled(checked.or_else(standard).unwrap_or(name));
    template_name(&name).unwrap_or(&name).to_owned()
}

/// `put<double>` of `void put<double>(Variable<double>&)`. Only templates have a return type.
fn template_name(signature: &str) -> Option<&str> {
    let (mut depth, mut start) = (0, None);
    for (at, letter) in signature.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 0 => start = Some(at + 1),
            '(' if depth == 0 => {
                return Some(&signature[start?..at]).filter(|it| it.ends_with('>'));
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_mangled_name_is_demangled() {
        assert_eq!(["t", "f", "_Z4savev"].map(super::readable), ["t", "f", "save()"]);
    }
}
