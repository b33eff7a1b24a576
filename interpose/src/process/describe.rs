//! Gathers what the trace says about a process and its host.

use iotrace_format::note::{Ancestor, Process};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::lineage;
use crate::settings::Settings;
use crate::sys::host::Host;
use crate::sys::{clock, file};

const MAX_COMMAND: usize = 4096;

pub fn process(settings: &Settings, host: Host, lineage: Vec<Ancestor>) -> Process {
    let mut clues = settings.launch.clues.clone();
    clues.extend(lineage::control_port(&lineage).map(|port| (b"control-port".into(), port)));
    Process {
        lineage,
        host: host.name,
        boot_id: host.boot_id,
        command: command(settings),
        executable: file::read_link("/proc/self/exe").unwrap_or_default(),
        directory: settings.directory.clone(),
        clues,
        launch_rank: settings.launch.rank,
        mpi_loaded: settings.links_mpi,
        cores: cores(),
        counter: clock::counter(),
        ..Process::default()
    }
}

/// A launcher's arguments are left out, since they may set any variable.
fn command(settings: &Settings) -> Vec<Vec<u8>> {
    let mut words = lineage::arguments("self", MAX_COMMAND);
    let is_cut = words.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_COMMAND;
    if let Some(last) = words.last_mut().filter(|_| is_cut) {
        iotrace_format::secrets::drop_unfinished(last, u8::is_ascii_whitespace);
    }
    if settings.launch.is_launcher || !settings.arguments {
        words.truncate(1);
    }
    // A program that sets its own title may put all its arguments into the first word.
    if let Some(title) = words.first_mut().filter(|_| !settings.arguments) {
        title.truncate(title.iter().position(u8::is_ascii_whitespace).unwrap_or(title.len()));
    }
    words
}

fn cores() -> Vec<u64> {
    let Ok(set) = sched_getaffinity(None) else { return Vec::new() };
    let word = |first| (0..64).filter(|bit| set.is_set(first + bit)).map(|bit| 1 << bit).sum();
    let mut words: Vec<u64> = (0..CpuSet::MAX_CPU).step_by(64).map(word).collect();
    while words.pop_if(|word| *word == 0).is_some() {}
    words
}
