//! Runs commands one after another, each with a time limit, until a signal says to stop.
//!
//! A command is over only when every process that it started on this host is gone.

mod family;

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::signals::Held;
use family::Family;

const STOPS: [c_int; 5] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXCPU];
/// How long a launcher gets to end its ranks.
const GRACE: Duration = Duration::from_secs(10);
/// How long a killed process may stay in the kernel, as one does while its writes drain.
const DYING: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(50);
/// Background processes that use less of a core than this between them are idle.
const BUSY: f64 = 0.1;

pub enum End {
    Exited {
        status: ExitStatus,
        after: Duration,
        /// The names of the processes that it left idle in the background, and that were ended.
        abandoned: Vec<String>,
    },
    TooLong(Duration),
    Interrupted,
}

/// While it lives, Ctrl-C ends the command in hand and not this process. Make it before any thread.
pub struct Series {
    held: Held,
    is_stopped: AtomicBool,
    /// Standard input and where it stood, if it is a file, which each command can read anew.
    input: Option<(File, u64)>,
}

impl Series {
    pub fn new() -> Self {
        let file = io::stdin().as_fd().try_clone_to_owned().map(File::from).ok();
        let file = file.filter(|file| file.metadata().is_ok_and(|it| it.is_file()));
        let input = file.and_then(|mut file| file.stream_position().ok().map(|at| (file, at)));
        Self { held: Held::new(), is_stopped: false.into(), input }
    }

    /// How long to wait for what should take `usual`.
    pub fn patience(usual: Duration) -> Duration {
        3 * usual + Duration::from_secs(5)
    }

    /// Whether a signal has said to stop.
    pub fn is_stopped(&self) -> bool {
        while self.pause(Duration::ZERO) {}
        self.is_stopped.load(Relaxed)
    }

    /// The command's output and errors go to `log`. `tell` is given a line if the command leaves
    /// work in the background.
    pub fn run(
        &self,
        mut command: Command,
        log: &File,
        limit: Option<Duration>,
        tell: &dyn Fn(&str),
    ) -> io::Result<End> {
        if self.is_stopped() {
            return Ok(End::Interrupted);
        }
        // In a group of its own, it gets no signal from the terminal that we would then repeat.
        command
            .stdin(self.input()?)
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0);
        self.held.hand_down(&mut command);
        let mut family = Family::start(&mut command)?;
        let end = self.watch(&mut family, limit.unwrap_or(Duration::MAX), tell);
        self.end(&mut family).map(|()| end)
    }

    fn watch(&self, family: &mut Family, limit: Duration, tell: &dyn Fn(&str)) -> End {
        let start = family.started;
        let cut_short = || match start.elapsed() {
            _ if self.is_stopped.load(Relaxed) => Some(End::Interrupted),
            elapsed => (elapsed > limit).then_some(End::TooLong(elapsed)),
        };
        let (status, after) = loop {
            if let Some(status) = family.status() {
                break (status, start.elapsed());
            } else if let Some(end) = cut_short() {
                return end;
            }
            self.pause(limit.saturating_sub(start.elapsed()).min(Duration::from_secs(3600)));
        };

        // To end background work could cut a write in half, so it is awaited while it is busy.
        let (mut since, mut used, mut has_told) = (Instant::now(), Duration::ZERO, false);
        loop {
            let members = family.members();
            if members.is_empty() {
                return End::Exited { status, after, abandoned: Vec::new() };
            } else if let Some(end) = cut_short() {
                return end;
            } else if since.elapsed() > Self::patience(after) {
                let now: Duration = members.iter().map(|it| it.cpu).sum();
                let computes = now.abs_diff(used) >= since.elapsed().mul_f64(BUSY);
                if !computes && !members.iter().any(|it| it.is_in_io) {
                    return End::Exited { status, after, abandoned: family::names(&members) };
                }
                (since, used) = (Instant::now(), now);
            } else if !has_told && since.elapsed() > Duration::from_secs(1) {
                let names = family::names(&members).join(", ");
                tell(&format!("  waiting for what it left in the background: {names}"));
                has_told = true;
            }
            self.pause(GLANCE);
        }
    }

    /// Returns when all are gone.
    fn end(&self, family: &mut Family) -> io::Result<()> {
        let start = Instant::now();
        // Only once: what a handler then starts in order to clean up may do its work. A stopped
        // process must go on to take the signal.
        for member in family.members() {
            [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| member.send(signal));
        }
        loop {
            let members = family.members();
            if members.is_empty() {
                return Ok(());
            } else if start.elapsed() > GRACE + DYING {
                let pids = Vec::from_iter(members.iter().map(|it| it.pid.to_string())).join(" ");
                return Err(io::Error::other(format!(
                    "its processes {pids} cannot be ended, and may still write to its files"
                )));
            } else if start.elapsed() > GRACE {
                members.iter().for_each(|member| member.send(libc::SIGKILL));
            }
            self.pause(GLANCE);
        }
    }

    /// Waits for a signal, and says whether one came.
    fn pause(&self, longest: Duration) -> bool {
        let signal = self.held.next(longest);
        self.is_stopped.fetch_or(signal.is_some_and(|it| STOPS.contains(&it)), Relaxed);
        signal.is_some()
    }

    fn input(&self) -> io::Result<Stdio> {
        let Some((file, at)) = &self.input else { return Ok(Stdio::null()) };
        let mut copy = file.try_clone()?;
        copy.seek(SeekFrom::Start(*at))?;
        Ok(copy.into())
    }
}
