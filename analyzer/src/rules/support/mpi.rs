//! Which implementation of MPI-IO a file went through, and how to set things for it.

use super::case::Case;
use crate::model::{FileId, Pairs};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpiIo {
    /// In MPICH and its derivatives, and as a choice in Open MPI.
    Romio,
    /// Open MPI's own.
    Ompio,
    /// Cray MPICH's ROMIO, which has hints of its own.
    Cray,
    Unknown,
}

fn value(pairs: &Pairs, name: &str) -> Option<String> {
    pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_string())
}

impl Case<'_> {
    pub fn mpi_io(&self, file: Option<FileId>) -> MpiIo {
        // A library may echo hints that it does not know, so only one that was not asked for tells.
        let reports_romio = ["romio_ds_read", "romio_cb_read", "romio_no_indep_rw"]
            .iter()
            .any(|hint| self.hint(file, hint).is_some() && self.requested(file, hint).is_none());
        let chosen = self.setting("OMPI_MCA_io").unwrap_or_default();
        let chose_romio = chosen.starts_with("romio") || chosen == "^ompio";
        match () {
            () if self.run.library_has("cray") => MpiIo::Cray,
            () if reports_romio || chose_romio => MpiIo::Romio,
            () if self.run.is_open_mpi() => MpiIo::Ompio,
            () if ["mpich", "mvapich", "intel"].iter().any(|name| self.run.library_has(name)) => {
                MpiIo::Romio
            }
            () => MpiIo::Unknown,
        }
    }

    /// A variable of the job's environment.
    pub fn setting(&self, name: &str) -> Option<String> {
        value(&self.run.settings, name)
    }

    /// The value that the library says is in effect.
    pub fn hint(&self, file: Option<FileId>, name: &str) -> Option<String> {
        self.mpi_files(file)
            .iter()
            .flat_map(|open| &open.hints)
            .find_map(|hints| value(&hints.effective, name))
    }

    /// The value that the program asked for.
    pub fn requested(&self, file: Option<FileId>, name: &str) -> Option<String> {
        self.mpi_files(file)
            .iter()
            .flat_map(|open| &open.hints)
            .find_map(|hints| value(&hints.requested, name))
    }

    /// A sentence on what was asked for and what is in effect, if either is known.
    pub fn hint_evidence(&self, file: Option<FileId>, name: &str) -> Option<String> {
        Some(match (self.requested(file, name), self.hint(file, name)) {
            (Some(asked), Some(used)) if asked != used => {
                format!("The program asked for {name}={asked}, but {name}={used} is in effect.")
            }
            (Some(asked), _) => format!("The program asked for {name}={asked}."),
            (None, used) => format!("The hint {name}={} is in effect.", used?),
        })
    }

    /// A sentence on the shape of the file view, if it has gaps.
    pub fn view_evidence(&self, file: Option<FileId>) -> Option<String> {
        let view = self.view(file)?;
        let (piece, gap) = (text::bytes(view.piece), text::bytes(view.gap));
        Some(format!("A rank's file view has pieces of {piece} with gaps of {gap}."))
    }

    /// How to make this MPI gather the ranks' pieces before it reads or writes (`way`).
    pub fn how_to_aggregate(&self, file: Option<FileId>, way: &str) -> String {
        match self.mpi_io(file) {
            MpiIo::Romio => format!("set the hint romio_cb_{way}=enable"),
            MpiIo::Cray => format!("set MPICH_MPIIO_HINTS='*:romio_cb_{way}=enable'"),
            MpiIo::Ompio
                if self.setting("OMPI_MCA_fcoll").is_none_or(|chosen| chosen != "vulcan") =>
            {
                "run with --mca fcoll vulcan".to_owned()
            }
            MpiIo::Ompio | MpiIo::Unknown => {
                "give each rank larger contiguous pieces of the file".to_owned()
            }
        }
    }
}
