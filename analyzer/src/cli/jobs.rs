//! `iotrace jobs`: many jobs in one table, by the loss that has a known cure.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::{Outcome, output, progress, tell, warn};
use crate::jobs::{self, Choice, Shard, Store, Survey, table};
use crate::model::Run;
use crate::render::{self, html, terminal};
use crate::text::plural;

const EXAMPLES: &str = "\
Examples:
  iotrace jobs runs/                              which of my runs lost most, and why
  iotrace jobs /darshan/2024 --html jobs.html     a page to filter, with links to single jobs
  iotrace jobs /darshan --since 2024-06-01 --user ann --program 'wrf*' -o jobs.csv
  iotrace jobs /darshan --cause few-aggregators --file-system lustre
  iotrace jobs /darshan --shard 3/8 -o 3.parquet  one part of a large archive
  iotrace jobs *.parquet                          the parts together";

/// Rank many jobs by the lost core-hours that have a known cure
#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// Traces, Darshan logs, folders to search for them, or Parquet files that this command wrote
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    forms: output::Forms,
    /// With --html NAME.html, how many of the first jobs get their own page in NAME-pages/
    #[arg(long, value_name = "N", default_value = "50", value_parser = super::whole_number)]
    pages: usize,
    /// Also write a row for each job to FILE.csv or FILE.parquet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Read only part K of N, counted from 1
    #[arg(long, value_name = "K/N", help_heading = "Large archives")]
    shard: Option<Shard>,
    /// Skip a job whose files have more MiB than this [default: 32 for logs, 4096 for a trace]
    #[arg(long, value_name = "MIB", help_heading = "Large archives")]
    #[arg(value_parser = super::whole_number)]
    max_size: Option<usize>,
    /// Where to keep results, so that a later pass reads only new files [default: ~/.cache/iotrace]
    #[arg(long, value_name = "FOLDER", help_heading = "Large archives")]
    cache: Option<PathBuf>,
    /// Read everything, and keep nothing
    #[arg(long, conflicts_with = "cache", help_heading = "Large archives")]
    no_cache: bool,
    #[command(flatten)]
    look: output::Look,
    /// Serve another `iotrace jobs`
    #[arg(long, hide = true, exclusive = true)]
    worker: bool,
}

pub fn run(args: Args) -> Outcome {
    if args.worker {
        jobs::serve(write_page);
        return Ok(());
    }
    args.check()?;
    let choice = args.choice.clone();
    let max_size = args.max_size.map(|mib| (mib as u64).saturating_mul(1 << 20));
    let options = jobs::Options { choice, shard: args.shard, max_size, write_page };
    let store = args.store()?;
    let survey =
        progress::count("Analyzing", |done| jobs::survey(&args.paths, options, store, done));
    let survey = survey.context(
        "cannot keep the results so far; give --cache a folder with room, or use --no-cache",
    )?;

    if let Some(path) = &args.output {
        output::save(path, |out| match &*output::extension(path) {
            "csv" => table::write_csv(&survey, out),
            _ => table::write_parquet(&survey, out),
        })?;
        tell(&format!("Wrote {} to {}", plural(survey.count() as u64, "job"), path.display()));
    }
    let look = args.look.options();
    let text = terminal::render_jobs(&survey, look)?;
    let links = args.write_pages(&survey);
    args.forms.emit(
        |out| html::write_jobs(&survey, &links, out),
        |out| table::write_json(&survey, out),
        || text,
        || render::jobs::brief(&survey),
    )
}

fn write_page(run: &Run, path: &Path) {
    // Without the file, its job's row has no link.
    let _ = output::save(path, |out| html::write(&crate::summary::analyze(run), out));
}

impl Args {
    /// For each of the first jobs, the path from the page on all jobs to its own, if it got one.
    fn write_pages(&self, survey: &Survey) -> Vec<Option<String>> {
        // Nothing lies beside a pipe or a device.
        let is_file = |path: &&Path| {
            !output::is_stdout(path) && !path.symlink_metadata().is_ok_and(|it| !it.is_file())
        };
        let Some(page) = self.forms.html.as_deref().filter(is_file) else { return Vec::new() };
        let name = format!("{}-pages", page.file_stem().unwrap_or_default().to_string_lossy());
        let folder = page.with_file_name(&name);
        let pages = progress::count("Writing pages", |done| {
            jobs::pages::write(survey, &folder, self.pages, done)
        });
        let folder = folder.display();
        let pages = pages.unwrap_or_else(|error| {
            warn(&format!("no job has its own page; cannot write {folder}: {error}"));
            Vec::new()
        });
        if let count @ 1.. = pages.iter().flatten().count() {
            tell(&format!("Wrote the pages of {} to {folder}/", plural(count as u64, "job")));
        }
        pages.into_iter().map(|page| Some(format!("{name}/{}", page?))).collect()
    }

    fn check(&self) -> anyhow::Result<()> {
        if self.paths.iter().all(|path| path.try_exists().is_ok_and(|exists| !exists)) {
            bail!("{}: no such file or folder", self.paths[0].display());
        }
        let is_forward =
            self.choice.since.zip(self.choice.until).is_none_or(|(from, to)| from <= to);
        ensure!(is_forward, "--since must not lie after --until");
        if let Some(path) = &self.output {
            let is_known = matches!(&*output::extension(path), "csv" | "parquet");
            ensure!(is_known, "-o takes a name that ends in .csv or .parquet");
            output::check(path, &self.paths)?;
        }
        self.forms.check(&self.paths)
    }

    /// There is a cache for each archive and shard, so that no two hosts write to one.
    fn store(&self) -> anyhow::Result<Store> {
        let variable =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let home = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let folder = self.cache.clone().or_else(|| Some(home?.join("iotrace")));
        if let Some(folder) = folder.filter(|_| !self.no_cache) {
            match Store::cache(&folder, (archive(&self.paths), self.shard)) {
                Ok(store) => return Ok(store),
                Err(error) => warn(&format!(
                    "reading every file, since the cache in {} is in use or \
                     cannot be written ({error}); --cache names another folder",
                    folder.display()
                )),
            }
        }
        Store::temporary().context("cannot make a temporary file; set TMPDIR to a folder with room")
    }
}

/// The folder that holds all of `paths`. It stays the same as a shell's `*` matches more of them.
fn archive(paths: &[PathBuf]) -> PathBuf {
    let mut whole = paths.iter().filter_map(|path| std::path::absolute(path).ok());
    let mut folder = whole.next().unwrap_or_default();
    if !folder.is_dir() {
        folder.pop();
    }
    for path in whole {
        while !Path::starts_with(&path, &folder) && folder.pop() {}
    }
    folder
}
