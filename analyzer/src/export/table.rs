//! The table of calls that CSV and Parquet both hold.

use std::io;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::columns::Type;
use super::stays::{self, Stays};
use super::{check_whole, layer_key};
use crate::model::{
    Call, Event, FileId, Inside, MpiFile, MpiFileId, Nanos, Object, Op, OpenFlags, ProcessId, Row,
    Run, Scope, Sink, Span, Text,
};
use crate::timeline::{self, Faulted, Setting};

pub const COLUMNS: [(&str, Type); 36] = [
    ("rank", Type::Integer),
    ("pid", Type::Integer),
    ("tid", Type::Integer),
    ("layer", Type::Text),
    ("call", Type::Text),
    ("path", Type::Text),
    ("offset", Type::Integer),
    ("bytes", Type::Integer),
    ("start", Type::Real),
    ("end", Type::Real),
    ("errno", Type::Integer),
    ("op", Type::Text),
    ("inside", Type::Text),
    ("host", Type::Text),
    ("calls", Type::Integer),
    ("seconds", Type::Real),
    ("length", Type::Integer),
    ("open_flags", Type::Text),
    ("targets", Type::Text),
    ("sieve_buffer", Type::Integer),
    ("chunk_cache", Type::Integer),
    ("peers", Type::Text),
    ("dataset", Type::Text),
    ("region", Type::Text),
    ("child", Type::Integer),
    ("added_hints", Type::Text),
    ("mpi_modes", Type::Text),
    ("view_piece", Type::Integer),
    ("view_gap", Type::Integer),
    ("view_pieces", Type::Integer),
    ("rounds", Type::Integer),
    ("bytes_sent", Type::Integer),
    ("posting", Type::Real),
    ("waiting", Type::Real),
    ("meeting", Type::Real),
    ("datatypes", Type::Real),
];
/// The columns from `open_flags` on are facts that only some calls have.
pub const FIRST_FACT: usize = 17;

/// Text from the job stands as an id, so that each format prepares it once.
#[derive(Clone, Copy)]
pub enum Cell {
    Unknown,
    /// At most `i64::MAX`.
    Integer(u64),
    Seconds(Nanos),
    Name(&'static str),
    /// A list of [`texts`], and a place in it.
    Text(List, usize),
    /// A message call's `aux` and offset, for [`peers`].
    Peers(u64, Option<u64>),
}

#[derive(Clone, Copy)]
pub enum List {
    Paths,
    Hosts,
    Datasets,
    Regions,
    /// For each file.
    OpenFlags,
    Targets,
    AddedHints,
    /// For each MPI file.
    MpiModes,
}

/// The job's text as a format wants it, by [`List`].
pub fn texts<T>(run: &Run, prepare: impl Fn(&Text) -> T) -> [Vec<T>; 8] {
    let hints = |at| added_hints(run, FileId::at(at)).join("|");
    let modes = |it: &MpiFile| it.mode.unwrap_or_default().names().join("|");
    [
        run.files.iter().map(|file| prepare(&file.path)).collect(),
        run.hosts.iter().map(|host| prepare(&host.name)).collect(),
        run.program.datasets.iter().map(|dataset| prepare(&dataset.title().into())).collect(),
        stays::names(run).iter().map(&prepare).collect(),
        run.files.iter().map(|file| prepare(&file.opened.names().join("|").into())).collect(),
        run.files.iter().map(|file| prepare(&file.targets.iter().join("|").into())).collect(),
        (0..run.files.len()).map(|at| prepare(&hints(at).into())).collect(),
        run.mpi_files.iter().map(|file| prepare(&modes(file).into())).collect(),
    ]
}

fn added_hints(run: &Run, file: FileId) -> impl Iterator<Item = String> {
    let added = run.added_hints.iter().filter(move |added| added.files.contains(&file));
    added.map(|added| format!("{}={}", added.hint.key, added.hint.value))
}

/// Such as `1|5`.
pub fn peers(aux: u64, offset: Option<u64>) -> String {
    iotrace_format::event::unpack_peers(aux, offset).sorted().join("|")
}

/// One row, in the order of [`COLUMNS`].
pub type Cells = [Cell; COLUMNS.len()];

/// Visits the rows process by process, until `visit` fails.
pub fn for_each(run: &Run, mut visit: impl FnMut(&Cells) -> io::Result<()>) -> io::Result<()> {
    let setting = Setting::of(run);
    for id in run.process_ids() {
        let mut rows = Rows { maker: RowMaker::new(run, id), visit: &mut visit, outcome: Ok(()) };
        run.stream(id, &mut rows);
        rows.outcome?;
        for faulted in timeline::page_faults(&setting, id) {
            (rows.visit)(&rows.maker.of_faults(&faulted))?;
        }
    }
    check_whole(run)
}

struct Rows<'a, F> {
    maker: RowMaker<'a>,
    visit: F,
    outcome: io::Result<()>,
}

