//! Python's lines are those that Python itself gives. `IOTRACE_TEST_PYTHON` names the interpreter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, fs};

use iotrace_format::ObjectId;
use iotrace_format::fact::{self, Fact};
use iotrace_format::frame::{HEADER_SIZE, Header, Kind};
use iotrace_format::note::{self, Note};
use iotrace_format::python::Record;
use iotrace_tests::{Mpi, Program, Sandbox, Signal, product};

fn python() -> PathBuf {
    env::var_os("IOTRACE_TEST_PYTHON").unwrap_or("/usr/bin/python3".into()).into()
}

fn script() -> PathBuf {
    product::root().join("tests/python/lines.py")
}

/// The notes and facts of each process, from its frames of one kind.
fn processes(sandbox: &Sandbox, kind: Kind) -> Vec<(Vec<Note>, Vec<Fact>)> {
    let trace = fs::read(sandbox.trace()).unwrap_or_default();
    let (mut rest, mut blocks) = (&trace[..], BTreeMap::<_, BTreeMap<_, _>>::new());
    while let Some(header) = Header::parse(rest)
        && let Some(frame) = rest.split_off(..HEADER_SIZE + header.length as usize)
    {
        if header.kind == Some(kind) {
            let own = blocks.entry(header.process).or_default();
            own.insert((header.number, header.length), &frame[HEADER_SIZE..]);
        }
    }
    let read = |own: BTreeMap<_, &[u8]>| {
        let notes = own.values().flat_map(|block| note::decode(block).flatten());
        (notes.collect(), own.values().flat_map(|block| fact::decode(block)).collect())
    };
    blocks.into_values().map(read).collect()
}

/// The lines of a stack that are in the script, as it writes them.
fn lines(records: &[&Record], stack: ObjectId) -> Vec<String> {
    let is_in_script = |function| {
        let defines = |it: &&Record| matches!(it, Record::Function { id, file, .. } if *id == function && file.ends_with(b"/lines.py"));
        records.iter().any(defines)
    };
    let frames = records.iter().find_map(|record| match record {
        Record::Stack { id, frames } if *id == stack => Some(frames),
        _ => None,
    });
    let own = frames.into_iter().flatten().filter(|(function, _)| is_in_script(*function));
    own.map(|(_, line)| line.to_string()).collect()
}

fn names(sandbox: &Sandbox, start: &str) -> BTreeSet<String> {
    let names = fs::read_dir(sandbox.dir()).unwrap().map(|it| it.unwrap().file_name());
    names.map(|it| it.into_string().unwrap()).filter(|it| it.starts_with(start)).collect()
}

#[test]
fn a_call_has_the_lines_of_its_traceback_with_the_library_alone() {
    let sandbox = Sandbox::new();
    // Only a thread's first opens are sure to be sampled, so those of imports are left out.
    let installed = python().ancestors().nth(2).unwrap().to_owned();
    let job = sandbox.job(python()).env("IOTRACE_EXCLUDE", installed);
    job.arg(script()).arg("sites").succeed();
    let (mut found, mut functions) = (BTreeSet::new(), BTreeSet::new());
    for (notes, facts) in processes(&sandbox, Kind::Notes) {
        let records = Vec::from_iter(facts.iter().filter_map(|fact| match fact {
            Fact::Python(record) => Some(record),
            _ => None,
        }));
        functions.extend(records.iter().filter_map(|record| match record {
            Record::Function { name, .. } => String::from_utf8(name.clone()).ok(),
            _ => None,
        }));
        for fact in &facts {
            let Fact::Site(site) = fact else { continue };
            let path = notes.iter().find_map(|note| match note {
                Note::File { id, path } if *id == site.object => str::from_utf8(path).ok(),
                _ => None,
            });
            if let Some((_, expected)) = path.and_then(|path| path.rsplit_once("/at-")) {
                assert_eq!(lines(&records, site.stack).join("-"), expected);
                found.insert(format!("at-{expected}"));
            }
        }
    }
    assert_eq!((found.len(), &found), (10, &names(&sandbox, "at-")));
    assert!(functions.contains("größe_測定"), "{functions:?}");
}

/// Where each thread was last seen, from `stand` outwards, as the script names its folders.
fn last_seen(sandbox: &Sandbox) -> BTreeSet<String> {
    sandbox.iotrace(["collect"]).run();
    let (text, mut last) = (fs::read_to_string(script()).unwrap(), BTreeMap::new());
    let stand = text.lines().position(|line| line.contains("wait(os.mkdir")).unwrap() + 1;
    for (_, facts) in processes(sandbox, Kind::Watched) {
        let records = Vec::from_iter(facts.iter().flat_map(|fact| match fact {
            Fact::Watched { records, .. } => &records[..],
            _ => &[],
        }));
        for record in &records {
            if let Record::Moved { thread, stack, .. } = record {
                let lines = lines(&records, *stack).into_iter();
                last.insert(
                    *thread,
                    Vec::from_iter(lines.skip_while(|it| *it != stand.to_string())),
                );
            }
        }
    }
    last.iter().map(|(thread, lines)| format!("stuck-{thread}-{}", lines.join("-"))).collect()
}

