//! Samples the code that a process runs, and notes when it waited for a core.
//!
//! The kernel takes the samples. A thread that passes through a hook visits them, at most once in
//! about 10 ms, and so does the end of the process.

mod output;
mod rings;
mod sampler;
mod schedule;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use iotrace_format::fact::Fact;
use iotrace_format::profile::Unsampled;

use crate::record::session::{self, Session};
use crate::record::thread;
use crate::settings::{Sampling, Settings};
use crate::sys::lock::{self, PATIENCE, TryLock};
use crate::sys::memory::Slot;
use crate::sys::per_process::PerProcess;
use crate::sys::signals::Blocked;
use crate::sys::unwind::Registers;
use crate::sys::{self, clock, file, perf, stack};
use sampler::Sampler;

/// The CPU time after which a system tool, or a further thread, is worth the cost of rings.
const WORTH_NS: u64 = 20_000_000;
/// A visit of more ticks than this, about 0.4 ms, is recorded as the tracer's time.
const NOTICEABLE: u64 = 1 << 14;

struct Shared {
    pid: u32,
    sampler: TryLock<Sampler>,
}

large! {
    static SHARED: PerProcess<Slot<Shared>> = PerProcess::new();
}
/// The pid of the process that has begun to make its sampler.
static STARTER: AtomicU32 = AtomicU32::new(0);
/// The counter when the rings were open, if that was done at the start.
static BEGUN: AtomicU64 = AtomicU64::new(0);
/// Zero until MPI has started.
static RANKS: AtomicU32 = AtomicU32::new(0);
/// Calls of `dlclose` that are under way.
static UNLOADING: AtomicU32 = AtomicU32::new(0);

fn is_wanted(settings: &Settings) -> bool {
    let is_in_job = settings.links_mpi || settings.launch.is_in_job() || RANKS.load(Relaxed) > 0;
    (is_in_job || settings.sampling == Sampling::On) && !settings.launch.is_launcher
}

fn starts_at_once(settings: &Settings) -> bool {
    RANKS.load(Relaxed) > 0 || !settings.is_tool(|| file::read_link("/proc/self/exe"))
}

/// This process's sampler. Its parent's rings are not mapped here.
fn shared() -> Option<&'static Shared> {
    SHARED.get().filter(|shared| shared.pid == sys::pid())
}

fn start(settings: &Settings, thread: u32) -> Option<&'static Shared> {
    let pid = sys::pid();
    let is_worth = starts_at_once(settings) || perf::cpu_ns(thread)? >= WORTH_NS;
    (is_worth && STARTER.swap(pid, SeqCst) != pid).then_some(())?;
    let shared = Box::new(Shared { pid, sampler: TryLock::new(Sampler::new(settings)?) });
    SHARED.for_writing().set(Some(Box::leak(shared)));
    SHARED.get()
}

/// Runs `work` on the sampler, started if need be, unless another thread has it.
fn with_sampler(settings: &Settings, signals: &Blocked, work: impl FnOnce(&mut Sampler, u32)) {
    stack::on_spare(signals, || {
        let thread = sys::tid();
        let shared = shared().or_else(|| start(settings, thread))?;
        let mut sampler = shared.sampler.try_lock(signals)?;
        let is_main = thread == shared.pid;
        if is_main || perf::cpu_ns(thread)? >= WORTH_NS {
            sampler.adopt(thread, is_main, settings);
        }
        work(&mut sampler, thread);
        Some(())
    });
}

/// When the library is loaded: a program may compute for long before its first traced call.
pub fn begin() {
    if let Some(settings) = session::wanted().filter(|it| is_wanted(it) && starts_at_once(it)) {
        with_sampler(settings, &Blocked::new(), |_, _| ());
        BEGUN.store(clock::now(), Relaxed);
    }
}

/// Records the time of [`begin`] as the tracer's. For the first ring on a host the kernel waits for
/// all cores, which takes tens of milliseconds.
pub fn own_beginning(session: &'static Session, signals: &Blocked) {
    let (start, end) = (session.settings.loaded.counter, BEGUN.load(Relaxed));
    if session.pid == session.settings.pid && session.ticks(end.saturating_sub(start)) > NOTICEABLE
    {
        super::own_span(session, signals, start, end);
    }
}

pub fn in_forked_child() {
    UNLOADING.store(0, SeqCst);
    thread::current().watch.visit_soon();
}

/// The ranks of a job share an allowance.
pub fn set_ranks(ranks: u32) {
    RANKS.store(ranks.max(1), Relaxed);
    thread::current().watch.visit_soon();
}

/// The bytes that the profile may take in the trace.
fn allowance(settings: &Settings) -> u64 {
    const USUAL: u64 = 2 << 20;
    let shared = ((256 << 20) / u64::from(RANKS.load(Relaxed).max(1))).clamp(16 << 10, USUAL);
    settings
        .budget
        .map_or(shared, |budget| iotrace_format::budget::for_samples(budget).max(4 << 10))
}

fn visit_with(
    sampler: &mut Sampler,
    session: &'static Session,
    thread: u32,
    call: u64,
    is_last: bool,
) {
    // Pairs with the fence in `unload`: one of the two threads sees the other.
    fence(SeqCst);
    if UNLOADING.load(SeqCst) == 0 {
        sampler.output.pace.allowance = allowance(session.settings);
        sampler.visit(session, thread, call, is_last);
    }
}

/// From a hook whose call began at the counter reading `call`.
#[cold]
#[inline(never)]
pub(super) fn visit(session: &'static Session, call: u64) {
    if !is_wanted(session.settings) || session.is_closing() || thread::current().is_vfork_child() {
        return;
    }
    let (start, signals, here) = (clock::now(), Blocked::new(), Registers::here());
    if !session.is_ours() {
        return;
    }
    with_sampler(session.settings, &signals, |sampler, thread| {
        sampler.output.replay.stand_at(Some(here));
        visit_with(sampler, session, thread, call, false);
        sampler.output.replay.stand_at(None);
    });
    if session.ticks(clock::now().saturating_sub(start)) > NOTICEABLE {
        super::own_time(session, &signals, start);
    }
}

/// Records all that is known so far, for a process that may end. Sampling goes on.
pub(super) fn settle(session: &'static Session, signals: &Blocked) {
    let Some(shared) = shared() else {
        let why = match session.settings.sampling {
            Sampling::Off => Unsampled::Off,
            _ if is_wanted(session.settings) => Unsampled::Short,
            _ => Unsampled::NotAsked,
        };
        return super::fact(session, &Fact::Unsampled(why));
    };
    if let Some(mut sampler) = lock::retry(PATIENCE, || shared.sampler.try_lock(signals)) {
        stack::on_spare(signals, || visit_with(&mut sampler, session, sys::tid(), 0, true));
    }
}

/// Runs a `dlclose`. Samples are unwound by tables in the modules, which must not go meanwhile.
pub fn unload<R>(call: impl FnOnce() -> R) -> R {
    struct Unloading;
    impl Drop for Unloading {
        fn drop(&mut self) {
            let _ = UNLOADING.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }
    }
    if let Some(session) = session::current().filter(|_| shared().is_some()) {
        visit(session, clock::now());
    }
    UNLOADING.fetch_add(1, SeqCst);
    let _unloading = Unloading;
    fence(SeqCst);
    if let Some(shared) = shared() {
        let signals = Blocked::new();
        if let Some(mut sampler) = lock::retry(PATIENCE, || shared.sampler.try_lock(&signals)) {
            sampler.output.forget_addresses();
        }
    }
    call()
}
