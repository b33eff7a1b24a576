//! Reads the environment without the locks of the standard library.

use std::ffi::{CStr, c_char};

use super::modules;
use super::paths::split_name;

unsafe extern "C" {
    static mut environ: *const *const c_char;
    static program_invocation_short_name: *const c_char;
}

/// False while the loader is still starting libc.
pub fn is_ready() -> bool {
    // SAFETY: a plain read of libc's variable.
    !unsafe { environ }.is_null()
}

/// Each variable's name and value, to be copied at once.
pub fn variables() -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    variables_if(|_| true)
}

/// Those with a `wanted` first letter. The others, which may be long, are not even measured.
pub fn variables_if(
    wanted: impl Fn(u8) -> bool,
) -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    // SAFETY: a plain read of libc's variable.
    let mut next = unsafe { environ };
    let entries = std::iter::from_fn(move || {
        // SAFETY: `environ` is null, or a list of C strings that ends with a null.
        let entry = unsafe { next.as_ref() }.filter(|entry| !entry.is_null())?;
        next = next.wrapping_add(1);
        Some(entry.cast::<u8>())
    });
    // SAFETY: each is a C string.
    let text =
        move |entry: *const u8| unsafe { wanted(*entry).then(|| CStr::from_ptr(entry.cast())) };
    entries.filter_map(move |entry| split_once(text(entry)?.to_bytes(), b'='))
}

/// A variable that is set and not empty.
pub fn get(name: &str) -> Option<&'static [u8]> {
    let mut alike = variables_if(|first| name.as_bytes().first() == Some(&first));
    let found = alike.find(|(key, _)| *key == name.as_bytes());
    found.map(|(_, value)| value).filter(|value| !value.is_empty())
}

/// A list of variables like `list`, without this library in `LD_PRELOAD`. It is never freed.
///
/// # Safety
/// `list` is null, or a list of C strings that ends with a null.
pub unsafe fn without_us(list: *const *const c_char) -> *const *const c_char {
    const NAME: &[u8] = b"LD_PRELOAD=";
    let module = modules::running((without_us as *const ()).addr()).filter(|_| !list.is_null());
    let Some(own) = module.map(|module| split_name(module.name.to_bytes()).1) else { return list };
    let changed = |entry: *const c_char| {
        // SAFETY: see above.
        let libraries = unsafe { CStr::from_ptr(entry) }.to_bytes().strip_prefix(NAME)?;
        let others =
            libraries.split(|byte| b": ".contains(byte)).filter(|it| split_name(it).1 != own);
        Some([NAME, &Vec::from_iter(others).join(&b':'), b"\0"].concat().leak().as_ptr().cast())
    };
    // SAFETY: see above.
    let entries = (0..).map(|at| unsafe { *list.add(at) }).take_while(|entry| !entry.is_null());
    let entries = entries.map(|entry| changed(entry).unwrap_or(entry));
    Vec::from_iter(entries.chain([std::ptr::null()])).leak().as_ptr()
}

/// Does that to the process's own variables. `setenv` would call `malloc`.
pub fn leave_preload() {
    // SAFETY: libc lets a program put another list in the place of its own.
    unsafe { environ = without_us(environ) }
}

pub fn program_name() -> &'static [u8] {
    // SAFETY: libc keeps this null or pointing at a C string.
    unsafe {
        program_invocation_short_name.as_ref().map_or(&[], |name| CStr::from_ptr(name).to_bytes())
    }
}

pub fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |&byte| byte == separator);
    Some((parts.next()?, parts.next()?))
}

pub fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}

#[inline]
pub fn contains(bytes: &[u8], part: &str) -> bool {
    bytes
        .windows(part.len())
        .any(|window| window.first() == part.as_bytes().first() && window == part.as_bytes())
}