#[test]
fn stuck_threads_have_their_lines_while_the_job_runs_and_after_all_is_killed() {
    let sandbox = Sandbox::new();
    let job = sandbox.iotrace(["run", "--"]).arg(python()).arg(script()).arg("stuck").spawn();
    job.wait_until("three threads to stand", || names(&sandbox, "stuck-").len() == 3);
    let expected = names(&sandbox, "stuck-");
    job.wait_until("their lines", || last_seen(&sandbox) == expected);
    // Only the file beside the spools is left to tell them.
    let trace = fs::File::options().write(true).open(sandbox.trace()).unwrap();
    job.signal(Signal::KILL);
    job.wait();
    trace.set_len(HEADER_SIZE as u64).unwrap();
    assert_eq!(last_seen(&sandbox), expected);
}

#[test]
fn a_thread_that_is_killed_before_its_process_keeps_its_line() {
    let sandbox = Sandbox::new();
    let job = sandbox.iotrace(["run", "--"]).arg(python()).arg(script()).arg("dies").spawn();
    let are_seen = |count| {
        let standing = names(&sandbox, "stuck-");
        standing.len() == count && last_seen(&sandbox).is_superset(&standing)
    };
    job.wait_until("the thread's line", || are_seen(1));
    fs::write(sandbox.path("go"), "").unwrap();
    job.wait_until("both lines", || are_seen(2));
    job.signal(Signal::KILL);
    job.wait();
}

#[test]
fn a_stack_is_whole_although_its_generators_yield_while_it_is_read() {
    let sandbox = Sandbox::new();
    let job = sandbox.iotrace(["run", "--"]).arg(python()).arg(script()).arg("yields").spawn();
    let text = fs::read_to_string(script()).unwrap();
    let inner = (text.lines().position(|it| it.contains("from values(")).unwrap() + 1).to_string();
    // The script's outermost line, at each look that saw a generator.
    let outermost = || {
        sandbox.iotrace(["collect"]).run();
        let facts =
            Vec::from_iter(processes(&sandbox, Kind::Watched).into_iter().flat_map(|it| it.1));
        let records = Vec::from_iter(facts.iter().flat_map(|fact| match fact {
            Fact::Watched { records, .. } => &records[..],
            _ => &[],
        }));
        let stacks = records.iter().filter_map(|record| match record {
            Record::Moved { stack, .. } => Some(lines(&records, *stack)),
            _ => None,
        });
        Vec::from_iter(stacks.filter(|it| it.contains(&inner)).filter_map(|mut it| it.pop()))
    };
    job.wait_until("looks at the generators", || outermost().len() >= 20);
    fs::write(sandbox.path("go"), "").unwrap();
    job.wait();
    assert_eq!(BTreeSet::from_iter(outermost()), [text.lines().count().to_string()].into());
}

#[test]
fn a_finding_names_the_line_of_the_script_unless_that_is_to_be_hidden() {
    let sandbox = Sandbox::new();
    sandbox.iotrace(["run", "--"]).arg(python()).arg(script()).arg("storm").succeed();
    let report = sandbox.report_of(["trace.bin", "--file", "*/out.dat"]);
    let storm = report.finding("small-write-storm");
    let storm = storm.unwrap_or_else(|| panic!("{:#}", report["findings"]));
    Program::new(script()).expect_line(&storm["source"], "the write");
    assert_eq!(storm["source"]["function"], "storm");
    assert_eq!(report["warnings"], serde_json::json!([]));

    let hidden = sandbox.iotrace(["analyze", "--json", "--anonymize"]).succeed().stdout;
    assert!(hidden.contains("script-") && !hidden.contains("lines.py"), "{hidden}");
}

#[test]
fn the_interpreter_is_known_although_a_library_used_a_file_before_the_tracer_was_set_up() {
    let early = Program::new("hazards/cases/constructors.c").flags(["-DLIBRARY"]).shared().build();
    let sandbox = Sandbox::new();
    sandbox.job(python()).preload(early).arg(script()).arg("storm").succeed();
    let facts = Vec::from_iter(processes(&sandbox, Kind::Notes).into_iter().flat_map(|it| it.1));
    assert!(facts.iter().any(|it| matches!(it, Fact::Python(Record::Stack { .. }))));
    assert!(!facts.iter().any(|it| matches!(it, Fact::Python(Record::Unknown))));
}

#[test]
fn each_rank_of_mpi4py_has_its_lines() {
    let sandbox = Sandbox::new();
    let text = "from mpi4py import MPI\nopen(f'out.{MPI.COMM_WORLD.rank}', 'w').close()\n";
    fs::write(sandbox.path("lines.py"), text).unwrap();
    sandbox.mpirun(Mpi::OpenMpi, 2, "/usr/bin/python3").arg("lines.py").succeed();
    let has_line = |(_, facts): &(_, Vec<Fact>)| {
        let is_the_open = |fact: &Fact| matches!(fact, Fact::Python(Record::Stack { frames, .. }) if matches!(frames[..], [(_, 2)]));
        facts.iter().any(is_the_open)
    };
    assert_eq!(processes(&sandbox, Kind::Notes).into_iter().filter(has_line).count(), 2);
}

#[test]
fn the_lines_reach_a_trace_whose_path_is_not_the_shortest() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("below")).unwrap();
    std::os::unix::fs::symlink("below", sandbox.path("link")).unwrap();
    let job = sandbox.iotrace(["run", "-o", "link/../trace.bin", "--"]).arg(python());
    let job = job.arg(script()).arg("stuck").spawn();
    job.wait_until("three threads to stand", || names(&sandbox, "stuck-").len() == 3);
    job.wait_until("their lines", || last_seen(&sandbox) == names(&sandbox, "stuck-"));
    job.signal(Signal::TERM);
    job.wait();
    assert_eq!(fs::read_dir(sandbox.spool()).unwrap().count(), 0);
}
