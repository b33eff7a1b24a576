//! The life of a traced process: its session starts with its first traced file or with MPI.

mod create;
mod describe;
pub mod image;
mod lineage;
mod origin;
pub mod probes;

use std::sync::atomic::{AtomicU32, Ordering};

use iotrace_format::note::{Note, Unseen};

use crate::deliver::sweep::Duty;
pub use crate::record::session::{Session, current as session, wanted};
use crate::record::session::{USES_MPI, has_stopped, publish, stop};
use crate::record::thread;
use crate::settings::Settings;
use crate::sys::lock::{self, PATIENCE};
use crate::sys::signals::Blocked;
use crate::sys::{self, clock};
use crate::{deliver, record, warn};
pub use origin::before_changing_directory;

const TOO_SLOW: &str = "setting up took so long that it held up another thread. The job goes on \
    untraced. Check the file systems of IOTRACE_OUTPUT and IOTRACE_SPOOL.";

/// The pid of the process that has begun to start a session, so that a forked child starts its own.
static STARTER: AtomicU32 = AtomicU32::new(0);

/// Like [`start`], for a process that is starting MPI.
pub fn start_for_mpi() -> Option<&'static Session> {
    USES_MPI.store(true, Ordering::Relaxed);
    start()
}

/// The session, started if need be.
pub fn start() -> Option<&'static Session> {
    session().or_else(|| {
        let (settings, thread) = (wanted()?, thread::current());
        if thread.is_vfork_child() || thread.starting.get() {
            return None;
        }
        let (signals, pid) = (Blocked::new(), sys::pid());
        if STARTER.swap(pid, Ordering::AcqRel) == pid {
            let settled = || session().map(Some).or(has_stopped().then_some(None));
            return lock::retry(PATIENCE, settled).unwrap_or_else(|| {
                stop();
                warn::once(&signals, TOO_SLOW);
                None
            });
        }
        thread.starting.set(true);
        if sys::stack::on_spare(&signals, || begin(settings, &signals)).flatten().is_none() {
            if !has_stopped() && settings.launch.speaks_for_the_job() {
                warn::once(&signals, warn::OUT_OF_MEMORY);
            }
            stop();
        }
        thread.starting.set(false);
        session()
    })
}

/// Says once that the job did something whose I/O we cannot see.
pub fn unseen(what: Unseen) {
    if let Some(session) = start() {
        record::objects::note_once(session, Note::Unseen(what));
    }
}

fn begin(settings: &'static Settings, signals: &Blocked) -> Option<()> {
    let start = clock::now();
    sys::python::prepare();
    let spool_folder = deliver::tidy(settings, signals, Duty::Start);
    let is_rank = settings.links_mpi || USES_MPI.load(Ordering::Relaxed);
    let (session, process, problems) = create::session(settings, signals, is_rank, spool_folder)?;
    let session: &'static Session = Box::leak(Box::new(session));
    thread::current().stack.clear();
    image::INHERITED.set(Some(session));
    // An exit handler that comes after ours may be the first to do I/O.
    if image::EXITED.load(Ordering::Relaxed) {
        session.due.store(0, Ordering::Relaxed);
    }
    let warnings = problems.iter().map(|problem| Note::Warning(problem.clone().into()));
    let environment = settings.launch.settings_without_mpi(&process).map(Note::Settings);
    for note in [Note::Process(Box::new(process))].into_iter().chain(environment).chain(warnings) {
        session.shared.note(session, signals, &note.encode()?);
    }
    let asked = settings.hints.asked().filter(|_| settings.launch.speaks_for_the_job());
    if let Some(bytes) = asked.and_then(|fact| fact.encode()) {
        session.shared.note(session, signals, &bytes);
    }
    if has_stopped() {
        session.spool.remove();
        return None;
    }
    publish(session);
    record::delivery::first(session, signals);
    if !problems.is_empty() && session.speaks_for_the_job() {
        warn::once(signals, &problems.join(" Also, "));
    }
    if !has_stopped() {
        record::profile::own_beginning(session, signals);
        probes::release(session);
        record::python::note_if_unknown(session);
        record::own_time(session, signals, start);
    }
    Some(())
}
