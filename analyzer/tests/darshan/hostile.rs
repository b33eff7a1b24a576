//! Turns any bytes into a log that is well packed and holds odd numbers.
//!
//! Random bytes all but never pass a checksum or make a time. The fuzz target includes this file.

use crate::made::*;

/// A log with every module, in which MPI-IO funnels through rank 0.
fn every_module(big_endian: bool) -> Log {
    let mut log = Log { big_endian, ..Log::new(3) };
    log.mpiio([1, 6], 7 * MIB, 200.0, &[(49, 1), (50, MIB), (65, real(70.0))]);
    log.posix(ALL, 9, 9 * MIB, 60.0, &[(68, 9 * MIB), (83, real(60.0)), (85, real(2e13))]);
    log.add(LUSTRE, 2, (FILE, ALL), log.words(&[1, 1, MIB, 1, 0, 0, 0, !0, 0, 0, 0, 5]));
    for (slot, version, size) in [(3, 3, 80), (4, 2, 912), (5, 3, 152), (6, 1, 1120), (9, 2, 248)] {
        log.add(slot, version, (FILE, 1), log.counters(size, &[(0, FILE), (3, 1), (6, 1)]));
    }
    log.dxt(DXT_POSIX, 2, 0, &[(2.0, 3.0), (11.0, 40.0)]);
    for rank in 0..3 {
        let calls = [(1.0, 4.0), (10.0, 50.0), (60.0, 61.0)];
        log.dxt(DXT_MPIIO, 2, rank, &calls[..if rank == 0 { 3 } else { 2 }]);
        log.posix(rank, 1000, 1000, 9.0, &[]);
        log.heat(rank, [MIB; 10]);
    }
    log
}

/// Each five bytes of `plan` replace one word of one record, or drop a record.
pub fn log(plan: &[u8]) -> Vec<u8> {
    let mut log = every_module(plan.len() % 2 == 1);
    log.packing = match plan.len() % 16 {
        0 => Packing::Bzip2,
        1..4 => Packing::Zlib,
        _ => Packing::Plain,
    };
    for &[module, record, word, kind, value] in plan.as_chunks().0 {
        let (value, count) = (u64::from(value), log.modules.len());
        let bytes = log.words(&[match kind % 6 {
            0 => value,
            1 => 1 << (value % 64),
            2 => !value,
            3 => real(value as f64 / 2.0),
            4 => real(2f64.powi(value as i32 - 128)),
            _ => value << 56,
        }]);
        let (_, records) = log.modules.values_mut().nth(usize::from(module) % count).unwrap();
        let Some(at) = usize::from(record).checked_rem(records.len()) else { continue };
        if kind >= 240 {
            records.remove(at);
        } else {
            let start = usize::from(word) * 8 % records[at].len();
            records[at][start..start + 8].copy_from_slice(&bytes);
        }
    }
    log.bytes()
}
