//! Keeps large statics apart from small ones.
//!
//! Most of what tracing costs a short process is page faults. With the tables out of the way, all
//! flags and counters share a page. The hooks' symbols have a section of their own likewise. `build.rs`
//! orders the sections.

/// Declares statics that are large and all zeros.
macro_rules! large {
    ($($(#[$doc:meta])* $visibility:vis static $name:ident: $type:ty = $zeros:expr;)*) => {$(
        $(#[$doc])*
        #[allow(unsafe_code)]
        #[unsafe(link_section = concat!(".bss.large.", stringify!($name)))]
        $visibility static $name: $type = $zeros;
    )*};
}
