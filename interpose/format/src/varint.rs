//! LEB128 and zigzag integers.

use crate::Malformed;

/// Maps a wrapped difference to a small number whatever its sign.
#[inline(always)]
pub fn zigzag(difference: u64) -> u64 {
    (difference << 1) ^ ((difference as i64 >> 63) as u64)
}

#[inline(always)]
pub fn unzigzag(value: u64) -> u64 {
    (value >> 1) ^ (value & 1).wrapping_neg()
}

#[inline(always)]
pub fn write(mut value: u64, mut put: impl FnMut(u8)) {
    while value >= 0x80 {
        put(value as u8 | 0x80);
        value >>= 7;
    }
    put(value as u8);
}

#[inline]
pub fn push(out: &mut Vec<u8>, value: u64) {
    write(value, |byte| out.push(byte));
}

#[inline(always)]
pub fn byte(input: &mut &[u8]) -> Result<u8, Malformed> {
    let (&first, rest) = input.split_first().ok_or(Malformed)?;
    *input = rest;
    Ok(first)
}

#[inline(always)]
pub fn read(input: &mut &[u8]) -> Result<u64, Malformed> {
    let first = byte(input)?;
    if first < 0x80 {
        return Ok(first.into());
    }
    let mut value = u64::from(first & 0x7f);
    for shift in (7..64).step_by(7) {
        let next = byte(input)?;
        value |= u64::from(next & 0x7f) << shift;
        if next < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed)
}

/// A number of up to three bytes, and what follows it.
#[inline(always)]
pub(crate) fn short(input: &[u8]) -> Option<(u64, &[u8])> {
    let low = |byte: u8| u64::from(byte & 0x7f);
    match *input {
        [a @ 0..0x80, ref rest @ ..] => Some((low(a), rest)),
        [a, b @ 0..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7, rest)),
        [a, b, c @ 0..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7 | low(c) << 14, rest)),
        _ => None,
    }
}

#[inline(always)]
pub fn read_u32(input: &mut &[u8]) -> Result<u32, Malformed> {
    read(input)?.try_into().map_err(|_| Malformed)
}

/// Reads a length and that many bytes.
pub fn read_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = read_u32(input)? as usize;
    let (bytes, rest) = input.split_at_checked(length).ok_or(Malformed)?;
    *input = rest;
    Ok(bytes)
}
