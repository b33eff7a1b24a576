//! Masks what looks like a password or a token. It goes by names and forms, and so is a best effort.
//!
//! Every text of a trace passes through [`notes`], on its way in and on its way out.

mod address;
mod names;
pub(crate) mod notes;
mod percent;

use std::ops::Range;

pub use names::is_withheld;
use names::{Sign, ends_with, is_among, sign};

const MASK: &[u8] = b"***";
/// The hexadecimal digits that may follow the mask in a name.
const TAG: usize = 10;
/// Anything shorter is taken for a word.
const SHORTEST_TOKEN: usize = 8;
/// A word that is this long is taken for a token, where one may stand.
const LONG: usize = 16;
/// The kinds of credentials that an HTTP header names before it gives them.
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// An argument or a value, where to mask too much costs little.
    Value,
    Script,
    /// A path, or the name of a region or a dataset. Ordinary ones must stay as they are.
    Name,
}

struct Secret {
    place: Range<usize>,
    /// A person may have chosen it, so that even its hash would let a reader guess it.
    is_guessable: bool,
}

impl Secret {
    fn password(place: Range<usize>) -> Self {
        Self { place, is_guessable: true }
    }

    fn token(place: Range<usize>) -> Self {
        Self { place, is_guessable: false }
    }
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)
}

/// The first place from `from` whose byte passes the test, or the end.
fn find(text: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    (from..text.len()).find(|&at| test(text[at])).unwrap_or(text.len())
}

fn past_spaces(text: &[u8], from: usize) -> usize {
    find(text, from, |byte| !byte.is_ascii_whitespace())
}

/// A value as a shell reads it: up to a space or a `;`, unless that is quoted or escaped.
fn shell_value(text: &[u8], from: usize) -> Range<usize> {
    let (mut at, mut quote) = (from, None);
    while let Some(&byte) = text.get(at) {
        match (byte, quote) {
            (b'\\', _) => at += 1,
            (b'"' | b'\'', None) if at == from => quote = Some(byte),
            (_, Some(open)) if byte == open => return from + 1..at,
            (b' ' | b'\t' | b'\n' | b';' | b'"' | b'\'', None) => break,
            _ => {}
        }
        at += 1;
    }
    from..at.min(text.len())
}

/// The password of `user:password`, as curl takes it.
fn in_login(text: &[u8], login: Range<usize>) -> Option<Range<usize>> {
    let colon = find(text, login.start, |byte| byte == b':');
    (colon < login.end).then_some(colon + 1..login.end)
}

fn takes_login(option: &[u8]) -> bool {
    is_among(&["-u", "--user", "--proxy-user"], option)
}

/// Whether the word after this one is a secret.
fn takes_secret(word: &[u8]) -> bool {
    let is_option = word.starts_with(b"-") && word.iter().all(|&byte| in_name(byte));
    is_option && sign(word).is_some() || word.eq_ignore_ascii_case(b"bearer")
}

fn is_option(word: &[u8]) -> bool {
    word.starts_with(b"--") || word.starts_with(b"-") && word.len() <= 2
}

/// The secret that follows the word at `word`, if there is one.
fn after(text: &[u8], word: Range<usize>, style: Style) -> Option<Secret> {
    let (name, before) = (&text[word.clone()], text[..word.start].last());
    let in_address = match &text[word.end..] {
        [b':', b'/', b'/', ..] => return address::after_scheme(text, name, word.end + 3),
        [b':', b'/', ..] => address::after_scheme(text, name, word.end + 2),
        [b':', ..] => address::after_user(text, name, word.end + 1),
        [b'/', ..] if name == b"t" && before == Some(&b'/') => address::conda(text, word.end + 1),
        _ => None,
    };
    let is_assigned = text.get(word.end) == Some(&b'=');
    let value = |ends: &[u8]| {
        word.end + 1..find(text, word.end, |it| it.is_ascii_whitespace() || ends.contains(&it))
    };
    let is_query = || style != Style::Name || text[..word.start].contains(&b'?');
    if is_assigned && matches!(before, Some(b'?' | b'&')) && is_query() {
        let (place, sign) = (value(b"&#\"'"), sign(name));
        // A server may give its token any name.
        let is_secret =
            sign.is_some() || place.len() >= SHORTEST_TOKEN && address::is_inside(text, word.start);
        let is_guessable = sign == Some(Sign::Password) || is_among(&["pw", "pwd", "pass"], name);
        return is_secret.then_some(Secret { place, is_guessable });
    }
    match style {
        Style::Name if is_assigned => {
            let place = value(b"/;");
            match sign(name)? {
                Sign::Password => Some(Secret::password(place)),
                Sign::Key => Some(Secret::token(place)),
                Sign::Token if is_token(name, &text[place.clone()]) => Some(Secret::token(place)),
                Sign::Token | Sign::Weak => None,
            }
        }
        Style::Name => in_address,
        _ => in_command(text, word, style == Style::Script).map(Secret::password).or(in_address),
    }
}

/// Whether a value in a name is more than words and numbers, as `pad_token=eos_lr=0.1` has them.
fn is_token(name: &[u8], value: &[u8]) -> bool {
    let own = &value[..find(value, 0, |byte| byte == b'=')];
    own.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let is_mixed = run.iter().any(u8::is_ascii_digit) && ends_with(name, "token");
        run.len() >= if is_mixed { SHORTEST_TOKEN } else { LONG }
            && run.iter().any(u8::is_ascii_alphabetic)
    })
}

