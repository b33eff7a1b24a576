//! Bounds the trace: blocks past the process's budget are folded into sums.

use std::sync::atomic::Ordering::Relaxed;

use iotrace_format::fold::Folder;
use iotrace_format::frame::Kind;

use crate::spool::Filled;

/// By default the ranks of a job share this much detail, within the limits below.
const JOB: u64 = 4 << 30;
const MOST: u64 = 32 << 20;
const LEAST: u64 = 64 << 10;
/// A fold is ended at about this size, which bounds the memory that it takes.
const FOLD_SIZE: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Budget {
    chosen: Option<u64>,
    ranks: u32,
    /// Bytes delivered, by `fold::Class`.
    spent: [u64; 3],
}

pub struct Fold {
    pub number: u32,
    pub payload: Vec<u8>,
}

impl Budget {
    pub fn new(chosen: Option<u64>) -> Self {
        Self { chosen, ranks: 1, spent: [0; 3] }
    }

    pub fn set_ranks(&mut self, ranks: u32) {
        self.ranks = ranks.max(1);
    }

    /// File collectives and communication have allowances of their own, on top of that for I/O.
    fn limits(&self) -> [u64; 3] {
        let io = self.chosen.unwrap_or((JOB / u64::from(self.ranks)).clamp(LEAST, MOST));
        [io, (io / 2).max(LEAST / 2), (io / 4).max(LEAST / 4)]
    }

    fn room(&self) -> [u64; 3] {
        let ([a, b, c], [x, y, z]) = (self.limits(), self.spent);
        [a.saturating_sub(x), b.saturating_sub(y), c.saturating_sub(z)]
    }

    /// The blocks that go out whole, the folds of the others, and the budget once they have.
    pub fn apply<'a>(mut self, blocks: &'a [Filled<'a>]) -> (Vec<&'a Filled<'a>>, Vec<Fold>, Self) {
        let (whole, past): (Vec<_>, Vec<_>) = blocks.iter().partition(|block| self.admit(block));
        let (mut past, mut folds) = (past.into_iter().peekable(), Vec::new());
        while let Some(number) = past.peek().map(|block| block.number) {
            let mut folder = Folder::new(self.room());
            while let Some(block) = past.next_if(|_| folder.size() < FOLD_SIZE) {
                // Only a stray store by the program can make our own block malformed.
                let _ = folder.add(block.number, block.bytes);
            }
            let (payload, left) = folder.finish();
            let before = self.room();
            for ((spent, before), left) in self.spent.iter_mut().zip(before).zip(left) {
                *spent += before - left;
            }
            folds.push(Fold { number, payload });
        }
        (whole, folds, self)
    }

    /// Charges a block that fits. An open block cannot be folded, and is charged once it is sealed.
    fn admit(&mut self, block: &Filled<'_>) -> bool {
        if block.kind != Kind::Events || !block.sealed {
            return true;
        }
        let communication = u64::from(block.state.communication.load(Relaxed));
        let io = (block.bytes.len() as u64).saturating_sub(communication);
        let [io_room, _, communication_room] = self.room();
        let fits = io <= io_room && communication <= communication_room;
        if fits {
            let [io_spent, _, communication_spent] = &mut self.spent;
            *io_spent += io;
            *communication_spent += communication;
        }
        fits
    }
}
