//! Brings together all that there is of a trace: the file, its parts, and this host's spools.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::append::{append, destination};
use super::identity::Identity;
use super::index::Index;
use super::piece::{Piece, parts, parts_folder};
use super::spools::{self, Spool};
use super::this_host::{ThisHost, read_clock};
use crate::model::program::Stored;
use crate::model::{Ending, Warning};
use crate::read::Problem;

pub struct Loaded {
    pub index: Index,
    /// Without those whose first note is lost.
    pub processes: Vec<Identity>,
    pub symbols: Arc<Stored>,
    pub warnings: Vec<Warning>,
}

impl Loaded {
    pub fn new(mut index: Index) -> Result<Self, Problem> {
        crate::threads::start();
        index.finish();
        let frames = index.processes.par_iter().enumerate();
        let read =
            frames.filter_map(|(at, frames)| Identity::read(at, frames, &index.pieces).transpose());
        let mut processes: Vec<_> = read.collect::<Result<_, _>>()?;
        super::worlds::mark_ranks(&mut processes);
        let symbols = Arc::new(super::symbols::read(&index)?);
        Ok(Self { index, processes, symbols, warnings: Vec::new() })
    }

    /// Reads the file and its parts, and then `spools`, which were read before them.
    pub fn from_files(trace: &Path, spools: Vec<Vec<u8>>) -> Result<Self, Problem> {
        let (mut index, mut warnings) = (Index::default(), Vec::new());
        // Parts first: one that a collector removes meanwhile is in the file by then.
        let parts = parts(trace).unwrap_or_else(|error| {
            let folder = parts_folder(trace);
            warnings.push(format!("Other hosts are left out: {}: {error}.", folder.display()));
            Vec::new()
        });
        for part in parts {
            match Piece::open(&part).and_then(|piece| index.add(piece)) {
                Ok(()) | Err(Problem::Missing | Problem::Empty) => {}
                Err(limit @ Problem::Limit { .. }) => return Err(limit),
                Err(why) => warnings.push(format!("{} is left out: {why}.", part.display())),
            }
        }
        match Piece::open(trace).and_then(|piece| index.add(piece)) {
            Err(Problem::Missing | Problem::Empty | Problem::NothingWhole)
                if !index.processes.is_empty() || !spools.is_empty() =>
            {
                let trace = trace.display();
                warnings.push(format!(
                    "{trace} is missing or empty: this report is from its parts and spools alone."
                ));
            }
            added => added?,
        }
        for frames in spools {
            index.add(Piece::memory(frames))?;
        }
        Ok(Self { warnings, ..Self::new(index)? })
    }
}

/// Reads everything, and moves the spools of dead processes into the trace if it can be written.
pub fn load(given: &Path) -> Result<Loaded, Problem> {
    let (trace, host) = (&absolute(given)?, ThisHost::new());
    let size = || fs::metadata(trace).map(|status| status.len()).ok();
    let (size_at_first, first) = (size(), Loaded::from_files(trace, Vec::new()));
    let processes = match &first {
        Ok(first) => &first.processes[..],
        Err(Problem::Missing | Problem::Empty | Problem::NothingWhole) => &[],
        Err(_) => return first,
    };
    let found = spools::find(trace, processes, &host);
    // Since the files were read, such a process may have ended and removed its spool, and a relay
    // may have done so for one that they did not have yet.
    let open_here = |identity: &Identity| {
        identity.ending == Ending::Unknown && identity.process.boot_id == host.boot_id
    };
    if found.is_empty() && !processes.iter().any(open_here) && size() == size_at_first {
        return first;
    }
    drop(first);

    let destination = destination(trace, &host);
    let (mut live, mut in_place) = (FxHashSet::default(), Vec::new());
    for spool in Spool::read_all(found, trace, &host) {
        if spool.is_live {
            live.extend(spool.process);
        }
        let moved = |to: &PathBuf| append(to, &host, &spool.frames).is_ok();
        if spool.is_removable
            && (spool.frames.is_empty() || destination.as_ref().is_some_and(moved))
        {
            // One that stays is only delivered again.
            let _ = fs::remove_file(&spool.path);
        } else if !spool.frames.is_empty() {
            in_place.push(spool.frames);
        }
    }
    // A block that left a live spool while that was read has reached the files by now.
    let mut loaded = Loaded::from_files(trace, in_place)?;
    for identity in &mut loaded.processes {
        let id = loaded.index.processes[identity.frames].id;
        if identity.ending == Ending::Unknown && live.contains(&id) {
            identity.ending = Ending::Running;
            if identity.process.host == host.name
                && let Some(now) = read_clock(identity.process.counter)
            {
                identity.collected = Some(now);
                identity.alive_at = identity.alive_at.max(now.counter);
            }
        }
    }
    Ok(loaded)
}

/// The path with its links resolved, as far as it exists.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(folder.canonicalize().as_deref().unwrap_or(folder).join(name))
    })
}
