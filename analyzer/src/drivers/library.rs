//! Tells MPI libraries apart by what `MPI_Get_library_version` says.

use crate::model::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    OpenMpi,
    /// Also MVAPICH and others that leave MPICH's ROMIO and its variables as they are.
    Mpich,
    Intel,
    Cray,
    /// As in every Darshan log.
    Unknown,
}

/// Words of the first line. Derivatives also name MPICH, so they come first.
const NAMES: [(&str, Vendor); 5] = [
    ("cray", Vendor::Cray),
    ("intel(r) mpi", Vendor::Intel),
    ("open mpi", Vendor::OpenMpi),
    ("mvapich", Vendor::Mpich),
    ("mpich", Vendor::Mpich),
];

/// Major, minor and patch number; zeros if it is not known.
pub type Release = [u32; 3];

impl Vendor {
    pub fn of(run: &Run) -> Self {
        let line = first_line(run).to_lowercase();
        NAMES.iter().find(|(name, _)| line.contains(name)).map_or(Self::Unknown, |row| row.1)
    }
}

pub fn release(run: &Run) -> Release {
    let line = first_line(run);
    let mut words = line.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let dotted = words.find(|word| word.trim_matches('.').contains('.')).unwrap_or_default();
    let mut numbers = dotted.split('.').map(|number| number.parse().unwrap_or(0));
    [(); 3].map(|()| numbers.next().unwrap_or(0))
}

/// Later lines hold the options of the build, which may name any vendor.
pub fn first_line(run: &Run) -> String {
    let text = run.mpi_library.as_ref().map(ToString::to_string).unwrap_or_default();
    let line = text.trim().lines().next().unwrap_or_default();
    line.split(", package").next().unwrap_or_default().to_owned()
}
