//! Reads the records whose length varies: Lustre layouts, heatmaps and DXT.

use super::format::{HOST_NAME_SIZE, Module};
use super::region::Parsed;
use super::words::{Key, Stop, Words, until_nul};
use crate::model::{Bytes, Component, MAX_NANOS, Nanos, Text};

/// One rank's view of how a file lies on Lustre.
pub struct Layout {
    pub key: Key,
    pub components: Vec<Component>,
    pub targets: Vec<u32>,
}

/// The next `count` storage targets of a list, without those that are not known.
fn next_targets(list: &mut Words, count: u32) -> Vec<u32> {
    let words = (0..count).map_while(|_| list.word().ok());
    words.filter_map(|word| word.try_into().ok()).collect()
}

pub fn layout(words: &mut Words, version: u32) -> Parsed<Layout> {
    let key = words.key()?;
    let (mut components, mut targets) = (Vec::new(), Vec::new());
    let stripes = |words: &mut Words| {
        let (size, count) = (words.known()?, words.word()?);
        Ok(size.zip(u32::try_from(count).ok()).map(|(stripe_size, stripe_count)| Component {
            stripe_size,
            stripe_count,
            ..Component::default()
        }))
    };
    if version == 1 {
        // The file system's counts of servers, and the first one used.
        words.items(3, 8)?;
        let only = stripes(words)?.ok_or(Stop::Invalid)?;
        targets = next_targets(&mut words.items(only.stripe_count.into(), 8)?, only.stripe_count);
        components.extend(Some(only).filter(|only| only.stripe_count > 0));
    } else if let (count @ 1.., servers) = (words.word()?, words.word()?) {
        let mut items = words.items(count, 72)?;
        let mut servers = words.items(servers, 8)?;
        for _ in 0..count {
            let mut item = items.items(1, 72)?;
            let Some(component) = stripes(&mut item)? else { continue };
            // The pattern and the flags.
            item.items(2, 8)?;
            let (start, end) = (item.known()?.unwrap_or(0), item.known()?);
            let own = next_targets(&mut servers, component.stripe_count);
            // Another mirror starts again from the first byte.
            if components.last().is_none_or(|last| last.start < start) {
                targets.extend(own);
                components.push(Component { start, end, ..component });
            }
        }
    }
    components.retain(|component| component.stripe_size > 0);
    let heap = size_of_val(&components[..]) + size_of_val(&targets[..]);
    Ok((Layout { key, components, targets }, heap))
}

/// One rank's heatmap of one layer, without the idle steps at either end.
pub struct Heat {
    pub key: Key,
    pub start: Nanos,
    pub step: Nanos,
    /// Read and written.
    pub bytes: Vec<[Bytes; 2]>,
}

pub fn heat(words: &mut Words) -> Parsed<Heat> {
    let (key, step, count) = (words.key()?, words.nanos()?, words.word()?);
    // Two pointers that meant something in the job.
    words.items(2, 8)?;
    if count > 1 << 16 || count > 0 && !(1..=MAX_NANOS).contains(&step.saturating_mul(count)) {
        return Err(Stop::Invalid);
    }
    let (mut written, mut read) = (words.items(count, 8)?, words.items(count, 8)?);
    let (mut bytes, mut start) = (Vec::new(), 0);
    if written.rest.iter().chain(read.rest).fold(0, |any, byte| any | byte) != 0 {
        for _ in 0..count {
            match [read.known()?.unwrap_or(0), written.known()?.unwrap_or(0)] {
                [0, 0] if bytes.is_empty() => start += step,
                both => bytes.push(both),
            }
        }
        bytes.truncate(bytes.iter().rposition(|both| *both != [0, 0]).map_or(0, |last| last + 1));
        bytes.shrink_to_fit();
    }
    let heap = size_of_val(&bytes[..]);
    Ok((Heat { key, start, step, bytes }, heap))
}

/// One read or write.
#[derive(Clone, Copy)]
pub struct Segment {
    /// `Bytes::MAX` if it is not known.
    pub offset: Bytes,
    pub bytes: Bytes,
    pub start: Nanos,
    pub end: Nanos,
    /// Its `pthread_t`; 0 if the log does not tell threads apart.
    pub thread: u64,
}

/// One rank's calls on one file at one layer.
pub struct Traced {
    pub key: Key,
    pub host: Text,
    /// Reads, then writes.
    pub segments: [Vec<Segment>; 2],
}

pub fn traced(words: &mut Words, module: Module, version: u32) -> Parsed<Traced> {
    let (key, _shared) = (words.key()?, words.word()?);
    let host = until_nul(words.bytes(HOST_NAME_SIZE as u64)?).into();
    let (writes, reads) = (words.word()?, words.word()?);
    let threads = version >= if module == Module::DXT_POSIX { 2 } else { 3 };
    let offsets = module == Module::DXT_POSIX || version > 1;
    let count = writes.checked_add(reads).ok_or(Stop::Invalid)?;
    let mut items = words.items(count, if threads { 40 } else { 32 })?;
    let mut take = |count: u64| {
        let mut segments = Vec::with_capacity(count as usize);
        for _ in 0..count {
            let offset = items.known()?.filter(|_| offsets).unwrap_or(Bytes::MAX);
            let (bytes, start, end) = (items.known()?.unwrap_or(0), items.nanos()?, items.nanos()?);
            let thread = if threads { items.word()? } else { 0 };
            segments.push(Segment { offset, bytes, start, end: end.max(start), thread });
        }
        Ok(segments)
    };
    let (written, read) = (take(writes)?, take(reads)?);
    // Each is later copied into its rank's calls.
    Ok((Traced { key, host, segments: [read, written] }, 2 * size_of::<Segment>() * count as usize))
}
