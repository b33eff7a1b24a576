//! Tells from a stack which part of a collective read or write Open MPI's own MPI-IO was in.

use super::frames::Named;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    OwnCode,
    Datatypes,
    Posting,
    Waiting,
    Meeting,
}

/// The starts of exported names. The first row that fits holds.
#[rustfmt::skip]
const FUNCTIONS: [(Part, &[&str]); 4] = [
    (Part::Datatypes, &["ompi_datatype_", "opal_datatype_", "opal_convertor_", "mca_common_ompio_decode_datatype"]),
    (Part::Meeting, &["ompi_coll_", "mca_coll_", "ompi_fcoll_base_coll_"]),
    (Part::Posting, &["mca_pml_ob1_isend", "mca_pml_ob1_irecv", "mca_pml_ucx_isend", "mca_pml_ucx_irecv"]),
    (Part::Waiting, &["ompi_request_", "mca_pml_", "ompi_sync_wait", "sync_wait_mt", "opal_progress"]),
];

impl Part {
    /// `None` if no frame is known to be Open MPI's. The outermost that tells decides, since a wait
    /// runs the code of every other part.
    pub(super) fn of(stack: &[Named<'_>]) -> Option<Self> {
        let names = || stack.iter().rev().filter_map(|frame| frame.function);
        let starts = |name: &str, words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let part = |name| FUNCTIONS.iter().find(|(_, words)| starts(name, words)).map(|it| it.0);
        let is_theirs = names().any(|name| starts(name, &["mca_", "ompi_"]));
        names().find_map(part).or(is_theirs.then_some(Self::OwnCode))
    }

    /// The name in JSON.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::OwnCode => "own_code",
            Self::Datatypes => "datatypes",
            Self::Posting => "posting",
            Self::Waiting => "waiting",
            Self::Meeting => "meeting",
        }
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::OwnCode => "in its own code",
            Self::Datatypes => "on datatypes",
            Self::Posting => "starting messages",
            Self::Waiting => "waiting for messages and unpacking them",
            Self::Meeting => "waiting for other ranks",
        }
    }
}
