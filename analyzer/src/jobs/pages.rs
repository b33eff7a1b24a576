//! Keeps a folder with the costliest jobs' own pages, to which the page on all jobs links.

use std::path::Path;
use std::{fs, io};

use indicatif::ProgressBar;

use super::Survey;
use super::store::{build, key};
use super::worker::{Task, Worker};

/// Gives for each of the first `most` jobs the name of its page, unless its files are gone.
///
/// A page is named after what it shows, so a later pass keeps those that still hold. It removes the
/// others, which may tell of jobs that its filters leave out.
pub fn write(
    survey: &Survey,
    folder: &Path,
    most: usize,
    progress: &ProgressBar,
) -> io::Result<Vec<Option<String>>> {
    let (build, mut names) = (build()?, Vec::new());
    let mut worker = Worker::new(rayon::current_num_threads(), survey.options.write_page);
    progress.set_length(most.min(survey.count()) as u64);
    for job in survey.jobs().take(most) {
        let job = Box::new(job?);
        let shown = (&job.sources, job.run, &job.fingerprint, job.seconds.to_bits(), &job.verdict);
        let name = format!("job-{:016x}.html", key((build, shown)));
        let path = folder.join(&name);
        if !path.exists() {
            fs::create_dir_all(folder)?;
            // A job that is too large for a page still has its row.
            let _ = worker.ask(Task::Page { job, to: path.clone().into() }, &mut drop);
        }
        names.push(path.exists().then_some(name));
        progress.inc(1);
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().ok();
        if name.as_deref().is_some_and(is_page) && !names.contains(&name) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(names)
}

fn is_page(name: &str) -> bool {
    let digits = name.strip_prefix("job-").and_then(|rest| rest.strip_suffix(".html"));
    digits.is_some_and(|it| it.len() == 16 && u64::from_str_radix(it, 16).is_ok())
}
