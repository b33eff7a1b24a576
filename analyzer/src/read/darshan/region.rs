//! Unpacks a region into records, keeping those whose stream is whole, within a budget.

use super::Problem;
use super::words::{Stop, Words};

/// How much is unpacked between two looks at the records.
const STEP: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Bzip2,
    None,
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub bytes: &'a [u8],
    /// The file ends before the region does.
    pub cut: bool,
    pub compression: Compression,
    pub big_endian: bool,
}

/// What reading a log may cost, so that a small file cannot unpack into all memory or time.
pub struct Budget {
    memory: u64,
    work: u64,
}

impl Budget {
    pub fn for_size(size: u64) -> Self {
        let memory = ((64 << 20) + 256 * size).min(16 << 30);
        Self { memory, work: (256 << 20) + 2048 * size }
    }
}

fn spend(left: &mut u64, amount: usize) -> Result<(), Problem> {
    *left = left.checked_sub(amount as u64).ok_or(Problem::Expands)?;
    Ok(())
}

/// A record, and the memory that it holds apart from itself.
pub type Parsed<T> = Result<(T, usize), Stop>;

pub struct Records<T> {
    pub whole: Vec<T>,
    /// Some were lost.
    pub damaged: bool,
}

enum Decoder {
    Zlib(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    None,
}

enum Progress {
    More,
    /// The stream ended, and its checksum is right.
    End,
    Starved,
    Broken,
}

impl Decoder {
    fn restart(&mut self, compression: Compression) {
        match (compression, &mut *self) {
            (_, Self::Zlib(zlib)) => zlib.reset(true),
            (Compression::Zlib, _) => *self = Self::Zlib(flate2::Decompress::new(true)),
            (Compression::Bzip2, _) => *self = Self::Bzip2(bzip2::Decompress::new(false)),
            (Compression::None, _) => {}
        }
    }

    /// Fills the start of `out`, and says with how many bytes.
    fn step(&mut self, input: &mut &[u8], out: &mut [u8]) -> (usize, Progress) {
        let totals = |decoder: &Self| match decoder {
            Self::Zlib(zlib) => (zlib.total_in(), zlib.total_out()),
            Self::Bzip2(bzip2) => (bzip2.total_in(), bzip2.total_out()),
            Self::None => (0, 0),
        };
        let before = totals(self);
        let ended = match self {
            Self::Zlib(zlib) => (zlib.decompress(input, out, flate2::FlushDecompress::None).ok())
                .map(|status| status == flate2::Status::StreamEnd),
            Self::Bzip2(bzip2) => {
                bzip2.decompress(input, out).ok().map(|status| status == bzip2::Status::StreamEnd)
            }
            Self::None => {
                let made = std::io::Read::read(input, out).unwrap_or(0);
                return (made, if input.is_empty() { Progress::End } else { Progress::More });
            }
        };
        let (used, made) = (totals(self).0 - before.0, totals(self).1 - before.1);
        *input = input.get(used as usize..).unwrap_or_default();
        let progress = match ended {
            None => Progress::Broken,
            Some(true) => Progress::End,
            Some(false) if used + made == 0 => Progress::Starved,
            Some(false) => Progress::More,
        };
        (made as usize, progress)
    }
}

impl Region<'_> {
    pub fn is_absent(&self) -> bool {
        self.bytes.is_empty() && !self.cut
    }

    /// Calls `parse` at the start of each record.
    pub fn records<T>(
        &self,
        budget: &mut Budget,
        mut parse: impl FnMut(&mut Words) -> Parsed<T>,
    ) -> Result<Records<T>, Problem> {
        let mut found = Records { whole: Vec::new(), damaged: self.cut };
        let (mut decoder, mut chunk) = (Decoder::None, vec![0; STEP]);
        let (mut pending, mut needed) = (Vec::new(), 0);
        let mut stream = self.bytes;
        while !stream.is_empty() {
            decoder.restart(self.compression);
            let (mut input, verified) = (stream, found.whole.len());
            let progress = loop {
                let before = input.len();
                let (made, mut progress) = decoder.step(&mut input, &mut chunk);
                spend(&mut budget.work, made + before - input.len() + self.step_cost())?;
                pending.extend_from_slice(&chunk[..made]);
                if pending.len() as u64 > budget.memory / 2 {
                    return Err(Problem::Expands);
                }
                if pending.len() as u64 >= needed {
                    match self.drain(&mut pending, &mut found.whole, budget, &mut parse)? {
                        Stop::Short(more) => needed = pending.len() as u64 + more,
                        Stop::Invalid => progress = Progress::Broken,
                    }
                }
                if !matches!(progress, Progress::More) {
                    break progress;
                }
            };
            stream = match progress {
                Progress::End => input,
                // What comes before a cut is right, although no checksum says so.
                Progress::Starved if self.cut => &[],
                _ => {
                    if self.compression != Compression::None {
                        found.whole.truncate(verified);
                    }
                    (found.damaged, needed) = (true, 0);
                    pending.clear();
                    self.next_stream(&stream[1..])
                }
            };
        }
        found.damaged |= !pending.is_empty();
        Ok(found)
    }

    /// Moves the whole records out of `pending`, and says why there are no more.
    fn drain<T>(
        &self,
        pending: &mut Vec<u8>,
        whole: &mut Vec<T>,
        budget: &mut Budget,
        parse: &mut impl FnMut(&mut Words) -> Parsed<T>,
    ) -> Result<Stop, Problem> {
        let mut rest = &pending[..];
        let stop = loop {
            let mut words = Words { rest, big_endian: self.big_endian };
            match parse(&mut words) {
                Ok((record, heap)) => {
                    spend(&mut budget.memory, size_of::<T>() + heap)?;
                    whole.push(record);
                    rest = words.rest;
                }
                Err(stop) => break stop,
            }
        };
        // These bytes will be looked at again.
        spend(&mut budget.work, rest.len())?;
        pending.drain(..pending.len() - rest.len());
        Ok(stop)
    }

    /// What a decoder may do in a step that yields little, counted as bytes.
    fn step_cost(&self) -> usize {
        if self.compression == Compression::Bzip2 { STEP } else { 1024 }
    }

    /// Each rank's stream starts at a record, so reading can go on at the next that follows damage.
    fn next_stream<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let start = match self.compression {
            Compression::Zlib => memchr::memchr_iter(0x78, bytes)
                .find(|at| matches!(bytes.get(at + 1), Some(0x01 | 0x5e | 0x9c | 0xda))),
            Compression::Bzip2 | Compression::None => None,
        };
        start.map_or(&[], |at| &bytes[at..])
    }

    /// The bytes of a region that is not made of records, if it is whole and at most `limit` long.
    pub fn contents(&self, limit: usize) -> Option<Vec<u8>> {
        let mut budget = Budget { memory: 2 * limit as u64, work: 1 << 24 };
        let bytes = self.records(&mut budget, |words| Ok((words.bytes(1)?[0], 0))).ok()?;
        (!bytes.damaged).then_some(bytes.whole)
    }
}
