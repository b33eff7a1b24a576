//! Works out the trace's path, so that every process of a job finds the same one wherever it runs.
//!
//! A relative path starts where the topmost traced ancestor started. Setting a variable would show
//! in the program's environment, so a process that changes directory leaves its first one in the
//! name of an empty mapping, which its descendants read from `/proc`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iotrace_format::note::Ancestor;
use rustix::fs::MemfdFlags;

use crate::record::session::has_stopped;
use crate::settings::{self, Mode, Settings};
use crate::sys::paths;
use crate::sys::{self, environment, file, memory, thread};

const LABEL: &str = "iotrace-origin:";

pub fn before_changing_directory() {
    static LEFT: AtomicBool = AtomicBool::new(false);
    if let Some(settings) = settings::get().filter(|it| it.mode != Mode::Off && !has_stopped())
        && !settings.output.starts_with(b"/")
        && !thread::current().is_vfork_child()
        && !LEFT.swap(true, Relaxed)
        && let Ok(fd) = file::Fd::new(|| {
            rustix::fs::memfd_create(
                [LABEL.as_bytes(), &settings.directory].concat(),
                MemfdFlags::CLOEXEC,
            )
        })
    {
        memory::map_as_label(&fd);
    }
}

fn first_directory(pid: u32) -> Option<Vec<u8>> {
    let mappings = file::read(&format!("/proc/{pid}/maps"), 1 << 20);
    let labelled = mappings.split(|&byte| byte == b'\n').find_map(|line| {
        let name = environment::split_once(line, b'/')?.1.strip_prefix(b"memfd:")?;
        Some(name.strip_prefix(LABEL.as_bytes())?.strip_suffix(b" (deleted)")?.to_vec())
    });
    labelled.or_else(|| file::read_link(format!("/proc/{pid}/cwd")))
}

/// `IOTRACE_OUTPUT` with its placeholders filled, made absolute.
pub fn output_path(settings: &Settings, lineage: &[Ancestor]) -> Vec<u8> {
    let top = lineage.iter().rfind(|ancestor| ancestor.traced).map_or(sys::pid(), |top| top.pid);
    let mut path = expand(settings, top);
    if !path.starts_with(b"/") {
        // A forked child knows its parent's first directory already.
        let theirs = (top != sys::pid() && top != settings.pid).then(|| first_directory(top));
        path =
            paths::joined(&theirs.flatten().unwrap_or_else(|| settings.directory.clone()), &path);
    }
    path
}

fn expand(settings: &Settings, top: u32) -> Vec<u8> {
    let job = settings.launch.job_id.clone().unwrap_or_else(|| top.to_string().into());
    iotrace_format::names::fill_placeholders(&settings.output, &job, environment::program_name())
}
