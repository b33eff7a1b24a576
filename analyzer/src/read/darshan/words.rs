//! A cursor over a log's bytes, in either byte order.

use crate::model::Nanos;

/// Why no record came of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It needs at least this many more.
    Short(u64),
    /// They cannot be a record.
    Invalid,
}

#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub rest: &'a [u8],
    pub big_endian: bool,
}

impl<'a> Words<'a> {
    pub fn bytes(&mut self, length: u64) -> Result<&'a [u8], Stop> {
        let short = || Stop::Short(length - self.rest.len() as u64);
        let split = usize::try_from(length).ok().and_then(|at| self.rest.split_at_checked(at));
        let (taken, rest) = split.ok_or_else(short)?;
        self.rest = rest;
        Ok(taken)
    }

    /// The next `count` items of `size` bytes, so that nothing is made of a count with no data.
    pub fn items(&mut self, count: u64, size: u64) -> Result<Self, Stop> {
        let length = count.checked_mul(size).filter(|length| length >> 40 == 0);
        Ok(Self { rest: self.bytes(length.ok_or(Stop::Invalid)?)?, ..*self })
    }

    #[inline]
    fn little_endian<const N: usize>(&mut self) -> Result<[u8; N], Stop> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk().ok_or(Stop::Short(1))?;
        self.rest = rest;
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn half(&mut self) -> Result<u32, Stop> {
        self.little_endian().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn word(&mut self) -> Result<u64, Stop> {
        self.little_endian().map(u64::from_le_bytes)
    }

    /// `None` if it is negative, which is how Darshan marks what it does not know.
    #[inline]
    pub fn known(&mut self) -> Result<Option<u64>, Stop> {
        self.word().map(known)
    }

    #[inline]
    pub fn nanos(&mut self) -> Result<Nanos, Stop> {
        self.word().map(nanos)
    }

    /// What every record starts with.
    pub fn key(&mut self) -> Result<Key, Stop> {
        match (self.word()?, self.word()? as i64) {
            // An id is a hash, so zero means padding.
            (0, _) => Err(Stop::Invalid),
            (id, -1) => Ok(Key { id, rank: None }),
            (id, rank) => Ok(Key { id, rank: Some(rank.try_into().map_err(|_| Stop::Invalid)?) }),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub id: u64,
    /// `None` for all ranks together.
    pub rank: Option<u32>,
}

pub fn known(word: u64) -> Option<u64> {
    (word as i64 >= 0).then_some(word)
}

/// The bits of a number of seconds. What is negative or no number becomes zero.
#[inline]
pub fn nanos(word: u64) -> Nanos {
    (f64::from_bits(word) * 1e9 + 0.5) as Nanos
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
