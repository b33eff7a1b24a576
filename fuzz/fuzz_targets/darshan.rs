//! Takes any bytes as changes to a Darshan log, through to every report and export.

#![no_main]
#![allow(dead_code, reason = "the tests use more of the shared files")]

#[path = "../../analyzer/tests/darshan/hostile.rs"]
mod hostile;
#[path = "../../analyzer/tests/darshan/made.rs"]
mod made;
#[path = "../../analyzer/tests/reader/pipeline.rs"]
mod pipeline;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The first part changes the records, and the rest the finished file: any byte, or its length.
    let Some((&split, bytes)) = bytes.split_first() else { return };
    let (plan, damage) = bytes.split_at(bytes.len().saturating_sub(usize::from(split % 32)));
    let mut log = hostile::log(plan);
    for &[high, low, value] in damage.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % log.len();
        if value == u8::MAX {
            log.truncate(at + 1);
        } else {
            log[at] = value;
        }
    }
    pipeline::exercise(log);
});
