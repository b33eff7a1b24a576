//! Does work in a forked child, which can be left behind if a file system holds it.
//!
//! A thread would not do: while one is stuck in the kernel, its process cannot end.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};

pub struct Aside {
    pid: Pid,
    channel: UnixStream,
    said: Vec<u8>,
}

impl Aside {
    /// `work` returns what it has to say, and its standard error comes before that. Call this
    /// while no other thread is at work.
    pub fn start(work: impl FnOnce() -> Vec<u8>) -> io::Result<Self> {
        let (channel, mut theirs) = UnixStream::pair()?;
        // SAFETY: no other thread holds a lock, and the child ends without returning.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            let _ = catch_unwind(AssertUnwindSafe(|| {
                keep_only(theirs.as_raw_fd());
                theirs.write_all(&work())
            }));
            // SAFETY: it takes a number.
            unsafe { libc::_exit(0) }
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { pid, channel, said: Vec::new() })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// Says whether it has ended, after about `limit` at most.
    pub fn wait(&mut self, limit: Duration) -> bool {
        let _ = self.channel.set_read_timeout(Some(limit.max(Duration::from_micros(1))));
        let read = self.channel.read_to_end(&mut self.said);
        !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// The first byte that it says, unless it ends first or `limit` passes.
    pub fn first_byte(&mut self, limit: Duration) -> Option<u8> {
        let mut byte = [0];
        self.channel.set_read_timeout(Some(limit)).ok()?;
        self.channel.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    /// Ends its standard input.
    pub fn hang_up(&self) {
        let _ = self.channel.shutdown(Shutdown::Write);
    }

    pub fn said(mut self) -> Vec<u8> {
        std::mem::take(&mut self.said)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        let options =
            if self.wait(Duration::ZERO) { WaitOptions::empty() } else { WaitOptions::NOHANG };
        let _ = waitpid(Some(self.pid), options);
    }
}

/// Whoever reads the job's output waits until every copy of the pipe is closed. Nobody waits for a
/// terminal, which a progress bar needs.
fn keep_only(channel: RawFd) {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open = Vec::from_iter(open.filter_map(|it| it.file_name().to_str()?.parse::<RawFd>().ok()));
    let replaced = if io::stderr().is_terminal() { 0..2 } else { 0..3 };
    // SAFETY: the owners of these descriptors are neither used nor dropped in the child.
    unsafe {
        replaced.for_each(|fd| _ = libc::dup2(channel, fd));
        open.into_iter().filter(|&fd| fd > 2 && fd != channel).for_each(|fd| _ = libc::close(fd));
    }
}
