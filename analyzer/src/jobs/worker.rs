//! Reads jobs in other processes, so that one which runs out of memory or crashes ends only itself.
//!
//! A worker is this program, run as `iotrace jobs --worker`. It takes a [`Task`] on each line of
//! its input, and answers with lines of [`News`], the last of which is `Done`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::{Deserialize, Serialize};

use super::find::Input;
use super::reading::Reading;
use super::{Job, Skipped, job};
use crate::model::Run;
use crate::read;

/// Writes the page on one run, or else leaves no file.
pub type WritePage = fn(&Run, &Path);

#[derive(Serialize, Deserialize)]
pub enum Task {
    Read { input: Input, largest: u64, first_run: usize },
    Page { job: Box<Job>, to: OsString },
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// The work on one of a trace's several runs begins.
    Begins {
        run: usize,
        of: usize,
    },
    Job(Box<Job>),
    Skipped(Skipped),
    /// The same files may give another result next time.
    MayChange,
    Done,
}

/// Why a worker ended in the middle of a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Death {
    /// It was refused memory.
    NoMemory,
    /// As the kernel does when several processes together pass a limit on memory.
    Killed,
    Fault,
}

impl Death {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoMemory => "it needs more memory; raise `ulimit -v`, or use a node with more",
            Self::Killed => {
                "its analysis was killed, as a rule for lack of memory; use a node with more"
            }
            Self::Fault => "iotrace failed on it; please report this, with the file",
        }
    }
}

/// Its process starts with the first task, and again after a death.
pub struct Worker {
    threads: usize,
    write_page: WritePage,
    process: Option<(Child, BufReader<ChildStdout>)>,
}

impl Worker {
    pub fn new(threads: usize, write_page: WritePage) -> Self {
        Self { threads, write_page, process: None }
    }

    pub fn ask(&mut self, task: Task, hear: &mut dyn FnMut(News)) -> Result<(), Death> {
        self.process = self.process.take().or_else(|| self.start());
        let Some((child, answers)) = &mut self.process else {
            // `ulimit -u` leaves no room for another process.
            return super::guarded(|| perform(task, self.write_page, hear)).ok_or(Death::Fault);
        };
        if child.stdin.as_mut().is_some_and(|input| send(input, &task).is_ok()) {
            for news in answers.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                match news {
                    News::Done => return Ok(()),
                    news => hear(news),
                }
            }
        }
        Err(match self.stop() {
            // The commands' allocator exits so.
            Some(status) if status.code() == Some(2) => Death::NoMemory,
            Some(status) if status.signal() == Some(libc::SIGKILL) => Death::Killed,
            _ => Death::Fault,
        })
    }

    fn start(&self) -> Option<(Child, BufReader<ChildStdout>)> {
        let mut command = Command::new(std::env::current_exe().ok()?);
        command.args(["jobs", "--worker"]).env("RAYON_NUM_THREADS", self.threads.to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        let answers = BufReader::new(child.stdout.take()?);
        Some((child, answers))
    }

    /// A worker ends when its pipes close.
    fn stop(&mut self) -> Option<std::process::ExitStatus> {
        let (mut child, answers) = self.process.take()?;
        drop(answers);
        child.wait().ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The life of a worker.
pub fn serve(write_page: WritePage) {
    crate::threads::start();
    // Inside the pool, small parallel steps need no hand-over between threads.
    rayon::scope(|_| {
        let mut tell = |news| drop(send(&mut io::stdout(), &news));
        for task in io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            perform(task, write_page, &mut tell);
            tell(News::Done);
        }
    });
}

fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn perform(task: Task, write_page: WritePage, tell: &mut dyn FnMut(News)) {
    match task {
        Task::Read { input, largest, first_run } => match input {
            Input::Trace(trace) => Reading { largest, tell }.trace(&trace, first_run),
            Input::Logs(logs) => Reading { largest, tell }.logs(&logs),
        },
        Task::Page { job, to } => {
            let paths = Vec::from_iter(job.sources.iter().map(PathBuf::from));
            let options = read::Options { run: Some(job.run), ..Default::default() };
            // Since a Parquet file was written, another job may have taken the place of its own.
            if let Ok(run) = read::open(&paths, &options)
                && job::fingerprint(&run) == job.fingerprint
            {
                write_page(&run, Path::new(&to));
            }
        }
    }
}
