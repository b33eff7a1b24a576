//! Lays the library out. A short process is to touch few of its pages, and the statics that a fork
//! wipes need pages of their own.

use std::{env, fs, io, path::Path};

/// The C library's code that is linked in, and runs at the start.
const LINKED_IN: &str = "*crtbeginS.o(.text) *libc_nonshared.a:*(.text)";
/// What a short process uses comes first. Of the wiped tables it uses only the heads.
const STATICS: &str = "*(.bss.symbols)
    *(.bss.large.KNOWN .bss.large.INODES .bss.large.FIRST .bss.large.MEMORY)
    . = ALIGN(CONSTANT(MAXPAGESIZE)); HIDDEN(iotrace_wiped_start = .);
    *(.bss.wiped.IS_IN_USE .bss.wiped.SESSIONS .bss.wiped.SHARED) *(.bss.wiped.POSITIONS)
    *(.bss.wiped.STREAMS) *(.bss.wiped.*)
    . = ALIGN(CONSTANT(MAXPAGESIZE)); HIDDEN(iotrace_wiped_end = .);
    *(.bss.large.*)";

#[expect(clippy::disallowed_methods, reason = "this does not run in a job")]
fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=start.txt");
    let patterns = include_str!("start.txt").lines().filter(|line| !line.starts_with('#'));
    let code = String::from_iter(patterns.map(|it| format!("*(.text.{it} .text.unlikely.{it})\n")));
    let script = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("layout.ld");
    let layout = format!(
        "SECTIONS {{ .text.start : {{ {code} {LINKED_IN} }} }} INSERT BEFORE .text;\n\
         SECTIONS {{ .large : {{ {STATICS} }} }} INSERT AFTER .bss;\n"
    );
    fs::write(&script, layout)?;
    // Not every linker reads scripts. This one comes with the C compiler.
    for argument in ["-fuse-ld=bfd", "-Wl,-z,noseparate-code", &format!("-T{}", script.display())] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}
