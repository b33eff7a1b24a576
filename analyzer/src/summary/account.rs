//! Books every second of the run once, along its critical path.

use std::collections::BTreeMap;

use super::charts::spread;
use crate::case::Case;
use crate::causes::Diagnosis;
use crate::lists::Lists;
use crate::model::{Call, Layer, Process, Unseen, seconds};
use crate::report::{Account, AccountPart, Group, Interval, PathStep, Transfer, limits};
use crate::source::Sign;
use crate::timeline::{Activity, Doing, Kind};

/// Two runs of one job differ by about these shares of their computing, and of all else.
const CHANCE: (f64, f64) = (0.05, 0.15);
/// The seconds by which their starts do.
const START: f64 = 0.03;

/// Python may take a noticeable time over so many bytes.
const MUCH: u64 = 1 << 20;
/// Where this share of the I/O is opens and their like, its bytes over its time are no bandwidth.
const NEARLY_ALL: f64 = 0.9;

/// A group, with the names in JSON and for people of one of its parts.
type Heading = (Group, &'static str, &'static str);

const MPI_LIBRARY: Heading = (Group::Io, "mpi_library", "the MPI library in file calls");

const IN_OPERATIONS: Heading = (Group::Io, "operations", "other work in operations");

/// A log has only file calls, and if it ran out of room, not all of those.
fn unrecorded(case: &Case) -> Heading {
    let is_whole = case.run.counters.incomplete.is_empty();
    (Group::Unknown, "not_recorded", if is_whole { "outside file calls" } else { "not in the log" })
}

fn heading(case: &Case, doing: &Doing) -> Heading {
    match doing.kind {
        Kind::Computing | Kind::Surplus if !case.run.knows.between_calls => unrecorded(case),
        Kind::Computing if !case.timeline.is_scheduled => {
            (Group::Computing, "computing", "computing or asleep")
        }
        Kind::Computing => (Group::Computing, "computing", "computing"),
        Kind::Spinning => (Group::Computing, "openmp", "OpenMP's own work and spinning"),
        Kind::Surplus if doing.asleep => (Group::Unknown, "late_asleep", "late ranks asleep"),
        Kind::Sleep => (Group::Unknown, "sleep", "sleeping"),
        Kind::Blocked => (Group::Unknown, "blocked", "waiting for no known reason"),
        Kind::PageFaults => (Group::Io, "page_faults", "page faults on files"),
        Kind::Surplus => (Group::Computing, "uneven_computing", "computing of late ranks"),
        Kind::Waiting => (Group::Unknown, "waiting", "waiting"),
        Kind::Hang => (Group::Unknown, "hang", "hanging"),
        Kind::NoCore => (Group::Unknown, "no_core", "waiting for a core"),
        Kind::Tracer => (Group::Tracer, "tracer", "the tracer"),
        Kind::Startup if doing.call.layer() == Layer::Mpi => {
            (Group::Communication, "mpi_start", "starting and ending MPI")
        }
        Kind::Startup => (Group::Computing, "process_start", "starting processes"),
        Kind::Messages | Kind::Exchange if doing.is_io() => MPI_LIBRARY,
        Kind::Unsplit if doing.call.is_collective() => MPI_LIBRARY,
        Kind::Messages => (Group::Communication, "messages", "messages"),
        Kind::Exchange => (Group::Communication, "collectives", "collectives"),
        Kind::PeerIo => (Group::Io, "peer_io", "other ranks' I/O in collectives"),
        Kind::Request | Kind::Buffered if doing.is_read() => (Group::Io, "reads", "reads"),
        Kind::Request | Kind::Buffered | Kind::WriteBack => (Group::Io, "writes", "writes"),
        Kind::Sync => (Group::Io, "syncs", "syncs"),
        Kind::Lock => (Group::Io, "locks", "locks"),
        Kind::Metadata | Kind::Search => (Group::Io, "metadata", "opens and other metadata"),
        Kind::Library | Kind::Unsplit => (Group::Io, "io_libraries", "inside I/O libraries"),
        Kind::Operation => IN_OPERATIONS,
        Kind::Compression => (Group::Io, "compression", "compression"),
        Kind::Text => (Group::Io, "text_formatting", "formatting and parsing text"),
    }
}

/// The headings of an activity with their shares. Messages in an operation are I/O.
fn headings(case: &Case, it: &Activity) -> [(Heading, f64); 2] {
    let own = heading(case, &it.doing);
    let shares = case.timeline.operations_of(it).filter(|_| own.0 == Group::Communication);
    let share = shares.map(|it| it.1).sum::<f64>().min(1.0);
    [(own, 1.0 - share), ((Group::Io, "operation_messages", "messages in operations"), share)]
}

