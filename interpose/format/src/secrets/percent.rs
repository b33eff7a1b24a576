//! Reads an address that is written as `https%3A%2F%2F...`, as caches and redirections do.

/// The text without its escapes, and where each byte of that began, the end too.
/// `None` if no address is escaped in it.
pub fn decoded(text: &[u8]) -> Option<(Vec<u8>, Vec<usize>)> {
    text.windows(6).find(|it| it.eq_ignore_ascii_case(b"%3a%2f"))?;
    let (mut read, mut places, mut at) = (Vec::new(), vec![0], 0);
    while let Some(&byte) = text.get(at) {
        let digit = |after: usize| char::from(*text.get(at + after)?).to_digit(16);
        let escaped = digit(1).zip(digit(2)).filter(|_| byte == b'%');
        read.push(escaped.map_or(byte, |(high, low)| (16 * high + low) as u8));
        at += if escaped.is_some() { 3 } else { 1 };
        places.push(at);
    }
    Some((read, places))
}
