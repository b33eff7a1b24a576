//! A command and every process that comes of it on this host, whatever its group or session.
//!
//! This process adopts their orphans, so none can leave the tree beneath it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::process::{WaitOptions, getpgrp, getpid, set_child_subreaper, wait};

use crate::launch::signals;

/// The unit of times in `/proc`, on every architecture that we run on.
const TICK: Duration = Duration::from_millis(10);

pub struct Family {
    pub started: Instant,
    command: u32,
    status: Option<ExitStatus>,
    /// Processes that were beneath us before, such as the `tee` of `> >(tee log)`.
    strangers: BTreeSet<(u32, u64)>,
}

pub struct Member {
    pub pid: u32,
    /// With that of the children which it has waited for.
    pub cpu: Duration,
    /// It waits for a disk or a file server.
    pub is_in_io: bool,
    name: String,
    parent: u32,
    group: u32,
    born: u64,
}

impl Family {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        let strangers = descendants(|_| true).iter().map(|it| (it.pid, it.born)).collect();
        let started = Instant::now();
        Ok(Self { started, command: command.spawn()?.id(), status: None, strangers })
    }

    /// How the command itself ended, if it has. Orphans that have ended are let go.
    pub fn status(&mut self) -> Option<ExitStatus> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid.as_raw_pid() as u32 == self.command {
                self.status = Some(ExitStatus::from_raw(status.as_raw()));
            }
        }
        self.status
    }

    /// Empty only if none is left: one that forks and ends during the search stays as a zombie.
    pub fn members(&mut self) -> Vec<Member> {
        self.status();
        // The command has a group of its own, so an orphan in ours is a stranger's.
        let ours = getpgrp().as_raw_pid() as u32;
        descendants(|it| it.group != ours && !self.strangers.contains(&(it.pid, it.born)))
    }
}

impl Member {
    fn read(pid: u32) -> Option<Self> {
        let stat = crate::text::decode(&fs::read(format!("/proc/{pid}/stat")).ok()?);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' '));
        // By its number in proc(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            pid,
            cpu: TICK * (14..=17).map(field).sum::<Option<u64>>()? as u32,
            is_in_io: fields[0] == "D",
            name: name.into(),
            parent: field(4)? as u32,
            group: field(5)? as u32,
            born: field(22)?,
        })
    }

    pub fn send(&self, signal: c_int) {
        signals::send(self.pid, signal);
    }
}

/// Each name once.
pub fn names(members: &[Member]) -> Vec<String> {
    BTreeSet::from_iter(members.iter().map(|it| it.name.clone())).into_iter().collect()
}

/// Parents first. Nothing beneath one that is not `wanted` is looked at.
fn descendants(wanted: impl Fn(&Member) -> bool) -> Vec<Member> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Member::read(entry.file_name().to_str()?.parse().ok()?));
    let mut children = BTreeMap::<_, Vec<_>>::new();
    all.filter(wanted).for_each(|it| children.entry(it.parent).or_default().push(it));
    let (mut found, mut done) = (children.remove(&std::process::id()).unwrap_or_default(), 0);
    while let Some(parent) = found.get(done).map(|it| it.pid) {
        found.extend(children.remove(&parent).unwrap_or_default());
        done += 1;
    }
    found
}
