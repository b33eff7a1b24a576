//! Runs a command in a process group of its own, under a time limit, and captures what it prints.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

/// How long a launcher gets to end its ranks, and a stray child to let go of a pipe.
const GRACE: Duration = Duration::from_secs(5);

/// A started command. Dropping it ends the command.
pub struct Running {
    child: Child,
    description: String,
    limit: Duration,
    reaped: bool,
    stdout: Receiver<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
}

/// How a command ended and what it printed. Bytes that are not UTF-8 are replaced.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    description: String,
}

impl Running {
    pub(crate) fn start(mut command: Command, limit: Duration) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let description = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        // Pipes, because output that goes to a file would be part of the trace.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn().unwrap_or_else(|error| {
            panic!("cannot start `{description}`: {error}; scripts/setup.sh installs the tools")
        });
        let stdout = drain(child.stdout.take().expect("it is piped"));
        let stderr = drain(child.stderr.take().expect("it is piped"));
        Self { child, description, limit, reaped: false, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals the command alone, not its children.
    pub fn signal(&self, signal: Signal) {
        process::kill_process(self.pid(), signal).expect("the child is not reaped yet");
    }

    /// Polls `condition` until it holds, and fails at the time limit.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        let held = poll(self.limit, condition);
        assert!(held, "`{}`: waited {:?} for {what}", self.description, self.limit);
    }

    /// Waits for the end, and fails at the time limit.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let in_time = poll(self.limit, || self.has_ended());
        let finished = Finished {
            status: self.end(),
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
            description: self.description.clone(),
        };
        assert!(in_time, "still running after {:?}: {finished}", self.limit);
        let refused = finished.stderr.contains("cannot be preloaded");
        assert!(!refused, "the loader ran the program without a preload: {finished}");
        finished
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Leaves the child unreaped, so that its group's id cannot pass to a stranger.
    fn has_ended(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(process::waitid(WaitId::Pid(self.pid()), peek), Ok(Some(_)))
    }

    fn end(&mut self) -> ExitStatus {
        // SIGTERM comes first because ranks have groups of their own, which mpirun must end.
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = process::kill_process_group(self.pid(), signal);
            poll(GRACE, || self.has_ended());
        }
        self.reaped = true;
        self.child.wait().expect("the child is ours")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.end();
        }
    }
}

impl Finished {
    /// Fails, showing the output, unless the exit status is `code`.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected status {code}: {self}");
        self
    }

    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { status, stdout, stderr, description } = self;
        write!(f, "`{description}` gave {status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

fn poll(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}

fn drain(mut pipe: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            let _ = sender.send(buffer[..length].to_vec());
        }
    });
    receiver
}

fn text(pieces: &Receiver<Vec<u8>>) -> String {
    let pieces: Vec<_> = std::iter::from_fn(|| pieces.recv_timeout(GRACE).ok()).collect();
    String::from_utf8_lossy(&pieces.concat()).into_owned()
}
