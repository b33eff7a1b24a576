//! The bytes of one append, and what a process remembers from one append to the next.

use std::borrow::Cow;

use iotrace_format::frame::{Frame, Kind, ProcessId};

use super::outbox::Item;

/// How many of the first blocks of notes are kept, and up to what size.
const OPENING_BLOCKS: usize = 16;
const OPENING_SIZE: usize = 32 << 10;

/// The inode and size of a trace file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    pub inode: u64,
    pub size: u64,
}

pub struct Letter {
    /// The file as the process's last append left it.
    pub last: Extent,
    /// Frames that went out before. Without them no reader knows who the process is.
    pub opening: Vec<u8>,
    /// One after another, these are whole frames.
    pub pieces: Vec<Cow<'static, [u8]>>,
}

impl Letter {
    /// What goes into a file that stands at `now`. It may have been removed or replaced.
    pub fn parts(&self, now: Extent) -> impl Iterator<Item = &[u8]> {
        let is_new = now.inode != self.last.inode || now.size < self.last.size;
        let opening = is_new.then_some(&self.opening[..]);
        opening.into_iter().chain(self.pieces.iter().map(|piece| &**piece))
    }
}

/// Writes the letters of one process. Each must arrive before the next is written.
#[derive(Default)]
pub struct History {
    /// `None` until the trace has heard of the process.
    pub last: Option<Extent>,
    opening: Vec<u8>,
    blocks: usize,
}

impl History {
    pub fn write(&mut self, process: ProcessId, items: Vec<Item>) -> Letter {
        let (opening, mut pieces) = (self.opening.clone(), Vec::with_capacity(2 * items.len()));
        for Item { kind, number, payload } in items {
            let frame = Frame { kind, process, number, payload: &payload };
            if kind == Kind::Notes
                && self.blocks < OPENING_BLOCKS
                && self.opening.len() < OPENING_SIZE
            {
                frame.append_to(&mut self.opening);
                self.blocks += 1;
            }
            pieces.extend([frame.header().to_vec().into(), payload]);
        }
        Letter { last: self.last.unwrap_or_default(), opening, pieces }
    }
}
