//! Says why a process has no samples or no Python lines, and what to do about it.

use std::cell::LazyCell;

use super::python::EVALUATION;
use super::{Sources, runtimes};
use crate::model::{Process, ProcessId, Run, Unsampled};
use crate::text;

/// A clause and a sentence; `None` if nothing is amiss.
pub(crate) fn why_unsampled(why: Unsampled) -> Option<(String, &'static str)> {
    let (because, remedy) = match why {
        Unsampled::Off => ("IOTRACE_SAMPLING is off", "Unset it to have samples."),
        Unsampled::NotAsked => (
            "without MPI that is done only under iotrace run",
            "Use iotrace run, or set IOTRACE_SAMPLING=on.",
        ),
        Unsampled::Filtered => (
            "a seccomp filter, as containers have, may forbid perf_event_open",
            "Set IOTRACE_SAMPLING=on to try anyway; a strict filter then kills the process.",
        ),
        Unsampled::NoMemory => {
            ("the kernel refused the locked memory for samples", "Raise ulimit -l to 8192 or more.")
        }
        Unsampled::Refused(errno) => {
            let error = std::io::Error::from_raw_os_error(errno as i32);
            let remedy = match errno as i32 {
                libc::EACCES | libc::EPERM => {
                    "It needs kernel.perf_event_paranoid at 2 or lower, and a container that allows it."
                }
                libc::EMFILE => "Raise ulimit -n.",
                _ => "It needs Linux 4.1 or later with perf events.",
            };
            return Some((format!("the kernel refused perf_event_open with {error}"), remedy));
        }
        _ => return None,
    };
    Some((because.into(), remedy))
}

/// The note for those of `processes` whose Python has frames that cannot be read.
pub(crate) fn unknown_python(
    run: &Run,
    sources: &Sources,
    processes: &[ProcessId],
) -> Option<String> {
    // A program may link an interpreter that it never starts.
    let has_run = LazyCell::new(|| {
        (0..run.program.stacks.len()).any(|it| sources.passes(it, |it| it.starts_with(EVALUATION)))
    });
    let lacks_lines = |it: &&Process| {
        let path = it.executable.to_string();
        it.has_unknown_python && (runtimes::is_python(&path) || *has_run)
            || text::base_name(&path).starts_with("pypy")
    };
    let count = processes.iter().map(|&id| run.process(id)).filter(lacks_lines).count();
    (count > 0).then(|| {
        format!(
            "There are no Python lines for {}: iotrace can read them only in CPython 3.9 to 3.14, \
             and not in its free-threaded builds.",
            text::plural(count as u64, "process")
        )
    })
}

#[test]
fn a_python_that_is_linked_and_never_runs_needs_no_note() {
    for (path, is_noted) in [("/usr/bin/lmp", false), ("/usr/bin/python3.8", true)] {
        let executable = crate::model::Text::from(path).into();
        let mut run = Run::default();
        run.processes.push(Process { executable, has_unknown_python: true, ..Process::default() });
        let note = unknown_python(&run, &Sources::new(&run.program), &[ProcessId(0)]);
        assert_eq!(note.is_some(), is_noted, "{path}");
    }
}
