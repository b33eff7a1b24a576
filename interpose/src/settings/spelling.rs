//! Notices slips in the name of a variable, and in a path that it holds.

use iotrace_format::names::VARIABLES;

use crate::sys::environment;

/// Other words for a setting, the last two from Darshan's variables.
const GUESSES: [(&str, &str); 3] = [
    ("IOTRACE_ARGS", "IOTRACE_ARGUMENTS"),
    ("IOTRACE_DISABLE", "IOTRACE_MODE"),
    ("IOTRACE_LOGFILE", "IOTRACE_OUTPUT"),
];

/// What to tell the user of each.
pub fn slips() -> impl Iterator<Item = String> {
    // This runs in every process, and the environment may be long.
    let names = environment::variables_if(|first| first.eq_ignore_ascii_case(&b'i'));
    let names = names.filter_map(|(name, _)| str::from_utf8(name).ok());
    let is_near = |name: &str| {
        let start = name.bytes().take(9).map(|letter| letter.to_ascii_uppercase());
        (9..32).contains(&name.len()) && start.filter(|it| b"OTRACE".contains(it)).count() >= 4
    };
    let near = names.filter(move |name| is_near(name));
    near.filter(|name| !VARIABLES.contains(name)).filter_map(|name| {
        let meant =
            meant(&name.to_ascii_uppercase()).filter(|it| environment::get(it).is_none())?;
        Some(format!(
            "{} is no setting, and has no effect. Did you mean {meant}?",
            name.escape_debug()
        ))
    })
}

/// Scripts have variables of their own, such as `IOTRACE_ROOT`, so only a near miss counts.
fn meant(typed: &str) -> Option<&'static str> {
    if let Some((_, known)) = GUESSES.into_iter().find(|&(guess, _)| guess == typed) {
        return Some(known);
    }
    let distances = VARIABLES.iter().map(|&known| (strsim::osa_distance(typed, known), known));
    let allowed = |known: &str| if known.len() > "IOTRACE_MODE".len() { 2 } else { 1 };
    let nearest = distances.filter(|&(distance, known)| distance <= allowed(known)).min();
    let is_cut_or_drawn_out = |known: &&str| {
        typed.len() >= "IOTRACE_OUT".len() && known.starts_with(typed) || typed.starts_with(known)
    };
    // `IOTRACE_LIB` and `IOTRACE_RUN_DIR` are what a script would call its own.
    let others =
        VARIABLES.iter().filter(|known| !["IOTRACE_LIBRARY", "IOTRACE_RUN"].contains(known));
    nearest.map(|(_, known)| known).or_else(|| others.copied().find(is_cut_or_drawn_out))
}

/// What is wrong with a path that has come through a file of variables, and not through a shell.
pub fn left_by_the_shell(path: &[u8]) -> Option<&'static str> {
    if path.starts_with(b"'") || path.iter().any(|byte| b"$\"".contains(byte)) {
        return Some("is taken as it stands. Let the shell put in variables and take off quotes");
    }
    (path.trim_ascii() != path).then_some("is taken as it stands, with the space or line end")
}
