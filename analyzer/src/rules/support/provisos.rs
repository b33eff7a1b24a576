//! The conditions under which a change of source is safe, where no trace can show that they hold.
//!
//! Each is a sentence to follow the advice. What settings risk is in `drivers/risks.rs`.

use super::case::Case;
use crate::analysis::timeline::Doing;
use crate::model::{FileId, Op, program::Dataset};

/// For fewer syncs or flushes.
pub const SYNCS: &str = "Keep each sync or flush after which another rank or program reads the data, or that must survive a crash.";
const FEWER: &str = "Keep each call after which another rank or program reads the data, or whose data must survive a crash.";
/// For a library's buffer, which it writes back whole.
pub const LARGER_BUFFER: &str =
    "A larger buffer is safe only if no other process writes the file, or reads it as it grows.";
/// For writes that are gathered in memory.
pub const BUFFERED: &str = "What still waits in memory is lost in a crash and unseen by readers, so write it out where that matters.";
/// For fewer opens and closes.
pub const KEPT_OPEN: &str = "Still close it before another process uses or replaces it, and where its data must survive a crash.";
/// For doing without atomic mode.
pub const ATOMIC: &str = "That is safe only if no rank reads or writes bytes that another is writing, and MPI_File_sync, a barrier and another sync come before a rank reads another's writes.";
/// For anything that is read or looked up once in place of often.
pub const UNCHANGED: &str = "That is safe only if no other process changes it meanwhile.";
/// For data that moves within its file, or into another format.
pub const READERS: &str = "The file's readers must change with it.";
/// The same, where only some ways to follow the advice move it.
pub const IF_MOVED: &str = "If the data moves, its readers must change with it.";
/// For filling the gaps of a write.
pub const GAPS: &str = "Write over a gap only if it holds no data, old or another rank's.";
/// For collective calls in place of independent ones.
pub const COLLECTIVE: &str = "Every rank that opened the file must make each such call.";
/// The same for writes, whose aggregators write holes back.
pub const NO_OTHER_WRITER: &str = "No other process may write the file meanwhile.";
/// For nonblocking calls in place of blocking ones.
pub const POSTED: &str = "Leave each buffer alone until the wait, and post no element twice.";
/// For files on a host's own disk.
pub const LOCAL: &str =
    "Other hosts cannot see a file there, and it may be gone when the job ends.";

/// For fewer calls of a library's function, which may be one that syncs.
pub fn fewer(doing: &Doing) -> &'static str {
    if doing.is_under_library() && doing.outer.op() == Op::Read { UNCHANGED } else { FEWER }
}

/// For other chunks or another cache, in a dataset that is written. It begins with a space, or is empty.
pub fn lossy(dataset: &Dataset) -> String {
    let words = |filter| {
        format!(
            " The filter {filter} of {} may be lossy, and then other chunks or another cache change its stored values.",
            dataset.title()
        )
    };
    dataset.lossy_filter().map(words).unwrap_or_default()
}

/// The same for a change that may reach any dataset of a file.
pub fn lossy_in(case: &Case, file: Option<FileId>) -> String {
    let mut all = case.run.program.datasets.iter().filter(|it| Some(it.file) == file);
    all.find(|it| it.lossy_filter().is_some()).map(lossy).unwrap_or_default()
}
