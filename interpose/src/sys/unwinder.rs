//! Reaches the C unwinder only when a cancellation or an exception is already passing through.
//!
//! Linking it would load the system's `libgcc_s` into every process first, and a library that is
//! loaded later with a newer one of its own, as conda's and Spack's are, would then fail.

use std::ffi::{CStr, c_void};

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

/// Whoever is unwinding has loaded the library, so this only finds it.
fn find(name: &CStr) -> *const c_void {
    // SAFETY: both are C strings. Unwinding cannot go on without the function.
    unsafe {
        let library = libc::dlopen(c"libgcc_s.so.1".as_ptr(), libc::RTLD_LAZY);
        let function =
            if library.is_null() { library } else { libc::dlsym(library, name.as_ptr()) };
        if function.is_null() { libc::abort() } else { function }
    }
}

/// Defines each name for the standard library's use, without exporting it.
macro_rules! forward {
    ($($name:ident)*) => {$(
        #[allow(non_snake_case)]
        mod $name {
            use once_cell::race::OnceNonZeroUsize;

            extern "C" fn target() -> usize {
                static FOUND: OnceNonZeroUsize = OnceNonZeroUsize::new();
                let name = std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                let found = || super::find(name.unwrap_or_default()).expose_provenance().try_into();
                FOUND.get_or_try_init(found).map_or(0, usize::from)
            }

            #[unsafe(naked)]
            unsafe extern "C" fn forward() {
                crate::sys::arch::call_then_jump!(target)
            }

            std::arch::global_asm!(
                ".pushsection .text",
                ".balign 4",
                concat!(".globl ", stringify!($name)),
                concat!(".hidden ", stringify!($name)),
                concat!(stringify!($name), ":"),
                jump!(),
                ".popsection",
                sym forward,
            );
        }
    )*};
}

forward! {
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_GetCFA
    _Unwind_GetDataRelBase _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData
    _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_RaiseException _Unwind_Resume
    _Unwind_SetGR _Unwind_SetIP
}
