//! The small value types that the model is made of.

use derive_more::{Display, From};

/// An instant, in nanoseconds from the start of the run, or a duration.
pub type Nanos = u64;
/// A size or an offset.
pub type Bytes = u64;

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
        pub struct $name(pub u32);

        impl $name {
            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            #[inline(always)]
            pub const fn at(index: usize) -> Self {
                Self(index as u32)
            }
        }

    )*};
}

ids! {
    /// A rank in `MPI_COMM_WORLD`.
    Rank,
    /// A place in [`Run::processes`](super::Run::processes).
    ProcessId,
    /// A place in [`Run::hosts`](super::Run::hosts).
    HostId,
    /// A place in [`Run::files`](super::Run::files).
    FileId,
    /// A place in [`Run::communicators`](super::Run::communicators).
    CommId,
    /// A place in [`Run::mpi_files`](super::Run::mpi_files).
    MpiFileId,
    /// A place in [`Program::datasets`](super::program::Program::datasets).
    DatasetId,
    /// A place in [`Program::regions`](super::program::Program::regions).
    RegionId,
}

/// Bytes from the job, such as a path. They need not be UTF-8, and may hold escape codes.
///
/// It displays with each byte that is not UTF-8 as `\xNN`, so that distinct names stay distinct.
/// Control characters are left for each output format to deal with.
#[derive(
    Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Debug, Display, From,
)]
#[debug("{:?}", self.to_string())]
#[display("{}", crate::text::decode(_0))]
#[from(forward)]
pub struct Text(pub Vec<u8>);

impl Text {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}
