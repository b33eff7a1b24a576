//! Tells a program from the interpreter that runs it.

use super::base_name;

/// They run the user's own source.
const INTERPRETERS: &str =
    "python pypy sh bash dash zsh perl ruby awk gawk mawk R Rscript julia java node octave";

/// The name of an interpreter without its version, if `program` is one.
pub fn interpreter(program: &str) -> Option<&str> {
    let plain = base_name(program).split(|it: char| it.is_ascii_digit() || it == '-').next()?;
    INTERPRETERS.split(' ').any(|it| it == plain).then_some(plain)
}

/// The name of the script that a command's interpreter runs.
pub fn script(command: &[impl AsRef<str>]) -> Option<&str> {
    let mut words = command.iter().map(AsRef::as_ref);
    // The first argument of awk is as a rule its code.
    interpreter(words.next()?).filter(|it| !it.ends_with("awk"))?;
    let gives_code = |word: &&str| ["-c", "-e", "-cp"].contains(word);
    words.take_while(|it| !gives_code(it)).find(|it| !it.starts_with('-')).map(base_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_the_first_plain_word_after_an_interpreter() {
        for (command, wanted) in [
            ("/usr/bin/python3.11 -u jobs/train.py --fast", Some("train.py")),
            ("python3.13t train.py", Some("train.py")),
            ("octave-cli fit.m", Some("fit.m")),
            ("perl5.36.0 -w count.pl", Some("count.pl")),
            ("node -e run()", None),
            ("awk {print} table", None),
            ("shuf table", None),
        ] {
            assert_eq!(script(&Vec::from_iter(command.split(' '))), wanted, "{command}");
        }
    }
}
