//! Tests of reading and writing Darshan logs, on logs that are made here word by word.

mod damage;
mod dxt;
mod export;
mod formats;
mod made;
mod several;
