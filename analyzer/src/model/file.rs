//! A file, and what is known of how it was opened and where it lies.

use super::{Bytes, FileId, Text};

/// The interface in which a program's owner would follow advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Posix,
    Stdio,
    MpiIo,
    Hdf5,
    Netcdf,
    Pnetcdf,
    /// Another I/O library.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    /// Absolute, but for the stand-ins whose names are in angle brackets.
    pub path: Text,
    pub file_system: Option<FileSystem>,
    /// Its Lustre layout in order of offset; empty if it is not known.
    pub layout: Vec<Component>,
    /// The Lustre storage targets that hold it, by index; empty if they are not known.
    pub targets: Vec<u32>,
    pub opened: OpenFlags,
    /// The size of HDF5's sieve buffer for it, if that is known.
    pub sieve_buffer: Option<Bytes>,
    /// It was mapped into memory, where reads and writes cannot be seen.
    pub mapped: bool,
    pub mapped_to_write: bool,
    /// The largest size that it was seen to have at an open; 0 if it was empty, or none tells.
    pub size: Bytes,
    /// The names that renames gave to it, in order of id. Older traces do not say.
    pub renamed_to: Vec<FileId>,
    /// The library that it was used through, where the input cannot tell that call by call.
    pub interface: Option<Interface>,
    /// Some of its MPI-IO reads, and writes, were collective, but the input does not say which.
    pub partly_collective: [bool; 2],
    /// How often it may have been removed and made again, where the input has no removals.
    pub unseen_removals: u64,
    /// The major faults of those of its mappings that were looked at when they ended, and about how
    /// many bytes these had in use then.
    pub touched: (u64, Bytes),
}

impl File {
    /// An anonymous log has a long number in place of each name.
    pub(crate) fn is_nameless(&self) -> bool {
        let name = self.path.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.len() > 7 && name.iter().all(u8::is_ascii_digit)
    }

    /// Takes one process's list of targets. A progressive layout grows, so the longest holds.
    pub(crate) fn place_on(&mut self, mut targets: Vec<u32>) {
        if targets.len() > self.targets.len() {
            let mut seen = rustc_hash::FxHashSet::default();
            targets.retain(|&target| seen.insert(target));
            if targets.len() > self.targets.len() {
                self.targets = targets;
            }
        }
    }
}

/// The flags that any open of a file had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenFlags {
    pub sync: bool,
    pub data_sync: bool,
    pub direct: bool,
    pub truncate: bool,
}

impl OpenFlags {
    /// As they are spelled in C.
    pub(crate) fn names(self) -> Vec<&'static str> {
        let all = [
            (self.sync, "O_SYNC"),
            (self.data_sync, "O_DSYNC"),
            (self.direct, "O_DIRECT"),
            (self.truncate, "O_TRUNC"),
        ];
        all.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSystem {
    /// As in `/proc/mounts`, such as `lustre` or `tmpfs`.
    pub name: String,
    /// 0 if it is not known.
    pub block_size: Bytes,
}

/// One stretch of a Lustre file. A plain layout has one, and a progressive layout several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Component {
    pub start: Bytes,
    /// `None` if it reaches to the end of the file.
    pub end: Option<Bytes>,
    pub stripe_size: Bytes,
    /// 0 for data that is kept on the metadata server.
    pub stripe_count: u32,
}

impl Component {
    /// The `stripe_count` of a component that no data had reached, and that asks for every server
    /// or for the default.
    pub const NOT_CHOSEN: u32 = u32::MAX;

    pub fn count(&self) -> Option<u32> {
        Some(self.stripe_count).filter(|&count| count != Self::NOT_CHOSEN)
    }

    /// The component of `layout` that holds an offset, and its place there.
    pub fn at(layout: &[Self], offset: Bytes) -> Option<(usize, &Self)> {
        layout.iter().enumerate().rfind(|(_, component)| component.start <= offset)
    }
}
