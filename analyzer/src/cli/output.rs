//! Standard output and output files.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use iotrace_format::frame::MAGIC;

use super::whole_number;
use crate::render::terminal;
use crate::text::printable;

const WIDTHS: (usize, usize) = (40, 140);

/// The forms that a report or a comparison can take besides text.
#[derive(clap::Args)]
pub struct Forms {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Write one self-contained HTML page, and print only the verdict
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl Forms {
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        ensure!(
            !(self.json && is_stdout(path)),
            "--json and --html - would both print; name a file"
        );
        check(path, inputs)
    }

    pub fn emit(
        &self,
        html: impl FnOnce(Sink) -> io::Result<()>,
        json: impl FnOnce(Sink) -> io::Result<()>,
        text: impl FnOnce() -> String,
        verdict: impl FnOnce() -> String,
    ) -> Result<()> {
        if let Some(path) = &self.html {
            save(path, html)?;
        }
        match &self.html {
            _ if self.json => stream(json),
            None => print(&text()),
            Some(path) if is_stdout(path) => Ok(()),
            Some(path) => {
                print(&format!("{}Wrote {}\n", verdict(), printable(&path.to_string_lossy())))
            }
        }
    }
}

/// The options of commands that print tables.
#[derive(clap::Args)]
pub struct Look {
    /// The most rows in a table [default: 10, or in the short report what fits]
    #[arg(long, value_name = "N", value_parser = whole_number, help_heading = "Terminal")]
    top: Option<usize>,
    /// The width in columns [default: COLUMNS, the terminal's, or 100]
    #[arg(long, value_name = "N", value_parser = whole_number, help_heading = "Terminal")]
    width: Option<usize>,
    /// When to use colour; `auto` respects NO_COLOR and pipes
    #[arg(long, alias = "colour", value_name = "WHEN", default_value = "auto")]
    #[arg(ignore_case = true, help_heading = "Terminal")]
    color: clap::ColorChoice,
}

impl Look {
    pub fn options(&self) -> terminal::Options {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let columns = variable("COLUMNS").and_then(|it| it.parse().ok()).filter(|&it| it > 0);
        // A pager's width is that of the terminal behind standard error.
        let screen = || {
            terminal_size::terminal_size_of(io::stdout())
                .or_else(|| terminal_size::terminal_size_of(io::stderr()))
        };
        let found = columns.or_else(|| screen().map(|(width, _)| usize::from(width.0)));
        let width = self.width.or(found.map(|width| width.min(WIDTHS.1)));
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let default = terminal::Options::default();
        terminal::Options {
            width: width.unwrap_or(default.width).clamp(WIDTHS.0, 1000),
            color: match self.color {
                clap::ColorChoice::Auto => {
                    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
                }
                choice => choice == clap::ColorChoice::Always,
            },
            unicode: locale.is_some_and(|it| it.to_lowercase().replace('-', "").contains("utf8")),
            top: self.top.unwrap_or(default.top).max(1),
            top_files: self.top.map(|top| top.max(1)),
            ..default
        }
    }
}

type Sink<'a> = &'a mut (dyn Write + Send);

/// Writes to standard output. A reader that has seen enough, like `head`, is no error.
pub fn stream(write: impl FnOnce(Sink) -> io::Result<()>) -> Result<()> {
    match fill(io::stdout(), write) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print(text: &str) -> Result<()> {
    stream(|out| out.write_all(text.as_bytes()))
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Refuses, before any long work, an output that cannot be written or would destroy a trace.
pub fn check(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let name = path.display();
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if inputs.iter().any(|input| is_same_file(input, path)) || is_trace(path) {
        bail!("{name} is a trace or an input, and is not overwritten; name another output file");
    } else if path.is_dir() {
        bail!("{name} is a folder; name a file in it");
    } else if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
        bail!("cannot write {name}: there is no folder {}", folder.display());
    }
    Ok(())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|one| identity(other) == Some(one))
}

fn is_trace(path: &Path) -> bool {
    let mut opening = [0; MAGIC.len()];
    // Opening a pipe would wait for its writer.
    let read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut opening)).is_ok();
    read && opening == MAGIC
}

/// Writes a file, or standard output for `-`. After a failure an older file is still there.
pub fn save(path: &Path, write: impl FnOnce(Sink) -> io::Result<()>) -> Result<()> {
    if is_stdout(path) {
        return stream(write);
    }
    let result = match fs::symlink_metadata(path) {
        // Renaming would replace a device, a pipe or a link instead of writing to it.
        Ok(found) if !found.is_file() => File::create(path).and_then(|file| fill(file, write)),
        found => replace(path, found.ok().map(|it| it.permissions()), write),
    };
    result.with_context(|| format!("cannot write {}", path.display()))
}

fn replace(
    path: &Path,
    permissions: Option<fs::Permissions>,
    write: impl FnOnce(Sink) -> io::Result<()>,
) -> io::Result<()> {
    let draft = path.with_file_name(format!(".iotrace-{}.part", std::process::id()));
    let file = File::create_new(&draft)?;
    let result = permissions
        .map_or(Ok(()), |permissions| file.set_permissions(permissions))
        .and_then(|()| fill(file, write))
        .and_then(|()| fs::rename(&draft, path));
    result.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn fill(out: impl Write + Send, write: impl FnOnce(Sink) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    out.flush()
}
