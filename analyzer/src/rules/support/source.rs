//! Picks the line of the user's code that a finding is about.

use super::case::Case;
use super::verdict::Draft;
use crate::model::program::Site;
use crate::model::{DatasetId, Layer, Object, Op};
use crate::report::SourceLine;

/// What the calls do that a rule is about, unless its summary names one.
fn operations(rule: &str) -> &'static [Op] {
    match rule {
        "small-write-storm" | "read-modify-write" | "misaligned-io" => &[Op::Write, Op::Flush],
        "small-read-storm" => &[Op::Read],
        "sync-storm" => &[Op::Sync],
        "lock-wait" => &[Op::Lock],
        "metadata-storm" => &[Op::Open, Op::Stat, Op::Namespace, Op::Close],
        "narrow-striping" => &[Op::Open],
        "oversubscribed" => &[],
        _ => &[Op::Read, Op::Write],
    }
}

impl Case<'_> {
    /// Only outermost calls are sampled. So where none fits, the calls in question were made by a
    /// library, and the line is that of the library call with most time.
    pub fn source_of(&self, rule: &str, draft: &Draft) -> Option<SourceLine> {
        let (file, operations) = (draft.loss.file(), operations(rule));
        let group = draft.loss.worst.map(|(object, _)| object);
        let on_file = file.map_or(&[][..], |_| self.run.program.sites_of(file));
        // HDF5 and PnetCDF communicate too, unsampled, so a call that the program made only a few
        // times may not be the one.
        let few = if self.run.program.datasets.is_empty() {
            0
        } else {
            3 * u64::from(self.run.world_size)
        };
        let on_group = self.run.program.sites_of(None).iter();
        let on_group = on_group.filter(|site| Some(site.object) == group && site.samples > few);
        let words = Vec::from_iter(draft.summary.split([' ', ',', '.', ':', ';', '(', ')']));
        let is_mpi = |site: &Site| matches!(site.call.layer(), Layer::Mpi | Layer::MpiIo);
        let named = on_file.iter().chain(on_group);
        let named = named.filter(|site| is_mpi(site) && words.contains(&site.call.name()));
        let fitting = on_file.iter().filter(|site| operations.contains(&site.call.op()));
        let above =
            on_file.iter().filter(|site| !matches!(site.call.layer(), Layer::Posix | Layer::Stdio));
        let line = self.sources.busiest(named).or_else(|| self.sources.busiest(fitting));
        line.or_else(|| self.sources.busiest(above.filter(|_| !operations.is_empty())))
    }

    /// The line of a dataset's calls of one kind, or failing that of any of its calls.
    pub fn dataset_source(
        &self,
        id: DatasetId,
        fits: impl Fn(&Site) -> bool,
    ) -> Option<SourceLine> {
        let sites = self.run.program.sites_of(Some(self.run.program.dataset(id).file));
        let own = sites.iter().filter(|site| site.object == Object::Dataset(id));
        self.sources
            .busiest(own.clone().filter(|site| fits(site)))
            .or_else(|| self.sources.busiest(own))
    }
}
