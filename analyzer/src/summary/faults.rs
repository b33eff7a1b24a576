//! Tells of the page faults on each file, and of reads that the kernel's cache served.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::case::Case;
use crate::model::{Bytes, Call, FileId, seconds};
use crate::report::{ColdInput, PageFaults, WHEN_COLD, limits};
use crate::text;
use crate::timeline::{Activity, COUNTED, Kind};

/// Fewer bytes are read quickly even when they are not cached.
const WORTH_SAYING: Bytes = 16 << 20;
/// With this many threads, the counts of some may be missing.
const MOST_THREADS: usize = 64;
/// Of the files with most time, this many get their line.
const LOOKED_UP: usize = 16;

pub fn page_faults(case: &Case) -> Vec<PageFaults> {
    let by_file = case.grouped(|it| (it.doing.kind == Kind::PageFaults).then_some(it.doing.file));
    let nanos =
        |own: &[&Activity]| own.iter().map(|it| it.amount.nanos).fold(0, u64::saturating_add);
    let mut by_file = Vec::from_iter(by_file);
    by_file.sort_by_cached_key(|(_, own)| std::cmp::Reverse(nanos(own)));
    let row = |(at, (file, own)): (usize, (Option<FileId>, Vec<&Activity>))| {
        let samples = || Vec::from_iter(own.iter().flat_map(|it| it.samples.iter().copied()));
        let fetched = own.iter().map(|it| it.amount.bytes).fold(0, u64::saturating_add);
        PageFaults {
            path: file.map(|file| case.path(file)),
            seconds: seconds(nanos(&own)),
            faults: own.iter().map(|it| it.amount.calls).fold(0, u64::saturating_add),
            bytes_fetched: (fetched > 0).then_some(fetched),
            source: (at < LOOKED_UP)
                .then(|| case.sources.hottest(&samples()).into_iter().next())
                .flatten(),
        }
    };
    by_file.into_iter().take(limits::MAPPED_FILES).enumerate().map(row).collect()
}

/// The mappings of the job's own processes through which it may have done I/O that was not measured.
pub fn unmeasured_mappings(case: &Case) -> u64 {
    let run = case.run;
    // Launchers map files of their own.
    let is_job = |id| run.world_size == 0 || case.is_rank(case.rank_above(id));
    let is_unseen = |it: &&Activity| {
        (it.doing.call == Call::Mmap && !it.doing.failed && is_job(it.process))
            && !run.process(it.process).is_measured
            && case.file_system(it.doing.file) != "tmpfs"
    };
    case.activities().filter(is_unseen).map(|it| it.amount.calls).sum()
}

pub fn cold(case: &Case) -> Vec<ColdInput> {
    let path = |&file: &FileId| OsStr::from_bytes(case.run.file(file).path.as_bytes()).into();
    let inputs = case.cold().iter().map(|it| ColdInput {
        paths: it.files.iter().map(path).collect(),
        pattern: case.pattern(it),
        seconds: seconds(it.waited.nanos),
        size: it.size,
        is_mapped: it.is_mapped,
        is_in_pieces: it.is_in_pieces,
    });
    inputs.collect()
}

/// A job that finds its input in the cache may be far slower another time.
pub fn cached(case: &Case) -> Option<String> {
    let run = case.run;
    let all = || case.timeline.activities.iter();
    let written =
        BTreeSet::from_iter(all().filter(|it| it.doing.is_write()).map(|it| it.doing.file));
    let is_input = |it: &&Activity| {
        (it.doing.kind.is_leaf() && !it.doing.failed && !it.doing.call.is_span())
            && run.process(it.process).is_measured
            && COUNTED.contains(&case.file_system(it.doing.file))
            && !written.contains(&it.doing.file)
    };
    let inputs = Vec::from_iter(all().filter(is_input));
    let bytes = |is: fn(&Activity) -> bool| {
        inputs.iter().filter(|it| is(it)).map(|it| it.amount.bytes).fold(0, u64::saturating_add)
    };
    let (read, mapped) = (bytes(|it| it.doing.is_read()), bytes(|it| it.doing.call == Call::Mmap));
    (read.max(mapped) >= WORTH_SAYING && !run.filter().is_active()).then_some(())?;
    let mut fetched: Bytes = 0;
    for id in run.process_ids().filter(|&id| run.process(id).is_measured) {
        let profile = run.profile(id);
        let has_ended = run.process(id).ending.is_normal() && !run.process(id).is_dismissed;
        (has_ended && profile.threads.len() < MOST_THREADS).then_some(())?;
        let others = profile.threads.iter().filter(|it| it.0 != crate::model::OTHER_THREADS);
        for stretch in others.flat_map(|it| &it.1).chain(&profile.schedule) {
            fetched = fetched.saturating_add(stretch.fetched?);
        }
    }
    let faulted = |it: &Activity| {
        it.doing.kind == Kind::PageFaults && it.doing.file.is_none_or(|file| run.file(file).mapped)
    };
    let what = match () {
        () if read >= WORTH_SAYING && fetched < read / 2 => {
            format!("read {} of input", text::bytes(read))
        }
        () if mapped >= WORTH_SAYING && !all().any(faulted) => {
            format!("mapped {} of input", text::bytes(mapped))
        }
        () => return None,
    };
    Some(format!(
        "The job {what}, but the kernel fetched only {} from storage. The rest came from the cache or \
         was not touched, so {WHEN_COLD}",
        text::bytes(fetched)
    ))
}
