//! Runs one of the doctor's commands, with a time limit and its output kept.

use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::launch::signals;

const POLL: Duration = Duration::from_millis(10);
/// How long a launcher gets to end its ranks.
const GRACE: Duration = Duration::from_secs(5);
const SHOWN_LINES: usize = 6;

pub struct Trial {
    /// Standard output and error together.
    pub output: String,
    /// How it went wrong, to follow a subject: "ended with exit status: 1".
    pub failure: Option<String>,
}

impl Trial {
    pub fn of(command: Command, limit: Duration) -> Self {
        Self::run(command, limit).unwrap_or_else(|error| Self {
            output: String::new(),
            failure: Some(format!("could not be started: {error}")),
        })
    }

    fn run(mut command: Command, limit: Duration) -> io::Result<Self> {
        // Not a pipe, which a daemon that outlives the launcher would hold open.
        let mut log = tempfile::tempfile()?;
        let mut child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        let failure = match wait(&mut child, limit)? {
            Some(status) => (!status.success()).then(|| format!("ended with {status}")),
            None => {
                signals::send(child.id(), libc::SIGTERM);
                wait(&mut child, GRACE)?;
                child.kill()?;
                child.wait()?;
                Some(format!(
                    "had not ended after {} s (--timeout gives it longer)",
                    limit.as_secs()
                ))
            }
        };
        let mut bytes = Vec::new();
        log.rewind()?;
        log.take(16 << 20).read_to_end(&mut bytes)?;
        Ok(Self { output: crate::text::decode(&bytes), failure })
    }

    /// The first lines that say something, as a quotation.
    pub fn quoted(&self) -> Vec<String> {
        let telling =
            |line: &&str| line.contains(char::is_alphabetic) && !line.contains(super::MARK);
        let lines = self.output.lines().filter(telling).take(SHOWN_LINES);
        lines.map(|line| format!("| {line}")).collect()
    }
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        std::thread::sleep(POLL);
    }
    child.try_wait()
}
