//! The facts of Darshan's log format that reading and writing share.
//!
//! ```text
//! header   version text[8], magic, compression, incomplete flags, names' place,
//!          each module's place, each module's version            never compressed
//! job      uid, start, end, ranks, job id, metadata[1024], "command\ntype\tmount..."
//! names    id, path
//! modules  records, each of which starts with an id and a rank (-1 for all ranks)
//! ```
//!
//! Each region after the header is a series of compressed streams, as a rule one for each rank.
//! Numbers are 8 bytes wide, in the byte order of the job's machine.

use crate::model::Layer;

pub const MAGIC: u64 = 6_567_223;
/// The newest format, and the modules that its header has room for.
pub const NEWEST: &str = "3.41";
pub const SLOTS: usize = 64;
pub const METADATA_SIZE: usize = 1024;
pub const JOB_SIZE: usize = 4096;
pub const HOST_NAME_SIZE: usize = 64;

/// Heatmap records have these ids even where the names were made anonymous.
pub const HEATMAPS: [(Layer, &str, u64); 3] = [
    (Layer::Posix, "heatmap:POSIX", 16_592_106_915_301_738_621),
    (Layer::MpiIo, "heatmap:MPIIO", 3_668_870_418_325_792_824),
    (Layer::Stdio, "heatmap:STDIO", 3_989_511_027_826_779_520),
];

/// A module's slot in the newest header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module(pub usize);

impl Module {
    pub const POSIX: Self = Self(1);
    pub const MPIIO: Self = Self(2);
    pub const H5F: Self = Self(3);
    pub const H5D: Self = Self(4);
    pub const PNETCDF_FILE: Self = Self(5);
    pub const PNETCDF_VAR: Self = Self(6);
    pub const LUSTRE: Self = Self(8);
    pub const STDIO: Self = Self(9);
    pub const DXT_POSIX: Self = Self(10);
    pub const DXT_MPIIO: Self = Self(11);
    pub const HEATMAP: Self = Self(15);

    pub fn name(self) -> String {
        const NAMES: &str = "NULL POSIX MPI-IO H5F H5D PNETCDF_FILE PNETCDF_VAR BG/Q LUSTRE STDIO \
                             DXT_POSIX DXT_MPIIO MDHIM APXC APMPI HEATMAP DFS DAOS";
        NAMES.split(' ').nth(self.0).map_or_else(|| format!("number {}", self.0), str::to_owned)
    }

    /// The newest version that can be read; 0 for a module that is skipped.
    pub fn newest(self) -> u32 {
        match self {
            Self::POSIX => 4,
            Self::MPIIO | Self::H5F | Self::PNETCDF_FILE | Self::DXT_MPIIO => 3,
            Self::H5D | Self::LUSTRE | Self::STDIO | Self::DXT_POSIX => 2,
            Self::PNETCDF_VAR | Self::HEATMAP => 1,
            _ => 0,
        }
    }

    /// The places of its counters, if its records are counters.
    pub fn fields(self) -> Option<&'static Fields> {
        Some(match self {
            Self::POSIX => &POSIX,
            Self::MPIIO => &MPIIO,
            Self::STDIO => &STDIO,
            Self::H5F => &H5F,
            Self::H5D => &H5D,
            Self::PNETCDF_FILE => &PNETCDF_FILE,
            Self::PNETCDF_VAR => &PNETCDF_VAR,
            _ => return None,
        })
    }
}

/// A counter's place among the integers of a record of the newest version.
pub type Count = usize;
/// A counter's place among the floating-point numbers that follow the integers.
pub type Time = usize;

/// Where a module keeps each counter.
pub struct Fields {
    pub layer: Layer,
    pub counts: usize,
    pub times: usize,
    /// For datasets, whose records have the file's id before the counters: the number of
    /// dimensions, then of elements, then an element's size.
    pub shape: Option<Count>,
    /// These add up to the opens.
    pub opens: &'static [Count],
    pub stats: Option<Count>,
    pub seeks: Option<Count>,
    pub syncs: Option<Count>,
    /// Reads, then writes.
    pub flows: Option<[FlowFields; 2]>,
    /// The first of the four commonest sizes, the step to the next, and the first of their counts.
    pub common_sizes: Option<(Count, usize, Count)>,
    /// The fastest rank and its bytes, then the slowest's; and their two times, then the variances
    /// of time and of bytes.
    pub extremes: Option<(Count, Time)>,
    /// The start of the first call and the end of the last.
    pub opened: (Time, Time),
    pub closed: (Time, Time),
    pub metadata_time: Time,
}

#[derive(Clone, Copy)]
pub struct FlowFields {
    pub independent: Count,
    /// Blocking, then split.
    pub collective: &'static [Count],
    pub nonblocking: Option<Count>,
    pub bytes: Count,
    pub last_byte: Option<Count>,
    /// The first of ten size classes.
    pub sizes: Option<Count>,
    pub span: (Time, Time),
    pub busy: Time,
}

/// Counters that one module alone has. A pair is for reads, then writes.
pub mod own {
    use super::{Count, Time};

