//! Where the time in collective file calls went.

use serde::Serialize;

use super::Interval;

/// Disjoint parts of the time in collectives, in rank-seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::AddAssign)]
pub struct Split {
    pub late: f64,
    pub own_io: f64,
    pub peer_io: f64,
    pub library: f64,
    pub unattributed: f64,
}

impl Split {
    pub fn seconds(&self) -> f64 {
        self.parts().iter().map(|(_, seconds)| seconds).sum()
    }

    pub fn parts(&self) -> [(Part, f64); 5] {
        [
            (Part::Late, self.late),
            (Part::OwnIo, self.own_io),
            (Part::PeerIo, self.peer_io),
            (Part::Library, self.library),
            (Part::Unattributed, self.unattributed),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    Late,
    OwnIo,
    PeerIo,
    Library,
    #[default]
    Unattributed,
}

impl Part {
    /// The name in JSON.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Late => "late",
            Self::OwnIo => "own_io",
            Self::PeerIo => "peer_io",
            Self::Library => "library",
            Self::Unattributed => "unattributed",
        }
    }

    /// The name for people.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Late => "waiting for a late rank",
            Self::OwnIo => "own I/O",
            Self::PeerIo => "waiting for a peer's I/O",
            Self::Library => "in the MPI library",
            Self::Unattributed => "cannot be split",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Collectives {
    #[serde(flatten)]
    pub split: Split,
    /// Collective file calls, each counted once for all its ranks.
    pub count: u64,
    /// The split in words that can be pasted into a mail.
    pub sentence: Option<String>,
    /// Slowest first; at most [`super::limits::CLOSE_UPS`].
    pub slowest: Vec<CloseUp>,
    /// That of the file with most time in the MPI library.
    pub inside: Option<LibraryWork>,
}

/// The collectives on one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FileCollectives {
    #[serde(flatten)]
    pub split: Split,
    pub count: u64,
    /// The split in words that can be pasted into a mail.
    pub sentence: Option<String>,
    /// Ranks that took part.
    pub ranks: u32,
    /// The ranks that did the POSIX reads and writes, in order, and their hosts.
    pub aggregators: Vec<u32>,
    pub aggregator_hosts: Vec<String>,
    /// How many of them were reading or writing at once, on average while any was.
    pub concurrency: Option<f64>,
    /// For the few files with most time in the MPI library.
    pub inside: Option<LibraryWork>,
}

/// One collective call, rank by rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CloseUp {
    pub call: String,
    pub file: String,
    /// From the first entry to the last exit.
    #[serde(flatten)]
    pub interval: Interval,
    pub ranks: u32,
    /// How many of them did POSIX reads or writes in it.
    #[serde(skip)]
    pub aggregators: u32,
    pub last_to_arrive: Option<u32>,
    /// What happened, in words that can be pasted into a mail.
    pub sentence: String,
    #[serde(flatten)]
    pub split: Split,
    /// At most [`super::limits::ROWS`], in rank order. With more ranks: the last to arrive, the
    /// busiest aggregator, and even samples of the aggregators and of the others.
    #[serde(skip)]
    pub rows: Vec<CloseUpRow>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CloseUpRow {
    pub rank: u32,
    /// From this rank's entry to its exit.
    pub interval: Interval,
    pub split: Split,
    /// The parts as they followed each other, if there are at most a few dozen. If empty, they are
    /// drawn from `split`, and labelled as totals.
    pub segments: Vec<(Part, Interval)>,
    /// What the rank brought to the call.
    pub bytes: u64,
    /// It did POSIX reads or writes in the call.
    pub aggregator: bool,
}

/// Times are those of one rank: the one on which the library worked most, or else an aggregator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LibraryWork {
    pub rank: u32,
    /// Its whole time in those calls.
    pub seconds: f64,
    /// `None` under OMPIO, whose own calls cannot be seen.
    pub exchange: Option<Exchange>,
    /// Under OMPIO, the rounds and the bytes sent, as derived from the POSIX calls and the view.
    pub derived: Option<(u64, u64)>,
    /// Under OMPIO, each part's share of the library's samples in those calls, by its name in JSON.
    pub(crate) shares: Vec<(&'static str, f64)>,
    /// The function with most of the library's samples in those calls, and its share of them.
    pub hottest: Option<(String, f64)>,
    /// All this in words that can be pasted into a mail.
    pub sentence: String,
}

/// See [`Inside`](crate::model::Inside) for each part.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exchange {
    /// `None` if none was seen.
    pub rounds: Option<u64>,
    /// By all ranks.
    pub bytes_sent: u64,
    pub posting: f64,
    pub waiting: f64,
    pub meeting: f64,
    pub datatypes: f64,
    /// What those and the POSIX calls leave; `None` if the sums do not cover 99% of the calls' time.
    pub own_code: Option<f64>,
}
