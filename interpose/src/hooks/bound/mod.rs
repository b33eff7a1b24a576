//! Hooks on libraries of which a process may hold several copies: HDF5 and PnetCDF.
//!
//! Python wheels bring an HDF5 each, and an id of one means nothing to another, so the real
//! function depends on the caller. All arguments of these libraries are integers or pointers, which
//! lets one function serve hundreds of exports that are two instructions each.

mod scope;

use std::ffi::{CStr, c_char};

use iotrace_format::{Call, Layer};

use super::{hdf5, pnetcdf};
use crate::record::thread;
use crate::sys::symbols::Address;
use crate::sys::table::Table;
use crate::sys::{self, arch};
pub use scope::Library;

/// No hooked function has more arguments. A callee ignores those that it does not have.
pub type Words = [usize; 12];

/// One call of the program's.
pub struct Invocation<'a> {
    pub kind: Call,
    /// Which of the kind's signatures it has; the table defines the numbers.
    pub form: u16,
    pub words: &'a Words,
    pub library: &'static Library,
    real: Address,
}

impl Invocation<'_> {
    /// Runs the real function. Of an `int` result only the low half is meaningful.
    pub fn forward(&self) -> i64 {
        type W = usize;
        type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> i64;
        let [a, b, c, d, e, f, g, h, i, j, k, l] = *self.words;
        // SAFETY: these are the program's arguments, where the program put them.
        unsafe {
            std::mem::transmute::<Address, Function>(self.real)(a, b, c, d, e, f, g, h, i, j, k, l)
        }
    }
}

/// Exports one function.
macro_rules! bound_hook {
    ($name:expr, $kind:ident, $form:expr) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn hook() {
                $crate::sys::arch::jump_with_row!(
                    $crate::hooks::bound::entry,
                    iotrace_format::Call::$kind as u32 | ($form as u32) << 16,
                    $name
                )
            }
        };
    };
}
pub(super) use bound_hook;

/// Declares a struct of functions of one copy of a library. Each gives `None` if it is missing.
macro_rules! queries {
    ($(#[$doc:meta])* $table:ident { $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub struct $table {
            $($name: Option<unsafe extern "C-unwind" fn($($type),*) -> $result>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            pub fn load(library: &$crate::hooks::bound::Library) -> Self {
                use $crate::sys::symbols::Address;
                Self {$(
                    // SAFETY: the declaration gives the function's type.
                    $name: library.function(stringify!($name)).map(|address| unsafe {
                        std::mem::transmute::<Address, unsafe extern "C-unwind" fn($($type),*) -> $result>(address)
                    }),
                )*}
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Option<$result> {
                // SAFETY: the caller vouches for the arguments.
                self.$name.map(|function| $crate::sys::keeping_errno(|| unsafe { function($($argument),*) }))
            })*
        }
    };
}
pub(super) use queries;

#[unsafe(naked)]
pub unsafe extern "C" fn entry() {
    arch::call_with_words!(dispatch)
}

/// What a row is bound to at one place in the program.
#[derive(Clone, Copy)]
struct Binding {
    row: usize,
    real: Address,
    library: Option<&'static Library>,
}

static BINDINGS: Table<Binding, 4096> = Table::new();

/// Held during a call of the program's own, so that the library's calls to itself are only forwarded.
struct Outermost;

impl Outermost {
    fn enter() -> Option<Self> {
        (!thread::current().in_library.replace(true)).then(|| Self)
    }
}

impl Drop for Outermost {
    fn drop(&mut self) {
        thread::current().in_library.set(false);
    }
}

unsafe extern "C-unwind" fn dispatch(words: &Words, row: *const u32, caller: usize) -> i64 {
    // SAFETY: a row is a number and then a C string.
    let (code, name) = unsafe { (row.read_unaligned(), row.add(1).cast::<c_char>()) };
    let kind = Call::from_code((code & 0xffff).into());
    let (row, is_hdf5) = (row.addr(), kind.layer() == Layer::Hdf5);
    let key = caller ^ row.rotate_left(32);
    let known = BINDINGS.get(key).filter(|binding| binding.row == row);
    let Some(Binding { real, library, .. }) = known.or_else(|| {
        let anchor = if is_hdf5 { c"H5get_libversion" } else { c"ncmpi_inq_libvers" };
        // SAFETY: see above.
        let name = unsafe { CStr::from_ptr(name) };
        let (real, library) = sys::keeping_errno(|| scope::bind(caller, name, anchor))?;
        let binding = Binding { row, real, library };
        BINDINGS.insert(key, binding);
        Some(binding)
    }) else {
        return -1;
    };
    let form = (code >> 16) as u16;
    let own_hdf5 = library.filter(|_| is_hdf5 && !thread::current().in_library.get());
    // SAFETY: these are the function's name and arguments.
    let changed = own_hdf5.and_then(|it| unsafe { hdf5::properties::change(name, words, it) });
    let words = changed.as_ref().map_or(words, |changed| &changed.words);
    let call = Invocation { kind, form, words, library: library.unwrap_or(&scope::NONE), real };
    let traced = library.is_some() && crate::process::wanted().is_some();
    let Some(_outermost) = traced.then(Outermost::enter).flatten() else { return call.forward() };
    // SAFETY: the row gives the meaning of the arguments.
    unsafe { if is_hdf5 { hdf5::handle(&call) } else { pnetcdf::handle(&call) } }
}
