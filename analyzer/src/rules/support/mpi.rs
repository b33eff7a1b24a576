//! The hints, variables and views that a file was used with.

use super::case::Case;
use crate::drivers::{Lever, Offer, Setup};
use crate::model::FileId;
use crate::text;

impl Case<'_> {
    /// The settings that would do this here, unless the job has them, its driver has none, or they
    /// could damage its data.
    pub(crate) fn offer(&self, file: Option<FileId>, lever: Lever) -> Option<Offer> {
        Setup::of(self.run, file).offer(&[lever], &self.analysis.writers)
    }

    /// A variable of the job's environment.
    pub fn setting(&self, name: &str) -> Option<String> {
        Setup::of(self.run, None).variable(name)
    }

    /// The value that is in effect.
    pub fn hint(&self, file: Option<FileId>, name: &str) -> Option<String> {
        Setup::of(self.run, Some(file?)).hint(name)
    }

    /// The value that the program asked for.
    pub fn requested(&self, file: Option<FileId>, name: &str) -> Option<String> {
        Setup::of(self.run, Some(file?)).requested(name)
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
}