/// Makes the rows of one process, in the order of its stream.
pub struct RowMaker<'a> {
    run: &'a Run,
    id: ProcessId,
    stays: Stays,
    /// The files whose [`Inside`] a row has had.
    told: FxHashSet<MpiFileId>,
}

impl<'a> RowMaker<'a> {
    pub fn new(run: &'a Run, id: ProcessId) -> Self {
        Self { run, id, stays: Stays::of(run, id), told: FxHashSet::default() }
    }

    pub fn of_event(&mut self, event: &Event, inside: &[Scope]) -> Cells {
        let (parent, busy) = (inside.last().map(|scope| scope.call), event.duration());
        self.cells(event, inside, &Row { parent, count: 1, busy, ..Row::default() })
    }

    pub fn of_row(&mut self, row: &Row) -> Cells {
        let Row { call, object, file, bytes, first: start, last: end, .. } = *row;
        self.cells(&Event { call, object, file, bytes, start, end, ..Event::default() }, &[], row)
    }

    pub fn of_faults(&mut self, faulted: &Faulted) -> Cells {
        let Faulted { thread, file, span: Span { start, end }, count, fetched, nanos, .. } =
            *faulted;
        // A size past the range of a cell is written as unknown.
        let (call, bytes) = (Call::PageFaults, fetched.unwrap_or(u64::MAX));
        let event = Event { call, thread, file, bytes, start, end, ..Event::default() };
        self.cells(&event, &[], &Row { count, busy: nanos, ..Row::default() })
    }

    /// The sums are those of the whole run, so one row has them, and none in a part of the run.
    fn inside_once(&mut self, file: MpiFileId) -> Option<Inside> {
        let all = &self.run.mpi_file(file).inside;
        let at = all.binary_search_by_key(&self.id, |&(process, _)| process).ok()?;
        (self.run.window() == (0..self.run.duration) && self.told.insert(file)).then(|| all[at].1)
    }

