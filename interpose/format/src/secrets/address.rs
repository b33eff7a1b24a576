//! Finds the password or the token in `scheme://user:password@host` and its kin.

use super::names::is_among;
use super::{LONG, Secret, find};

fn end_of_word(text: &[u8], from: usize) -> usize {
    find(text, from, |byte| byte.is_ascii_whitespace() || b"\"'".contains(&byte))
}

/// Whether a scheme stands before this place, in the same word.
pub fn is_inside(text: &[u8], at: usize) -> bool {
    let pairs = text[..at].windows(2).rev();
    pairs.take_while(|it| !it[1].is_ascii_whitespace()).any(|it| it == b":/")
}

/// The token of `https://host/t/TOKEN/channel`. `from` is past `/t/`.
pub fn conda(text: &[u8], from: usize) -> Option<Secret> {
    let end = find(text, from, |byte| byte == b'/').min(end_of_word(text, from));
    (end - from >= LONG && is_inside(text, from)).then(|| Secret::token(from..end))
}

/// `from` is past the scheme and its slashes, of which a path keeps only one.
pub fn after_scheme(text: &[u8], scheme: &[u8], from: usize) -> Option<Secret> {
    let end = end_of_word(text, from);
    let text = &text[..end];
    let (colon, slash) = (find(text, from, |it| it == b':'), find(text, from, |it| it == b'/'));
    let last_at = |end: usize| (from..end).rfind(|&at| text[at] == b'@');
    // A password may have a slash in it, but digits before one are a port.
    let has_password = colon < slash
        && text[from] != b'['
        && !text[colon + 1..find(text, colon, |it| b"/?#,;".contains(&it))]
            .iter()
            .all(u8::is_ascii_digit);
    let is_web = is_among(&["http", "https"], scheme);
    // Otherwise it may be a folder on a host, as in `host:/me@lab`.
    let is_address = is_web || text[..from].ends_with(b"//") || is_among(&SCHEMES, scheme);
    let at = last_at(slash).or_else(|| last_at(end).filter(|_| has_password && is_address));
    match at {
        // Some services take the token for the user, and anything for the password.
        Some(at) if colon < at && (colon - from >= LONG || is_filler(&text[colon + 1..at])) => {
            Some(Secret::password(from..at))
        }
        Some(at) if colon < at => Some(Secret::password(colon + 1..at)),
        Some(at) => {
            let user = &text[from..at];
            let is_login = user.len() < LONG && !user.iter().any(u8::is_ascii_uppercase);
            (is_web || is_address && !is_login || looks_random(user))
                .then(|| Secret::token(from..at))
        }
        // The text was cut short before the `@`.
        None if has_password && is_address => Some(Secret::password(colon + 1..slash)),
        None => (is_web && slash == end && looks_random(&text[from..]))
            .then(|| Secret::token(from..end)),
    }
}

/// Those that still mark an address when a path has folded their two slashes.
const SCHEMES: [&str; 20] = [
    "ftp",
    "ftps",
    "sftp",
    "ssh",
    "git",
    "svn",
    "s3",
    "s3a",
    "gs",
    "dav",
    "davs",
    "smb",
    "root",
    "postgres",
    "postgresql",
    "mysql",
    "mongodb",
    "redis",
    "amqp",
    "docker",
];

fn is_filler(password: &[u8]) -> bool {
    is_among(&["", "x", "x-oauth-basic"], password)
}

fn looks_random(word: &[u8]) -> bool {
    word.len() >= LONG && word.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The password of `user:password@host` with no scheme. `from` is past the colon.
pub fn after_user(text: &[u8], user: &[u8], from: usize) -> Option<Secret> {
    let end = find(text, from, |byte| byte.is_ascii_whitespace() || b"/\"'".contains(&byte));
    let at = (from..end).rfind(|&at| text[at] == b'@')?;
    let (password, host) = (&text[from..at], &text[at + 1..end]);
    // Times, ranges, scores, versions, places in a genome and the digests of images are written this way too.
    let is_host = host.first().is_some_and(u8::is_ascii_alphabetic) && !host.starts_with(b"sha256")
        || host.split(|&byte| byte == b'.').count() == 4;
    let is_number = password.iter().all(|byte| byte.is_ascii_digit() || b":.,-+Z".contains(byte))
        && (user.last().is_some_and(u8::is_ascii_digit)
            || !password.iter().all(u8::is_ascii_digit));
    let is_locus = matches!(user, [b'c', b'h', b'r', b'0'..=b'9' | b'X' | b'Y' | b'M', ..] if user.len() <= 5)
        || password.iter().all(|byte| b"ACGT:".contains(byte));
    (is_host && !is_number && !is_locus && user != b"mailto").then(|| Secret::password(from..at))
}
