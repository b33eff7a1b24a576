//! The macros that turn a table row into an export, the lookup of the real function, and its twins.

/// What a hook returns when there is no real function behind it.
pub trait Absent {
    const RESULT: Self;
}

macro_rules! absent {
    ($($type:ty = $value:expr),*) => {$(impl Absent for $type { const RESULT: Self = $value; })*};
}
absent!(i32 = -1, i64 = -1, isize = -1, usize = 0, () = ());

impl<T> Absent for *mut T {
    const RESULT: Self = std::ptr::null_mut();
}

/// Exports one function and evaluates to its `Symbol` and name. In the body, `$call()` runs the
/// real function with the hook's arguments, and `$real(..)` with others.
macro_rules! hook {
    ($name:expr, ($($argument:ident: $type:ty),*) -> $result:ty, |$call:pat_param $(, $real:ident)?| $body:expr) => {{
        use $crate::sys::symbols::{Address, Symbol, c_name};
        const NAME: &std::ffi::CStr = c_name(concat!($name, "\0"));
        // Side by side, the symbols cost a short process few page faults.
        #[unsafe(link_section = ".bss.symbols")]
        static SYMBOL: Symbol = Symbol::new();

        #[allow(clippy::too_many_arguments)]
        #[inline(always)]
        fn forward($($argument: $type),*) -> $result {
            type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
            #[allow(clippy::too_many_arguments)]
            #[cold]
            #[inline(never)]
            fn look_up_and_forward($($argument: $type),*) -> $result {
                if let Some(real) = SYMBOL.get(NAME) {
                    let _caller = $crate::hooks::sanitizers::Caller::announce();
                    // SAFETY: as below.
                    return unsafe { std::mem::transmute::<Address, Function>(real)($($argument),*) };
                }
                $crate::sys::set_errno(libc::ENOSYS);
                $crate::hooks::table::Absent::RESULT
            }
            match SYMBOL.cached() {
                // SAFETY: the row gives the function's type, and the program its arguments.
                Some(real) => unsafe { std::mem::transmute::<Address, Function>(real)($($argument),*) },
                None => look_up_and_forward($($argument),*),
            }
        }

        // "C-unwind" lets thread cancellation and C++ exceptions pass through.
        #[unsafe(export_name = $name)]
        unsafe extern "C-unwind" fn hook($($argument: $type),*) -> $result {
            let $call = move || forward($($argument),*);
            $(let $real = forward;)?
            #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
            // SAFETY: handlers use the program's pointers only as the real function does.
            unsafe { $body }
        }
        (&SYMBOL, NAME)
    }};
}

/// A table of hooks, `name | alias (arguments) -> result = |call| handler;`. It defines `prepare`,
/// which looks up the real functions.
macro_rules! hooks {
    ($($($name:ident)|+ ($($arguments:tt)*) -> $result:ty = |$call:pat_param $(, $real:ident)?| $body:expr;)*) => {
        #[inline(always)]
        pub fn prepare() {$(
            hooks!(@row [$($name)+] (($($arguments)*) -> $result, |$call $(, $real)?| $body));
        )*}
    };
    (@row [$($name:ident)+] $rest:tt) => {$(
        let (symbol, name) = hooks!(@one stringify!($name), $rest);
        symbol.prepare(name);
    )+};
    (@one $name:expr, ($($rest:tt)*)) => { hook!($name, $($rest)*) };
}

/// A table of variadic hooks, `name | alias (arguments, ...list) = handler;`, which return `int`.
/// A handler forwards to a function that takes a `va_list`.
macro_rules! variadic_hooks {
    ($($($name:ident)|+ ($($argument:ident: $type:ty),*; $list:ident) = $body:expr;)*) => {$(
        const _: () = {
            const NAMED: usize = [$(stringify!($argument)),*].len();
            unsafe extern "C-unwind" fn handler(
                first: usize,
                second: usize,
                third: usize,
                $list: *mut $crate::sys::arch::VaList,
            ) -> std::ffi::c_int {
                let [$($argument,)* ..] = [first, second, third];
                $(let $argument = $argument as $type;)*
                #[allow(clippy::macro_metavars_in_unsafe)]
                // SAFETY: the list holds the program's remaining arguments.
                unsafe { $body }
            }
            $(
                #[unsafe(naked)]
                #[unsafe(no_mangle)]
                unsafe extern "C" fn $name() {
                    $crate::sys::arch::call_with_va_list!(handler, NAMED)
                }
            )+
        };
    )*};
}

/// A table of MPI hooks, `name (arguments) = |call| handler;`. Each is exported as `MPI_` and as
/// `PMPI_`, which is all that some Fortran bindings call. With `[_c]` its MPI-4 twins are too,
/// and `Count` is the type of a count in each.
macro_rules! mpi_hooks {
    ($($name:ident $([$large:ident])? ($($arguments:tt)*) = |$call:pat_param $(, $real:ident)?| $body:expr;)*) => {$(
        mpi_hooks!(@row $name [$($large)?] (($($arguments)*) -> std::ffi::c_int, |$call $(, $real)?| $body));
    )*};
    (@row $name:ident [$($large:ident)?] $rest:tt) => {
        mpi_hooks!(@pair std::ffi::c_int, stringify!($name), $rest);
        $(mpi_hooks!(@pair i64, concat!(stringify!($name), stringify!($large)), $rest);)?
    };
    (@pair $count:ty, $name:expr, ($($rest:tt)*)) => {
        const _: () = {
            #[allow(dead_code)]
            type Count = $count;
            let _ = [hook!($name, $($rest)*), hook!(concat!("P", $name), $($rest)*)];
        };
    };
}
