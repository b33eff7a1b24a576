//! Finds the CPython in this process, and reads the calling thread's frames in it.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iotrace_format::python::{Interpreter, Line, Reader};
use once_cell::race::OnceBox;

use super::symbols::{self, Address};
use super::{seccomp, unwind};

/// Where glibc has always kept a thread's id. It is checked before it is used.
const TID_AT: u64 = if cfg!(target_arch = "x86_64") { 0x2d0 } else { 0xd0 };
/// Before 3.11 a version is told by a function that came with it; the newest first.
const CAME_WITH: [(&CStr, u64); 2] = [(c"PyAIter_Check", 10), (c"PyFrame_GetBack", 9)];

// The loader fills in this word, or leaves it zero. A `dlsym` that fails would cost every other
// program a `malloc`.
std::arch::global_asm!(
    ".weak Py_IsInitialized",
    ".pushsection .data.rel.ro",
    ".balign 8",
    ".globl iotrace_python",
    ".hidden iotrace_python",
    "iotrace_python: .quad Py_IsInitialized",
    ".popsection",
);

unsafe extern "C" {
    safe static iotrace_python: usize;
}

struct Found {
    interpreter: Interpreter,
    /// `PyGILState_GetThisThreadState`. It only asks for a thread-specific value, at any time of
    /// the interpreter's life, and Python's own handlers of signals call it.
    own_state: extern "C" fn() -> *mut c_void,
    /// Whether the kernel may be asked to copy our memory.
    may_ask: bool,
}

static FOUND: OnceBox<Found> = OnceBox::new();

pub fn is_loaded() -> bool {
    iotrace_python != 0
}

/// Looks once, while it is safe to ask the loader: in our constructor, or in an earlier one's I/O.
pub fn prepare() {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if let Some(found) = (is_loaded() && !HAS_LOOKED.swap(true, Relaxed)).then(find).flatten() {
        FOUND.get_or_init(|| Box::new(found));
    }
}

/// `None` also for one whose frames cannot be read.
pub fn interpreter() -> Option<Interpreter> {
    FOUND.get().map(|found| found.interpreter)
}

fn find() -> Option<Found> {
    let address = |name| symbols::global(name).map(|it| it.addr().get() as u64);
    let word = |at| {
        let mut bytes = [0; 8];
        copy_if_readable(at, &mut bytes).then(|| u64::from_le_bytes(bytes))
    };
    let minor = match address(c"Py_Version") {
        Some(version) => word(version).filter(|it| it >> 24 == 3)? >> 16 & 0xff,
        None => CAME_WITH.iter().find(|(name, _)| address(name).is_some())?.1,
    };
    let (runtime, code_type) = (address(c"_PyRuntime")?, address(c"PyCode_Type")?);
    let interpreter = Interpreter { minor, runtime, code_type, tid_at: TID_AT };
    // In a free-threaded build, and one that traces references, objects begin with other fields.
    (interpreter.is_known() && word(code_type + 8) == address(c"PyType_Type")).then_some(())?;
    // SAFETY: it only reads the thread's register.
    (word(unsafe { libc::pthread_self() } + TID_AT)? as u32 == super::tid()).then_some(())?;
    let own_state = symbols::global(c"PyGILState_GetThisThreadState")?;
    // SAFETY: that is its type.
    let own_state = unsafe { std::mem::transmute::<Address, extern "C" fn() -> _>(own_state) };
    let may_ask = !seccomp::is_filtered() && copy_by_kernel(super::tid(), runtime, &mut [0; 8]);
    Some(Found { interpreter, own_state, may_ask })
}

/// What `name` makes of the calling thread's lines, innermost first.
pub fn own_lines<T>(name: impl FnMut(Line<'_>) -> Option<T>) -> Option<Vec<T>> {
    let found = FOUND.get()?;
    let (state, thread) = ((found.own_state)().addr() as u64, super::tid());
    let copy = |address, into: &mut [u8]| match found.may_ask && !seccomp::has_got_filter() {
        true => copy_by_kernel(thread, address, into),
        false => copy_if_readable(address, into),
    };
    let mut reader = Reader::new(found.interpreter, &copy)?;
    let frames = reader.frames(state)?;
    reader.lines(&frames, name)
}

/// A thread's frames stand still while it is in a hook, unless it is a daemon thread and the
/// interpreter ends. This cannot fault even then.
fn copy_by_kernel(thread: u32, address: u64, into: &mut [u8]) -> bool {
    let to = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: into.len() };
    // SAFETY: it writes only to `into`.
    let copied = super::keeping_errno(|| unsafe {
        libc::syscall(
            libc::SYS_process_vm_readv,
            thread as usize,
            &to,
            1_usize,
            &from,
            1_usize,
            0_usize,
        )
    });
    copied == into.len() as i64
}

/// For under a seccomp filter, which might answer the other way by killing the process. The bytes
/// lie in one page.
fn copy_if_readable(address: u64, into: &mut [u8]) -> bool {
    // An interpreter that has begun to end may free a daemon thread's frames.
    let can_read = unwind::is_readable(address as usize) && !is_ending();
    if can_read {
        // SAFETY: the page can be read, and what other threads write there is only copied.
        unsafe { into.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, into.len()) };
    }
    can_read
}

/// `Py_IsInitialized` reads one flag, which is cleared before any thread's frames are freed.
fn is_ending() -> bool {
    // SAFETY: that is its type, and an interpreter was found.
    FOUND.get().is_some()
        && unsafe { std::mem::transmute::<usize, extern "C" fn() -> i32>(iotrace_python) }() == 0
}
