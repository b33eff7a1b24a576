//! Tells the calls of a stream that reach the file system, because seeks keep emptying its buffer.

use rustc_hash::FxHashMap;

use super::activity::{Activities, Kind, STREAM_BUFFER};
use crate::model::{Amount, Call, FileId, Op};

/// A program learns a file's size by seeking to its end and back.
const FOR_THE_SIZE: u64 = 2;

/// Marks a process's reads and writes of each file on which it moved less than a buffer for each seek.
pub fn mark(activities: &mut Activities) {
    let mut files: FxHashMap<FileId, [Amount; 2]> = FxHashMap::default();
    for it in activities.list.iter().filter(|it| !it.doing.summed) {
        let is_seek = it.doing.call == Call::Fseek;
        if let Some(file) = it.doing.file.filter(|_| is_seek || it.doing.kind == Kind::Buffered) {
            files.entry(file).or_default()[usize::from(is_seek)] += it.amount;
        }
    }
    files.retain(|_, [moved, seeks]| {
        seeks.calls > FOR_THE_SIZE && moved.bytes / seeks.calls < STREAM_BUFFER
    });
    for doing in activities.list.iter_mut().map(|it| &mut it.doing) {
        let seeks = doing.file.is_some_and(|it| files.contains_key(&it));
        if seeks && doing.kind == Kind::Buffered && doing.call.op() != Op::Flush {
            doing.kind = Kind::Request;
        }
    }
    activities.forget_places();
}
