//! Numbers in few bytes for the log, written and read with no branch for each byte.
//!
//! The low three bits of the first byte count the bytes that follow. Seven stands for eight, which
//! then hold the whole number.

const WHOLE: u8 = 7;

/// Gathers one record.
pub struct Packer {
    bytes: [u8; Self::CAPACITY],
    length: usize,
}

impl Packer {
    /// Room for over 100 numbers of any size.
    const CAPACITY: usize = 1024;

    pub fn new() -> Self {
        Self { bytes: [0; Self::CAPACITY], length: 0 }
    }

    pub fn begin(&mut self, flags: u8) {
        (self.bytes[0], self.length) = (flags, 1);
    }

    #[inline(always)]
    pub fn put(&mut self, value: u64) {
        let more = (u64::BITS + 2 - value.leading_zeros()) as usize / 8;
        if more < WHOLE.into() {
            let word = value << 3 | more as u64;
            self.bytes[self.length..self.length + 8].copy_from_slice(&word.to_le_bytes());
            self.length += 1 + more;
        } else {
            self.bytes[self.length] = WHOLE;
            self.bytes[self.length + 1..self.length + 9].copy_from_slice(&value.to_le_bytes());
            self.length += 9;
        }
    }

    pub fn record(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

#[inline(always)]
pub fn take(input: &mut &[u8]) -> Option<u64> {
    let word = u64::from_le_bytes(input.first_chunk().copied().unwrap_or_else(|| padded(input)));
    let more = word as u8 & 7;
    if more == WHOLE {
        let (bytes, rest) = input.get(1..)?.split_first_chunk()?;
        *input = rest;
        return Some(u64::from_le_bytes(*bytes));
    }
    *input = input.get(1 + usize::from(more)..)?;
    Some((word & (u64::MAX >> (56 - 8 * more))) >> 3)
}

#[cold]
fn padded(input: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| input.get(at).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        for value in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits]).chain([0]) {
            let mut packer = Packer::new();
            packer.begin(0);
            packer.put(value);
            packer.put(31);
            let input = &mut &packer.record()[1..];
            assert_eq!([take(input), take(input), take(input)], [Some(value), Some(31), None]);
        }
    }
}
