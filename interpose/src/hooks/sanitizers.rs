//! Keeps the library out of the sight of the sanitizers, which go on checking the program.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::imports;
use crate::sys::modules;
use crate::sys::symbols::{self, Address, Symbol};
use crate::sys::unwind::{Registers, Walk};

/// A sanitizer stands in for `memcpy` and its kin, and would judge our use of them. It sees neither
/// our atomics nor our stores, so it would report races and reads of unset memory that are none.
/// So our own calls of whatever it stands in for go straight to libc. A hook's real function is not
/// among these, and stays the sanitizer's.
pub fn bypass() -> Option<()> {
    let module_of = |function: *const ()| modules::running(function.addr());
    let libc = module_of(libc::gnu_get_libc_version as *const ())?;
    let sanitizer = module_of(libc::strlen as *const ()).filter(|it| it.bias != libc.bias)?;
    TSAN_ENTER.prepare(c"__tsan_func_entry");
    TSAN_LEAVE.prepare(c"__tsan_func_exit");
    if TSAN_ENTER.cached().is_some_and(|it| sanitizer.holds(it.addr().get())) {
        symbols::never_cache(sanitizer);
    }
    // SAFETY: the name is a C string. libc is never unloaded, so its handle needs no closing.
    let libc = unsafe { libc::dlopen(libc.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let libc = symbols::checked(libc)?;
    let in_libc = |name: &CStr, bound: Address| {
        sanitizer.holds(bound.addr().get()).then_some(())?;
        // SAFETY: the handle is open, and the name a C string.
        symbols::checked(unsafe { libc::dlsym(libc.as_ptr(), name.as_ptr()) })
    };
    // SAFETY: libc's function of the same name has the same type.
    unsafe { imports::rebind(&module_of(bypass as *const ())?, in_libc) }
}

static TSAN_ENTER: Symbol = Symbol::new();
static TSAN_LEAVE: Symbol = Symbol::new();

/// The program's function that called a hook, on the stack that ThreadSanitizer keeps.
///
/// As a shared library that sanitizer comes behind the hook, and takes it for the caller. Its reports
/// would lack the program's line, and a suppression that names the function would not match.
pub struct Caller(Address);

impl Caller {
    #[inline(never)]
    pub fn announce() -> Option<Self> {
        let (enter, leave) = (TSAN_ENTER.cached()?, TSAN_LEAVE.cached()?);
        let mut frames = Walk::from(Registers::here());
        let (ours, _) = frames.next()?;
        let (module, address) = frames.find(|(module, _)| module.bias != ours.bias)?;
        // A library may be built without the sanitizer, and run on a thread that has no such stack.
        module.name.is_empty().then_some(())?;
        // SAFETY: that is its type.
        unsafe { std::mem::transmute::<Address, extern "C" fn(usize)>(enter)(address) };
        Some(Self(leave))
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // SAFETY: that is its type.
        unsafe { std::mem::transmute::<Address, extern "C" fn()>(self.0)() }
    }
}

/// An address of the program's as we keep it, in reverse order. LeakSanitizer would take a plain
/// one in our tables for a sign that the memory is still in use.
#[inline(always)]
pub fn disguised<T>(pointer: *const T) -> usize {
    !pointer.addr()
}

/// The public start of the loader's record of a module.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: *const c_void,
    next: *mut LinkMap,
}

#[repr(C)]
struct Debugged {
    version: usize,
    first: *mut LinkMap,
}

unsafe extern "C" {
    static _r_debug: Debugged;
    static _DYNAMIC: c_void;
    /// Null unless the process has AddressSanitizer.
    static iotrace_asan: *const c_void;
}

static OURS: AtomicPtr<LinkMap> = AtomicPtr::new(std::ptr::null_mut());
static NAME: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b"
    };
}

// AddressSanitizer starts before any constructor, and ends the process unless it is the first
// library that has a name. That guards against libraries that replace `malloc`, as ours does not.
// Its options are the program's to set, so we go without a name until our first constructor. That
// constructor is an indirect function, which the loader resolves before the sanitizer starts.
std::arch::global_asm!(
    ".pushsection .text.iotrace_first_constructor, \"ax\"",
    ".p2align 2",
    ".type iotrace_first_constructor, %gnu_indirect_function",
    "iotrace_first_constructor:",
    concat!(jump!(), " {resolve}"),
    ".popsection",
    ".pushsection .init_array.00001, \"aw\"",
    ".p2align 3",
    ".quad iotrace_first_constructor",
    ".popsection",
    ".pushsection .data.rel.ro.iotrace_asan, \"aw\"",
    ".p2align 3",
    ".weak __asan_init",
    ".globl iotrace_asan",
    ".hidden iotrace_asan",
    "iotrace_asan: .quad __asan_init",
    ".popsection",
    resolve = sym drop_name,
);

/// libc is not ready yet, so this calls nothing.
unsafe extern "C" fn drop_name() -> extern "C" fn() {
    // SAFETY: the process has one thread, and the loader has finished its list of modules.
    unsafe {
        let mut map = if iotrace_asan.is_null() { std::ptr::null_mut() } else { _r_debug.first };
        while let Some(module) = map.as_mut() {
            if module.dynamic == &raw const _DYNAMIC {
                NAME.store(module.name.cast_mut(), Relaxed);
                OURS.store(map, Relaxed);
                module.name = c"".as_ptr();
            }
            map = module.next;
        }
    }
    restore_name
}

extern "C" fn restore_name() {
    // SAFETY: the record lasts as long as the library, and the name is its own.
    if let Some(ours) = unsafe { OURS.load(Relaxed).as_mut() } {
        ours.name = NAME.load(Relaxed);
    }
}
