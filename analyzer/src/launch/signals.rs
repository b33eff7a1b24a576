//! The signal calls that a parent needs in order to stand in for its child.

use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal};

/// Those that users and batch systems send to a job.
const PASSED_ON: [c_int; 10] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
    libc::SIGABRT,
    libc::SIGURG,
];

/// Rust ignores SIGPIPE before `main` and resets it for a child, so a constructor notes how it was.
static PIPE_BEFORE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE: extern "C" fn() = note_pipe;

extern "C" fn note_pipe() {
    // SAFETY: zeros are a valid action, and without a new one the call changes nothing.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action
    };
    if action.sa_sigaction == libc::SIG_IGN {
        PIPE_BEFORE.store(libc::SIG_IGN, Relaxed);
    }
}

/// While it lives, signals wait to be taken instead of ending this process. Make it before any thread.
pub struct Held {
    set: libc::sigset_t,
    mask_before: libc::sigset_t,
    children_before: libc::sighandler_t,
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and a bad number is only refused.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

impl Held {
    pub fn new() -> Self {
        let all = PASSED_ON.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let (set, mut mask_before) = (set_of(all.chain([libc::SIGCHLD])), set_of([]));
        // SAFETY: both sets are valid. An ignored SIGCHLD would throw the exit status away.
        let children_before = unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &set, &mut mask_before);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        Self { set, mask_before, children_before }
    }

    /// Gives the command the signal state that this process began with, and has it killed if this
    /// process is.
    pub fn hand_down(&self, command: &mut Command) {
        let (mask, children) = (self.mask_before, self.children_before);
        let restore = move || {
            // SAFETY: the set is valid, and neither action is a function: `exec` has reset those.
            unsafe {
                libc::signal(libc::SIGPIPE, PIPE_BEFORE.load(Relaxed));
                libc::signal(libc::SIGCHLD, children);
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
            }
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        };
        // SAFETY: `restore` makes only system calls, which are safe after `fork`.
        unsafe { command.pre_exec(restore) };
    }

    /// The next signal, or `None` after `patience`.
    pub fn next(&self, patience: Duration) -> Option<c_int> {
        let (tv_sec, tv_nsec) = (patience.as_secs() as _, patience.subsec_nanos().into());
        // SAFETY: the set and the time are valid.
        let signal = unsafe {
            libc::sigtimedwait(&self.set, null_mut(), &libc::timespec { tv_sec, tv_nsec })
        };
        (signal > 0).then_some(signal)
    }
}

impl Drop for Held {
    /// Signals that still wait were meant for the job.
    fn drop(&mut self) {
        while self.next(Duration::ZERO).is_some() {}
        // SAFETY: the set is valid.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.mask_before, null_mut()) };
    }
}

pub fn send(pid: u32, signal: c_int) {
    // SAFETY: it takes two numbers.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}

/// The job's exit code. If a signal ended the job, the same signal ends this process.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // A core of ours would overwrite the job's.
        let _ = rustix::process::setrlimit(
            Resource::Core,
            Rlimit { current: Some(0), maximum: Some(0) },
        );
        // SAFETY: the set is valid, and no handler is installed.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &set_of([signal]), null_mut());
            libc::raise(signal);
        }
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
