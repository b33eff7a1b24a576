//! The header: the format's version, the byte order, and where each region lies.

use super::Problem;
use super::format::{MAGIC, Module, SLOTS};
use super::region::{Compression, Region};
use super::words::{Stop, Words, until_nul};

pub struct Header<'a> {
    /// The digits after "3.": 0, 10, 20, 21 or 41.
    pub minor: u32,
    pub job: Region<'a>,
    pub names: Region<'a>,
    pub modules: Vec<Entry<'a>>,
}

pub struct Entry<'a> {
    pub module: Module,
    pub version: u32,
    /// It ran out of room in the job.
    pub incomplete: bool,
    pub region: Region<'a>,
}

/// Whether a file that starts with these bytes is a Darshan log, of any release.
pub fn sniff(start: &[u8]) -> bool {
    is_big_endian(start).is_some() || is_darshan_2(start)
}

fn is_big_endian(start: &[u8]) -> Option<bool> {
    let magic = start.get(8..16)?;
    let orders = [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()];
    orders.iter().position(|order| order == magic).map(|at| at == 1)
}

/// Before release 3 the whole file was compressed.
fn is_darshan_2(start: &[u8]) -> bool {
    use std::io::Read;
    let mut plain = [0; 16];
    flate2::bufread::GzDecoder::new(start).read_exact(&mut plain).is_ok()
        && plain[0] < b'3'
        && is_big_endian(&plain).is_some()
}

impl<'a> Header<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Problem> {
        let Some(big_endian) = is_big_endian(file) else {
            return Err(if is_darshan_2(file) { Problem::Old } else { Problem::Foreign });
        };
        let minor = match until_nul(&file[..8]) {
            b"3.00" => 0,
            b"3.10" => 10,
            b"3.20" => 20,
            b"3.21" => 21,
            b"3.41" => 41,
            [b'1' | b'2', b'.', ..] => return Err(Problem::Old),
            other => return Err(Problem::Version(other.escape_ascii().to_string())),
        };
        Self::regions(file, big_endian, minor).map_err(|_| Problem::Damaged("header"))
    }

    fn regions(file: &'a [u8], big_endian: bool, minor: u32) -> Result<Self, Stop> {
        let mut words = Words { rest: &file[16..], big_endian };
        let (width, slots) = if minor < 41 { (4, 16) } else { (8, SLOTS) };
        let compression = match words.bytes(width)?[0] {
            0 => Compression::Zlib,
            1 => Compression::Bzip2,
            2 => Compression::None,
            _ => return Err(Stop::Invalid),
        };
        let incomplete = if minor < 41 { words.half()?.into() } else { words.word()? };
        let places = (0..=slots).map(|_| Ok((words.word()?, words.word()?)));
        let places = places.collect::<Result<Vec<_>, Stop>>()?;
        let versions = (0..slots).map(|_| words.half()).collect::<Result<Vec<_>, _>>()?;

        let size = file.len() as u64;
        let region = |(start, length): (u64, u64)| {
            let end = start.saturating_add(length);
            let bytes = &file[start.min(size) as usize..end.min(size) as usize];
            Region { bytes, cut: length > 0 && end > size, compression, big_endian }
        };
        // The job's region has no entry: it reaches to whatever comes next.
        let job_start = size - words.rest.len() as u64;
        let starts = places.iter().map(|place| place.0).filter(|&start| start > job_start);
        let job = region((job_start, starts.min().unwrap_or(size) - job_start));

        // Later formats put new modules in between.
        let added = [(20, Module::H5D), (41, Module::PNETCDF_VAR)];
        let exists = |module: &Module| !added.iter().any(|new| minor < new.0 && new.1 == *module);
        let modules =
            (0..slots).zip((0..).map(Module).filter(exists)).map(|(slot, module)| Entry {
                module,
                version: versions[slot],
                incomplete: incomplete >> slot & 1 != 0,
                region: region(places[slot + 1]),
            });
        let used = |entry: &Entry| entry.incomplete || !entry.region.is_absent();
        Ok(Self { minor, job, names: region(places[0]), modules: modules.filter(used).collect() })
    }
}
