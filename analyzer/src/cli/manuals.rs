//! `iotrace manuals`: man pages and shell completions, made from the command line's definition.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap_complete::Shell;

use super::{Outcome, output};

const EXAMPLES: &str = "\
Examples:
  iotrace manuals ~/.local/share    where bash and fish look for a user's own";

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

/// Write man pages and shell completions
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// A `share` folder
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Outcome {
    let made = |name| fs::create_dir_all(folder.join(name)).map(|()| folder.join(name));
    let write = || -> std::io::Result<()> {
        let mut iotrace = super::command();
        for (shell, name) in COMPLETIONS {
            clap_complete::generate_to(shell, &mut iotrace, "iotrace", made(name)?)?;
        }
        let pages = made("man/man1")?;
        clap_mangen::generate_to(with_examples(super::command()), &pages)?;
        fs::write(pages.join("analyze.1"), ".so man1/iotrace-analyze.1\n")
    };
    write().with_context(|| format!("cannot write into {}", folder.display()))?;
    let shown = std::path::absolute(&folder)?;
    output::print(&format!(
        "Wrote man pages and completions into {0}\nIf man does not find them: export MANPATH={0}/man:$MANPATH\n",
        shown.display()
    ))
}

/// A man page leaves out what comes before the help, but shows what comes after it.
fn with_examples(command: clap::Command) -> clap::Command {
    let examples = command.get_before_help().cloned().unwrap_or_default();
    command.after_help(examples).mut_subcommands(with_examples)
}
