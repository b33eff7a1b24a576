//! Puts the advice on small calls in terms of HDF5 or PnetCDF, for a program that uses those.

use super::case::Case;
use crate::model::FileId;
use crate::report::Layer;

const ON_SMALL_CALLS: [&str; 4] =
    ["small-write-storm", "small-read-storm", "independent-io", "collective-storm"];

impl Case<'_> {
    /// `None` where the rule's own advice holds.
    pub fn library_advice(&self, rule: &str, file: Option<FileId>) -> Option<String> {
        let file = file.filter(|_| ON_SMALL_CALLS.contains(&rule))?;
        let mut datasets = self.run.program.datasets.iter().filter(|dataset| dataset.file == file);
        let is_collective =
            datasets.any(|it| it.modes.iter().any(|mode| mode.is_asked_collective()));
        let totals = &self.analysis.files[file.index()];
        let transfers = |layer| totals.layer(layer).reads + totals.layer(layer).writes;
        // The library may have been given large calls, and MPI have cut them up.
        let is_cut_by_mpi = transfers(Layer::Posix) > 2 * transfers(Layer::MpiIo);
        let is_parallel = !self.mpi_files(Some(file)).is_empty();
        if is_parallel && is_collective && is_cut_by_mpi {
            return None;
        }
        if transfers(Layer::Pnetcdf) > 0 && self.run.origin == crate::model::Origin::Trace {
            return Some("Post the pieces with ncmpi_iput_var* or ncmpi_iget_var*, and finish many of them in one ncmpi_wait_all.".into());
        }
        let libraries = &self.analysis.program.libraries;
        let visits = libraries.by_file().find(|visits| visits[0].file == file)?;
        let (mut all, mut metadata) = (0, 0);
        for visit in visits {
            all += visit.all.beneath.independent().calls;
            metadata += [visit.lookups, visit.flushes]
                .map(|it| it.beneath.independent().calls)
                .iter()
                .sum::<u64>();
        }
        Some(if rule != "collective-storm" && metadata > all / 2 {
            "These requests are HDF5's metadata. Keep fewer and larger datasets, groups and attributes in the file, and flush it less often."
        } else if is_parallel && !is_collective && totals.ranks > 1 {
            "Select all of a rank's pieces for one H5Dwrite or H5Dread, and make that collective with H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE)."
        } else {
            "Give each H5Dwrite or H5Dread 1 MiB or more, selected so that it is contiguous in the dataset or covers whole chunks."
        }.into())
    }
}