/// With each activity's nanoseconds on the critical path.
pub fn account(case: &Case, diagnosis: &Diagnosis) -> (Account, Vec<f64>) {
    let (run, timeline) = (case.run, case.timeline);
    let as_it_was = vec![1.0; timeline.activities.len()];
    let (mut sums, mut path) = (BTreeMap::<Heading, f64>::new(), Vec::new());
    let mut on_path = vec![0.0; as_it_was.len()];
    let shortest = seconds(run.duration) / (limits::PATH_STEPS - 1) as f64;
    let steps = if run.knows.between_calls { limits::PATH_STEPS } else { 0 };
    let mut path_io = vec![0.0; steps];
    let per_second = steps as f64 / seconds(run.duration);
    for leg in timeline.replay(&as_it_was).path() {
        let mut groups = [0.0; 5];
        leg.parts().for_each(|(at, nanos)| on_path[at] += nanos);
        let parts = leg.parts().flat_map(|(at, nanos)| {
            headings(case, &timeline.activities[at]).map(|it| (at, it.0, nanos * it.1))
        });
        for (at, heading, nanos) in parts.filter(|it| it.2 > 0.0) {
            *sums.entry(heading).or_default() += nanos / 1e9;
            groups[heading.0 as usize] += nanos;
            if heading.0 == Group::Io {
                let own = timeline.activities[at].span;
                let span = if own.overlap(leg.span) > 0 { own.within(leg.span) } else { leg.span };
                let Interval { start, end } = span.interval();
                spread(&mut path_io, (start * per_second, end * per_second), nanos / 1e9);
            }
        }
        let rank = case.analysis.lanes.label(case.rank_above(leg.process));
        let step = PathStep { rank, interval: leg.span.interval(), group: Group::Unknown };
        extend_path(&mut path, step, groups, shortest);
    }
    // A log's slowest ranks may add up to more than the run.
    let (whole, known) = (seconds(run.duration), sums.values().sum::<f64>());
    let scale = if known > whole { whole / known } else { 1.0 };
    let rest = match () {
        () if !run.knows.between_calls => unrecorded(case),
        () if run.world_size > 1 && run.is_complete() => {
            (Group::Communication, "waits", "short waits for other ranks")
        }
        () => (Group::Unknown, "waiting", "waiting"),
    };
    *sums.entry(rest).or_default() += (whole - known).max(0.0);
    let parts =
        sums.into_iter().map(|(heading, sum)| (heading, sum * scale)).filter(|it| it.1 > 0.0);
    let parts =
        parts.map(|((group, key, title), seconds)| AccountPart { group, key, title, seconds });
    let parts = parts.most_first(|part| part.seconds);
    let sum = |group| {
        parts.iter().filter(|part| part.group == group).fold(0.0, |sum, part| sum + part.seconds)
    };
    let (io, computing) = (sum(Group::Io), sum(Group::Computing));
    // No cure reaches what a filter leaves out, so what is left of that is not known.
    let is_whole = timeline.activities.iter().all(|it| !it.doing.dropped);
    let cured = timeline.replay(&diagnosis.left).path();
    let time_in = |wanted: fn(&Doing) -> bool| -> f64 {
        let parts = cured.iter().flat_map(|leg| leg.parts());
        let counts = |doing: &Doing| wanted(doing) && !doing.dropped;
        parts.filter(|&(at, _)| counts(&timeline.activities[at].doing)).map(|it| it.1).sum()
    };
    let account = Account {
        io,
        computing,
        communication: sum(Group::Communication),
        tracer: sum(Group::Tracer),
        is_tracer_measured: run.processes.iter().any(|process| process.overhead.is_some()),
        unknown: sum(Group::Unknown),
        transfer: transfer(case, diagnosis, &time_in, io).filter(|_| is_whole),
        library: (time_in(is_librarys) / 1e9).min(io),
        own_work: (time_in(|it| it.kind == Kind::Operation) / 1e9).min(io),
        unlisted: diagnosis.unlisted.clamp(0.0, io),
        path: path.into_iter().map(|step| step.0).take(steps).collect(),
        path_io,
        unseen: unseen(case),
        noise: START + CHANCE.0 * computing + CHANCE.1 * (whole - computing),
        parts,
    };
    (account, on_path)
}

