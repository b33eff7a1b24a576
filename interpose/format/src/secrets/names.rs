//! Tells from the name of an option, a variable or a key whether its value is a secret.

/// How surely a name stands for a secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It does on a command line, but data is often named so: `key=7/`, `pass=2/`.
    Weak,
    /// It does if its value is long, but there are tokens of text and of money too.
    Token,
    Key,
    /// A person may have chosen the value, so it can be guessed.
    Password,
}

/// Words that mark a name when they stand alone in it.
const WORDS: [&str; 14] = [
    "pw",
    "pwd",
    "key",
    "auth",
    "authorization",
    "bearer",
    "cred",
    "creds",
    "cookie",
    "sig",
    "signature",
    "webhook",
    "jwt",
    "hmac",
];
/// Those that also do so at the end of a word, as in `PGPASSWORD`.
const ENDINGS: [(&str, Sign); 14] = [
    ("pass", Sign::Weak),
    ("token", Sign::Token),
    ("apikey", Sign::Key),
    ("accesskey", Sign::Key),
    ("secretkey", Sign::Key),
    ("privatekey", Sign::Key),
    ("credential", Sign::Key),
    ("credentials", Sign::Key),
    ("passwd", Sign::Password),
    ("password", Sign::Password),
    ("passwords", Sign::Password),
    ("passphrase", Sign::Password),
    ("secret", Sign::Password),
    ("secrets", Sign::Password),
];
/// With one of these before it, a key or a token is surely one that lets its holder in.
const ADMITTING: [&str; 7] = ["api", "access", "account", "auth", "private", "session", "security"];
const HARMLESS: [&str; 6] = ["bypass", "compass", "lowpass", "highpass", "bandpass", "multipass"];
/// A name that ends in one of these says something about a secret, and does not hold it.
const ABOUT: [&str; 12] = [
    "file", "path", "dir", "size", "count", "length", "len", "limit", "type", "mode", "method",
    "format",
];

/// Parts of names whose values are no secrets on a command line, but would let a reader join the job.
const JOINING: [&str; 6] = ["uuid", "_uri", "_url", "private", "precondition", "env_list"];

pub fn is_among(list: &[&str], word: &[u8]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

pub fn ends_with(word: &[u8], ending: &str) -> bool {
    let start = word.len().checked_sub(ending.len());
    start.is_some_and(|start| word[start..].eq_ignore_ascii_case(ending.as_bytes()))
}

fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let joined = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && (*a <= b'Z' || *b >= b'a')
    };
    name.chunk_by(joined).filter(|word| word[0].is_ascii_alphabetic())
}

pub fn sign(name: &[u8]) -> Option<Sign> {
    let of = |(word, before): (&[u8], &[u8])| {
        if is_among(&["key", "token"], word) && is_among(&ADMITTING, before) {
            return Some(Sign::Key);
        }
        let ending = ENDINGS.iter().find(|it| ends_with(word, it.0) && !is_among(&HARMLESS, word));
        ending.map(|it| it.1).or_else(|| is_among(&WORDS, word).then_some(Sign::Weak))
    };
    let strongest = words(name).zip([&[][..]].into_iter().chain(words(name))).filter_map(of).max();
    strongest.filter(|_| words(name).last().is_some_and(|last| !is_among(&ABOUT, last)))
}

/// Whether a variable or a hint stays out of the trace altogether. To lose one costs little, so a
/// word counts anywhere in its name, unless it is part of too many others.
pub fn is_withheld(name: &[u8]) -> bool {
    let has = |text: &[u8], part: &str| (0..=text.len()).any(|end| ends_with(&text[..end], part));
    let listed = || WORDS.into_iter().chain(ENDINGS.map(|it| it.0));
    let marks = |word: &[u8]| listed().any(|it| !["pw", "sig"].contains(&it) && has(word, it));
    sign(name).is_some()
        || words(name).any(|word| marks(word) && !is_among(&HARMLESS, word))
        || JOINING.iter().any(|part| has(name, part))
}