    pub const POSIX_FILENOS: Count = 1;
    pub const POSIX_DUPS: Count = 2;
    pub const POSIX_MMAPS: Count = 7;
    pub const POSIX_DATA_SYNCS: Count = 9;
    pub const POSIX_RENAME_SOURCES: Count = 10;
    pub const POSIX_MODE: Count = 13;
    pub const POSIX_CONSECUTIVE: [Count; 2] = [18, 19];
    pub const POSIX_SEQUENTIAL: [Count; 2] = [20, 21];
    pub const POSIX_SWITCHES: Count = 22;
    pub const POSIX_MEMORY_ALIGNMENT: [Count; 2] = [23, 24];
    pub const POSIX_MISALIGNED: Count = 25;
    pub const POSIX_ALIGNMENT: Count = 26;
    pub const POSIX_LONGEST_SIZE: [Count; 2] = [27, 28];
    /// Four strides, then their counts.
    pub const POSIX_STRIDES: Count = 49;
    pub const MPIIO_COLLECTIVE_OPENS: Count = 1;
    pub const MPIIO_VIEWS: Count = 12;
    pub const MPIIO_MODE: Count = 13;
    pub const MPIIO_SWITCHES: Count = 16;
    pub const MPIIO_LONGEST_SIZE: [Count; 2] = [17, 18];
    /// In POSIX and MPI-IO.
    pub const LONGEST_TIME: [Time; 2] = [11, 12];
    /// Five sizes, the fastest dimension first.
    pub const H5D_CHUNK: Count = 83;
    pub const H5D_COLLECTIVE: Count = 88;
    pub const PNETCDF_WAIT_TIME: Time = 7;
}

/// Most modules keep their timers in this order, and the writes' counters after the reads'.
const fn flows(calls: Count, bytes: Count, sizes: Count) -> [FlowFields; 2] {
    let read = FlowFields {
        independent: calls,
        collective: &[],
        nonblocking: None,
        bytes,
        last_byte: None,
        sizes: Some(sizes),
        span: (1, 5),
        busy: 8,
    };
    let (independent, bytes, sizes) = (calls + 1, bytes + 1, Some(sizes + 10));
    [read, FlowFields { independent, bytes, sizes, span: (2, 6), busy: 9, ..read }]
}

const fn parallel(
    [read, write]: [FlowFields; 2],
    collective: [&'static [Count]; 2],
    nonblocking: Count,
) -> Option<[FlowFields; 2]> {
    Some([
        FlowFields { collective: collective[0], nonblocking: Some(nonblocking), ..read },
        FlowFields { collective: collective[1], nonblocking: Some(nonblocking + 1), ..write },
    ])
}

const USUAL: Fields = Fields {
    layer: Layer::Posix,
    counts: 0,
    times: 17,
    shape: None,
    opens: &[0],
    stats: None,
    seeks: None,
    syncs: None,
    flows: None,
    common_sizes: None,
    extremes: None,
    opened: (0, 4),
    closed: (3, 7),
    metadata_time: 10,
};

pub const POSIX: Fields = Fields {
    counts: 69,
    stats: Some(6),
    seeks: Some(5),
    syncs: Some(8),
    flows: {
        let [read, write] = flows(3, 14, 29);
        Some([
            FlowFields { last_byte: Some(16), ..read },
            FlowFields { last_byte: Some(17), ..write },
        ])
    },
    common_sizes: Some((57, 1, 61)),
    extremes: Some((65, 13)),
    ..USUAL
};

pub const MPIIO: Fields = Fields {
    layer: Layer::MpiIo,
    counts: 51,
    opens: &[0, 1],
    syncs: Some(10),
    flows: parallel(flows(2, 14, 19), [&[4, 6], &[5, 7]], 8),
    common_sizes: Some((39, 1, 43)),
    extremes: Some((47, 13)),
    ..USUAL
};

pub const STDIO: Fields = Fields {
    layer: Layer::Stdio,
    counts: 14,
    times: 15,
    seeks: Some(4),
    syncs: Some(5),
    flows: {
        let [read, write] = flows(2, 0, 0);
        let sizes = None;
        Some([
            FlowFields { bytes: 7, last_byte: Some(8), sizes, span: (6, 10), busy: 2, ..read },
            FlowFields { bytes: 6, last_byte: Some(9), sizes, span: (5, 9), busy: 1, ..write },
        ])
    },
    extremes: Some((10, 11)),
    opened: (3, 7),
    closed: (4, 8),
    metadata_time: 0,
    ..USUAL
};

const H5F: Fields = Fields {
    layer: Layer::Hdf5,
    counts: 3,
    times: 5,
    syncs: Some(1),
    opened: (0, 2),
    closed: (1, 3),
    metadata_time: 4,
    ..USUAL
};

const H5D: Fields = Fields {
    layer: Layer::Hdf5,
    counts: 94,
    shape: Some(80),
    syncs: Some(3),
    flows: Some(flows(1, 4, 12)),
    common_sizes: Some((32, 11, 76)),
    extremes: Some((90, 13)),
    ..USUAL
};

const PNETCDF_FILE: Fields = Fields {
    layer: Layer::Pnetcdf,
    counts: 9,
    times: 8,
    opens: &[0, 1],
    syncs: Some(5),
    opened: (0, 3),
    closed: (1, 4),
    metadata_time: 6,
    ..USUAL
};

const PNETCDF_VAR: Fields = Fields {
    layer: Layer::Pnetcdf,
    counts: 120,
    shape: Some(112),
    flows: parallel(flows(1, 7, 44), [&[3], &[4]], 5),
    common_sizes: Some((64, 11, 108)),
    extremes: Some((116, 13)),
    ..USUAL
};
