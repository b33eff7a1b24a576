//! Tells whether a program is out of a preloaded library's reach.

const INTERPRETER: u32 = 3;

/// Whether a file is a 64-bit ELF program that names no dynamic loader. `read_at` fills a buffer
/// from a position in the file, and says whether it could.
pub fn is_static(read_at: impl Fn(&mut [u8], usize) -> bool) -> bool {
    let field = |at: usize, size: usize| {
        let mut bytes = [0; 8];
        read_at(&mut bytes[..size], at).then(|| u64::from_le_bytes(bytes) as usize)
    };
    let lacks_interpreter = || {
        (field(0, 6)? == usize::from_le_bytes(*b"\x7fELF\x02\x01\0\0")).then_some(())?;
        let (table, size, count) = (field(32, 8)?, field(54, 2)?, field(56, 2)?);
        for index in 0..count.min(64) {
            (field(table.checked_add(index * size)?, 4)? != INTERPRETER as usize).then_some(())?;
        }
        Some(())
    };
    lacks_interpreter().is_some()
}
