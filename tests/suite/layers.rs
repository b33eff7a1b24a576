//! Each top-level module of the library and of the analyzer imports only those below it.

use std::fs;
use std::path::{Path, PathBuf};

use iotrace_tests::product;

/// From the top, as in docs/dev/architecture.md.
const LIBRARY: &str = "hooks lifecycle files process record deliver spool settings warn sys";
const ANALYZER: &str = "bin cli tune launch render jobs export anonymize summary causes advice case \
                        analysis access tables timeline hang read drivers source verdict report model \
                        text work threads keyed lists";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path that follows `root`, also within `{a, b::{c}}`.
fn named_after<'a>(root: &str, code: &'a str) -> Vec<&'a str> {
    let word = |text: &'a str| {
        text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next()
    };
    let mut names = Vec::new();
    for (at, _) in code.match_indices(root) {
        let (rest, mut depth) = (&code[at + root.len()..], 0);
        names.extend(word(rest));
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (..=0, _) => break,
                (1, '{' | ',') => names.extend(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn the_modules_of_the_library_import_one_way() {
    assert_eq!(
        named_after("crate::", "use crate::{a::{b, c}, d}; crate::e::f()"),
        ["", "a", "d", "e"]
    );
    assert_one_way("interpose/src", LIBRARY);
}

#[test]
fn the_modules_of_the_analyzer_import_one_way() {
    assert_one_way("analyzer/src", ANALYZER);
}

fn assert_one_way(folder: &str, layers: &str) {
    let (top, layers) = (product::root().join(folder), Vec::from_iter(layers.split_whitespace()));
    for file in sources(&top).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let inside = file.strip_prefix(&top).unwrap().with_extension("");
        let module = inside.iter().next().unwrap();
        let own = layers.iter().position(|layer| module == *layer).expect("a module in the list");
        let depth = inside.iter().filter(|&name| name != "mod").count();
        let code = fs::read_to_string(&file).unwrap();
        let named =
            ["crate::".into(), "super::".repeat(depth)].map(|root| named_after(&root, &code));
        let above =
            Vec::from_iter(named.concat().into_iter().filter(|it| layers[..own].contains(it)));
        assert!(above.is_empty(), "{} imports {above:?}", file.display());
    }
}
