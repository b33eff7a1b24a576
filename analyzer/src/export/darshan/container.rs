//! Collects each module's records, and joins them under a header at the end.

use std::collections::BTreeMap;
use std::io::{self, Seek, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rustc_hash::FxHashSet;
use tempfile::SpooledTempFile;

use crate::model::{FileId, Run};
use crate::read::darshan::format::{HEATMAPS, MAGIC, Module, NEWEST, SLOTS};

const HEADER_SIZE: usize = 48 + 20 * SLOTS;
/// Records are compressed in streams of about this size, which is what damage to one can cost.
const STREAM_SIZE: usize = 256 << 10;
const IN_MEMORY: usize = 16 << 20;

pub fn push_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    words.into_iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
}

struct Region {
    plain: Vec<u8>,
    packed: SpooledTempFile,
}

impl Default for Region {
    fn default() -> Self {
        Self { plain: Vec::new(), packed: SpooledTempFile::new(IN_MEMORY) }
    }
}

impl Region {
    fn add(&mut self, record: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        record(&mut self.plain);
        if self.plain.len() >= STREAM_SIZE { self.pack().map(drop) } else { Ok(()) }
    }

    /// Returns the packed size so far.
    fn pack(&mut self) -> io::Result<u64> {
        if !self.plain.is_empty() {
            let mut encoder = ZlibEncoder::new(&mut self.packed, Compression::new(3));
            encoder.write_all(&self.plain).and_then(|()| encoder.try_finish()).map_err(
                |error| io::Error::other(format!("a temporary file failed ({error}); set TMPDIR")),
            )?;
            self.plain.clear();
        }
        self.packed.stream_position()
    }
}

pub struct Container<'a> {
    run: &'a Run,
    names: Region,
    /// For each file, its record id once it has one.
    ids: Vec<u64>,
    taken: FxHashSet<u64>,
    modules: BTreeMap<usize, Region>,
    incomplete: u64,
}

impl<'a> Container<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (mut names, mut taken) = (Region::default(), FxHashSet::from_iter([0]));
        for (_, name, id) in HEATMAPS {
            push_name(&mut names.plain, id, name.as_bytes());
            taken.insert(id);
        }
        let ids = vec![0; run.files.len()];
        Self { run, names, ids, taken, modules: BTreeMap::new(), incomplete: 0 }
    }

    /// The path's FNV-1a hash, so that a file has the same id in every export.
    pub fn id(&mut self, file: FileId) -> io::Result<u64> {
        if self.ids[file.index()] == 0 {
            let path = self.run.file(file).path.as_bytes();
            let mut id = iotrace_format::hash(path.iter().copied());
            while !self.taken.insert(id) {
                id = id.wrapping_add(1);
            }
            self.ids[file.index()] = id;
            self.names.add(|out| push_name(out, id, path))?;
        }
        Ok(self.ids[file.index()])
    }

    /// `body` writes what follows the id and the rank.
    pub fn add(
        &mut self,
        module: Module,
        (id, rank): (u64, i64),
        body: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<()> {
        self.modules.entry(module.0).or_default().add(|out| {
            push_words(out, [id, rank as u64]);
            body(out);
        })
    }

    pub fn flag_incomplete(&mut self, module: Module) {
        self.incomplete |= 1 << module.0;
    }

    pub fn finish(mut self, job: &[u8], mut out: impl Write) -> io::Result<()> {
        let mut first = Region { plain: job.to_vec(), ..Region::default() };
        let mut end = HEADER_SIZE as u64 + first.pack()?;
        let mut place = |region: &mut Region| {
            let length = region.pack()?;
            end += length;
            io::Result::Ok([end - length, length])
        };
        let names = place(&mut self.names)?;
        let (mut places, mut versions, mut present) = ([[0; 2]; SLOTS], [0u32; SLOTS], 0);
        for (&slot, region) in &mut self.modules {
            (places[slot], versions[slot]) = (place(region)?, written_version(Module(slot)));
            present |= 1 << slot;
        }
        let mut header = NEWEST.as_bytes().to_vec();
        header.resize(8, 0);
        let zlib = 0;
        push_words(&mut header, [MAGIC, zlib, self.incomplete & present]);
        push_words(&mut header, names.into_iter().chain(places.into_iter().flatten()));
        header.extend(versions.into_iter().flat_map(u32::to_le_bytes));
        out.write_all(&header)?;
        for mut region in [first, self.names].into_iter().chain(self.modules.into_values()) {
            region.packed.rewind()?;
            io::copy(&mut region.packed, &mut out)?;
        }
        out.flush()
    }
}

/// The newest DXT records, which have a thread, came after release 3.5.0.
fn written_version(module: Module) -> u32 {
    module.newest() - u32::from(matches!(module, Module::DXT_POSIX | Module::DXT_MPIIO))
}

fn push_name(out: &mut Vec<u8>, id: u64, name: &[u8]) {
    push_words(out, [id]);
    // Darshan's readers take a name for a C string, and PyDarshan for UTF-8.
    let name = crate::text::decode(name).replace('\0', "\\x00");
    out.extend(name.bytes().take(8192).chain([0]));
}
