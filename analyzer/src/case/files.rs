//! How the job uses the file of an activity.

use super::Case;
use crate::model::program::Dataset;
use crate::model::{Amount, Call, FileId, Op, OpenFlags};
use crate::report::Layer;
use crate::tables::calls::layer_of;
use crate::timeline::{Activity, Kind};

/// A file that each process opens this often is opened again and again.
const REOPENED: u64 = 4;

impl<'a> Case<'a> {
    pub fn file_system(&self, file: Option<FileId>) -> &'a str {
        let system = file.and_then(|file| self.run.file(file).file_system.as_ref());
        system.map_or("", |system| &system.name)
    }

    pub fn flags(&self, it: &Activity) -> OpenFlags {
        it.doing.file.map(|file| self.run.file(file).opened).unwrap_or_default()
    }

    pub fn dataset(&self, it: &Activity) -> Option<&'a Dataset> {
        it.doing.dataset.map(|id| self.run.program.dataset(id))
    }

    /// How many ranks use the file.
    pub fn users(&self, it: &Activity) -> u32 {
        it.doing.file.map_or(0, |file| self.analysis.files[file.index()].ranks)
    }

    /// Past the tracer's limit, one name stands for all further files.
    pub fn is_one_file(&self, file: FileId) -> bool {
        self.run.file(file).path != crate::read::OTHER_FILES
    }

    /// Whether each process opens the file several times, or for a stat looks it up.
    pub fn is_reopened(&self, it: &Activity) -> bool {
        let is_stat = it.doing.call.op() == Op::Stat;
        it.doing.file.filter(|&file| self.is_one_file(file)).is_some_and(|file| {
            let used = &self.analysis.files[file.index()];
            let totals = used.layers.iter().map(|layer| layer.1.totals());
            let most = totals.map(|it| if is_stat { it.stats } else { it.opens }).max();
            // An operation that writes the file does not answer for its readers' opens.
            let writes = self.operation(it).is_some_and(|it| it.is_write() == Some(true));
            let [read, written] = {
                let all = used.layer(Layer::Posix);
                [all.bytes_read, all.bytes_written].map(|it| it as f64)
            };
            let own = if writes && read > 0.0 { written / (read + written) } else { 1.0 };
            own * most.unwrap_or(0) as f64 >= (REOPENED * u64::from(used.ranks.max(1))) as f64
        })
    }

    /// Whether other files are named like its own.
    pub fn has_kin(&self, it: &Activity) -> bool {
        let is_kin = |other: &&_| **other == self.family_of(it);
        it.files > 1 || self.timeline.families.iter().filter(is_kin).nth(1).is_some()
    }

    /// The bytes that were read or written in a mean one of the files named like its own.
    pub fn moved_in_each_kin(&self, it: &Activity) -> u64 {
        let all = self.timeline.families.iter().zip(&self.analysis.files);
        let kin =
            all.filter(|file| *file.0 == self.family_of(it)).map(|it| it.1.layer(Layer::Posix));
        let moved = kin.clone().map(|it| it.bytes_read.max(it.bytes_written) as f64).sum::<f64>();
        (moved / kin.count().max(1) as f64) as u64
    }

    /// Whether most of the requests on its file come with a seek.
    pub fn jumps(&self, it: &Activity) -> bool {
        let calls = |op| {
            let own =
                self.on_file(it).filter(|it| it.doing.kind.is_leaf() && it.doing.call.op() == op);
            own.map(|it| it.amount.calls).sum::<u64>()
        };
        2 * calls(Op::Seek) > calls(it.doing.call.op())
    }

    /// Whether it writes a file that was opened so that each write waits for the device.
    pub fn is_synchronous(&self, it: &Activity) -> bool {
        it.doing.is_write() && (self.flags(it).sync || self.flags(it).data_sync)
    }

    /// Whether it is made in a collective, or among calls of which some were.
    pub fn may_be_collective(&self, it: &Activity) -> bool {
        let is_mixed = |file| self.run.file(file).partly_collective.contains(&true);
        it.doing.is_in_collective()
            || it.doing.mpi_call.is_some() && it.doing.file.is_some_and(is_mixed)
    }

    fn on_file(&self, it: &Activity) -> impl Iterator<Item = &'a Activity> + use<'a> {
        let file = it.doing.file;
        self.activities().filter(move |other| other.doing.file == file)
    }

    /// Whether the program already writes, or reads, the file through collectives.
    pub fn uses_collectives(&self, it: &Activity, is_write: bool) -> bool {
        let is_like =
            |other: &Activity| other.doing.is_write() == is_write && other.amount.bytes > 0;
        let is_mixed = |file| self.run.file(file).partly_collective[usize::from(is_write)];
        it.doing.file.is_some_and(is_mixed)
            || self.on_file(it).any(|other| other.doing.is_in_collective() && is_like(other))
    }

    /// Whether the program already uses PnetCDF's nonblocking calls on the file.
    pub fn posts(&self, it: &Activity) -> bool {
        use Call::*;
        let is_post =
            |call| matches!(call, NcIput | NcIget | NcBput | NcWait | NcWaitAll | SumNcWait);
        is_post(it.doing.outer) || self.on_file(it).any(|other| is_post(other.doing.call))
    }

    /// What the calls at one layer moved in a file, on all ranks.
    pub fn at_layer(&self, file: Option<FileId>, layer: Layer, is_write: bool) -> Amount {
        let all =
            file.map(|file| self.analysis.files[file.index()].layer(layer)).unwrap_or_default();
        let (calls, bytes) =
            if is_write { (all.writes, all.bytes_written) } else { (all.reads, all.bytes_read) };
        Amount { calls, bytes, nanos: 0 }
    }

    /// The reads or writes that the program itself made on the file.
    pub fn program_calls(&self, it: &Activity) -> Amount {
        if it.doing.outer.op() == Op::Other {
            // A wait carries what was posted before it.
            let layer = layer_of(it.doing.outer).unwrap_or_default();
            return self.at_layer(it.doing.file, layer, it.doing.is_write());
        }
        let is_own = |other: &&Activity| {
            other.doing.call == it.doing.outer
                && !matches!(other.doing.kind, Kind::PeerIo | Kind::Compression)
        };
        self.on_file(it).filter(is_own).map(|other| other.amount).sum()
    }
}
