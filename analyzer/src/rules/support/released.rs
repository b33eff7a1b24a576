//! Methods of [`Case`] that a release offered, and that the rules no longer need.

use super::case::Case;
use crate::analysis::usage::{Amount, Usage};
use crate::drivers::{Lever, Setup, Vendor};
use crate::model::FileId;
use crate::report::{Direction, SourceLine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpiIo {
    Romio,
    Ompio,
    Cray,
    Unknown,
}

#[derive(Default)]
pub struct Draft;

impl<'a> Case<'a> {
    /// The usages of one process after another.
    #[deprecated(note = "use `Analysis::usages`")]
    pub fn usages_by_process(&self) -> impl Iterator<Item = Vec<(usize, &'a Usage)>> + use<'a> {
        let mut places = 0..;
        let processes = self.analysis.usages.chunk_by(|a, b| a.process == b.process);
        processes
            .map(move |own| own.iter().zip(&mut places).map(|(usage, at)| (at, usage)).collect())
    }

    /// The bytes a second that one process got from large requests, if the job made enough to tell.
    #[deprecated(note = "use `Analysis::usages`")]
    pub fn large_rate(&self, direction: Direction) -> Option<f64> {
        let large: Amount = self.usages().map(|(_, usage)| usage.flow(direction).large).sum();
        (large.bytes >= 4 << 20).then(|| large.rate())
    }

    #[deprecated(note = "a finding's advice is checked against the driver")]
    pub fn mpi_io(&self, file: Option<FileId>) -> MpiIo {
        match Setup::of(self.run, file) {
            _ if Vendor::of(self.run) == Vendor::Cray => MpiIo::Cray,
            setup if setup.is_ompio() => MpiIo::Ompio,
            setup if setup.knows_driver() => MpiIo::Romio,
            _ => MpiIo::Unknown,
        }
    }

    #[deprecated(note = "use `Finding::settings`")]
    pub fn how_to_aggregate(&self, file: Option<FileId>, way: &str) -> String {
        match self.offer(file, Lever::Aggregate { write: way == "write" }) {
            Some(offer) => format!("run {offer}").trim_end_matches('.').to_owned(),
            None => "give each rank larger contiguous pieces of the file".to_owned(),
        }
    }

    #[deprecated(note = "use `Finding::advice`")]
    pub fn library_advice(&self, rule: &str, file: Option<FileId>) -> Option<String> {
        let path = file
            .filter(|&file| self.run.program.datasets.iter().any(|it| it.file == file))
            .map(|file| self.path(file))?;
        let mut findings = crate::rules::apply(self).into_iter();
        findings.find(|it| it.rule == rule && it.file.as_ref() == Some(&path)).map(|it| it.advice)
    }

    #[deprecated(note = "use `Finding::source`")]
    pub fn source_of(&self, rule: &str, _draft: &Draft) -> Option<SourceLine> {
        crate::rules::apply(self).into_iter().find(|it| it.rule == rule)?.source
    }
}
