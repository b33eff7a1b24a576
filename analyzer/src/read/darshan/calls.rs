//! The calls of one process, and how they are streamed.

use rustc_hash::FxHashMap;

use super::series::Segment;
use crate::model::{
    Bytes, Call, Event, FileId, Layer, Object, Op, Process, ProcessId, Row, Scope, Sink, Source,
};

/// A call from a DXT record.
pub struct Step {
    pub segment: Segment,
    pub file: FileId,
    pub call: Call,
    pub object: Object,
    /// For a collective, its place among those on its object, from 1.
    pub ordinal: u32,
    /// How many steps on the MPI-IO call around it comes; 0 if there is none.
    parent: u32,
}

impl Step {
    pub fn new(segment: Segment, file: FileId, call: Call) -> Self {
        Self { segment, file, call, object: Object::File(file), ordinal: 0, parent: 0 }
    }

    pub fn is_write(&self) -> bool {
        self.call.op() == Op::Write
    }

    fn is_mpi(&self) -> bool {
        self.call.layer() == Layer::MpiIo
    }

    fn scope(&self) -> Scope {
        // The log has no opens in time, so all are taken as one; the open is its first call.
        let aux = match self.ordinal {
            0 => 0,
            ordinal => iotrace_format::event::sequence(1, u64::from(ordinal) + 1),
        };
        let Self { call, object, file, .. } = *self;
        Scope { call, object, file: Some(file), start: self.segment.start, aux }
    }

    fn event(&self) -> Event {
        let Scope { call, object, file, start, aux } = self.scope();
        let Segment { offset, bytes, end, thread, .. } = self.segment;
        let (thread, offset) = (thread as u32, (offset != Bytes::MAX).then_some(offset));
        Event { call, thread, object, file, offset, bytes, start, end, error: 0, aux }
    }
}

#[derive(Default)]
pub struct Calls {
    pub steps: Vec<Step>,
    pub rows: Vec<Row>,
}

impl Calls {
    /// Puts the steps in the order that a stream promises, and tells `process` what it has.
    pub fn finish(&mut self, process: &mut Process) {
        self.number_threads();
        self.steps.sort_by_key(|step| (step.segment.thread, step.segment.end, step.is_mpi()));
        self.nest();
        process.events = self.steps.len() as u64;
        process.folded_calls = self.rows.iter().map(|row| row.count).sum();
        let spans = self.rows.iter().map(|row| (row.first, row.last));
        process.folded_span = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
    }

    /// A `pthread_t` is an address, so threads get small numbers by their first call instead.
    fn number_threads(&mut self) {
        if self.steps.iter().all(|step| step.segment.thread == 0) {
            return;
        }
        self.steps.sort_by_key(|step| step.segment.start);
        let mut numbers = FxHashMap::default();
        for step in &mut self.steps {
            let next = numbers.len() as u64 + 1;
            step.segment.thread = *numbers.entry(step.segment.thread).or_insert(next);
        }
    }

    /// A POSIX call lies inside the next MPI-IO call to end, if that began earlier on its file.
    fn nest(&mut self) {
        let mut next = None;
        for at in (0..self.steps.len()).rev() {
            let step = &self.steps[at];
            if step.is_mpi() {
                next = Some((at, step.file, step.segment));
            } else if let Some((parent, file, around)) = next
                && (file, around.thread) == (step.file, step.segment.thread)
                && around.start <= step.segment.start
            {
                self.steps[at].parent = (parent - at) as u32;
            }
        }
    }
}

impl Source for Vec<Calls> {
    fn stream(&self, process: ProcessId, sink: &mut dyn Sink) -> std::io::Result<()> {
        let Calls { steps, rows } = &self[process.index()];
        for (at, step) in steps.iter().enumerate() {
            let parent = (step.parent > 0).then(|| steps[at + step.parent as usize].scope());
            sink.event(&step.event(), parent.as_slice());
        }
        rows.iter().for_each(|row| sink.row(row));
        Ok(())
    }
}
