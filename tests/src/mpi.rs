//! The MPI libraries that the tests run under.

/// Keeps both MPIs on loopback, and lets Open MPI run as root and with more ranks than cores.
pub(crate) const ONE_MACHINE: [(&str, &str); 6] = [
    ("HYDRA_IFACE", "lo"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
];

/// One of the two MPIs that Debian installs side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mpi {
    /// Its ranks spin while they wait, so give it no more ranks than there are cores.
    Mpich,
    OpenMpi,
}

impl Mpi {
    pub const BOTH: [Self; 2] = [Self::Mpich, Self::OpenMpi];

    /// The suffix of its commands.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpich => "mpich",
            Self::OpenMpi => "openmpi",
        }
    }

    /// This MPI's version of `mpicc`, `mpirun`, `h5pcc` and the like.
    pub fn tool(self, tool: &str) -> String {
        format!("{tool}.{}", self.name())
    }
}

/// Turns each `fn name(mpi: Mpi)` into the tests `name::mpich` and `name::openmpi`.
#[macro_export]
macro_rules! under_both_mpis {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn mpich() {
                super::$test($crate::Mpi::Mpich);
            }

            #[test]
            fn openmpi() {
                super::$test($crate::Mpi::OpenMpi);
            }
        }
    )+};
}
