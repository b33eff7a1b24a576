//! What the kernel has counted for this process and its threads.

use iotrace_format::profile::SECTOR;

use super::environment::number;
use super::{arch, file};

/// Counts since the start of a thread or process.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Nanoseconds on a core in the kernel.
    pub system: u64,
    pub major_faults: u64,
    pub minor_faults: u64,
    /// Bytes read from storage.
    pub fetched: u64,
}

/// The unit of times in `/proc`, which is the same on all of Linux.
const PROC_TICK_NS: u64 = 10_000_000;

fn ask(of: i32) -> Option<libc::rusage> {
    // SAFETY: zeros are a valid `rusage`, and the kernel only fills it in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        let arguments = [of as usize, (&raw mut usage).expose_provenance(), 0, 0, 0];
        (arch::system_call(libc::SYS_getrusage, arguments) == 0).then_some(usage)
    }
}

/// The bytes of files' pages that the process has changed, by any means.
pub fn dirtied() -> u64 {
    ask(libc::RUSAGE_SELF).map_or(0, |usage| usage.ru_oublock as u64 * SECTOR)
}

fn counts(of: i32) -> Option<Counts> {
    let usage = ask(of)?;
    Some(Counts {
        system: usage.ru_stime.tv_sec as u64 * 1_000_000_000 + usage.ru_stime.tv_usec as u64 * 1000,
        major_faults: usage.ru_majflt as u64,
        minor_faults: usage.ru_minflt as u64,
        fetched: usage.ru_inblock as u64 * SECTOR,
    })
}

pub fn of_process() -> Option<Counts> {
    counts(libc::RUSAGE_SELF)
}

pub fn of_calling_thread() -> Option<Counts> {
    counts(libc::RUSAGE_THREAD)
}

/// The same for any thread of this process, at thirty times the cost.
pub fn of_thread(thread: u32) -> Option<Counts> {
    let (status, io) = (task_file(thread, "stat"), task_file(thread, "io"));
    // The name of the thread, which comes first, may hold anything.
    let mut fields = status.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ');
    let mut after = |skipped| number::<u64>(fields.nth(skipped)?);
    let (minor_faults, major_faults, system) = (after(8)?, after(1)?, after(2)? * PROC_TICK_NS);
    let mut lines = io.split(|&byte| byte == b'\n');
    let fetched = lines.find_map(|line| number(line.strip_prefix(b"read_bytes: ")?)).unwrap_or(0);
    Some(Counts { system, major_faults, minor_faults, fetched })
}

/// A kernel that was built without this gives zeros.
pub fn counts_fetches() -> bool {
    rustix::fs::access(c"/proc/self/io", rustix::fs::Access::EXISTS).is_ok()
}

/// How long a thread of this process has stood in the kernel's run queue.
pub fn delay_ns(thread: u32) -> Option<u64> {
    let line = task_file(thread, "schedstat");
    number(line.split(|&byte| byte == b' ').nth(1)?)
}

fn task_file(thread: u32, name: &str) -> Vec<u8> {
    file::read(&format!("/proc/self/task/{thread}/{name}"), 1024)
}

/// The CPU time of a thread of this process; `None` once it has ended.
pub fn cpu_ns(thread: u32) -> Option<u64> {
    read_clock((!thread << 3 | 6) as i32)
}

/// That of all its threads, those that have ended too.
pub fn process_cpu_ns() -> Option<u64> {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    let arguments = [clock as usize, (&raw mut time).expose_provenance(), 0, 0, 0];
    // SAFETY: `time` is valid for writing.
    let is_read = unsafe { arch::system_call(libc::SYS_clock_gettime, arguments) } == 0;
    is_read.then_some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
