//! Keeps large statics apart from small ones.
//!
//! With them out of the way, all flags and counters share a page. That spares a short process its
//! page faults, and a hook its misses in the processor's table of pages.

/// Declares statics that are large and all zeros.
macro_rules! large {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $zeros:expr;)*) => {$(
        $(#[$doc])*
        #[allow(unsafe_code)]
        #[unsafe(link_section = ".bss.large")]
        static $name: $type = $zeros;
    )*};
}