/// The value of an option, a variable, a header or a key of JSON whose name is at `name`.
fn in_command(text: &[u8], name: Range<usize>, is_script: bool) -> Option<Range<usize>> {
    let (word, before) = (&text[name.clone()], name.start.checked_sub(1).map(|at| text[at]));
    let next = past_spaces(text, name.end);
    if next > name.end && takes_login(word) {
        return in_login(text, shell_value(text, next));
    }
    if next > name.end && takes_secret(word) {
        return Some(shell_value(text, next)).filter(|value| !is_option(&text[value.clone()]));
    }
    // In JSON a quote ends the name.
    let sign = find(text, name.end, |byte| !b"\"' \\".contains(&byte));
    let value =
        text.get(sign).filter(|sign| b"=:".contains(sign) && names::sign(word).is_some())?;
    let start = past_spaces(text, sign + 1);
    match (value, before) {
        (b'=', _) if sign > name.end => Some(shell_value(text, start)),
        (b'=', _) if is_script || text[..name.start].contains(&b' ') => {
            Some(shell_value(text, sign + 1))
        }
        (b'=', _) => Some(sign + 1..text.len()),
        // A folder in a list of them.
        (_, Some(b'/')) => None,
        _ if matches!(text.get(start), Some(b'"' | b'\'')) => Some(shell_value(text, start)),
        _ => {
            let first = shell_value(text, start);
            let has_scheme = is_among(&SCHEMES, &text[first.clone()]);
            let start = if has_scheme { past_spaces(text, first.end) } else { start };
            let opening = find(text, start, |byte| !b"\\\"".contains(&byte));
            Some(opening..find(text, opening, |byte| b"\"'\n".contains(&byte)))
        }
    }
}

/// `tags` says which secrets leave their hash behind the mask.
fn masked(text: &[u8], style: Style, tags: impl Fn(&Secret) -> bool) -> Vec<u8> {
    let shown = masked_as(text, text, |at| at, style, &tags);
    match percent::decoded(&shown) {
        Some((read, places)) => masked_as(&shown, &read, |at| places[at], style, &tags),
        None => shown,
    }
}

/// The secrets are looked for in `read`, and `place` says where a byte of that stands in `text`.
fn masked_as(
    text: &[u8],
    read: &[u8],
    place: impl Fn(usize) -> usize,
    style: Style,
    tags: impl Fn(&Secret) -> bool,
) -> Vec<u8> {
    let (mut shown, mut copied, mut at) = (Vec::new(), 0, 0);
    while at < read.len() {
        let start = find(read, at, in_name);
        at = find(read, start, |byte| !in_name(byte));
        let Some(secret) = after(read, start..at, style) else { continue };
        let hidden = &read[secret.place.clone()];
        if !hidden.is_empty() && !is_mask(hidden) {
            shown.extend([&text[copied..place(secret.place.start)], MASK].concat());
            if tags(&secret) {
                let hash = crate::hash(hidden.iter().copied()) >> (64 - 4 * TAG);
                shown.extend(format!("{hash:0TAG$x}").bytes());
            }
            copied = place(secret.place.end);
        }
        at = at.max(secret.place.end);
    }
    [&shown, &text[copied..]].concat()
}

fn is_mask(text: &[u8]) -> bool {
    let is_tag = |tag: &[u8]| tag.len() == TAG && tag.iter().all(u8::is_ascii_hexdigit);
    text.strip_prefix(MASK).is_some_and(|rest| rest.is_empty() || is_tag(rest))
}

/// One argument, a value or a message with its secrets masked.
pub fn mask(text: &[u8]) -> Vec<u8> {
    masked(text, Style::Value, |_| false)
}

/// At most `limit` bytes of that. A text is masked before it is cut, since what marks a secret may
/// follow it.
pub fn mask_within(text: &[u8], limit: usize) -> Vec<u8> {
    mask(text).into_iter().take(limit).collect()
}

/// For a text that could be read only in part: takes off what follows the last `separator`, of
/// which it is not known whether it begins a secret.
pub fn drop_unfinished(text: &mut Vec<u8>, separator: impl Fn(&u8) -> bool) {
    text.truncate(text.iter().rposition(separator).map_or(0, |at| at + 1));
    text.extend(b"...");
}

/// Nearly every path is settled by this.
fn is_plain(name: &[u8]) -> bool {
    memchr::memchr3(b':', b'=', b'%', name).is_none()
}

/// A path or another name with its secrets masked. A token leaves a hash, so that names which
/// differed still do. A password leaves one only if the name `is_real`, as that of a file which is there.
pub fn mask_name(name: &[u8], is_real: impl Fn() -> bool) -> Vec<u8> {
    if is_plain(name) {
        return name.to_vec();
    }
    masked(name, Style::Name, |secret| !secret.is_guessable || is_real())
}

/// A command line with its secrets masked, those inside `sh -c SCRIPT` too.
fn mask_command(words: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let earlier = [&[][..]].into_iter().chain(words.iter().map(Vec::as_slice));
    let shown = |(word, before): (&Vec<u8>, &[u8])| {
        let login = takes_login(before).then(|| in_login(word, 0..word.len())).flatten();
        match login {
            Some(password) => [&word[..password.start], MASK].concat(),
            None if takes_secret(before) && !is_option(word) => MASK.to_vec(),
            None if matches!(before, [b'-', b'c'] | [b'-', _, b'c']) => {
                masked(word, Style::Script, |_| false)
            }
            None => mask(word),
        }
    };
    words.iter().zip(earlier).map(shown).collect()
}

#[cfg(test)]
mod tests;
