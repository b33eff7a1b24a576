//! Hooks on the calls that start programs or end the process.

use std::ffi::{c_char, c_int, c_long, c_void};

use iotrace_format::note::Unseen;

use super::checked_path;
use crate::files::{descriptors, folders, programs};
use crate::sys::arch::{self, VaList};
use crate::sys::seccomp::has_shut_us_out;
use crate::sys::symbols::{Address, Symbol};
use crate::sys::{self, thread};
use crate::{lifecycle, process, record};

type Path = *const c_char;
type List = *const *const c_char;
type Any = *mut c_void;

hooks! {
    _exit | _Exit (status: c_int) -> () = |call| { lifecycle::exit_with(status); call() };
    execve (path: Path, arguments: List, environment: List) -> c_int = |_, real| exec(path, false, || real(path, arguments, handed_down(environment)));
    execv (path: Path, arguments: List) -> c_int = |call| exec(path, false, call);
    execvp (name: Path, arguments: List) -> c_int = |call| exec(name, true, call);
    execvpe (name: Path, arguments: List, environment: List) -> c_int = |_, real| exec(name, true, || real(name, arguments, handed_down(environment)));
    fexecve (fd: c_int, arguments: List, environment: List) -> c_int = |_, real| lifecycle::exec(|| real(fd, arguments, handed_down(environment)));
    execveat (at: c_int, path: Path, arguments: List, environment: List, flags: c_int) -> c_int
        = |_, real| lifecycle::exec(|| real(at, path, arguments, handed_down(environment), flags));
    posix_spawn (pid: Any, path: Path, actions: Any, attributes: Any, arguments: List, environment: List) -> c_int
        = |_, real| spawn(path, false, || real(pid, path, actions, attributes, arguments, handed_down(environment)));
    posix_spawnp (pid: Any, name: Path, actions: Any, attributes: Any, arguments: List, environment: List) -> c_int
        = |_, real| spawn(name, true, || real(pid, name, actions, attributes, arguments, handed_down(environment)));
    system (command: Path) -> c_int = |call| { lifecycle::before_child(); super::children::unnamed(call) };
    popen (command: Path, mode: Path) -> *mut libc::FILE = |call| { lifecycle::before_child(); super::stdio::reused(call()) };
    _Fork () -> c_int = |call| { lifecycle::before_child(); forked(call()) };
    daemon (keep_directory: c_int, keep_streams: c_int) -> c_int = |call| daemonize(call);
    dlclose (handle: Any) -> c_int = |call| record::profile::unload(call);
    chdir (path: Path) -> c_int = |call| change_directory(call);
    fchdir (fd: c_int) -> c_int = |call| change_directory(call);
    io_uring_queue_init (entries: u32, ring: Any, flags: u32) -> c_int = |call| { process::unseen(Unseen::IoUring); call() };
    io_uring_queue_init_params (entries: u32, ring: Any, options: Any) -> c_int = |call| { process::unseen(Unseen::IoUring); call() };
}

variadic_hooks! {
    execl(path: Path, first: Path; rest) = with_arguments(first, rest, |list| libc::execv(path, list));
    execlp(name: Path, first: Path; rest) = with_arguments(first, rest, |list| libc::execvp(name, list));
    execle(path: Path, first: Path; rest)
        = with_arguments(first, rest, |list| libc::execve(path, list, (*rest).next_pointer().cast()));
}

pub fn change_directory(call: impl FnOnce() -> c_int) -> c_int {
    process::before_changing_directory();
    let result = call();
    folders::moved(libc::AT_FDCWD);
    result
}

/// A seccomp filter that has shut us out would kill a program that loads us.
unsafe fn handed_down(variables: List) -> List {
    // SAFETY: the program's own list.
    if has_shut_us_out() { unsafe { sys::environment::without_us(variables) } } else { variables }
}

fn exec(program: Path, search: bool, call: impl FnOnce() -> c_int) -> c_int {
    programs::note_if_static(checked_path(program), search);
    lifecycle::exec(call)
}

fn spawn(program: Path, search: bool, call: impl FnOnce() -> c_int) -> c_int {
    programs::note_if_static(checked_path(program), search);
    lifecycle::before_child();
    call()
}

fn forked(pid: c_int) -> c_int {
    if pid == 0 {
        lifecycle::in_forked_child();
    }
    pid
}

/// The parent leaves by libc's internal `_exit`, and the child's streams are replaced unseen.
fn daemonize(call: impl FnOnce() -> c_int) -> c_int {
    let result = lifecycle::exec(call);
    descriptors::closing(0, 2);
    result
}

/// Gathers a null-terminated list. A short one stays on the stack, since memory that a `vfork`
/// child takes is lost to its parent.
unsafe fn with_arguments(
    first: Path,
    rest: *mut VaList,
    exec: impl FnOnce(List) -> c_int,
) -> c_int {
    let (mut short, mut long) = ([std::ptr::null(); 32], Vec::new());
    // SAFETY: the list is read up to its null.
    let next = |last: &Path| (!last.is_null()).then(|| unsafe { (*rest).next_pointer().cast() });
    let mut arguments = std::iter::successors(Some(first), next);
    short.iter_mut().zip(&mut arguments).for_each(|(slot, argument)| *slot = argument);
    if short.last().is_some_and(|last| !last.is_null()) {
        long.extend(short.into_iter().chain(arguments));
    }
    exec(if long.is_empty() { short.as_ptr() } else { long.as_ptr() })
}

pub fn target(symbol: &Symbol, name: &std::ffi::CStr) -> *const c_void {
    extern "C" fn absent() -> c_long {
        sys::set_errno(libc::ENOSYS);
        -1
    }
    symbol.get(name).map_or(absent as *const c_void, |address: Address| address.as_ptr())
}

static VFORK: Symbol = Symbol::new();

pub fn prepare_jumps() {
    VFORK.prepare(c"vfork");
}

/// The child returns from this first, so no frame of ours may be on the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn vfork() {
    extern "C" fn before() -> *const c_void {
        lifecycle::before_child();
        let thread = thread::current();
        if !has_shut_us_out() && !thread.is_vfork_child() {
            thread.vfork_parent.set(sys::pid());
            record::shortcut::close();
        }
        target(&VFORK, c"vfork")
    }
    arch::call_then_jump!(before)
}
