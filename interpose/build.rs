//! Lays the library out so that a short process touches few of its pages.

use std::{env, fs, io, path::Path};

/// The C library's code that is linked in, and runs at the start.
const LINKED_IN: &str = "*crtbeginS.o(.text) *libc_nonshared.a:*(.text)";
/// The large statics that a short process uses. It uses only the head of the last.
const STATICS: [&str; 7] = ["SESSIONS", "POSITIONS", "KNOWN", "INODES", "FIRST", "MEMORY", "TABLE"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=start.txt");
    let patterns = include_str!("start.txt").lines().filter(|line| !line.starts_with('#'));
    let code = String::from_iter(patterns.map(|it| format!("*(.text.{it} .text.unlikely.{it})\n")));
    let statics = String::from_iter(STATICS.map(|it| format!("*(.bss.large.{it}) ")));
    let script = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("layout.ld");
    let layout = format!(
        "SECTIONS {{ .text.start : {{ {code} {LINKED_IN} }} }} INSERT BEFORE .text;\n\
         SECTIONS {{ .large : {{ *(.bss.symbols) {statics} *(.bss.large.*) }} }} INSERT AFTER .bss;\n"
    );
    fs::write(&script, layout)?;
    // Not every linker reads scripts. This one comes with the C compiler.
    for argument in ["-fuse-ld=bfd", "-Wl,-z,noseparate-code", &format!("-T{}", script.display())] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}
