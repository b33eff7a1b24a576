//! Files that are no trace, parts of other hosts, and collecting them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use iotrace::model::Run;
use iotrace::read::{self, Options};

use crate::made::{Calls, MS, Made, Skew, owner, split, trace, warnings};

fn open(path: &Path) -> Result<Run, String> {
    read::open(&[path.to_owned()], &Options::default()).map_err(|error| error.to_string())
}

fn rank(rank: u32, size: u32) -> Made {
    let made = Made::new("app", &[9], 0).rank(rank, size).host(rank, Skew::default());
    made.clue("PMIX_NAMESPACE", "job").write(MS, 1)
}

/// A trace of one rank on each of `hosts` hosts.
fn spread(folder: &Path, hosts: u32) -> std::path::PathBuf {
    fs::create_dir(folder.join("trace.bin.d")).unwrap();
    for host in 0..hosts {
        let name = if host == 0 { "trace.bin".into() } else { format!("trace.bin.d/{host}.bin") };
        fs::write(folder.join(name), trace([rank(host, hosts)])).unwrap();
    }
    folder.join("trace.bin")
}

#[test]
fn what_is_no_trace_gets_one_line_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("empty"), "").unwrap();
    fs::write(at("text"), "hello\n").unwrap();
    fs::write(at("cut"), &owner()[..20]).unwrap();
    fs::write(at("bare"), owner()).unwrap();
    File::create(at("huge")).unwrap().set_len(1 << 40).unwrap();
    let mode = rustix::fs::Mode::RWXU;
    rustix::fs::mknodat(rustix::fs::CWD, at("pipe"), rustix::fs::FileType::Fifo, mode, 0).unwrap();
    for (name, cause) in [
        ("gone\n\x1b[2J", "no such file"),
        ("empty", "the file is empty"),
        ("text", "not an iotrace trace"),
        ("huge", "not an iotrace trace"),
        ("cut", "cut off"),
        ("bare", "no process"),
        ("pipe", "not a regular file"),
        ("", "this is a folder"),
    ] {
        let error = open(&at(name)).err().unwrap();
        assert!(error.contains(cause) && !error.contains(char::is_control), "{error}");
    }
}

#[test]
fn more_parts_than_descriptors_are_read_and_collected() {
    let folder = tempfile::tempdir().unwrap();
    let path = spread(folder.path(), 1100);
    assert_eq!(Calls::of(&open(&path).unwrap()).bytes(), 1100);

    assert_eq!(read::collect(&path).unwrap().parts, 1099);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    let run = open(&path).unwrap();
    assert_eq!((Calls::of(&run).bytes(), run.is_complete()), (1100, true));
    assert!(read::collect(&path).unwrap().to_string().starts_with("Nothing to collect"));
}

#[test]
fn parts_are_read_without_their_trace_and_strangers_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = spread(folder.path(), 3);
    let stranger = folder.path().join("trace.bin.d/notes.bin");
    fs::write(&stranger, "mine").unwrap();
    fs::remove_file(&path).unwrap();
    let run = open(&path).unwrap();
    assert_eq!((Calls::of(&run).bytes(), run.is_complete()), (2, false));
    assert!(warnings(&run).contains("notes.bin is left out"), "{}", warnings(&run));

    let collected = read::collect(&path).unwrap();
    assert_eq!((collected.parts, collected.left.len()), (2, 1));
    assert_eq!(fs::read(stranger).unwrap(), b"mine");
    assert_eq!(Calls::of(&open(&path).unwrap()).bytes(), 2);
}

#[test]
fn collecting_loses_nothing_of_a_writer_that_is_still_appending() {
    let folder = tempfile::tempdir().unwrap();
    let path = spread(folder.path(), 1);
    let part = folder.path().join("trace.bin.d/busy.bin");
    let frames = (0..4000).fold(Made::new("busy", &[8], MS), |made, n| made.write(n * MS, 1));
    let frames = frames.clue("IOTRACE_RUN", "busy").frames();
    // As the library delivers: again if the file lost its name meanwhile.
    let deliver = |frame: &[u8]| -> std::io::Result<bool> {
        fs::create_dir_all(part.parent().unwrap())?;
        let mut file = File::options().append(true).create(true).open(&part)?;
        std::thread::yield_now();
        file.write_all(frame)?;
        Ok(fs::metadata(&part)?.ino() == file.metadata()?.ino())
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for (_, frame) in split(&frames) {
                while !deliver(frame).unwrap_or(false) {}
            }
        });
        while !writer.is_finished() {
            read::collect(&path).unwrap();
        }
    });
    let run = open(&path).unwrap();
    assert_eq!((Calls::of(&run).bytes(), run.is_complete()), (4000, true));
}

#[test]
fn a_trace_that_shrinks_while_open_gives_a_warning_and_no_export() {
    let folder = tempfile::tempdir().unwrap();
    let path = spread(folder.path(), 1);
    let run = open(&path).unwrap();
    File::create(&path).unwrap();
    assert!(iotrace::export::csv::write(&run, std::io::sink()).is_err());
    assert!(warnings(&run).starts_with("Totals are too low"), "{}", warnings(&run));
}
