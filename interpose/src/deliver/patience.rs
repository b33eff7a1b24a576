//! Limits how long the job waits for the trace's file system.
//!
//! A process that has waited in vain leaves a mark in the spool folder, so that the next commands
//! of a script do not each wait as long.

use std::time::Duration;

use iotrace_format::names;
use rustix::fs::OFlags;

use crate::spool::folder;
use crate::sys::errand::Errand;
use crate::sys::file;
use crate::sys::paths;
use crate::sys::signals::Blocked;

/// What one process may lose to a file system that does not answer, and the part of that which is
/// kept for its end. Work that takes longer than that part has stalled.
const IN_ALL: Duration = Duration::from_millis(3000);
const AT_THE_END: Duration = Duration::from_millis(2500);
/// The wait of a process that goes on, and of any process once a signal is pending.
const BRIEFLY: Duration = Duration::from_millis(250);
/// While there is a mark, one process in `RETRY` tries again, and waits for `GLANCE`.
const RETRY: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(50);

/// Work that goes on elsewhere.
pub trait Awaited {
    fn age(&self) -> Duration;
    /// Waits for at most `limit`, and says whether it has ended.
    fn wait(&self, limit: Duration) -> bool;
}

impl<R: Send> Awaited for Errand<R> {
    fn age(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&self, limit: Duration) -> bool {
        self.wait(limit)
    }
}

pub struct Patience {
    /// Its path; empty without a spool folder.
    mark: Vec<u8>,
    is_marked: bool,
    left: Duration,
}

impl Patience {
    /// For the folder in which `trace` lies.
    pub fn new(spool_folder: Option<&[u8]>, trace: &[u8]) -> Self {
        let name = names::spool_prefix(paths::split_name(trace).0) + folder::STALLED;
        let mark = spool_folder.map(|folder| paths::joined(folder, name.as_bytes()));
        Self { mark: mark.unwrap_or_default(), is_marked: false, left: IN_ALL }
    }

    /// False if the file system was found hung a moment ago.
    pub fn may_try(&mut self) -> bool {
        let age = rustix::fs::stat(&self.mark[..]).ok().map(|status| folder::age(status.st_mtime));
        self.is_marked = age.is_some_and(|age| age < folder::FORGOTTEN);
        let is_our_turn = self.is_marked && age >= Some(RETRY);
        if is_our_turn {
            self.leave_mark();
        }
        !self.is_marked || is_our_turn
    }

    /// Says whether the work has ended. `is_last` if the process has no later chance.
    pub fn wait(&mut self, work: &dyn Awaited, signals: &Blocked, is_last: bool) -> bool {
        let before = work.age();
        let until = match is_last {
            _ if self.is_marked => GLANCE,
            true => before + self.left,
            false => BRIEFLY.min(before + self.left.saturating_sub(AT_THE_END)),
        };
        let mut has_ended = work.wait(Duration::ZERO);
        while !has_ended
            && work.age() < until
            && !(work.age() >= before + BRIEFLY && signals.hold_one_back())
        {
            has_ended = work.wait(until.saturating_sub(work.age()).min(GLANCE));
        }
        let waited = work.age() - before;
        if !has_ended || is_last && waited > GLANCE {
            self.left = self.left.saturating_sub(waited);
        }
        if has_ended && std::mem::take(&mut self.is_marked) {
            let _ = rustix::fs::unlink(&self.mark[..]);
        } else if !has_ended && work.age() >= AT_THE_END {
            self.is_marked = true;
            self.leave_mark();
        }
        has_ended
    }

    /// Starts an errand and waits for it. One that takes too long is left to itself.
    pub fn run<R: Send>(
        &mut self,
        signals: &Blocked,
        is_last: bool,
        work: impl FnOnce(&Blocked) -> R + Send + 'static,
    ) -> Option<R> {
        let errand = Errand::start(signals, work);
        self.wait(&errand, signals, is_last);
        errand.finish(signals)
    }

    fn leave_mark(&self) {
        let _ = file::open(&self.mark, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC, 0o600);
    }
}
