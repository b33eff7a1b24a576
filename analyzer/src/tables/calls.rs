//! One shape for a single call and for a row of folded calls, so that both are counted alike.

use crate::model::standing::State;
use crate::model::{Amount, Bytes, Call, Event, FileId, Nanos, Op, Process, Row, Scope, Span};
use crate::report::{Direction, Layer};

pub const LAYERS: usize = Layer::ALL.len();

/// One call, or many like ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub call: Call,
    pub layer: Layer,
    pub direction: Direction,
    pub file: Option<FileId>,
    /// Zero for what only carries time.
    pub count: u64,
    pub failed: bool,
    /// As recorded, so not always bytes moved: see [`Self::moved`].
    pub bytes: Bytes,
    /// The time to charge, which for a nonblocking MPI call lies with its start and its wait.
    pub nanos: Nanos,
    pub span: Span,
    /// They were recorded one by one, and not folded.
    pub single: bool,
    /// A bit for each layer with a call open around it.
    pub within: u8,
}

impl Calls {
    /// `None` for the tracer's own events.
    #[inline(always)]
    pub fn of_event(event: &Event, inside: &[Scope]) -> Option<Self> {
        let mut calls = Self {
            file: event.file,
            failed: event.error != 0,
            bytes: event.bytes,
            single: true,
            ..Self::new(event.call, 1, event.duration(), event.span())?
        };
        inside.iter().for_each(|scope| calls.enclose(scope.call));
        Some(calls)
    }

    pub fn of_row(row: &Row) -> Option<Self> {
        let mut calls = Self {
            file: row.file,
            failed: row.failed,
            bytes: row.bytes,
            ..Self::new(row.call, row.count, row.busy, row.span())?
        };
        row.parent.into_iter().for_each(|parent| calls.enclose(parent));
        Some(calls)
    }

    /// The time in the calls that a process was in when it was last seen.
    pub fn never_ended(process: &Process) -> impl Iterator<Item = Self> {
        let stacks = process.open_calls.iter().map(|open| &open.stack);
        let open = stacks.flat_map(|it| it.chunk_by(|a, b| a.call.layer() == b.call.layer()));
        let open = open.map(|scopes| (scopes[0].call, scopes[0].file, scopes[0].start));
        let tasks = process.standing.look.iter().flat_map(|look| &look.tasks);
        let unanswered = tasks.filter(|it| it.state == State::FileSystem && it.program.is_empty());
        let unanswered = unanswered
            .filter_map(|it| Some((it.call.filter(|it| it.op() != Op::Sync)?, it.file, it.since)));
        open.chain(unanswered).filter_map(|(call, file, start)| {
            let span = Span::new(start, process.known_until.max(start));
            Some(Self { file, single: true, ..Self::new(call, 0, span.length(), span)? })
        })
    }

    #[inline(always)]
    fn new(call: Call, count: u64, nanos: Nanos, span: Span) -> Option<Self> {
        let layer = layer_of(call)?;
        let count = if call.is_pseudo() { 0 } else { count };
        let nanos = if call.is_span() && layer == Layer::MpiIo { 0 } else { nanos };
        let direction = direction_of(call);
        Some(Self { call, layer, direction, count, nanos, span, ..Self::default() })
    }

    #[inline(always)]
    fn enclose(&mut self, outer: Call) {
        if let Some(layer) = layer_of(outer) {
            self.within |= 1 << layer as u8;
        }
    }

    #[inline(always)]
    pub fn is_within(&self, layer: Layer) -> bool {
        self.within & (1 << layer as u8) != 0
    }

    /// The bytes read or written.
    #[inline(always)]
    pub fn moved(&self) -> Bytes {
        if self.direction == Direction::Other { 0 } else { self.bytes }
    }

    #[inline(always)]
    pub fn mean_size(&self) -> Bytes {
        if self.count <= 1 { self.bytes } else { self.bytes / self.count }
    }

    /// Takes in more calls like these.
    #[inline(always)]
    pub fn add(&mut self, more: Amount, span: Span) {
        self.count += more.calls;
        // A length, such as a truncation's, may be anything.
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.nanos += more.nanos;
        self.span.join(span);
    }
}

/// `None` for what belongs to no layer of a report: the tracer, and MPI's start and end.
#[inline(always)]
pub fn layer_of(call: Call) -> Option<Layer> {
    Layer::of(call.layer()).filter(|&layer| layer != Layer::Mpi || call.op() == Op::Communicate)
}

#[inline(always)]
pub fn direction_of(call: Call) -> Direction {
    match call.op() {
        Op::Read => Direction::Read,
        Op::Write => Direction::Write,
        _ => Direction::Other,
    }
}
