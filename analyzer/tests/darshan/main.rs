//! Tests of reading and writing Darshan logs, on logs that are made here word by word.

mod damage;
mod dxt;
mod export;
mod formats;
mod hostile;
mod made;
#[path = "../reader/pipeline.rs"]
#[expect(dead_code, reason = "a log has no frames to reseal")]
mod pipeline;
mod reports;
mod several;