    /// `sum` has what a row has beyond an event. One that failed does not say why.
    fn cells(&mut self, event: &Event, inside: &[Scope], sum: &Row) -> Cells {
        let (run, call, process) = (self.run, event.call, self.run.process(self.id));
        let integer = |value: Option<u64>| {
            value.filter(|&value| value <= i64::MAX as u64).map_or(Cell::Unknown, Cell::Integer)
        };
        let id = |id: u32| integer((id != 0).then_some(id.into()));
        let (layer, op) = match call {
            Call::WaitChild => ("process", call.op()),
            Call::PageFaults => ("mapped", Op::Read),
            _ => (layer_key(call.layer()), call.op()),
        };
        let moved = matches!(op, Op::Read | Op::Write | Op::Communicate);
        let has_length = !moved && (event.bytes > 0 || call.op() == Op::Resize);
        let has_peers = call.is_message() && event.aux != 0;
        let has_host = !process.shared && !run.host(process.host).name.is_empty();
        let file = event.file.map(|id| (id.index(), run.file(id)));
        let flagged = file.filter(|(_, file)| file.opened != OpenFlags::default());
        let opened = file.filter(|_| call.op() == Op::Open);
        let placed = opened.filter(|(_, file)| !file.targets.is_empty());
        let chunk_cache = event.object.dataset().and_then(|id| run.program.dataset(id).chunk_cache);
        let text = |list, at: Option<usize>| at.map_or(Cell::Unknown, |at| Cell::Text(list, at));
        let objects = inside.iter().map(|scope| scope.object).chain([event.object]);
        let dataset = objects.rev().find_map(Object::dataset).map(|id| id.index());
        let hinted = event.file.filter(|&id| opened.is_some() && added_hints(run, id).count() > 0);
        let mpi_file = match event.object {
            Object::MpiFile(id) if call == Call::MpiFileOpen => Some((id, run.mpi_file(id))),
            _ => None,
        };
        let with_mode = mpi_file.filter(|(_, file)| file.mode.is_some());
        let view = mpi_file.and_then(|(_, file)| file.views.iter().find(|view| view.piece > 0));
        let work = mpi_file.and_then(|(id, _)| self.inside_once(id));
        let part = |of: fn(Inside) -> Nanos| work.map(of).map_or(Cell::Unknown, Cell::Seconds);
        [
            integer(run.rank_of(process).map(|rank| rank.0.into())),
            id(process.pid),
            id(event.thread),
            Cell::Name(layer),
            Cell::Name(call.name()),
            text(List::Paths, event.file.map(|file| file.index())),
            integer(event.offset.filter(|_| !call.is_message())),
            integer(Some(if moved { event.bytes } else { 0 })),
            Cell::Seconds(event.start),
            Cell::Seconds(event.end),
            integer((!sum.failed).then_some(event.error.into())),
            Cell::Name(op_key(op)),
            sum.parent.map_or(Cell::Unknown, |call| Cell::Name(call.name())),
            text(List::Hosts, has_host.then_some(process.host.index())),
            integer(Some(sum.count)),
            Cell::Seconds(sum.busy),
            integer(has_length.then_some(event.bytes)),
            text(List::OpenFlags, flagged.map(|(at, _)| at)),
            text(List::Targets, placed.map(|(at, _)| at)),
            integer(opened.and_then(|(_, file)| file.sieve_buffer)),
            integer(chunk_cache),
            if has_peers { Cell::Peers(event.aux, event.offset) } else { Cell::Unknown },
            text(List::Datasets, dataset),
            text(List::Regions, self.stays.around(event).map(|region| region.index())),
            integer((call == Call::WaitChild && event.aux != 0).then_some(event.aux)),
            text(List::AddedHints, hinted.map(FileId::index)),
            text(List::MpiModes, with_mode.map(|(id, _)| id.index())),
            integer(view.map(|view| view.piece)),
            integer(view.map(|view| view.gap)),
            integer(view.and_then(|view| Some(view.pieces?.count))),
            integer(work.map(|work| work.rounds).filter(|&rounds| rounds > 0)),
            integer(work.map(|work| work.bytes_sent)),
            part(|work| work.posting),
            part(|work| work.waiting),
            part(|work| work.meeting),
            part(|work| work.datatypes),
        ]
    }
}

impl<F: FnMut(&Cells) -> io::Result<()>> Sink for Rows<'_, F> {
    fn event(&mut self, event: &Event, inside: &[Scope]) {
        if has_row(event.call) && self.outcome.is_ok() {
            self.outcome = (self.visit)(&self.maker.of_event(event, inside));
        }
    }

    fn row(&mut self, row: &Row) {
        if has_row(row.call) && self.outcome.is_ok() {
            self.outcome = (self.visit)(&self.maker.of_row(row));
        }
    }
}

fn has_row(call: Call) -> bool {
    !call.is_pseudo() || call == Call::WaitChild
}

fn op_key(op: Op) -> &'static str {
    match op {
        Op::Open => "open",
        Op::Close => "close",
        Op::Read => "read",
        Op::Write => "write",
        Op::Seek => "seek",
        Op::Sync => "sync",
        Op::Flush => "flush",
        Op::Stat => "stat",
        Op::Lock => "lock",
        Op::Resize => "resize",
        Op::Namespace => "namespace",
        Op::View => "view",
        Op::Communicate => "communicate",
        Op::Other => "other",
    }
}
