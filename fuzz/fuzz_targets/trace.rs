//! Takes any bytes as a trace, through to every report and export.

#![no_main]

#[path = "../../analyzer/tests/reader/pipeline.rs"]
mod pipeline;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A mutation all but never passes a checksum, so most inputs get theirs put right.
    let keeps_damage = bytes.len().is_multiple_of(8);
    let input = if keeps_damage { bytes.to_vec() } else { pipeline::reseal(bytes) };
    // The later stages would take nearly all the time, so only some inputs go through them.
    if crc32fast::hash(bytes).is_multiple_of(8) {
        pipeline::exercise(input);
    } else {
        pipeline::stream(input);
    }
});
