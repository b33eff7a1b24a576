//! What the file system says of files, whether or not a trace shows them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File, Metadata};
use std::hash::Hasher;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A survey looks at no more names than this, since each may be a request to a file server.
const MOST_NAMES: usize = 10_000;
/// The clock that dates files lags by up to a tick of the kernel.
const TICK: Duration = Duration::from_millis(11);
/// Folders that runtimes fill by themselves, and do as well without.
pub const CACHES: [&str; 4] = ["__pycache__", ".nv", ".triton", ".matplotlib"];

/// The state of a regular file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub modified: SystemTime,
    /// Not every file system keeps it.
    pub born: Option<SystemTime>,
    pub inode: u64,
}

impl Stamp {
    /// A file server's client may answer a `stat` from its cache, but not an open.
    pub fn of(path: &Path) -> Option<Self> {
        let cached = Self::from(fs::metadata(path).ok()?)?;
        File::open(path).and_then(|file| file.metadata()).map_or(Some(cached), Self::from)
    }

    fn from(it: Metadata) -> Option<Self> {
        let (modified, born) = (it.modified().ok()?, it.created().ok());
        it.is_file().then(|| Self { size: it.len(), modified, born, inode: it.ino() })
    }
}

/// What a path was before a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Before {
    File(Stamp),
    Absent,
    /// A file that is older than the run, in a folder that was not surveyed.
    Older,
    Unknown,
}

/// The files in some folders at one time.
pub struct Survey {
    pub taken: SystemTime,
    pub files: BTreeMap<PathBuf, Stamp>,
    /// Where the symbolic links among them lead.
    pub linked: BTreeSet<PathBuf>,
    /// For each folder that was listed to its end, what it holds apart from regular files.
    listed: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Survey {
    /// Of `folders`, and of `tree` with the folders in it but `ours`, the nearest first.
    pub fn take(tree: &Path, folders: &BTreeSet<PathBuf>, ours: &Path) -> Self {
        let (mut files, mut listed, mut names) = (BTreeMap::new(), BTreeMap::new(), 0..MOST_NAMES);
        let mut queue = VecDeque::from_iter(folders.iter().cloned());
        let mut linked = BTreeSet::new();
        queue.push_front(tree.to_owned());
        'all: while let Some(folder) = queue.pop_front() {
            let is_wanted = folder != ours && !listed.contains_key(&folder);
            let Some(Ok(entries)) = is_wanted.then(|| folder.read_dir()) else { continue };
            let mut others = BTreeSet::new();
            for entry in entries.flatten() {
                let Some(_) = names.next() else { break 'all };
                let (path, found) = (entry.path(), entry.metadata().ok());
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                if found.as_ref().is_some_and(Metadata::is_dir) && !is_hidden {
                    queue.extend(path.starts_with(tree).then(|| path.clone()));
                } else if found.as_ref().is_some_and(Metadata::is_symlink) {
                    linked.extend(path.canonicalize());
                }
                match found.and_then(Stamp::from) {
                    Some(stamp) => _ = files.insert(path, stamp),
                    None => _ = others.insert(path),
                }
            }
            listed.insert(folder, others);
        }
        Self { taken: SystemTime::now(), files, linked, listed }
    }

    /// Waits until any change is dated after this survey.
    pub fn settled(self) -> Self {
        std::thread::sleep(TICK);
        self
    }

    /// What `path` was then, given what it is `now`.
    pub fn before(&self, path: &Path, now: Option<Stamp>) -> Before {
        let lacks = |it: &Path| Some(!self.listed.get(it.parent()?)?.contains(it));
        match self.files.get(path) {
            Some(&stamp) => Before::File(stamp),
            None if path.ancestors().find_map(lacks) == Some(true) => Before::Absent,
            None if now.and_then(|it| it.born).is_some_and(|it| it <= self.taken) => Before::Older,
            None => Before::Unknown,
        }
    }
}

/// Whether `path` is in a folder with one of these names.
pub fn is_in(path: &Path, names: &[&str]) -> bool {
    // A job may well run deep inside a folder of such a name.
    let here = std::env::current_dir().unwrap_or_default();
    let mut folders = path.ancestors().take_while(|folder| !here.starts_with(folder));
    folders.any(|folder| names.iter().any(|name| folder.ends_with(name)))
}

/// The files that processes on this host have open. Between runs those are not the job's.
pub fn open_elsewhere() -> BTreeSet<PathBuf> {
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
    let descriptors = inside("/proc".into()).flat_map(|process| inside(process.path().join("fd")));
    descriptors.filter_map(|it| it.path().read_link().ok()).collect()
}

/// What a file holds, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Text,
    Hdf5,
    Netcdf,
    Other,
}

impl Content {
    pub fn of(path: &Path) -> Self {
        let mut head = Vec::new();
        let is_text = |byte: &u8| *byte >= b' ' || b"\t\n\r\x0c\x1b".contains(byte);
        match File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)) {
            Ok(_) if head.starts_with(b"\x89HDF") => Self::Hdf5,
            Ok(_) if head.contains(&b'\n') && head.iter().all(is_text) => Self::Text,
            Ok(_) if head.starts_with(b"CDF") => Self::Netcdf,
            _ => Self::Other,
        }
    }
}

/// `None` if the file cannot be read, or if told to stop.
pub fn checksum(path: &Path, is_stopped: impl Fn() -> bool) -> Option<u64> {
    let (mut file, mut buffer) = (File::open(path).ok()?, vec![0; 1 << 20]);
    let mut sum = twox_hash::XxHash64::default();
    while !is_stopped() {
        match file.read(&mut buffer).ok()? {
            0 => return Some(sum.finish()),
            length => sum.write(&buffer[..length]),
        }
    }
    None
}
