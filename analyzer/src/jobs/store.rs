//! A file of values that only grows. Kept between passes, it is the cache.
//!
//! The first line names the build that wrote it. Each other line is a key, a checksum and a value
//! in JSON. A line that is cut off or damaged is not found again, and so is made anew.

use std::fs::{DirBuilder, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The key of a value that is only ever found by its place.
const NO_KEY: u64 = 0;
/// Two numbers of 16 digits, each with a space.
const PREFIX: usize = 34;

/// The same in every process of one build.
pub fn key(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Tells this build from others, which may judge otherwise.
pub fn build() -> io::Result<u64> {
    let program = std::env::current_exe()?.metadata()?;
    Ok(key((program.len(), program.modified()?)))
}

/// The offset and the length of a line.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place(u64, usize);

pub struct Store {
    file: File,
    end: Mutex<u64>,
    /// What earlier passes remembered.
    known: FxHashMap<u64, Place>,
}

impl Store {
    pub fn temporary() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, end: Mutex::new(0), known: FxHashMap::default() })
    }

    /// Opens the store called `name` in `folder`. Fails while another process has it.
    pub fn cache(folder: &Path, name: impl Hash) -> io::Result<Self> {
        // It tells what other users ran.
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path = folder.join(format!("jobs-{:016x}", key(name)));
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path)?;
        file.try_lock()?;
        let build = format!("iotrace {:016x}\n", build()?);

        let (mut lines, mut line) = (BufReader::new(&file), Vec::new());
        let (mut end, mut known) = (build.len() as u64, FxHashMap::default());
        lines.read_until(b'\n', &mut line)?;
        let is_ours = line == build.as_bytes();
        line.clear();
        while is_ours && lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let key = number(&line, 0).filter(|&key| key != NO_KEY);
            known.extend(key.map(|key| (key, Place(end, line.len()))));
            end += line.len() as u64;
            line.clear();
        }
        file.set_len(end)?;
        file.write_all_at(build.as_bytes(), 0)?;
        Ok(Self { file, end: Mutex::new(end), known })
    }

    pub fn put(&self, value: &impl Serialize) -> io::Result<Place> {
        self.remember(NO_KEY, value)
    }

    /// Stores a value that a later pass can [`Self::recall`].
    pub fn remember(&self, name: u64, value: &impl Serialize) -> io::Result<Place> {
        let json = serde_json::to_string(value)? + "\n";
        let line = format!("{name:016x} {:016x} {json}", key(json.as_bytes()));
        let mut end = self.end.lock();
        self.file.write_all_at(line.as_bytes(), *end)?;
        let place = Place(*end, line.len());
        *end += line.len() as u64;
        Ok(place)
    }

    pub fn get<T: DeserializeOwned>(&self, Place(offset, length): Place) -> io::Result<T> {
        let mut line = vec![0; length];
        self.file.read_exact_at(&mut line, offset)?;
        let json = line.get(PREFIX..).filter(|json| number(&line, PREFIX / 2) == Some(key(json)));
        Ok(serde_json::from_slice(json.ok_or(io::ErrorKind::InvalidData)?)?)
    }

    pub fn recall<T: DeserializeOwned>(&self, name: u64) -> Option<T> {
        self.get(*self.known.get(&name)?).ok()
    }
}

fn number(line: &[u8], at: usize) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(line.get(at..at + 16)?).ok()?, 16).ok()
}