/// Joins a leg to the step before if both are alike, or if that step is still too short to draw.
fn extend_path(
    path: &mut Vec<(PathStep, [f64; 5])>,
    mut step: PathStep,
    mut groups: [f64; 5],
    shortest: f64,
) {
    const GROUPS: [Group; 5] =
        [Group::Io, Group::Computing, Group::Communication, Group::Tracer, Group::Unknown];
    let main = |groups: &[f64; 5]| {
        let most = GROUPS.into_iter().zip(groups).max_by(|a, b| a.1.total_cmp(b.1));
        most.map(|it| it.0).unwrap_or_default()
    };
    let joins = |last: &mut (PathStep, _)| {
        last.0.interval.seconds() < shortest
            || (last.0.rank, last.0.group) == (step.rank, main(&groups))
    };
    if let Some((last, before)) = path.pop_if(joins) {
        if last.interval.seconds() > step.interval.seconds() {
            step.rank = last.rank;
        }
        step.interval =
            Interval { start: last.interval.start, end: step.interval.end.max(last.interval.end) };
        groups = std::array::from_fn(|at| groups[at] + before[at]);
    }
    path.push((PathStep { group: main(&groups), ..step }, groups));
}

/// A wait for an independent request is one for its transfer.
fn is_librarys(doing: &Doing) -> bool {
    match doing.kind {
        Kind::Exchange | Kind::Messages => doing.is_io(),
        Kind::Library => !doing.call.is_pseudo() || doing.stack.is_some(),
        _ => false,
    }
}

/// The I/O on the critical path once all is cured, but no more than the findings leave of it.
fn transfer(
    case: &Case,
    diagnosis: &Diagnosis,
    time_in: &impl Fn(fn(&Doing) -> bool) -> f64,
    io: f64,
) -> Option<Transfer> {
    let activities = &case.timeline.activities;
    // What a fault fetches, the program did not ask for, and its own work is no transfer. The
    // bytes that an `msync` writes are not known.
    let left = time_in(|it| {
        let is_other = matches!(it.kind, Kind::PageFaults | Kind::Operation);
        it.is_io() && !is_librarys(it) && !is_other && it.call != Call::Msync
    });
    if time_in(|doing| matches!(doing.kind, Kind::Metadata | Kind::Search)) > NEARLY_ALL * left {
        return None;
    }
    let moves = |doing: &Doing| {
        matches!(doing.call.layer(), Layer::Posix | Layer::Stdio)
            && (doing.is_read() || doing.call.op() == crate::model::Op::Write)
    };
    let bytes = activities
        .iter()
        .zip(&diagnosis.bytes_left)
        .filter(|(it, _)| moves(&it.doing))
        .map(|(it, &left)| (it.amount.bytes as f64 * f64::from(left)).round() as u64)
        .fold(0, u64::saturating_add);
    (bytes > 0 && left > 0.0).then_some(Transfer { seconds: (left / 1e9).min(io), bytes })
}

/// Why the I/O may be more than the account has.
fn unseen(case: &Case) -> Vec<String> {
    let run = case.run;
    let mut reasons = Vec::from_iter(run.unseen.iter().filter_map(|unseen| match unseen {
        Unseen::IoUring => Some("the job used io_uring"),
        Unseen::KernelAio => Some("the job used the kernel's asynchronous I/O"),
        Unseen::Filtered => Some("a seccomp filter shut the tracer out"),
        Unseen::StaticProgram(_) => Some("the job ran a statically linked program"),
        Unseen::UnknownMpi => Some("this MPI's calls cannot be recorded"),
        Unseen::InlineStdio(_) => None,
    }));
    let has_no_hooks =
        |it: &Activity| !it.doing.is_under_library() && case.library_above(it).is_some();
    let is_unsampled =
        !case.timeline.is_sampled && case.of_kind(Kind::Request).take(1000).any(has_no_hooks);
    let is_watched =
        case.activities().any(|it| it.doing.operation.is_some() || !it.samples.is_empty());
    let in_python = |it: &Activity| {
        case.is_python(it) && case.operation(it).is_some_and(|it| it.sign != Sign::Import)
    };
    let is_unwatched = !is_watched
        && !run.program.python.is_empty()
        && case.of_kind(Kind::Request).any(|it| it.amount.bytes >= MUCH && in_python(it));
    let others = [
        (is_unwatched, "Python's work between its file calls was not sampled"),
        (is_unsampled, "the job used an I/O library whose own work only samples can show"),
        (
            super::faults::unmeasured_mappings(case) > 0,
            "the job mapped files into memory with mmap",
        ),
        (run.processes.iter().any(Process::lacks_calls), "some calls are missing from the trace"),
        (!run.counters.incomplete.is_empty(), "the log ran out of room for records"),
    ];
    reasons.extend(others.into_iter().filter(|it| it.0).map(|it| it.1));
    reasons.dedup();
    reasons.into_iter().map(str::to_owned).collect()
}
